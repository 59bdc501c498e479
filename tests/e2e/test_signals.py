"""However a run is ended, a second one finishes the job."""

import os
import signal

import pytest

from e2e.common import (BRIEFLY, IN_ORDER, INFLIGHT, LOCK, PATIENTLY, SWEEP, expire_lock, leftovers,
                        outcomes)
from harness import wait_for


def status_in_a_shell(run):
    code = run.wait(expect=None).code
    return 128 - code if code < 0 else code


def assert_a_second_run_finishes(cluster, defrag):
    defrag("run", "--free-space-above=2Mi", *cluster.flags)
    assert cluster.defragmented() == IN_ORDER
    assert leftovers(cluster) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP],
                         ids=lambda number: number.name)
def test_the_first_signal_lets_the_member_finish(cluster, defrag, pause_on, number):
    run, release = pause_on(cluster[1], *cluster.flags)
    run.signal(number)
    run.wait_until_it_says("stopping")
    assert run.code is None and cluster.client.get(LOCK)
    release()
    assert status_in_a_shell(run) == 128 + number
    assert (outcomes(run)["m2"], run.reason) == ("Defragmented", "Cancelled")
    assert cluster.defragmented() == ["m2"]
    assert leftovers(cluster) == []
    assert_a_second_run_finishes(cluster, defrag)


def test_the_second_signal_leaves_at_once(cluster, defrag, pause_on):
    run, release = pause_on(cluster[1], *cluster.flags)
    run.signal(signal.SIGINT)
    run.wait_until_it_says("stopping")
    wait_for(lambda: run.signal(signal.SIGINT) or run.code is not None, "the tool to leave")
    assert status_in_a_shell(run) == 128 + signal.SIGINT
    assert run.concludes("m2", "may still")
    assert cluster[1].frozen and cluster.client.get(INFLIGHT)
    release()
    if cluster.client.get(LOCK):
        expire_lock(cluster.client)
    assert_a_second_run_finishes(cluster, defrag)


def test_a_signal_that_is_delivered_twice_counts_once(cluster, pause_on):
    run, release = pause_on(cluster[1], *cluster.flags)
    # Two of a kind would merge into one while the process stands still.
    for number in signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT:
        run.signal(number)
    run.wait_until_it_says("stopping")
    release()
    assert outcomes(run.wait(expect=None))["m2"] == "Defragmented"


def test_after_sigkill_the_inflight_key_outlasts_the_lock(cluster, defrag, pause_on):
    run, release = pause_on(cluster[1], *cluster.flags)
    run.signal(signal.SIGKILL)
    run.wait(expect=-signal.SIGKILL)
    expire_lock(cluster.client)
    # Under --local the frozen peer cannot be seen, so only the key can stop this one.
    defrag(*SWEEP, *BRIEFLY, "--local", f"--endpoints={cluster[2].url}", expect=3)
    release()
    assert_a_second_run_finishes(cluster, defrag)


def test_a_signal_ends_a_wait(cluster, defrag):
    cluster[2].kill()
    run = defrag.start(*SWEEP, PATIENTLY, *cluster.flags)
    run.wait_until_it_says("waiting up to")
    run.signal(signal.SIGTERM)
    assert status_in_a_shell(run) == 128 + signal.SIGTERM
    assert cluster.defragmented() == [] and leftovers(cluster) == []


@pytest.mark.parametrize("command", ["status", "run"])
def test_a_signal_ends_a_look_that_hangs(cluster, defrag, command):
    cluster[2].suspend()
    run = defrag.start(command, "--verbose", "--command-timeout=20m", "--dial-timeout=20m",
                       f"--endpoints={cluster[0].url}")
    run.wait_until_it_says("Status")
    run.signal(signal.SIGINT)
    assert status_in_a_shell(run) == 128 + signal.SIGINT
    assert run.says("nothing was touched") and not run.says("unreachable")


def test_a_signal_ends_a_rest(cluster, defrag):
    run = defrag.start(*SWEEP, "--wait-between-defrags=20m", *cluster.flags)
    run.wait_until_it_says("resting")
    run.signal(signal.SIGTERM)
    assert status_in_a_shell(run) == 128 + signal.SIGTERM
    assert cluster.defragmented() == ["m2"] and leftovers(cluster) == []


def test_a_reader_that_goes_away_leaves_nothing_behind(cluster, defrag, pause_on):
    reader, writer = os.pipe()
    run, release = pause_on(cluster[1], *cluster.flags, stdout=writer, stderr=writer)
    os.close(writer)
    os.close(reader)
    release()
    assert run.wait(expect=None).code != 0, "the result was lost"
    assert leftovers(cluster) == []
    assert_a_second_run_finishes(cluster, defrag)


def test_output_that_is_closed_from_the_start_does_not_end_up_in_a_socket(cluster, defrag):
    defrag(*SWEEP, "--verbose", *cluster.flags, under=["sh", "-c", 'exec "$@" >&- 2>&-', "sh"],
           expect=None)
    assert cluster.defragmented() == IN_ORDER
    assert leftovers(cluster) == []
