"""Each variant of the chart is installed, and the pod that Kubernetes makes of it is run."""

import json
import shutil

import pytest
import yaml

from e2e.common import QUOTA, assert_writable, commands
from harness import ROOT, fill_until_nospace, fragment, scratch_dir, wait_for
from harness.network import own_network
from harness.platforms import PLATFORMS

from .apiserver import API_VERSION, CRDS, EXAMPLES, ApiError
from .container import IMAGE_USER, Container
from .controllers import add_node, controller_manager, make_due, scheduler, wait_for_pods
from .helm import CHART, helm, require_helm
from .space import ALL, RUNS, Space, scrape, state

pytestmark = pytest.mark.xdist_group("kube-chart")

# The default rule would need 200 MiB to reclaim.
SMALL = {"rule": ["--free-space-above=1Mi"]}
MONITORING = "monitoring.coreos.com"


@pytest.fixture(scope="module")
def server(start_server):
    require_helm()
    with own_network(), start_server() as started:
        with controller_manager(started), scheduler(started):
            add_node(started, "worker", {}, [])
            yield started


def new_space(server, level):
    space = Space(server)
    server.call("PATCH", f"/api/v1/namespaces/{space.name}",
                {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}})
    return space


@pytest.fixture
def space(server):
    return new_space(server, "restricted")


def install(space, **values):
    """Returns the notes."""
    notes = helm("install", "etcd-defrag", CHART, "-n", space.name, server=space.server,
                 values=values)
    wait_for(lambda: space.server.call("GET", f"/apis/{API_VERSION}/{RUNS}"), "the CRDs",
             ignoring=(ApiError,))
    return notes


def scheduled_pod(space):
    job = make_due(space.server, space.name, "etcd-defrag", minutes_ago=5)

    def placed():
        [pod] = wait_for_pods(space.server, space.name, f"job-name={job}")
        return "nodeName" in pod["spec"] and pod

    return wait_for(placed, "the pod to get a node")


def may(space, account, **attributes):
    review = {"user": f"system:serviceaccount:{space.name}:{account}",
              "resourceAttributes": {"namespace": space.name, **attributes}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return space.server.call("POST", path, {"spec": review})["status"]["allowed"]


def node_files(platform, pki):
    host = scratch_dir()
    platform.lay_out(host, pki)
    platform.protect(host)
    return host


def assert_swept_and_recorded(run, cluster, space):
    assert not run.wait().says("warning: cannot")
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]
    assert [state(record) for record in space.all(RUNS)] == [("Complete", "Complete")]


@pytest.mark.parametrize("preset", sorted(PLATFORMS.keys() - {"k0s", "microk8s"}))
def test_a_preset_sweeps_from_a_node_of_that_platform(defrag, server, pki, cleanup, preset):
    platform, space = PLATFORMS[preset], new_space(server, "privileged")
    add_node(server, preset, dict(label.split("=") for label in platform.labels), platform.taints)
    cleanup.callback(server.call, "DELETE", f"/api/v1/nodes/{preset}")
    cluster = cleanup.enter_context(platform.cluster(pki)).start()
    fragment(cluster)
    # The default rule stays, as it needs each member's quota.
    notes = install(space, preset=preset, extraArgs=["--free-space-above=1Mi", "--min-reclaim=1Mi"])
    assert ("etcd-disable-defrag" in notes) == (preset == "openshift")

    pod = scheduled_pod(space)
    assert pod["spec"]["nodeName"] == preset and pod["spec"]["hostNetwork"]
    container = Container(server, pod, node_files(platform, pki))
    assert_swept_and_recorded(container.start(defrag), cluster, space)
    if platform.ca_key:
        assert not container.finds(defrag, "-e", f"/{platform.folder}/{platform.ca_key}")
    if platform.data:
        assert container.finds(defrag, "-d", f"/{platform.data}/member")
        assert not container.finds(defrag, "-w", f"/{platform.data}")


def test_openshift_lets_only_our_account_use_the_privileged_constraint(server):
    space = new_space(server, "privileged")
    install(space, preset="openshift", cronJob={"suspend": True})

    def allowed(account):
        return may(space, account, verb="use", group="security.openshift.io",
                   resource="securitycontextconstraints", name="privileged")

    wait_for(lambda: allowed("etcd-defrag"), "the role")
    assert not allowed("default")


def test_an_etcd_behind_a_service_with_a_certificate_and_a_password(defrag, space, etcd, pki):
    cluster = etcd(3, tls=pki, mutual=True)
    fragment(cluster)
    cluster.enable_auth("open sesame")
    space.server.call("POST", f"/api/v1/namespaces/{space.name}/configmaps",
                      {"metadata": {"name": "trust"}, "data": {"bundle": pki.ca.read_text()}})
    space.secret("certs", {"a.crt": pki.client.cert.read_text(), "ca.key": "secret",
                           "a.key": pki.client.key.read_text()}, labelled=False)
    space.secret("root", {"password": "open sesame"}, labelled=False)
    install(space, cronJob=SMALL, etcd={
        "endpoints": [cluster[0].url], "ca": {"configMap": "trust", "key": "bundle"},
        "clientCertificate": {"secret": "certs", "cert": "a.crt", "key": "a.key"},
        "user": "root", "password": {"secret": "root"}})
    container = Container(space.server, scheduled_pod(space))
    assert_swept_and_recorded(container.start(defrag), cluster, space)
    assert not container.finds(defrag, "-e", "/etcd/client/ca.key")
    assert space.names("roles") == ["etcd-defrag:record"]


def test_an_etcd_that_a_secret_describes(defrag, space, cluster):
    space.register(cluster)
    install(space, etcd={"name": "main"}, cronJob=SMALL)
    run = Container(space.server, scheduled_pod(space)).start(defrag)
    assert_swept_and_recorded(run, cluster, space)


@pytest.mark.parametrize("values, readable", [
    ({"reconciler": {"enabled": True}}, []),
    ({"reconciler": {"enabled": True}, "rbac": {"secrets": ["main", "default/certs"]}}, ["main"]),
    ({"etcd": {"name": "main"}}, ["main"]),
    ({"etcd": {"name": "main"}, "rbac": {"secrets": ["certs"]}}, ["main", "certs"]),
    ({"preset": "kubeadm"}, []),
])
def test_only_the_secrets_that_were_named_can_be_read(server, values, readable):
    space = new_space(server, "privileged")
    install(space, **values)

    def reads(name, verb="get", **where):
        return may(space, "etcd-defrag", verb=verb, resource="secrets", name=name, **where)

    wait_for(lambda: all(map(reads, readable)) and may(
        space, "etcd-defrag", verb="create", group="events.k8s.io", resource="events"), "the roles")
    assert list(filter(reads, ["main", "certs", "bootstrap-token-abcdef"])) == readable
    assert not reads("", "list") and not reads("main", namespace="default")
    assert reads("certs", namespace="default") == ("default/certs" in str(values))


def test_the_reconciler_takes_a_control_plane_only_for_want_of_a_worker(server, space, cleanup):
    def nodes_of_the_pods():
        pods = selected_pods(space, {"app.kubernetes.io/name": "etcd-defrag"})
        return {pod["spec"].get("nodeName") for pod in pods}

    role = "node-role.kubernetes.io/control-plane"
    add_node(server, "control", {role: ""}, [f"{role}=:NoSchedule"])
    cleanup.callback(server.call, "DELETE", "/api/v1/nodes/control")
    install(space, reconciler={"enabled": True, "replicas": 1})
    wait_for(lambda: nodes_of_the_pods() == {"worker"}, "a pod on the worker")
    server.kubectl("cordon", "worker")
    cleanup.callback(server.kubectl, "uncordon", "worker")
    server.kubectl("-n", space.name, "scale", "deployment/etcd-defrag", "--replicas=2")
    wait_for(lambda: nodes_of_the_pods() == {"worker", "control"}, "a pod on the control plane")


def test_a_snapshot_outlives_its_pod(defrag, server, cluster, tmp_path):
    space = new_space(server, "privileged")
    install(space, etcd={"endpoints": [cluster[0].url]}, cronJob=SMALL,
            snapshots={"hostPath": "/backups"})
    (tmp_path / "backups").mkdir()
    shutil.chown(tmp_path / "backups", IMAGE_USER)
    run = Container(server, scheduled_pod(space), tmp_path).start(defrag)
    assert_swept_and_recorded(run, cluster, space)
    [saved] = (tmp_path / "backups").iterdir()
    assert run.says(f"/snapshots/{saved.name}") and saved.stat().st_size > 1 << 20


def test_without_records_the_pod_has_no_account(defrag, space, etcd, pki):
    cluster = etcd(1, tls=pki)
    fragment(cluster)
    space.secret("certs", {"ca.crt": pki.ca.read_text()}, labelled=False)
    install(space, etcd={"endpoints": [cluster[0].url], "ca": {"secret": "certs"}},
            cronJob={**SMALL, "record": False}, extraArgs=["--min-available=0"])
    container = Container(space.server, scheduled_pod(space))
    container.start(defrag).wait()
    assert cluster.defragmented() == ["m1"]
    assert not space.names("roles") and not container.finds(defrag, "-e", "/var/run/secrets")


def add_monitoring_kind(server, kind):
    """In place of the Prometheus Operator's CRD. This one accepts any fields."""
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    server.call("POST", CRDS, {"metadata": {"name": f"{plural}.{MONITORING}"}, "spec": {
        "group": MONITORING, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True,
                      "schema": {"openAPIV3Schema": schema}}]}})
    wait_for(lambda: plural in str(server.call("GET", f"/apis/{MONITORING}/v1")), kind,
             ignoring=(ApiError,))


def selected_pods(space, labels):
    return wait_for_pods(space.server, space.name, ",".join(map("=".join, labels.items())))


def test_the_reconciler_serves_another_namespace_and_can_be_scraped(defrag, server, space, cluster):
    add_monitoring_kind(server, "PodMonitor")
    add_monitoring_kind(server, "PrometheusRule")
    tenant, picked = Space(server), {"enabled": True, "labels": {"release": "prometheus"}}
    install(space, reconciler={"enabled": True, "clusterNamespaces": [tenant.name],
                               "podMonitor": picked, "alerts": picked})
    service, monitor, alerts = json.loads(server.kubectl(
        "-n", space.name, "get", "services,podmonitors,prometheusrules", "-ojson"))["items"]
    assert alerts["spec"] == yaml.safe_load((ROOT / "examples/prometheus/alerts.yml").read_text())
    assert alerts["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"] == service["spec"]["selector"]

    pod = selected_pods(space, service["spec"]["selector"])[0]
    run = Container(server, pod).start(defrag)
    tenant.register(cluster)
    tenant.run("once", rule=ALL)
    tenant.wait("once", "Complete")
    assert len(cluster.defragmented()) == 3 and not run.says("cannot")

    [container] = pod["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]
    probe = container["livenessProbe"]["httpGet"]
    assert service["spec"]["ports"][0]["targetPort"] == endpoint["port"]
    assert scrape(ports[probe["port"]], probe["path"][1:])
    wait_for(lambda: "etcd_defrag_last_success_timestamp_seconds{"
             in scrape(ports[endpoint["port"]], endpoint["path"][1:]), "the run's metrics")


def test_a_reconciler_for_one_namespace_has_no_cluster_role(defrag, server, space, cluster):
    install(space, reconciler={"enabled": True, "allNamespaces": False, "replicas": 1},
            rbac={"secrets": ["main"]})
    assert f"{space.name}/" not in server.kubectl("get", "clusterrolebindings", "-owide")
    [pod] = selected_pods(space, {"app.kubernetes.io/name": "etcd-defrag"})
    run = Container(server, pod).start(defrag)
    space.register(cluster)
    space.run("once", rule=ALL)
    space.wait("once", "Complete")
    assert len(cluster.defragmented()) == 3 and not run.says("cannot")


@pytest.mark.parametrize("manager", ["helm", "cozystack"])
def test_installing_adds_a_missing_crd_and_overwrites_none(server, space, manager):
    theirs = yaml.safe_load((EXAMPLES / "crds/etcddefrags.yaml").read_text())
    theirs["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object", "x-kubernetes-preserve-unknown-fields": True}
    server.kubectl("delete", "-k", EXAMPLES / "crds", "--ignore-not-found")
    server.kubectl("apply", "--server-side", f"--field-manager={manager}", "-f-",
                   input=json.dumps(theirs))
    path = f"{CRDS}/{theirs['metadata']['name']}"
    before = server.call("GET", path)["spec"]
    try:
        install(space, etcd={"name": "main"})
        assert server.call("GET", path)["spec"] == before
        assert "etcddefragpolicies" in server.kubectl("get", "crds")
    finally:
        server.kubectl("delete", "-k", EXAMPLES / "crds", "--ignore-not-found")


def test_our_own_crds_are_upgraded_and_outlive_the_release(server, space, tmp_path):
    server.kubectl("delete", "-k", EXAMPLES / "crds", "--ignore-not-found")
    install(space, etcd={"name": "main"})
    space.run("kept")
    newer = shutil.copytree(CHART, tmp_path / "chart")
    crd = yaml.safe_load((newer / "files/crds/etcddefrags.yaml").read_text())
    crd["spec"]["names"]["categories"] = ["newer"]
    (newer / "files/crds/etcddefrags.yaml").write_text(yaml.safe_dump(crd))
    helm("upgrade", "etcd-defrag", newer, "-n", space.name, server=server)
    helm("uninstall", "etcd-defrag", "-n", space.name, server=server)
    installed = server.call("GET", f"{CRDS}/{crd['metadata']['name']}")
    assert installed["spec"]["names"]["categories"] == ["newer"]
    assert "deletionTimestamp" not in installed["metadata"]
    assert wait_for(lambda: space.names(RUNS), "the runs", ignoring=(ApiError,)) == ["kept"]


def test_the_static_pod_for_talos_rescues_a_full_cluster(defrag, server, pki, cleanup):
    [pod] = yaml.safe_load((ROOT / "examples/talos/rescue.yaml").read_text())["machine"]["pods"]
    pod["spec"]["automountServiceAccountToken"] = False  # A static pod gets none.
    pod = wait_for(lambda: server.call(
        "POST", "/api/v1/namespaces/kube-system/pods?dryRun=All&fieldValidation=Strict", pod),
        "the default service account", ignoring=(ApiError,))
    cluster = cleanup.enter_context(PLATFORMS["talos"].cluster(pki, quota=QUOTA)).start()
    fill_until_nospace(cluster, history=True)
    host = node_files(PLATFORMS["talos"], pki)
    [pod["spec"]["containers"][0]["args"]] = commands(
        Container(server, pod, host).start(defrag).wait(4))
    Container(server, pod, host).start(defrag).wait()
    assert_writable(cluster)
