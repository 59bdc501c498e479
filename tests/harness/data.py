"""Bringing a cluster's database into the state that a test needs."""

import itertools

from .client import EtcdError
from .cluster import Cluster
from .system import wait_for

KIB = 1 << 10
MIB = 1 << 20
VALUE_SIZE = 250 * KIB


def fill(cluster: Cluster, size: int, prefix: str = "/live/", value_size: int = VALUE_SIZE) -> None:
    """Writes at least `size` bytes. The same prefix again overwrites them, which makes history."""
    for index in range(-(-size // value_size)):
        cluster.client.put(f"{prefix}{index:06}", b"v" * value_size)


def compact(cluster: Cluster) -> None:
    """Discards all history. On an idle cluster the sizes stay stale."""
    cluster.client.call("kv/compaction", revision=cluster.client.revision(), physical=True)


def refresh_sizes(cluster: Cluster, reclaimable: float) -> None:
    """Forces commits until every member reports that much. Works under NOSPACE too."""
    def fresh() -> bool:
        cluster.client.call("auth/role/add", name="nudge")
        cluster.client.call("auth/role/delete", role="nudge")
        return all(member.reclaimable() >= reclaimable for member in cluster.running)

    wait_for(fresh, f"{reclaimable} bytes to be reclaimable on every member")


def fragment(cluster: Cluster, free: int = 3 * MIB, live: int = MIB, refresh: bool = True) -> None:
    """Leaves about `free` bytes to reclaim beside `live` bytes under /live/."""
    fill(cluster, live)
    fill(cluster, free, "/junk/")
    cluster.client.delete_prefix("/junk/")
    compact(cluster)
    if refresh:
        refresh_sizes(cluster, free * 0.9)


def fill_until_nospace(cluster: Cluster, prefix: str = "/junk/", history: bool = False) -> None:
    """Writes new keys, or with `history` one key again and again, until the alarm is on."""
    for index in itertools.count():
        try:
            cluster.client.put(f"{prefix}{0 if history else index:06}", b"v" * VALUE_SIZE)
        except EtcdError as error:
            if "space exceeded" not in str(error):
                raise
            break
        # The quota is checked against the last commit, so writes in one batch overshoot it.
        # Hash commits at once, and reads little while the database is small.
        if index % 4 == 3:
            for member in cluster.running:
                if not member.client.status().get("isLearner"):
                    member.client.call("maintenance/hash")
    wait_for(cluster.client.alarms, "the NOSPACE alarm")
