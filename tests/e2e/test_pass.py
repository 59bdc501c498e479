"""The pass over a member's database does no harm, and says why when it cannot be made."""

import contextlib
import random
import select
import signal
import socket
import time

import pytest

from e2e.common import QUOTA, assert_writable, commands, untouched
from harness import KIB, MIB, Cluster, compact, fill, fill_until_nospace, wait_for
from harness.forwarder import Forwarder
from harness.keyspaces import put_keys, put_small_then_large, restart_with_small_heap
from harness.usage import usage_of

LARGE_VALUES = 100
ODD_KEYS = 3000


@pytest.fixture(scope="module")
def lopsided():
    """Small keys, then large values, then binary keys."""
    draw = random.Random(1)
    odd = [b"\xff" + bytes(draw.choices(b"\0\1\xfe\xff", k=20)) for _ in range(ODD_KEYS)]
    with Cluster(1) as cluster:
        put_small_then_large(cluster.start(), LARGE_VALUES, MIB)
        put_keys(cluster, odd)
        restart_with_small_heap(cluster)
        yield cluster


class SlowLink(Forwarder):
    """Holds up each large chunk of a reply, and so only a stream."""

    delay = 0.1

    def _serve(self, client, backend):
        with client, contextlib.suppress(OSError), \
                socket.create_connection(("127.0.0.1", backend)) as server:
            other = {client: server, server: client}
            while chunk := (source := select.select(other, [], [])[0][0]).recv(64 * KIB):
                time.sleep(self.delay if len(chunk) > 8 * KIB else 0)
                other[source].sendall(chunk)


@pytest.fixture
def slow(etcd, cleanup):
    """One member behind a slow `link`."""
    cluster = etcd(1, quota=QUOTA, start=False)
    link = cluster.link = cleanup.enter_context(SlowLink(cluster[0].port))
    cluster[0].advertise(link.url)
    cluster.entrance = (f"--endpoints={link.url}", "--transport=grpc")
    return cluster.start()


@pytest.mark.smoke
@pytest.mark.one_transport
@pytest.mark.xdist_group("lopsided")
@pytest.mark.parametrize("transport", ["gateway", "grpc"])
def test_every_key_is_counted_once_in_little_memory(lopsided, defrag, transport):
    lopsided[0].restart()
    with usage_of(lopsided[0]) as usage:
        run = defrag("status", "--prefixes", "-ojson", f"--transport={transport}", *lopsided.flags)
    # The file's pages, which the member maps, count too.
    assert usage.added_memory < 200 * MIB
    assert run.json["liveKeys"] == 1100 + LARGE_VALUES + ODD_KEYS
    assert run.json["liveBytes"] == 1100 * 8 + LARGE_VALUES * (7 + MIB) + ODD_KEYS * 22


@pytest.mark.one_transport
def test_a_proxy_that_passes_no_grpc_still_gets_the_stream(relayed, defrag):
    del defrag.env["ETCD_DEFRAG_TRANSPORT"]
    assert defrag("status", "--prefixes", "-ojson", relayed.entrance).json["liveKeys"] == 8


@pytest.mark.one_transport
def test_the_gateways_replies_are_not_mixed_up_after_a_stream_over_grpc(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    fill_until_nospace(cluster, history=True)
    run = defrag("run", "--compaction", "--disalarm-threshold=0.7", "--min-available=0",
                 "--transport=auto", "--verbose", *cluster.flags)
    assert run.says("JSON gateway", "reading the database") and not run.says("waiting")


@pytest.mark.one_transport
def test_a_signal_ends_it_and_keeps_the_rest_of_the_report(slow, defrag):
    fill_until_nospace(slow, history=True)
    run = defrag.start("status", *slow.entrance)
    run.wait_until_it_says("MiB of 1", "s left")
    run.signal(signal.SIGINT)
    run.wait(130)
    assert run.says("MEMBER", "Alarm: NOSPACE on m1") and not run.says("full of")
    assert run.concludes("read-only", "could not read", "stopped on request")


@pytest.mark.one_transport
def test_it_is_given_up_before_writes_could_raise_nospace(slow, defrag):
    fill(slow, 9 * MIB, value_size=48 * KIB)
    run = defrag.start("status", "--prefixes", *slow.entrance)
    wait_for(lambda: slow[0].calls("Snapshot"), "the stream")
    # Without the stream these would take no room, as the compaction frees what each replaces.
    for index in range(192):
        if run.code is None:
            slow.client.put(f"/live/{index:06}", b"w" * 48 * KIB)
            compact(slow)
            time.sleep(0.03)
    run.wait(3)
    assert run.concludes("gave up before it could raise NOSPACE") and run.says("MEMBER")
    assert_writable(slow)


def test_without_it_the_run_that_is_suggested_measures(relayed, defrag):
    fill_until_nospace(relayed, history=True)
    for member in relayed:
        member.relay.hooks["maintenance/snapshot"] = lambda *_: (500, b"no streams here")
    with untouched(relayed):
        status = defrag("status", "--disalarm-threshold=0.7", relayed.entrance, expect=4)
    assert status.concludes("could not read what fills it", "500")
    assert not status.says("full of") and not status.says("--compaction")

    run = defrag(*commands(status)[0], expect=4)
    assert relayed.defragmented() == ["m2"]
    defrag(*commands(run)[0])
    assert_writable(relayed)


def test_a_user_who_may_not_stream_is_told_so(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    fill_until_nospace(cluster, history=True)
    cluster.enable_auth("sesame")
    status = defrag("status", "--user=root:sesame", "-ojson", *cluster.flags, expect=4)
    assert status.json["filledBy"] == "History"

    cluster.client.call("auth/role/add", name="reader")
    cluster.client.call("auth/role/grant", name="reader",
                        perm={"permType": "READ", "key": "AA==", "range_end": "AA=="})
    cluster.client.add_user("viewer", "sesame", role="reader")
    status = defrag("status", "--user=viewer:sesame", *cluster.flags, expect=None)
    assert status.code in (1, 4) and status.says("root") and not status.says("full of")
