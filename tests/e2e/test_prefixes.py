"""`status --prefixes --under`, and the keys that are rewritten most."""

import pytest

from harness import MIB, Cluster, fill
from harness.data import fill_until_nospace

GROUP = "/registry/example.test/widgets/"
HOT = b"/leases/\x1b[2J\0" + b"x" * 300


@pytest.fixture(scope="module")
def store():
    with Cluster(1) as cluster:
        put = cluster.start().client.put
        for key, size in (("big/a", 3000), ("big/b", 2000), ("small/a", 10), ("job-1", 20),
                          ("job-2", 20), ("", 1)):
            put(GROUP + key, "v" * size)
        put(GROUP[:-1] + "0", "the first key past the prefix")
        for writes in range(1, 13):
            for _ in range(writes):
                put(f"/counters/{writes * 5 % 13:02}", "1")
        for _ in range(20):
            put(HOT, "1")
        yield cluster


def test_under_goes_deeper_and_counts_only_its_own_keys(store, defrag):
    whole = defrag("status", "--prefixes", "-ojson", *store.flags).json
    assert GROUP + "big/" not in [row["prefix"] for row in whole["prefixes"]]
    assert "under" not in whole and "underKeys" not in whole

    part = defrag("status", "--prefixes", f"--under={GROUP}", "-ojson", *store.flags).json
    assert [(row["prefix"], row["keys"]) for row in part["prefixes"]] == [
        (GROUP + "big/", 2), (GROUP + "job-", 2), (GROUP + "small/", 1)]
    assert part["prefixes"][0]["bytes"] == 5000 + 2 * len(GROUP + "big/a")
    assert (part["under"], part["underKeys"]) == (GROUP, 6)
    assert part["underBytes"] == sum(row["bytes"] for row in part["prefixes"]) + len(GROUP) + 1
    assert part["liveKeys"] == whole["liveKeys"] and "rewrittenKeys" not in part


def test_history_ranks_a_prefix_whose_keys_are_gone(etcd, defrag):
    cluster = etcd(1)
    fill(cluster, MIB)
    fill(cluster, 2 * MIB, "/gone/")
    cluster.client.delete_prefix("/gone/")
    gone, live = defrag("status", "--prefixes", "-ojson", *cluster.flags).json["prefixes"]
    assert (gone["prefix"], gone["keys"], gone["bytes"]) == ("/gone/", 0, 0)
    assert gone["historyBytes"] == pytest.approx(2 * MIB, abs=1024) and live["historyBytes"] == 0


def test_a_prefix_without_keys_says_so(store, defrag):
    run = defrag("status", "--prefixes", "--under=/none/", *store.flags)
    assert run.says("all keys under /none/ 0")


def test_the_most_rewritten_keys_come_first(store, defrag):
    hot, *rest = defrag("status", "--prefixes", "-ojson", *store.flags).json["rewrittenKeys"]
    assert hot == {"key": ("/leases/?[2J?" + "x" * 300)[:252] + "...", "version": 20,
                   "bytes": len(HOT) + 1}
    assert [(row["key"], row["version"]) for row in rest] == [
        (f"/counters/{writes * 5 % 13:02}", writes) for writes in range(12, 3, -1)]
    table = defrag("status", "--prefixes", "--under=/counters/", *store.flags)
    assert table.says("most rewritten", "/counters/08 12") and not table.says("/leases/")


def test_a_part_of_the_keys_does_not_change_the_verdict(etcd, defrag):
    cluster = etcd(1, quota=8 * MIB)
    fill(cluster, 1, "/tiny/", value_size=1)
    fill_until_nospace(cluster)
    # The size in use is still settling, and lies close to the default threshold.
    status = ["status", "-ojson", "--disalarm-threshold=0.5", *cluster.flags]
    plain, part = (defrag(*status, *flags, expect=4).json
                   for flags in ([], ["--prefixes", "--under=/tiny/"]))
    assert part["underKeys"] == 1
    assert "full of live data" in plain["message"] and "full of live data" in part["message"]
    assert plain["liveBytes"] == part["liveBytes"] and "prefixes" not in plain


@pytest.mark.parametrize("flags, words", [(["--under=/a"], "needs --prefixes"),
                                          (["--prefixes", "--under=" + "a" * 181], "180 bytes"),
                                          (["--prefixes", "--under="], "--under")])
def test_a_bad_under_is_refused(store, defrag, flags, words):
    assert defrag("status", *flags, *store.flags, expect=2).says(words)
