"""`status` from a file: with --offline, and by itself where a preset's member is down."""

import re
import shutil

import pytest

from e2e.common import QUOTA, assert_writable, commands
from harness import MIB, Cluster, fill, fill_until_nospace
from harness.network import own_network
from harness.platforms import PLATFORMS

pytestmark = pytest.mark.one_transport

FIGURES = ("filledBy", "revision", "keptRevisions", "liveKeys", "liveBytes", "historyBytes",
           "sizeAfterDefragment", "sizeAfterCompaction", "prefixes", "rewrittenKeys")
LIMITS = (f"--etcd-storage-quota-bytes={QUOTA}", "--disalarm-threshold=0.7")


@pytest.fixture(scope="module")
def full():
    with Cluster(1, quota=QUOTA) as cluster:
        fill(cluster.start(), MIB)
        fill_until_nospace(cluster, history=True)
        yield cluster


def test_a_folder_and_its_file_tell_what_the_running_member_does(full, defrag):
    live = defrag("status", "--prefixes", "-ojson", *LIMITS, *full.flags, expect=4).json
    folder = full[0].flags["data-dir"]
    refused = defrag("status", f"--offline={folder}", expect=2)
    assert refused.says("running") and refused.stdout == ""

    full[0].kill()
    try:
        for path in folder, full[0].db:
            read = defrag("status", f"--offline={path}", "--prefixes", "-ojson", *LIMITS,
                          expect=4).json
            assert [read[name] for name in FIGURES] == [live[name] for name in FIGURES]
            assert read["filledBy"] == "History" and read["offline"] == str(path)
        unknown = defrag("status", f"--offline={folder}", expect=4)
        assert unknown.says("history", "/junk/", "NOSPACE", "--etcd-storage-quota-bytes")
        assert not unknown.says("full of")
    finally:
        full[0].start()


def test_a_snapshot_with_room_is_only_described(cluster, defrag, tmp_path):
    snapshot = tmp_path / "saved.db"
    defrag("run", "--all", "--member=m2", f"--snapshot={snapshot}", *cluster.flags)
    said = defrag("status", f"--offline={snapshot}")
    assert said.says("live data 1.0 MiB /live/", "free pages", "a defragmentation leaves 1.")
    assert commands(said) == []


@pytest.mark.parametrize("content", [None, b"", b"SQLite format 3\0" + bytes(16384)])
def test_what_is_no_database_gets_an_error_and_no_figures(defrag, tmp_path, content):
    path = tmp_path / "state.db"
    if content is not None:
        path.write_bytes(content)
    run = defrag("status", f"--offline={path}", "-ojson", expect=2)
    assert str(path) in run.json["message"] and not set(FIGURES) & set(run.json)


def test_k3s_that_died_on_a_full_store_is_diagnosed_from_its_folder(defrag, pki, cleanup, tmp_path):
    k3s = PLATFORMS["k3s"]
    k3s.lay_out(tmp_path, pki)
    cleanup.enter_context(own_network())
    cluster = cleanup.enter_context(k3s.cluster(pki, 1, quota=QUOTA))
    member, = cluster
    shutil.rmtree(tmp_path / k3s.data)
    member.flags["data-dir"] = tmp_path / k3s.data
    defrag.env.pop("ETCD_DEFRAG_TRANSPORT", None)
    defrag.env["ETCD_DEFRAG_HOST_ROOT"] = str(tmp_path)

    cluster.start()
    member.kill()
    stopped = defrag("status", expect=1)
    assert stopped.says("not running") and not stopped.says("SQLite")

    member.start()
    fill_until_nospace(cluster, history=True)
    member.kill()
    status = defrag("status", *LIMITS, expect=4)
    assert status.concludes("not running", "full of history", "/etc/rancher/k3s/config.yaml")
    assert not status.says("SQLite")
    member.flags["quota-backend-bytes"], = re.findall(r"quota-backend-bytes=(\d+)", status.stdout)
    member.start()
    defrag(*commands(status)[0])
    assert_writable(cluster)
    assert member.db_size() < MIB
