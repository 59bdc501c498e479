"""A defragmentation that fails, or whose end is unknown, stops the sweep and is not repeated."""

import os
import subprocess

import pytest

from e2e.common import (BRIEFLY, IN_ORDER, INFLIGHT, SWEEP, leftovers, outcomes,
                        wait_until_finished)
from harness import MIB, Forwarder, etcd_version, fragment


@pytest.mark.smoke
def test_a_backup_holds_ours_past_its_timeout(cluster, defrag, pause_on):
    frozen = cluster[1]
    run, release = pause_on(frozen, "--defrag-timeout=1s", *cluster.flags)
    run.wait(expect=1)
    assert (outcomes(run)["m2"], run.members["m2"]["reason"]) == ("Failed", "TimedOut")
    assert run.says("may still")
    assert int(cluster.client.get(INFLIGHT).split()[0], 16) == frozen.id

    defrag(*SWEEP, *BRIEFLY, "--min-available=1", *cluster.flags, expect=3)
    assert cluster.defragmented() == ["m2"]

    release()
    defrag("run", "--free-space-above=2Mi", *cluster.flags)
    assert cluster.defragmented() == IN_ORDER
    assert leftovers(cluster) == []


def test_a_broken_connection_does_not_bring_a_second_call(etcd, pause_on, cleanup):
    cluster = etcd(3, start=False)
    link = cleanup.enter_context(Forwarder(cluster[1].port))
    cluster[1].advertise(link.url)
    cluster.start().move_leader(cluster[0])
    fragment(cluster)
    run, release = pause_on(cluster[1], f"--endpoints={cluster[0].url}")
    link.cut()
    run.wait(expect=1)
    assert cluster.client.get(INFLIGHT), "the call is still in flight"
    release()
    wait_until_finished(cluster[1])
    assert cluster.defragmented() == ["m2"]


def test_a_lost_reply_does_not_bring_a_second_call(relayed, defrag):
    def lose_the_reply(_, forward):
        forward()

    relayed[1].relay.hooks["maintenance/defragment"] = lose_the_reply
    defrag(*SWEEP, relayed.entrance, expect=1)
    assert relayed.defragmented() == ["m2"]


@pytest.mark.smoke
def test_a_member_that_dies_in_its_pause_is_left_alone_until_it_is_named(cluster, defrag, pause_on):
    run, _ = pause_on(cluster[1], "--min-available=1", *cluster.flags)
    cluster[1].kill()
    run.wait(expect=1)
    assert cluster.defragmented() == ["m2"]
    assert (outcomes(run)["m2"], run.reason) == ("Failed", "MemberFailed")
    assert "dbSizeAfter" not in run.members["m2"]

    cluster[1].start()
    for _ in range(2):  # The second run has only our key to go by.
        later = defrag("run", "--free-space-above=2Mi", "-ojson", *cluster.flags)
        assert later.members["m2"]["reason"] == "KilledInPause" and later.says("liveness probe")
    assert [member.db_size() < 3 * MIB for member in cluster] == [True, False, True]

    defrag("run", "--free-space-above=2Mi", f"--member={cluster[1].hex_id}", *cluster.flags)
    assert cluster[1].db_size() < 3 * MIB and leftovers(cluster) == []


def give_a_small_disk(member):
    """Its data goes on a file system that only its process sees. Its log of writes does not."""
    folder = member.flags["data-dir"]
    folder.mkdir()
    member.flags["wal-dir"] = member.folder / "wal"
    member.under = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                    'mount -t tmpfs -o size=32m none "$0" && exec setpriv --pdeathsig KILL "$@"',
                    folder]
    if subprocess.run([*member.under, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")


@pytest.mark.smoke
def test_a_full_disk_is_named_and_stops_the_sweep(etcd, defrag):
    cluster = etcd(3, start=False)
    cramped = cluster[1]
    give_a_small_disk(cramped)
    cluster.start().move_leader(cluster[0])
    fragment(cluster, live=6 * MIB)
    disk = f"/proc/{cramped.process.pid}/root{cramped.flags['data-dir']}"
    room = os.statvfs(disk)
    with open(f"{disk}/ballast", "wb") as ballast:
        ballast.write(bytes(room.f_bavail * room.f_bsize - 2 * MIB))

    run = defrag(*SWEEP, "--min-available=1", *cluster.flags, expect=1)
    assert [(call.member, call.succeeded) for call in cluster.defragmentations()] == [("m2", False)]
    if etcd_version() >= (3, 5, 17):  # Earlier releases may crash before they reply.
        assert run.concludes("m2", "no space left", "disk")
        assert leftovers(cluster) == []
