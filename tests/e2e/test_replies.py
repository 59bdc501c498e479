"""Replies that no real etcd sends neither crash nor bloat us."""

import itertools
import json

import pytest

from e2e.relay import Relay
from harness import KIB, MIB

pytestmark = pytest.mark.one_transport


@pytest.fixture
def relay(etcd, defrag, cleanup):
    cluster = etcd(1, start=False)
    relay = cleanup.enter_context(Relay(cluster[0].port))
    cluster[0].advertise(relay.url)
    cluster.start()
    defrag.env.update(ETCD_DEFRAG_TRANSPORT="gateway", ETCD_DEFRAG_ENDPOINTS=relay.url)
    return relay


def test_a_member_that_loses_its_url_and_answers_a_read_with_nothing(relay, defrag):
    turn = itertools.count()

    def list_members(_, forward):
        reply = json.loads(forward()[1])
        if next(turn) > 0:
            del reply["members"][0]["clientURLs"]
        return 200, json.dumps(reply).encode()

    def read(_, forward):
        return forward() if next(reads) == 0 else (200, b"{}")

    reads = itertools.count()
    relay.hooks.update({"cluster/member/list": list_members, "kv/range": read})
    assert defrag("status", expect=3).says("never started")


@pytest.mark.parametrize("size, words", [(4 * MIB, "larger than 256"), (200 * KIB, "once parsed")])
def test_the_read_of_the_lock_is_bounded(relay, defrag, size, words):
    relay.hooks["kv/range"] = lambda *_: (200, b'{"kvs":[' + b"{}," * (size // 3) + b"{}]}")
    assert defrag("status", expect=3).says(words)
