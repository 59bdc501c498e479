"""--snapshot: a whole, restorable file before anything is touched, or nothing at all."""

import base64
import hashlib
import json
import os
import re
import resource
import shutil
import signal
import stat
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from e2e.common import IN_ORDER, SWEEP, assert_writable, commands, leftovers, untouched
from harness import ETCD, MIB, ROOT, etcd_version, fill, fill_until_nospace, scratch_dir, wait_for
from harness.client import EtcdError, encode

COMPACT = ("--compaction", "--keep-revisions=0")


@pytest.fixture
def tmp_path():
    """On a disk, which /tmp need not be."""
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        yield Path(folder)


def mounting(script, *arguments):
    """A command that runs the script in a mount namespace of its own, and then the tool."""
    under = ["unshare", "--mount", "sh", "-ec", f'{script}; shift {len(arguments)}; exec "$@"',
             "sh", *arguments]
    if subprocess.run([*under, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("needs root, to mount file systems")
    return under


def restore(snapshot, member):
    """With etcd's own tool, which also checks the digest."""
    tool = ETCD.with_name("etcdctl") if etcd_version() < (3, 5) else ROOT / "build/tools/etcdutl"
    if not tool.exists():
        pytest.skip(f"needs {tool}; `make test-servers` builds it")
    subprocess.run([tool, "snapshot", "restore", snapshot, f"--name={member.name}",
                    f"--data-dir={member.flags['data-dir']}",
                    f"--initial-cluster={member.name}={member.peer_url}",
                    f"--initial-advertise-peer-urls={member.peer_url}"], check=True)


def value_at(client, key, revision):
    return base64.b64decode(
        client.call("kv/range", key=encode(key), revision=revision)["kvs"][0]["value"])


def is_whole(path):
    data = path.read_bytes()
    return len(data) > MIB and hashlib.sha256(data[:-32]).digest() == data[-32:]


def assert_nothing_happened(cluster, run, folder):
    assert list(folder.iterdir()) == [] and leftovers(cluster) == []
    assert cluster.defragmented() == [] and "compactedToRevision" not in run.json["status"]
    assert "snapshot" not in run.json["status"]


@pytest.mark.smoke
def test_a_compacted_revision_can_be_read_from_the_restored_snapshot(cluster, etcd, defrag,
                                                                     tmp_path):
    cluster.client.put("/precious", "old")
    revision = cluster.client.revision()
    cluster.client.put("/precious", "new")
    path = tmp_path / "before.db"

    run = defrag(*SWEEP, *COMPACT, f"--snapshot={path}", *cluster.flags)
    assert run.json["status"]["snapshot"] == str(path) and run.concludes(str(path))
    assert cluster.defragmented() == IN_ORDER
    assert [member.calls("Snapshot") for member in cluster] == [0, 1, 0]
    assert list(tmp_path.iterdir()) == [path] and stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(EtcdError, match="compacted"):
        value_at(cluster.client, "/precious", revision)

    restored = etcd(1, start=False)
    restore(path, restored[0])
    assert value_at(restored.start().client, "/precious", revision) == b"old"


def test_a_folder_gets_a_name_of_cluster_revision_and_time(cluster, defrag, tmp_path):
    cluster.enable_auth("secret")
    defrag(*SWEEP, f"--snapshot={tmp_path}", "--user=root:secret", *cluster.flags)
    path, = tmp_path.iterdir()
    cluster_id = int(cluster.client.status()["header"]["cluster_id"])
    assert re.fullmatch(rf"etcd-{cluster_id:x}-\d+-\d{{8}}T\d{{6}}Z\.db", path.name)
    assert is_whole(path)


def test_plan_and_a_run_with_nothing_to_do_save_none(shared, defrag, tmp_path):
    flags = [f"--snapshot={tmp_path}", *shared.flags]
    assert defrag("plan", "--all", *flags).concludes("would save a snapshot")
    defrag("run", *flags)
    # Just below the largest file: this run has to refresh the sizes before it knows.
    limit = max(member.db_size() for member in shared) - MIB // 2
    assert defrag("run", f"--free-space-above={limit}", *flags).says("refreshing the sizes")
    assert list(tmp_path.iterdir()) == [] and shared.defragmented() == []


def test_a_file_is_never_replaced(shared, defrag, tmp_path):
    path = tmp_path / "yesterday.db"
    path.write_text("precious")
    assert defrag(*SWEEP, f"--snapshot={path}", *shared.flags, expect=2).concludes("exists")
    assert path.read_text() == "precious"
    assert defrag(*SWEEP, f"--snapshot={tmp_path}/missing/", *shared.flags,
                  expect=2).concludes("No such file")


def test_a_write_that_fails_leaves_no_file(cluster, defrag, tmp_path):
    run = defrag(*SWEEP, *COMPACT, f"--snapshot={tmp_path}", *cluster.flags, expect=1,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
    assert run.reason == "SnapshotFailed" and run.concludes("File too large")
    assert_nothing_happened(cluster, run, tmp_path)


def test_a_small_disk_is_not_filled(cluster, defrag, tmp_path):
    under = mounting('mkfs.ext4 -qF -O ^has_journal "$1" 2M >&2; mount -o loop "$1" "$2"',
                     scratch_dir() / "disk", tmp_path)
    run = defrag(*SWEEP, *COMPACT, f"--snapshot={tmp_path}", *cluster.flags, under=under, expect=1)
    assert run.reason == "SnapshotFailed" and run.concludes("MiB free")
    assert_nothing_happened(cluster, run, tmp_path)


OVERLAY = 'mkdir -p a b c; mount -t overlay -o lowerdir=a,upperdir=b,workdir=c none "$2"'
VOLUMES = "kubelet/pods/1234/volumes"


def bound(source):
    return f'mkdir -p {source}; mount --bind {source} "$2"'


@pytest.mark.parametrize("script, words", [
    ('mount -t tmpfs none "$2"', "in memory"),
    (OVERLAY, "a container's own files"),
    (bound("io.containerd.snapshotter.v1.native/snapshots/7"), "a container's own files"),
    (bound(f"{VOLUMES}/kubernetes.io~empty-dir/backups"), "emptyDir"),
    (bound(f"{VOLUMES}/kubernetes.io~empty-dir/backups/sub-path"), "emptyDir"),
    (bound("systemd-private-1234-etcd-defrag.service-abc/tmp"), "PrivateTmp"),
], ids=["tmpfs", "overlay", "native layer", "emptyDir", "subPath", "PrivateTmp"])
def test_a_place_that_does_not_last_is_refused(shared, defrag, tmp_path, script, words):
    place, link = tmp_path / "a place", tmp_path / "link"
    place.mkdir()
    link.symlink_to(place)
    under = mounting(f'cd "$1"; {script}; cd "$2"', tmp_path, place)
    with untouched(shared):
        for command, target in ("run", "."), ("plan", place), ("run", link / "new.db"):
            run = defrag(command, "--all", *COMPACT, f"--snapshot={target}", *shared.flags,
                         under=under, expect=2)
            assert run.says("would not last", words)


def test_a_volume_within_a_containers_layer_keeps_the_file(cluster, defrag, tmp_path):
    layer, volume = tmp_path / "layer", tmp_path / VOLUMES / "kubernetes.io~csi/backups"
    layer.mkdir()
    volume.mkdir(parents=True)
    under = mounting(f'cd "$1"; {OVERLAY}; mkdir -p "$2/backups"; mount --bind "$3" "$2/backups"',
                     tmp_path, layer, volume)
    defrag(*SWEEP, f"--snapshot={layer}/backups", *cluster.flags, under=under)
    assert is_whole(*volume.iterdir())


def lacking(*calls):
    """A command under which these system calls fail, as on a file system without them."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    # LeakSanitizer cannot work under a tracer.
    return ["env", "LSAN_OPTIONS=detect_leaks=0", "strace", "-DD", "-o/dev/null",
            f"--inject={','.join(calls)}:error=EPERM"]


NO_LINKS = ("?link", "linkat")


@pytest.mark.parametrize("calls", [NO_LINKS, (*NO_LINKS, "renameat2")], ids=["FAT", "FUSE"])
def test_no_hard_link_is_needed(cluster, defrag, tmp_path, calls):
    defrag(*SWEEP, f"--snapshot={tmp_path}", *cluster.flags, under=lacking(*calls))
    path, = tmp_path.iterdir()
    assert is_whole(path) and stat.S_IMODE(path.stat().st_mode) == 0o600


class Unfinished(bytes):
    """A body that claims more than it has, so that its reader goes on waiting."""

    def __len__(self):
        return super().__len__() + 1


@pytest.mark.parametrize("links", [True, False])
def test_a_kill_leaves_no_file_or_one_that_the_next_run_removes(relayed, defrag, tmp_path, links):
    hooks = relayed[1].relay.hooks
    hooks["maintenance/snapshot"] = lambda _, forward: (200, Unfinished(forward()[1][:MIB]))
    sweep = [*SWEEP, "--lock=false", f"--snapshot={tmp_path}", relayed.entrance]
    run = defrag.start(*sweep, "--command-timeout=10m", under=[] if links else lacking(*NO_LINKS))

    def has_written():
        assert run.code is None, run
        return any(os.readlink(each).startswith(str(tmp_path)) and each.stat().st_size > MIB // 4
                   for each in Path(f"/proc/{run.process.pid}/fd").iterdir())

    wait_for(has_written, "part of the snapshot", ignoring=(OSError,))
    run.signal(signal.SIGKILL)
    run.wait(-signal.SIGKILL)
    assert len(list(tmp_path.iterdir())) == (0 if links else 1)
    hooks.clear()
    defrag(*sweep)
    assert is_whole(*tmp_path.iterdir())


def with_blob(line, blob):
    message = json.loads(line)
    message["result"]["blob"] = encode(blob)
    return json.dumps(message).encode() + b"\n"


DAMAGE = {
    "cut between pieces": lambda lines: lines[:5],
    "cut within a piece": lambda lines: [*lines[:5], lines[5][:999]],
    "no digest": lambda lines: lines[:-1],
    "a piece is lost": lambda lines: lines[:5] + lines[6:],
    "a piece is changed": lambda lines: [with_blob(lines[0], b"x" * 32768), *lines[1:]],
    "a wrong digest": lambda lines: [*lines[:-1], with_blob(lines[-1], b"x" * 32)],
    "an error": lambda lines: [*lines[:5], b'{"error":{"code":13,"message":"disk on fire"}}\n'],
    "no pieces": lambda lines: [b'{"result":{}}\n'],
}


def test_a_damaged_stream_leaves_no_file(relayed, defrag, tmp_path):
    for name, damage in DAMAGE.items():
        relayed[1].relay.hooks["maintenance/snapshot"] = \
            lambda _, forward: (200, b"".join(damage(forward()[1].splitlines(keepends=True))))
        run = defrag(*SWEEP, *COMPACT, f"--snapshot={tmp_path}", relayed.entrance, expect=1)
        assert run.reason == "SnapshotFailed", name
        assert_nothing_happened(relayed, run, tmp_path)


@pytest.mark.parametrize("signalled", [True, False])
def test_a_stalled_stream_ends_on_a_signal_or_by_itself(relayed, defrag, cleanup, tmp_path,
                                                        signalled):
    asked, over = threading.Event(), threading.Event()
    cleanup.callback(over.set)
    relayed[1].relay.hooks["maintenance/snapshot"] = lambda *_: asked.set() or over.wait() and None
    run = defrag.start(*SWEEP, *COMPACT, f"--snapshot={tmp_path}", relayed.entrance,
                       f"--command-timeout={'10m' if signalled else '2s'}")
    assert asked.wait(60)
    if signalled:
        run.signal(signal.SIGINT)
    run.wait(128 + signal.SIGINT if signalled else 1)
    assert run.reason == ("Cancelled" if signalled else "SnapshotFailed")
    assert_nothing_happened(relayed, run, tmp_path)


def test_a_rescue_offers_a_snapshot_and_the_offer_works(small, defrag, tmp_path):
    fill_until_nospace(small)
    small.client.delete_prefix("/junk/")
    advised, = commands(defrag("status", *small.flags, expect=4))
    offer = re.search(r"add\s+(--snapshot=)\S+", defrag.runs[-1].output)[1]
    defrag(*advised, f"{offer}{tmp_path}")
    assert is_whole(*tmp_path.iterdir())
    assert_writable(small)


def test_the_command_to_finish_with_does_not_trip_over_the_saved_file(cluster, defrag, tmp_path):
    fill(cluster, MIB)
    run = defrag("run", "--all", f"--snapshot={tmp_path}/one.db", "--deadline=5s",
                 "--wait-between-defrags=1m", *cluster.flags, expect=3)
    assert is_whole(tmp_path / "one.db")
    defrag(*commands(run)[0], "--wait-between-defrags=0")
