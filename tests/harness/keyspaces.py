"""Stores that are costly to read."""

import itertools
from typing import Iterable

from .client import Text, encode
from .cluster import Cluster
from .system import wait_for

BATCH = 128  # etcd's default limit for a transaction.


def put_keys(cluster: Cluster, keys: Iterable[Text], value: bytes = b"v") -> None:
    rest, encoded = iter(keys), encode(value)
    while batch := list(itertools.islice(rest, BATCH)):
        cluster.client.call("kv/txn", success=[
            {"request_put": {"key": encode(key), "value": encoded}} for key in batch])


def put_small_then_large(cluster: Cluster, count: int, size: int) -> None:
    """The small keys come first, and tempt a reader to ask for large pages."""
    put_keys(cluster, (f"/a/{index:04}" for index in range(1100)))
    for index in range(count):
        cluster.client.put(f"/b/{index:04}", b"v" * size)


def restart_with_small_heap(cluster: Cluster) -> None:
    """Frees the writes' garbage and their raft log, whose memory a reader would reuse unseen."""
    for member in cluster:
        member.flags["snapshot-count"] = 1
        member.restart()
        for _ in range(3):
            member.client.call("lease/revoke", ID=member.client.grant(60))
        wait_for(lambda: member.logged("saved snapshot"), f"{member} to save a raft snapshot")
        del member.flags["snapshot-count"]
        member.restart()
