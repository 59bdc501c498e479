"""reconcile carries out EtcdDefrag objects."""

import re
import socket
import time

import pytest

from harness import free_port, wait_for

from .proxy import ALWAYS, LOSE_REPLY, Reply
from .space import ALL, RUNS, Space, condition, outcomes, scrape, stamp, state

pytestmark = pytest.mark.xdist_group("kube")

ALONE = {"rule": ALL, "minAvailable": 0}


def writes(requests):
    return [each for each in requests if each.split()[0] not in ("get", "list", "watch")]


def test_one_pass_carries_out_a_run_once(defrag, space, main):
    space.run("once", rule={"freeSpaceAbove": "1Mi"})
    defrag(*space.reconcile())
    run = space.get(RUNS, "once")
    assert state(run) == ("Complete", "Complete") and run["status"]["defragmented"] == 3
    assert list(outcomes(run)) == main.defragmented() == ["m2", "m3", "m1"]
    assert space.events("once") == ["Defragmented"] * 3 + ["Complete"]

    before = len(space.requests())
    defrag(*space.reconcile())
    assert writes(space.requests()[before:]) == [] and len(main.defragmented()) == 3


def test_status_is_written_after_each_member(defrag, space, main):
    space.run("once", rule=ALL)
    with main[2].hold():
        reconciler = defrag.start(*space.reconcile())
        main[2].wait_until_frozen()
        run = space.get(RUNS, "once")
    assert state(run) == ("Running", "Running") and "completedAt" not in run["status"]
    assert outcomes(run) == {"m2": "Defragmented", "m3": "Pending", "m1": "Pending"}
    reconciler.wait()


def test_oldest_first_and_one_at_a_time_per_cluster(defrag, space, single):
    cluster = single()
    for name in "zebra", "mule", "ant":
        space.run(name, **ALONE)
    with cluster[0].hold():
        reconciler = defrag.start(*space.reconcile())
        for name in "mule", "ant":
            space.wait(name, "Pending", "Queued")
        space.wait("zebra", "Running")
    reconciler.wait()
    ended = sorted(space.all(RUNS), key=lambda run: int(run["metadata"]["resourceVersion"]))
    assert [run["metadata"]["name"] for run in ended] == ["zebra", "mule", "ant"]
    assert len(cluster.defragmented()) == 3


def test_jobs_clusters_side_by_side(defrag, space, single):
    clusters = [single(name) for name in "abc"]
    for name in "abc":
        space.run(name, name, **ALONE)
    with clusters[0][0].hold():
        with clusters[1][0].hold():
            reconciler = defrag.start(*space.reconcile("--jobs=2"))
            for cluster in clusters[:2]:
                cluster[0].wait_until_frozen()
            assert "status" not in space.get(RUNS, "c")
        space.wait("c", "Complete")
        assert state(space.get(RUNS, "a"))[0] == "Running"
    reconciler.wait()


def test_a_deferred_run_holds_no_job_and_is_tried_again(defrag, space, main, single):
    single("other")
    main[2].kill()
    space.run("waits", rule=ALL)
    defrag.start(*space.reconcile("--watch", "--jobs=1"))
    deferred = space.wait("waits", "Pending", "ClusterNotHealthy")
    assert "m3" in condition(deferred)["message"]
    space.run("passes", "other", **ALONE)
    space.wait("passes", "Complete")
    wait_for(lambda: space.requests().count("get secrets") >= 3, "another attempt")
    assert space.get(RUNS, "waits") == deferred
    main[2].start()
    space.wait("waits", "Complete")
    assert space.events("waits").count("DefragDeferred") == 1


def test_a_deferred_run_fails_at_its_deadline(defrag, space, single):
    cluster = single()
    space.run("once", rule=ALL)
    defrag(*space.reconcile(), expect=3)
    assert state(space.get(RUNS, "once")) == ("Pending", "TooFewMembers")
    space.patch(RUNS, "once", spec={"minAvailable": 0})
    space.set_status(RUNS, "once", startedAt=stamp(time.time() - 1800))
    defrag(*space.reconcile(), expect=1)
    run = space.get(RUNS, "once")
    assert state(run) == ("Failed", "DeadlineExceeded") and cluster.defragmented() == []
    assert "TooFewMembers" in condition(run)["message"]


def test_deleting_a_run_stops_it_before_its_next_member(defrag, space, main):
    space.run("once", rule=ALL)
    with main[1].hold():
        reconciler = defrag.start(*space.reconcile())
        main[1].wait_until_frozen()
        space.delete(RUNS, "once")
    assert reconciler.wait().says("deleted")
    assert main.defragmented() == ["m2"]
    assert main.client.keys("/etcd-defrag/") == ["/etcd-defrag/sweep"]


def test_an_edit_in_mid_run_loses_no_status(defrag, space, main):
    space.run("once", rule=ALL)
    with main[1].hold():
        reconciler = defrag.start(*space.reconcile())
        main[1].wait_until_frozen()
        space.patch(RUNS, "once", metadata={"labels": {"seen": "yes"}})
    reconciler.wait()
    assert space.get(RUNS, "once")["status"]["defragmented"] == len(main.defragmented()) == 3


@pytest.mark.parametrize("fault", [Reply(500, {"message": "try later"}), LOSE_REPLY])
def test_a_result_that_cannot_be_written_is_not_run_again(defrag, space, single, proxy, fault):
    cluster = single()
    space.run("once", **ALONE)
    with cluster[0].hold():
        defrag.start(*space.reconcile("--watch", server=proxy.url))
        cluster[0].wait_until_frozen()
        refused = proxy.once("PATCH", "/status", fault, times=2)
    assert space.wait("once", "Complete")["status"]["defragmented"] == 1
    assert len(refused) == 2 and cluster.defragmented() == ["m1"]


def test_a_result_that_cannot_be_written_holds_up_no_other_run(defrag, space, idle, proxy):
    space.run("first")
    space.run("second")
    proxy.once("PATCH", "first/status", Reply(500, {"message": "try later"}), times=ALWAYS)
    defrag.start(*space.reconcile("--watch", "--jobs=1", server=proxy.url))
    space.wait("second", "Complete")
    assert "status" not in space.get(RUNS, "first")
    proxy.intercept = lambda request: None
    space.wait("first", "Complete")
    assert space.requests().count("get secrets") == 2


def test_ttl_is_honoured(defrag, space, idle):
    space.run("brief", ttlSecondsAfterFinished=1)
    space.run("lasting", ttlSecondsAfterFinished=3600)
    defrag.start(*space.reconcile("--watch"))
    space.wait("lasting", "Complete")
    wait_for(lambda: space.names(RUNS) == ["lasting"], "the TTL")
    assert space.events("brief") == ["NothingToDo"]


def test_records_and_the_objects_of_others_are_left_alone(defrag, space, idle):
    space.run("record", metadata={"labels": {"etcd-defrag/record": "true"}}, rule=ALL)
    space.run("theirs", rule=ALL)
    space.set_status(RUNS, "theirs", manager="operator", phase="Running")
    space.run("going", metadata={"finalizers": ["example.com/hold"]}, rule=ALL)
    space.delete(RUNS, "going")
    before = space.all(RUNS)
    space.run("unhindered")
    run = defrag(*space.reconcile())
    assert run.output.count("left alone") == 1 and run.says("theirs", "another controller")
    assert space.all(RUNS)[:3] == before
    space.wait("unhindered", "Complete")


def test_bad_clusters_and_objects_do_not_hold_up_a_good_one(defrag, space, single, cleanup):
    silent = cleanup.enter_context(socket.create_server(("127.0.0.1", free_port())))
    space.secret("silent", {"endpoints": f"127.0.0.1:{silent.getsockname()[1]}"})
    space.run("hangs", "silent")
    space.run("path", "../../secrets/x?\x1b[2J")
    space.run("junk", metadata={"annotations": {"etcd-defrag/defrag-rule": "dbSize >"}})
    single()
    space.run("good", **ALONE)
    run = defrag.start(*space.reconcile("--watch", "--jobs=2", "--command-timeout=10m"))
    space.wait("good", "Complete")
    space.wait("path", "Failed", "ClusterNotFound")
    space.wait("junk", "Failed", "InvalidInput")
    assert "status" not in space.get(RUNS, "hangs") and "\x1b" not in run.output


def test_our_own_credentials_stay_with_our_own_cluster(defrag, space, server, etcd, idle_cluster):
    ours, tenant = etcd(1), Space(server)
    ours.enable_auth("hunter2")
    space.token("reconcile")
    server.call("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
        "metadata": {"name": space.name},
        "roleRef": {"kind": "ClusterRole", "name": "etcd-defrag-reconcile"},
        "subjects": [{"kind": "ServiceAccount", "name": "reconcile", "namespace": space.name}]})
    tenant.grant("reconcile", "etcd-defrag-credentials", home=space.name)
    tenant.register(idle_cluster, "theirs")
    fleet = {"labels": {"fleet": space.name}}
    space.run("own", "ours", fleet)
    space.run("unselected", "ours")
    tenant.run("borrowed", "ours", fleet)
    tenant.run("honest", "theirs", fleet)
    logins = sum(member.calls("Authenticate") for member in idle_cluster)
    defrag(*space.reconcile("-A", "-l", f"fleet in ({space.name})", "--cluster-name=ours",
                            "--user=root:hunter2", *ours.flags), expect=1)
    assert [state(run) for run in space.all(RUNS) + tenant.all(RUNS)] == [
        ("Complete", "Complete"), (None, None), ("Failed", "ClusterNotFound"),
        ("Complete", "Complete")]
    assert sum(member.calls("Authenticate") for member in idle_cluster) == logins


def test_metrics_follow_the_objects(defrag, space, idle):
    port = free_port()
    space.run("old", "past")
    space.set_status(RUNS, "old", phase="Complete", completedAt=stamp(1700000000))
    space.run("once")
    defrag.start(*space.reconcile("--watch", f"--metrics-listen=127.0.0.1:{port}"))
    space.wait("once", "Complete")
    assert 'cluster="main"' in scrape(port) and "1700000000" in scrape(port)
    assert scrape(port, "healthz")
    space.delete(RUNS, "old")
    wait_for(lambda: 'cluster="past"' not in scrape(port), "the cluster to be forgotten")


def test_metrics_count_a_run_once_when_it_gives_up(defrag, space, single):
    port = free_port()
    single()
    space.run("once", rule=ALL)
    defrag.start(*space.reconcile("--watch", f"--metrics-listen=127.0.0.1:{port}"))
    space.wait("once", "Pending", "TooFewMembers")
    assert 'cluster="main"' not in scrape(port)
    space.set_status(RUNS, "once", startedAt=stamp(time.time() - 1800))
    space.wait("once", "Failed", "DeadlineExceeded")
    page = scrape(port)
    samples = dict(re.findall(r"^etcd_defrag_(\w+){.*} (.*)$", page, re.MULTILINE))
    assert 'outcome="Deferred",reason="DeadlineExceeded"' in page
    assert samples["consecutive_deferrals"] == "1"
    assert float(samples["last_run_duration_seconds"]) >= 1800
