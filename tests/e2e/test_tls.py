"""TLS, and errors that name the real cause."""

import datetime
import json
import os
import subprocess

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


def test_ssl_cert_file_names_the_systems_authorities(secured, pki, defrag):
    reach = ["status", f"--endpoints={secured.endpoints}", *pki.client.flags]
    defrag(*reach, env={"SSL_CERT_FILE": str(pki.ca)})
    assert defrag(*reach, env={"SSL_CERT_FILE": "/nonexistent"}, expect=1).says("unknown CA")
    defrag(*reach, f"--cacert={Pki().ca}", env={"SSL_CERT_FILE": str(pki.ca)}, expect=1)


@pytest.fixture(params=["pkcs8 -topk8 -passout pass:", "pkcs8 -topk8 -passout pass:secret",
                        "ec -aes128 -passout pass:secret"])
def encrypted_key(request, pki, tmp_path):
    path = tmp_path / "client.key"
    subprocess.run(["openssl", *request.param.split(), "-in", pki.client.key, "-out", path],
                   check=True)
    return path


def test_an_encrypted_key_is_refused(secured, defrag, encrypted_key):
    run = defrag("status", *secured.flags, f"--key={encrypted_key}", expect=2)
    assert run.says(str(encrypted_key), "is encrypted")


@pytest.mark.parametrize("source", ["file", "plugin"])
def test_an_encrypted_key_of_a_kubeconfig_is_refused(secured, pki, defrag, encrypted_key, source):
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {
        "clientCertificateData": pki.client.cert.read_text(),
        "clientKeyData": encrypted_key.read_text()}}
    users = {"file": {"client-certificate": str(pki.client.cert), "client-key": str(encrypted_key)},
             "plugin": {"exec": {"apiVersion": version, "command": "printf",
                                 "args": ["%s", json.dumps(credential)]}}}
    kubeconfig = encrypted_key.with_name("kubeconfig")
    kubeconfig.write_text(json.dumps({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": secured[0].url,
                                                "certificate-authority": str(pki.ca)}}],
        "users": [{"name": "it", "user": users[source]}]}))
    run = defrag("status", "--cluster-name=any", f"--kubeconfig={kubeconfig}", expect=None)
    assert run.code in (1, 2) and run.says("is encrypted")


def test_an_encrypted_certificate_in_a_chain_is_refused(secured, pki, defrag, tmp_path):
    header = "-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC," + "00" * 16 + "\n\n"
    chain = tmp_path / "chain.pem"
    chain.write_text(pki.client.cert.read_text() + pki.ca.read_text().replace("-----\n", header, 1))
    for flag in "--cert", "--cacert":
        assert defrag("status", *secured.flags, flag, chain, expect=2).says(str(chain), "encrypted")


def joined(path, *parts):
    path.write_bytes(b"".join(part if isinstance(part, bytes) else part.read_bytes()
                              for part in parts))
    return path


@pytest.mark.parametrize("in_file", ["--cert", "--cacert"])
def test_an_intermediate_authority_of_ours_is_sent_along(secured, pki, defrag, tmp_path, in_file):
    intermediate = Pki(parent=pki)
    files = {"--cacert": pki.ca, "--cert": intermediate.client.cert}
    flags = [f"--endpoints={secured.endpoints}", f"--key={intermediate.client.key}"]
    defrag("status", *flags, *(f"{flag}={path}" for flag, path in files.items()), expect=1)
    files[in_file] = joined(tmp_path / "chain", files[in_file], intermediate.ca)
    defrag("status", *flags, *(f"{flag}={path}" for flag, path in files.items()))


def test_an_intermediate_authority_can_be_the_trusted_one(etcd, pki, defrag):
    intermediate = Pki(parent=pki)
    cluster = etcd(1, tls=intermediate)
    defrag("status", f"--endpoints={cluster.endpoints}", f"--cacert={intermediate.ca}")


def test_a_given_authority_replaces_the_systems(secured, pki, defrag):
    run = defrag("status", f"--endpoints={secured.endpoints}", f"--cacert={Pki().ca}",
                 *pki.client.flags, env={"SSL_CERT_FILE": str(pki.ca)}, expect=1)
    assert run.says("unknown CA")


def test_a_bundle_that_is_cut_short_is_refused(secured, pki, defrag, tmp_path):
    bundle = joined(tmp_path / "bundle", Pki().ca, pki.ca.read_bytes()[:200])
    run = defrag("status", f"--endpoints={secured.endpoints}", f"--cacert={bundle}",
                 *pki.client.flags, expect=2)
    assert run.says("--cacert", "damaged after its certificate number 1")


def test_a_key_that_is_too_weak_for_openssl_is_named(secured, pki, defrag, tmp_path):
    cert, key = tmp_path / "cert", tmp_path / "key"
    subprocess.run(["openssl", "req", "-x509", "-newkey=rsa:512", "-noenc", "-subj=/O=weak",
                    f"-out={cert}", f"-keyout={key}"], check=True, capture_output=True)
    run = defrag("status", f"--endpoints={secured.endpoints}", f"--cacert={pki.ca}",
                 f"--cert={cert}", f"--key={key}", expect=1)
    assert run.says("will not use our client certificate", "too small")
