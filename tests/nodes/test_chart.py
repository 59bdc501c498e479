"""The chart's life on real nodes, installed as the README shows."""

import json
import re
import shlex

import pytest

from harness import MIB, wait_for
from kube.apiserver import API_VERSION
from kube.space import state

from .control_plane import REPOSITORY, STRICT_THRESHOLD
from .node import CERTIFICATES

OURS = "-l app.kubernetes.io/name=etcd-defrag"
COMPLETE = ("Complete", "Complete")
# The default rule would need 200 MiB to reclaim.
SMALL = ["--free-space-above=4Mi"]


def helm(plane, verb, **values):
    """Returns the commands in the notes."""
    done = plane.sh(f"helm {verb} etcd-defrag examples/helm/etcd-defrag -n kube-system --wait "
                    f"--set image.repository={REPOSITORY} -f- <<<{shlex.quote(json.dumps(values))}")
    return "\n".join(re.findall(r"^  (.*)", done.stdout.partition("NOTES:")[2], re.M))


@pytest.fixture(autouse=True)
def uninstall(plane):
    """Checks after each test that only the records outlive the release."""
    yield
    records = plane.kubectl("get etcddefrags -o name")
    plane.sh("helm uninstall etcd-defrag -n kube-system --wait")
    kinds = "all,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"
    wait_for(lambda: "etcd-defrag" not in plane.kubectl(f"get {kinds} -o name"),
             "the release's objects to go", 120)
    assert set(records.split()) <= set(plane.kubectl("delete etcddefrags --all -o name").split())


def records(plane):
    return [state(each) for each in plane.get("etcddefrags")]


def fragment(plane):
    """Returns a check that every member has given that space back."""
    plane.fragment()
    before = plane.db_sizes()
    return lambda: all(now < then - 4 * MIB for now, then in zip(plane.db_sizes(), before))


@pytest.mark.short
def test_the_cronjob_fires_saves_a_snapshot_and_sweeps(plane):
    shrunk = fragment(plane)
    helm(plane, "install", preset="kubeadm", extraArgs=plane.sweepable,
         cronJob={"schedule": "* * * * *", "rule": SMALL},
         snapshots={"hostPath": "/var/backups/nightly"})
    wait_for(lambda: plane.get(f"pods {OURS} --field-selector=status.phase=Succeeded"),
             "the schedule to fire", 180)
    assert records(plane)[0] == COMPLETE and shrunk()
    [saved] = [file for node in plane.nodes for file in node.path("/var/backups").glob("nightly/*")]
    assert saved.stat().st_size > 12 * MIB


def test_the_notes_can_be_pasted_before_and_after_an_upgrade(plane):
    shrunk = fragment(plane)
    notes = helm(plane, "install", preset="kubeadm", cronJob={"suspend": True})
    assert plane.sh(notes).says("OK:", "Complete") and not shrunk()
    notes = helm(plane, "upgrade", preset="kubeadm", cronJob={"suspend": True, "rule": SMALL},
                 extraArgs=plane.sweepable)
    assert plane.sh(notes).says("OK: defragmented") and shrunk()
    assert records(plane) == [COMPLETE] * 2


def test_a_pod_that_is_stopped_in_mid_pause_finishes_its_member(plane):
    node = plane.first
    helm(plane, "install", preset="kubeadm", cronJob={"suspend": True, "rule": ["--all"]},
         extraArgs=[*plane.sweepable, f"--member={node.name}"])
    with node.long_pauses(6):
        plane.kubectl("create job once --from=cronjob/etcd-defrag")
        wait_for(lambda: node.frozen, "the pause", 120)
        # The API server is frozen too, so the kubelet's signal comes from here.
        [(host, pid)] = [(each, pid) for each in plane.nodes if (pid := each.pid_of("etcd-defrag"))]
        host.sh(f"kill {pid}")
        assert node.frozen
        wait_for(lambda: node.sh("kubectl -n kube-system get etcddefrags -o yaml", expect=None)
                 .says("outcome: Defragmented"), "the record", 120)
    keys = node.with_etcdctl("etcdctl get --prefix --keys-only /etcd-defrag/").stdout.split()
    assert set(keys) - {"/etcd-defrag/last-handover"} == {"/etcd-defrag/sweep"}
    plane.kubectl("delete job once")


@pytest.mark.short
def test_the_reconciler_runs_on_a_control_plane_and_reads_only_what_it_is_granted(plane, cleanup):
    plane.kubectl(f"create secret generic main --from-file={CERTIFICATES}/ca.crt "
                  f"--from-file=tls.crt={CERTIFICATES}/healthcheck-client.crt "
                  f"--from-file=tls.key={CERTIFICATES}/healthcheck-client.key "
                  f"--from-literal=endpoints=https://{plane.first.address}:2379")
    cleanup.callback(plane.kubectl, "delete secret main")
    plane.kubectl("label secret main etcd-defrag/cluster=true")
    shrunk = fragment(plane)

    notes = helm(plane, "install", reconciler={"enabled": True})
    assert plane.sh(notes).says("successfully rolled out", "[pod/etcd-defrag-")
    plane.kubectl("create -f-", {
        "apiVersion": API_VERSION, "kind": "EtcdDefrag", "metadata": {"name": "once"},
        "spec": {"clusterRef": {"name": "main"}, "rule": {"all": True},
                 "minAvailable": len(plane.nodes) - 1}})
    wait_for(lambda: "forbidden" in plane.kubectl("get etcddefrag once -o yaml").lower(),
             "the run to be refused its Secret")
    assert not shrunk()

    helm(plane, "upgrade", reconciler={"enabled": True}, rbac={"secrets": ["main"]},
         podLabels={"upgraded": "true"})
    wait_for(lambda: records(plane) == [COMPLETE], "the run", 180)
    assert shrunk()


def guards(plane):
    """The process of each, as its node knows it."""
    return [node.pid_of("etcd-defrag") for node in plane.nodes]


def metrics(node):
    return node.sh(f"curl -sS {node.address}:9379/metrics", expect=None).stdout


def install_guard(plane, verb="install", **values):
    return helm(plane, verb, preset="kubeadm", guard={"enabled": True}, **values)


def test_an_upgrade_puts_the_guard_in_place_of_the_cronjob_and_keeps_the_schedule(plane):
    shrunk = fragment(plane)
    helm(plane, "install", preset="kubeadm", cronJob={"suspend": True})
    notes = install_guard(plane, "upgrade", extraArgs=plane.sweepable,
                          cronJob={"schedule": "* * * * *", "rule": SMALL})
    assert not plane.get("cronjobs") and all(guards(plane))
    wait_for(shrunk, "the schedule to fire", 180)
    wait_for(lambda: all("etcd_defrag_last_success_timestamp_seconds{" in metrics(node)
                         for node in plane.nodes), "the sweep to end")
    assert plane.sh(notes).says("successfully rolled out", "defragmented", "OK:")


@pytest.mark.short
def test_the_guard_rescues_its_own_api_server_even_if_it_has_just_died(plane):
    install_guard(plane,
                  extraArgs=["--probe-interval=1s", f"--disalarm-threshold={STRICT_THRESHOLD}"])
    before = guards(plane)
    for node, pid in zip(plane.nodes, before):
        node.sh(f"kill -STOP {pid}")
    plane.write(2 * plane.quota, "/junk/0")
    assert plane.sh("kubectl create configmap rescued", expect=1).says("database space exceeded")
    for node, pid in zip(plane.nodes, before):
        node.sh(f"kill -KILL {pid}")

    wait_for(lambda: not plane.alarms(), "the rescue", 180)
    plane.sh("kubectl create configmap rescued && kubectl delete configmap rescued")
    assert max(plane.db_sizes()) < plane.quota / 2


def test_the_guards_take_turns_and_each_api_server_works_through_its_members_pause(plane, cleanup):
    if len(plane.nodes) < 3:
        pytest.skip("needs NODE_COUNT=3")
    shrunk = fragment(plane)
    pauses = {node: cleanup.enter_context(node.long_pauses(8)) for node in plane.nodes}
    helm(plane, "install", preset="kubeadm", guard={"enabled": True, "drain": True},
         cronJob={"schedule": "* * * * *", "rule": SMALL})
    left = set(plane.nodes)
    while left:
        [node] = wait_for(lambda: [each for each in left if each.frozen], "a pause", 240)
        node.sh(f"kubectl --server=https://{node.address}:6443 create configmap drained\n"
                f"kubectl --server=https://{node.address}:6443 delete configmap drained")
        assert [each for each in plane.nodes if each.frozen] == [node]
        left.remove(node)
    wait_for(lambda: not node.frozen and shrunk(), "the last member")
    assert [len(each) for each in pauses.values()] == [1, 1, 1]


def test_the_guard_names_the_live_data_that_it_cannot_remove(plane):
    install_guard(plane, extraArgs=["--probe-interval=1s"])
    plane.write(int(0.85 * plane.quota) - max(plane.db_sizes()), "/junk/$i")
    wait_for(lambda: re.search(r'culprit_bytes{.*culprit="/junk/', metrics(plane.first)),
             "the series that is alerted on")
