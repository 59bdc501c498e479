"""The key that a sweep leaves, and what later commands make of it."""

import json
import socket
import time
from datetime import datetime

import pytest

from e2e.common import (LAST_SWEEP, PATIENTLY, QUOTA, SWEEP, expire_lock, fill_with_free_pages,
                        leftovers, record, take_lock, untouched)
from harness import MIB, fill
from harness.client import encode

DAY = 86400


def seconds_of(text):
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp()


def stored(cluster):
    return json.loads(cluster.client.get(LAST_SWEEP))


def entries(cluster):
    names = {member.hex_id: member.name for member in cluster}
    return {names[entry["id"]]: entry for entry in stored(cluster)["members"]}


def forecasts(cluster, defrag):
    plan = defrag("plan", "--all", "-ojson", *cluster.flags)
    return {name: member["forecast"] for name, member in plan.members.items()}


@pytest.mark.smoke
def test_a_sweep_is_remembered_across_restarts_and_scaled(small, defrag):
    assert "lastSweep" not in defrag("status", "-ojson", *small.flags).json
    run = defrag(*SWEEP, *small.flags)
    pauses = {name: member["pauseMilliseconds"] for name, member in run.members.items()}
    assert {name: entry["pauseMilliseconds"] for name, entry in entries(small).items()} == pauses
    assert leftovers(small) == [] and "lease" not in small.client.entry(LAST_SWEEP)

    for member in small:
        member.restart()
    fill(small, 6 * MIB, "/more/")
    with untouched(small):
        for forecast in forecasts(small, defrag).values():
            assert forecast["basis"] == "LastSweep"
            assert forecast["pauseMilliseconds"] > 2 * min(pauses.values())
        assert defrag("plan", "--all", *small.flags).says("going by the last sweep")
        status = defrag("status", "-ojson", *small.flags).json
        assert defrag("status", *small.flags).says("Last swept", f"ago) by {socket.gethostname()}")
    assert status["lastSweep"] == {"finishedAt": run.members["m1"]["finishedAt"],
                                   "host": socket.gethostname()}
    assert "quotaExpectedAt" not in status


def test_results_name_the_runner_and_the_cluster(shared, defrag):
    runner = {"host": socket.gethostname(), "version": defrag("--version").stdout.split()[1]}
    cluster_id = json.loads(record(shared))["clusterID"]
    for result in (defrag("status", "-ojson", *shared.flags).json,
                   defrag("plan", "-ojson", *shared.flags).json["status"],
                   defrag("run", "-ojson", *shared.flags).json["status"]):
        assert (result["runner"], result["clusterID"]) == (runner, cluster_id)


def test_only_a_locked_run_that_defragments_writes_it(small, defrag):
    defrag("run", *small.flags)
    defrag(*SWEEP, "--lock=false", *small.flags)
    fill_with_free_pages(small)
    defrag(*SWEEP, "--auto-disalarm=false", *small.flags, expect=4)
    assert len(small.defragmented()) == 6 and small.client.get(LAST_SWEEP) is None


def test_a_queued_run_keeps_what_the_runner_before_it_measured(small, defrag):
    take_lock(small.client)
    run = defrag.start(*SWEEP, PATIENTLY, "--member=m2", *small.flags)
    run.wait_until_it_says("waiting")
    small.client.put(LAST_SWEEP, record(small, age=DAY))
    before = entries(small)
    expire_lock(small.client)
    run.wait()
    after = entries(small)
    assert after["m2"]["finishedAt"] == run.members["m2"]["finishedAt"]
    assert (after["m1"], after["m3"]) == (before["m1"], before["m3"])


def test_max_pause_goes_by_it_before_the_first_member(small, defrag):
    small.client.put(LAST_SWEEP, record(small, pause=3000))
    assert defrag(*SWEEP, "--max-pause=1500ms", *small.flags, expect=3).reason == "PauseTooLong"
    assert small.defragmented() == []


def test_one_stall_or_an_old_sweep_defers_nobody(small, defrag):
    stalled = json.loads(record(small, pause=7000))
    del stalled["members"][1:]
    for value in (json.dumps(stalled), record(small, pause=7000, age=400 * DAY)):
        small.client.put(LAST_SWEEP, value)
        assert defrag(*SWEEP, "--max-pause=5s", *small.flags).json["status"]["defragmented"] == 3


def test_status_says_when_the_quota_would_be_reached(small, defrag):
    small.client.put(LAST_SWEEP, record(small, age=2 * DAY, share=0.5))
    status = defrag("status", "-ojson", *small.flags).json
    then = {name: entry["inUseAfter"] for name, entry in entries(small).items()}
    now = {member["name"]: member["dbSizeInUse"] for member in status["members"]}
    days = min(2 * (QUOTA - now[name]) / (now[name] - then[name]) for name in now)
    expected_in = seconds_of(status["quotaExpectedAt"]) - time.time()
    assert expected_in / DAY == pytest.approx(days, rel=0.01)
    assert defrag("status", *small.flags).says("(2 days ago) by node-7", "reaches the quota in")

    small.client.put(LAST_SWEEP, record(small, age=-DAY, share=0.5, runner={"host": "a\x1b[2Jb"}))
    ahead = defrag("status", *small.flags)
    assert ahead.says("UTC by a?[2Jb") and not ahead.says("reaches the quota")


def test_a_value_that_is_not_ours_is_ignored_and_replaced(small, defrag):
    for value in (b"", b"\xff\x00", record(small, clusterID="1"), record(small, version=2),
                  record(small, padding="x" * MIB)):
        small.client.put(LAST_SWEEP, value)
        status = defrag("status", "-ojson", *small.flags).json
        assert status["reason"] == "Healthy" and "lastSweep" not in status
        assert forecasts(small, defrag)["m2"]["basis"] == "DefaultRate"
    defrag(*SWEEP, *small.flags)
    assert set(entries(small)) == {"m1", "m2", "m3"}


def test_a_run_succeeds_when_the_key_can_be_neither_read_nor_written(relayed, defrag):
    refused = []

    def refuse_the_key(request, forward):
        if encode(LAST_SWEEP).encode() not in request:
            return forward()
        refused.append(b"success" in request)
        return None

    for member in relayed:
        member.relay.hooks.update({"kv/range": refuse_the_key, "kv/txn": refuse_the_key})
    run = defrag(*SWEEP, relayed.entrance)
    assert run.json["status"]["defragmented"] == 3 and not run.says(LAST_SWEEP)
    assert set(refused) == {False, True}
    assert relayed.client.get(LAST_SWEEP) is None and leftovers(relayed) == []
