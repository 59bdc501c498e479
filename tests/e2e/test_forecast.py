"""Saying beforehand how long a member will be frozen."""

import re
import time

import pytest

from e2e.common import PATIENTLY, SWEEP, frozen_by_somebody_else, leftovers, untouched

GIB = 1 << 30


def forecasts(cluster, defrag):
    plan = defrag("plan", "--all", "-ojson", *cluster.flags)
    return {name: member["forecast"] for name, member in plan.members.items()}


def has_taken(member, seconds):
    with frozen_by_somebody_else(member):
        time.sleep(seconds)
    return member.defragmentations()[-1].seconds * 1000


def test_with_nothing_measured_it_gives_a_range_and_the_disk_needed(cluster, defrag):
    for member, forecast in zip(cluster, map(forecasts(cluster, defrag).get, ["m1", "m2", "m3"])):
        in_use = member.db_size() - member.reclaimable()
        assert forecast["basis"] == "DefaultRate"
        assert forecast["lowMilliseconds"] <= forecast["pauseMilliseconds"]
        assert 0 < forecast["pauseMilliseconds"] < forecast["highMilliseconds"]
        assert forecast["diskNeededBytes"] >= in_use
    assert defrag("plan", "--all", *cluster.flags).says("pause", "disk", "MiB/s")


@pytest.mark.smoke
def test_it_goes_by_the_members_own_past_or_else_a_peers(cluster, defrag):
    measured = has_taken(cluster[1], 1.5)
    by_name = forecasts(cluster, defrag)
    assert by_name["m2"]["basis"] != by_name["m3"]["basis"] == by_name["m1"]["basis"]
    for forecast in by_name.values():
        assert forecast["basis"] != "DefaultRate"
        assert forecast["lowMilliseconds"] <= measured <= forecast["highMilliseconds"]
    assert by_name["m2"]["pauseMilliseconds"] == pytest.approx(measured, rel=0.25)


def test_max_pause_defers_before_a_member_expected_to_exceed_it(cluster, defrag):
    has_taken(cluster[1], 1.5)
    with untouched(cluster):
        defrag("plan", "--all", "--max-pause=1s", *cluster.flags, expect=3)
    run = defrag(*SWEEP, PATIENTLY, "--max-pause=1s", *cluster.flags, expect=3)
    assert run.reason == "PauseTooLong" and run.concludes("m2", "--max-pause")
    with untouched(cluster):
        defrag(*SWEEP, "--compaction", "--keep-revisions=0", "--max-pause=1s", *cluster.flags,
               expect=3)
    assert cluster.defragmented() == ["m2"]
    defrag(*SWEEP, "--max-pause=1m", *cluster.flags)
    assert len(cluster.defragmented()) == 4


def test_the_real_pause_is_reported_and_corrects_the_forecast(cluster, pause_on):
    run, release = pause_on(cluster[1], "--max-pause=1s", *cluster.flags)
    time.sleep(2)
    release()
    assert run.wait(expect=3).reason == "PauseTooLong" and run.says("defragmented 1 member")
    call, = cluster.defragmentations()
    pause = run.members["m2"]["pauseMilliseconds"]
    assert call.seconds * 1000 - 2 <= pause < call.seconds * 2000
    assert run.members["m3"]["forecast"]["pauseMilliseconds"] == pytest.approx(pause, rel=0.5)
    assert leftovers(cluster) == []


def test_plan_warns_of_what_a_long_pause_would_break(relayed, defrag):
    def warnings(seconds, *flags):
        def claim_that_pause(_, forward):
            status, text = forward()
            return status, re.sub(rb"(defrag_duration_seconds_sum) \S+", rb"\1 %d" % seconds, text)

        for member in relayed:
            member.relay.hooks["/metrics"] = claim_that_pause
        plan = defrag("plan", "--all", relayed.entrance, *flags)
        return {word for word in ("--defrag-timeout", "leases", "liveness") if plan.says(word)}

    for member in relayed:
        member.client.call("maintenance/defragment")
        member.relay.edit_status(lambda status: status.update(
            dbSize=str(GIB), dbSizeInUse=str(GIB), dbSizeQuota=str(2 * GIB)))
    assert warnings(1) == set()
    assert warnings(3, "--defrag-timeout=2s") == {"--defrag-timeout"}
    assert warnings(12) == {"leases"}
    assert warnings(200) >= {"liveness"}
