"""A name server that fails holds up nothing else. test_dns.py runs these in a namespace."""

import fcntl
import os
import signal
import socket
import struct

import pytest

from e2e.common import LOCK, SWEEP
from e2e.name_server import SILENT, UNKNOWN, NameServer
from e2e.proxies import HttpProxy, Socks4Proxy, SocksProxy
from harness import Pki, wait_for

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@pytest.fixture(autouse=True)
def dns():
    ours = os.readlink("/proc/self/ns/net")
    assert os.environ.get("OUTER_NETWORK", ours) != ours, "run test_dns.py instead"
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    with NameServer() as server:
        yield server


def test_a_name_is_resolved_once_for_a_whole_sweep(dns, etcd, defrag):
    pki = Pki()
    pki.server = pki.issue(hosts=["etcd.test"])
    cluster = etcd(1, tls=pki, start=False)
    url = f"https://etcd.test:{cluster[0].port}"
    cluster[0].advertise(url)
    cluster.start()
    before = dns.lookups
    defrag(*SWEEP, "--min-available=0", f"--endpoints={url}", *cluster.tls_flags)
    assert cluster.defragmented() == ["m1"] and dns.lookups == before + 1


def test_an_unknown_name_is_named(dns, defrag):
    dns.mood = lambda: UNKNOWN
    assert defrag("status", "--endpoints=etcd.test", expect=1).says("DNS cannot resolve etcd.test")


@pytest.mark.parametrize("limit", ["--dial-timeout=300ms", "--command-timeout=300ms"])
def test_either_timeout_ends_the_wait_for_a_silent_server(dns, defrag, limit):
    dns.mood = lambda: SILENT
    run = defrag.start("status", "--endpoints=https://etcd.test:1,https://etcd.test:2",
                       "--dial-timeout=5m", "--command-timeout=5m", limit).wait(1, timeout=25)
    assert run.says("DNS gave no answer for etcd.test", "resolv.conf") and dns.lookups == 1


def test_only_the_name_of_a_proxy_is_resolved_and_its_port_is_80(dns, etcd, defrag, cleanup):
    member = etcd(1)[0]
    proxy = cleanup.enter_context(HttpProxy(member.port, port=80))
    command = ["status", "--endpoints=etcd.test:2379"]
    env = {"HTTPS_PROXY": "proxy.test"}
    defrag(*command, env=env)
    assert set(proxy.asked_for) == {"etcd.test:2379"} and dns.lookups == 1
    dns.mood = lambda: SILENT
    run = defrag.start(*command, "--dial-timeout=300ms", env=env).wait(1, timeout=25)
    assert run.says("DNS gave no answer for the proxy proxy.test")


def test_a_socks5_proxy_resolves_the_name_itself(dns, etcd, defrag, cleanup):
    proxy = cleanup.enter_context(SocksProxy(etcd(1)[0].port))
    defrag("status", "--endpoints=etcd.test:2379",
           env={"HTTPS_PROXY": f"socks5://127.0.0.1:{proxy.port}"})
    assert set(proxy.asked_for) == {"etcd.test:2379"} and dns.lookups == 0


@pytest.mark.parametrize("scheme, host", [("socks4", "127.0.0.1"), ("socks4a", "etcd.test")])
def test_socks4_proxies_work(dns, etcd, defrag, cleanup, scheme, host):
    proxy = cleanup.enter_context(Socks4Proxy(etcd(1)[0].port))
    defrag("status", "--endpoints=etcd.test:2379",
           env={"HTTPS_PROXY": f"{scheme}://proxy.test:{proxy.port}"})
    assert set(proxy.asked_for) == {f"{host}:2379"}


def test_the_lock_is_renewed_and_signals_are_heard_during_a_lookup(dns, etcd, defrag):
    cluster = etcd(3, start=False)
    cluster[2].advertise(f"http://m3.test:{cluster[2].port}")
    cluster.start().move_leader(cluster[0])
    dns.mood = lambda: SILENT if cluster.client.get(LOCK) else UNKNOWN
    run = defrag.start(*SWEEP, "--min-available=0", "--dial-timeout=5m", "--command-timeout=5m",
                       f"--endpoints={cluster[0].url}")
    wait_for(lambda: cluster[0].calls("LeaseKeepAlive") + cluster[1].calls("LeaseKeepAlive"),
             "the lock to be renewed", timeout=25)
    assert run.code is None and cluster.defragmented() == []
    wait_for(lambda: run.signal(signal.SIGINT) or run.code is not None, "the tool to leave", 20)
    assert run.wait(128 + signal.SIGINT).reason == "Cancelled"
