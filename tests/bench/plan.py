"""One read-only look at a cluster, over mutual TLS, given one of its members."""

import contextlib
from statistics import median

from bench.delay import DelayLine
from bench.figures import spread, table, target
from bench.tools import OURS, Outcome, Settings
from harness import MIB, ROOT, Cluster, Pki

ROUND_TRIP = 0.05
STATIC = OURS._replace(name="etcd-defrag, static", program=ROOT / "build/static/etcd-defrag")
# With members due, a plan also reads their metrics.
ALL_DUE = STATIC._replace(name="etcd-defrag, static, all due", look="plan --all")


def look(settings: Settings, members: int, round_trip: float,
         times: int) -> dict[str, list[Outcome]]:
    samples: dict[str, list[Outcome]] = {tool.name: [] for tool in settings.tools}
    with Cluster(members, tls=Pki(), mutual=True) as cluster, contextlib.ExitStack() as lines:
        for member in cluster if round_trip else []:
            line = lines.enter_context(contextlib.closing(DelayLine(member.port, round_trip)))
            member.advertise(f"https://127.0.0.1:{line.port}")
        cluster.start()
        flags = [f"--endpoints={cluster[0].flags['advertise-client-urls']}", *cluster.tls_flags]
        for tool in settings.tools:
            tool.run(tool.look, flags)  # Brings the program into the page cache.
        for tool in settings.turns(times):
            samples[tool.name].append(tool.run(tool.look, flags))
    return samples


def milliseconds(runs: list[Outcome]) -> list[float]:
    return [run.seconds * 1000 for run in runs]


def measure_look(settings: Settings) -> None:
    """The targets are for the static file, under this system's TLS policy."""
    if not STATIC.program.exists():
        raise SystemExit(f"there is no {STATIC.program}: run `make static`")
    samples = look(settings._replace(tools=[STATIC, ALL_DUE, *settings.tools]), 3, 0, times=30)
    table("plan: three members, mutual TLS", ["Tool", "Time, ms", "Peak memory, MiB"],
          [[name, spread(milliseconds(runs), 0), spread((run.peak_mib for run in runs), 1)]
           for name, runs in samples.items()])
    ours = samples[STATIC.name]
    share = median(milliseconds(ours)) / median(milliseconds(samples["etcdctl"]))
    size = STATIC.program.stat().st_size / MIB
    target(f"at most 0.8 of etcdctl's time ({share:.2f})", share <= 0.8)
    target("at most 8 MiB of memory", median(run.peak_mib for run in ours) <= 8)
    target(f"at most 8 MiB on disk ({size:.1f})", size <= 8)


def measure_latency(settings: Settings) -> None:
    three, seven = (look(settings, members, ROUND_TRIP, times=2) for members in (3, 7))
    growth = {name: median(milliseconds(seven[name])) / median(milliseconds(three[name]))
              for name in three}
    table("latency: the same look, with 50 ms added to each round trip",
          ["Tool", "Three members, ms", "Seven members, ms", "Seven / three"],
          [[name, spread(milliseconds(three[name]), 0), spread(milliseconds(seven[name]), 0),
            f"{growth[name]:.2f}"] for name in three])
    target("seven members take at most 1.2 x three", growth[OURS.name] <= 1.2)
