"""The judge of `make soak` notices each thing that it looks for."""

import pytest

from e2e.common import frozen_by_somebody_else
from harness import MIB, fill
from soak.judge import violations
from soak.writer import PREFIX

pytestmark = pytest.mark.since(3, 5)  # The gateway of 3.4 has no HashKV.

KEY = f"{PREFIX}key"
ACKNOWLEDGED = {KEY: "acknowledged"}


@pytest.fixture
def innocent(etcd):
    cluster = etcd(3)
    fill(cluster, MIB)
    cluster.client.put(KEY, ACKNOWLEDGED[KEY])
    cluster.client.put("/other", "the same everywhere")
    for member in cluster:
        member.client.revision()
        member.client.call("maintenance/defragment")
    assert violations(cluster, ACKNOWLEDGED) == []
    return cluster


def test_an_overlap_is_found(innocent):
    with frozen_by_somebody_else(innocent[0]):
        innocent[1].client.call("maintenance/defragment")
    [found] = violations(innocent, ACKNOWLEDGED)
    assert "overlap" in found and "m1" in found and "m2" in found


def test_a_lost_write_is_found(innocent):
    innocent.client.delete_prefix(KEY)
    assert violations(innocent, ACKNOWLEDGED) == [
        f"{member} lost 1 acknowledged writes, such as {KEY}" for member in innocent]


def test_a_member_that_differs_is_found(innocent):
    member = innocent[2]
    member.kill()
    member.db.write_bytes(member.db.read_bytes().replace(b"the same every", b"not same every"))
    member.start()
    [found] = violations(innocent, ACKNOWLEDGED)
    assert "hashes differ" in found
