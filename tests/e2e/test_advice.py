"""What we say is true, is enough, and works when followed."""

import itertools
import re

import pytest

from e2e.common import (INFLIGHT, QUOTA, assert_writable, commands, fill_with_free_pages,
                        take_lock, untouched)
from harness import (KIB, MIB, EtcdError, compact, fill, fill_until_nospace, fragment,
                     refresh_sizes, wait_for)
from harness.keyspaces import put_keys

STRICT = "--disalarm-threshold=0.7"
ALONE = "--min-available=0"


def near_its_quota(cluster, prefix):
    """The quota is set afterwards, since the size of a file that is being filled varies."""
    member, = cluster
    fill(cluster, 8 * MIB, prefix, value_size=64 * KIB)
    member.client.call("maintenance/defragment")
    member.flags["quota-backend-bytes"] = int(member.db_size() / 0.82)
    member.restart()
    return cluster


def warnings(run):
    """Without their figures, as a file can grow by a few pages between two commands."""
    return [re.sub(r"[\d.]+", "N", warning)
            for warning in run.json.get("status", run.json).get("warnings", [])]


def test_half_empty_pages_need_no_compaction(etcd, defrag):
    """New keys between rewrites: the size in use hardly falls with a compaction."""
    cluster = etcd(1, quota=4 * MIB)
    with pytest.raises(EtcdError, match="space exceeded"):
        for batch in itertools.count():
            put_keys(cluster, (key for index in range(64)
                               for key in (f"/new/{batch}/{index}", f"/hot/{index}")), b"v" * 300)
            refresh_sizes(cluster, 0)
    compact(cluster)
    status = defrag("status", *cluster.flags, expect=4)
    command, = commands(status)
    assert status.concludes("a defragmentation will make room") and "--compaction" not in command
    defrag(*command)
    assert_writable(cluster)


def test_live_values_that_pack_badly_get_a_round_quota_that_works(etcd, defrag):
    cluster = etcd(1, quota=8 * MIB)
    with pytest.raises(EtcdError, match="space exceeded"):
        for batch in itertools.count():
            put_keys(cluster, (f"/data/{batch}/{index}" for index in range(32)), b"v" * 2000)
            refresh_sizes(cluster, 0)
    with untouched(cluster):
        status = defrag("status", *cluster.flags, expect=4)
        run = defrag("run", "--compaction", ALONE, *cluster.flags, expect=4)
    for said in status, run:
        assert said.concludes("full of live data", "/data/", "No command of ours",
                              f"--quota-backend-bytes={16 * MIB}")
    cluster[0].flags["quota-backend-bytes"] = 16 * MIB
    cluster[0].restart()
    defrag(*commands(status)[0])
    assert_writable(cluster)


def test_history_near_the_quota_is_not_met_by_deleting_keys(etcd, defrag):
    cluster = near_its_quota(etcd(1), "/gone/")
    cluster.client.delete_prefix("/gone/")
    refresh_sizes(cluster, 0)
    said = defrag("status", "--prefixes", *cluster.flags)
    assert said.concludes("filled by history", "/gone/") and not said.says("delete")
    defrag(*commands(said)[0])
    assert cluster[0].db_size() < MIB


def test_status_says_why_a_learner_keeps_its_free_space(cluster, defrag):
    learner = cluster.add_member(learner=True)
    wait_for(lambda: learner.db_size() > 3 * MIB, "the learner to catch up")
    refresh_sizes(cluster, 2 * MIB)
    flags = ["--free-space-above=1Mi", "--wait-between-defrags=0", f"--endpoints={cluster[0].url}"]
    defrag("run", *flags)
    said = defrag("status", flags[-1])
    assert said.concludes("m4 keeps its", "does not defragment a learner", "promoted")

    wait_for(lambda: cluster.client.call("cluster/member/promote", ID=str(learner.id)),
             "the promotion", ignoring=(EtcdError,))
    defrag("run", *flags)
    assert cluster.defragmented()[-1] == "m4"


def test_pages_that_a_backup_holds_are_not_called_live_data(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    fill(cluster, MIB)
    fill_until_nospace(cluster)
    with cluster[0].backup():
        cluster.client.delete_prefix("/junk/")
        compact(cluster)
        for command in "status", "run":
            said = defrag(command, ALONE, "--wait=0", *cluster.flags, expect=None)
            assert said.code in (3, 4) and said.says("backup")
            assert not said.says("full of") and not said.says("--compaction")
    defrag("run", ALONE, *cluster.flags)
    assert_writable(cluster)


def test_sizes_that_a_partial_compaction_left_stale_get_the_harmless_command(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    fill_until_nospace(cluster, history=True)
    cluster.client.call("kv/compaction", revision=cluster.client.revision() - 2, physical=True)
    command, = commands(defrag("status", STRICT, *cluster.flags, expect=4))
    assert "--compaction" not in command
    defrag(*command)
    assert_writable(cluster)


def test_every_command_warns_of_a_cluster_near_its_quota_that_nobody_compacts(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    while cluster[0].db_size() < 0.82 * QUOTA:
        fill(cluster, 240 * KIB, value_size=48 * KIB)
        refresh_sizes(cluster, 0)
    status, plan, run = (defrag(command, "-ojson", *cluster.flags)
                         for command in ("status", "plan", "run"))
    assert warnings(status) == warnings(plan) == warnings(run)
    assert "nobody seems to compact" in warnings(run)[-2] and "N% of its quota" in warnings(run)[-1]
    for member in status.json["members"][0], plan.members["m1"], run.members["m1"]:
        assert member["quota"] == QUOTA and member["dbSizeInUse"] > QUOTA / 2
    table = defrag("run", *cluster.flags, env={"ETCD_DEFRAG_DETAILED_EXITCODE": "true"})
    assert table.says("nothing to do", "but m1 is at 8")

    said = defrag("status", *cluster.flags)
    for _ in range(3):  # At the longest: defragment, list the prefixes, compact.
        if said.says("of its quota"):
            said = defrag(*commands(said)[0])
    assert not defrag("run", *cluster.flags).says("of its quota")


def test_a_rescue_warns_that_the_cluster_will_fill_again(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    fill_until_nospace(cluster, history=True)
    run = defrag("run", "--compaction", ALONE, "-ojson", *cluster.flags)
    assert any("nobody seems to compact" in warning for warning in warnings(run))
    assert not run.says("of its quota")


def test_a_rescue_that_leaves_little_room_says_so(etcd, defrag):
    cluster = near_its_quota(etcd(1), "/live/")
    fill_until_nospace(cluster)
    cluster.client.delete_prefix("/junk/")
    run = defrag("run", "--compaction", "--disalarm-threshold=0.97", ALONE, *cluster.flags)
    assert "of its quota" in run.stderr and run.says("writable again, but m1 is at 8")


def test_space_that_the_rule_passes_over_comes_with_a_next_step(cluster, defrag):
    for command in "status", "plan", "run":
        said = defrag(command, *cluster.flags)
        assert said.says("nothing to do", "could give back")
    defrag(*commands(said)[0])
    assert len(cluster.defragmented()) == 3
    assert commands(defrag("status", *cluster.flags)) == []


def test_an_alert_that_would_keep_firing_is_named_with_the_rule_that_ends_it(relayed, defrag):
    for member in relayed:
        member.relay.edit_status(lambda status: status.update(
            dbSize=str(300 * MIB), dbSizeInUse=str(120 * MIB), dbSizeQuota=str(2048 * MIB)))
    rule = "--free-space-above=100Mi"
    for command in "status", "plan", "run":
        assert defrag(command, relayed.entrance).says("fragmentation alert", rule)
    assert not defrag("plan", rule, relayed.entrance).says("alert")


def test_the_verdict_explains_the_marks_of_other_runners(etcd, defrag):
    cluster = etcd(1)
    fragment(cluster)
    cluster.client.put(INFLIGHT, "a runner that died")
    assert defrag("status", *cluster.flags).says("In flight:", "the next run clears it")
    defrag("run", *cluster.flags)
    assert not defrag("status", *cluster.flags).says("flight")
    take_lock(cluster.client)
    assert defrag("status", *cluster.flags).says("Lock:", "a sweep may be under way")


def test_a_full_member_without_the_alarm_is_explained(small, defrag):
    fill_with_free_pages(small)
    for member_id, _ in small.client.alarms() - {(small[2].id, "NOSPACE")}:
        small.client.call("maintenance/alarm", action="DEACTIVATE", memberID=str(member_id),
                          alarm="NOSPACE")
    small.client.raise_alarm(small[2].id, "NOSPACE")
    with untouched(small):
        plan = defrag("plan", "--member=m3", *small.flags, expect=4)
    assert plan.says("is still full", "the alarm was raised for m3")


@pytest.mark.parametrize("old, new", [
    ("CA_FILE", "CACERT"), ("CERT_FILE", "CERT"), ("KEY_FILE", "KEY"), ("ENDPOINT", "ENDPOINTS"),
    ("PEERS", "ENDPOINTS"), ("USERNAME", "USER")])
def test_an_ignored_variable_of_etcdctl_names_the_right_one(defrag, old, new):
    # The contradiction ends the command before it dials the default endpoint.
    command = ("plan", "--local", "--member=m1")
    env = {f"ETCDCTL_{old}": "sesame"}
    run = defrag(*command, env=env, expect=2)
    assert run.says(f"ETCDCTL_{old} is ignored", f"set ETCDCTL_{new} ") and not run.says("sesame")
    assert not defrag(*command, env={**env, f"ETCDCTL_{new}": "x"}, expect=2).says("ignored")
