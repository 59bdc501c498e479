"""reconcile creates runs from EtcdDefragPolicy objects."""

import threading
import time

import pytest

from harness import MIB, fragment, wait_for

from .proxy import LOSE_REPLY, Reply
from .space import ALL, POLICIES, RUNS, condition, seconds, stamp, state

pytestmark = pytest.mark.xdist_group("kube")

HOUR = 3600
MET = {"freeSpaceAbove": "1Mi"}


def overdue(space, name="care", ticks=1.5, **spec):
    """An hourly policy whose last tick was that many hours ago. Returns the latest tick."""
    last = int(time.time() - ticks * HOUR)
    space.policy(name, schedule="@every 1h", **spec)
    space.set_status(POLICIES, name, lastScheduleTime=stamp(last))
    return last + int(ticks) * HOUR


def rewind(space, hours=1):
    """As if that much time had passed."""
    times = {key: stamp(seconds(value) - hours * HOUR)
             for key, value in status(space).items() if key.endswith("Time")}
    space.set_status(POLICIES, "care", **times)


def status(space):
    return space.get(POLICIES, "care").get("status", {})


def reason(space):
    return condition(space.get(POLICIES, "care")).get("reason")


def test_missed_ticks_make_one_run(defrag, space, main):
    tick = overdue(space, ticks=50.5, metadata={"labels": {"team": "blue"}},
                   template={"spec": {"rule": ALL, "ttlSecondsAfterFinished": 600}})
    defrag(*space.reconcile("-l", "team=blue"))
    [run] = space.all(RUNS)
    assert run["metadata"]["name"] == f"care-{tick}" and len(main.defragmented()) == 3
    assert run["spec"] == {"clusterRef": {"name": "main"}, "rule": ALL,
                           "ttlSecondsAfterFinished": 600}
    assert run["metadata"]["labels"]["etcd-operator.cozystack.io/defrag-policy"] == "care"
    policy = space.get(POLICIES, "care")
    assert run["metadata"]["ownerReferences"][0]["uid"] == policy["metadata"]["uid"]
    assert {**policy["status"], "conditions": None} == {
        "observedGeneration": 1, "lastScheduleTime": stamp(tick), "conditions": None,
        "nextScheduleTime": stamp(tick + HOUR), "lastSuccessfulTime": run["status"]["completedAt"]}

    space.delete(RUNS, f"care-{tick}")
    defrag(*space.reconcile())
    assert space.all(RUNS) == [] and space.get(POLICIES, "care") == policy
    assert space.events("care") == ["StampedRun"]


def test_replicas_with_leases_of_their_own_share_no_tick(defrag, space, idle):
    space.policy("care", schedule="@every 1s", historyLimit=0)
    for selector in "!a", "!b":
        defrag.start(*space.reconcile("--watch", "-l", selector))
    wait_for(lambda: space.events("care").count("StampedRun") >= 3, "three runs")
    notes = [event["note"] for event in space.all("events") if event["reason"] == "StampedRun"]
    assert len(set(notes)) == len(notes)
    assert status(space)["lastSuccessfulTime"]


def test_a_late_tick_is_skipped(defrag, space, idle):
    tick = overdue(space, startingDeadlineSeconds=600)
    defrag(*space.reconcile())
    assert space.all(RUNS) == [] and space.events("care") == ["MissedSchedule"]
    assert status(space)["nextScheduleTime"] == stamp(tick + HOUR)


def test_ticks_during_a_suspension_are_not_made_up_for(defrag, space, idle):
    overdue(space, suspend=True)
    defrag(*space.reconcile())
    assert reason(space) == "Suspended" and "nextScheduleTime" not in status(space)
    space.patch(POLICIES, "care", spec={"suspend": False})
    defrag(*space.reconcile())
    assert reason(space) == "Scheduled" and space.all(RUNS) == []


def test_a_new_schedule_does_not_fire_for_the_past(defrag, space, idle):
    overdue(space, ticks=0.9)
    defrag(*space.reconcile())
    space.patch(POLICIES, "care", spec={"schedule": "@every 30m"})
    defrag(*space.reconcile())
    assert space.all(RUNS) == [] and status(space)["observedGeneration"] == 2
    assert space.events("care") == []


def test_a_mended_schedule_does_not_fire_for_the_past(defrag, space, idle):
    overdue(space)
    space.patch(POLICIES, "care", spec={"schedule": "0 0 31 4 *"})
    defrag(*space.reconcile())
    space.patch(POLICIES, "care", spec={"schedule": "@every 1h"})
    defrag(*space.reconcile())
    assert space.all(RUNS) == [] and reason(space) == "Scheduled"


def test_a_run_that_another_left_unfinished_blocks_until_the_deadline(defrag, space, single):
    single()
    overdue(space, rule=ALL)
    defrag(*space.reconcile(), expect=3)
    [first] = space.names(RUNS)
    space.set_status(RUNS, first, manager="kubectl-edit", phase="Running")
    rewind(space, 1.1)
    defrag(*space.reconcile())
    assert space.names(RUNS) == [first]
    space.patch(POLICIES, "care", spec={"schedule": "@every 1s"})
    space.set_status(POLICIES, "care", nextScheduleTime=None)
    defrag.start(*space.reconcile("--watch", "--deadline=1s"))
    wait_for(lambda: len(space.names(RUNS)) > 1, "another run")


@pytest.mark.parametrize("concurrency, count", [("Forbid", 1), ("Allow", 2)])
def test_a_tick_while_a_run_is_deferred(defrag, space, single, concurrency, count):
    single()
    overdue(space, rule=ALL, concurrencyPolicy=concurrency)
    defrag(*space.reconcile(), expect=3)
    rewind(space, 1.1)
    defrag(*space.reconcile(), expect=3)
    assert {each["name"] for each in status(space)["active"]} == set(space.names(RUNS))
    assert len(space.names(RUNS)) == count
    assert ("ConcurrencyForbidden" in space.events("care")) == (count == 1)


@pytest.mark.parametrize("spec, kept", [({}, 3), ({"historyLimit": 1}, 1),
                                        ({"ttlSecondsAfterFinished": 900}, 4)])
def test_history(defrag, space, idle, spec, kept):
    space.run("bystander")
    overdue(space, **spec)
    created = []
    for _ in range(4):
        defrag(*space.reconcile())
        created.append(f"care-{int(seconds(status(space)['lastScheduleTime']))}")
        rewind(space, 1.1)
    assert set(space.names(RUNS)) == {"bystander", *created[-kept:]}


def test_a_bad_schedule_is_reported_once(defrag, space):
    space.policy("care", schedule="0 0 31 4 *")
    for _ in range(2):
        defrag(*space.reconcile())
    assert reason(space) == "InvalidSchedule" and space.events("care") == ["InvalidSchedule"]


@pytest.mark.parametrize("fault", [Reply(403, {"message": "exceeded quota"}), LOSE_REPLY])
def test_a_tick_outlives_a_failed_creation(defrag, space, idle, proxy, fault):
    tick = overdue(space, ticks=1.1)
    proxy.once("POST", RUNS, fault)
    defrag(*space.reconcile(server=proxy.url), expect=1)
    assert reason(space) == "RunNotCreated"
    defrag(*space.reconcile())
    assert space.names(RUNS) == [f"care-{tick}"] and reason(space) == "Scheduled"


def test_a_tick_that_was_stored_without_a_reply_gets_its_run(defrag, space, idle, proxy):
    tick = overdue(space, ticks=1.1)
    lost = proxy.once("PATCH", "care/status", LOSE_REPLY)
    defrag.start(*space.reconcile("--watch", server=proxy.url))
    space.wait(f"care-{tick}", "Complete")
    assert lost and space.events("care") == ["StampedRun"]


def test_a_tick_that_kept_failing_is_given_up_by_a_later_pass(defrag, space, idle, proxy):
    overdue(space, ticks=1.1)
    proxy.once("POST", RUNS, Reply(403, {"message": "exceeded quota"}))
    defrag(*space.reconcile(server=proxy.url), expect=1)
    defrag(*space.reconcile("--deadline=5m"))
    assert space.all(RUNS) == [] and space.events("care") == ["RunNotCreated", "MissedSchedule"]


def test_a_lost_reply_and_no_history_make_no_second_run(defrag, space, proxy):
    tick = overdue(space, ticks=1.1, cluster="nowhere", historyLimit=0)
    proxy.once("POST", RUNS, LOSE_REPLY)
    # A probe would put the missing cluster in the policy's condition.
    defrag.start(*space.reconcile("--watch", "--probe-interval=0", server=proxy.url))
    wait_for(lambda: "RunNotCreated" in space.events("care"), "the lost reply")
    wait_for(lambda: reason(space) == "Scheduled" and not space.all(RUNS), "the tick to be over")
    assert space.events(f"care-{tick}") == ["ClusterNotFound"]


def test_writes_that_hang_are_not_retried_ahead_of_the_others(defrag, space, idle, proxy, cleanup):
    over = threading.Event()
    cleanup.callback(over.set)

    def hang(request):
        if request.method == "PATCH" and "/ailing-" in request.path:
            over.wait()

    proxy.intercept = hang
    for name in "ailing-1", "ailing-2":
        space.policy(name, schedule="@daily")
    tick = overdue(space)
    defrag.start(*space.reconcile("--watch", server=proxy.url))
    space.wait(f"care-{tick}", "Complete")
    patched = [each.path.split("/")[-2] for each in proxy.requests
               if each.method == "PATCH" and POLICIES in each.path]
    assert patched[:3] == ["ailing-1", "ailing-2", "care"]


def test_when_waits_for_its_threshold(defrag, space, etcd):
    cluster = etcd(1)
    space.register(cluster)
    space.policy("care", when=MET, minInterval="1s", rule=MET, minAvailable=0)
    defrag.start(*space.reconcile("--watch"))
    wait_for(lambda: space.requests().count("get secrets") >= 2, "two looks")
    assert space.all(RUNS) == [] and reason(space) == "Watching"
    assert space.requests().count(f"patch {POLICIES}/status") == 1
    fragment(cluster)
    wait_for(lambda: "lastSuccessfulTime" in status(space), "a run")
    assert cluster.defragmented() == ["m1"]


def test_when_by_the_share_of_the_quota(defrag, space, etcd):
    cluster = etcd(1, quota=16 * MIB)
    fragment(cluster)
    space.register(cluster)
    for share in "10%", "90%":
        space.policy(f"above-{share[:2]}", when={"quotaUsageAbove": share})
    defrag(*space.reconcile())
    assert [name[:8] for name in space.names(RUNS)] == ["above-10"]


def test_retrying_a_creation_is_no_transition(defrag, space, single, proxy):
    single()
    space.policy("care", when=MET)
    proxy.once("POST", RUNS, Reply(403, {"message": "exceeded quota"}), times=2)
    for _ in range(2):
        defrag(*space.reconcile(server=proxy.url), expect=1)
    assert space.events("care") == ["RunNotCreated"]


def test_min_interval_and_backing_off(defrag, space, main):
    def runs_after(hours):
        rewind(space, hours)
        defrag(*space.reconcile())
        return len(space.all(RUNS))

    space.policy("care", when=MET, historyLimit=9)
    assert runs_after(0) == 1 and reason(space) == "BackingOff"
    assert runs_after(1.5) == 1
    time.sleep(1)  # A run is named after the second in which it is created.
    assert runs_after(0.5) == 2 and status(space)["fruitlessRuns"] == 2
    space.patch(POLICIES, "care", spec={"rule": MET})
    assert runs_after(3.9) == 2 and main.defragmented() == []
    time.sleep(1)
    assert runs_after(0.1) == 3 and len(main.defragmented()) == 3
    assert (reason(space), status(space)["fruitlessRuns"]) == ("Watching", 0)
    fragment(main)
    assert runs_after(0.9) == 3


def test_with_a_schedule_when_is_asked_only_at_a_tick(defrag, space, etcd):
    cluster = etcd(1)
    space.register(cluster)
    tick = overdue(space, when=MET, rule=ALL, minAvailable=0)
    defrag(*space.reconcile())
    assert status(space)["lastScheduleTime"] == stamp(tick)
    fragment(cluster)
    defrag(*space.reconcile())
    assert space.all(RUNS) == [] and space.requests().count("get secrets") == 1
    rewind(space)
    defrag(*space.reconcile())
    assert [state(run) for run in space.all(RUNS)] == [("Complete", "Complete")]


def test_a_cluster_that_cannot_be_looked_at(defrag, space, idle_cluster):
    space.policy("care", when=MET)
    for _ in range(2):
        defrag(*space.reconcile(), expect=1)
    assert reason(space) == "ClusterNotFound" and space.events("care") == ["ClusterNotFound"]
    space.register(idle_cluster)
    defrag(*space.reconcile())
    assert reason(space) == "Watching"


def test_a_policy_that_waits_for_its_interval_says_until_when(defrag, space, single):
    cluster = single()
    space.policy("care", when=MET, minInterval="2h", rule=ALL, minAvailable=0)
    defrag(*space.reconcile())
    until = "until " + stamp(seconds(status(space)["lastRunTime"]) + 2 * HOUR)
    assert condition(space.get(POLICIES, "care"))["message"].endswith(until)

    fragment(cluster)
    defrag(*space.reconcile())
    resting = space.get(POLICIES, "care")
    assert reason(space) == "Resting" and condition(resting)["message"].endswith(until)
    defrag(*space.reconcile())
    assert space.get(POLICIES, "care") == resting

    rewind(space, 2)
    defrag(*space.reconcile())
    assert reason(space) == "Watching" and len(space.all(RUNS)) == 2
