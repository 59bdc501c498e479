"""The API server's own etcd is under NOSPACE."""

import pytest

from harness import MIB, compact, fill_until_nospace, wait_for

from .apiserver import ApiError
from .space import POLICIES, RUNS, Space, state

pytestmark = pytest.mark.xdist_group("kube-own-etcd")


@pytest.fixture(scope="module")
def server(start_server):
    with start_server(3, quota=12 * MIB) as started:
        yield started.install()


def fill_up(space):
    """With history, as Kubernetes does once it has stopped compacting."""
    fill_until_nospace(space.server.etcd, history=True)
    with pytest.raises(ApiError, match="database space exceeded"):
        space.run("refused")


def test_run_rescues_it_and_then_the_record_appears(defrag, space, server):
    arguments = space.record("--cluster-name=own", "--disalarm-threshold=0.5", *server.etcd.flags)
    fill_up(space)
    assert defrag(*arguments, expect=4).says("--compaction", "was not recorded")
    defrag(*arguments, "--compaction")
    [record] = space.all(RUNS)
    assert state(record) == ("Complete", "Complete") and record["status"]["alarmDisarmed"]
    assert record["status"]["compactedToRevision"] and not server.etcd.client.alarms()


def test_the_last_elected_sweeps_first_and_records_afterwards(defrag, space, server):
    space.register(server.etcd)
    space.policy("care", when={"freeSpaceAbove": "1Gi"}, minInterval="1s", compaction=True)
    elected = defrag.start(*space.reconcile("--watch"))
    elected.wait_until_it_says("elected")
    standby = defrag.start(*space.reconcile("--watch"))
    standby.wait_until_it_says("waiting")
    before = len(server.etcd.defragmented())
    fill_until_nospace(server.etcd, history=True)

    wait_for(lambda: "lastSuccessfulTime" in space.get(POLICIES, "care").get("status", {}), "a run")
    [record] = space.all(RUNS)
    assert state(record) == ("Complete", "Complete") and record["status"]["alarmDisarmed"]
    assert space.get(POLICIES, "care")["status"]["fruitlessRuns"] == 0
    assert record["metadata"]["ownerReferences"][0]["name"] == "care"
    assert len(server.etcd.defragmented()) == before + 3 and not standby.says("sweeping")


def test_a_run_that_was_waiting_rescues_it_too(defrag, space, server):
    space.register(server.etcd)
    space.run("waits", rule={"all": True})
    server.etcd.client.put("/etcd-defrag/lock", "rival", lease=server.etcd.client.grant(600))
    reconciler = defrag.start(*space.reconcile("--watch"))
    space.wait("waits", "Pending", "Queued")
    fill_until_nospace(server.etcd)
    server.etcd.client.delete_prefix("/junk/")
    compact(server.etcd)
    # It now waits for another reason, which cannot be written.
    server.etcd[2].kill()
    server.etcd.client.delete_prefix("/etcd-defrag/")
    reconciler.wait_until_it_says("cannot patch etcddefrags/status")
    server.etcd[2].start()
    assert space.wait("waits", "Complete")["status"]["alarmDisarmed"]


def test_a_reconciler_that_starts_too_late_says_what_to_do(defrag, server):
    space = Space(server)
    arguments = space.reconcile()
    space.run("once")
    fill_up(space)
    assert defrag(*arguments, expect=1).says("own etcd is full", "etcd-defrag status")
    defrag("run", "--compaction", *server.etcd.flags)
