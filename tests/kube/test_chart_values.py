"""What the chart makes of its values, and that it agrees with the plain manifests."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from harness import ROOT

from .helm import CHART, HELM, HelmError, helm, render, require_helm

KUBEADM = {"preset": "kubeadm"}
SERVICE = {"endpoints": ["https://etcd:2379"]}
RECONCILER = {"reconciler": {"enabled": True}}
GUARD = {**KUBEADM, "guard": {"enabled": True}}


def pod_of(objects):
    if workload := objects.get("Deployment") or objects.get("DaemonSet"):
        return workload["spec"]["template"]["spec"]
    return objects["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]


def test_make_manifests_would_change_nothing(tmp_path):
    def contents(folder):
        return {str(path.relative_to(folder)): list(yaml.safe_load_all(path.read_text()))
                for path in folder.rglob("*.y*ml") if path.parent.name != "templates"}

    require_helm()
    fresh = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    subprocess.run([fresh / "helm/generate"], check=True, env={**os.environ, "HELM": str(HELM)})
    ours = contents(ROOT / "examples")
    stale = [name for name, objects in contents(fresh).items() if ours.get(name) != objects]
    assert not stale and ours.keys() == contents(fresh).keys(), "run `make manifests`"


def test_the_chart_has_the_commands_version_and_presets(defrag):
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] in defrag("--version").stdout.split()
    for example in ("kubernetes/kustomization.yaml", "talos/rescue.yaml"):
        assert chart["appVersion"] in (ROOT / "examples" / example).read_text()
    presets = set(re.search(r"kubeadm[\w\s]+", defrag("--help").stdout)[0].split())
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert set(schema["properties"]["preset"]["enum"]) == {"", *presets}
    assert yaml.safe_load((CHART / "files/presets.yaml").read_text()).keys() == presets


def test_without_a_view_of_the_cluster_no_crd_is_rendered():
    assert "CustomResourceDefinition" not in helm(
        "template", CHART, "--include-crds", "--kube-version=1.34.0", values=KUBEADM)


def test_helm_finds_no_flaw():
    assert "0 chart(s) failed" in helm("lint", "--strict", "--kube-version=1.34.0", CHART,
                                       values=KUBEADM)


@pytest.mark.parametrize("values, words", [
    ({}, "exactly one of"),
    ({**KUBEADM, "etcd": SERVICE}, "exactly one of"),
    ({**KUBEADM, "reconciler": {"enabled": True}}, "exactly one of"),
    ({"preset": "k0s"}, "own loopback address.*examples/systemd"),
    ({"preset": "microk8s"}, "dqlite.*examples/systemd"),
    ({"preset": "eks"}, "preset.*kubeadm"),
    ({**KUBEADM, "schedule": "0 3 * * *"}, "schedule.*not allowed"),
    ({**KUBEADM, "cronJob": {"schedule": "nightly"}}, "schedule"),
    ({**KUBEADM, "deadlineSeconds": "30m"}, "deadlineSeconds"),
    ({**KUBEADM, "extraArgs": ["--deadline=2h"]}, "Set deadlineSeconds"),
    ({**KUBEADM, "extraArgs": ["--user=root:hunter2"]}, "etcd.password.secret"),
    ({**KUBEADM, "reconciler": {"alerts": {"enabled": True}}}, "serves no metrics"),
    ({**KUBEADM, "serviceAccount": {"create": False}}, "needs serviceAccount.name"),
    ({"preset": "kops", "dataDir": "/mnt/etcd"}, "dataDir needs a preset"),
    ({"etcd": {"name": "main", "ca": {"secret": "ca"}}}, "need etcd.endpoints"),
    ({"etcd": {**SERVICE, "ca": {"secret": "a", "configMap": "b"}}}, "either"),
    ({"etcd": {**SERVICE, "user": "root"}}, "go together"),
    ({"reconciler": {"enabled": True, "allNamespaces": False, "clusterNamespaces": ["a"]}},
     "needs reconciler.allNamespaces"),
    ({"etcd": SERVICE, "guard": {"enabled": True}}, "needs a preset"),
    ({**KUBEADM, "guard": {"drain": True}}, "need guard.enabled"),
    ({**KUBEADM, "guard": {"alerts": {"enabled": True}}}, "need guard.enabled"),
    ({"preset": "talos", "guard": {"enabled": True, "drain": True}}, "only to root"),
    ({**GUARD, "extraArgs": ["--drain"]}, "Set guard.drain"),
    ({**KUBEADM, "rbac": {"secrets": ["main"]}}, "rbac.secrets is for the reconciler"),
    ({"etcd": {"name": "main"}, "rbac": {"secrets": ["other/main"]}}, "in another namespace"),
    ({**RECONCILER, "rbac": {"secrets": ["*"]}}, "rbac/secrets"),
    ({**KUBEADM, "extraArgs": ["--before-member=drain"]}, "needs /bin/sh.*image.hasShell"),
    ({**KUBEADM, "cronJob": {"rule": ["--after-member=restore"]}}, "needs /bin/sh"),
    ({**RECONCILER, "extraArgs": ["--after-member=restore"]}, "needs /bin/sh"),
    ({**KUBEADM, "extraArgs": ["--snapshot=."]}, "Set snapshots.claim or snapshots.hostPath"),
    ({**KUBEADM, "snapshots": {"claim": "a"}, "extraArgs": ["--snapshot=/snapshots/../a"]},
     "Only /snapshots outlives"),
    ({**KUBEADM, "snapshots": {"claim": "a", "hostPath": "/b"}}, "either"),
    ({**KUBEADM, "snapshots": {"hostPath": "/var//tmp/"}}, "the node clears"),
])
def test_bad_values_are_refused_with_the_cause(values, words):
    with pytest.raises(HelmError, match=words):
        render(**values)


def test_the_time_limits_of_kubernetes_follow_ours():
    objects = render(**KUBEADM, deadlineSeconds=7200, defragTimeoutSeconds=1200)
    pod = pod_of(objects)
    assert {"--deadline=7200s", "--defrag-timeout=1200s"} <= set(pod["containers"][0]["args"])
    assert pod["terminationGracePeriodSeconds"] > 1200
    assert objects["CronJob"]["spec"]["jobTemplate"]["spec"]["activeDeadlineSeconds"] > 8400


@pytest.mark.parametrize("flags, seconds", [([], 60), (["--hook-timeout=1h2m30s"], 3750)])
@pytest.mark.parametrize("mode", [KUBEADM, GUARD, RECONCILER])
def test_a_pod_that_is_stopped_has_time_to_put_its_member_back(mode, flags, seconds):
    objects = render(**mode, image={"hasShell": True}, extraArgs=["--after-member=restore", *flags])
    assert pod_of(objects)["terminationGracePeriodSeconds"] == 300 + seconds + 60
    if mode is KUBEADM:
        job = objects["CronJob"]["spec"]["jobTemplate"]["spec"]
        assert job["activeDeadlineSeconds"] > 1800 + 300 + 2 * seconds


@pytest.mark.parametrize("values, jobs", [
    (KUBEADM, 1), (GUARD, 1), (RECONCILER, 4),
    ({**RECONCILER, "extraArgs": ["--jobs=2", "--jobs=16"]}, 16)])
def test_every_job_has_memory_to_read_the_largest_database(values, jobs):
    limit = pod_of(render(**values))["containers"][0]["resources"]["limits"]["memory"]
    assert int(limit.removesuffix("Mi")) > jobs * (64 + 0.03 * 8192) + 64


def test_the_hook_that_clears_a_drained_members_notice_needs_no_shell():
    [container] = pod_of(render(**KUBEADM, extraArgs=["--after-member=true"]))["containers"]
    assert "--after-member=true" in container["args"]


def test_a_memory_limit_that_is_given_stays():
    pod = pod_of(render(reconciler={"enabled": True, "resources": {"limits": {"memory": "1Gi"}}}))
    assert pod["containers"][0]["resources"]["limits"] == {"memory": "1Gi"}


@pytest.mark.parametrize("mode", [KUBEADM, GUARD, RECONCILER])
def test_advice_names_values_only_under_the_chart(mode):
    [container] = pod_of(render(**mode))["containers"]
    assert {"name": "ETCD_DEFRAG_ADVICE", "value": "chart"} in container["env"]
    assert not [path for path in (ROOT / "examples/kubernetes").glob("*.yaml")
                if "ETCD_DEFRAG_ADVICE" in path.read_text()]


@pytest.mark.parametrize("mode, group", [(KUBEADM, None), (RECONCILER, 65532)])
def test_a_claim_for_snapshots_is_the_pods_to_write(mode, group):
    pod = pod_of(render(**mode, snapshots={"claim": "backups"}))
    [container] = pod["containers"]
    assert "--snapshot=/snapshots" in container["args"]
    assert [mount["mountPath"] for mount in container["volumeMounts"]
            if not mount["readOnly"]] == ["/snapshots"]
    assert pod["volumes"][-1]["persistentVolumeClaim"] == {"claimName": "backups"}
    assert pod.get("securityContext", {}).get("fsGroup") == group


@pytest.mark.parametrize("preset", ["kubeadm", "k3s", "rke2", "openshift", "kops", "kubespray"])
def test_selinux_lets_a_preset_read_the_nodes_files(preset):
    [container] = pod_of(render(preset=preset))["containers"]
    assert container["securityContext"]["seLinuxOptions"] == {"type": "spc_t"}


def test_the_guard_replaces_the_cronjob_and_has_no_rights_in_kubernetes():
    objects = render(**GUARD, cronJob={"schedule": "5 4 * * 0", "timeZone": "Asia/Tokyo"})
    pod = pod_of(objects)
    assert objects.keys() == {"DaemonSet", "ServiceAccount"}
    assert not pod["automountServiceAccountToken"]
    assert pod["tolerations"] == [{"operator": "Exists"}]
    assert {"--compaction", "--schedule=5 4 * * 0", "--time-zone=Asia/Tokyo"} <= set(
        pod["containers"][0]["args"])
    assert "NET_ADMIN" not in str(pod)


def test_the_guards_options_and_its_monitoring():
    on = {"enabled": True}
    objects = render(**KUBEADM, cronJob={"suspend": True}, guard={
        **on, "compaction": False, "drain": True, "podMonitor": on, "alerts": on, "dashboard": on})
    [container] = pod_of(objects)["containers"]
    flags = {argument.partition("=")[0] for argument in container["args"]}
    assert flags & {"--compaction", "--schedule", "--drain"} == {"--drain"}
    assert container["securityContext"]["capabilities"] == {
        "drop": ["ALL"], "add": ["DAC_OVERRIDE", "NET_ADMIN"]}
    assert objects.keys() >= {"PodMonitor", "PrometheusRule", "ConfigMap"}
    assert objects["PodMonitor"]["spec"]["selector"] == objects["DaemonSet"]["spec"]["selector"]


@pytest.mark.parametrize("preset", ["kubeadm", "k3s", "rke2", "talos", "openshift", "kops"])
def test_the_guard_mounts_the_folder_of_each_file_that_a_cronjob_does(preset):
    def mounts(**values):
        pod = pod_of(render(preset=preset, **values))
        return {volume["hostPath"]["path"] for volume in pod["volumes"]}

    assert mounts(guard={"enabled": True}) == {
        re.sub(r"/[^/]*\.(crt|key)$", "", path) for path in mounts()}


def test_a_users_values_reach_the_pod_as_they_were_written():
    rule, digest = "--defrag-rule=dbSize > 1 # \"a\": {b}", "sha256:" + "0" * 64
    pod = pod_of(render(
        **KUBEADM, cronJob={"rule": [rule]}, dataDir="/mnt/etcd: #1", nodeSelector={"disk": "true"},
        tolerations=[{"operator": "Exists"}], imagePullSecrets=[{"name": "login"}],
        image={"repository": "example.test:5000/defrag", "digest": digest},
        priorityClassName="high",
        securityContext={"runAsUser": 7, "seLinuxOptions": {"type": "t"}}))
    [container] = pod["containers"]
    assert rule in container["args"] and container["image"] == f"example.test:5000/defrag@{digest}"
    assert container["securityContext"].items() >= {
        "runAsUser": 7, "seLinuxOptions": {"type": "t"}, "readOnlyRootFilesystem": True}.items()
    assert pod["volumes"][-1]["hostPath"]["path"] == "/mnt/etcd: #1"
    assert container["volumeMounts"][-1]["mountPath"] == "/var/lib/etcd"
    assert (pod["nodeSelector"], pod["priorityClassName"]) == ({"disk": "true"}, "high")
    assert pod["tolerations"][-1] == {"operator": "Exists"}
    assert pod["imagePullSecrets"] == [{"name": "login"}]


def test_the_data_folder_and_the_user_can_be_left_out():
    assert "/var/lib/etcd" not in str(render(**KUBEADM, dataDir="none"))
    assert "runAsUser" not in str(render(etcd=SERVICE, runAsUser=None))


def test_the_longest_release_name_fits_a_cronjob():
    assert len(render("a" * 53, **KUBEADM)["CronJob"]["metadata"]["name"]) <= 52
