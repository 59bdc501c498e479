"""Finding the cluster of a known distribution, with no flags.

These use the distributions' fixed ports, so they skip where anything else listens there.
"""

import socket

import pytest

from e2e.common import QUOTA, assert_writable, commands, fill_with_free_pages
from harness import claim_port
from harness.platforms import PLATFORMS

pytestmark = pytest.mark.xdist_group("fixed ports")


@pytest.fixture
def etcd_on(etcd, cleanup):
    def start(port, size=1, **options):
        if not cleanup.enter_context(claim_port(port)):
            pytest.skip(f"something else listens on port {port}")
        cluster = etcd(size, port=port, start=False, **options)
        if socket.has_dualstack_ipv6():  # A preset may try both loopback addresses.
            cluster[0].flags["listen-client-urls"] += f",{cluster[0].scheme}://[::1]:{port}"
        return cluster.start()

    return start


@pytest.fixture
def node(defrag, pki, tmp_path):
    """Makes the tool's host look like a node of that distribution, and returns etcd's port."""
    def lay_out(preset):
        PLATFORMS[preset].lay_out(tmp_path, pki)
        return PLATFORMS[preset].port

    defrag.env["ETCD_DEFRAG_HOST_ROOT"] = str(tmp_path)
    return lay_out


# kops dials addresses that it finds in this machine's connections, so test_platforms.py has it.
@pytest.mark.parametrize("preset", [name for name in PLATFORMS if name != "kops"])
def test_each_preset_by_name_and_by_its_files(etcd_on, node, pki, defrag, preset):
    cluster = etcd_on(node(preset), tls=pki, mutual=True)
    assert defrag("status").says(preset, "m1")
    defrag("run", "--all", "--min-available=0", f"--preset={preset}")
    assert cluster.defragmented() == ["m1"]


@pytest.mark.parametrize("size", [1, 3])
def test_status_without_flags_prints_the_command_that_rescues(etcd_on, node, pki, defrag, size):
    cluster = etcd_on(node("kubeadm"), size, tls=pki, mutual=True, quota=QUOTA)
    fill_with_free_pages(cluster)
    command, = commands(defrag("status", expect=4))
    defrag(*command)
    assert_writable(cluster)


@pytest.mark.usefixtures("node")
def test_a_host_without_such_files_gets_the_default_endpoint(etcd_on, defrag):
    etcd_on(2379)
    assert defrag("status").says("m1")
    assert defrag("status", "--preset=k3s", expect=2).says("rancher/k3s")


def test_a_connection_flag_switches_detection_off_but_not_a_named_preset(etcd, node, pki, defrag):
    node("kubeadm")
    assert not defrag("status", *etcd(1).flags).says("kubeadm")
    elsewhere = etcd(1, tls=pki, mutual=True)
    defrag("status", "--preset=kubeadm", f"--endpoints={elsewhere.endpoints}")


def test_a_named_preset_beats_etcdctls_variables(etcd_on, etcd, node, pki, defrag):
    here, elsewhere = etcd_on(node("kubeadm"), tls=pki, mutual=True), etcd(1)
    defrag("run", "--all", "--min-available=0", "--preset=kubeadm",
           env={"ETCDCTL_ENDPOINTS": elsewhere.endpoints, "ETCDCTL_CACERT": "/nonexistent"})
    assert (here.defragmented(), elsewhere.defragmented()) == (["m1"], [])
