"""Clusters that never answer hold up no other."""

import resource
import signal

import pytest

from harness import wait_for

from .silent import silent_clusters
from .space import ALL, POLICIES, RUNS, condition, state
from .test_policies import MET

pytestmark = pytest.mark.xdist_group("kube")


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


def test_more_silent_clusters_than_workers(defrag, space, single):
    """They would keep every worker for ten minutes."""
    cluster = single()
    with silent_clusters(space, 12) as names:
        for name in names:
            space.run(name, name)
            space.policy(name, name, when=MET)
        space.policy("zz-healthy", when=MET, rule=ALL, minAvailable=0)
        defrag.start(*space.reconcile("--watch", "--jobs=1", "--command-timeout=10m"),
                     preexec_fn=few_files)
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
