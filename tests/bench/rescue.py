"""From a read-only cluster with free pages to its first successful write."""

import itertools
import re
from statistics import median
from typing import NamedTuple

from bench import clients, store
from bench.figures import spread, table, target
from bench.tools import OURS, Contender, Settings
from harness import MIB, Cluster, EtcdError, compact, refresh_sizes, wait_for


class Sample(NamedTuple):
    floor: float
    seconds: float
    wait: float  # Between the two looks that stand in for the lock on a full cluster.

    @property
    def ratio(self) -> float:
        return (self.seconds - self.wait) / self.floor


def set_quota(cluster: Cluster, quota: int) -> None:
    for member in cluster:
        member.flags["quota-backend-bytes"] = quota
        member.restart()


def overfill(cluster: Cluster, free: float) -> None:
    try:
        for batch in itertools.count():
            store.write_batch(cluster, f"/junk/{batch:06}", store.LARGE_VALUE)
    except EtcdError as error:
        if "space exceeded" not in str(error):
            raise
    wait_for(cluster.client.alarms, "the NOSPACE alarm")
    cluster.client.delete_prefix("/junk/")
    compact(cluster)
    refresh_sizes(cluster, free)


def announced_wait(log: str) -> float:
    [(number, unit)] = re.findall(r"looking again in ([\d.]+)(m?s)", log)
    return float(number) / (1000 if unit == "ms" else 1)


def rescue_once(cluster: Cluster, tool: Contender, quota: int) -> Sample:
    overfill(cluster, quota / 5)
    cluster.move_leader(cluster[0])
    with clients.writers([cluster[1]], 0.01) as writer:
        steps = [tool.run(words.format(quota=quota), cluster.flags) for words in tool.rescue]
        first = wait_for(lambda: [call for call in writer.calls if call.succeeded], "a write")[0]
    sweep = store.sweep_since(cluster, steps[0].start)
    wait = announced_wait(steps[0].stderr) if tool is OURS else 0.0
    return Sample(store.floor(sweep), first.end - steps[0].start, wait)


def measure(settings: Settings) -> None:
    samples: dict[str, list[Sample]] = {tool.name: [] for tool in settings.tools}
    with store.loaded_cluster(settings.live, store.USUAL_VALUE) as cluster:
        OURS.run(OURS.sweep, cluster.flags)
        quota = cluster[0].db_size() * 4 // 3
        set_quota(cluster, quota)
        for tool in settings.turns():
            samples[tool.name].append(rescue_once(cluster, tool, quota))

    table(f"rescue: NOSPACE to the first write, three members, {settings.live // MIB} MiB live",
          ["Tool", "Floor, s", "First write, s", "Wait for other runners, s", "The rest / floor"],
          [[name, spread(run.floor for run in runs), spread(run.seconds for run in runs),
            spread(run.wait for run in runs), spread((run.ratio for run in runs), 3)]
           for name, runs in samples.items()])
    target("at most 1.05 x floor, plus the wait",
           median(run.ratio for run in samples[OURS.name]) <= 1.05)
