"""Finds broken promises in a cluster at rest. It asks the servers, and never a runner."""

import itertools
import math
from typing import Iterator

from harness import Cluster, Defragmentation, wait_for
from harness.client import encode, prefix_range
from soak.writer import PREFIX


def _last_seen(call: Defragmentation) -> float:
    """The log of a member that was killed meanwhile proves only that the call began."""
    return call.start if math.isinf(call.end) else call.end


def overlaps(cluster: Cluster) -> Iterator[str]:
    """Two calls to one member queue, as when a guard stands in for another that then comes."""
    for earlier, later in itertools.combinations(cluster.defragmentations(), 2):
        if later.member != earlier.member and later.start < _last_seen(earlier):
            yield f"two defragmentations overlap: {earlier} and {later}"


def lost_writes(cluster: Cluster, acknowledged: dict[str, str]) -> Iterator[str]:
    for member in cluster:
        reply = wait_for(lambda: member.client.call("kv/range", **prefix_range(PREFIX)),
                         f"{member} to list the keys", ignoring=(OSError,))
        stored = {pair["key"]: pair.get("value") for pair in reply.get("kvs", [])}
        lost = [key for key, value in acknowledged.items()
                if stored.get(encode(key)) != encode(value)]
        if lost:
            yield f"{member} lost {len(lost)} acknowledged writes, such as {lost[0]}"


def differing_hashes(cluster: Cluster) -> Iterator[str]:
    def hashes() -> dict[str, int]:
        # Some releases refuse to hash the revision that was compacted, so make a newer one.
        revision = cluster.client.call("kv/put", key=encode("/hashed"))["header"]["revision"]
        replies = {member.name: member.client.call("maintenance/hashkv", revision=revision)
                   for member in cluster if member.client.revision()}
        comparable = len({reply.get("compact_revision") for reply in replies.values()}) == 1
        return {name: reply["hash"] for name, reply in replies.items()} if comparable else {}

    found = wait_for(hashes, "hashes of the same revisions", ignoring=(OSError,))
    if len(set(found.values())) > 1:
        yield f"the members' hashes differ: {found}"


def violations(cluster: Cluster, acknowledged: dict[str, str]) -> list[str]:
    return [*lost_writes(cluster, acknowledged), *differing_hashes(cluster), *overlaps(cluster)]
