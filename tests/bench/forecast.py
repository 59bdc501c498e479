"""The pause that was forecast for each member, against the one in its log."""

import json
from statistics import median
from typing import Any, NamedTuple

from bench import store
from bench.figures import spread, table, target
from bench.tools import OURS, Settings
from harness import MIB, Cluster


class Sample(NamedTuple):
    basis: str
    pause: float
    error: float  # In per cent of the real pause.
    in_range: bool
    width: float  # The high end of the range, divided by the low end.


def sample(forecast: dict[str, Any], real: float) -> Sample:
    low, high = forecast["lowMilliseconds"], forecast["highMilliseconds"]
    return Sample(forecast["basis"], real, (forecast["pauseMilliseconds"] - real) / real * 100,
                  low <= real <= high, high / low)


def forecasts(stdout: str) -> dict[str, Any]:
    members = json.loads(stdout)["status"]["members"]
    return {member["name"]: member["forecast"] for member in members}


def plan_and_sweep(cluster: Cluster) -> list[Sample]:
    """What the plan said of every member, and what the run said once it had measured one."""
    planned = forecasts(OURS.run("plan --all -o json", cluster.flags).stdout)
    outcome = OURS.run(OURS.sweep + " -o json", cluster.flags)
    corrected = forecasts(outcome.stdout)
    calls = store.sweep_since(cluster, outcome.start)
    return [*(sample(planned[call.member], call.seconds * 1000) for call in calls),
            *(sample(corrected[call.member], call.seconds * 1000) for call in calls[1:])]


def sweep_double_and_sweep(live: int, value_size: int) -> list[Sample]:
    with store.loaded_cluster(live // 2, value_size) as cluster:
        samples = plan_and_sweep(cluster)
        store.grow_to(cluster, 2 * cluster[0].db_size(), value_size, "/more")
        return samples + plan_and_sweep(cluster)


def by_basis(samples: list[Sample], basis: str) -> list[Sample]:
    chosen = [each for each in samples if each.basis == basis]
    if not chosen:
        raise SystemExit(f"no forecast had the basis {basis}: {samples}")
    return chosen


def summary(samples: list[Sample]) -> list[str]:
    return [spread((each.pause for each in samples), 0),
            spread((each.error for each in samples), 0),
            f"{median(abs(each.error) for each in samples):.0f}",
            f"{max(each.width for each in samples):.1f}",
            f"{sum(each.in_range for each in samples)} of {len(samples)}"]


def judge(samples: list[Sample]) -> None:
    scaled = by_basis(samples, "LastSweep")
    error = median(abs(each.error) for each in scaled)
    held = sum(each.in_range and each.width <= 3 for each in scaled)
    target(f"from the last sweep, the median error is within 20% ({error:.0f}%)", error <= 20)
    target("from the last sweep, a range no wider than three to one holds the pause nine times "
           f"in ten ({held} of {len(scaled)})", held >= 0.9 * len(scaled))
    target("every forecast within 25% once a member has been measured in the sweep",
           all(abs(each.error) <= 25 for each in by_basis(samples, "PeerMeasured")))


def measure(settings: Settings) -> None:
    rows, every = [], []
    for live in (settings.live // 10, settings.live):
        for value_size in (store.SMALL_VALUE, store.LARGE_VALUE):
            samples = [each for _ in range(settings.rounds)
                       for each in sweep_double_and_sweep(live, value_size)]
            every += samples
            rows += [[live // MIB, value_size // 1024, basis, *summary(by_basis(samples, basis))]
                     for basis in ("DefaultRate", "LastSweep", "PeerMeasured")]
    table("forecast: three idle members are swept at half the size, filled and swept",
          ["Live, MiB", "Value, KiB", "Basis", "Pause, ms", "Error, %", "Median absolute error, %",
           "Widest range", "In range"], rows)
    judge(every)
