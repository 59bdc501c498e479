"""One sweep under writes: its time against the floor, and what clients notice."""

from statistics import median
from typing import NamedTuple

from bench import clients, store
from bench.figures import spread, table, target
from bench.tools import OURS, STATIC, Contender, Settings
from harness import MIB, Cluster, Defragmentation, logs

STALL = 0.1
LEASE_SECONDS = 2
HANDOVER = 0.1  # Proposals are dropped from a moment before the new leader is elected.


class Sample(NamedTuple):
    floor: float
    ratio: float
    lost_lease: bool
    stalls_at_handover: int
    other_stalls: int


def elections(cluster: Cluster) -> list[float]:
    return [moment for member in cluster for moment in logs.times_of(" became leader ", member.log)]


def stalled(write: clients.Call, sweep: list[Defragmentation]) -> bool:
    """Whether it failed or was slow, leaving aside the time for which its member was frozen."""
    own = next(call for call in sweep if call.member == write.member)
    frozen = max(0.0, min(write.end, own.end) - max(write.start, own.start))
    return write.end - write.start - frozen > STALL or not (write.succeeded or frozen)


def sweep_once(cluster: Cluster, tool: Contender) -> Sample:
    store.reset(cluster)
    lease = cluster.client.grant(LEASE_SECONDS)
    cluster.client.put("/leased", "v", lease=lease)
    with clients.renewers(cluster.members, lease):
        with clients.writers(cluster.members, 0.02) as writers:
            outcome = tool.run(tool.sweep, cluster.flags)
        store.catch_up(cluster)
        lost = cluster.client.entry("/leased") is None
    sweep = store.sweep_since(cluster, outcome.start)
    stalls = [write for write in writers.calls if stalled(write, sweep)]
    handovers = [moment for moment in elections(cluster) if moment > outcome.start]
    excused = sum(any(write.start - HANDOVER <= moment <= write.end + HANDOVER
                      for moment in handovers) for write in stalls)
    floor = store.floor(sweep)
    return Sample(floor, outcome.seconds / floor, lost, excused, len(stalls) - excused)


def measure(settings: Settings) -> None:
    settings = settings._replace(tools=[STATIC, *settings.tools])
    samples: dict[str, list[Sample]] = {tool.name: [] for tool in settings.tools}
    with store.loaded_cluster(settings.live, store.USUAL_VALUE) as cluster:
        OURS.run(OURS.sweep, cluster.flags)  # The first sweep copies a file that is laid out worse.
        for tool in settings.turns():
            samples[tool.name].append(sweep_once(cluster, tool))

    table(f"sweep: three members, {settings.live // MIB} MiB live, under writes",
          ["Tool", "Floor, s", "Wall time / floor", "2 s leases lost", "Stalls at a handover",
           "Other stalls"],
          [[name, spread(run.floor for run in runs), spread((run.ratio for run in runs), 3),
            f"{sum(run.lost_lease for run in runs)} of {len(runs)}",
            spread((run.stalls_at_handover for run in runs), 0),
            spread((run.other_stalls for run in runs), 0)] for name, runs in samples.items()])
    for name in STATIC.name, OURS.name:
        ratio = median(run.ratio for run in samples[name])
        target(f"{name}: at most 1.05 x floor ({ratio:.3f})", ratio <= 1.05)
    ours = samples[STATIC.name] + samples[OURS.name]
    target("no lease lost", not any(run.lost_lease for run in ours))
    target("no write stalled over 100 ms on another member, but at the handover",
           not any(run.other_stalls for run in ours))
