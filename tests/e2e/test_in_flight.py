"""The gate sees the work of others, and acts only on a fresh look."""

import json
import threading
import time

import pytest

from e2e.common import BRIEFLY, IN_ORDER, INFLIGHT, SWEEP, commands, leftovers, untouched
from harness import MIB, etcd_version, fill, wait_for
from harness.client import encode


@pytest.mark.smoke
def test_a_member_that_sends_a_snapshot_is_not_frozen(cluster, defrag):
    with cluster[2].backup():
        with untouched(cluster):
            assert defrag("plan", "--all", *cluster.flags, expect=3).concludes("m3", "snapshot")
            run = defrag(*SWEEP, *BRIEFLY, "--min-available=1", *cluster.flags, expect=3)
        assert run.reason == "SnapshotInProgress" and run.concludes("m3", "backup")
        defrag(*SWEEP, "--member=m2", *cluster.flags)
        run = defrag.start(*SWEEP, *cluster.flags)
        run.wait_until_it_says("waiting", "snapshot")
    run.wait()
    assert cluster.defragmented() == ["m2", *IN_ORDER]


@pytest.mark.parametrize("sample", [
    b"etcd_disk_defrag_inflight 1",
    b'grpc_server_started_total{grpc_method="Defragment",grpc_type="unary"} 1'])
def test_a_defragmentation_that_only_metrics_show_defers(relayed, defrag, sample):
    relayed[2].relay.hooks["/metrics"] = lambda _, forward: (200, forward()[1] + sample + b"\n")
    run = defrag(*SWEEP, "--wait=0", "--min-available=1", relayed.entrance, expect=3)
    assert run.concludes("m3", "defragmentation in flight")
    assert relayed.defragmented() == []


def test_metrics_that_never_come_stop_nothing(relayed, defrag, cleanup):
    over = threading.Event()
    cleanup.callback(over.set)
    for member in relayed:
        member.relay.hooks["/metrics"] = lambda *_: over.wait() and None
    defrag(*SWEEP, "--wait=0", relayed.entrance)
    assert relayed.defragmented() == IN_ORDER


def test_a_look_is_as_old_as_its_oldest_answer(relayed, defrag):
    def answer_late(_, forward):
        time.sleep(3.1)
        return forward()

    relayed[2].relay.hooks["kv/range"] = answer_late
    run = defrag.start(*SWEEP, "--lock=false", relayed.entrance)
    run.wait_until_it_says("too slow")
    assert relayed.defragmented() == [] and leftovers(relayed) == []


@pytest.mark.parametrize("rule", ["--all", "--free-space-above=2Mi"])
def test_somebody_elses_compaction_is_waited_for(etcd, defrag, rule):
    cluster = etcd(3, start=False)
    prefix = "experimental-" if etcd_version() < (3, 6) else ""
    for member in cluster:
        member.flags[f"{prefix}compaction-batch-limit"] = 1  # It sleeps 10 ms after each batch.
    cluster.start()
    for _ in range(150):
        fill(cluster, MIB // 32, value_size=MIB // 32)
    cluster.client.call("kv/compaction", revision=cluster.client.revision())
    defrag("run", rule, *cluster.flags)
    assert all(member.db_size() < MIB // 2 for member in cluster)


def test_a_run_right_after_a_long_compaction_frees_all_of_it(etcd, defrag):
    cluster = etcd(3)
    puts = [{"request_put": {"key": encode(f"/key/{index}"), "value": encode("v")}}
            for index in range(128)]
    for _ in range(1200):
        cluster.client.call("kv/txn", success=puts)
    assert cluster[0].db_size() > 8 * MIB
    cluster.client.call("kv/compaction", revision=cluster.client.revision())
    defrag(*SWEEP, *cluster.flags)
    assert all(member.db_size() < MIB // 2 for member in cluster)


def test_a_compaction_that_does_not_end_defers(relayed, defrag, cleanup):
    over = threading.Event()
    cleanup.callback(over.set)
    relayed[1].relay.hooks["kv/compaction"] = lambda *_: over.wait() and None
    run = defrag(*SWEEP, "--wait=0", "--command-timeout=2s", relayed.entrance, expect=3)
    assert run.reason == "CompactionInProgress" and run.concludes("m2", "compacting")
    assert relayed.defragmented() == [] and leftovers(relayed) == []


def test_a_compaction_whose_reply_was_lost_is_reported(relayed, defrag):
    asked = []

    def lose_the_reply(request, forward):
        reply, revision = forward(), int(json.loads(request)["revision"])
        asked.append(revision)
        return reply if revision < 0 else None

    fill(relayed, MIB)
    for member in relayed:
        member.relay.hooks["kv/compaction"] = lose_the_reply
    run = defrag(*SWEEP, "--wait=0", "--compaction", "--keep-revisions=1", relayed.entrance,
                 expect=3)
    assert run.json["status"]["compactedToRevision"] == asked[0]


def test_the_next_runner_waits_for_a_call_that_is_still_on_its_way(relayed, defrag, cleanup):
    deliver = threading.Event()
    cleanup.callback(deliver.set)
    relayed[1].relay.hooks["maintenance/defragment"] = \
        lambda _, forward: deliver.wait() and forward() and None
    defrag(*SWEEP, "--defrag-timeout=500ms", relayed.entrance, expect=1)
    run = defrag(*SWEEP, "--member=m3", "--deadline=3s", relayed.entrance, expect=3)
    assert run.reason == "DeadlineExceeded" and run.says("m2: waiting up to", "on its way")
    assert relayed.defragmented() == []

    deliver.set()
    wait_for(relayed[1].defragmentations, "the call to arrive")
    defrag(*SWEEP, "--member=m3", "--deadline=20s", relayed.entrance)
    assert relayed.defragmented() == ["m2", "m3"] and leftovers(relayed) == []


@pytest.mark.parametrize("rule", ["--all", "--free-space-above=1Gi"])
def test_an_inflight_key_that_keeps_changing_ends_at_the_deadline(relayed, defrag, rule):
    def rewrite(_, forward):
        relayed.client.put(INFLIGHT, f"{relayed[1].hex_id} somebody")
        return forward()

    for member in relayed:
        member.relay.hooks["kv/range"] = rewrite
    run = defrag("run", rule, "-ojson", "--deadline=2s", relayed.entrance, expect=3)
    assert run.reason == "DeadlineExceeded" and relayed.defragmented() == []


def test_the_advice_after_a_timeout_works(cluster, defrag, pause_on):
    run, release = pause_on(cluster[1], *cluster.flags,
                            command=("run", "--all", "--defrag-timeout=2s"))
    [advice] = commands(run.wait(expect=1))
    assert [word for word in advice if "timeout" in word] == ["--defrag-timeout=5m"]
    release()
    defrag(*advice)
    assert cluster.defragmented() == ["m2", *IN_ORDER]
