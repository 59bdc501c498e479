"""No member is touched unless the whole cluster is well."""

import signal

import pytest

from e2e.common import (BRIEFLY, IN_ORDER, PATIENTLY, SWEEP, frozen_by_somebody_else, leftovers,
                        outcomes, untouched)
from harness import Forwarder, Member


@pytest.mark.smoke
def test_a_member_that_is_down_defers_every_command(cluster, defrag):
    cluster[2].kill()
    with untouched(cluster):
        assert defrag("status", *cluster.flags, expect=3).concludes("m3", "refused")
        assert defrag("plan", "--all", PATIENTLY, *cluster.flags, expect=3).concludes("m3")
        defrag(*SWEEP, "--wait=0", "--member=m2", *cluster.flags, expect=3)
        run = defrag(*SWEEP, *BRIEFLY, *cluster.flags, expect=3)
    assert (run.json["status"]["phase"], run.reason) == ("Failed", "ClusterNotHealthy")
    assert "dbSizeBefore" not in run.members["m3"]


def test_waits_for_a_member_to_come_back(cluster, defrag):
    cluster[2].kill()
    run = defrag.start(*SWEEP, *cluster.flags)
    run.wait_until_it_says("wait", "m3")
    assert cluster.defragmented() == []
    cluster[2].start()
    run.wait()
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


def test_min_available_counts_the_healthy_others(etcd, defrag):
    cluster = etcd(5)
    cluster.move_leader(cluster[0])
    cluster[1].kill()
    defrag(*SWEEP, *BRIEFLY, *cluster.flags, expect=3)
    defrag(*SWEEP, *BRIEFLY, "--min-available=4", *cluster.flags, expect=3)
    assert cluster.defragmented() == []
    run = defrag(*SWEEP, "--min-available=3", *cluster.flags)
    assert cluster.defragmented() == ["m3", "m4", "m5", "m1"]
    assert outcomes(run)["m2"] == "Skipped"


def test_min_available_excuses_members_that_stay_silent(etcd, defrag):
    cluster = etcd(5)
    cluster.move_leader(cluster[0])
    cluster[1].suspend()
    cluster[2].kill()
    defrag(*SWEEP, "--command-timeout=2s", "--min-available=2", *cluster.flags)
    assert cluster.defragmented() == ["m4", "m5", "m1"]


@pytest.mark.parametrize("fault", [Member.kill, Member.suspend])
def test_a_member_lost_in_mid_sweep_stops_it(cluster, pause_on, fault):
    run, release = pause_on(cluster[1], *BRIEFLY, *cluster.flags)
    fault(cluster[2])
    release()
    run.wait(expect=3)
    assert cluster.defragmented() == ["m2"]
    assert outcomes(run)["m2"] == "Defragmented"
    assert run.concludes("m3") and leftovers(cluster) == []


@pytest.mark.smoke
def test_a_cluster_without_quorum_is_left_alone(cluster, defrag):
    cluster[1].kill()
    cluster[2].kill()
    run = defrag(*SWEEP, *BRIEFLY, "--min-available=0", "--lock=false", *cluster.flags, expect=3)
    assert cluster.defragmented() == []
    assert run.concludes("quorum")


def test_a_member_that_answers_but_cannot_catch_up_defers(etcd, defrag, cleanup):
    cluster = etcd(3, start=False)
    links = []
    for member in cluster:
        links.append(cleanup.enter_context(Forwarder(int(member.peer_url.rsplit(":")[-1]))))
        member.peer_url = member.flags["initial-advertise-peer-urls"] = links[-1].url
    cluster.start().move_leader(cluster[0])
    # m3 still hears the leader, but cannot be heard: it speaks on streams that the others
    # open, and failing those by POST.
    links[2].close()
    for link in links[:2]:
        link.on_request = lambda chunk: None if b"POST /raft" in chunk else chunk

    run = defrag(*SWEEP, *BRIEFLY, *cluster.flags, expect=3)
    assert int(cluster[2].client.status()["leader"]) == cluster[0].id
    assert cluster.defragmented() == []
    assert run.reason == "ClusterNotHealthy" and run.concludes("m3")


def test_a_member_that_disagrees_or_reports_an_error_defers(relayed, defrag):
    for claim in {"leader": str(relayed[1].id)}, {"errors": ["the disk is on fire"]}:
        relayed[2].relay.edit_status(lambda status: status.update(claim))
        assert defrag(*SWEEP, "--wait=0", relayed.entrance, expect=3).concludes("m3")
        assert relayed.defragmented() == []


def test_a_voter_that_has_not_started_defers(cluster, defrag):
    newcomer = cluster.add_member(start=False)
    run = defrag(*SWEEP, *BRIEFLY, f"--endpoints={cluster[0].url}", expect=3)
    assert run.says(newcomer.hex_id, "started")
    assert cluster.defragmented() == []


@pytest.mark.smoke
def test_corrupt_defers_at_once_and_is_never_disarmed(cluster, defrag):
    cluster.client.raise_alarm(cluster[2].id, "CORRUPT")
    assert defrag("status", *cluster.flags, expect=3).concludes("CORRUPT", "m3")
    cluster.client.raise_alarm(cluster[1].id, "NOSPACE")
    run = defrag(*SWEEP, PATIENTLY, "--min-available=0", "--compaction", *cluster.flags, expect=3)
    assert run.reason == "Corrupt"
    assert cluster.defragmented() == []
    assert cluster.client.alarms() == {(cluster[1].id, "NOSPACE"), (cluster[2].id, "CORRUPT")}


def test_a_membership_change_in_mid_sweep_defers_at_once(cluster, pause_on):
    run, release = pause_on(cluster[1], PATIENTLY, *cluster.flags)
    cluster.add_member(learner=True, start=False)
    release()
    assert run.wait(expect=3).reason == "MembershipChanged"
    assert cluster.defragmented() == ["m2"]


@pytest.mark.smoke
def test_somebody_elses_defragmentation_is_never_excused(cluster, defrag):
    with frozen_by_somebody_else(cluster[2]):
        run = defrag(*SWEEP, *BRIEFLY, "--min-available=1", *cluster.flags, expect=3)
        assert cluster.defragmented() == ["m3"]
    assert run.concludes("m3", "frozen")


def test_a_frozen_member_that_falls_silent_is_not_excused(cluster, defrag):
    cluster.move_leader(cluster[0])
    with frozen_by_somebody_else(cluster[2]):
        run = defrag.start(*SWEEP, "--command-timeout=1s", "--wait=6s", "--min-available=1",
                           *cluster.flags)
        run.wait_until_it_says("wait", "m3", "frozen")
        cluster[2].suspend()
        run.wait(expect=3)
        cluster[2].process.send_signal(signal.SIGCONT)
    assert cluster.defragmented() == ["m3"] and run.concludes("m3", "was frozen")


def test_goes_on_once_somebody_elses_defragmentation_has_ended(cluster, defrag):
    with frozen_by_somebody_else(cluster[0]):
        run = defrag.start(*SWEEP, "--command-timeout=2s", *cluster.flags)
        run.wait_until_it_says("wait", "m1")
    run.wait()
    assert cluster.defragmented() == ["m1", *IN_ORDER]
