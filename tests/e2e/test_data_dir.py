"""--data-dir: the local member's disk is checked before it is asked to copy its database."""

import os
import re
import shutil
import subprocess

import pytest

from e2e.common import IN_ORDER, SWEEP, untouched
from harness import MIB, fragment


@pytest.fixture
def cramped(etcd, request):
    """m3 keeps its database on a small disk that only its process sees. Gives its path for us."""
    cluster = etcd(3, start=False)
    folder = cluster[2].flags["data-dir"]
    (folder / "member/snap").mkdir(parents=True)
    if getattr(request, "param", None) == "wal-dir":
        cluster[2].flags["wal-dir"] = cluster.folder / "wal"
    cluster[2].under = [
        "unshare", "--map-root-user", "--mount", "sh", "-c",
        'mount -t tmpfs -o size=32m none "$0/member/snap" && exec setpriv --pdeathsig KILL "$@"',
        folder]
    if subprocess.run([*cluster[2].under, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    cluster.start().move_leader(cluster[0])
    fragment(cluster, live=6 * MIB)
    return cluster, f"/proc/{cluster[2].process.pid}/root{folder}"


def leave_2_mib(folder):
    """Fills the disk with what a failed defragmentation leaves, and returns that file."""
    room = os.statvfs(f"{folder}/member/snap")
    leftover = f"{folder}/member/snap/db.tmp.123"
    with open(leftover, "wb") as ballast:
        ballast.write(bytes(room.f_bavail * room.f_bsize - 2 * MIB))
    return leftover


@pytest.mark.smoke
def test_a_disk_without_room_defers_until_the_leftover_is_removed(cramped, defrag):
    cluster, folder = cramped
    leftover = leave_2_mib(folder)
    flags = [f"--data-dir={folder}", *cluster.flags]

    assert defrag("status", *flags, expect=None).says("m3", "db.tmp")
    with untouched(cluster):
        assert defrag("plan", "--all", *flags, expect=3).concludes("m3", "has 2.0 MiB free")
    run = defrag(*SWEEP, *flags, expect=3)
    assert run.reason == "DiskTooFull" and run.concludes("m3", "MiB short", "db.tmp")
    defrag(*SWEEP, "--member=m2", *flags)

    os.remove(leftover)
    assert not defrag(*SWEEP, *flags).says("db.tmp")
    assert cluster.defragmented() == ["m2", *IN_ORDER]


@pytest.mark.parametrize("cramped", ["wal-dir"], indirect=True)
def test_a_folder_without_its_log_is_checked_for_any_member_that_it_may_be(cramped, defrag):
    cluster, folder = cramped
    leftover = leave_2_mib(folder)
    sweep = [*SWEEP, f"--data-dir={folder}"]
    run = defrag(*sweep, *cluster.flags, expect=3)
    assert run.reason == "DiskTooFull" and run.concludes("this machine", "2.0 MiB free")
    run = defrag(*sweep, "--local", f"--endpoints={cluster[2].url}", expect=3)
    assert run.reason == "DiskTooFull" and run.concludes("the disk of m3")
    os.remove(leftover)
    assert not defrag(*sweep, *cluster.flags).says("not checked")
    assert cluster.defragmented() == IN_ORDER


@pytest.mark.parametrize("version, synced", [("3.5.16", True), ("3.7.4", True), ("3.7.5", False)])
def test_the_folder_is_synced_where_etcd_does_not(relayed, defrag, tmp_path, version, synced):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    for member in relayed:
        member.relay.edit_status(lambda status: status.update(version=version))
    folder, trace = relayed[2].flags["data-dir"], tmp_path / "trace"
    # LeakSanitizer cannot work under a tracer.
    under = ["env", "LSAN_OPTIONS=detect_leaks=0", "strace", "-ys80", "-o", trace]
    sweep = [*SWEEP, f"--data-dir={folder}", relayed.entrance]

    run = defrag(*sweep, under=under)
    calls = re.findall(rf"POST /v3/maintenance/(defragment)|(fsync)\(\d+<{folder}/member/snap>",
                       trace.read_text())
    assert ["".join(call) for call in calls] == \
        ["defragment", "defragment", *["fsync"] * synced, "defragment"]
    assert run.says("can lose writes") == (version == "3.7.4")
    run = defrag(*sweep[:-1], "--local", f"--endpoints={relayed[2].relay.url}")
    assert not run.says("lose writes")
    run = defrag(*sweep, "--member=m3", under=[*under, "--inject=fsync:error=EIO"])
    assert run.says("cannot sync", "Input/output error") == synced


def test_a_folder_that_is_not_a_members_is_refused(shared, etcd, defrag, tmp_path):
    cases = {etcd(1)[0].flags["data-dir"]: "another cluster", tmp_path: "No such file"}
    with untouched(shared):
        for folder, words in cases.items():
            run = defrag(*SWEEP, f"--data-dir={folder}", *shared.flags, expect=3)
            assert run.reason == "DiskUnknown" and run.concludes(words)


def test_with_local_the_folder_must_be_that_members(shared, defrag):
    plan = ["plan", "--all", "--local", f"--endpoints={shared[1].url}"]
    defrag(*plan, f"--data-dir={shared[1].flags['data-dir']}")
    assert defrag(*plan, f"--data-dir={shared[2].flags['data-dir']}",
                  expect=3).concludes("holds the data of m3")
