"""TLS, and errors that name the real cause."""

import datetime
import os

import pytest

from e2e.common import SWEEP
from harness import Cluster, Pki

pytestmark = pytest.mark.xdist_group("tls")


@pytest.fixture(scope="module")
def secured(pki):
    with Cluster(1, tls=pki, mutual=True) as cluster:
        yield cluster.start()


def serving(etcd, pki, identity):
    """One member with a certificate that even its own gateway does not check."""
    cluster = etcd(1, tls=pki, start=False)
    cluster[0].flags.update({"cert-file": identity.cert, "key-file": identity.key})
    return cluster.start()


@pytest.mark.smoke
@pytest.mark.parametrize("mutual", [False, True], ids=["server only", "mutual"])
def test_a_sweep(etcd, pki, defrag, mutual):
    cluster = etcd(3, tls=pki, mutual=mutual)
    defrag(*SWEEP, f"--endpoints=127.0.0.1:{cluster[0].port}", *cluster.tls_flags)
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


def test_etcdctls_variables(secured, pki, defrag):
    defrag("status", env={"ETCDCTL_ENDPOINTS": secured.endpoints, "ETCDCTL_CACERT": str(pki.ca),
                          "ETCDCTL_CERT": str(pki.client.cert), "ETCDCTL_KEY": str(pki.client.key)})


def test_http_to_a_tls_port(secured, defrag):
    run = defrag("status", f"--endpoints=http://127.0.0.1:{secured[0].port}", expect=1)
    assert run.says("TLS", "https://")


def test_https_to_a_plain_port(etcd, pki, defrag):
    run = defrag("status", f"--endpoints=https://127.0.0.1:{etcd(1)[0].port}",
                 f"--cacert={pki.ca}", expect=1)
    assert run.says("TLS", "http://")


def test_an_unknown_authority(secured, pki, defrag):
    reach = ["status", f"--endpoints={secured.endpoints}", *pki.client.flags]
    assert defrag(*reach, expect=1).says("--cacert")
    assert defrag(*reach, f"--cacert={Pki().ca}", expect=1).says("--cacert", "test authority")
    defrag(*reach, "--insecure-skip-tls-verify")


def test_a_wrong_name_lists_the_right_ones(etcd, pki, defrag):
    cluster = serving(etcd, pki, pki.issue(hosts=["etcd.invalid", "other.invalid", "192.0.2.7"]))
    run = defrag("status", *cluster.flags, expect=1)
    assert run.says("etcd.invalid", "other.invalid", "192.0.2.7", "--tls-server-name")
    defrag("status", "--tls-server-name=wrong.invalid", *cluster.flags, expect=1)
    defrag(*SWEEP, "--min-available=0", "--tls-server-name=etcd.invalid", *cluster.flags)
    assert cluster.defragmented() == ["m1"]


def test_an_expired_server_certificate_gives_the_date(etcd, pki, defrag):
    expired = pki.issue(hosts=["127.0.0.1"], expires=datetime.datetime(2021, 3, 4))
    run = defrag("status", *serving(etcd, pki, expired).flags, expect=1)
    assert run.says("expired", "2021-03-04")


def test_an_expired_client_certificate_gives_the_date(secured, pki, defrag):
    expired = pki.issue(expires=datetime.datetime(2021, 3, 4))
    run = defrag("status", *secured.flags, *expired.flags, expect=None)
    assert run.code in (1, 2) and run.says("expired", "2021-03-04", str(expired.cert))


@pytest.mark.smoke
def test_a_client_certificate_that_is_missing_or_foreign(secured, pki, defrag):
    reach = ["status", f"--endpoints={secured.endpoints}", f"--cacert={pki.ca}"]
    assert defrag(*reach, expect=1).says("certificate", "--cert")
    assert defrag(*reach, *Pki().client.flags, expect=1).says("certificate", "--cert")


def test_a_key_that_is_not_the_certificates(secured, pki, defrag):
    other = pki.issue().key
    run = defrag("status", *secured.flags, f"--key={other}", expect=2)
    assert run.says(str(other), str(pki.client.cert))
    assert other.read_text().splitlines()[1] not in run.output


def test_a_key_that_cannot_be_read(secured, pki, defrag):
    identity = pki.issue()
    identity.key.chmod(0)
    as_a_mere_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    run = defrag("status", *secured.flags, *identity.flags, expect=2,
                 under=as_a_mere_user if os.geteuid() == 0 else [])
    assert run.says(str(identity.key), "permission denied")


@pytest.mark.parametrize("flag", ["--cacert", "--cert", "--key"])
def test_a_file_that_is_missing_or_no_pem(secured, defrag, tmp_path, flag):
    path = tmp_path / "wrong.pem"
    assert defrag("status", *secured.flags, flag, path, expect=2).says(str(path), "no such file")
    path.write_text("hello\n")
    assert defrag("status", *secured.flags, flag, path, expect=2).says(str(path), "PEM")
