"""What a real API server's clients notice of a sweep: with etcdctl, with us, and with draining."""

import time
from statistics import median
from typing import Callable, NamedTuple

from bench import store
from bench.figures import spread, table, target
from bench.tools import OURS, Settings
from harness import MIB, Cluster
from kube.drain import Clients, Setup, haproxy_before_etcd

QUIET_SECONDS = 10
SETTLE_SECONDS = 1
NO_SWEEP, DRAINING = "no sweep", f"{OURS.name}, draining"


class Sample(NamedTuple):
    slowest: float
    failed: int
    requests: int
    watch_delay: float


def observe(cluster: Cluster, setup: Setup, work: Callable[[], object]) -> Sample:
    store.reset(cluster)
    with Clients(setup.api) as clients:
        time.sleep(SETTLE_SECONDS)
        start = time.time()
        work()
        time.sleep(SETTLE_SECONDS)
    requests = [each for each in clients.requests if each.end > start]
    return Sample(max(each.end - each.start for each in requests),
                  sum(not each.succeeded for each in requests), len(requests),
                  max(each.end - each.start for each in clients.events if each.end > start))


def measure(settings: Settings) -> None:
    with store.loaded_cluster(settings.live, store.USUAL_VALUE) as cluster, \
            haproxy_before_etcd(cluster) as setup:
        def sweep(tool, *flags: str) -> Callable[[], object]:
            return lambda: store.sweep_since(
                cluster, tool.run(tool.sweep, [*flags, *cluster.flags]).start)

        cases = {NO_SWEEP: lambda: time.sleep(QUIET_SECONDS),
                 **{tool.name: sweep(tool) for tool in settings.tools},
                 DRAINING: sweep(OURS, *setup.hooks)}
        cases[OURS.name]()  # The first sweep copies a file that is laid out worse.
        samples: dict[str, list[Sample]] = {name: [] for name in cases}
        for _ in range(settings.rounds):
            for name, work in cases.items():
                samples[name].append(observe(cluster, setup, work))

    table(f"drain: kube-apiserver through HAProxy, {settings.live // MIB} MiB live",
          ["Sweep", "Slowest request, s", "Failed requests", "Longest watch delay, s"],
          [[name, spread(run.slowest for run in runs),
            f"{sum(run.failed for run in runs)} of {sum(run.requests for run in runs)}",
            spread(run.watch_delay for run in runs)] for name, runs in samples.items()])
    quiet, drained = (median(run.slowest for run in samples[name]) for name in (NO_SWEEP, DRAINING))
    target("with draining, under 0.25 s or twice the slowest request with no sweep",
           drained < max(0.25, 2 * quiet))
