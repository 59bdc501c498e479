"""Only the runner's own flags and variables set hooks, and only for its own cluster."""

import json

import pytest

from e2e.hooks import Hooks, around

from .space import ALL, RUNS, state

pytestmark = pytest.mark.xdist_group("kube")

ALONE = {"rule": ALL, "minAvailable": 0}
NAMES = ["beforeMember", "before-member", "afterMember", "after-member"]


@pytest.mark.parametrize("as_variables", [False, True], ids=["flags", "variables"])
def test_reconcile_runs_hooks_only_for_the_cluster_of_its_flags(defrag, space, single, etcd,
                                                                tmp_path, as_variables):
    hooks, own, other = Hooks(tmp_path), etcd(1), single("other")
    flags = hooks.flags(f"echo $DEFRAG_MEMBER_URL >{hooks.path('url')}")
    variables = dict(zip(["ETCD_DEFRAG_BEFORE_MEMBER", "ETCD_DEFRAG_AFTER_MEMBER"],
                         (flag.partition("=")[2] for flag in flags)))
    space.run("ours", "own", **ALONE)
    space.run("theirs", "other", **ALONE)
    space.run("deferred", "other", rule=ALL)
    defrag(*space.reconcile("--cluster-name=own", *own.flags, *([] if as_variables else flags)),
           env=variables if as_variables else {}, expect=None)
    assert own.defragmented() == other.defragmented() == ["m1"]
    assert hooks.calls == around("m1") and hooks.read("url").strip() == own[0].url
    assert str(tmp_path) not in json.dumps([space.get(RUNS, "theirs"), space.get(RUNS, "deferred")])


def test_reconcile_says_when_its_hooks_have_no_cluster(defrag, space, single, tmp_path):
    hooks, cluster = Hooks(tmp_path), single()
    space.run("once", **ALONE)
    assert defrag(*space.reconcile(*hooks.flags())).says("hooks are not run", "--cluster-name")
    assert hooks.calls == [] and cluster.defragmented() == ["m1"]


def test_no_secret_or_annotation_sets_a_hook(defrag, space, etcd, tmp_path):
    cluster = etcd(1)
    settings = dict.fromkeys(NAMES, f"touch {tmp_path}/ran")
    space.secret("main", {"endpoints": cluster.endpoints, **settings})
    annotations = {f"etcd-defrag/{name}": value for name, value in settings.items()}
    space.run("once", metadata={"annotations": annotations}, **ALONE)
    defrag(*space.reconcile())
    assert state(space.get(RUNS, "once"))[0] == "Complete"
    defrag(*space.record("--cluster-name=main", "--all", "--min-available=0"))
    assert cluster.defragmented() == ["m1", "m1"] and not (tmp_path / "ran").exists()
