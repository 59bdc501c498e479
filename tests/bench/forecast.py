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


def measure(settings: Settings) -> None:
    rows, misses = [], 0
    for live in (settings.live // 10, settings.live):
        for value_size in (store.SMALL_VALUE, store.LARGE_VALUE):
            with store.loaded_cluster(live, value_size) as cluster:
                # Only the very first member is forecast with nothing measured.
                blind, *informed = (sample for _ in range(settings.rounds)
                                    for sample in sweep_once(cluster))
            close = sum(abs(sample.error) <= 25 for sample in informed)
            misses += len(informed) - close
            rows.append([live // MIB, value_size // 1024,
                         spread((sample.pause for sample in informed), 0),
                         f"{blind.error:+.0f}, {'in' if blind.in_range else 'out of'} range",
                         spread((sample.error for sample in informed), 0),
                         f"{close} of {len(informed)}",
                         f"{sum(sample.in_range for sample in informed)} of {len(informed)}"])
    table("forecast: three members, idle",
          ["Live, MiB", "Value, KiB", "Pause, ms", "Error unmeasured, %", "Error once measured, %",
           "Within 25%", "In range"], rows)
    target("every forecast within 25% once a member has been measured", misses == 0)
