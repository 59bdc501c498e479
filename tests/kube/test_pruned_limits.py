"""Under a CRD that drops the fields for limits, a run is refused and not widened."""

import pytest
import yaml

from .apiserver import API_VERSION, EXAMPLES
from .space import ALL, RUNS, condition, state
from .test_cozystack import crd

pytestmark = pytest.mark.xdist_group("kube-pruned-limits")


@pytest.fixture(scope="module")
def server(start_server):
    """Cozystack's CRD for runs, beside ours for policies."""
    policies = yaml.safe_load((EXAMPLES / "crds/etcddefragpolicies.yaml").read_text())
    with start_server() as started:
        yield started.install([crd(RUNS), policies])


def send(space, verb, text):
    space.server.kubectl("-n", space.name, verb, "--validate=false", "-f", "-", input=text)


def assert_refused(defrag, space):
    defrag(*space.reconcile(), expect=1)
    [run] = space.all(RUNS)
    assert "members" not in run["spec"] and state(run) == ("Failed", "InvalidInput")
    assert "spec.members: is missing" in condition(run)["message"]


def test_a_saved_plan(defrag, space, idle):
    send(space, "create", defrag("plan", "--cluster-name=main", "--all", "--member=m1", "-oyaml",
                                 *idle.flags).stdout)
    assert_refused(defrag, space)


def test_a_manifest_written_by_hand(defrag, space, idle):
    send(space, "apply", yaml.safe_dump({
        "apiVersion": API_VERSION, "kind": "EtcdDefrag", "metadata": {"name": "once"},
        "spec": {"clusterRef": {"name": "main"}, "rule": ALL, "members": ["m1"]}}))
    assert_refused(defrag, space)


def test_the_run_of_a_policy(defrag, space, main):
    space.policy("care", when={"freeSpaceAbove": "1Mi"}, rule=ALL, members=["m1"])
    assert_refused(defrag, space)
    assert main.defragmented() == []


def test_a_record_that_is_run_again(defrag, space, idle):
    defrag(*space.record("--cluster-name=main", "--member=m1"))
    saved = space.server.kubectl("-n", space.name, "get", RUNS, "-oyaml")
    assert defrag("run", "-f", "-", *idle.flags, input=saved, expect=2).says("members: is missing")


def test_a_record_that_only_compacted_outlives_idle_ones(defrag, space, single):
    single().client.put("/counter", "x")
    record = space.record("--cluster-name=main", "--history-limit=2", "--min-available=0", "-ojson")
    first = defrag(*record, "--compaction", "--keep-revisions=0").json
    assert first["status"]["compactedToRevision"] and first["status"]["defragmented"] == 0
    idle = [defrag(*record).json["metadata"]["name"] for _ in range(2)]
    assert set(space.names(RUNS)) == {first["metadata"]["name"], idle[-1]}
