"""Endpoints as people type them."""

import socket

import pytest

from harness import Forwarder, free_port

pytestmark = pytest.mark.xdist_group("endpoints")


def finds(cluster, run):
    return {int(member["id"], 16) for member in run.members.values()} == {m.id for m in cluster}


@pytest.mark.parametrize("form", [
    "127.0.0.1:{one}",
    "localhost:{one}",
    ":{one}",
    "http://127.0.0.1:{one}/",
    "HTTP://127.0.0.1:{one}/v3/",
    " 127.0.0.1:{one} , 127.0.0.1:{two} ",
    "127.0.0.1:{one},http://127.0.0.1:{one},127.0.0.1:{one}/,",
    "127.0.0.1:{dead},127.0.0.1:{two}",
    "etcd.invalid:2379,127.0.0.1:{two}",
])
def test_forms(shared, defrag, form):
    endpoints = form.format(one=shared[0].port, two=shared[1].port, dead=free_port())
    assert finds(shared, defrag("plan", "-ojson", "--endpoints", endpoints))


def test_an_endpoint_that_never_answers_is_passed_over(shared, defrag):
    with socket.create_server(("127.0.0.1", free_port())) as mute:
        endpoints = f"--endpoints=127.0.0.1:{mute.getsockname()[1]},{shared[0].url}"
        assert finds(shared, defrag("plan", "-ojson", "--command-timeout=2s", endpoints))


def test_a_flag_beats_our_variable_which_beats_etcdctls(shared, defrag):
    good, dead = shared[0].url, f"127.0.0.1:{free_port()}"
    ours, theirs = "ETCD_DEFRAG_ENDPOINTS", "ETCDCTL_ENDPOINTS"
    defrag("status", env={theirs: good, "ETCDCTL_API": "3"})
    defrag("status", env={ours: good, theirs: dead})
    defrag("status", env={ours: "", theirs: good})
    defrag("status", env={ours: dead, theirs: good}, expect=1)
    defrag(f"--endpoints={good}", "status", env={ours: dead, theirs: dead})


def test_https_proxy_is_used_as_by_etcdctl_except_for_loopback(shared, defrag):
    with Forwarder(free_port()) as proxy:
        env = {"http_proxy": proxy.url, "HTTPS_PROXY": proxy.url, "ALL_PROXY": proxy.url}
        defrag("status", f"--endpoints=localhost:{shared[0].port}", env=env)
        assert proxy.connections == 0
        remote = ("status", "--endpoints=etcd.invalid:2379")
        for name in [], ["--tls-server-name=etcd.test"]:
            defrag(*remote, *name, env={**env, "NO_PROXY": ".invalid"}, expect=1)
        assert proxy.connections == 0
        defrag(*remote, env={"HTTPS_PROXY": proxy.url}, expect=1)
        assert proxy.connections > 0


def test_nothing_listening_is_named_and_still_gives_an_object(defrag):
    endpoint = f"127.0.0.1:{free_port()}"
    run = defrag("run", "-ojson", f"--endpoints={endpoint}", expect=1)
    assert run.says(endpoint, "refused")
    assert (run.json["kind"], run.json["status"]["phase"]) == ("EtcdDefrag", "Failed")


def test_a_name_that_does_not_resolve_is_named(defrag):
    run = defrag("status", "--endpoints=etcd.invalid:2379", "--dial-timeout=1m",
                 "--command-timeout=1m", expect=1)
    assert run.says("etcd.invalid", "resolve")


def sweep_through(etcd, defrag, listen, endpoint=None):
    cluster = etcd(1, start=False)
    member = cluster[0]
    member.flags["listen-client-urls"] += f",{listen}"
    member.advertise(listen)
    cluster.start()
    endpoint = (endpoint or listen).format(folder=cluster.folder)
    defrag("run", "--all", "--min-available=0", f"--endpoints={endpoint}", cwd=cluster.folder)
    assert cluster.defragmented() == ["m1"]


def test_ipv6(etcd, defrag):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    port = free_port()
    sweep_through(etcd, defrag, f"http://[::1]:{port}", f"[::1]:{port}")


@pytest.mark.parametrize("endpoint", ["unix://etcd.sock:0", "unix://{folder}/etcd.sock:0"])
def test_unix_socket(etcd, defrag, endpoint):
    sweep_through(etcd, defrag, "unix://etcd.sock:0", endpoint)
