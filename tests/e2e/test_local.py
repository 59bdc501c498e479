"""--local: one runner on each node, with peers out of its reach or within it."""

import pytest

from e2e.common import (BRIEFLY, IN_ORDER, QUOTA, SWEEP, assert_writable, commands,
                        fill_with_free_pages, leftovers, outcomes)
from harness import Forwarder, fragment, free_port, wait_for


@pytest.fixture
def nodes(etcd, cleanup):
    """`loopback` is the URL that all advertise. It leads to whichever node we stand on."""
    cluster = etcd(3, quota=QUOTA, start=False)
    cluster.loopback = cleanup.enter_context(Forwarder(cluster[0].port))
    for member in cluster:
        member.advertise(cluster.loopback.url)
    cluster.start().move_leader(cluster[0])
    fragment(cluster)
    return cluster


def on(member):
    return ["--local", f"--endpoints={member.url}"]


@pytest.mark.smoke
def test_each_timer_touches_its_own_member(nodes, defrag):
    for member in nodes:
        nodes.loopback.backends = [member.port]
        run = defrag(*SWEEP, "--local", f"--endpoints={nodes.loopback.url}")
        assert sorted(outcomes(run).values()) == ["Defragmented", "Skipped", "Skipped"]
    assert nodes.defragmented() == ["m1", "m2", "m3"]
    assert not any(call.as_leader for call in nodes.defragmentations())
    assert leftovers(nodes) == []


def test_without_the_flag_one_member_is_not_taken_for_three(nodes, defrag):
    run = defrag(*SWEEP, *BRIEFLY, f"--endpoints={nodes.loopback.url}", expect=3)
    assert nodes.defragmented() == []
    assert run.says("--local")


def test_timers_that_fire_together_take_turns(nodes, defrag, pause_on):
    first, release = pause_on(nodes[1], *on(nodes[1]))
    others = [defrag.start(*SWEEP, *on(member)) for member in (nodes[0], nodes[2])]
    for run in others:
        run.wait_until_it_says("waiting up to")
    release()
    for run in [first, *others]:
        run.wait()
    assert sorted(nodes.defragmented()) == ["m1", "m2", "m3"]


@pytest.mark.smoke
def test_a_crashed_peer_defers(nodes, defrag):
    nodes[2].kill()
    wait_for(lambda: nodes[1].client.metric("etcd_network_active_peers") == 1, "m2 to notice")
    assert defrag(*SWEEP, *BRIEFLY, *on(nodes[1]), expect=3).concludes("m3")
    assert nodes.defragmented() == []


@pytest.mark.smoke
@pytest.mark.since(3, 5)
@pytest.mark.one_transport
def test_without_metrics_it_needs_min_available(etcd, defrag):
    cluster = etcd(3, start=False)
    cluster[1].split_ports()
    for peer in (cluster[0], cluster[2]):
        peer.advertise(f"http://127.0.0.1:{free_port()}")
    cluster.start()
    here = ["--transport=auto", *on(cluster[1])]
    assert defrag(*SWEEP, *BRIEFLY, *here, expect=3).says("metrics", "--min-available")
    assert cluster.defragmented() == []
    defrag(*SWEEP, "--min-available=1", *here)
    assert cluster.defragmented() == ["m2"]


@pytest.mark.smoke
def test_under_nospace_it_prints_a_procedure_that_works(nodes, defrag):
    fill_with_free_pages(nodes)
    run = defrag("run", "--local", f"--endpoints={nodes.loopback.url}", expect=4)
    assert nodes.defragmented() == []
    command, = commands(run)
    assert "--lock=false" in command

    for member in nodes:
        nodes.client.raise_alarm(member.id, "NOSPACE")
    for done, member in enumerate(nodes, 1):
        nodes.loopback.backends = [member.port]
        defrag(*command, expect=0 if done == 3 else 4)
        assert nodes.client.alarms() == {(other.id, "NOSPACE") for other in nodes[done:]}
    assert nodes.defragmented() == ["m1", "m2", "m3"]
    assert_writable(nodes)


@pytest.mark.smoke
def test_runners_that_reach_the_peers_keep_the_usual_order(cluster, defrag):
    early = [defrag.start(*SWEEP, *on(member)) for member in (cluster[0], cluster[2])]
    for run in early:
        run.wait_until_it_says("waiting for the runner on the node of m2")
    assert cluster.defragmented() == []
    defrag(*SWEEP, *on(cluster[1]))
    for run in early:
        run.wait()
    assert cluster.defragmented() == IN_ORDER
    assert leftovers(cluster) == []


def test_a_node_without_a_runner_only_delays_the_next(cluster, defrag):
    assert defrag(*SWEEP, "--wait=1s", *on(cluster[2])).says("no runner on the node of m2")
    assert cluster.defragmented() == ["m3"]


def test_under_nospace_the_order_stands_in_for_the_lock(small, defrag):
    fill_with_free_pages(small)
    run = defrag("run", "--wait=1s", *on(small[2]), expect=4)
    assert run.concludes("m2 comes first") and small.defragmented() == []
    assert "--local" not in commands(run)[0]
    assert not defrag("status", *on(small[1]), expect=4).says("--lock=false")

    runs = [defrag.start("run", *on(member)) for member in small]
    assert [run.wait(None).code for run in runs][0] == 0
    assert small.defragmented() == IN_ORDER
    assert_writable(small)
