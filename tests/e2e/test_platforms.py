"""What is particular to each distribution, on an imitation of its control plane."""

import dataclasses
import os
import socket
import subprocess

import pytest

from e2e.common import BRIEFLY, QUOTA, assert_writable, commands, untouched
from harness import MIB, etcd_version, fill_until_nospace, fragment, wait_for
from harness.network import NODE_ADDRESSES, own_network
from harness.platforms import PLATFORMS

pytestmark = pytest.mark.one_transport

SWEEP = ("run", "--all", "--wait-between-defrags=0")
AS_IN_A_POD = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@pytest.fixture
def node(defrag, pki, cleanup, tmp_path):
    """Lays out a platform's files, and returns its cluster, not yet started."""
    def imitate(platform, size=3, **options):
        platform = PLATFORMS.get(platform, platform)
        platform.lay_out(tmp_path, pki)
        return cleanup.enter_context(platform.cluster(pki, size, **options))

    cleanup.enter_context(own_network())
    defrag.env.pop("ETCD_DEFRAG_TRANSPORT", None)
    defrag.env["ETCD_DEFRAG_HOST_ROOT"] = str(tmp_path)
    return imitate


def quotas(run):
    return {member["name"]: member.get("quota") for member in run.json["members"]}


def test_kops_is_swept_although_its_names_do_not_resolve(node, defrag):
    cluster = node("kops").start()
    fragment(cluster)
    defrag(*SWEEP, *BRIEFLY)
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]
    defrag(*SWEEP, *BRIEFLY, "--local")
    assert cluster.defragmented()[3:] == ["m1"]


def test_kops_advice_works_where_a_peers_address_cannot_be_found(node, defrag):
    cluster = node("kops")
    hidden = cluster[2].peer_url = cluster[2].peer_url.replace(":2380", ":2390")
    cluster[2].flags.update({"listen-peer-urls": hidden, "initial-advertise-peer-urls": hidden})
    with untouched(cluster.start()):
        run = defrag(*SWEEP, *BRIEFLY, expect=3)
    assert run.says("m3", "--preset=kops --endpoints=", "--local") and not run.says("port-forward")
    defrag("status", "--preset=kops",
           "--endpoints=" + ",".join(f"{address}:4001" for address in NODE_ADDRESSES))


def test_kops_takes_no_stranger_on_its_ports_for_a_member(node, etcd, cleanup, defrag):
    cluster = node("kops", 1).start()
    stranger = etcd(1, start=False)
    stranger[0].flags["listen-client-urls"] += f",http://{NODE_ADDRESSES[1]}:4001"
    stranger.start()
    listener = cleanup.enter_context(socket.create_server((NODE_ADDRESSES[1], 2380)))
    cleanup.enter_context(socket.create_connection(listener.getsockname()))
    with untouched(stranger):
        assert defrag(*SWEEP, "--min-available=0", "-v").says(f"{NODE_ADDRESSES[1]}:4001")
    assert cluster.defragmented() == ["m1"]


@pytest.mark.smoke
@pytest.mark.since(3, 5)
def test_the_rescue_that_status_advises_works_on_k3s(node, defrag):
    cluster = node("k3s", quota=QUOTA).start()
    fill_until_nospace(cluster, history=True)
    [command] = commands(defrag("status", expect=4))
    run = defrag(*command)
    assert_writable(cluster)
    assert run.output.count("tells its quota") == (etcd_version() < (3, 6))


@pytest.mark.smoke
@pytest.mark.since(3, 5)
def test_a_quota_that_is_told_or_given_beats_the_local_members(node, defrag):
    cluster = node("rke2", quota=QUOTA)
    cluster[1].flags["quota-backend-bytes"] = 2 * QUOTA
    cluster.start()
    told = etcd_version() >= (3, 6)
    run = defrag("status", "-ojson")
    assert quotas(run) == {"m1": QUOTA, "m2": 2 * QUOTA if told else QUOTA, "m3": QUOTA}
    assert ("tells its quota" in str(run.json.get("warnings"))) != told
    run = defrag("status", "-ojson", "--etcd-storage-quota-bytes=99Mi")
    assert quotas(run)["m1"] == QUOTA and quotas(run)["m3"] == (QUOTA if told else 99 * MIB)
    assert not run.says("tells its quota")


@pytest.mark.since(3, 5)
@pytest.mark.parametrize("preset, loopback", [
    ("k3s", "127.0.0.1"), ("k3s", "[::1]"), ("rke2", "[::1]"), ("talos", "127.0.0.1"),
    ("openshift", "127.0.0.1")])
def test_local_sees_its_peers_on_the_presets_metrics_port(node, defrag, preset, loopback):
    if loopback == "[::1]" and not socket.has_dualstack_ipv6():
        pytest.skip("needs IPv6")
    cluster = node(preset, loopback=loopback).start()
    cluster.move_leader(cluster[1])
    defrag(*SWEEP, "--local", "--wait=10s")
    assert cluster.defragmented() == ["m1"]
    cluster[2].kill()
    wait_for(lambda: cluster[0].client.metric("etcd_network_active_peers") == 1, "m3 to be missed")
    assert defrag(*SWEEP, "--local", "--wait=0s", expect=3).says("m3", "no connection")


@pytest.mark.since(3, 5)
def test_the_local_metrics_are_not_taken_for_another_members(node, defrag, cleanup):
    """Only the metrics could show whether m2's peers are up, and those at hand are m1's."""
    node("k3s").start()
    subprocess.run(["nft", "add table inet test; add chain inet test out { type filter hook output "
                    f"priority 0; }}; add rule inet test out ip daddr != {NODE_ADDRESSES[1]} "
                    "tcp dport 2379 reject"], check=True)
    cleanup.callback(subprocess.run, ["nft", "delete table inet test"], check=True)
    run = defrag(*SWEEP, "--local", "--preset=k3s", f"--endpoints={NODE_ADDRESSES[1]}", "--wait=0s",
                 expect=3)
    assert run.says("metrics")


@pytest.mark.since(3, 5)
@pytest.mark.parametrize("preset", ["talos", "openshift"])
def test_a_backup_from_a_peer_is_seen(node, defrag, preset):
    cluster = node(preset).start()
    fragment(cluster)
    with cluster[2].backup(), untouched(cluster):
        run = defrag(*SWEEP, "--member=m3", "--wait=0s", "--defrag-timeout=5s", expect=3)
    assert run.concludes("m3", "snapshot") and not run.says("tells its quota")


def test_openshift_before_4_17_is_found_and_its_own_defragmenter_is_named(node, defrag):
    newer = PLATFORMS["openshift"]
    node(dataclasses.replace(newer, metrics=None, files=(
        "configmaps/etcd-serving-ca/ca-bundle.crt", *newer.files[1:]))).start()
    assert defrag("status", "--local").says("m1", "etcd-serving-ca", "etcd-disable-defrag")


@pytest.mark.parametrize("preset, store", [("microk8s", "dqlite"), ("k3s", "SQLite")])
def test_a_platform_that_usually_has_no_etcd_says_so(node, defrag, preset, store):
    node(preset)
    assert defrag("status", expect=1).says(store)
    assert not defrag("status", f"--preset={preset}", "--endpoints=:1", expect=1).says(store)


@pytest.mark.parametrize("flags", [[], ["--preset=talos"]])
def test_talos_names_the_user_that_may_read_its_files(node, defrag, tmp_path, flags):
    node("talos")
    PLATFORMS["talos"].protect(tmp_path)
    run = defrag("status", *flags, under=AS_IN_A_POD, expect=2)
    assert run.says("permission denied", "runAsUser: 60") and not run.says("sudo")


def test_a_preset_checks_its_data_folder_and_only_warns_if_it_is_missing(node, defrag, tmp_path):
    cluster = node("kubeadm").start()
    assert defrag("plan", "--all").says("free disk is not checked")
    (tmp_path / "var/lib/etcd").rename(tmp_path / "empty")
    (tmp_path / "var/lib/etcd").symlink_to(cluster[0].flags["data-dir"])
    (tmp_path / "var/lib/etcd/member/snap/db.tmp.1").write_bytes(bytes(MIB))
    run = defrag("plan", "--all")
    assert run.says("left 1.0 MiB in member/snap/db.tmp.* of m1") and not run.says("not checked")


@pytest.mark.parametrize("trait", ["a separate log", "another owner"])
def test_a_presets_folder_is_checked_whatever_it_shows(node, defrag, tmp_path, trait):
    cluster = node("kubeadm")
    folder = cluster[0].flags["data-dir"] = tmp_path / "var/lib/etcd"
    if trait == "a separate log":
        cluster[0].flags["wal-dir"] = cluster.folder / "wal"
    else:
        os.chown(folder, 997, 997)
        folder.chmod(0o700)
    fragment(cluster.start())
    assert not defrag(*SWEEP, "--member=m1", under=AS_IN_A_POD).says("not checked")

    # The tool sees the same folder on a disk of 64 KiB.
    script = ('mount -t tmpfs -o size=64k,mode=$(stat -c %a "$0"),uid=$(stat -c %u "$0") none "$0";'
              'mkdir -p "$0/member/snap"; touch "$0/member/snap/db"; exec "$@"')
    cramped = ["unshare", "--mount", "sh", "-ec", script, folder, *AS_IN_A_POD]
    assert defrag(*SWEEP, under=cramped, expect=3).concludes("the disk of m1 has 64.0 KiB free")
    defrag(*SWEEP, "--member=m2", under=cramped)
    assert cluster.defragmented() == ["m1", "m2"]
