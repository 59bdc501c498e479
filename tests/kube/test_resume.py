"""A run saves one snapshot and compacts once, however many attempts it takes."""

import tempfile
from pathlib import Path

import pytest

from harness import ROOT, wait_for

from .proxy import ALWAYS, Reply
from .space import ALL, RUNS, state

pytestmark = pytest.mark.xdist_group("kube")


@pytest.fixture
def tmp_path():
    """On a disk, which /tmp need not be."""
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        yield Path(folder)


@pytest.fixture
def own(space, etcd):
    """One member with some history, and a run that compacts it."""
    cluster = etcd(1)
    write(cluster)
    space.run("once", "own", rule=ALL, minAvailable=0, compaction=True, keepRevisions=0)
    return cluster


def write(cluster):
    for value in b"1", b"2", b"3":
        cluster.client.put("key", value)


def compactions(cluster):
    return len(cluster[0].logged("finished scheduled compaction"))


def arguments(space, cluster, folder, *flags, **options):
    return space.reconcile("--cluster-name=own", *cluster.flags, f"--snapshot={folder}", *flags,
                           **options)


def test_a_run_that_is_deferred_after_compacting(defrag, space, own, tmp_path):
    revision = own.client.revision()
    defrag(*arguments(space, own, tmp_path, "--max-pause=1ms"), expect=3)
    write(own)
    watching = defrag.start(*arguments(space, own, tmp_path, "--max-pause=1ms", "--watch"))
    before = space.requests().count(f"get {RUNS}")
    wait_for(lambda: space.requests().count(f"get {RUNS}") >= before + 3, "more attempts")
    watching.process.terminate()
    watching.wait(None)
    defrag(*arguments(space, own, tmp_path))

    run = space.get(RUNS, "once")
    assert state(run)[0] == "Complete" and own.defragmented() == ["m1"]
    assert [str(file) for file in tmp_path.glob("*.db")] == [run["status"]["snapshot"]]
    assert run["status"]["compactedToRevision"] == revision and compactions(own) == 1


@pytest.mark.parametrize("stored, lost", [
    (1, False), (1, True), (2, False),
], ids=["the snapshot", "a snapshot that is then lost", "all but the compaction"])
def test_a_reconciler_that_stops_having_stored(defrag, space, own, proxy, tmp_path, stored, lost):
    def refuse_later_writes(request):
        writes = [each for each in proxy.requests if "/status" in each.path]
        if len(writes) == 1 + stored:  # The first says Running.
            proxy.intercept = lambda request: None
            proxy.once("PATCH", "/status", Reply(403, {}), ALWAYS)

    revision = own.client.revision()
    proxy.intercept = refuse_later_writes
    defrag(*arguments(space, own, tmp_path, server=proxy.url), expect=1)
    [first] = tmp_path.glob("*.db")
    assert compactions(own) == stored - 1 and own.defragmented() == []
    if lost:
        first.unlink()
    write(own)
    defrag(*arguments(space, own, tmp_path))

    status = space.get(RUNS, "once")["status"]
    assert [str(file) for file in tmp_path.glob("*.db")] == [status["snapshot"]]
    assert (status["snapshot"] != str(first)) == lost
    assert status["compactionLimit"] == revision and compactions(own) == 1


def test_what_was_done_to_another_cluster_does_not_count(defrag, space, own, tmp_path):
    space.set_status(RUNS, "once", phase="Running", clusterID="abc", snapshot=__file__,
                     compactionLimit=2, compactedToRevision=2)
    defrag(*arguments(space, own, tmp_path))
    status = space.get(RUNS, "once")["status"]
    assert [str(file) for file in tmp_path.glob("*.db")] == [status["snapshot"]]
    assert status["compactedToRevision"] == status["compactionLimit"] > 2
