"""The static file, alone in a root that has only what each test puts there."""

import shutil
import subprocess
import sysconfig
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import yaml

from harness import DEFRAG_BIN, ROOT, Cluster, Pki

BUNDLES = {"Debian": "etc/ssl/certs/ca-certificates.crt",
           "RHEL": "etc/pki/tls/certs/ca-bundle.crt",
           "Fedora": "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
           "SUSE": "etc/ssl/ca-bundle.pem",
           "Alpine": "etc/ssl/cert.pem"}
PROVIDERS = """openssl_conf = init
[init]
providers = providers
[providers]
default = built_in
legacy = loaded
[built_in]
activate = 1
[loaded]
module = /legacy.so
activate = 1
"""


class Root:
    def __init__(self, folder, execute):
        self.folder, self._execute = folder, execute
        shutil.copy(DEFRAG_BIN, folder / "etcd-defrag")

    def put(self, path, content):
        """Text, or a copy of a file."""
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode() if isinstance(content, str) else content.read_bytes())
        return f"/{path}"

    def run(self, *args, **options):
        return self._execute("unshare", "--map-root-user", f"--root={self.folder}", "/etcd-defrag",
                             *args, **options)


@pytest.fixture
def root(tmp_path, execute):
    return Root(tmp_path, execute)


@pytest.fixture(scope="module")
def server(pki):
    """One member, whose certificate is also for the name etcd.test."""
    identity = pki.issue(hosts=["etcd.test", "127.0.0.1"])
    with Cluster(1, tls=pki) as cluster:
        cluster[0].flags.update({"cert-file": identity.cert, "key-file": identity.key})
        yield cluster.start()[0]


@pytest.fixture(scope="module")
def crashing_module(tmp_path_factory):
    """Stands for a module that was built for another C library."""
    module = tmp_path_factory.mktemp("module") / "crash.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o", module], check=True,
                   input=b"__attribute__((constructor)) void crash(void) { __builtin_trap(); }")
    return module


def test_it_sweeps_from_an_empty_root(root, secured, pki):
    root.run("run", "--all", f"--endpoints=https://localhost:{secured[0].port}",
             "--cacert", root.put("ca", pki.ca), "--cert", root.put("cert", pki.client.cert),
             "--key", root.put("key", pki.client.key))
    assert secured.defragmented() == ["m2", "m3", "m1"]


def test_it_knows_time_zones_in_an_empty_root(root, etcd):
    policy = root.put("policy.yaml", ROOT / "examples/kubernetes/policy-window.yaml")
    run = root.run("plan", "-f", policy, "-oyaml", f"--endpoints={etcd(1).endpoints}")
    opens = datetime.fromisoformat(yaml.safe_load(run.stdout)["status"]["nextScheduleTime"])
    assert opens.astimezone(ZoneInfo("Europe/Berlin")).strftime("%H:%M") == "02:00"


def test_it_loads_no_name_service_module(root, server, pki, crashing_module):
    root.put("etc/hosts", "127.0.0.1 etcd.test\n")
    root.put("etc/nsswitch.conf", "hosts: crash files\n")
    root.put(f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libnss_crash.so.2", crashing_module)
    run = root.run("status", f"--endpoints=https://etcd.test:{server.port}",
                   "--cacert", root.put("ca", pki.ca))
    assert run.says("m1 leader healthy")


@pytest.mark.parametrize("strictness", ["", "config_diagnostics = 1\n"])
def test_it_loads_no_openssl_provider(root, server, pki, crashing_module, strictness):
    root.put("legacy.so", crashing_module)
    root.put("usr/lib/ssl/openssl.cnf", strictness + PROVIDERS)
    run = root.run("status", f"--endpoints={server.url}", "--cacert", root.put("ca", pki.ca))
    assert run.says("m1 leader healthy")


def test_it_follows_the_tls_policy_of_the_host(root, server, pki):
    root.put("usr/lib/ssl/openssl.cnf", "openssl_conf = init\n[init]\nssl_conf = ssl\n"
             "[ssl]\nsystem_default = policy\n[policy]\nGroups = X448\n")  # Go has no X448.
    run = root.run("status", f"--endpoints={server.url}", "--cacert", root.put("ca", pki.ca),
                   expect=1)
    assert run.says("handshake")


@pytest.mark.parametrize("distribution", BUNDLES)
def test_it_finds_the_bundle_of(root, server, pki, distribution):
    root.put(BUNDLES[distribution], pki.ca)
    assert root.run("status", f"--endpoints={server.url}").says("m1 leader healthy")


def test_without_a_bundle_it_asks_for_the_ca(root, server):
    assert root.run("status", f"--endpoints={server.url}", expect=1).says("unknown CA", "--cacert")


def test_ssl_cert_file_replaces_the_bundle(root, server, pki):
    root.put(BUNDLES["RHEL"], pki.ca)
    run = root.run("status", f"--endpoints={server.url}", expect=1,
                   env={"SSL_CERT_FILE": root.put("other", Pki().ca)})
    assert run.says("unknown CA")
    root.put(BUNDLES["RHEL"], Pki().ca)
    root.run("status", f"--endpoints={server.url}", env={"SSL_CERT_FILE": root.put("ca", pki.ca)})
