"""The plans that released versions saved do what they showed, on the cluster that they showed."""

import pytest
import yaml

from e2e.common import IN_ORDER, QUOTA, untouched
from harness import fill_until_nospace, fragment
from kube.space import RUNS, Space, state

from .common import FOLDERS, released

pytestmark = pytest.mark.xdist_group("compat-kube")
each_version = pytest.mark.parametrize("version", FOLDERS)


def made_for(cluster, text):
    """With the IDs of this cluster, which etcd derives from its ports."""
    status = yaml.safe_load(text)["status"]
    ids = {member.name: member.hex_id for member in cluster}
    for row in status["members"]:
        text = text.replace(row["id"], ids[row["name"]])
    ours = f"{int(cluster.client.status()['header']['cluster_id']):x}"
    return text.replace(status.get("clusterID", ours), ours)


def plan(cluster, name, version):
    return made_for(cluster, released(f"plans/{name}.yaml", version))


def carry_out(defrag, cluster, text, *flags, expect=0):
    return defrag("run", "-f", "-", "-ojson", *flags, *cluster.flags, input=text, expect=expect)


def write_history(cluster):
    for _ in range(60):
        cluster.client.put("/counter", "x")


@pytest.mark.parametrize("version, name", [("0.1", "plan.yaml"), ("0.2", "plans/sweep.yaml")])
def test_a_sweep(defrag, cluster, version, name):
    text = made_for(cluster, released(name, version))
    assert carry_out(defrag, cluster, text).json["spec"] == yaml.safe_load(text)["spec"]
    assert cluster.defragmented() == IN_ORDER


@each_version
def test_its_cluster_its_member_and_its_revision(defrag, cluster, version):
    write_history(cluster)
    with untouched(cluster):
        foreign = released("plans/one-member.yaml", version)
        assert carry_out(defrag, cluster, foreign, expect=2).says("another cluster")
    run = carry_out(defrag, cluster, plan(cluster, "one-member", version))
    assert cluster.defragmented() == ["m2"] and run.json["status"]["compactedToRevision"] == 44


@each_version
def test_nothing_to_do_stays_so(defrag, cluster, server, version):
    text, space = plan(cluster, "nothing", version), Space(server)
    fragment(cluster, free=10 * 2 ** 20)
    space.register(cluster)
    server.kubectl("-n", space.name, "apply", "-f", "-", input=text)
    with untouched(cluster):
        carry_out(defrag, cluster, text)
        defrag(*space.reconcile())
    assert state(space.get(RUNS, "main")) == ("Complete", "Complete")


@each_version
def test_a_rescue(defrag, etcd, version):
    cluster = etcd(1, quota=QUOTA)
    fill_until_nospace(cluster, history=True)
    carry_out(defrag, cluster, plan(cluster, "rescue", version))
    assert cluster.defragmented() == ["m1"] and not cluster.client.alarms()


def test_a_snapshot_that_only_its_message_shows(defrag, cluster, tmp_path):
    write_history(cluster)
    text = plan(cluster, "snapshot", "0.2")
    with untouched(cluster):
        assert carry_out(defrag, cluster, text, expect=2).says("lacks: `--snapshot`")
    status = carry_out(defrag, cluster, text, f"--snapshot={tmp_path}").json["status"]
    assert status["compactedToRevision"] == 44 and status["snapshot"].startswith(str(tmp_path))


def test_its_flags_and_hooks(defrag, cluster):
    text = plan(cluster, "flags", "0.2")
    assert carry_out(defrag, cluster, text, expect=2).says("`--move-leader=false --before-member`")
    carry_out(defrag, cluster, text, "--move-leader=false", "--before-member=true",
              "--allow-unsafe-version")
    assert cluster.defragmented() == IN_ORDER
