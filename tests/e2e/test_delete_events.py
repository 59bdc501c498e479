"""`run --compaction --delete-events`."""

import signal

import pytest

from e2e.common import assert_writable, untouched
from harness import MIB, EtcdError, objects, wait_for

QUOTA = 12 * MIB
RUN = ("run", "--compaction", "--wait-between-defrags=0", "--min-available=0")
ENCRYPTED = b"k8s:enc:aescbc:v1:key1:" + bytes(100)
# Keys beside those of the namespace "loud", and keys that only look like Events.
BYSTANDERS = dict([
    objects.event("lou", "a"), objects.event("loud-2", "a"), objects.event("loud0", "a"),
    ("/registry/events", b"v"), ("/registry/events0", b"v"), ("/shop/events/loud/a", b"{}"),
    ("/registry/pods/events/loud", objects.built_in("Pod", "events", "loud", "kubectl", 9)),
    ("/registry/example.com/events/loud/a",
     objects.custom("example.com", "Event", "loud", "a", "operator", 9)),
    ("/registry/example.org/events/loud/a", ENCRYPTED)])


def make_full(cluster):
    """With more Events of "loud"."""
    with pytest.raises(EtcdError, match="space exceeded"):
        objects.put_all(cluster.client, (objects.event("loud", f"filler.{index}", 30000)
                                         for index in range(10 ** 6)), max_bytes=MIB // 4)
    wait_for(cluster.client.alarms, "the NOSPACE alarm")


def user_keys(cluster):
    return {key for key in cluster.client.keys("/") if not key.startswith("/etcd-defrag/")}


@pytest.mark.smoke
def test_only_that_namespaces_events_go_and_in_batches(etcd, defrag):
    cluster = etcd(3, quota=QUOTA)
    client = cluster.client
    objects.put_all(client, BYSTANDERS.items())
    objects.put_all(client, (objects.event("loud", f"web-0.{index * 7919:x}", 0)
                             for index in range(12000)))
    objects.put_all(client, [objects.event("loud", "web-0."),
                             objects.event("loud", "a", prefix="/tenant/one"),
                             ("/tenant/two/events/loud/a", ENCRYPTED)], lease=client.grant(3600))
    make_full(cluster)
    doomed, before = len(user_keys(cluster)) - len(BYSTANDERS), client.revision()
    with untouched(cluster):
        defrag("plan", *RUN[1:], "--delete-events=loud", *cluster.flags, expect=None)

    run = defrag(*RUN, "--delete-events=loud", *cluster.flags)
    assert run.concludes(f"deleted {doomed} Events", "writable again")
    assert user_keys(cluster) == set(BYSTANDERS)
    assert 12000 / 5000 + 3 < client.revision() - before < 40
    # No batch's deletions outlast the compaction.
    assert all(member.db_size() < MIB // 8 for member in cluster)
    assert_writable(cluster)


def test_all_namespaces_but_never_another_key_among_them(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    strangers = {f"/registry/events/{key}": b"not an Event" for key in
                 ("", "a", "loud/", "loud/filler.1x", "loud/filler.20/note", "loud/" + "k" * 900,
                  "loud/" + "k" * 901, "zone/z")}
    objects.put_all(cluster.client, [*BYSTANDERS.items(), *strangers.items()])
    make_full(cluster)
    defrag(*RUN, "--delete-events=*", *cluster.flags)
    assert user_keys(cluster) == {*strangers, *(key for key in BYSTANDERS
                                                if not key.startswith("/registry/events/"))}
    assert_writable(cluster)


def test_nothing_is_deleted_unless_that_ends_nospace(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    objects.put_all(cluster.client, [objects.event("loud", "a"), objects.event("quiet", "a")])
    defrag(*RUN, "--delete-events=*", *cluster.flags)
    assert len(user_keys(cluster)) == 2
    make_full(cluster)
    before = user_keys(cluster)
    assert defrag(*RUN, "--delete-events=quiet", *cluster.flags, expect=4).says("loud")
    assert user_keys(cluster) == before


def test_a_signal_stops_it_between_batches_and_a_second_run_finishes(etcd, defrag):
    cluster = etcd(1, quota=QUOTA)
    # A stranger after each Event makes each a batch of its own.
    objects.put_all(cluster.client, (pair for index in range(1000) for pair in (
        objects.event("loud", f"e{index:04}", 0), (f"/registry/events/loud/e{index:04}x", b""))))
    make_full(cluster)
    count, revision = len(user_keys(cluster)), cluster.client.revision()
    run = defrag.start(*RUN, "--delete-events=loud", *cluster.flags)
    wait_for(lambda: cluster.client.revision() > revision + 1, "the first batches")
    run.signal(signal.SIGINT)
    run.wait(expect=None)
    left = len(user_keys(cluster))
    assert left > 1000 and run.concludes("stopped on request", f"deleted {count - left} Events")
    assert cluster.defragmented() == []
    defrag(*RUN, "--delete-events=loud", *cluster.flags)
    assert len(user_keys(cluster)) == 1000
    assert_writable(cluster)
