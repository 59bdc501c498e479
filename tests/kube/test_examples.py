"""Every example is applied, and each container's arguments are run as its service account."""

import re
import subprocess

import pytest
import yaml

from harness import ROOT, claim_port, free_port, fragment, wait_for
from harness.platforms import PLATFORMS

from .apiserver import ASSETS, CRDS, EXAMPLES
from .controllers import controller_manager, make_due, wait_for_pods
from .pod import Pod
from .space import POLICIES, RUNS, Space, condition, state

pytestmark = pytest.mark.xdist_group("kube-examples")


@pytest.fixture(scope="module")
def server(start_server):
    """Of its own, because the Deployment serves every namespace."""
    with start_server() as started:
        started.install().kubectl("apply", "-k", EXAMPLES)
        yield started


def workload(server, namespace, kind):
    [item] = yaml.safe_load(server.kubectl("-n", namespace, "get", kind, "-o", "yaml"))["items"]
    return item["spec"]


def pod_of(server, namespace, spec):
    [container] = spec["containers"]
    assert "--defrag-timeout=300s" in container["args"]
    assert spec["terminationGracePeriodSeconds"] > 300
    token = server.token(namespace, spec["serviceAccountName"])
    return container["args"], Pod(server, namespace, token).options


def job_of(server, namespace):
    spec = workload(server, namespace, "cronjobs")
    assert spec["concurrencyPolicy"] == "Forbid"
    assert spec["jobTemplate"]["spec"]["backoffLimit"] == 0
    return spec["jobTemplate"]["spec"]["template"]["spec"]


def records(space):
    return [state(run) for run in space.all(RUNS)
            if "etcd-defrag/record" in run["metadata"].get("labels", {})]


@pytest.fixture
def home(server, cluster):
    space = Space(server, "etcd-defrag")
    space.patch("secrets", "main", stringData={"endpoints": cluster[0].url})
    return space


def test_the_kustomization_joins_every_file_but_the_one_that_discards_history():
    listed = yaml.safe_load((EXAMPLES / "kustomization.yaml").read_text())["resources"]
    assert {path.name for path in EXAMPLES.glob("*.yaml")} ^ set(listed) == {
        "kustomization.yaml", "policy-on-demand.yaml"}


def test_the_advised_commands_add_a_missing_crd_and_overwrite_none(start_server):
    advised = {command for path in EXAMPLES.rglob("*.yaml")
               for command in re.findall(r"kubectl (\w+ -[kf] \S*crds\S*)", path.read_text())}
    theirs = yaml.safe_load((EXAMPLES / "crds/etcddefrags.yaml").read_text())
    theirs["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object"}
    with start_server() as server:
        before = server.call("POST", CRDS, theirs)
        for command in advised:
            subprocess.run([ASSETS / "kubectl", f"--kubeconfig={server.admin}", *command.split(),
                            f"--cache-dir={server.folder}/cache"], cwd=ROOT)
        after = {crd["spec"]["names"]["plural"]: crd for crd in server.call("GET", CRDS)["items"]}
    assert after.keys() == {RUNS, POLICIES}
    assert after[RUNS]["spec"] == before["spec"]


@pytest.mark.parametrize("namespace, name", [("kube-system", "etcd-defrag"),
                                             ("etcd-defrag", "etcd-defrag-main")])
def test_a_pod_that_cannot_start_does_not_block_later_runs(server, namespace, name):
    with controller_manager(server):
        stuck = make_due(server, namespace, name, minutes_ago=10)
        wait_for_pods(server, namespace, f"job-name={stuck}")
        path = f"/apis/batch/v1/namespaces/{namespace}/jobs/{stuck}"
        # --deadline and --defrag-timeout, and a minute to record the run.
        assert 36 * 60 < server.call("GET", path)["spec"]["activeDeadlineSeconds"] < 3600
        server.call("PATCH", path, {"spec": {"activeDeadlineSeconds": 1}})
        following = make_due(server, namespace, name, minutes_ago=5)
        wait_for_pods(server, namespace, f"job-name={following}")


def test_the_cronjob_for_a_service(defrag, server, home):
    arguments, options = pod_of(server, home.name, job_of(server, home.name))
    assert not defrag(*arguments, **options).says("warning: cannot")
    assert records(home) == [("Complete", "Complete")]


def test_the_cronjob_for_kubeadm(defrag, server, etcd, pki, cleanup, tmp_path):
    if not cleanup.enter_context(claim_port(2379)):
        pytest.skip("something listens on port 2379, where kubeadm has its etcd")
    fragment(etcd(3, tls=pki, mutual=True, port=2379))
    PLATFORMS["kubeadm"].lay_out(tmp_path, pki)
    arguments, options = pod_of(server, "kube-system", job_of(server, "kube-system"))
    defrag(*arguments, f"--host-root={tmp_path}", **options)
    assert records(Space(server, "kube-system")) == [("Complete", "Complete")]


def test_the_deployment_serves_the_run_and_the_policies(defrag, server, home):
    spec = workload(server, home.name, "deployments")["template"]["spec"]
    arguments, options = pod_of(server, home.name, spec)
    run = defrag.start(*arguments, f"--metrics-listen=127.0.0.1:{free_port()}", **options)
    home.wait("main-once", "Complete")
    wait_for(lambda: [condition(policy).get("reason") for policy in home.all(POLICIES)]
             == ["Scheduled"] * 3, "the policies")
    assert not run.says("cannot")
