"""With the hooks of examples/drain, a real API server goes on serving while a member is frozen."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

import pytest

from e2e.common import SWEEP
from harness import fragment, wait_for
from harness.network import NODE_ADDRESSES, own_network

from .apiserver import ApiServer
from .drain import (EXAMPLES, HAPROXY, Clients, Setup, haproxy, haproxy_before_api_servers,
                    haproxy_before_etcd, hooks)


def need(*programs):
    if missing := [str(program) for program in programs if not shutil.which(program)]:
        stop = pytest.fail if os.environ.get("REQUIRE_KUBE") == "1" else pytest.skip
        stop(f"needs {', '.join(missing)}; `make setup test-servers` gets them")


def check_served_during_each_pause(defrag, cluster, setup):
    """Each pause lasts until the clients have been served, so one that waits for it fails."""
    with contextlib.ExitStack() as stack:
        clients = stack.enter_context(Clients(setup.api))
        holds = {member: stack.enter_context(member.hold()) for member in cluster}
        run = defrag.start(*SWEEP, *setup.hooks, *cluster.flags)
        while holds:
            wait_for(lambda: run.code is not None or any(each.frozen for each in holds), "a pause")
            assert run.code is None, run.output
            member = next(each for each in holds if each.frozen)
            frozen_at = time.time()
            wait_for(lambda: clients.served_since(frozen_at), f"service without {member}", 30)
            holds.pop(member).close()
        run.wait()
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


@pytest.mark.parametrize("make_setup", [haproxy_before_etcd, haproxy_before_api_servers])
def test_haproxy(assets, cluster, defrag, make_setup):
    need(HAPROXY, "socat")
    with make_setup(cluster) as setup:
        check_served_during_each_pause(defrag, cluster, setup)


def test_nftables(assets, cleanup, etcd, defrag):
    need("nft", "ss", "ip")
    cleanup.enter_context(own_network())
    cluster = etcd(3, start=False)
    # The API server dials this address, and so comes from it. The tool comes from 127.0.0.1.
    client = NODE_ADDRESSES[0]
    urls = [f"http://{client}:{member.port}" for member in cluster]
    for member, url in zip(cluster, urls):
        member.flags["listen-client-urls"] = f"{member.url},{url}"
    fragment(cluster.start())
    with ApiServer(cluster, ",".join(urls)) as server:
        # The member's gateway may come from the client's address too; see the script.
        setup = Setup(server, ["--transport=grpc",
                               *hooks("nftables.sh", f"{client} 2001:db8::/64")])
        check_served_during_each_pause(defrag, cluster, setup)
    assert subprocess.check_output(["nft", "list", "ruleset"]) == b""


def test_the_last_server_that_is_up_is_not_drained(cluster, defrag):
    need(HAPROXY, "socat")
    with haproxy("etcd", [1, cluster[1].port, 1]) as (_, flags):
        def refused():
            return defrag(*SWEEP, "--member=m2", f"{flags[0]} && false", flags[1], *cluster.flags,
                          expect=3).says("no server of etcd but m2 is up")

        wait_for(refused, "HAProxy to find the others down")
    assert cluster.defragmented() == []


def test_a_member_that_haproxy_does_not_know_is_refused():
    need(HAPROXY, "socat")
    with haproxy("etcd", [1, 1, 1]) as (_, flags):
        done = subprocess.run(flags[0].partition("=")[2], shell=True, capture_output=True,
                              env={**os.environ, "DEFRAG_MEMBER_NAME": "m1; disable frontend etcd"})
    assert done.returncode == 1 and b"etcd has no server named m1;" in done.stderr


class Balancer:
    """HAProxy with three servers that are up."""

    def __init__(self, cleanup):
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
        _, flags = cleanup.enter_context(haproxy("etcd", [listener.getsockname()[1]] * 3))
        self.socket = flags[0].split()[2]
        wait_for(lambda: self.send("show stat etcd 4 -1").count(",UP,") == 3, "the first checks",
                 ignoring=(subprocess.CalledProcessError,))

    def send(self, command):
        return subprocess.check_output(["socat", "-t10", "-", f"UNIX-CONNECT:{self.socket}"],
                                       input=f"{command}\n", text=True)

    @property
    def m1(self):
        return self.send("show stat etcd 4 -1").splitlines()[1].split(",")[17]


def haproxy_sh(action, *sockets):
    return subprocess.run([EXAMPLES / "haproxy.sh", action, *sockets, "etcd"], timeout=60,
                          env={**os.environ, "DEFRAG_MEMBER_NAME": "m1"}, capture_output=True,
                          text=True)


@pytest.fixture
def balancer(cleanup):
    need(HAPROXY, "socat")
    return Balancer(cleanup)


@pytest.mark.parametrize("state", ["maint", "drain"])
@pytest.mark.parametrize("when", ["drain", "restore"])
def test_haproxy_keeps_the_state_that_an_operator_set(balancer, state, when):
    for action in ("drain", "restore"):
        if action == when:
            balancer.send(f"set server etcd/m1 state {state}")
        haproxy_sh(action, balancer.socket).check_returncode()
    assert balancer.m1.startswith(state.upper())
    balancer.send("set server etcd/m1 state ready")
    wait_for(lambda: balancer.m1 == "UP", "m1 to pass its checks again")


def test_every_haproxy_is_drained_and_restored_however_often(balancer, cleanup):
    other = Balancer(cleanup)
    for action, status in [("restore", "UP"), *[("drain", "DOWN")] * 2, *[("restore", "UP")] * 2]:
        haproxy_sh(action, balancer.socket, other.socket).check_returncode()
        assert (balancer.m1, other.m1) == (status, status)


def test_a_haproxy_that_is_gone_fails_the_hook_and_leaves_no_other_drained(balancer, tmp_path):
    gone = tmp_path / "gone.sock"
    assert haproxy_sh("drain", balancer.socket, gone).returncode == 1 and balancer.m1 == "UP"
    haproxy_sh("drain", balancer.socket).check_returncode()
    done = haproxy_sh("restore", gone, balancer.socket)
    assert done.returncode == 1 and f"{gone} does not answer" in done.stderr
    wait_for(lambda: balancer.m1 == "UP", "m1 to be put back")


def test_the_disk_check(cluster, defrag, tmp_path):
    def hook(factor):
        return (f"--before-member={EXAMPLES}/check-disk.sh {tmp_path} "
                f"$((DEFRAG_DISK_NEEDED_BYTES * {factor}))")

    assert defrag(*SWEEP, hook(1 << 36), *cluster.flags, expect=3).says("bytes free, and needs")
    assert cluster.defragmented() == []
    defrag(*SWEEP, hook(1), *cluster.flags)
    assert len(cluster.defragmented()) == 3
