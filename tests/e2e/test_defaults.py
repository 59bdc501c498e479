"""The default limits keep a pause from doing harm, and never keep a cluster from being rescued."""

import itertools

import pytest

from e2e.common import (LAST_SWEEP, QUOTA, SWEEP, assert_writable, commands, fill_with_free_pages,
                        leftovers, record, untouched)
from e2e.test_presets import etcd_on, node  # noqa: F401
from e2e.test_snapshot import restore
from harness import KIB, MIB, compact, fill, fragment


@pytest.mark.xdist_group("fixed ports")
def test_a_preset_limits_the_pause_but_not_in_a_rescue(etcd_on, node, pki, defrag):  # noqa: F811
    cluster = etcd_on(node("kubeadm"), 3, tls=pki, mutual=True, quota=3 * QUOTA)
    fill(cluster, 30 * MIB)
    slow = record(cluster, pause=10500, share=0.15)
    cluster.client.put(LAST_SWEEP, slow)
    deferred = defrag("run", "--all", expect=3)
    assert deferred.concludes("--max-pause is 45s by default") and cluster.defragmented() == []
    defrag("plan", "--all", *cluster.flags)  # No preset, no limit.
    defrag(*commands(deferred)[0])
    assert len(cluster.defragmented()) == 3

    cluster.client.put(LAST_SWEEP, slow)
    fill_with_free_pages(cluster)
    defrag("run")
    assert_writable(cluster)


@pytest.mark.parametrize("size", [1, 2])
def test_a_cluster_without_a_spare_member_goes_on_when_it_must(etcd, defrag, size):
    cluster = etcd(size, quota=2 * QUOTA)
    fragment(cluster)
    with untouched(cluster):
        assert defrag(*SWEEP, *cluster.flags, expect=3).reason == "TooFewMembers"
    for index in itertools.count():
        if cluster[0].db_size() > 0.82 * 2 * QUOTA:
            break
        fill(cluster, MIB // 4, f"/junk/{index}/", value_size=16 * KIB)
    cluster.client.delete_prefix("/junk/")
    compact(cluster)
    assert defrag(*SWEEP, *cluster.flags).json["status"]["defragmented"] == size
    fill_with_free_pages(cluster)
    defrag("run", *cluster.flags)
    assert_writable(cluster)


def test_an_alarm_that_our_own_lock_raises_is_cleared(relayed, defrag):
    """Nothing tells the quota, and the files are just above it."""
    fill_with_free_pages(relayed)
    for member_id, alarm in relayed.client.alarms():
        relayed.client.call("maintenance/alarm", action="DEACTIVATE", memberID=str(member_id),
                            alarm=alarm)
    for member in relayed:
        member.flags["quota-backend-bytes"] = QUOTA - 2 * MIB
        member.restart()
        member.relay.hooks["/metrics"] = lambda *_: (404, b"")
        member.relay.edit_status(lambda status: status.pop("dbSizeQuota", None))
    run = defrag("run", "--free-space-above=2Mi", "-ojson", relayed.entrance)
    assert run.json["status"]["defragmented"] == 3 and run.says("stands in for the quota")
    assert_writable(relayed)


def test_a_restored_cluster_does_not_show_our_lock(cluster, etcd, defrag, tmp_path):
    defrag(*SWEEP, f"--snapshot={tmp_path}", *cluster.flags)
    restored = etcd(1, start=False)
    restore(*tmp_path.iterdir(), restored[0])
    assert restored.start().client.keys("/live/") and leftovers(restored) == []
