"""--drain: while m1 is frozen, its clients on loopback are served by a peer."""

import contextlib
import http.client
import json
import os
import re
import select
import signal
import socket
import ssl
import subprocess
import sys
import time

import pytest

from e2e.common import (INFLIGHT, LOCK, QUOTA, SWEEP, assert_writable, expire_lock,
                        fill_with_free_pages, untouched)
from harness import Cluster, fragment, wait_for
from harness.client import encode
from harness.hold import Hold
from harness.network import NODE_ADDRESSES, own_network

pytestmark = pytest.mark.one_transport

# The kernel tells programs apart by user and cgroup. The members and the tests are root.
CLIENT_USER, OTHER_USER = 61001, 61002
CAPABILITIES = "+net_admin,+dac_override"
AS_A_CLIENT = ["setpriv", f"--reuid={CLIENT_USER}", f"--inh-caps={CAPABILITIES}",
               f"--ambient-caps={CAPABILITIES}", "--pdeathsig=keep"]
WITHOUT_CAPABILITY = ["setpriv", "--bounding-set=-net_admin", "--inh-caps=-net_admin"]


class Client(http.client.HTTPConnection):
    """Keeps one connection to a member, and verifies the name that it dials."""

    def __init__(self, member, host="127.0.0.1", user=CLIENT_USER):
        super().__init__(host, member.port, timeout=20)
        self.tls, self.user = member.tls, user
        self.connect()

    def connect(self):
        self.sock = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        os.fchown(self.sock.fileno(), self.user, -1)
        self.sock.settimeout(self.timeout)
        self.sock.connect((self.host, self.port))
        if self.tls:
            context = ssl.create_default_context(cafile=self.tls.ca)
            context.load_cert_chain(*self.tls.client)
            self.sock = context.wrap_socket(
                self.sock, server_hostname=self.host.removeprefix("::ffff:"))

    @property
    def hung_up(self):
        poller = select.poll()
        poller.register(self.sock, select.POLLRDHUP)
        return bool(poller.poll(0))

    def call(self, path, **fields):
        """As gRPC does, it dials again if the connection has ended, and repeats nothing."""
        if self.sock and self.hung_up:
            self.close()
        try:
            self.request("POST", f"/v3/{path}", json.dumps(fields))
            return json.loads(self.getresponse().read())
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise OSError(repr(error)) from error

    def write(self, value="v"):
        """Returns the ID of the member that took it."""
        reply = self.call("kv/put", key=encode("written"), value=encode(value))
        if "header" not in reply:
            raise OSError(reply)
        return int(reply["header"]["member_id"])

    def answerer(self):
        """Even a frozen member answers this."""
        return int(self.call("cluster/member/list")["header"]["member_id"])


def prepare(cluster):
    """m2 leads, so it is the peer that stands in."""
    local = cluster[0]
    local.flags["listen-client-urls"] += f",{local.scheme}://[::1]:{local.port}"
    cluster.start().move_leader(cluster[1])
    fragment(cluster)
    return cluster


@pytest.fixture(scope="module")
def network():
    with own_network():
        yield


@pytest.fixture(scope="module")
def shared(network, pki):
    with Cluster(3, tls=pki, mutual=True) as cluster:
        yield prepare(cluster)


@pytest.fixture
def nodes(shared):
    """One cluster for most tests, without what a killed run has left."""
    yield shared
    wait_for(lambda: not shared[0].frozen, "the pause to end")
    if shared.client.entry(LOCK):
        expire_lock(shared.client)
    shared.client.call("kv/deleterange", key=encode(INFLIGHT))
    shared.move_leader(shared[1])


@pytest.fixture
def dial(cleanup):
    return lambda *args, **options: cleanup.enter_context(
        contextlib.closing(Client(*args, **options)))


def drain(cluster, host="127.0.0.1"):
    local = cluster[0]
    return [*SWEEP, "--local", "--drain", f"--endpoints={local.scheme}://{host}:{local.port}",
            *cluster.tls_flags]


def ruleset():
    return subprocess.check_output(["nft", "list", "ruleset"], text=True)


def await_pause(run, member):
    wait_for(lambda: member.frozen or run.code is not None, f"{member} to freeze")
    assert run.code is None, run


def defragmentations(cluster):
    return [member.calls("Defragment") for member in cluster]


@pytest.mark.parametrize("dialled, endpoint", [
    ("127.0.0.1", "127.0.0.1"), ("::1", "[::1]"), ("::1", "localhost"),
    ("::ffff:127.0.0.1", "[::1]")])
def test_clients_go_to_a_peer_and_come_back(nodes, defrag, dial, dialled, endpoint):
    """The tool has the clients' user and cgroup, so only its mark keeps its calls at home."""
    client, before = dial(nodes[0], dialled), defragmentations(nodes)
    with nodes[0].hold():
        run = defrag.start(*drain(nodes, endpoint), under=AS_A_CLIENT)
        await_pause(run, nodes[0])
        assert client.write() == dial(nodes[0], dialled).write() == nodes[1].id
        assert f"etcd-defrag-{nodes[0].port}" in ruleset()
    assert run.wait().says("moving 1 connection to m2")
    assert client.write() == nodes[0].id and ruleset() == ""
    assert defragmentations(nodes) == [before[0] + 1, *before[1:]]


def test_large_messages_pass_whole_to_a_slow_reader(nodes, defrag, dial):
    client, value = dial(nodes[0]), os.urandom(1 << 20)
    with nodes[0].hold():
        run = defrag.start(*drain(nodes))
        await_pause(run, nodes[0])
        client.write(value)
        client.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        read = {"request_range": {"key": encode("written")}}
        replies = client.call("kv/txn", success=[read] * 8)["responses"]
        assert [each["response_range"]["kvs"][0]["value"] for each in replies] == \
            [encode(value)] * 8
    run.wait()


def test_a_request_in_flight_is_answered_before_its_connection_moves(nodes, defrag, dial):
    client = dial(nodes[0])
    client.request("POST", "/v3/kv/put", json.dumps({"key": encode("written")}))
    run = defrag.start(*drain(nodes))
    run.wait_until_it_says("draining")
    assert client.getresponse().status == 200
    run.wait()


def test_neither_the_gateway_nor_a_newcomer_reaches_the_peer(network, etcd, defrag, dial):
    """m1 listens at one URL, so that is where its gateway dials."""
    cluster = etcd(3)
    cluster.move_leader(cluster[1])
    fragment(cluster)
    local, client, seen = cluster[0], dial(cluster[0]), []

    def make_the_gateway_dial_again():
        sockets = subprocess.check_output(["ss", "-Htnp", f"dport = {local.port}"], text=True)
        for port in re.findall(rf":(\d+) .*pid={local.process.pid},", sockets):
            subprocess.run(["ss", "-Kt", f"sport = {port}"], check=True, capture_output=True)
            seen.append("gateway")
        newcomer = dial(local, user=OTHER_USER)
        seen.extend([wait_for(newcomer.answerer, "an answer", ignoring=(KeyError,)),
                     client.answerer()])
        return contextlib.nullcontext()

    with Hold([local.port], make_the_gateway_dial_again):
        defrag(*drain(cluster), "--transport=gateway", under=AS_A_CLIENT)
    assert seen == ["gateway", local.id, cluster[1].id]
    assert cluster.defragmented() == ["m1"]


@contextlib.contextmanager
def killed(member):
    member.kill()
    yield
    member.start()


@contextlib.contextmanager
def cut_off(member):
    subprocess.run(["nft", "add table inet test; add chain inet test in { type filter hook input "
                    f"priority 0; }}; add rule inet test in tcp dport {member.port} drop"],
                   check=True)
    try:
        yield
    finally:
        subprocess.run(["nft", "delete table inet test"], check=True)


@pytest.mark.parametrize("lost", [killed, cut_off])
def test_the_other_peer_takes_over_from_one_that_is_lost(nodes, defrag, dial, lost):
    client = dial(nodes[0])
    with nodes[0].hold():
        run = defrag.start(*drain(nodes))
        await_pause(run, nodes[0])
        assert client.write() == nodes[1].id
        nodes.move_leader(nodes[2])
        with lost(nodes[1]):
            wait_for(lambda: client.hung_up, "the relay to give up on m2")
            assert client.write() == nodes[2].id
    run.wait()
    assert client.write() == nodes[0].id


def test_a_peer_whose_certificate_does_not_fit_is_passed_over(network, etcd, pki, defrag, dial):
    def present(member, *hosts):
        identity = pki.issue(hosts=[NODE_ADDRESSES[0], *hosts])
        member.flags.update({"cert-file": identity.cert, "key-file": identity.key})

    cluster = etcd(3, tls=pki, start=False)
    for peer in cluster.members[1:]:
        peer.advertise(f"https://{NODE_ADDRESSES[0]}:{peer.port}")
        peer.flags["listen-client-urls"] += f",{peer.flags['advertise-client-urls']}"
    present(cluster[1], "localhost")
    present(cluster[2], "127.0.0.1")
    prepare(cluster).move_leader(cluster[0])
    client = dial(cluster[0])
    run = defrag(*drain(cluster), "--wait=1s", expect=3)
    assert run.reason == "DrainFailed" and run.concludes(
        "m2: its certificate is not for the name 127.0.0.1",
        "m3: its certificate is not for the name localhost")
    assert cluster.leader() is cluster[0] and not cluster.defragmented() and not client.hung_up

    present(cluster[2], "127.0.0.1", "localhost")
    cluster[2].restart()
    cluster.move_leader(cluster[1])
    assert defrag(*drain(cluster)).says("moving 1 connection to m3")


@pytest.mark.parametrize("flags, under, words", [
    ([], WITHOUT_CAPABILITY, "lacks the capability CAP_NET_ADMIN"),
    ([], ["prlimit", "--nofile=100"], "our limit is 100"),
    (["--insecure-skip-tls-verify"], [], "certificates cannot be checked")])
@pytest.mark.parametrize("leader", [0, 1])
def test_it_defers_before_any_handover(nodes, defrag, dial, flags, under, words, leader):
    client, before = dial(nodes[0]), defragmentations(nodes)
    nodes.move_leader(nodes[leader])
    run = defrag(*drain(nodes), "--wait=1s", *flags, under=under, expect=3)
    assert run.reason == "DrainFailed" and run.concludes("m1 cannot be drained", words)
    assert nodes.leader() is nodes[leader] and defragmentations(nodes) == before
    assert not client.hung_up and not nodes.client.entry(LOCK)


def test_clients_that_cannot_be_told_from_the_member_defer(nodes, defrag, dial):
    clients = [dial(nodes[0], user=0) for _ in range(10)]
    assert defrag(*drain(nodes), expect=3).concludes("its own user and cgroup")
    assert not any(client.hung_up for client in clients)


def test_a_firewall_that_hides_the_relay_defers(nodes, defrag, dial, cleanup):
    client = dial(nodes[0])
    subprocess.run(["nft", "add table inet test; add chain inet test in { type filter hook input "
                    "priority 0; }; add rule inet test in ct status dnat reject"], check=True)
    cleanup.callback(subprocess.run, ["nft", "delete table inet test"], check=True)
    assert defrag(*drain(nodes), expect=3).concludes("the firewall keeps connections")
    assert not client.hung_up


def test_a_table_of_its_name_is_left_alone(nodes, defrag, cleanup):
    table = f"table inet etcd-defrag-{nodes[0].port}"
    owner = cleanup.enter_context(subprocess.Popen(["nft", "-i"], stdin=subprocess.PIPE, text=True))
    print(f"add {table} {{ flags owner; }}", file=owner.stdin, flush=True)
    before = wait_for(ruleset, "the table")
    assert defrag(*drain(nodes), expect=3).concludes("another process has the nftables table")
    assert ruleset() == before


def test_a_member_without_clients_is_defragmented_with_a_warning(nodes, defrag):
    assert defrag(*drain(nodes)).says("found no client of m1")


def test_it_needs_local(nodes, defrag):
    with untouched(nodes):
        assert defrag("run", "--drain", *nodes.flags, expect=2).says("--drain needs --local")


def test_a_rescue_goes_on_without_it(network, etcd, defrag):
    cluster = etcd(3, quota=QUOTA)
    fill_with_free_pages(cluster)
    runs = [defrag.start(*SWEEP, "--local", "--drain", f"--endpoints={member.url}",
                         under=WITHOUT_CAPABILITY) for member in cluster]
    for member, run in zip(cluster, runs):
        assert run.wait(None).says(f"rescuing {member} without --drain", "CAP_NET_ADMIN")
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]
    assert_writable(cluster)


@contextlib.contextmanager
def never_idle(client):
    """Leaves a reply unread, so that its connection is the last to be moved."""
    client.answerer()
    client.request("POST", "/v3/cluster/member/list", "{}")
    yield
    client.close()


def send(run, numbers):
    for number in numbers:
        run.signal(number)
        time.sleep(0.6 * (len(numbers) > 1))  # Two within half a second count as one.


@pytest.mark.parametrize("numbers", [
    [signal.SIGKILL], [signal.SIGTERM], [signal.SIGINT], [signal.SIGHUP], [signal.SIGINT] * 2],
    ids=lambda numbers: "+".join(number.name for number in numbers))
@pytest.mark.parametrize("step", ["opened", "draining", "frozen", "returning"])
def test_no_signal_leaves_a_client_stranded(nodes, defrag, dial, step, numbers):
    local, before = nodes[0], defragmentations(nodes)
    client, slow = dial(local), dial(local)
    with contextlib.ExitStack() as stack:
        pause = stack.enter_context(local.hold())
        if step == "draining":
            stack.enter_context(never_idle(slow))
        hook = ["--before-member=exec sleep 10"] * (step == "opened")
        run = defrag.start(*drain(nodes), *hook)
        run.wait_until_it_says("--before-member" if hook else "draining")
        if step == "draining":
            wait_for(lambda: client.hung_up, "the first connection to be closed")
        if step in ("frozen", "returning"):
            await_pause(run, local)
        assert client.answerer() == (local.id if hook else nodes[1].id)
        if step == "returning":
            stack.enter_context(never_idle(slow))
            pause.close()
            run.wait_until_it_says("moving its clients back")
        send(run, numbers)
    run.wait(None)
    assert ruleset() == ""
    assert hook or wait_for(lambda: client.hung_up, "the client to hear that it must dial", 5)
    assert client.write() == local.id
    assert defragmentations(nodes)[1:] == before[1:]
    assert step != "opened" or defragmentations(nodes) == before


def test_a_relayed_connection_works_until_it_is_moved_back(nodes, defrag, dial):
    """Nothing else in this network keeps the kernel tracking connections."""
    slow = dial(nodes[0])
    with nodes[0].hold():
        run = defrag.start(*drain(nodes))
        await_pause(run, nodes[0])
        slow.answerer()
        slow.request("POST", "/v3/cluster/member/list", "{}")  # Unread, so it is moved last.
    run.wait_until_it_says("moving its clients back")
    wait_for(lambda: dial(nodes[0]).answerer() == nodes[0].id, "new connections to go back")
    assert json.loads(slow.getresponse().read())["header"]["member_id"] == str(nodes[1].id)
    assert slow.answerer() in (nodes[0].id, nodes[1].id)
    run.wait()


def test_ctrl_z_waits_until_the_clients_are_back(nodes, defrag, dial):
    """In a process group of its own under a parent, since an orphaned one ignores the signal."""
    parent = ("import subprocess, sys\n"
              "child = subprocess.Popen(sys.argv[1:], process_group=0)\n"
              "print('pid', child.pid, file=sys.stderr, flush=True)\n"
              "child.wait()")

    def state():
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().split()[2]

    client = dial(nodes[0])
    with nodes[0].hold():
        run = defrag.start(*drain(nodes), under=[
            "env", "--default-signal=TSTP", sys.executable, "-c", parent,
            "setpriv", "--pdeathsig", "KILL"])
        await_pause(run, nodes[0])
        pid = int(re.search(r"pid (\d+)", run.stderr)[1])
        os.kill(pid, signal.SIGTSTP)
        assert client.write() == nodes[1].id
    wait_for(lambda: state() == "T", "the tool to stop")
    assert client.write() == nodes[0].id
    os.kill(pid, signal.SIGCONT)
    run.wait(None)
