"""The pass over a database's pages, against what real members hold and then do."""

import contextlib
import hashlib
import itertools
import os
import random
import re
import shutil
import threading

import pytest

from e2e.common import assert_writable, commands
from harness import KIB, MIB, EtcdError, bolt, compact, objects, scratch_dir, wait_for
from harness.client import encode

ALL_KEYS = {"key": encode("\0"), "range_end": encode("\0")}
# For a longer search: SHAPE_SEEDS=200 SHAPE_QUOTA=256 (in MiB).
SEEDS = int(os.environ.get("SHAPE_SEEDS", 8))
QUOTA = int(os.environ.get("SHAPE_QUOTA", 8)) * MIB


def count_keys(client, **fields):
    return int(client.call("kv/range", count_only=True, **ALL_KEYS, **fields).get("count", 0))


def read(defrag, *flags, expect=0):
    return defrag("status", "--prefixes", "-ojson", *flags, expect=expect).json


def defragmented_size(member):
    member.client.call("maintenance/defragment", 600)
    return member.db_size()


def close_to(size):
    """A few pages come and go with each commit, which shows in a tiny file."""
    return pytest.approx(size, rel=0.02, abs=32 * KIB)


def assert_foretold(report, cluster):
    assert report["liveKeys"] == count_keys(cluster.client)
    assert report["sizeAfterDefragment"] == close_to(defragmented_size(cluster[0]))
    compact(cluster)
    assert report["sizeAfterCompaction"] == close_to(defragmented_size(cluster[0]))


def write_mixture(client):
    """Returns the live bytes, and those of the history."""
    sizes = random.Random(1).choices([0, 40, 700, 3000, 70 * KIB], [5, 20, 10, 5, 1], k=900)
    pairs = [(f"/{'ab'[index % 2]}/{index % 300:03}", b"v" * size)
             for index, size in enumerate(sizes)]
    objects.put_all(client, pairs)
    client.delete_prefix("/b/")
    live = sum(len(key) + len(value) for key, value in dict(pairs).items() if key < "/b/")
    return live, sum(len(key) + len(value) for key, value in pairs) - live + 150 * len("/b/000")


@pytest.mark.smoke
def test_counts_are_exact_and_sizes_come_true(etcd, defrag):
    cluster = etcd(1)
    for _ in range(300):
        cluster.client.grant(600)
    live, history = write_mixture(cluster.client)
    report = read(defrag, *cluster.flags)
    assert (report["liveBytes"], report["historyBytes"]) == (live, history)
    assert_foretold(report, cluster)


@pytest.mark.smoke
def test_a_last_mass_deletion_is_kept_by_newer_releases(etcd, defrag):
    cluster = etcd(1)
    objects.put_all(cluster.client, ((f"/{'k' * 200}/{index}", b"") for index in range(3000)))
    cluster.client.delete_prefix("/")
    assert_foretold(read(defrag, *cluster.flags), cluster)


@pytest.mark.parametrize("page_size", [16 * KIB, 64 * KIB])
def test_other_page_sizes(etcd, defrag, page_size):
    cluster = etcd(1, start=False)
    bolt.use_page_size(cluster[0], page_size)
    live, history = write_mixture(cluster.start().client)
    report = read(defrag, *cluster.flags)
    assert (report["liveKeys"], report["liveBytes"], report["historyBytes"]) == (150, live, history)
    assert report["sizeAfterCompaction"] % page_size == 0
    assert live < report["sizeAfterCompaction"] < report["sizeAfterDefragment"]


def test_the_largest_keys_and_values(etcd, defrag):
    cluster = etcd(1)
    size = 3 * MIB // 2 - KIB
    for index in range(7):
        cluster.client.put(f"/large/{index % 5}", b"v" * size)
    for ending in "aba":
        cluster.client.put("k" * size + ending, "")
    report = read(defrag, *cluster.flags)
    assert report["historyBytes"] == 2 * (size + len("/large/0")) + size + 1
    assert_foretold(report, cluster)


@pytest.mark.parametrize("claimed", [100, 3 * MIB])
def test_values_that_imitate_pages_change_nothing(etcd, defrag, claimed):
    cluster = etcd(1)
    objects.put_all(cluster.client, [("/real/0", b"m" * MIB)] * 5)
    report = read(defrag, *cluster.flags)
    cluster[0].kill()
    # Where a value lands is up to bbolt, so the imitations go in once that is known.
    file = bytearray(cluster[0].db.read_bytes())
    inside = [number for number in range(len(file) // 4096)
              if file[number * 4096:(number + 1) * 4096] == b"m" * 4096]
    for number in inside:
        file[number * 4096:(number + 1) * 4096] = bolt.false_leaf(number, b"/false/%d" % number,
                                                                  claimed)
    cluster[0].db.write_bytes(file)
    cluster[0].start()
    assert len(inside) > 1000 and b"/false/" in cluster.client.get("/real/0")
    after = read(defrag, *cluster.flags)
    for name in "liveKeys", "liveBytes", "historyBytes", "prefixes", "rewrittenKeys":
        assert after[name] == report[name]


@pytest.mark.smoke
def test_a_store_under_writes_is_read_as_of_one_revision(etcd, defrag):
    cluster = etcd(1)
    write_mixture(cluster.client)
    stop = threading.Event()

    def write():
        """Each revision adds one key and rewrites another, with 1,000 bytes each."""
        for index in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            objects.put_all(cluster.client, [(f"/new/{index:05}", b"v" * 990),
                                             ("/hot/00000", b"v" * 990)])

    writer = threading.Thread(target=write)
    writer.start()
    try:
        wait_for(lambda: cluster.client.get("/new/00001"), "the writer to start")
        reports = [read(defrag, *cluster.flags) for _ in range(4)]
    finally:
        stop.set()
        writer.join()
    added = [report["liveKeys"] - 151 for report in reports]
    assert added[0] < added[-1]
    for report, count in zip(reports, added):
        rows = {row["prefix"]: row for row in report["prefixes"]}
        assert (rows["/new/"]["keys"], rows["/hot/"]["historyBytes"]) == (count, (count - 1) * 1000)


@pytest.mark.smoke
def test_a_stopped_member_and_its_snapshot_read_as_it_did_running(etcd, defrag):
    cluster = etcd(1)
    write_mixture(cluster.client)
    member, folder = cluster[0], scratch_dir()
    running = read(defrag, *cluster.flags)
    assert defrag("status", f"--offline={member.db}", expect=2).says("a running etcd has it open")
    pages = member.db.read_bytes()[:member.db_size()]
    member.kill()
    snapshot = pages + hashlib.sha256(pages).digest()
    (folder / "whole").write_bytes(snapshot)
    shutil.copy(member.db, folder / "db")
    for path in folder / "whole", folder / "db", member.flags["data-dir"], member.db.parents[1]:
        report = read(defrag, f"--offline={path}")
        for name in "liveKeys", "liveBytes", "historyBytes", "prefixes", "rewrittenKeys":
            assert report[name] == running[name]

    for content, words in ((snapshot[:len(snapshot) // 2], "cut short"),
                           (snapshot[:-5], "cut short"),
                           (snapshot.replace(b"vvvv", b"vvvw", 1), "does not match its SHA-256"),
                           (pages[:8192] + bytes(len(pages) - 8192), "damaged"),
                           (member.log.read_bytes(), "not an etcd database")):
        (folder / "bad").write_bytes(content)
        run = defrag("status", "--prefixes", f"--offline={folder / 'bad'}", expect=2)
        assert run.says(f"cannot read {folder / 'bad'}", words) and not run.says("/a/")
    assert defrag("status", f"--offline={cluster.folder}", expect=2).says("member/snap/db")


def random_writes(chance, leaning):
    """An endless mixture of new keys, rewrites and Events, of sizes that the seed picks."""
    weights = {kind: chance.random() for kind in ("LiveData", "History", "Events")}
    weights[leaning] *= 5
    if leaning != "History" or chance.random() < 0.3:
        weights["History"] = 0
    if leaning == "LiveData":
        weights["Events"] = 0
    sizes = chance.sample([200, 300, 900, 1400, 2000, 3000, 5000, 20 * KIB, 60 * KIB],
                          chance.randint(1, 3))
    hot, namespaces = chance.choice([1, 100, 1000]), chance.choice([1, 3, 30])
    prefix = chance.choice(["/registry", "/tenant/one"])
    for index in itertools.count():
        [kind], size = chance.choices(list(weights), list(weights.values())), chance.choice(sizes)
        if kind == "Events":
            yield objects.event(f"ns-{chance.randrange(namespaces)}", f"e.{index:x}", size, prefix)
        else:
            yield f"/{kind}/{index if kind == 'LiveData' else chance.randrange(hot)}", b"v" * size


def fill_at_random(cluster, seed):
    """In stretches, between which it may delete keys or compact."""
    chance, client = random.Random(seed), cluster.client
    leaning = ["History", "Events", "LiveData", "FreePages"][seed % 4]
    writes = random_writes(chance, "History" if leaning == "FreePages" else leaning)
    upsets = chance.randrange(4)
    with pytest.raises(EtcdError, match="space exceeded"):
        while True:
            objects.put_all(client, itertools.islice(writes, 200), max_bytes=QUOTA // 64)
            if upsets and chance.random() < 0.2:
                upsets -= 1
                client.delete_prefix(f"/LiveData/{chance.randrange(10)}")
                if chance.random() < 0.5:
                    compact(cluster)
                    client.put("/since", "")
    wait_for(client.alarms, "the NOSPACE alarm")
    if leaning == "FreePages":
        with contextlib.suppress(EtcdError):  # Perhaps it has just been compacted.
            compact(cluster)


@pytest.mark.one_transport
@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.smoke] * (seed < 2))
                                  for seed in range(SEEDS)])
def test_the_advice_on_a_store_of_any_shape_ends_the_incident(etcd, defrag, seed):
    cluster = etcd(1, quota=QUOTA)
    fill_at_random(cluster, seed)
    member, flags = cluster[0], [*cluster.flags, "--min-available=0"]
    report = read(defrag, *flags, expect=4)
    assert report["liveKeys"] == count_keys(cluster.client)
    status = defrag("status", *flags, expect=4)
    kept = {key for key in cluster.client.keys("/") if "/events/" not in key}

    if report["filledBy"] == "LiveData":
        assert report["sizeAfterCompaction"] == close_to(defragmented_size(member))
        member.flags["quota-backend-bytes"] = re.search(r"backend-bytes=(\d+)", status.output)[1]
        member.restart()
        defrag("run", *flags)
    else:
        defrag(*commands(status)[0])
        if report["filledBy"] != "Events":
            size = "sizeAfterCompaction" if report["filledBy"] == "History" else \
                "sizeAfterDefragment"
            assert report[size] == close_to(member.db_size())
    assert kept <= set(cluster.client.keys("/"))
    assert_writable(cluster)
