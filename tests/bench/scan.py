"""What `status --prefixes` costs the member that it reads from."""

import hashlib
import json
from statistics import median
from typing import Callable, NamedTuple

from bench.figures import spread, table, target
from bench.tools import OURS, Settings
from harness import MIB, Cluster
from harness.keyspaces import put_keys, put_small_then_large, restart_with_small_heap
from harness.usage import usage_of

TRANSPORTS = ("grpc", "gateway")
LARGEST_VALUE = 3 * MIB // 2 - 1024  # What etcd takes by default.
SHAPES: dict[str, Callable[[int], bytes]] = {
    "one folder": lambda index: b"/jobs/%08d" % index,
    "long prefixes": lambda index: b"/%d/%s/%d" % (index // 700, b"x" * 100, index),
    "random bytes": lambda index: hashlib.sha256(b"%d" % index).digest()[:16],
}


class Cost(NamedTuple):
    mib: float
    cpu: float
    wall: float


def scan_once(cluster: Cluster, transport: str, keys: int) -> Cost:
    cluster[0].restart()
    with usage_of(cluster[0]) as usage:
        run = OURS.run(f"status --prefixes -ojson --transport={transport}", cluster.flags)
    if json.loads(run.stdout)["liveKeys"] != keys:
        raise SystemExit(f"expected {keys} keys to be read:\n{run.stdout}")
    return Cost(usage.added_memory / MIB, usage.cpu_seconds, run.seconds)


def scan(settings: Settings, cluster: Cluster, store: str,
         keys: int) -> dict[tuple[str, int, str], list[Cost]]:
    restart_with_small_heap(cluster)
    return {(store, keys, transport):
            [scan_once(cluster, transport, keys) for _ in range(settings.rounds)]
            for transport in TRANSPORTS}


def measure(settings: Settings) -> None:
    costs = {}
    for size in (MIB, LARGEST_VALUE):
        count = settings.live // size
        with Cluster(1, quota=settings.live * 4 + 64 * MIB) as cluster:
            put_small_then_large(cluster.start(), count, size)
            costs |= scan(settings, cluster, f"small, then {size / MIB:.1f} MiB", 1100 + count)
    few, many = -(-settings.keys * 3 // 10), settings.keys
    for shape, key in SHAPES.items():
        with Cluster(1) as cluster:
            cluster.start()
            for written, keys in ((0, few), (few, many)):
                put_keys(cluster, map(key, range(written, keys)), b"v" * 64)
                costs |= scan(settings, cluster, shape, keys)
    table("scan: status --prefixes on one member",
          ["Store", "Keys", "Transport", "Added memory, MiB", "etcd's CPU, s", "Wall, s"],
          [[*case, spread((run.mib for run in runs), 0), spread(run.cpu for run in runs),
            spread(run.wall for run in runs)] for case, runs in costs.items()])

    def cpu_per_key(shape: str, keys: int, transport: str) -> float:
        return median(run.cpu for run in costs[shape, keys, transport]) / keys

    target("under 300 MiB added", all(run.mib < 300 for runs in costs.values() for run in runs))
    target(f"a key costs at most 1.5 x as much CPU among {many} as among {few}",
           all(cpu_per_key(shape, many, transport) <= 1.5 * cpu_per_key(shape, few, transport)
               for shape in SHAPES for transport in TRANSPORTS))
