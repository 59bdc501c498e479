"""Clusters whose gateway is missing or useless are reached by gRPC, without being asked."""

import pytest

from e2e.common import QUOTA, SWEEP, assert_writable, fill_with_free_pages
from harness import etcd_version, fragment, wait_for
from harness.pki import LOOPBACK

pytestmark = [pytest.mark.smoke, pytest.mark.one_transport]

AUTO = "--transport=auto"


def split(etcd, size, **options):
    cluster = etcd(size, start=False, **options)
    for member in cluster:
        member.split_ports()
    return cluster.start()


def restart_unseen(member, flags):
    """With these flags the tests' own client cannot reach it, so go by its log."""
    starts = member.logged("serving client traffic")
    member.kill()
    member.flags.update(flags)
    member.launch()
    wait_for(lambda: member.logged("serving client traffic") != starts, f"{member} to serve")


def assert_only_grpc_works(cluster, defrag, *flags):
    sweep = [*SWEEP, "--min-available=0", *cluster.flags, *flags]
    assert defrag(*sweep, "--transport=gateway", expect=1).says("--transport=")
    assert cluster.defragmented() == []
    defrag(*sweep, AUTO)
    assert sorted(cluster.defragmented()) == [member.name for member in cluster]


@pytest.mark.since(3, 5)
@pytest.mark.parametrize("secure", [False, True], ids=["plain", "mutual TLS"])
def test_a_client_url_that_serves_only_grpc(etcd, pki, defrag, secure):
    assert_only_grpc_works(split(etcd, 3, tls=pki if secure else None, mutual=secure), defrag)


@pytest.mark.since(3, 5)
def test_the_transport_is_chosen_for_each_member(etcd, defrag):
    cluster = etcd(3, start=False)
    cluster[1].split_ports()
    defrag(*SWEEP, AUTO, f"--endpoints={cluster.start()[0].url}")
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


def test_a_gateway_that_is_switched_off(etcd, defrag):
    cluster = etcd(1)
    restart_unseen(cluster[0], {"enable-grpc-gateway": "false"})
    assert_only_grpc_works(cluster, defrag)


def test_a_server_certificate_without_client_auth(etcd, pki, defrag):
    cluster = etcd(1, tls=pki, mutual=True)
    identity = pki.issue(hosts=LOOPBACK, client_auth=False)
    restart_unseen(cluster[0], {"cert-file": identity.cert, "key-file": identity.key})
    assert_only_grpc_works(cluster, defrag)


def test_a_certificate_user(etcd, pki, defrag):
    cluster = etcd(3, tls=pki, mutual=True)
    cluster.enable_auth("unused")
    assert_only_grpc_works(cluster, defrag, *pki.issue("root").flags)


@pytest.mark.since(3, 5)
def test_an_unknown_quota_is_said_and_never_assumed(etcd, defrag):
    if etcd_version() >= (3, 6):
        pytest.skip("from 3.6 Status has the quota")
    cluster = split(etcd, 3, quota=QUOTA)
    fragment(cluster)
    flag = "--etcd-storage-quota-bytes"
    rule = ["--quota-usage-above=10%", "--min-reclaim=1Mi"]
    assert defrag("status", AUTO, *cluster.flags).says("unknown", flag)
    assert defrag("run", AUTO, *rule, *cluster.flags, expect=None).says(flag)
    assert cluster.defragmented() == []

    fill_with_free_pages(cluster)
    assert defrag("run", AUTO, *cluster.flags, expect=None).says(flag)
    assert cluster.client.alarms()
    defrag("run", AUTO, f"{flag}={QUOTA}", *cluster.flags)
    assert_writable(cluster)


@pytest.mark.parametrize("quota, due", [(QUOTA, True), (0, False), (-1, False)],
                         ids=["given", "default", "none"])
def test_the_servers_quota_beats_the_flag(etcd, defrag, quota, due):
    cluster = etcd(1, quota=quota)
    fragment(cluster)
    defrag("plan", "--min-available=0", "--quota-usage-above=10%", "--min-reclaim=1Mi",
           f"--etcd-storage-quota-bytes={'1Gi' if due else '8Mi'}", "--detailed-exitcode",
           *cluster.flags, expect=5 if due else 0)
