"""plan -f and run -f. No API server takes part."""

import json
import time

import pytest
import yaml

from harness import fragment

from .apiserver import API_VERSION, EXAMPLES
from .space import seconds, stamp

HEAD = f"apiVersion: {API_VERSION}\nkind: EtcdDefrag\nmetadata:\n  name: once\n"
RUN = HEAD + "spec:\n  clusterRef: {name: main}\n  rule:\n    freeSpaceAbove: 1Mi\n"


def policy(status=None, created=None, **spec):
    return json.dumps({"apiVersion": API_VERSION, "kind": "EtcdDefragPolicy", "status": status,
                       "metadata": {"name": "care", "creationTimestamp": created},
                       "spec": {"clusterRef": {"name": "main"}, **spec}})


def plan(defrag, manifest, *flags, expect=0):
    return defrag("plan", "-f", "-", *flags, input=manifest, expect=expect)


def test_run_carries_out_the_manifest(defrag, cluster, tmp_path):
    (tmp_path / "run.yaml").write_text("kind: ConfigMap\n---\n" + RUN + "---\n")
    run = defrag("run", "-f", tmp_path / "run.yaml", "-o", "json", *cluster.flags)
    assert cluster.defragmented() == ["m2", "m3", "m1"]
    assert run.json["metadata"]["name"] == "once"
    assert run.json["spec"] == {"clusterRef": {"name": "main"}, "rule": {"freeSpaceAbove": "1Mi"}}


@pytest.mark.parametrize("rule", [["--all"], ["--free-space-above=1025k", "--quota-usage-above=9%",
                                              "--min-reclaim=1Ki"], ["--defrag-rule=dbSize > 1"]])
@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_printed_plan_can_be_run(defrag, etcd, rule, form):
    cluster = etcd(1)
    fragment(cluster)
    printed = defrag("plan", *rule, "--min-available=0", "-o", form, *cluster.flags).stdout
    run = defrag("run", "-f", "-", "-o", "json", *cluster.flags, input=printed)
    assert cluster.defragmented() == ["m1"]
    assert run.json["spec"] == yaml.safe_load(printed)["spec"]


@pytest.mark.parametrize("name", ["true", "No", "0755", "1e3", "12:30", "2026-01-01", "~", "a: #"])
def test_yaml_keeps_a_string_a_string(defrag, name):
    run = defrag("plan", f"--cluster-name={name}", "-o", "yaml", expect=2)
    assert yaml.safe_load(run.stdout)["spec"]["clusterRef"]["name"] == name


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_name_cannot_spoil_the_document(defrag, form):
    run = defrag("plan", "--cluster-name=caf\udce9\x1b[2J", "-o", form, expect=2)
    assert yaml.safe_load(run.stdout)["spec"]["clusterRef"]["name"] == "caf??[2J"


def test_a_bad_manifest_is_reported_as_an_object_too(defrag, tmp_path):
    (tmp_path / "run.yaml").write_text(RUN.replace("1Mi", "1MB"))
    run = defrag("run", "-f", tmp_path / "run.yaml", "-o", "json", expect=2)
    assert (run.json["status"]["phase"], run.reason) == ("Failed", "InvalidInput")
    assert run.says("run.yaml:8: spec.rule.freeSpaceAbove", '"1MB"', "200Mi")


@pytest.mark.parametrize("command, manifest, flags, words", [
    ("run", policy(schedule="@daily"), [], ["not an EtcdDefragPolicy", "reconcile"]),
    ("run", RUN, [], ["no kubeconfig", "--endpoints"]),
    ("run", RUN, ["--all"], ["-f cannot be combined"]),
    ("run", RUN, ["--cluster-name=other"], ["no object", "other"]),
    ("run", RUN.replace("once", "once\n  namespace: a"), ["-n", "b"], ["namespace a", "says b"]),
    ("plan", "#" * (8 << 20) + "\n", [], ["larger than 8.0 MiB"]),
], ids=range(6))
def test_what_is_refused(defrag, command, manifest, flags, words):
    assert defrag(command, "-f", "-", *flags, input=manifest, expect=2).says(*words)


@pytest.mark.parametrize("line", ["schedule: @daily", "schedule: */5 * * * *", "\tsuspend: true"])
def test_the_usual_slips_in_yaml_are_explained(defrag, line):
    assert plan(defrag, f"spec:\n  {line}\n", expect=2).says("stdin:2", "not tabs", "* or @")


def test_a_schedule_needs_no_cluster(defrag):
    shown = plan(defrag, policy(schedule="0 0 29 2 *"), "-o", "json").json
    assert shown["kind"] == "EtcdDefragPolicy"
    assert shown["status"]["nextScheduleTime"].endswith("-02-29T00:00:00Z")
    assert seconds(shown["status"]["nextScheduleTime"]) > time.time()


@pytest.mark.parametrize("manifest, code, words", [
    (policy(schedule="* * * * *"), 5, "would create a run now"),
    (policy(schedule="* * * * *", suspend=True), 0, "it is suspended"),
    (policy(schedule="@yearly", created="2020-06-01T00:00:00Z"), 5, "next scheduled time is"),
    (policy(schedule="* * * * *", status={"active": [{"name": "x"}]}), 0, "has not finished"),
], ids=range(4))
def test_whether_a_schedule_would_fire(defrag, manifest, code, words):
    assert plan(defrag, manifest, "--detailed-exitcode", expect=code).says(words)


def test_an_interval_counts_from_creation_unless_that_is_in_the_future(defrag):
    def start_of_interval(created):
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(created))
        manifest = policy(schedule="@every 36h", created=at)
        shown = plan(defrag, manifest, "--detailed-exitcode", "-o", "json").json
        return seconds(shown["status"]["nextScheduleTime"]) - 36 * 3600

    now = int(time.time())
    assert start_of_interval(now - 3600) == now - 3600
    assert now <= start_of_interval(now + 86400) <= time.time()


def test_whether_when_is_met(defrag, cluster):
    flags = ["--detailed-exitcode", *cluster.flags]
    met = {"when": {"freeSpaceAbove": "1Mi"}, "rule": {"all": True}}
    assert plan(defrag, policy(**met), *flags, expect=5).says("would create a run now", "m2")
    assert plan(defrag, policy(when={"freeSpaceAbove": "1Gi"}), *flags).says("no member meets")
    recent = {"lastRunTime": stamp(time.time())}
    assert plan(defrag, policy(recent, **met), *flags).says("too soon", "rests until")
    assert cluster.defragmented() == []


def test_several_policies_are_ambiguous(defrag):
    manifest = "\n---\n".join([policy(schedule="@daily")] * 2)
    assert plan(defrag, manifest, expect=2).says("stdin:3: a second", "line 1")


def test_a_misspelled_kind_is_quoted(defrag):
    manifest = "# A run.\nkind: etcddefrag\n"
    assert plan(defrag, manifest, expect=2).says('The kind in line 2 is "etcddefrag"')


@pytest.mark.parametrize("name", ["nightly", "on-demand", "weekly", "window"])
def test_each_example_policy_can_be_tried(defrag, idle_cluster, name):
    assert defrag("plan", "-f", EXAMPLES / f"policy-{name}.yaml", *idle_cluster.flags).says(
        "the policy would")


@pytest.mark.parametrize("variable, warned", [("ETCDCTL", True), ("ETCD_DEFRAG", False)])
def test_a_name_that_is_left_to_etcdctls_variables(defrag, idle_cluster, variable, warned):
    run = defrag("plan", "-f", "-", input=RUN,
                 env={f"{variable}_ENDPOINTS": idle_cluster.endpoints})
    assert run.says("taking main to be the cluster that the ETCDCTL_ variables") == warned
