"""The runs and policies that the released version stored, under today's CRDs and reconciler."""

import re
import time

import pytest
import yaml

from kube.space import KINDS, POLICIES, RUNS, Space, condition, seconds, stamp, state

from .common import FOLDERS, released

pytestmark = [pytest.mark.xdist_group("compat-kube"), pytest.mark.parametrize("version", FOLDERS)]

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
STORED_IN = "test-1"
PLURALS = {kind: plural for plural, kind in KINDS.items()}


def stored_objects(version, namespace=STORED_IN):
    """As if they had been written in this namespace a minute ago, so that no deadline has passed.

    A run's annotation names its reconciler's Lease by namespace. A reconciler that may not read
    that Lease cannot tell whether the other is alive, and leaves the run alone.
    """
    text = released("objects.yaml", version).replace(STORED_IN, namespace)
    shift = time.time() - 60 - seconds(re.search(TIME, text)[0])
    return list(yaml.safe_load_all(re.sub(TIME, lambda at: stamp(seconds(at[0]) + shift), text)))


def restore(space, objects):
    uids = {}
    for item in objects:
        plural, name = PLURALS[item["kind"]], item["metadata"]["name"]
        metadata = {key: value for key, value in item["metadata"].items()
                    if key in ("labels", "annotations", "ownerReferences")}
        for owner in metadata.get("ownerReferences", []):
            owner["uid"] = uids[owner["name"]]
        uids[name] = space.create(plural, name, metadata, spec=item["spec"])["metadata"]["uid"]
        kept = space.set_status(plural, name, **item["status"])
        assert (kept["spec"], kept["status"]) == (item["spec"], item["status"])


@pytest.fixture
def space(server):
    return Space(server)


def test_the_reconciler_carries_on_from_them(defrag, space, cluster, version):
    objects = stored_objects(version, space.name)
    runs = {item["metadata"]["name"]: item for item in objects if item["kind"] == KINDS[RUNS]}
    space.register(cluster)
    restore(space, objects)
    defrag(*space.reconcile())

    assert state(space.get(RUNS, "half-done")) == ("Complete", "Complete")
    assert cluster.defragmented() == ["m3", "m1"]
    # m2 is still fragmented, so only the stored lastRunTime keeps on-demand from a new run.
    assert set(space.names(RUNS)) == set(runs)
    for name in set(runs) - {"half-done"}:
        assert space.get(RUNS, name)["status"] == runs[name]["status"]
    assert condition(space.get(POLICIES, "on-demand"))["reason"] == "Resting"
    assert condition(space.get(POLICIES, "yearly"))["reason"] == "Scheduled"

    [record] = [name for name in runs if name.startswith("main-")]
    defrag(*space.record("--cluster-name=main", "--ttl=1s"))
    assert set(runs) - set(space.names(RUNS)) == {record}


def test_each_is_still_a_manifest(defrag, idle_cluster, version):
    for item in stored_objects(version):
        flags = item["metadata"].get("annotations", {}).get("etcd-defrag/flags", "").split()
        run = defrag("plan", "-f", "-", "-o", "json", *flags, *idle_cluster.flags,
                     input=yaml.dump(item))
        assert run.json["spec"] == item["spec"]
