"""Bringing a cluster's database into the state that a test needs."""

import itertools

from .client import EtcdError
from .cluster import Cluster
from .system import wait_for

KIB = 1 << 10
MIB = 1 << 20
# etcd rewrites a few values with each put, so larger ones would blur the sizes by megabytes.
VALUE_SIZE = 128 * KIB


def fill(cluster: Cluster, size: int, prefix: str = "/live/", value_size: int = VALUE_SIZE) -> None:
    """Writes at least `size` bytes. The same prefix again overwrites them, which makes history."""
    for index in range(-(-size // value_size)):
        cluster.client.put(f"{prefix}{index:06}", b"v" * value_size)


def compact(cluster: Cluster) -> None:
    """Discards all history. On an idle cluster the sizes stay stale."""
    cluster.client.call("kv/compaction", revision=cluster.client.revision(), physical=True)


def _commit(cluster: Cluster) -> None:
    """A change of roles is committed at once on every member, even under NOSPACE."""
    cluster.client.call("auth/role/add", name="nudge")
    cluster.client.call("auth/role/delete", role="nudge")


def refresh_sizes(cluster: Cluster, reclaimable: float) -> None:
    """Forces commits until every member reports that much."""
    def fresh() -> bool:
        _commit(cluster)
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
    """Writes new keys, or with `history` one key again and again, until the alarm is on.

    Large values leave the members' files megabytes apart, so the last stretch takes small ones.
    """
    quota = min(int(str(member.flags["quota-backend-bytes"])) for member in cluster.running)
    value = b"v" * VALUE_SIZE
    for index in itertools.count():
        try:
            cluster.client.put(f"{prefix}{0 if history else index:06}", value)
        except EtcdError as error:
            if "space exceeded" not in str(error):
                raise
            break
        # The quota is checked against the last commit, so a long batch would overshoot it.
        if index % 6 == 5:
            _commit(cluster)
            if cluster.running[0].db_size() > quota - 4 * MIB:
                value = b"v" * 48 * KIB
    wait_for(cluster.client.alarms, "the NOSPACE alarm")
