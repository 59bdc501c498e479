"""Who is defragmented, in what order, and what is reported."""

import time

import pytest

from e2e.common import IN_ORDER, LAST_SWEEP, PATIENTLY, QUOTA, SWEEP, leftovers, outcomes, untouched
from harness import MIB, fill, fragment, wait_for
from harness.client import encode


@pytest.mark.smoke
def test_files_shrink_one_at_a_time_with_the_leader_last(etcd, defrag):
    cluster = etcd(3)
    cluster.move_leader(cluster[1])
    fragment(cluster, free=24 * MIB)
    files = {member: member.db.stat().st_size for member in cluster}
    data = cluster.client.call("kv/range", key="AA==", range_end="AA==")["kvs"]

    run = defrag("run", "--free-space-above=16Mi", f"--endpoints={cluster[2].url}", "-ojson")

    assert cluster.defragmented() == list(run.members) == ["m1", "m3", "m2"]
    assert all(call.succeeded and not call.as_leader for call in cluster.defragmentations())
    for member in cluster:
        assert member.db.stat().st_size < files[member]
        pairs = member.client.call("kv/range", key="AA==", range_end="AA==")["kvs"]
        assert [pair for pair in pairs if pair["key"] != encode(LAST_SWEEP)] == data
        reported = run.members[member.name]
        assert reported["outcome"] == "Defragmented"
        assert int(reported["id"], 16) == member.id
        assert 24 * MIB < reported["dbSizeBefore"] <= files[member]
        assert reported["dbSizeAfter"] <= member.db_size() < 4 * MIB
        assert reported["reclaimedBytes"] == reported["dbSizeBefore"] - reported["dbSizeAfter"]
    assert [member["role"] for member in run.members.values()] == ["follower", "follower", "leader"]
    assert (run.json["kind"], run.json["status"]["phase"]) == ("EtcdDefrag", "Complete")
    assert run.json["status"]["defragmented"] == 3
    assert leftovers(cluster) == []


def test_five_members_go_as_planned(etcd, defrag):
    cluster = etcd(5)
    cluster.move_leader(cluster[2])
    plan = defrag("plan", "--all", "-ojson", f"--endpoints={cluster[4].url}")
    defrag(*SWEEP, *cluster.flags)
    assert cluster.defragmented() == list(plan.members) == ["m1", "m2", "m4", "m5", "m3"]


@pytest.mark.parametrize("size, order", [(1, ["m1"]), (2, ["m2", "m1"])])
def test_too_few_members_need_consent(etcd, defrag, size, order):
    cluster = etcd(size)
    cluster.move_leader(cluster[0])
    consent = f"--min-available={size - 1}"
    with untouched(cluster):
        defrag("run", *cluster.flags)  # Nothing is due, so there is nothing to consent to.
        run = defrag(*SWEEP, PATIENTLY, *cluster.flags, expect=3)
    assert run.reason == "TooFewMembers" and run.says("--min-available")

    defrag(*SWEEP, consent, *cluster.flags)
    assert cluster.defragmented() == order
    assert [call.as_leader for call in cluster.defragmentations()] == [size == 1] * size
    assert leftovers(cluster) == []


def test_nothing_due_takes_no_lock(cluster, defrag):
    with untouched(cluster):
        run = defrag("run", "-ojson", *cluster.flags)
    assert {(member["outcome"], member["reason"]) for member in run.members.values()} == {
        ("Skipped", "BelowThreshold")}
    assert run.json["status"].get("defragmented", 0) == 0


def test_only_members_that_meet_the_rule_are_touched(cluster, defrag):
    cluster[1].client.call("maintenance/defragment")
    run = defrag("run", "--free-space-above=2Mi", "-ojson", *cluster.flags)
    assert cluster.defragmented()[1:] == ["m3", "m1"]
    assert outcomes(run)["m2"] == "Skipped"


@pytest.mark.smoke
def test_quota_usage_goes_by_each_members_own_quota(etcd, defrag):
    cluster = etcd(3, quota=100 * QUOTA, start=False)
    cluster[1].flags["quota-backend-bytes"] = QUOTA
    fragment(cluster.start())
    defrag("run", "--quota-usage-above=20%", "--min-reclaim=10Mi", *cluster.flags)
    assert cluster.defragmented() == []
    defrag("run", "--quota-usage-above=20%", "--min-reclaim=1Mi", *cluster.flags)
    assert cluster.defragmented() == ["m2"]


def test_the_rule_is_evaluated_again_before_each_member(cluster, pause_on):
    run, release = pause_on(cluster[1], *cluster.flags, "--wait-between-defrags=0",
                            command=("run", "--free-space-above=2Mi", "-ojson"))
    cluster[2].client.call("maintenance/defragment")
    release()
    assert outcomes(run.wait()) == {"m2": "Defragmented", "m3": "Skipped", "m1": "Defragmented"}
    assert [len(member.defragmentations()) for member in cluster] == [1, 1, 1]


def test_members_are_chosen_by_name_or_id(cluster, defrag):
    with untouched(cluster):
        run = defrag(*SWEEP, "--member=m2", "--member=m9", *cluster.flags, expect=None)
    assert run.code in (1, 2) and run.concludes("m9")
    defrag(*SWEEP, "--member=m1", f"--member={cluster[2].hex_id}", *cluster.flags)
    assert cluster.defragmented() == ["m3", "m1"]


def test_members_of_one_name_go_by_their_ids(cluster, defrag):
    cluster[2].flags["name"] = "m2"
    cluster[2].restart()
    wait_for(lambda: "m3" not in str(cluster.client.call("cluster/member/list")), "its new name")
    run = defrag(*SWEEP, *cluster.flags)
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]
    assert set(run.members) == {"m1", cluster[1].hex_id, cluster[2].hex_id}


@pytest.mark.smoke
def test_run_refreshes_stale_sizes_and_plan_does_not(etcd, defrag):
    cluster = etcd(3)
    fragment(cluster, free=12 * MIB, refresh=False)
    assert any(member.reclaimable() < 10 * MIB for member in cluster), "not stale"
    with untouched(cluster):
        defrag("plan", "--free-space-above=10Mi", *cluster.flags)
    defrag("run", "--free-space-above=10Mi", *cluster.flags)
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


@pytest.mark.smoke
def test_learners_are_reported_and_skipped(cluster, defrag):
    learner = cluster.add_member(learner=True)
    run = defrag(*SWEEP, f"--endpoints={learner.url},{cluster[0].url}")
    assert cluster.defragmented() == IN_ORDER
    assert (run.members["m4"]["role"], run.members["m4"]["outcome"]) == ("learner", "Skipped")


def test_a_learner_that_never_started_stops_nothing(cluster, defrag):
    learner = cluster.add_member(learner=True, start=False)
    run = defrag(*SWEEP, f"--endpoints={cluster[0].url}")
    assert cluster.defragmented() == IN_ORDER
    nameless, = set(run.members) - set(IN_ORDER)
    assert int(nameless, 16) == learner.id


def test_rests_as_long_as_a_long_pause_took(cluster, pause_on):
    run, release = pause_on(cluster[1], *cluster.flags, command=("run", "--all"))
    time.sleep(2.5)  # The length of the pause is the input.
    release()
    run.wait()
    first, second, _ = cluster.defragmentations()
    assert second.start - first.end > first.seconds * 0.95


def test_rests_as_long_as_asked(cluster, defrag):
    defrag(*SWEEP, "--wait-between-defrags=1s", *cluster.flags)
    first, second, third = cluster.defragmentations()
    assert min(second.start - first.end, third.start - second.end) > 0.99


def test_no_member_is_started_after_the_deadline(cluster, defrag):
    run = defrag(*SWEEP, "--deadline=5s", "--wait-between-defrags=10m", *cluster.flags, expect=3)
    assert cluster.defragmented() == ["m2"]
    assert run.reason == "DeadlineExceeded"
    assert leftovers(cluster) == []


def test_a_file_that_grew_is_reported_as_grown(relayed, defrag):
    def write_first(_, forward):
        fill(relayed, 7 * MIB, "/more/")
        relayed[1].client.revision()  # Waits for m2 to catch up.
        return forward()

    relayed[1].relay.hooks["maintenance/defragment"] = write_first
    reported = defrag(*SWEEP, "--member=m2", relayed.entrance).members["m2"]
    assert reported["dbSizeBefore"] < 7 * MIB < reported["dbSizeAfter"]
    assert reported["reclaimedBytes"] == reported["dbSizeBefore"] - reported["dbSizeAfter"]


def test_a_size_that_cannot_be_read_is_absent(relayed, defrag):
    def die_afterwards(_, forward):
        reply = forward()
        relayed[1].kill()
        return reply

    relayed[1].relay.hooks["maintenance/defragment"] = die_afterwards
    run = defrag(*SWEEP, "--wait=1s", relayed.entrance, expect=3)
    reported = run.members["m2"]
    assert (reported["outcome"], reported["reason"]) == ("Defragmented", "AfterSizeUnavailable")
    assert not {"dbSizeAfter", "reclaimedBytes"} & set(reported)
    assert relayed.defragmented() == ["m2"]
