"""A saved plan, a manifest or a record never does more than its limits say."""

import json
import re

import pytest
import yaml

from e2e.common import QUOTA, fill_with_free_pages, untouched
from harness import MIB, fill, fill_until_nospace, fragment

from .apiserver import API_VERSION, EXAMPLES
from .space import ALL, POLICIES, RUNS, condition, state

pytestmark = pytest.mark.xdist_group("kube")

LIMITS = {"members": ["m2", "m3"], "keepRevisions": 20, "maxPause": "90s", "deadline": "2h"}


def manifest(**spec):
    return json.dumps({"apiVersion": API_VERSION, "kind": "EtcdDefrag",
                       "spec": {"clusterRef": {"name": "main"}, **spec}})


def saved(defrag, cluster, *flags, expect=0):
    return defrag("plan", "-o", "yaml", "--cluster-name=main", *flags, *cluster.flags,
                  expect=expect).stdout


def carry_out(defrag, text, *flags, command="run", **options):
    return defrag(command, "-f", "-", "-o", "json", *flags, input=text, **options)


def write_history(cluster, revisions):
    for _ in range(revisions):
        cluster.client.put("/counter", "x")


def shown_revision(plan):
    message = condition(yaml.safe_load(plan))["message"]
    return int(re.search(r"compact to revision (\d+)", message)[1])


@pytest.mark.parametrize("runner", ["run", "reconcile"])
def test_a_saved_plan_keeps_its_member_and_its_revision(defrag, space, main, runner):
    write_history(main, 30)
    plan = saved(defrag, main, "--all", "--member=m1", "--compaction", "--keep-revisions=20")
    revision = shown_revision(plan)
    write_history(main, 30)
    if runner == "run":
        status = carry_out(defrag, plan, *main.flags).json["status"]
    else:
        space.server.kubectl("-n", space.name, "apply", "-f", "-", input=plan)
        defrag(*space.reconcile())
        status = space.get(RUNS, "main")["status"]
    assert main.defragmented() == ["m1"] and status["compactedToRevision"] == revision
    assert main.client.get("/counter", revision=revision) == b"x"


def hand_to(runner, defrag, space, plan, cluster, *flags, succeeds=True):
    """Returns the run's status. kubectl create keeps nothing of the plan's own."""
    if runner == "run":
        return carry_out(defrag, plan, *flags, *cluster.flags,
                         expect=0 if succeeds else 2).json["status"]
    space.server.kubectl("-n", space.name, "create", "-f", "-", input=plan)
    defrag(*space.reconcile("--cluster-name=main", *flags, *cluster.flags),
           expect=0 if succeeds else 1)
    status = space.get(RUNS, "main")["status"]
    space.delete(RUNS, "main")
    return status


@pytest.mark.parametrize("runner", ["run", "reconcile"])
def test_a_plan_with_a_snapshot_compacts_only_after_it(defrag, space, etcd, tmp_path, runner):
    cluster, snapshot = etcd(1), f"--snapshot={tmp_path / 'the snapshots'}"
    (tmp_path / "the snapshots").mkdir()
    write_history(cluster, 5)
    plan = saved(defrag, cluster, "--compaction", "--keep-revisions=0", "--min-available=0",
                 snapshot)
    with untouched(cluster):
        for flags in ([], [f"--snapshot={tmp_path}"]):
            status = hand_to(runner, defrag, space, plan, cluster, *flags, succeeds=False)
            assert "lacks: `--snapshot`" in status["conditions"][0]["message"]
    status = hand_to(runner, defrag, space, plan, cluster, snapshot)
    assert status["compactedToRevision"] == shown_revision(plan)
    assert [str(each) for each in (tmp_path / "the snapshots").iterdir()] == [status["snapshot"]]


@pytest.mark.parametrize("runner", ["run", "reconcile"])
def test_a_plan_touches_no_other_cluster(defrag, space, etcd, runner):
    ours, other = etcd(1), etcd(1)
    for cluster in (ours, other):
        write_history(cluster, 5)
    plan = saved(defrag, ours, "--all", "--compaction", "--keep-revisions=0", "--min-available=0")
    with untouched(other):
        status = hand_to(runner, defrag, space, plan, other, succeeds=False)
    assert "another cluster" in status["conditions"][0]["message"]


@pytest.mark.parametrize("runner", ["run", "reconcile"])
def test_a_plan_sweeps_only_the_members_that_it_showed(defrag, space, cluster, runner):
    cluster[1].client.call("maintenance/defragment")
    two, none = (saved(defrag, cluster, f"--free-space-above={size}") for size in ("2Mi", "9Mi"))
    fragment(cluster, free=11 * MIB)
    with untouched(cluster):
        hand_to(runner, defrag, space, none, cluster)
    hand_to(runner, defrag, space, two, cluster)
    assert cluster.defragmented() == ["m2", "m3", "m1"]


def test_a_routine_plan_does_not_become_a_rescue(defrag, etcd):
    cluster = etcd(1, quota=QUOTA)
    plan = saved(defrag, cluster, "--all", "--min-available=0")
    fill_with_free_pages(cluster)
    with untouched(cluster):
        assert carry_out(defrag, plan, *cluster.flags, expect=4).says("Make a new plan")
        again = carry_out(defrag, plan, *cluster.flags, command="plan", expect=4).stdout
        carry_out(defrag, again, *cluster.flags, expect=None)


@pytest.mark.parametrize("flag", [
    "--compaction", "--min-available=1", "--lock=false", "--move-leader=false",
    "--allow-unsafe-version", "--disalarm-threshold=0.99", "--delete-events=*"])
def test_no_flag_goes_beyond_a_plan(defrag, idle_cluster, flag):
    run = carry_out(defrag, saved(defrag, idle_cluster), flag, *idle_cluster.flags, expect=2)
    assert run.says(f"beyond the plan, with: `{flag.partition('=')[0]}`")


def test_a_safeguard_may_be_added_but_not_dropped(defrag, idle_cluster, tmp_path):
    hook = "--before-member=curl -u admin:hunter2 balancer"
    carry_out(defrag, saved(defrag, idle_cluster), hook, f"--snapshot={tmp_path}",
              "--defrag-timeout=1h", *idle_cluster.flags)
    plan = saved(defrag, idle_cluster, hook)
    assert "hunter2" not in str(yaml.safe_load(plan)["metadata"])
    carry_out(defrag, plan, hook, *idle_cluster.flags)
    for flags in ([], ["--before-member=true"]):
        assert carry_out(defrag, plan, *flags, *idle_cluster.flags, expect=2).says(
            "lacks: `--before-member`")


def test_no_manifest_deletes_events_by_itself(defrag, idle_cluster):
    plan = saved(defrag, idle_cluster, "--compaction", "--delete-events=shop")
    assert carry_out(defrag, plan, *idle_cluster.flags, expect=2).says("lacks: `--delete-events=sh")
    for text in (manifest(), manifest(compaction=True, keepRevisions=5)):
        assert carry_out(defrag, text, "--delete-events=shop", *idle_cluster.flags, expect=2).says(
            "keeps no revisions")


def test_a_queued_run_is_no_plan(defrag, space, main):
    space.run("once", rule=ALL, members=["m2"])
    space.set_status(RUNS, "once", phase="Pending")
    carry_out(defrag, json.dumps(space.get(RUNS, "once")), *main.flags)
    assert main.defragmented() == ["m2"]


def test_a_plan_that_compacted_nothing_still_does_not(defrag, etcd):
    cluster = etcd(1)
    plan = saved(defrag, cluster, "--compaction", "--keep-revisions=10", "--min-available=0")
    write_history(cluster, 30)
    assert "compactedToRevision" not in carry_out(defrag, plan, *cluster.flags).json["status"]
    assert cluster.client.get("/counter", revision=2) == b"x"


def test_a_local_plan_stays_with_its_member(defrag, cluster):
    here, elsewhere = (f"--endpoints={cluster[index].url}" for index in (1, 2))
    plan = defrag("plan", "--all", "--local", "-o", "yaml", here).stdout
    assert carry_out(defrag, plan, here, expect=2).says("lacks: `--local=true`")
    carry_out(defrag, plan, "--local", elsewhere)
    assert cluster.defragmented() == []
    carry_out(defrag, plan, "--local", here)
    assert cluster.defragmented() == ["m2"]


def test_a_plan_that_left_the_alarm_on_does_not_disarm(defrag, etcd):
    cluster = etcd(1, quota=QUOTA)
    fill_with_free_pages(cluster)
    plan = saved(defrag, cluster, "--auto-disalarm=false", "--min-available=0", expect=4)
    with untouched(cluster):
        carry_out(defrag, plan, *cluster.flags, expect=2)
    carry_out(defrag, plan, "--auto-disalarm=false", *cluster.flags, expect=4)
    assert cluster.defragmented() == ["m1"] and cluster.client.alarms()


@pytest.mark.parametrize("flag, same, other", [
    ("--disalarm-threshold=0.5", "--disalarm-threshold=50%", "--disalarm-threshold=0.6"),
    ("--move-leader=false", "--move-leader=no", "--move-leader"),
    ("--lock=false", "--lock=0", "--lock"),
    ("--wait-between-defrags=5m", "--wait-between-defrags=300s", "--wait-between-defrags=0"),
])
def test_a_flag_without_a_field_must_be_repeated(defrag, space, idle, flag, same, other):
    plan = saved(defrag, idle, flag)
    for flags in ([], [other]):
        assert carry_out(defrag, plan, *flags, *idle.flags, expect=2).says(f"lacks: `{flag}`")
    carry_out(defrag, plan, same, *idle.flags)
    space.server.kubectl("-n", space.name, "create", "-f", "-", input=plan)
    defrag(*space.reconcile(), expect=1)
    run = space.get(RUNS, "main")
    assert state(run) == ("Failed", "InvalidInput") and flag in condition(run)["message"]


@pytest.mark.parametrize("flag, field, value, warned", [
    ("--member=m3", "members", ["m3"], False),
    ("--keep-revisions=5", "keepRevisions", 20, True),
    ("--keep-revisions=50", "keepRevisions", 50, False),
    ("--max-pause=2m", "maxPause", "90s", True),
    ("--max-pause=1.5s", "maxPause", "1500ms", False),
    ("--deadline=3h", "deadline", "2h", True),
    ("--deadline=60s", "deadline", "1m", False),
])
def test_the_stricter_of_flag_and_field_counts(defrag, idle_cluster, flag, field, value, warned):
    run = carry_out(defrag, manifest(**LIMITS), flag, *idle_cluster.flags, command="plan")
    assert run.json["spec"] == {"clusterRef": {"name": "main"}, **LIMITS, field: value}
    assert run.says(f"{field} is stricter than {flag}") == warned


def test_nothing_widens_a_manifest_silently(defrag, idle_cluster):
    def plan(text, *flags, **options):
        return carry_out(defrag, text, *flags, *idle_cluster.flags, command="plan", **options)

    assert plan(manifest(**LIMITS), "--member=m1", expect=2).says("m1 is not among")
    for field in LIMITS:
        assert plan(manifest(**{field: None}), expect=2).says(f"spec.{field}: must be")
    assert plan(manifest(minAvailable=2), "--min-available=1").says("--min-available=1 replaces")
    assert plan(manifest(), "--compaction").says("--compaction goes beyond")
    assert plan(saved(defrag, idle_cluster), env={"ETCD_DEFRAG_COMPACTION": "1"}, expect=2).says(
        "beyond the plan, with: `--compaction`")


@pytest.mark.parametrize("part", ["metadata", "status"])
def test_a_plan_that_failed_is_refused(defrag, idle_cluster, part):
    plan = yaml.safe_load(saved(defrag, idle_cluster, "--member=nobody", expect=1))
    del plan[part]
    assert carry_out(defrag, json.dumps(plan), *idle_cluster.flags, expect=2).says("that failed")


@pytest.mark.parametrize("value", ["", "cluster=", "cluster=0 members= rescue=false", 7,
                                   "cluster=1 members=m1 rescue=false",
                                   "cluster=1 members= rescue=false more=1"])
def test_a_damaged_review_is_refused(defrag, idle_cluster, value):
    plan = yaml.safe_load(saved(defrag, idle_cluster))
    plan["metadata"]["annotations"]["etcd-defrag/reviewed"] = value
    assert carry_out(defrag, json.dumps(plan), *idle_cluster.flags, expect=2).says("/reviewed")


def test_advice_says_where_the_manifest_overrules_flags(defrag, etcd):
    cluster = etcd(1, quota=QUOTA)
    brief = manifest(rule=ALL, minAvailable=0, maxPause="1ms")
    assert carry_out(defrag, brief, *cluster.flags, expect=3).says("sets maxPause")
    fill_until_nospace(cluster, history=True)
    plan = saved(defrag, cluster, "--compaction", "--keep-revisions=1000", expect=4)
    assert carry_out(defrag, plan, *cluster.flags, expect=4).says("no further than revision 1.")


def test_a_tenants_advice_names_fields_and_nothing_of_the_reconciler(defrag, space, etcd, tmp_path):
    cluster = etcd(1, quota=QUOTA)
    space.register(cluster)
    own = ["--cluster-name=own", "--endpoints=127.0.0.1:1", f"--snapshot={tmp_path}",
           f"--host-root={tmp_path}", "--command-timeout=7s"]

    def advice(name, expect):
        space.run(name, rule=ALL)
        defrag(*space.reconcile(*own), expect=expect)
        status = space.get(RUNS, name)["status"]
        space.delete(RUNS, name)
        assert not re.search(f"{tmp_path}|--min-avail|--compaction|7s", json.dumps(status))
        return status["conditions"][0]["message"]

    assert "a run with spec.minAvailable: 0" in advice("small", 3)
    fill_until_nospace(cluster, history=True)
    assert "spec.compaction: true" in advice("full", None)
    space.run("mended", compaction=True, minAvailable=0)
    defrag(*space.reconcile(*own))
    assert not cluster.client.alarms()


def test_the_charts_advice_names_its_values(defrag, etcd):
    run = defrag("run", "--all", *etcd(1).flags, env={"ETCD_DEFRAG_ADVICE": "chart"}, expect=3)
    assert run.concludes("--min-available=0 in extraArgs") and not run.says("etcd-defrag run")


def test_a_record_has_the_limits_of_its_run(defrag, space, idle):
    defrag(*space.record("--cluster-name=main", "--member=m2,m3", "--compaction",
                         "--keep-revisions=20", "--max-pause=1m30s", "--deadline=2h"))
    [record] = space.all(RUNS)
    assert record["spec"] == {"clusterRef": {"name": "main"}, "compaction": True, **LIMITS}


def test_a_policy_hands_its_limits_to_its_runs(defrag, space, main):
    space.policy("care", when={"freeSpaceAbove": "1Mi"}, rule=ALL, template={"spec": LIMITS})
    defrag(*space.reconcile())
    [run] = space.all(RUNS)
    assert run["spec"] == {"clusterRef": {"name": "main"}, "rule": ALL, **LIMITS}
    assert run["metadata"]["annotations"]["etcd-defrag/limits"].split(",") == list(LIMITS)
    assert main.defragmented() == ["m2", "m3"]


def test_reconcile_keeps_to_a_runs_pause_and_deadline(defrag, space, single):
    cluster = single()
    space.run("brief", rule=ALL, minAvailable=0, maxPause="1ms", deadline="2s")
    defrag.start(*space.reconcile("--watch"))
    message = condition(space.wait("brief", "Failed", "DeadlineExceeded"))["message"]
    assert "deadline of 2" in message and "spec.maxPause" in message
    assert cluster.defragmented() == []


def test_the_on_demand_example_frees_history_before_the_cluster_is_full(defrag, space, etcd):
    cluster = etcd(1, quota=48 * MIB)
    while cluster[0].db_size() < 41 * MIB:
        fill(cluster, MIB)
    space.register(cluster)
    example = yaml.safe_load((EXAMPLES / "policy-on-demand.yaml").read_text())
    space.create(POLICIES, "care", spec=example["spec"])
    defrag(*space.reconcile())
    assert cluster[0].db_size() < 8 * MIB and not cluster.client.alarms()


def test_a_policy_that_lost_a_limit_creates_no_run(defrag, space, idle):
    space.policy("care", metadata={"annotations": {"etcd-defrag/limits": "members"}},
                 schedule="@every 1s")
    defrag(*space.reconcile(), expect=None)
    assert condition(space.get(POLICIES, "care"))["reason"] == "InvalidInput"
    assert space.all(RUNS) == []


def test_json_tells_a_nearly_full_cluster_from_an_empty_one(defrag, etcd):
    def shown(command):
        run = defrag(command, "-o", "json", *cluster.flags)
        member, warnings = run.members["m1"], run.json["status"].get("warnings", [])
        return (member["quota"], round(member["dbSizeInUse"] / member["quota"], 1),
                any("of its quota" in warning for warning in warnings))

    cluster = etcd(1, quota=4 * QUOTA)
    assert shown("plan") == shown("run") == (4 * QUOTA, 0.0, False)
    # Writes leave an unknown number of free pages, so the quota is fitted to the file afterwards.
    fill(cluster, QUOTA)
    cluster.client.call("maintenance/defragment")
    quota = cluster[0].flags["quota-backend-bytes"] = int(cluster[0].db_size() / 0.82)
    cluster[0].restart()
    assert shown("plan") == shown("run") == (quota, 0.8, True)
