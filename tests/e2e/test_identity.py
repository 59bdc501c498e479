"""An advertised URL gets our token and password only if it leads to our cluster."""

import pytest

from e2e.common import SWEEP
from harness import Forwarder

PASSWORD = "only-for-ours"
LOGIN = f"--user=root:{PASSWORD}"


def overhear(link):
    chunks = []
    link.on_request = lambda chunk: chunks.append(chunk) or chunk
    return chunks


@pytest.mark.smoke
@pytest.mark.one_transport
@pytest.mark.parametrize("they_ask", [False, True], ids=["theirs is open", "theirs has auth"])
@pytest.mark.parametrize("we_ask", [False, True], ids=["ours is open", "ours has auth"])
def test_another_cluster_gets_no_credentials(etcd, defrag, cleanup, we_ask, they_ask):
    other, ours = etcd(1), etcd(1, start=False)
    link = cleanup.enter_context(Forwarder(other[0].port))
    heard = overhear(link)
    ours[0].advertise(link.url)
    ours.start()
    if we_ask:
        ours.enable_auth(PASSWORD)
    if they_ask:
        other.enable_auth("theirs")
    defrag(*SWEEP, "--min-available=0", "--transport=gateway", LOGIN, *ours.flags)
    assert (ours.defragmented(), other.defragmented()) == (["m1"], [])
    sent = b"".join(heard)
    assert b"POST" in sent and b"Authorization" not in sent and PASSWORD.encode() not in sent


@pytest.mark.smoke
def test_our_own_members_pass_the_check_which_writes_nothing(etcd, defrag):
    cluster = etcd(2)
    learner = cluster.add_member(learner=True)
    cluster.members.remove(learner)  # The harness would try to log in to it.
    cluster.enable_auth(PASSWORD)
    cluster.members.append(learner)
    revision = cluster.client.revision()
    run = defrag("status", "-ojson", LOGIN, f"--endpoints={cluster[0].url}")
    assert [member["health"] for member in run.json["members"]] == ["healthy"] * 3
    assert cluster.client.revision() == revision
