"""What a finished run leaves behind: its times, and its policy's back-off."""

import time

import pytest

from harness import wait_for

from .space import ALL, POLICIES, RUNS, seconds, stamp
from .test_policies import HOUR, MET, reason

pytestmark = pytest.mark.xdist_group("kube")


def test_correcting_a_policy_ends_the_back_off_after_its_failed_run(defrag, space, single):
    cluster = single()
    space.policy("care", when=MET, rule=MET)
    defrag(*space.reconcile(), expect=3)
    [name] = space.names(RUNS)
    space.set_status(RUNS, name, startedAt=stamp(time.time() - 24 * HOUR))
    defrag(*space.reconcile(), expect=1)
    defrag(*space.reconcile())
    assert space.names(RUNS) == [name] and reason(space) == "BackingOff"
    wait_for(lambda: time.time() >= int(name.split("-")[1]) + 1, "a second for the next name")
    space.patch(POLICIES, "care", spec={"minAvailable": 0})
    defrag(*space.reconcile())
    assert cluster.defragmented() == ["m1"] and reason(space) == "Watching"


def test_a_run_does_not_end_before_it_started(defrag, space, single):
    single()
    space.run("once", rule=ALL)
    defrag(*space.reconcile(), expect=3)
    space.set_status(RUNS, "once", startedAt=stamp(time.time() + 50))
    space.patch(RUNS, "once", spec={"minAvailable": 0})
    defrag(*space.reconcile())
    status = space.wait("once", "Complete")["status"]
    assert seconds(status["completedAt"]) >= seconds(status["startedAt"])
