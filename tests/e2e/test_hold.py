"""`hold` keeps every runner off a cluster, until it ends or is released."""

import datetime
import signal
import time

import pytest

from e2e.common import (IN_ORDER, LOCK, PATIENTLY, STRANGER, SWEEP, assert_writable, commands,
                        fill_with_free_pages, leftovers, stamp, take_lock, untouched)
from harness import wait_for

HOLD = ("hold", "--for=1h", "--reason=upgrade to 3.8")


def end_of(run):
    return datetime.datetime.fromisoformat(run.json["holdUntil"]).timestamp()


@pytest.mark.smoke
def test_a_hold_keeps_runs_off_until_it_is_released(cluster, defrag):
    before = time.time()
    held = defrag(*HOLD, "-ojson", *cluster.flags)
    assert before + 3599 <= end_of(held) <= time.time() + 3601 and held.json["reason"] == "Held"
    # Version 0.1.0 knows nothing of holds, but keeps away from any lock key with a lease.
    assert cluster.client.leases() == [cluster.client.entry(LOCK)["lease"]]

    with untouched(cluster):
        status = defrag("status", *cluster.flags)
        assert "\nOn hold until " in status.stdout and status.concludes("on hold")
        assert end_of(defrag("status", "-ojson", *cluster.flags)) == end_of(held)
        assert defrag("plan", "--all", *cluster.flags, expect=3).concludes("upgrade to 3.8")
        assert defrag(*SWEEP, PATIENTLY, *cluster.flags, expect=3).reason == "Held"
        run = defrag("run", "--all", "--lock=false", *cluster.flags, expect=3)

    assert defrag(*commands(run)[0]).concludes("released")
    assert leftovers(cluster) == []
    assert defrag("hold", "--release", *cluster.flags).concludes("no hold")
    defrag(*SWEEP, *cluster.flags)
    assert cluster.defragmented() == IN_ORDER


def test_a_hold_is_extended_but_never_shortened(cluster, defrag):
    first = defrag(*HOLD, "-ojson", *cluster.flags)
    with untouched(cluster):
        assert end_of(defrag("hold", "--for=1m", "-ojson", *cluster.flags)) == end_of(first)
    assert end_of(defrag("hold", "--for=2h", "-ojson", *cluster.flags)) > end_of(first) + 3000
    assert len(cluster.client.leases()) == 1


def test_a_hold_outlives_elections_and_a_member_that_is_down(cluster, defrag):
    cluster[2].kill()
    defrag(*HOLD, *cluster.flags)
    cluster[2].start()
    cluster[0].restart()
    cluster.move_leader(cluster[2])
    assert defrag(*SWEEP, *cluster.flags, expect=3).reason == "Held"


def test_a_hold_ends_with_its_lease(cluster, defrag):
    defrag("hold", "--for=2s", *cluster.flags)
    wait_for(lambda: cluster.client.entry(LOCK) is None, "the hold's end")
    assert "holdUntil" not in defrag("status", "-ojson", *cluster.flags).json
    defrag(*SWEEP, "--wait=0", *cluster.flags)
    assert cluster.defragmented() == IN_ORDER


@pytest.mark.smoke
@pytest.mark.parametrize("hours_off", [-3, 3])
def test_no_clock_ends_a_hold_early(cluster, defrag, hours_off):
    """The holder's clock is that far from the runner's."""
    text = f"hold until {stamp(time.time() + (2 + hours_off) * 3600)} by {STRANGER}"
    cluster.client.put(LOCK, text, lease=cluster.client.grant(7200))
    with untouched(cluster):
        assert defrag(*SWEEP, *cluster.flags, expect=3).reason == "Held"
        status = defrag("status", "-ojson", *cluster.flags, expect=None)
    assert end_of(status) == pytest.approx(time.time() + 7200, abs=120)
    defrag("hold", "--for=3h", *cluster.flags)
    lease = cluster.client.entry(LOCK)["lease"]
    assert int(cluster.client.call("lease/timetolive", ID=lease)["TTL"]) > 10000


def test_a_hold_waits_for_a_sweep_in_progress(cluster, defrag, pause_on):
    sweep, end_pause = pause_on(cluster[1], *cluster.flags)
    quick = [f"--endpoints={cluster[0].url}", "--command-timeout=2s"]
    assert defrag(*HOLD, "--wait=0", *quick, expect=3).concludes("no hold is in place")
    hold = defrag.start(*HOLD, *quick)
    hold.wait_until_it_says("waiting up to")
    end_pause()
    sweep.wait()
    hold.wait()
    assert cluster.defragmented() == IN_ORDER and b"upgrade" in cluster.client.get(LOCK)


def test_a_runners_lock_is_not_released_and_a_signal_ends_the_wait(cluster, defrag):
    take_lock(cluster.client)
    with untouched(cluster):
        assert defrag("hold", "--release", *cluster.flags).concludes("no hold", STRANGER)
        hold = defrag.start(*HOLD, PATIENTLY, *cluster.flags)
        hold.wait_until_it_says("waiting up to")
        hold.signal(signal.SIGINT)
        hold.wait(128 + signal.SIGINT)


@pytest.mark.smoke
def test_a_hold_blocks_a_rescue_and_can_be_released_under_nospace(small, defrag):
    defrag(*HOLD, *small.flags)
    fill_with_free_pages(small, refresh=False)
    assert defrag("status", *small.flags, expect=4).concludes("on hold", "hold --release")
    run = defrag("run", *small.flags, expect=3)
    assert run.concludes("on hold", "read-only") and small.defragmented() == []
    defrag(*commands(run)[0])
    with untouched(small):
        assert defrag(*HOLD, *small.flags, expect=4).concludes("no hold is in place")
    defrag("run", *small.flags)
    assert_writable(small)


@pytest.mark.one_transport
@pytest.mark.parametrize("words, message", [
    (["hold"], "hold needs --for"),
    (["hold", "--for=1h", "--release"], "--release cannot be combined"),
    (["hold", "--for=0"], "a duration above zero"),
    (["hold", "--for=1h", "--reason=" + "x" * 121], "at most 120 bytes"),
    (["hold", "--for=1h", "--all"], "--all does not apply"),
    (["hold", "--for=1h", "--dry-run"], "hold has no dry run"),
    (["run", "--for=1h"], "only to hold"),
])
def test_bad_input(defrag, words, message):
    assert defrag(*words, "--endpoints=127.0.0.1:1", expect=2).says(message)


def test_a_reason_stays_text(cluster, defrag):
    defrag("hold", "--for=1h", "--reason=one\ntwo \x1b[2J %s", *cluster.flags)
    assert defrag("status", *cluster.flags).says("one?two ?[2J %s")
