"""Clusters that hold hundreds of MiB."""

import contextlib
import os
from typing import Iterator

from harness import KIB, MIB, Cluster, Defragmentation, wait_for
from harness.client import encode

SMALL_VALUE = KIB
USUAL_VALUE = 3 * KIB  # About a Kubernetes object.
LARGE_VALUE = 100 * KIB

FLAGS: dict[str, object] = {
    "heartbeat-interval": 100,  # etcd's default, which also paces a handover.
    "max-txn-ops": 1024,
}


def write_batch(cluster: Cluster, prefix: str, value_size: int) -> None:
    """Writes half a MiB of values in one transaction."""
    value = encode(os.urandom(value_size))
    puts = [{"request_put": {"key": encode(f"{prefix}/{index:04}"), "value": value}}
            for index in range(MIB // 2 // value_size)]
    cluster.client.call("kv/txn", success=puts)


def catch_up(cluster: Cluster) -> None:
    for member in cluster:
        wait_for(member.client.revision, f"{member} to catch up", ignoring=(OSError,))


def reset(cluster: Cluster) -> None:
    """Every sweep starts with the same leader, which no earlier handover makes us spare."""
    cluster.client.delete_prefix("/etcd-defrag/last-handover")
    cluster.move_leader(cluster[0])
    catch_up(cluster)


def grow_to(cluster: Cluster, live: int, value_size: int, prefix: str = "/live") -> None:
    batch = 0
    while cluster[0].db_size() < live:
        write_batch(cluster, f"{prefix}/{batch:06}", value_size)
        batch += 1
    catch_up(cluster)


@contextlib.contextmanager
def loaded_cluster(live: int, value_size: int) -> Iterator[Cluster]:
    """Three members whose files hold `live` bytes. It is these that a defragmentation copies."""
    with Cluster(3, flags=FLAGS) as cluster:
        cluster.start()
        grow_to(cluster, live, value_size)
        yield cluster


def sweep_since(cluster: Cluster, start: float) -> list[Defragmentation]:
    """From the servers' logs. A tool that skipped a member must not look fast."""
    calls = [call for call in cluster.defragmentations() if call.end >= start]
    done = sorted(call.member for call in calls if call.succeeded)
    if done != [member.name for member in cluster]:
        raise SystemExit(f"expected one defragmentation of each member, but the logs have {calls}")
    return calls


def floor(calls: list[Defragmentation]) -> float:
    return sum(call.seconds for call in calls)
