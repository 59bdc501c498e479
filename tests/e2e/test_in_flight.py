"""The gate sees the work of others, and acts only on a fresh look."""

import threading
import time

import pytest

from e2e.common import BRIEFLY, IN_ORDER, SWEEP, leftovers, untouched


@pytest.mark.smoke
def test_a_member_that_sends_a_snapshot_is_not_frozen(cluster, defrag):
    with cluster[2].backup():
        with untouched(cluster):
            assert defrag("plan", "--all", *cluster.flags, expect=3).says("m3", "snapshot")
            run = defrag(*SWEEP, *BRIEFLY, "--min-available=1", *cluster.flags, expect=3)
        assert run.reason == "SnapshotInProgress" and run.says("m3", "backup")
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
    assert run.says("m3", "defragmentation in flight")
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
    run = defrag(*SWEEP, "--wait=0", "--lock=false", relayed.entrance, expect=3)
    assert run.says("too slow")
    assert relayed.defragmented() == [] and leftovers(relayed) == []
