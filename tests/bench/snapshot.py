"""Saving a snapshot: our rate and memory on each transport, against etcdctl's."""

import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import store
from bench.figures import spread, table, target
from bench.tools import OURS, Contender, Settings
from harness import MIB, ROOT, Cluster


class Sample(NamedTuple):
    rate: float  # MiB/s
    peak_mib: float


def save_once(cluster: Cluster, tool: Contender, words: str) -> Sample:
    """We save only before other work, so one member's pause is taken off the wall time."""
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as on_disk:
        path = Path(on_disk) / "snapshot.db"
        outcome, peak = tool.run_for_peak(words.format(path=path),
                                          [f"--endpoints={cluster[1].url}"])
        size = path.stat().st_size
    pauses = [call for call in cluster.defragmentations() if call.end >= outcome.start]
    return Sample(size / MIB / (outcome.seconds - store.floor(pauses)), peak)


def measure(settings: Settings) -> None:
    ours = f"{OURS.sweep} --member=m2 --snapshot={{path}} --transport="
    cases = {"etcd-defrag, gRPC": (OURS, ours + "grpc"),
             "etcd-defrag, gateway": (OURS, ours + "gateway"),
             "etcdctl": (settings.tools[1], "snapshot save {path}")}
    samples: dict[str, list[Sample]] = {name: [] for name in cases}
    with store.loaded_cluster(settings.live, store.USUAL_VALUE) as cluster:
        cluster.move_leader(cluster[0])
        for _ in range(settings.rounds):
            for name, (tool, words) in cases.items():
                samples[name].append(save_once(cluster, tool, words))

    table(f"snapshot: {settings.live // MIB} MiB live", ["Tool", "MiB/s", "Peak MiB"],
          [[name, spread((run.rate for run in runs), 0), spread((run.peak_mib for run in runs), 1)]
           for name, runs in samples.items()])
    grpc, _, etcdctl = (median(run.rate for run in runs) for runs in samples.values())
    target(f"at least 0.9 of etcdctl's rate over gRPC ({grpc / etcdctl:.2f})", grpc >= .9 * etcdctl)
