"""Runs wait while a cluster's StatefulSet is changing, and stay within its liveness probe."""

import json

import pytest

from e2e.common import LAST_SWEEP
from harness import MIB, wait_for
from harness.data import fill_until_nospace

from . import statefulsets
from .space import ALL, RUNS, condition, state

ROLLING = {"updatedReplicas": 1}


def register(space, cluster):
    space.secret("main", {"endpoints": cluster.endpoints, "statefulset": "etcd\n"})
    statefulsets.create(space, "etcd")


def by_name(space, command, *flags):
    return [command, f"--kubeconfig={space.kubeconfig('record')}", "--cluster-name=main", *flags]


@pytest.mark.parametrize("spec, counts, words", [
    ({"replicas": 5}, None, "yet to be rolled out"),
    ({"replicas": 5}, {}, "scaling from 3 to 5"),
    ({"replicas": 1}, {}, "scaling from 3 to 1"),
    ({}, {"updatedReplicas": 0}, "0 of 3 pods are updated"),
    ({}, {"readyReplicas": 2}, "2 of 3 pods ready"),
    ({"updateStrategy": {"rollingUpdate": {"partition": 1}}}, ROLLING, "rolling out"),
    ({"updateStrategy": {"rollingUpdate": {"partition": 2}}}, ROLLING, None),
    ({"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}, ROLLING, None),
    ({}, {}, None),
])
def test_what_counts_as_a_rollout(defrag, space, idle_cluster, spec, counts, words):
    register(space, idle_cluster)
    statefulsets.edit(space, "etcd", **spec)
    if counts is not None:
        statefulsets.observe(space, "etcd", **counts)
    plan = defrag(*by_name(space, "plan"))
    assert plan.says("a run would wait", words) if words else not plan.says("StatefulSet")


def test_a_run_defers_for_a_statefulset_that_cannot_be_read(defrag, space, cluster):
    space.secret("main", {"endpoints": cluster.endpoints, "statefulset": "typo"})
    run = defrag(*by_name(space, "run", "--all", "--wait=0"), expect=3)
    assert run.concludes("typo", "not found", "key statefulset")
    assert cluster.defragmented() == []


def test_a_rollout_between_members_holds_the_rest_until_it_ends(defrag, space, cluster):
    register(space, cluster)
    cluster.move_leader(cluster[0])
    with cluster[1].hold():
        run = defrag.start(*by_name(space, "run", "--all"))
        wait_for(lambda: cluster[1].frozen, "m2 to be defragmented")
        statefulsets.observe(space, "etcd", **ROLLING)
    run.wait_until_it_says("waiting", "rolling out")
    assert cluster.defragmented() == ["m2"]
    statefulsets.observe(space, "etcd")
    run.wait()
    assert len(cluster.defragmented()) == 3


def test_a_reconciler_defers_the_run_and_resumes_it(defrag, space, cluster):
    register(space, cluster)
    statefulsets.observe(space, "etcd", **ROLLING)
    space.run("once", rule=ALL)
    defrag.start(*space.reconcile("--watch"))
    wait_for(lambda: state(space.get(RUNS, "once"))[1] == "ClusterNotHealthy", "a deferral")
    assert "rolling out" in condition(space.get(RUNS, "once"))["message"]
    assert cluster.defragmented() == []
    statefulsets.observe(space, "etcd")
    space.wait("once", "Complete")
    assert len(cluster.defragmented()) == 3


def probe(timeout, period, failures):
    return {"httpGet": {"port": 2381}, "timeoutSeconds": timeout, "periodSeconds": period,
            "failureThreshold": failures}


def test_a_liveness_probe_limits_the_pause(defrag, space, cluster):
    register(space, cluster)
    defrag(*by_name(space, "run", "--all"))
    last = json.loads(cluster.client.get(LAST_SWEEP))
    for member in last["members"]:
        member["pauseMilliseconds"] = 9500
    cluster.client.put(LAST_SWEEP, json.dumps(last))

    for containers, limit in [
        ({"etcd": probe(3, 2, 3)}, "7.2s"),  # Killed after 9 s, and a fifth of that is kept free.
        ({"etcd": probe(2, 3, 3)}, "6.4s"),
        ({"db": probe(2, 3, 3), "other": probe(3, 2, 3)}, "6.4s"),
        ({"backup": probe(1, 1, 1), "etcd": probe(3, 2, 3)}, "7.2s"),
        ({"etcd": probe(15, 10, 3)}, None),
        ({"etcd": {"tcpSocket": {"port": 2379}, "failureThreshold": 1}}, None),
        ({"etcd": None}, None),
    ]:
        statefulsets.set_containers(space, "etcd", **containers)
        plan = defrag(*by_name(space, "plan", "--all"), expect=3 if limit else 0)
        assert not limit or plan.concludes(f"--max-pause is {limit}", "liveness probe")
    statefulsets.set_containers(space, "etcd", etcd=probe(3, 2, 3))
    defrag(*by_name(space, "plan", "--all", "--max-pause=1h"))
    space.run("once", rule=ALL)
    defrag(*space.reconcile(), expect=3)
    assert "spec.maxPause is 7.2s" in condition(space.get(RUNS, "once"))["message"]
    assert len(cluster.defragmented()) == 3


def test_a_rescue_does_not_wait_for_a_rollout(defrag, space, etcd):
    cluster = etcd(3, quota=16 * MIB)
    fill_until_nospace(cluster, history=True)
    register(space, cluster)
    statefulsets.observe(space, "etcd", readyReplicas=0)
    defrag(*by_name(space, "run", "--compaction", "--wait=20s"))
    assert len(cluster.defragmented()) == 3
