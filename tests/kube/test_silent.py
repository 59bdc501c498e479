"""Clusters that never answer hold up no other."""

import signal

import pytest

from harness import wait_for

from .silent import crowded_clusters, open_files, silent_clusters
from .space import ALL, POLICIES, RUNS, Space, condition, state
from .test_policies import MET

pytestmark = pytest.mark.xdist_group("kube")


def test_more_silent_clusters_than_workers(defrag, space, single):
    """They would keep every worker for ten minutes."""
    cluster = single()
    with silent_clusters(space, 12) as names:
        for name in names:
            space.run(name, name)
            space.policy(name, name, when=MET)
        space.policy("zz-healthy", when=MET, rule=ALL, minAvailable=0)
        defrag.start(*space.reconcile("--watch", "--jobs=1", "--command-timeout=10m"),
                     preexec_fn=open_files(256))
        wait_for(cluster.defragmented, "the healthy cluster's sweep")
        assert not any("status" in space.get(RUNS, name) for name in names)


def test_silence_is_reported_after_the_full_timeout(defrag, space):
    with silent_clusters(space, 1, members=2) as [name]:
        space.run("once", name)
        space.policy("care", name, when=MET)
        defrag(*space.reconcile("--command-timeout=1500ms"), expect=1)
    run = space.get(RUNS, "once")
    assert state(run) == ("Pending", "ClusterUnreachable")
    assert "127.0.0.1" in condition(run)["message"]
    assert condition(space.get(POLICIES, "care"))["reason"] == "ClusterUnreachable"


def test_a_cluster_that_answers_late_is_swept(defrag, space, single):
    cluster = single()
    space.run("once", rule=ALL, minAvailable=0)
    cluster[0].suspend()
    reconciler = defrag.start(*space.reconcile("--command-timeout=10m"))
    wait_for(lambda: space.requests().count("get secrets") == 2, "the patient ping")
    cluster[0].process.send_signal(signal.SIGCONT)
    reconciler.wait()
    assert cluster.defragmented() == ["m1"]


def test_many_silent_endpoints_fail_no_other_namespace(defrag, server, space, idle_cluster):
    other, label = Space(server), {"labels": {"test": space.name}}
    for index in range(10):
        other.register(idle_cluster, f"c{index}")
    with crowded_clusters(space, 30) as names:
        for name in names:
            space.run(name, name, label)
            space.policy(name, name, label, when=MET)
        for index in range(10):
            other.run(f"c{index}", f"c{index}", label)
        reconciler = defrag.start(
            "reconcile", f"--kubeconfig={server.admin}", "-n", space.name, "-A", "--watch",
            "-l", f"test={space.name}", "--command-timeout=3s", preexec_fn=open_files(1024))
        for index in range(10):
            other.wait(f"c{index}", "Complete")
            assert other.events(f"c{index}") in ([], ["NothingToDo"])
        wait_for(lambda: ("Pending", "ClusterUnreachable") in map(state, space.all(RUNS)),
                 "a silent cluster to be reported")
    assert not reconciler.says("open files")


def test_our_own_lack_of_files_is_not_blamed_on_the_cluster(defrag, space):
    with crowded_clusters(space, 1) as [name]:
        space.run("once", name)
        space.policy("care", name, when=MET)
        defrag(*space.reconcile("--jobs=1"), expect=1, preexec_fn=open_files(128))
    assert state(space.get(RUNS, "once")) == ("Pending", "OutOfFiles")
    assert condition(space.get(POLICIES, "care"))["reason"] == "OutOfFiles"
