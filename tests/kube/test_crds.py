"""The CRDs and `plan -f` admit the same objects."""

import json

import pytest

from .apiserver import API_VERSION, ApiError
from .space import KINDS, POLICIES, RUNS

pytestmark = pytest.mark.xdist_group("kube")

MAIN = {"clusterRef": {"name": "main"}}
DAILY = {**MAIN, "schedule": "@daily"}
WHEN = {**MAIN, "when": {"freeSpaceAbove": "1Gi"}}


def rule(**fields):
    return {**MAIN, "rule": fields}


CASES = [
    (RUNS, MAIN, True),
    (RUNS, {}, False),
    (RUNS, {"clusterRef": {}}, False),
    (RUNS, {"clusterRef": {"name": ""}}, False),
    (RUNS, {"clusterRef": {"name": "x" * 254}}, False),
    (RUNS, {**MAIN, "rule": None}, True),
    (RUNS, {**MAIN, "rule": "all"}, False),
    (RUNS, {**MAIN, "minAvailable": 0, "compaction": True, "ttlSecondsAfterFinished": 0}, True),
    (RUNS, {**MAIN, "minAvailable": -1}, False),
    (RUNS, {**MAIN, "ttlSecondsAfterFinished": 1 << 31}, False),
    (RUNS, {**MAIN, "compaction": "true"}, False),
    (RUNS, {**MAIN, "schedule": "@daily"}, False),
    *[(RUNS, {**MAIN, "members": names}, True) for names in (["m1"], ["m1", "m2"], ["m1"] * 32)],
    *[(RUNS, {**MAIN, "members": names}, False)
      for names in ([], "m1", [""], [1], ["m1,m2"], ["m 1"], ["m1"] * 33, ["x" * 256])],
    *[(RUNS, {**MAIN, "keepRevisions": count}, count in (0, 1 << 40))
      for count in (0, 1 << 40, -1, "5", 1.5)],
    *[(RUNS, {**MAIN, field: text}, text in ("500ms", "1h30m"))
      for field in ("maxPause", "deadline")
      for text in ("500ms", "1h30m", "0s", "-1s", "1d", "30", 30, "90000h")],
    (POLICIES, {**DAILY, "members": ["m1"], "template": {"spec": {"deadline": "1h"}}}, True),
    (POLICIES, {**DAILY, "deadline": "1h", "template": {"spec": {"deadline": "1h"}}}, False),
    (RUNS, rule(), True),
    (RUNS, rule(all=True), True),
    (RUNS, rule(all=True, quotaUsageAbove="80%"), False),
    (RUNS, rule(all=False, freeSpaceAbove="1Mi"), True),
    *[(RUNS, rule(freeSpaceAbove=size), True)
      for size in (1, 1 << 53 | 1, "300Mi", ".25Gi", "3e8", "+4k", "7Ei", "500m")],
    *[(RUNS, rule(freeSpaceAbove=size), False)
      for size in (0, -5, 2.5, 1 << 63, True, "", "0Gi", "-1Mi", "300MB", "300K", "3 Mi", "Gi",
                   "8Ei", "1e19")],
    *[(RUNS, rule(quotaUsageAbove=share), share in ("1%", "100%"))
      for share in ("1%", "100%", "0%", "101%", "75", 75, "7.5%")],
    (RUNS, rule(minReclaim="1Mi"), False),
    (RUNS, rule(quotaUsageAbove="80%", minReclaim="200Mi"), True),
    (RUNS, rule(quotaUsageAbove="80%", minReclaim="201Mi"), False),
    (RUNS, rule(quotaUsageAbove="80%", minReclaim=1 << 30, freeSpaceAbove="1Gi"), True),
    (RUNS, rule(quotaUsageAbove="80%", minReclaim=1 << 30 | 1, freeSpaceAbove="1Gi"), False),
    (POLICIES, MAIN, False),
    (POLICIES, DAILY, True),
    (POLICIES, WHEN, True),
    (POLICIES, {**DAILY, **WHEN, "minInterval": "1h"}, True),
    (POLICIES, {"schedule": "@daily"}, False),
    (POLICIES, {**MAIN, "when": {}}, False),
    (POLICIES, {**MAIN, "when": {"freeSpaceAbove": 0}}, False),
    (POLICIES, {**MAIN, "when": {"quotaUsageAbove": "90%"}}, True),
    *[(POLICIES, {**MAIN, "schedule": text}, True)
      for text in ("*/5 1-4 ? jan,JUL 7", " 0 3 * * * ", "@every 90m")],
    *[(POLICIES, {**MAIN, "schedule": text}, False)
      for text in ("", "daily", "0 0 3 * * *", "TZ=UTC 0 3 * *", "CRON_TZ=UTC @daily")],
    *[(POLICIES, {**WHEN, "minInterval": text}, text in ("1s", "1h30m"))
      for text in ("1s", "1h30m", "999ms", "1d", "-1h", 60, "90000h")],
    (POLICIES, {**DAILY, "concurrencyPolicy": "Allow", "suspend": True, "historyLimit": 0}, True),
    (POLICIES, {**DAILY, "concurrencyPolicy": "Replace"}, False),
    (POLICIES, {**DAILY, "startingDeadlineSeconds": -1}, False),
    (POLICIES, {"schedule": "@daily", "template": {"spec": rule(all=True)}}, True),
    (POLICIES, {**DAILY, "template": {"spec": {"rule": {"minReclaim": "1Mi"}}}}, False),
    (POLICIES, {**DAILY, "template": {"spec": MAIN}}, False),
    (POLICIES, {**DAILY, "compaction": True, "template": {"spec": {"compaction": True}}}, False),
]


def admits(space, plural, manifest):
    path = space.path(plural) + "?dryRun=All&fieldValidation=Strict"
    try:
        space.server.call("POST", path, manifest)
    except ApiError as error:
        assert error.code in (400, 422), error
        return False
    return True


def test_the_crds_and_the_tool_agree(space, defrag, idle):
    disagreements = []
    for plural, spec, valid in CASES:
        manifest = json.dumps({"apiVersion": API_VERSION, "kind": KINDS[plural],
                               "metadata": {"name": "case"}, "spec": spec})
        ours = defrag("plan", "-f", "-", *idle.flags, input=manifest, expect=None).code != 2
        theirs = admits(space, plural, manifest)
        if not ours == theirs == valid:
            disagreements.append(f"{spec}: wanted {valid}, tool {ours}, CRD {theirs}")
    assert not disagreements, "\n".join(disagreements)


def test_a_run_cannot_be_moved_to_another_cluster(space):
    space.run("once")
    with pytest.raises(ApiError, match="another cluster"):
        space.patch(RUNS, "once", spec={"clusterRef": {"name": "other"}})


def test_kubectl_shows_and_explains_them(space, defrag, idle):
    space.run("once")
    space.create(POLICIES, "yearly", spec={"schedule": "@yearly", "template": {"spec": MAIN}})
    defrag(*space.reconcile())
    runs = space.server.kubectl("-n", space.name, "get", RUNS).splitlines()
    assert runs[1].split()[:5] == ["once", "main", "Complete", "0", "Complete"]
    policies = space.server.kubectl("-n", space.name, "get", POLICIES).splitlines()
    assert policies[1].split()[:4] == ["yearly", "main", "@yearly", "Scheduled"]
    assert "32Mi" in space.server.kubectl("explain", "etcddefrag.spec.rule.minReclaim")
