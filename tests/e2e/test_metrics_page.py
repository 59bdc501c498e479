"""The members' /metrics are read when a decision needs them, and disturb no other call."""

import time

import pytest

from e2e.common import SWEEP, frozen_by_somebody_else, untouched
from harness import MIB, fragment


def test_no_reply_is_lost_beside_a_page_over_tls(etcd, pki, defrag):
    """On a shared HTTP/2 connection, about one probe in four loses a reply."""
    cluster = etcd(3, tls=pki, mutual=True)
    for _ in range(20):
        assert not defrag("status", "-v", *cluster.flags).says("does not answer as etcd does")


def pages_read(run):
    return run.stderr.count(" metrics http")


@pytest.mark.parametrize("command", ["plan", "run"])
def test_an_idle_cluster_is_asked_only_for_a_missing_quota(cluster, defrag, command):
    tells_quota = all("dbSizeQuota" in member.client.status() for member in cluster)
    run = defrag(command, "-v", *cluster.flags)
    assert run.says("nothing to do") and pages_read(run) == (0 if tells_quota else 3)


@pytest.mark.parametrize("command", [("plan",), ("run", "--wait=0"),
                                     ("run", "--wait=0", "--lock=false")], ids=" ".join)
def test_a_backup_is_seen_once_the_rule_makes_a_member_due(cluster, defrag, command):
    fragment(cluster, 4 * MIB)
    with cluster[2].backup(), untouched(cluster):
        run = defrag(*command, "--free-space-above=1Mi", *cluster.flags, expect=3)
    assert run.concludes("m3", "snapshot")


@pytest.mark.parametrize("rule", [(), ("--all",)], ids=["none due", "all"])
def test_the_page_of_a_frozen_member_says_what_it_waits_for(cluster, defrag, rule):
    with frozen_by_somebody_else(cluster[1]):
        run = defrag("plan", *rule, "--command-timeout=2s", *cluster.flags, expect=3)
    assert run.concludes("m2", "waits for a backup")


def test_a_backup_is_seen_on_a_member_whose_page_is_always_slow(relayed, defrag):
    def answer_late(_, forward):
        time.sleep(1.1)
        return forward()

    relayed[2].relay.hooks["/metrics"] = answer_late
    with relayed[2].backup():
        run = defrag(*SWEEP, "--member=m3", "--wait=4s", "--defrag-timeout=2s", relayed.entrance,
                     expect=3)
    assert run.reason == "SnapshotInProgress" and relayed.defragmented() == []
