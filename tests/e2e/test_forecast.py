"""Saying beforehand how long a member will be frozen."""

import json
import time

import pytest

from e2e.common import (IN_ORDER, LAST_SWEEP, PATIENTLY, commands, in_use, leftovers, record,
                        untouched)
from harness import KIB, MIB, wait_for

GIB = 1 << 30


def forecasts(cluster, defrag):
    plan = defrag("plan", "--all", "-ojson", *cluster.flags)
    return {name: member["forecast"] for name, member in plan.members.items()}


def test_with_nothing_measured_it_gives_a_range_and_the_disk_needed(cluster, defrag):
    for member, forecast in zip(cluster, map(forecasts(cluster, defrag).get, ["m1", "m2", "m3"])):
        in_use = member.db_size() - member.reclaimable()
        assert forecast["basis"] == "DefaultRate"
        assert forecast["lowMilliseconds"] <= forecast["pauseMilliseconds"]
        assert 0 < forecast["pauseMilliseconds"] < forecast["highMilliseconds"]
        assert forecast["diskNeededBytes"] >= in_use
    assert defrag("plan", "--all", *cluster.flags).says("pause", "disk", "MiB/s")


def test_max_pause_defers_before_a_member_expected_to_exceed_it(cluster, defrag):
    cluster.client.put(LAST_SWEEP, record(cluster, pause=1500))
    with untouched(cluster):
        defrag("plan", "--all", "--max-pause=1s", *cluster.flags, expect=3)
    run = defrag("run", "--all", PATIENTLY, "--max-pause=1s", *cluster.flags, expect=3)
    assert run.concludes("m2", "--max-pause") and cluster.defragmented() == []
    defrag(*commands(run)[0])
    assert cluster.defragmented() == IN_ORDER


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
        value = json.loads(record(relayed, pause=seconds * 1000))
        for entry in value["members"]:
            entry.update(inUseBefore=GIB, inUseAfter=GIB)
        relayed.client.put(LAST_SWEEP, json.dumps(value))
        plan = defrag("plan", "--all", relayed.entrance, *flags)
        return {word for word in ("--defrag-timeout", "leases", "liveness") if plan.says(word)}

    for member in relayed:
        member.relay.edit_status(lambda status: status.update(
            dbSize=str(GIB), dbSizeInUse=str(GIB), dbSizeQuota=str(2 * GIB)))
    assert warnings(1) == set()
    assert warnings(3, "--defrag-timeout=2s") == {"--defrag-timeout"}
    assert warnings(12) == {"leases"}
    assert warnings(200) >= {"liveness"}


@pytest.mark.parametrize("flags, warns", [
    ([], True), (["--compaction", "--keep-revisions=0"], False)])
def test_run_warns_of_the_pause_that_is_left_after_its_compaction(cluster, defrag, flags, warns):
    for _ in range(32):
        cluster.client.put("hot", "v" * 768 * KIB)
    wait_for(lambda: all(in_use(member) > 20 * MIB for member in cluster), "the writes' commit")
    cluster.client.put(LAST_SWEEP, record(cluster, pause=13000))
    run = defrag("run", "--all", PATIENTLY, *flags, *cluster.flags)
    assert run.says("to renew their leases") == warns
