"""Election, and runs whose reconciler went away."""

import signal
import threading
import time

import pytest

from harness import free_port, wait_for

from .space import ALL, POLICIES, RUNS, outcomes, scrape, stamp, state
from .test_policies import overdue, rewind

pytestmark = pytest.mark.xdist_group("kube")


def holder(space):
    return space.get("leases", "etcd-defrag")["spec"].get("holderIdentity")


def hurry(space):
    """Lets the Lease of a reconciler that has stopped lapse after a second."""
    space.patch("leases", "etcd-defrag", spec={"leaseDurationSeconds": 1})


def test_one_replica_works_and_hands_over_when_stopped(defrag, space, idle):
    first = defrag.start(*space.reconcile("--watch"))
    first.wait_until_it_says("elected")
    second = defrag.start(*space.reconcile("--watch"))
    second.wait_until_it_says("waiting", holder(space))
    space.run("before")
    space.wait("before", "Complete")
    first.signal(signal.SIGTERM)
    assert not first.wait(128 + signal.SIGTERM).says("error")
    space.run("after")
    space.wait("after", "Complete")
    assert second.says("/after") and not second.says("/before")


@pytest.mark.parametrize("flags, code, words", [
    ([], 3, "another reconciler holds the Lease"),
    (["-l", "!absent"], 0, "left to the reconciler"),
], ids=["the same scope", "one that overlaps"])
def test_a_second_pass_does_not_share_a_run(defrag, space, single, flags, code, words):
    cluster = single()
    space.run("once", rule=ALL, minAvailable=0)
    with cluster[0].hold():
        first = defrag.start(*space.reconcile())
        cluster[0].wait_until_frozen()
        assert defrag(*space.reconcile(*flags), expect=code).says(words)
    first.wait()
    assert cluster.defragmented() == ["m1"] and not holder(space)


def test_a_replica_whose_watch_lags_creates_no_second_run(defrag, space, idle, proxy):
    def lag(request):
        if f"/{RUNS}?" in request.path and "watch=" in request.path:
            caught_up.wait()

    caught_up = threading.Event()
    proxy.intercept = lag
    first = defrag.start(*space.reconcile("--watch"))
    first.wait_until_it_says("elected")
    second = defrag.start(*space.reconcile("--watch", server=proxy.url))
    second.wait_until_it_says("waiting")
    try:
        name = f"care-{overdue(space, ticks=2.5, rule=ALL, minAvailable=3)}"
        space.wait(name, "Pending", "TooFewMembers")
        first.signal(signal.SIGTERM)
        second.wait_until_it_says("elected")
        rewind(space, 1.25)
        wait_for(lambda: second.says("no run for") or second.says("created"), "the next tick")
        assert space.names(RUNS) == [name]
        assert space.get(POLICIES, "care")["status"]["active"] == [{"name": name}]
    finally:
        caught_up.set()


def test_a_deferred_run_follows_its_labels_to_another_shard(defrag, space, single):
    cluster = single()
    space.run("once", metadata={"labels": {"shard": "a"}}, rule=ALL)
    for shard in "ab":
        defrag.start(*space.reconcile("--watch", "-l", f"shard={shard}"))
    space.wait("once", "Pending", "TooFewMembers")
    space.patch(RUNS, "once", metadata={"labels": {"shard": "b"}}, spec={"minAvailable": 0})
    space.wait("once", "Complete")
    assert cluster.defragmented() == ["m1"]


def test_a_waiting_rival_that_starts_first_keeps_the_run(defrag, space, idle, proxy):
    def say(phase, status, reason):
        space.set_status(RUNS, "once", phase=phase, startedAt=stamp(time.time()), conditions=[
            {"type": "DefragChecked", "status": status, "reason": reason, "message": "",
             "lastTransitionTime": stamp(time.time())}])

    def overtake(request):
        if request.method == "PATCH" and RUNS in request.path:
            proxy.intercept = lambda request: None
            say("Running", "True", "Running")

    renewed = stamp(time.time()).replace("Z", ".000000Z")
    space.create("leases", "rival", spec={"holderIdentity": "alive", "renewTime": renewed})
    claim = {"etcd-defrag/runner": f"{space.name}/rival/alive"}
    space.run("once", metadata={"annotations": claim}, rule=ALL)
    say("Pending", "False", "ClusterNotHealthy")
    proxy.intercept = overtake
    defrag(*space.reconcile(server=proxy.url))
    run = space.get(RUNS, "once")
    assert state(run) == ("Running", "Running") and run["metadata"]["annotations"] == claim


def test_a_claim_that_loses_the_race_touches_nothing(defrag, space, idle, proxy):
    def overtake(request):
        if request.method == "PATCH" and RUNS in request.path:
            space.patch(RUNS, "once", metadata={"annotations": {"etcd-defrag/runner": "a/b/c"}})

    space.run("once", rule=ALL)
    proxy.intercept = overtake
    defrag(*space.reconcile(server=proxy.url))
    assert "status" not in space.get(RUNS, "once")


def test_a_killed_run_is_resumed_without_the_members_that_are_done(defrag, space, main):
    space.run("once", rule=ALL)
    with main[2].hold():
        killed = defrag.start(*space.reconcile("--watch"))
        main[2].wait_until_frozen()
        before = space.get(RUNS, "once")["status"]
        killed.signal(signal.SIGKILL)
    hurry(space)
    defrag.start(*space.reconcile("--watch"))
    space.wait("once", "Running", "Queued")
    main.client.call("lease/revoke", ID=main.client.entry("/etcd-defrag/lock")["lease"])
    after = space.wait("once", "Complete")["status"]
    assert main.defragmented() == ["m2", "m3", "m3", "m1"]
    assert after["members"][0] == before["members"][0] and after["startedAt"] == before["startedAt"]
    assert after["defragmented"] == 3


def test_a_signal_finishes_the_member_and_the_next_pass_the_run(defrag, space, main):
    space.run("once", rule=ALL)
    with main[1].hold():
        stopped = defrag.start(*space.reconcile("--watch"))
        main[1].wait_until_frozen()
        stopped.signal(signal.SIGTERM)
    stopped.wait(128 + signal.SIGTERM)
    run = space.get(RUNS, "once")
    assert state(run) == ("Running", "Running") and outcomes(run)["m2"] == "Defragmented"
    defrag(*space.reconcile())
    assert main.defragmented() == ["m2", "m3", "m1"]


def test_a_reconciler_that_was_replaced_starts_no_other_member(defrag, space, main):
    space.run("once", rule=ALL)
    with main[1].hold():
        old = defrag.start(*space.reconcile("--watch"))
        main[1].wait_until_frozen()
        space.patch("leases", "etcd-defrag",
                    spec={"holderIdentity": "successor", "leaseDurationSeconds": 600})
        old.wait_until_it_says("successor holds")
    old.wait_until_it_says("taken over")
    wait_for(lambda: set(main.client.keys("/etcd-defrag/")) <= {"/etcd-defrag/sweep"},
             "the lock to be freed")
    assert main.defragmented() == ["m2"]


def test_a_reconciler_that_was_replaced_serves_only_the_last_success(defrag, space, idle):
    def series():
        return {line.split("{")[0] for line in scrape(port).splitlines() if line[0] != "#"}

    port = free_port()
    space.run("once")
    defrag.start(*space.reconcile("--watch", f"--metrics-listen=127.0.0.1:{port}"))
    space.wait("once", "Complete")
    assert "etcd_defrag_last_run_outcome" in series()
    space.patch("leases", "etcd-defrag",
                spec={"holderIdentity": "successor", "leaseDurationSeconds": 600})
    wait_for(lambda: series() == {"etcd_defrag_last_success_timestamp_seconds"}, "it to stand by")


@pytest.mark.parametrize("flags", [[], ["--watch"]])
def test_a_missing_permission_for_the_lease_is_named(defrag, space, idle, flags):
    space.token("weak")
    space.grant("weak", "etcd-defrag-reconcile")
    space.run("once")
    run = defrag("reconcile", f"--kubeconfig={space.kubeconfig('weak')}", *flags, expect=1)
    assert run.says("verb get on leases") and "status" not in space.get(RUNS, "once")
