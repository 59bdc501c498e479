"""One read-only look at a cluster, over mutual TLS, given one of its members."""

import contextlib
from statistics import median
from typing import NamedTuple

from bench.delay import DelayLine
from bench.figures import spread, table, target
from bench.tools import OURS, STATIC, Settings
from harness import MIB, Cluster, Pki

ROUND_TRIP = 0.05
# With members due, a plan also reads their metrics.
ALL_DUE = STATIC._replace(name="etcd-defrag, static, all due", look="plan --all")


class Looks(NamedTuple):
    milliseconds: list[float]
    peak_mib: list[float]


def look(settings: Settings, members: int, round_trip: float, times: int) -> dict[str, Looks]:
    samples = {tool.name: Looks([], []) for tool in settings.tools}
    with Cluster(members, tls=Pki(), mutual=True) as cluster, contextlib.ExitStack() as lines:
        for member in cluster if round_trip else []:
            line = lines.enter_context(contextlib.closing(DelayLine(member.port, round_trip)))
            member.advertise(f"https://127.0.0.1:{line.port}")
        cluster.start()
        flags = [f"--endpoints={cluster[0].flags['advertise-client-urls']}", *cluster.tls_flags]
        for tool in settings.turns():  # This also brings the programs into the page cache.
            samples[tool.name].peak_mib.append(tool.run_for_peak(tool.look, flags)[1])
        for tool in settings.turns(times):
            samples[tool.name].milliseconds.append(tool.run(tool.look, flags).seconds * 1000)
    return samples


def measure_look(settings: Settings) -> None:
    """The targets are for the static file, under this system's TLS policy."""
    samples = look(settings._replace(tools=[STATIC, ALL_DUE, *settings.tools]), 3, 0, times=30)
    table("plan: three members, mutual TLS", ["Tool", "Time, ms", "Peak memory, MiB"],
          [[name, spread(looks.milliseconds, 0), spread(looks.peak_mib, 1)]
           for name, looks in samples.items()])
    ours = samples[STATIC.name]
    share = median(ours.milliseconds) / median(samples["etcdctl"].milliseconds)
    size = STATIC.program.stat().st_size / MIB
    target(f"with no member due, at most etcdctl's time ({share:.2f})", share <= 1)
    target("at most 8 MiB of memory", median(ours.peak_mib) <= 8)
    target(f"at most 8 MiB on disk ({size:.1f})", size <= 8)


def measure_latency(settings: Settings) -> None:
    three, seven = (look(settings, members, ROUND_TRIP, times=2) for members in (3, 7))
    growth = {name: median(seven[name].milliseconds) / median(three[name].milliseconds)
              for name in three}
    table("latency: the same look, with 50 ms added to each round trip",
          ["Tool", "Three members, ms", "Seven members, ms", "Seven / three"],
          [[name, spread(three[name].milliseconds, 0), spread(seven[name].milliseconds, 0),
            f"{growth[name]:.2f}"] for name in three])
    target("seven members take at most 1.2 x three", growth[OURS.name] <= 1.2)
