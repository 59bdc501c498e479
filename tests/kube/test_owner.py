"""reconcile does what a policy's owner last said, also to runs that exist already."""

import time

import pytest

from harness import MIB, fill_until_nospace, wait_for

from .space import ALL, POLICIES, RUNS, seconds, stamp, state
from .test_policies import HOUR, MET, overdue, reason, rewind, status

pytestmark = pytest.mark.xdist_group("kube")

AHEAD = 30 * 24 * HOUR


def stuck_run(space, why="TooFewMembers"):
    [name] = wait_for(lambda: space.names(RUNS), "a run")
    space.wait(name, "Pending", why)
    return name


def test_a_suspended_policy_holds_its_waiting_run(defrag, space, main):
    main[2].kill()
    overdue(space, rule=ALL)
    defrag.start(*space.reconcile("--watch"))
    name = stuck_run(space, "ClusterNotHealthy")
    space.patch(POLICIES, "care", spec={"suspend": True})
    space.wait(name, "Pending", "Suspended")
    main[2].start()
    space.run("by-hand")
    space.wait("by-hand", "Complete")
    assert main.defragmented() == [] and state(space.get(RUNS, name)) == ("Pending", "Suspended")
    space.patch(POLICIES, "care", spec={"suspend": False})
    assert space.wait(name, "Complete")["status"]["defragmented"] == 3


def test_a_suspension_reaches_an_attempt_that_has_begun(defrag, space, single, proxy):
    cluster = single()
    tick = overdue(space, rule=ALL, minAvailable=0)

    def suspend_at_the_claim(request):
        if request.method == "PATCH" and f"/{RUNS}/" in request.path:
            space.patch(POLICIES, "care", spec={"suspend": True})

    proxy.intercept = suspend_at_the_claim
    defrag.start(*space.reconcile("--watch", server=proxy.url))
    space.wait(f"care-{tick}", "Pending", "Suspended")
    assert cluster.defragmented() == []


def test_a_suspended_policy_lets_a_begun_sweep_finish(defrag, space, main):
    overdue(space, rule=ALL)
    with main[1].hold():
        reconciler = defrag.start(*space.reconcile())
        main[1].wait_until_frozen()
        space.patch(POLICIES, "care", spec={"suspend": True})
    reconciler.wait()
    assert len(main.defragmented()) == 3


@pytest.mark.parametrize("watch", [False, True])
def test_a_correction_reaches_the_stuck_run(defrag, space, single, watch):
    cluster = single()
    space.policy("care", when=MET, rule=MET, ttlSecondsAfterFinished=900)
    if watch:
        defrag.start(*space.reconcile("--watch"))
    else:
        defrag(*space.reconcile(), expect=3)
    name = stuck_run(space)
    space.patch(POLICIES, "care", spec={"minAvailable": 0, "ttlSecondsAfterFinished": None,
                                        "rule": {"freeSpaceAbove": None, **ALL}})
    if not watch:
        defrag(*space.reconcile())
    assert space.wait(name, "Complete")["spec"] == {
        "clusterRef": {"name": "main"}, "minAvailable": 0, "rule": ALL}
    assert cluster.defragmented() == ["m1"]


def test_a_correction_makes_a_full_cluster_writable(defrag, space, etcd):
    cluster = etcd(1, quota=8 * MIB)
    fill_until_nospace(cluster, history=True)
    space.register(cluster)
    space.policy("care", when=MET, rule=ALL, minAvailable=1)
    defrag.start(*space.reconcile("--watch"))
    name = stuck_run(space)
    space.patch(POLICIES, "care", spec={"minAvailable": 0, "compaction": True})
    assert space.wait(name, "Complete")["status"]["alarmDisarmed"] and not cluster.client.alarms()


def test_an_edit_of_the_run_stands_while_the_policy_gives_the_same(defrag, space, single):
    single()
    overdue(space, rule=ALL)
    defrag(*space.reconcile(), expect=3)
    name = stuck_run(space)
    space.patch(RUNS, name, spec={"minAvailable": 0})
    space.patch(POLICIES, "care", spec={"historyLimit": 5})
    defrag(*space.reconcile())
    assert space.get(RUNS, name)["status"]["defragmented"] == 1


def test_a_policy_that_names_another_cluster_cancels_its_stuck_run(defrag, space, single):
    first, second = single(), single("other")
    space.policy("care", when=MET, rule=ALL)
    defrag.start(*space.reconcile("--watch"))
    name = stuck_run(space)
    wait_for(lambda: time.time() >= int(name.split("-")[1]) + 1, "a second for another name")
    space.patch(POLICIES, "care", spec={"clusterRef": {"name": "other"}, "minAvailable": 0})
    space.wait(name, "Failed", "Cancelled")
    wait_for(second.defragmented, "a run on the other cluster")
    assert first.defragmented() == []


@pytest.mark.parametrize("watch", [False, True])
def test_deleting_a_stuck_run_costs_no_interval(defrag, space, single, watch):
    single()
    space.policy("care", when=MET, rule=ALL)
    if watch:
        defrag.start(*space.reconcile("--watch"))
    else:
        defrag(*space.reconcile(), expect=3)
    space.delete(RUNS, stuck_run(space))
    if not watch:
        defrag(*space.reconcile(), expect=3)
    wait_for(lambda: space.events("care") == ["StampedRun"] * 2, "another run", timeout=20)


def test_deleting_a_run_at_work_starts_no_other(defrag, space, main):
    space.policy("care", when=MET, rule=ALL)
    with main[1].hold():
        reconciler = defrag.start(*space.reconcile())
        main[1].wait_until_frozen()
        space.delete(RUNS, space.names(RUNS)[0])
    reconciler.wait()
    defrag(*space.reconcile())
    assert space.all(RUNS) == [] and main.defragmented() == ["m2"]


@pytest.mark.parametrize("spec", [{"schedule": "@every 1s"}, {"when": MET}])
def test_times_from_a_clock_that_was_ahead_silence_no_policy(defrag, space, single, spec):
    single()
    space.policy("care", rule=ALL, minAvailable=0, **spec)
    space.set_status(POLICIES, "care", **dict.fromkeys(
        ["lastScheduleTime", "nextScheduleTime", "lastRunTime", "lastSuccessfulTime"],
        stamp(time.time() + AHEAD)))
    defrag.start(*space.reconcile("--watch"))
    wait_for(lambda: seconds(status(space).get("lastSuccessfulTime", "2999-01-01T00:00:00Z"))
             <= time.time(), "a run that succeeds")


def test_a_run_that_started_in_the_future_still_has_a_deadline(defrag, space, single):
    single()
    space.run("once", rule=ALL)
    defrag(*space.reconcile(), expect=3)
    space.set_status(RUNS, "once", startedAt=stamp(time.time() + AHEAD))
    defrag(*space.reconcile(), expect=3)
    assert seconds(space.get(RUNS, "once")["status"]["startedAt"]) <= time.time()


def test_a_run_that_ended_in_the_future_leaves_the_history(defrag, space, idle):
    first = overdue(space, historyLimit=1)
    defrag(*space.reconcile())
    space.set_status(RUNS, f"care-{first}", completedAt=stamp(time.time() + AHEAD))
    rewind(space, 1.1)
    defrag(*space.reconcile())
    [run] = space.all(RUNS)
    assert run["metadata"]["name"] != f"care-{first}"
    assert status(space)["lastSuccessfulTime"] == run["status"]["completedAt"]


def test_idle_runs_do_not_evict_the_one_that_did_work(defrag, space, single):
    single()
    first = overdue(space, rule=MET, minAvailable=0, historyLimit=2)
    for _ in range(4):
        defrag(*space.reconcile())
        rewind(space, 1.1)
    assert space.get(RUNS, f"care-{first}")["status"]["defragmented"] == 1
    assert len(space.all(RUNS)) == 2 and reason(space) == "Scheduled"
