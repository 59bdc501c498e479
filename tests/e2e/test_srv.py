"""--discovery-srv, in a network namespace whose only name server is the test's own."""

import re
import shlex
import signal
import socket
import struct

import pytest

from e2e import srv_zone
from e2e.common import QUOTA, SWEEP, assert_writable, commands, fill_with_free_pages, untouched
from e2e.srv_zone import (CLEARTEXT, DOMAIN, FAILURE, SILENCE, SRV, TYPE_CNAME, TYPE_SRV, WITH_TLS,
                          encoded, record, srv)
from harness import Pki, wait_for

pytestmark = pytest.mark.one_transport
dns, tool = srv_zone.dns, srv_zone.tool


@pytest.fixture
def with_tls(dns, etcd):
    """Makes a cluster whose certificate has these names, and lists it under the TLS service."""
    def make(*names, size=1):
        pki = Pki()
        pki.server = pki.issue(hosts=["127.0.0.1", *names])
        cluster = etcd(size, tls=pki, mutual=True)
        dns.zone[WITH_TLS] = [srv(member.port) for member in cluster]
        return cluster

    return make


@pytest.fixture
def trap(dns, cleanup):
    """A cleartext endpoint in DNS. Returns a function that says whether anybody dialled it."""
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.setblocking(False)
    dns.zone[CLEARTEXT] = [srv(listener.getsockname()[1])]

    def dialled():
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return False
        return True

    return dialled


def test_a_cluster_with_tls_is_swept_and_no_cleartext_record_is_followed(with_tls, trap, tool):
    cluster = with_tls(f"member.{DOMAIN}", size=3)
    tool(*SWEEP, SRV, *cluster.tls_flags)
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"] and not trap()


def test_without_credentials_a_cleartext_record_is_followed(trap, tool):
    tool("status", SRV, "--command-timeout=1s", expect=1)
    assert trap()


@pytest.mark.parametrize("for_tls", [None, FAILURE, SILENCE])
@pytest.mark.parametrize("secret", ["certificate", "password", "strict", "consent to etcdctl"])
def test_nothing_falls_back_to_cleartext(dns, trap, tool, pki, secret, for_tls):
    dns.zone[WITH_TLS] = for_tls
    flags = {"certificate": [*pki.client.flags, "--insecure-discovery"],
             "strict": ["--insecure-discovery=false"]}.get(secret, ["--user=root:hunter2"])
    env = {"ETCDCTL_INSECURE_DISCOVERY": "true"} if secret == "consent to etcdctl" else {}
    run = tool("status", SRV, f"--dial-timeout={'1s' if for_tls == SILENCE else '20s'}", *flags,
               env=env, expect=1)
    assert run.says(WITH_TLS, "for cleartext", "--insecure-discovery") and not trap()


def test_a_password_travels_in_cleartext_only_on_request(dns, etcd, tool):
    cluster = etcd(1)
    cluster.enable_auth("hunter2")
    dns.zone[CLEARTEXT] = [srv(cluster[0].port)]
    assert tool("status", SRV, "--user=root:hunter2", "--insecure-discovery").says("m1")


def test_strict_discovery_wants_the_domain_in_the_certificate(with_tls, tool):
    strict = ("status", f"{SRV}.", "--insecure-discovery=false")
    assert tool(*strict, *with_tls(DOMAIN).tls_flags).says("m1")
    assert tool(*strict, *with_tls(f"member.{DOMAIN}").tls_flags, expect=1).says("certificate")


@pytest.fixture
def publicly_trusted(dns, etcd, defrag):
    """Makes members with a password, whose certificate for these names the system's CAs trust."""
    def make(*names, size=1, advertised="127.0.0.1"):
        pki = Pki()
        pki.server = pki.issue(hosts=["127.0.0.1", *names])
        defrag.env["SSL_CERT_FILE"] = str(pki.ca)
        cluster = etcd(size, tls=pki, start=False)
        for member in cluster:
            member.advertise(f"https://{advertised}:{member.port}")
        cluster.start().enable_auth("hunter2")
        return cluster

    return make


def test_a_login_goes_to_no_host_outside_the_domain(dns, publicly_trusted, tool):
    inside = [DOMAIN, f"a.b.{DOMAIN.upper()}"]
    outside = ["other.test", f"not{DOMAIN}", f"{DOMAIN}.other.test"]
    cluster = publicly_trusted(*inside, *outside)
    login = ("status", SRV, "--user=root:hunter2")
    for host in outside:
        dns.zone[WITH_TLS] = [srv(cluster[0].port, host)]
        before = cluster[0].calls("Authenticate")
        assert tool(*login, expect=1).says(host, "within the domain", "--cacert")
        assert cluster[0].calls("Authenticate") == before
    assert tool(*login, *cluster.tls_flags).says("m1")
    for host in inside:
        dns.zone[WITH_TLS] = [srv(cluster[0].port, outside[0]), srv(cluster[0].port, host)]
        assert tool(*login).says("m1", f"not following https://{outside[0]}")


def test_nor_is_an_advertised_url_followed_out_of_it(dns, publicly_trusted, tool):
    cluster = publicly_trusted(f"member.{DOMAIN}", "other.test", size=2, advertised="other.test")
    dns.zone[WITH_TLS] = [srv(cluster[0].port)]
    run = tool("status", SRV, "--user=root:hunter2", expect=None)
    assert run.says(f'"https://other.test:{cluster[1].port}", which is outside the domain')
    assert encoded("other.test") not in dns.asked


def test_the_name_picks_a_cluster_and_the_advice_keeps_to_it(dns, etcd, tool):
    main, events = etcd(1), etcd(1, quota=QUOTA)
    dns.zone = {CLEARTEXT: [srv(main[0].port)],
                f"_etcd-client-events._tcp.{DOMAIN}": [srv(events[0].port)]}
    fill_with_free_pages(events)
    with untouched(main):
        [command] = commands(tool("status", "-d", DOMAIN, "--discovery-srv-name=events", expect=4))
        tool(*command)
    assert_writable(events)


@pytest.mark.parametrize("prefix", ["ETCDCTL_", "ETCD_DEFRAG_"])
def test_a_variable_counts_unless_there_are_endpoints_and_the_flag_beats_theirs(dns, etcd, tool,
                                                                                prefix):
    found, given = etcd(1), etcd(2)
    dns.zone[CLEARTEXT] = [srv(found[0].port)]
    domain, endpoints = {f"{prefix}DISCOVERY_SRV": DOMAIN}, {"ETCDCTL_ENDPOINTS": given.endpoints}
    assert not tool("status", env=domain).says("m2")
    assert tool("status", env={**domain, **endpoints}).says("m2", "DISCOVERY_SRV has no effect")
    assert not tool("status", SRV, env=endpoints).says("m2")
    assert tool("status", SRV, *given.flags, expect=2).says("cannot be combined")


def test_a_failed_lookup_is_reported_and_never_leads_to_this_host(etcd, tool, tmp_path):
    with untouched(etcd(1, port=2379)):
        run = tool(*SWEEP, "--min-available=0", SRV, f"--metrics-file={tmp_path}/a.prom", expect=1)
    assert run.says(WITH_TLS, CLEARTEXT, "no such record") and "Unreachable" in run.reason
    assert 'outcome="Failed"' in (tmp_path / "a.prom").read_text()


@pytest.mark.parametrize("records, words", [
    (FAILURE, "the name server failed"),
    ([srv(2379, "")], "no record names a host"),
    ([srv(0)], "no record names a host"),
    ([srv(2379, "user:word@host/\x1b[2J")], "no record names a host"),
    ([record(TYPE_SRV, b"\0\0")], "no record names a host"),
    ([record(TYPE_SRV, struct.pack("!4H", 0, 0, 2379, 0xffff))], "no record names a host"),
    ([srv(2379), record(TYPE_SRV, b"\0", length=999)], "malformed"),
    ([b"\x3f"], "malformed"),
])
def test_a_bad_answer_is_named(dns, tool, records, words):
    dns.zone[CLEARTEXT] = records
    assert tool("status", SRV, expect=1).says(words)


def test_an_alias_a_dead_host_and_too_many_records_do_no_harm(dns, etcd, tool):
    port = etcd(1)[0].port
    dns.zone[CLEARTEXT] = [record(TYPE_CNAME, encoded("other.test")), srv(1), srv(port),
                           *(srv(dead, "a") for dead in range(2, 80))]
    assert tool("status", SRV).says("m1", "going on without")


def test_a_silent_name_server_holds_up_neither_the_timeout_nor_a_signal(dns, tool):
    dns.zone = {WITH_TLS: SILENCE, CLEARTEXT: SILENCE}
    assert tool("status", SRV, "--dial-timeout=200ms", expect=1).says("DNS gave no answer")
    dns.asked.clear()
    run = tool("run", SRV, "--dial-timeout=5m", "--command-timeout=5m", expect=...)
    wait_for(lambda: dns.asked, "the question")
    run.signal(signal.SIGTERM)
    run.wait(128 + signal.SIGTERM, timeout=25)


def test_a_job_written_for_ahrtr_gets_a_command_that_keeps_the_domain(dns, etcd, tool):
    cluster = etcd(3)
    dns.zone[CLEARTEXT] = [srv(member.port) for member in cluster]
    run = tool(SRV, "--compaction=false", expect=2)
    tool(*shlex.split(re.search(r"^ *etcd-defrag (run .*)$", run.stderr, re.MULTILINE)[1]))
    assert len(cluster.defragmented()) == 3
    assert tool("status", SRV, "--insecure-transport=false", expect=2,
                env={"ETCDCTL_ENDPOINTS": "https://127.0.0.1:1"}).says("not supported")
