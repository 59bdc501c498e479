"""Rescuing a cluster that has gone read-only."""

import contextlib
import time

import pytest

from e2e.common import (BRIEFLY, IN_ORDER, LOCK, QUOTA, STRANGER, assert_writable, commands,
                        fill_with_free_pages, leftovers, take_lock, untouched)
from harness import MIB, fill, fill_until_nospace, fragment
from harness.client import encode

# A file that has just been filled is about a tenth free pages, which is right at the default.
STRICT = "--disalarm-threshold=0.7"


@contextlib.contextmanager
def never_disarmed(cluster):
    """A full member's alarm would come back by itself, but not that of a made-up one."""
    cluster.client.raise_alarm(0xdead, "NOSPACE")
    before = cluster.client.alarms()
    yield
    assert cluster.client.alarms() >= before


def suggested(run, flag):
    return next(command for command in commands(run) if flag in command)


@pytest.mark.smoke
def test_free_pages_are_rescued_by_the_command_that_status_prints(small, defrag):
    fill_with_free_pages(small)
    with untouched(small):
        status = defrag("status", *small.flags, expect=4)
        plan = defrag("plan", "-ojson", "--detailed-exitcode", *small.flags, expect=5)
    assert status.concludes("NOSPACE", "read-only")
    assert {member["outcome"] for member in plan.members.values()} == {"Pending"}
    command, = commands(status)
    assert "--compaction" not in command

    run = defrag(*command)
    assert small.defragmented() == IN_ORDER
    assert not any(call.as_leader for call in small.defragmentations())
    assert run.says("no lock")
    assert_writable(small)
    assert leftovers(small) == []


@pytest.mark.smoke
def test_history_is_discarded_only_by_the_command_that_status_prints(small, defrag):
    fill_until_nospace(small, history=True)
    status = defrag("status", STRICT, *small.flags, expect=4)
    run = defrag("run", STRICT, *small.flags, expect=4)
    assert small.client.get("/live/000000", revision=2), "history is intact"
    assert small.client.alarms() and run.says("--compaction")

    defrag(*suggested(status, "--compaction"))
    assert_writable(small)
    assert small.client.get("/junk/000000") and small.client.get("/live/000000")


@pytest.mark.smoke
def test_sizes_left_stale_by_a_compaction_by_hand_do_not_mislead(small, defrag):
    fill_with_free_pages(small, refresh=False)
    assert any(member.reclaimable() < QUOTA / 2 for member in small), "not stale"
    defrag("run", *small.flags)
    assert small.defragmented() == IN_ORDER
    assert_writable(small)


@pytest.mark.smoke
def test_live_data_stays_read_only_and_the_ways_out_work(small, defrag):
    fill_until_nospace(small, "/hog/")
    with never_disarmed(small):
        run = defrag("run", "--compaction", STRICT, *small.flags, expect=4)
    assert small.defragmented() == [] and small.client.get("/live/000000", revision=2)
    assert run.concludes("/hog/", "etcdctl del", "--disalarm-threshold", "--quota-backend-bytes")

    small.client.delete_prefix("/hog/")
    defrag(*commands(run)[-1])
    assert_writable(small)


def test_the_higher_threshold_that_is_suggested_is_enough(small, defrag):
    fill_until_nospace(small)
    run = defrag("run", STRICT, *small.flags, expect=4)
    defrag(*next(command for command in commands(run)
                 if STRICT not in command and "--disalarm-threshold" in str(command)))
    assert_writable(small)


def test_a_raised_quota_is_disarmed_without_a_pause(small, defrag):
    fill_until_nospace(small)
    for member in small:
        member.flags["quota-backend-bytes"] = 2 * QUOTA
        member.restart()
    defrag("run", *small.flags)
    assert small.defragmented() == []
    assert_writable(small)


def test_the_threshold_and_auto_disalarm_decide_about_the_alarm(small, defrag):
    fill(small, 5 * MIB)
    fill_with_free_pages(small)
    with never_disarmed(small):
        run = defrag("run", "--disalarm-threshold=0.25", "-ojson", *small.flags, expect=4)
        defrag("run", "--auto-disalarm=false", *small.flags, expect=4)
    assert run.reason == "StillNoSpace"
    assert all(member.db_size() < QUOTA * 0.9 for member in small)
    defrag("run", *small.flags)
    assert_writable(small)


@pytest.mark.smoke
def test_with_unequal_quotas_only_the_full_member_goes_without_the_lock(etcd, pause_on):
    cluster = etcd(3, quota=10 * QUOTA, start=False)
    cluster[2].flags["quota-backend-bytes"] = QUOTA
    cluster.start().move_leader(cluster[0])
    fill(cluster, MIB)
    fill_with_free_pages(cluster)
    run, release = pause_on(cluster[1], *cluster.flags)
    assert cluster.client.alarms() == set() and cluster.client.get(LOCK)
    release()
    run.wait()
    assert cluster.defragmented() == ["m3", "m2", "m1"]
    assert_writable(cluster)


@pytest.mark.smoke
def test_a_full_learner_keeps_the_alarm_on(small, defrag):
    learner = small.add_member(learner=True)
    fill_with_free_pages(small)
    with never_disarmed(small):
        assert defrag("run", *small.flags, expect=4).concludes("m4", "learner")
    assert "m4" not in small.defragmented()

    small.remove_member(learner)
    defrag("run", f"--endpoints={small[0].url}")
    assert_writable(small)


@pytest.mark.smoke
def test_the_alarm_of_a_removed_member_is_disarmed(cluster, defrag):
    gone = cluster.add_member(learner=True, start=False)
    cluster.client.raise_alarm(gone.id, "NOSPACE")
    cluster.remove_member(gone)
    assert defrag("status", f"--endpoints={cluster[0].url}", expect=4).says(gone.hex_id)
    defrag("run", f"--endpoints={cluster[0].url}")
    assert cluster.defragmented() == []
    assert_writable(cluster)


def test_an_alarm_that_comes_back_is_noticed(relayed, defrag):
    fill_with_free_pages(relayed)
    relayed[2].relay.edit_status(lambda status: status.update(dbSize="4096", dbSizeInUse="4096"))
    relayed[2].flags["quota-backend-bytes"] = QUOTA // 2
    relayed[2].restart()
    defrag("run", relayed.entrance, expect=4)
    assert sorted(relayed.defragmented()) == ["m1", "m2"]
    assert relayed.client.alarms() == {(relayed[2].id, "NOSPACE")}


def test_member_is_never_widened(small, defrag):
    fill_with_free_pages(small)
    with never_disarmed(small):
        assert defrag("run", "--member=m3", *small.flags, expect=4).says("--member")
    assert small.defragmented() == ["m3"]


def test_the_gate_and_an_existing_lock_still_hold(small, defrag):
    take_lock(small.client)
    fill_with_free_pages(small)
    assert defrag("run", *BRIEFLY, *small.flags, expect=3).says(STRANGER)
    small.client.delete_prefix("/etcd-defrag/")
    small[2].kill()
    assert defrag("run", *BRIEFLY, *small.flags, expect=3).concludes("m3")
    assert small.defragmented() == [] and small.client.alarms()


def test_there_is_no_rest(small, pause_on):
    fill_with_free_pages(small)
    run, release = pause_on(small[1], *small.flags, command=["run"])
    time.sleep(4)  # Long enough to earn a rest at any other time.
    release()
    run.wait()
    first, second, _ = small.defragmentations()
    assert second.start - first.end < first.seconds


def test_a_file_that_shrinks_between_the_two_gates_defers(relayed, defrag):
    def shrink(status):
        status["dbSize"] = str(next(sizes))

    fill_with_free_pages(relayed)
    sizes = iter(range(relayed[2].db_size(), 0, -4096))
    relayed[2].relay.edit_status(shrink)
    assert defrag("run", relayed.entrance, expect=3).concludes("m3", "shr")
    assert relayed.defragmented() == []


@pytest.mark.smoke
def test_a_cluster_over_its_quota_is_not_pushed_into_nospace(etcd, defrag):
    cluster = etcd(3)
    fragment(cluster, free=QUOTA)
    for member in cluster:
        member.flags["quota-backend-bytes"] = QUOTA
        member.restart()
    defrag("run", "--free-space-above=2Mi", "--auto-disalarm=false", *cluster.flags)
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]
    assert_writable(cluster)


def test_a_learner_over_its_quota_defers_the_others_with_a_way_on(etcd, defrag):
    cluster = etcd(3)
    learner = cluster.add_member(learner=True)
    fragment(cluster, free=QUOTA)
    learner.flags["quota-backend-bytes"] = QUOTA
    learner.restart()
    status = defrag("status", *cluster.flags)
    assert status.concludes("m4", "etcdutl defrag") and not commands(status)
    with untouched(cluster):
        run = defrag("run", "--all", "-ojson", *cluster.flags, expect=3)
    assert run.reason == "NeedsLock" and run.concludes("m4", "etcdutl defrag")
    defrag(*suggested(run, "--lock=false"))
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


@pytest.mark.parametrize("past, history", [("overwrite", True), ("delete", True), (None, False)])
def test_transactions_of_many_keys_do_not_hide_history(etcd, defrag, past, history):
    def write(prefix, batches):
        for batch in range(batches):
            cluster.client.call("kv/txn", success=[
                {"request_put": {"key": encode(f"{prefix}{batch}/{index}"),
                                 "value": encode(b"v" * 3900)}} for index in range(64)])

    cluster = etcd(1)
    write("/live/", 36)
    write("/live/" if past == "overwrite" else "/junk/", 28)
    if past == "delete":
        cluster.client.delete_prefix("/junk/")
    cluster[0].flags["quota-backend-bytes"] = QUOTA
    cluster[0].restart()
    cluster.client.raise_alarm(cluster[0].id, "NOSPACE")
    status = defrag("status", *cluster.flags, expect=4)
    assert status.says("full of history" if history else "full of live data")
