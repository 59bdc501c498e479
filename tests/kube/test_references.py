"""A cluster's Secret that points at credentials."""

import base64
import re
import shlex

import pytest

from harness import Pki, fragment

from .services import Services
from .space import ALL, RUNS, Space, condition, state

PASSWORD = "a password of the platform"


@pytest.fixture
def services(defrag):
    with Services() as started:
        defrag.env["HTTPS_PROXY"] = started.url
        yield started


def used_by(names):
    return {"annotations": {"etcd-defrag/used-by": names} if names else {}}


def shared_secret(space, name, data, users="main"):
    space.create("secrets", name, used_by(users), stringData=data)


def config_map(space, name, users="main", **fields):
    space.server.call("POST", f"/api/v1/namespaces/{space.name}/configmaps",
                      {"metadata": {"name": name, **used_by(users)}, **fields})


def by_name(space, command, *flags):
    return [command, f"--kubeconfig={space.kubeconfig('record')}", "--cluster-name=main", *flags]


def test_a_reconciler_follows_a_rotation(defrag, etcd, space):
    pki = Pki()
    cluster = etcd(1, tls=pki, mutual=True)
    fragment(cluster)

    def pair(identity):
        return {"crt": identity.cert.read_text(), "key": identity.key.read_text()}

    config_map(space, "ca", binaryData={"pem": base64.b64encode(pki.ca.read_bytes()).decode()})
    shared_secret(space, "client", pair(Pki().client))
    space.secret("main", {"endpoints": cluster.endpoints, "ca.crt.from": "configmap/ca/pem\n",
                          "tls.crt.from": "secret/client/crt", "tls.key.from": "secret/client/key"})
    space.run("once", rule=ALL, minAvailable=0)
    defrag.start(*space.reconcile("--watch")).wait_until_it_says("/once", "certificate")
    assert cluster.defragmented() == []
    space.patch("secrets", "client", stringData=pair(pki.client))
    space.wait("once", "Complete")
    assert cluster.defragmented() == ["m1"]


def test_a_certificate_and_its_key_come_from_one_read(defrag, space, idle_cluster):
    identity = Pki().client
    shared_secret(space, "client",
                  {"crt": identity.cert.read_text(), "key": identity.key.read_text()})
    space.secret("main", {"endpoints": idle_cluster.endpoints, "tls.crt.from": "secret/client/crt",
                          "tls.key.from": "secret/client/key"})
    assert defrag(*by_name(space, "status", "--verbose")).stderr.count("/secrets/client") == 1


@pytest.mark.parametrize("data, reason, words", [
    ({"ca.crt.from": "secret/theirs/ca"}, "InvalidInput", "ca.crt.from: Secret theirs has no ca"),
    ({"ca.crt.from": "configmap/theirs/password"}, "ClusterUnreachable", "configmaps theirs"),
    ({"ca.crt.from": "secret/later/ca"}, "ClusterUnreachable", "secrets later"),
    ({"ca.crt.from": "secret/theirs/password"}, "InvalidInput", "ca.crt"),
    ({"ca.crt.from": "secret/theirs/password", "ca.crt": "x"}, "InvalidInput", "combined"),
    ({"password.from": "secret/theirs/password"}, "InvalidInput", "no username"),
    ({"password.from": PASSWORD}, "InvalidInput", "secret/NAME/KEY"),
    ({"password.from": "pod/theirs/password"}, "InvalidInput", "secret/NAME/KEY"),
    ({"password.from": "secret/theirs/"}, "InvalidInput", "secret/NAME/KEY"),
    ({"statefulset": "other/main"}, "InvalidInput", "statefulset must be a name"),
])
def test_a_bad_reference_is_named_and_shows_no_value(defrag, space, idle_cluster, data, reason,
                                                     words):
    shared_secret(space, "theirs", {"password": PASSWORD})
    space.secret("main", {"endpoints": idle_cluster.endpoints, **data})
    run = defrag(*by_name(space, "plan", "-ojson"), expect=1)
    assert run.reason == reason and run.concludes(words) and not run.says(PASSWORD)


def test_no_reference_leaves_its_namespace(defrag, space, idle_cluster):
    other, pem = Space(space.server), Pki().ca.read_text()
    shared_secret(other, "theirs", {"ca": pem})
    space.token("record")
    other.grant("record", "etcd-defrag-credentials", home=space.name)
    space.secret("main", {"endpoints": idle_cluster.endpoints})
    for reference in ("secret/theirs/ca", f"secret/{other.name}/theirs/ca",
                      f"secret/../../{other.name}/secrets/theirs/ca",
                      f"secret/..%2F..%2F{other.name}%2Fsecrets%2Ftheirs/ca"):
        space.patch("secrets", "main", stringData={"ca.crt.from": reference})
        assert defrag(*by_name(space, "status"), expect=1).concludes("ca.crt.from")
    shared_secret(space, "theirs", {"ca": pem})
    space.patch("secrets", "main", stringData={"ca.crt.from": "secret/theirs/ca"})
    defrag(*by_name(space, "status"))


@pytest.mark.parametrize("users", [None, "other", "main2,mai", "*", "true"])
def test_a_secret_that_did_not_opt_in_is_sent_nowhere(defrag, space, services, users):
    shared_secret(space, "theirs", {"password": PASSWORD}, users)
    space.secret("main", {"endpoints": f"etcd.{space.name}.svc", "username": "root",
                          "password.from": "secret/theirs/password"})
    space.run("once")
    log = defrag(*space.reconcile(), expect=3)
    run = space.get(RUNS, "once")
    assert state(run)[1] == "AccessDenied" and "used-by" in condition(run)["message"]
    assert services.connections == 0 and PASSWORD not in f"{run} {log.output}"


@pytest.mark.parametrize("key", ["ca.crt", "tls.crt", "tls.key", "password"])
@pytest.mark.parametrize("kind", ["secret", "configmap"])
def test_every_reference_needs_consent_before_its_key_is_looked_up(defrag, space, idle_cluster,
                                                                   kind, key):
    shared_secret(space, "theirs", {"a": "b"}, users=None)
    config_map(space, "theirs", users=None, data={"a": "b"})
    space.secret("main", {"endpoints": idle_cluster.endpoints, f"{key}.from": f"{kind}/theirs/c"})
    refused = defrag(*by_name(space, "status"), expect=1)
    assert refused.concludes("does not list main") and not refused.says("has no c")
    space.server.kubectl(*shlex.split(re.search(r"kubectl (.*)", refused.output)[1]))
    assert defrag(*by_name(space, "status"), expect=1).concludes("theirs has no c")


def test_an_object_may_name_several_users(defrag, space, idle_cluster):
    shared_secret(space, "theirs", {"ca": Pki().ca.read_text()}, "first, main\n")
    space.secret("main", {"endpoints": idle_cluster.endpoints, "ca.crt.from": "secret/theirs/ca"})
    defrag(*by_name(space, "status"))


def secret_with_password(space, endpoints):
    shared_secret(space, "theirs", {"password": PASSWORD})
    space.secret("main", {"endpoints": endpoints, "username": "root",
                          "password.from": "secret/theirs/password"})


def test_a_password_goes_to_no_endpoint_outside_the_namespace(defrag, space, services):
    ns = space.name
    secret_with_password(space, "none")
    for host in (f"127.0.0.1:{services.port}", "etcd", f"etcd.{ns}", f"{ns}.svc", "etcd.other.svc",
                 f"etcd.x{ns}.svc", f"etcd.{ns}x.svc", f"etcd.{ns}.svc.example.test",
                 f"etcd.{ns}.other.svc", f"etcd.{ns}.svc.cluster.local.example.test",
                 f"a.b.etcd.{ns}.svc"):
        space.patch("secrets", "main", stringData={"endpoints": f"etcd.{ns}.svc,{host}"})
        assert defrag(*by_name(space, "status"), expect=1).concludes("only to Services")
    assert services.connections == 0


def test_a_password_follows_no_member_out_of_the_namespace(defrag, etcd, space, services):
    cluster = etcd(3, start=False)
    inside = [f"etcd-{i}.etcd.{space.name}.svc" for i in range(3)]
    outside = [f"{host}.example.test" for host in inside]
    for member, *hosts in zip(cluster, inside, outside):
        member.advertise(f"http://{hosts[1]}:2379")
        services.ports.update(dict.fromkeys(hosts, member.port))
    cluster.start().enable_auth(PASSWORD)
    secret_with_password(space, inside[0])
    assert defrag(*by_name(space, "status"), expect=3).concludes("password.from", "list each")
    space.patch("secrets", "main", stringData={"endpoints": ",".join(inside)})
    defrag(*by_name(space, "run", "--all"))
    assert len(cluster.defragmented()) == 3 and services.asked == set(inside)
