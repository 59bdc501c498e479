"""One runner per cluster."""

import signal
import socket
import time

import pytest

from e2e.common import (BRIEFLY, IN_ORDER, INFLIGHT, LOCK, STRANGER, SWEEP, expire_lock, leftovers,
                        take_lock, untouched, wait_until_finished)
from harness import wait_for
from harness.client import encode


@pytest.mark.smoke
def test_the_keys_name_the_holder_and_the_member(cluster, pause_on):
    run, release = pause_on(cluster[1], *cluster.flags)
    client = cluster.client
    holder = client.get(LOCK).decode()
    assert socket.gethostname() in holder and str(run.process.pid) in holder
    assert client.call("lease/timetolive", ID=client.entry(LOCK)["lease"])["grantedTTL"] == "60"
    assert int(client.get(INFLIGHT).split()[0], 16) == cluster[1].id
    assert "lease" not in client.entry(INFLIGHT)
    release()
    run.wait()
    assert leftovers(cluster) == []


def test_the_lock_is_renewed_while_the_given_endpoint_is_frozen(cluster, pause_on):
    pause_on(cluster[1], f"--endpoints={cluster[1].url}")
    lease = cluster.client.entry(LOCK)["lease"]

    def seconds_left():
        return int(cluster.client.call("lease/timetolive", ID=lease)["TTL"])

    wait_for(lambda: seconds_left() < 58, "the lease to age")
    wait_for(lambda: seconds_left() >= 58, "the lease to be renewed", timeout=45)


def test_a_second_runner_names_the_holder_waits_and_defers(cluster, defrag, pause_on):
    first, release = pause_on(cluster[1], *cluster.flags)
    holder = cluster.client.get(LOCK).decode()
    second = defrag(*SWEEP, *BRIEFLY, "--min-available=1", *cluster.flags, expect=3)
    assert second.reason == "Queued" and second.says(holder, "wait")
    release()
    first.wait()
    assert cluster.defragmented() == IN_ORDER


def test_runners_that_start_together_take_turns(cluster, defrag):
    runs = [defrag.start(*SWEEP, f"--endpoints={member.url}") for member in cluster]
    for run in runs:
        run.wait()
    order = cluster.defragmented()
    assert [sorted(order[turn:turn + 3]) for turn in (0, 3, 6)] == [["m1", "m2", "m3"]] * 3
    assert leftovers(cluster) == []


def test_a_lock_that_exists_is_respected_by_every_command(cluster, defrag):
    take_lock(cluster.client)
    assert defrag("status", *cluster.flags).says(STRANGER)
    assert defrag("plan", "--all", *cluster.flags, expect=3).says(STRANGER)
    assert defrag(*SWEEP, *BRIEFLY, "--lock=false", *cluster.flags, expect=3).says(STRANGER)
    assert cluster.defragmented() == []
    assert cluster.client.get(LOCK) == STRANGER.encode()


def test_without_the_lock_nothing_is_written(cluster, defrag):
    revision = cluster.client.revision()
    defrag(*SWEEP, "--lock=false", *cluster.flags)
    assert cluster.defragmented() == IN_ORDER
    assert cluster.client.revision() == revision


def test_a_lock_lost_in_our_own_pause_is_retaken(cluster, pause_on, cleanup):
    last = cleanup.enter_context(cluster[2].hold())
    run, release = pause_on(cluster[1], *cluster.flags)
    expire_lock(cluster.client)
    release()
    cluster[2].wait_until_frozen()
    assert str(run.process.pid).encode() in cluster.client.get(LOCK)
    last.close()
    run.wait()
    assert cluster.defragmented() == IN_ORDER


def test_a_lock_that_another_took_in_our_pause_ends_the_sweep(cluster, pause_on):
    run, release = pause_on(cluster[1], *BRIEFLY, *cluster.flags)
    expire_lock(cluster.client)
    take_lock(cluster.client)
    release()
    assert run.wait(expect=3).reason == "LockLost"
    assert cluster.defragmented() == ["m2"]
    assert cluster.client.get(LOCK) == STRANGER.encode()


def test_a_runner_that_lost_its_lock_while_suspended_starts_no_other(cluster, defrag, pause_on):
    sleeper, release = pause_on(cluster[1], *cluster.flags)
    sleeper.signal(signal.SIGSTOP)
    awake = time.monotonic() + 6  # The tool takes five seconds for a suspension.
    release()
    wait_until_finished(cluster[1])
    expire_lock(cluster.client)
    defrag(*SWEEP, "--member=m3", *cluster.flags)
    time.sleep(max(0, awake - time.monotonic()))
    sleeper.signal(signal.SIGCONT)
    assert sleeper.wait(expect=3).reason == "LockLost"
    assert cluster.defragmented() == ["m2", "m3"]


def test_a_lock_lost_at_the_last_moment_still_fences(relayed, defrag):
    def steal_before_the_inflight_write(request, forward):
        if encode(INFLIGHT).encode() in request and relayed.client.get(LOCK):
            take_lock(relayed.client)
        return forward()

    for member in relayed:
        member.relay.hooks["kv/txn"] = steal_before_the_inflight_write
    defrag(*SWEEP, *BRIEFLY, relayed.entrance, expect=3)
    assert relayed.defragmented() == []
    assert relayed.client.get(LOCK) == STRANGER.encode()
    assert relayed.client.get(INFLIGHT) is None


def test_an_inflight_key_holds_until_its_member_is_healthy(cluster, defrag):
    cluster.client.put(INFLIGHT, f"{cluster[2].hex_id} {STRANGER}; calls=0@1")
    cluster[2].kill()
    assert defrag(*SWEEP, *BRIEFLY, "--min-available=1", *cluster.flags, expect=3).concludes("m3")
    assert cluster.defragmented() == []
    cluster[2].start()
    defrag(*SWEEP, *cluster.flags)
    assert len(cluster.defragmented()) == 3
    assert leftovers(cluster) == []


def test_an_inflight_key_of_a_member_that_is_gone_is_cleared(cluster, defrag):
    cluster.client.put(INFLIGHT, f"fedcba9876543210 {STRANGER}")
    with untouched(cluster):
        defrag("plan", "--all", *cluster.flags)
    defrag(*SWEEP, *cluster.flags)
    assert cluster.defragmented() == IN_ORDER
    assert leftovers(cluster) == []
