"""Leases expire while a leader is frozen, so the leader hands over first."""

import contextlib
import json
import threading
import time

import pytest

from e2e.common import IN_ORDER, SWEEP, leftovers, outcomes
from harness import wait_for


def frozen_leaders(cluster):
    return [call.member for call in cluster.defragmentations() if call.as_leader]


@pytest.mark.smoke
def test_a_short_lease_survives_the_old_leaders_pause(cluster, pause_on):
    run, release = pause_on(cluster[0], *cluster.flags)
    client = cluster[1].client
    lease = client.grant(3)
    client.put("/held", "yes", lease=lease)
    until = time.monotonic() + 4
    while time.monotonic() < until:
        assert client.call("lease/keepalive", timeout=3, ID=lease)["result"]["TTL"]
        time.sleep(0.2)
    assert client.get("/held") == b"yes"
    release()
    run.wait()
    assert cluster.defragmented() == IN_ORDER and frozen_leaders(cluster) == []


@pytest.mark.smoke
def test_leases_expire_however_often_runs_come(cluster, defrag):
    """Each handover gives every lease its full term again."""
    cluster.client.put("/event", "", lease=cluster.client.grant(5))
    defrag(*SWEEP, *cluster.flags)
    reasons = set()

    def expired_during_sweeps():
        reasons.update(each["reason"] for each in defrag(*SWEEP, *cluster.flags).members.values())
        return cluster.client.get("/event") is None

    wait_for(expired_during_sweeps, "the lease to expire")
    assert "RecentHandover" in reasons and frozen_leaders(cluster) == []
    wait_for(lambda: not cluster.client.leases(), "our own lease to expire")
    assert set(outcomes(defrag(*SWEEP, *cluster.flags)).values()) == {"Defragmented"}


def test_a_leader_that_is_named_does_not_wait_for_leases(cluster, defrag):
    cluster.client.grant(3600)
    defrag(*SWEEP, *cluster.flags)
    leader = cluster.leader()
    assert defrag("plan", "--all", *cluster.flags).says(f"--member={leader.hex_id}")
    named = defrag(*SWEEP, f"--member={leader.hex_id}", *cluster.flags)
    assert outcomes(named)[leader.name] == "Defragmented"


@pytest.mark.parametrize("done", ["m2", "m3"])
def test_hands_over_to_a_member_that_is_done(cluster, defrag, done):
    defrag(*SWEEP, "--member=m1", f"--member={done}", *cluster.flags)
    assert cluster.defragmented() == [done, "m1"]
    assert cluster.leader().name == done


def test_the_leader_stays_when_it_is_not_due_or_when_told_to(cluster, defrag):
    handovers = cluster[0].calls("MoveLeader")
    defrag(*SWEEP, "--member=m3", *cluster.flags)
    defrag(*SWEEP, "--move-leader=false", *cluster.flags)
    assert cluster.defragmented() == ["m3", *IN_ORDER]
    assert frozen_leaders(cluster) == ["m1"]
    assert cluster[0].calls("MoveLeader") == handovers


def test_the_order_follows_a_leader_that_moves_in_mid_sweep(cluster, pause_on):
    run, release = pause_on(cluster[1], *cluster.flags)
    cluster.move_leader(cluster[2])
    release()
    run.wait()
    assert cluster.defragmented() == ["m2", "m1", "m3"]
    assert frozen_leaders(cluster) == []


@pytest.mark.smoke
def test_leadership_is_moved_off_a_member_elected_during_its_pause(cluster, pause_on):
    first, frozen, _ = cluster
    run, release = pause_on(frozen, *cluster.flags)
    elections = frozen.logged("became leader")
    with contextlib.suppress(TimeoutError):  # Leadership may be back before m1 sees it gone.
        first.client.call("maintenance/transfer-leadership", 3, targetID=str(frozen.id))
    wait_for(lambda: frozen.logged("became leader") != elections, "m2 to be elected")
    wait_for(lambda: cluster.leader(asking=first) is not frozen, "m2 to be relieved")
    assert frozen.frozen
    release()
    run.wait()
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


@pytest.mark.parametrize("reply", [
    pytest.param((500, b'{"code":2,"message":"no"}'), id="refused"),
    pytest.param((200, b"{}"), id="claimed but not done"),
    pytest.param(None, id="no reply"),
])
def test_a_failed_handover_fails_the_run(relayed, defrag, reply):
    relayed[0].relay.hooks["maintenance/transfer-leadership"] = lambda *_: reply
    run = defrag(*SWEEP, "--command-timeout=2s", relayed.entrance, expect=1)
    assert relayed.defragmented() == ["m2", "m3"]
    assert (outcomes(run)["m1"], run.members["m1"]["reason"]) == ("Failed", "HandoverFailed")
    assert leftovers(relayed) == []


def test_leadership_that_keeps_coming_back_fails_the_run(relayed, defrag):
    first = relayed[0]
    handovers = []
    confirmed = threading.Event()
    one_at_a_time = threading.Lock()

    def count(request, forward):
        handovers.append(request)
        return forward()

    def undo_once_confirmed(_, forward):
        with one_at_a_time:
            if confirmed.is_set():
                relayed.move_leader(first)
                confirmed.clear()
            status, body = forward()
            if int(json.loads(body).get("leader", first.id)) != first.id:
                confirmed.set()
            return status, body

    first.relay.hooks["maintenance/transfer-leadership"] = count
    for member in relayed:
        member.relay.hooks["maintenance/status"] = undo_once_confirmed
    defrag(*SWEEP, relayed.entrance, expect=1)
    assert relayed.defragmented() == ["m2", "m3"]
    assert len(handovers) == 3
