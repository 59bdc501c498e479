"""Reading the keys must not hurt the member that serves them."""

import random

import pytest

from harness import MIB, Cluster
from harness.keyspaces import put_keys, put_small_then_large, restart_with_small_heap
from harness.usage import usage_of

LARGE_VALUES = 100
ODD_KEYS = 3000


@pytest.fixture(scope="module")
def lopsided():
    """Small keys, then large values, then binary keys."""
    draw = random.Random(1)
    odd = [b"\xff" + bytes(draw.choices(b"\0\1\xfe\xff", k=20)) for _ in range(ODD_KEYS)]
    with Cluster(1) as cluster:
        put_small_then_large(cluster.start(), LARGE_VALUES, MIB)
        put_keys(cluster, odd)
        restart_with_small_heap(cluster)
        yield cluster


@pytest.mark.smoke
@pytest.mark.one_transport
@pytest.mark.xdist_group("lopsided")
@pytest.mark.parametrize("transport", ["gateway", "grpc"])
def test_every_key_is_read_once_in_little_memory(lopsided, defrag, transport):
    lopsided[0].restart()
    with usage_of(lopsided[0]) as usage:
        run = defrag("status", "--prefixes", "-ojson", f"--transport={transport}", *lopsided.flags)
    assert usage.added_memory < 200 * MIB
    assert run.json["liveKeys"] == 1100 + LARGE_VALUES + ODD_KEYS
    assert run.json["liveBytes"] == 1100 * 8 + LARGE_VALUES * (7 + MIB) + ODD_KEYS * 22
