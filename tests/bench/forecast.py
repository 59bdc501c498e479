"""The pause that was forecast for each member, against the one in its log."""

import json
from typing import Iterator, NamedTuple

from bench import store
from bench.figures import spread, table, target
from bench.tools import OURS, Settings
from harness import MIB, Cluster


class Sample(NamedTuple):
    pause: float
    error: float  # In per cent of the real pause.
    in_range: bool


def sweep_once(cluster: Cluster) -> Iterator[Sample]:
    outcome = OURS.run(OURS.sweep + " -o json", cluster.flags)
    members = {member["name"]: member for member in json.loads(outcome.stdout)["status"]["members"]}
    for call in store.sweep_since(cluster, outcome.start):
        forecast, real = members[call.member]["forecast"], call.seconds * 1000
        yield Sample(real, (forecast["pauseMilliseconds"] - real) / real * 100,
                     forecast["lowMilliseconds"] <= real <= forecast["highMilliseconds"])


def errors(samples: list[Sample]) -> str:
    return spread((sample.error for sample in samples), 0) if samples else "-"


def measure(settings: Settings) -> None:
    rows, misses = [], 0
    for live in (settings.live // 10, settings.live):
        for value_size in (store.SMALL_VALUE, store.LARGE_VALUE):
            with store.loaded_cluster(live, value_size) as cluster:
                sweeps = [list(sweep_once(cluster)) for _ in range(settings.rounds)]
            # The first member of a sweep has only a default rate or earlier sweeps to go by.
            blind, *by_history = (sweep[0] for sweep in sweeps)
            by_peer = [sample for sweep in sweeps for sample in sweep[1:]]
            every = [blind, *by_history, *by_peer]
            close = sum(abs(sample.error) <= 25 for sample in by_peer)
            misses += len(by_peer) - close
            rows.append([live // MIB, value_size // 1024,
                         spread((sample.pause for sample in every), 0), f"{blind.error:.0f}",
                         errors(by_history), errors(by_peer), f"{close} of {len(by_peer)}",
                         f"{sum(sample.in_range for sample in every)} of {len(every)}"])
    table("forecast: three members, idle; the error in per cent, by its basis",
          ["Live, MiB", "Value, KiB", "Pause, ms", "Default rate", "Earlier sweeps",
           "This sweep", "Of those, within 25%", "All, in the range shown"], rows)
    target("every forecast within 25% once a member has been measured in the sweep", misses == 0)
