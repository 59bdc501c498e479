"""History is the user's: it is reported, and discarded only when asked."""

import json

import pytest

from e2e.common import BRIEFLY, IN_ORDER, SWEEP, untouched
from e2e.relay import Relay
from harness import KIB, MIB, EtcdError, compact, etcd_version, fill
from harness.client import encode


def write_revisions(cluster, count):
    for _ in range(count):
        cluster.client.put("/counter", "x")
    return cluster.client.revision()


def is_kept(cluster, revision):
    try:
        cluster.client.get("/counter", revision=revision)
    except EtcdError as error:
        assert "compacted" in str(error)
        return False
    return True


def test_a_sweep_keeps_history(cluster, defrag):
    head = write_revisions(cluster, 5)
    defrag(*SWEEP, *cluster.flags)
    assert cluster.defragmented() == IN_ORDER
    assert is_kept(cluster, head - 5)


@pytest.mark.smoke
def test_compaction_keeps_the_revisions_asked_for_and_frees_the_rest(etcd, defrag):
    cluster = etcd(3)
    for _ in range(12):
        fill(cluster, MIB)
    head = write_revisions(cluster, 30)
    rule = ["--compaction", "--keep-revisions=20", "--free-space-above=8Mi", *cluster.flags]
    with untouched(cluster):
        assert defrag("plan", *rule).concludes("compact")
    defrag("run", *rule)
    # Our own lock is a revision too.
    assert is_kept(cluster, head - 18) and not is_kept(cluster, head - 21)
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]
    assert all(member.db_size() < 4 * MIB for member in cluster)


def test_a_thousand_revisions_are_kept_by_default(cluster, defrag):
    head = write_revisions(cluster, 30)
    assert defrag(*SWEEP, "--compaction", *cluster.flags).says("discards nothing", "1000")
    assert is_kept(cluster, head - 30)


@pytest.mark.smoke
def test_already_compacted_is_no_error(cluster, defrag):
    write_revisions(cluster, 30)
    compact(cluster)
    defrag(*SWEEP, "--compaction", "--keep-revisions=10", *cluster.flags)
    assert cluster.defragmented() == IN_ORDER


def test_compaction_waits_for_the_gate(cluster, defrag):
    head = write_revisions(cluster, 5)
    cluster[2].kill()
    defrag(*SWEEP, *BRIEFLY, "--compaction", "--keep-revisions=0", *cluster.flags, expect=3)
    assert is_kept(cluster, head - 5)


@pytest.mark.smoke
def test_every_member_has_finished_compacting_before_the_first_pause(etcd, defrag):
    cluster = etcd(3, start=False)
    # With a rest of 10 ms after each batch, m3 takes two seconds over 200 revisions.
    limit = "compaction-batch-limit"
    cluster[2].flags[limit if etcd_version() >= (3, 6) else f"experimental-{limit}"] = 1
    cluster.start().move_leader(cluster[0])
    write_revisions(cluster, 200)
    defrag(*SWEEP, "--compaction", "--keep-revisions=0", *cluster.flags)
    finished = cluster[2].logged("finished scheduled compaction")
    assert finished and finished[0] <= cluster.defragmentations()[0].start


def test_status_warns_of_a_cluster_that_nobody_compacts(small, defrag):
    for _ in range(10):
        fill(small, MIB, value_size=32 * KIB)
    assert defrag("status", *small.flags).says("nobody", "compact")
    compact(small)
    assert not defrag("status", *small.flags).says("nobody")


@pytest.mark.smoke
def test_prefixes_are_summed_in_one_stream_from_a_follower(etcd, defrag):
    cluster = etcd(3)
    cluster.move_leader(cluster[0])
    secret = "a value that must never be shown"
    fill(cluster, 6 * MIB, "/registry/events/default/", value_size=256 * KIB)
    for batch in range(25):
        cluster.client.call("kv/txn", success=[
            {"request_put": {"key": encode(f"/registry/secrets/ns{batch}/{index}"),
                             "value": encode(secret)}} for index in range(100)])
    cluster.client.put(b"/\x1b[2J\xff/key", secret)

    def sent(member):
        return member.client.metric("etcd_network_client_grpc_sent_bytes_total")

    with untouched(cluster):
        run = defrag("status", "--prefixes", *cluster.flags)
    assert sent(cluster[0]) < MIB < sent(cluster[1]) + sent(cluster[2])
    assert [member.calls("Snapshot") for member in cluster] == [0, 1, 0]
    assert "reading" in run.stderr
    events, secrets = (next(line for line in run.stdout.splitlines()
                            if line.startswith(f"/registry/{kind}"))
                       for kind in ("events", "secrets"))
    assert run.stdout.index(events) < run.stdout.index(secrets)
    assert "24" in events.split() and "6.0 MiB" in events
    assert "2500" in secrets.replace(",", "").split()
    assert not run.says(secret) and not run.says("vvvv") and "\x1b" not in run.output


def test_the_keys_are_counted_only_for_a_warning(etcd, defrag, cleanup):
    cluster, counts = etcd(1, start=False), []
    relay = cleanup.enter_context(Relay(cluster[0].port))
    cluster[0].advertise(relay.url)
    cluster.start()

    def warns():
        return defrag("status", f"--endpoints={relay.url}", "--transport=gateway").says("nobody")

    def note_a_count(request, forward):
        fields = json.loads(request)
        if fields.get("count_only") and fields.get("range_end") == encode("\0"):
            counts.append(request)
        return forward()

    relay.hooks["kv/range"] = note_a_count
    for index in range(150):
        cluster.client.put(f"/created/{index}", "x")
    assert not warns() and counts == []

    cluster.client.delete_prefix("/created/")
    cluster[0].restart()
    assert warns() and len(counts) == 1

    compact(cluster)
    write_revisions(cluster, 150)
    assert not warns() and len(counts) == 1
