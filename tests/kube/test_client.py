"""Reaching the API server: kubeconfig, service account, and what a server may answer."""

import base64
import json
import sys
import time

import pytest
import yaml

from harness import Pki, wait_for

from .apiserver import ADMIN_TOKEN
from .pod import Pod
from .proxy import Proxy, Reply
from .space import POLICIES, RUNS, stamp, state

pytestmark = pytest.mark.xdist_group("kube")

BETA = "client.authentication.k8s.io/v1beta1"
EXPIRED = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def certificate_of(space):
    space.token("reconcile")
    return space.server.pki.issue(f"system:serviceaccount:{space.name}:reconcile")


def reaches(defrag, space, *flags, **options):
    """Whether `reconcile` did its work with these flags."""
    name = f"probe-{len(defrag.runs)}"
    space.run(name, cluster="nowhere")
    defrag("reconcile", *flags, expect=1, **options)
    return state(space.get(RUNS, name)) == ("Failed", "ClusterNotFound")


def plugin(tmp_path, *statuses):
    """Prints the statuses in turn, the last one for ever, and notes each call in `calls`."""
    script = tmp_path / "plugin"
    script.write_text(f"""#!{sys.executable}
import json, os, sys
with open({str(tmp_path / "calls")!r}, "a+") as calls:
    calls.seek(0)
    turn = min(len(calls.readlines()), {len(statuses) - 1})
    print(json.dumps([sys.argv[1:], os.environ.get("TEAM"),
                      json.loads(os.environ["KUBERNETES_EXEC_INFO"])]), file=calls)
print(json.dumps(dict(apiVersion={BETA!r}, kind="ExecCredential", status={statuses!r}[turn])))
""")
    script.chmod(0o755)
    return {"apiVersion": BETA, "command": str(script)}


def calls(tmp_path):
    return [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]


def test_several_files_contexts_and_relative_paths(defrag, space, server, tmp_path):
    first, second = tmp_path / "a/config", tmp_path / "b/config"
    for path in first, second:
        path.parent.mkdir()
    (tmp_path / "a/ca.pem").write_bytes(server.pki.ca.read_bytes())
    (tmp_path / "b/token").write_text(space.token("reconcile") + "\n")
    first.write_text(yaml.dump({
        "current-context": "good",
        "clusters": [{"name": "c", "cluster": {"server": server.url + "/",
                                               "certificate-authority": "ca.pem"}}]}))
    second.write_text(yaml.dump({
        "current-context": "bad",
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"tokenFile": "token", "token": "stale"}},
                  {"name": "stranger", "user": {"token": "stale"}}],
        "contexts": [
            {"name": "good", "context": {"cluster": "c", "user": "u", "namespace": space.name}},
            {"name": "bare", "context": {"cluster": "c", "user": "u"}},
            {"name": "bad", "context": {"cluster": "c", "user": "stranger"}}]}))
    env = {"KUBECONFIG": f"{tmp_path}/missing::{first}:{second}"}
    assert reaches(defrag, space, env=env)
    assert reaches(defrag, space, "--context=bare", "-n", space.name, env=env)
    refused = defrag("reconcile", "--context=bad", env=env, expect=1)
    assert refused.says("does not accept our credentials") and not refused.says("stale")
    assert defrag("reconcile", "--context=typo", env=env, expect=2).says("good, bare, bad")


def test_a_token_stands_in_for_its_missing_file(defrag, space, server):
    user = {"token": space.token("reconcile"), "tokenFile": "absent"}
    assert reaches(defrag, space, f"--kubeconfig={server.kubeconfig(user, space.name)}")


def test_the_home_folder(defrag, space, tmp_path):
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(space.kubeconfig("reconcile").read_text())
    assert reaches(defrag, space, env={"HOME": str(tmp_path)})


def test_an_inline_client_certificate(defrag, space, server):
    cert, key = certificate_of(space)
    path = server.kubeconfig(
        {"client-certificate-data": encoded(cert), "client-key-data": encoded(key)}, space.name,
        **{"certificate-authority": "ignored", "certificate-authority-data": encoded(server.pki.ca),
           "tls-server-name": "localhost"})
    assert reaches(defrag, space, f"--kubeconfig={path}")


def test_impersonation(defrag, space, server):
    path = server.kubeconfig({"token": ADMIN_TOKEN, "as": "nobody", "as-groups": ["none"]})
    assert defrag("reconcile", f"--kubeconfig={path}", expect=1).says('User "nobody" cannot list')


def test_a_server_behind_a_path(defrag, space, server):
    with Proxy(server, "/k8s/clusters/local") as gateway:
        assert reaches(defrag, space, *space.reconcile(server=gateway.url)[1:])


def test_an_unknown_authority(defrag, space):
    run = defrag(*space.reconcile(**{"certificate-authority": str(Pki().ca)}), expect=1)
    assert run.says("certificate-authority") and not run.says("--cacert")


@pytest.mark.parametrize("user, words", [
    ({"client-key-data": "not base64!"}, ["config:1: client-key-data is not base64"]),
    ({"client-key": "-----BEGIN KEY-----hunter2"}, ["takes a path", "client-key-data"]),
    ({"tokenFile": "absent"}, ["absent", "No such file"]),
    ({"token": "hunter2\r\nX-Header: 1"}, ["token is not one word"]),
    ({"auth-provider": {"name": "gcp"}}, ["auth-provider is not supported", "exec plugin"]),
    ({"exec": {"command": "true"}}, ["exec needs command and apiVersion"]),
], ids=range(6))
def test_a_bad_user(defrag, server, user, words):
    run = defrag("reconcile", f"--kubeconfig={server.kubeconfig(user)}", expect=2)
    assert run.says(*words) and not run.says("hunter2")


def test_a_plugin_runs_once_and_is_told_of_the_cluster(defrag, space, server, tmp_path):
    entry = {**plugin(tmp_path, {"token": space.token("reconcile")}), "command": "./plugin",
             "args": ["get token"], "env": [{"name": "TEAM", "value": "blue"}],
             "provideClusterInfo": True}
    (tmp_path / "config").write_text(server.kubeconfig({"exec": entry}, space.name).read_text())
    assert reaches(defrag, space, f"--kubeconfig={tmp_path}/config", env={"TEAM": "red"})
    [(arguments, team, info)] = calls(tmp_path)
    assert (arguments, team, info["apiVersion"]) == (["get token"], "blue", BETA)
    assert info["spec"]["cluster"] == {"server": server.url,
                                       "certificate-authority-data": encoded(server.pki.ca)}


def test_a_plugin_runs_again_on_expiry_and_on_refusal(defrag, space, server, tmp_path):
    cert, key = certificate_of(space)
    entry = plugin(tmp_path,
                   {"token": space.token("reconcile"), "expirationTimestamp": stamp(time.time())},
                   {"token": "revoked"},
                   {"clientCertificateData": cert.read_text(), "clientKeyData": key.read_text()})
    assert reaches(defrag, space, f"--kubeconfig={server.kubeconfig({'exec': entry}, space.name)}")
    assert len(calls(tmp_path)) == 3


@pytest.mark.parametrize("entry, words", [
    ({"command": "no-such-plugin", "installHint": "Ask your admin."}, ["cannot run", "Ask your"]),
    ({"command": "false"}, ["plugin false failed"]),
    ({"command": "echo", "args": ["hunter2"]}, ["printed no ExecCredential"]),
    ({"command": "yes"}, ["more than 1 MiB"]),
], ids=range(4))
def test_a_broken_plugin(defrag, server, entry, words):
    path = server.kubeconfig({"exec": {"apiVersion": BETA, **entry}})
    run = defrag("reconcile", f"--kubeconfig={path}", expect=1)
    assert run.says(*words) and not run.says("hunter2")


def test_a_pod_follows_its_rotating_token(defrag, space, server, idle):
    pod = Pod(server, space.name, space.token("reconcile"))
    defrag.start("reconcile", "--watch", **pod.options).wait_until_it_says("elected")
    space.token("next")
    for role in "reconcile", "lease", "credentials":
        space.grant("next", f"etcd-defrag-{role}")
    pod.rotate(space.token("next"))
    space.delete("rolebindings", "reconcile-etcd-defrag-reconcile")
    space.run("once")
    space.wait("once", "Complete")


def test_retry_after_is_honoured(defrag, space, proxy):
    times = []
    proxy.intercept = lambda request: times.append(time.monotonic())
    proxy.once("GET", f"/{RUNS}?", Reply(429, {}, {"Retry-After": "1"}))
    defrag(*space.reconcile(server=proxy.url))
    assert times[1] - times[0] >= 1


def test_lists_are_paged_and_start_again_when_they_expire(defrag, space, proxy):
    for index in range(260):
        space.policy(f"p{index:03}", schedule="@yearly")
    refused = proxy.once("GET", "continue=ey", Reply(410, EXPIRED))
    defrag(*space.reconcile(server=proxy.url))
    assert refused and all("status" in policy for policy in space.all(POLICIES))

    before = len(space.requests())
    defrag(*space.reconcile())
    assert space.requests()[before:] == [f"list {POLICIES}"] * 2 + [f"list {RUNS}",
                                                                    "list etcdclusters"]


def test_an_expired_watch_leads_to_a_new_list(defrag, space, proxy, idle):
    proxy.once("GET", f"/{RUNS}?watch", Reply(200, {"type": "ERROR", "object": EXPIRED}))
    run = defrag.start(*space.reconcile("--watch", server=proxy.url))
    wait_for(lambda: sum(f"/{RUNS}?limit" in each.path for each in proxy.requests) == 2, "a list")
    space.run("once")
    space.wait("once", "Complete")
    assert not run.says("cannot watch")


def test_a_deeply_nested_object_does_not_spoil_its_page(defrag, space, idle):
    fields = {}
    for _ in range(200):
        fields = {'f:a"]': fields}
    space.run("deep")
    stored = space.patch(RUNS, "deep", metadata={"managedFields": [
        {"manager": "m", "operation": "Update", "apiVersion": "etcd-operator.cozystack.io/v1alpha2",
         "fieldsType": "FieldsV1", "fieldsV1": fields}]})
    assert json.dumps(stored).count("f:a") == 200
    defrag(*space.reconcile())
    space.wait("deep", "Complete")
