"""What reconcile costs with a large fleet, against a real kube-apiserver. See tests/bench.mk."""

import argparse
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from bench.figures import spread, table, target
from harness import Cluster, Run, Tool, fragment, scratch_dir, wait_for
from kube.apiserver import ASSETS, ApiServer
from kube.silent import silent_clusters
from kube.space import ALL, RUNS, Space, stamp


def fleet(server: ApiServer, size: int, history: int = 0) -> Space:
    """Policies that will not fire while we measure, each with some finished runs."""
    space = Space(server)

    def add(index: int) -> None:
        name = f"c{index}"
        uid = space.policy(name, name, schedule="0 3 29 2 *")["metadata"]["uid"]
        owner = {"apiVersion": "etcd-operator.cozystack.io/v1alpha2", "kind": "EtcdDefragPolicy",
                 "name": name, "uid": uid}
        for turn in range(history):
            space.run(f"{name}-{turn}", name, {"ownerReferences": [owner]})
            space.set_status(RUNS, f"{name}-{turn}", phase="Complete",
                             completedAt=stamp(time.time()),
                             members=[{"name": f"m{n}", "outcome": "Skipped"} for n in range(3)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(size)))
    return space


def idle_pass(defrag: Tool, space: Space) -> tuple[float, float, float, int]:
    """Returns the wall and CPU seconds, the peak MiB and the number of requests."""
    usage, arguments, before = scratch_dir() / "usage", space.reconcile(), len(space.requests())
    start = time.monotonic()
    defrag(*arguments, under=["/usr/bin/time", "-f", "%U %S %M", "-o", usage])
    wall = time.monotonic() - start
    user, system, peak = map(float, usage.read_text().split())
    return wall, user + system, peak / 1024, len(space.requests()) - before


def measure_idle(defrag: Tool, server: ApiServer, size: int, history: int) -> None:
    samples = {}
    for count in size // 10, size:
        space = fleet(server, count, history)
        defrag.start(*space.reconcile()).wait(timeout=1800)
        samples[count] = list(zip(*(idle_pass(defrag, space) for _ in range(5))))
    table(f"An idle pass over scheduled policies with {history} finished runs each",
          ["Policies", "Wall s", "CPU s", "Peak MiB", "API requests"],
          [[count, spread(wall), spread(cpu), spread(peak, 1), spread(requests, 0)]
           for count, (wall, cpu, peak, requests) in samples.items()])
    wall, _, peak, requests = map(median, samples[size])
    target("ten times the policies take at most ten times as long",
           wall <= 10 * median(samples[size // 10][0]))
    target(f"under 48 MiB for {size}", peak < 48)
    target("an API request per page of 250", requests <= size * (1 + history) / 250 + 4)


def resident_mib(process: Run, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{process.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def delay_to_first_defragment(space: Space, cluster: Cluster, name: str) -> float:
    start = time.time()
    space.run(name, rule=ALL)
    space.wait(name, "Complete")
    return cluster.defragmentations()[-3].start - start


def memory_over_runs(space: Space, reconciler: Run, count: int) -> list[float]:
    """After each tenth of the runs."""
    sizes = []
    for index in range(count):
        space.run(f"again-{index}", "single", rule=ALL, minAvailable=0, ttlSecondsAfterFinished=0)
        if (index + 1) % (count // 10) == 0:
            wait_for(lambda: f"again-{index}" not in space.names(RUNS), "the runs", timeout=600)
            sizes.append(resident_mib(reconciler))
    return sizes


def measure_watch(defrag: Tool, server: ApiServer, runs: int) -> None:
    space = fleet(server, 300)
    defrag(*space.reconcile())
    with Cluster(3) as three, Cluster(1) as single:
        for name, cluster in ("main", three), ("single", single):
            fragment(cluster.start())
            space.register(cluster, name)
        reconciler = defrag.start(*space.reconcile("--watch"))
        reconciler.wait_until_it_says("elected")
        delays = [delay_to_first_defragment(space, three, f"new-{n}") for n in range(15)]
        sizes = memory_over_runs(space, reconciler, runs)
        assert len(single.defragmented()) == runs
        reconciler.signal(signal.SIGTERM)
        reconciler.wait(128 + signal.SIGTERM)
    table("reconcile --watch with 300 policies", ["Measure", "Figure"],
          [["New object to first Defragment, s", spread(delays, 3)],
           [f"Resident MiB after each {runs // 10} runs", " ".join(f"{s:.1f}" for s in sizes)]])
    target("under 1 s to the first Defragment", max(delays) < 1)
    target(f"memory grows by under 1 MiB after the first fifth of {runs} runs",
           max(sizes[1:]) - sizes[1] < 1)


def delay_behind_silence(defrag: Tool, server: ApiServer, cluster: Cluster, count: int,
                         by_policy: bool) -> tuple[float, float]:
    """Returns the seconds to the healthy cluster's first Defragment, and the peak MiB."""
    space, done = Space(server), len(cluster.defragmentations())
    with silent_clusters(space, count, members=3) as names:
        space.register(cluster, "zz-healthy")  # The newest, and the last by name.
        for name in *names, "zz-healthy":
            if by_policy:
                space.policy(name, name, when={"freeSpaceAbove": "1Mi"}, rule=ALL)
            else:
                space.run(name, name, rule=ALL)
        arguments, start = space.reconcile("--watch"), time.time()
        reconciler = defrag.start(*arguments)
        wait_for(lambda: len(cluster.defragmentations()) == done + 3, "the sweep", timeout=600)
        peak = resident_mib(reconciler, "VmHWM")
        reconciler.signal(signal.SIGTERM)
        reconciler.wait(128 + signal.SIGTERM)
    return cluster.defragmentations()[done].start - start, peak


def measure_silence(defrag: Tool, server: ApiServer, count: int) -> None:
    figures = {}
    with Cluster(3) as cluster:
        cluster.start()
        for kind in "a run", "a policy with when":
            fragment(cluster)
            figures[kind] = delay_behind_silence(defrag, server, cluster, count, kind != "a run")
    table(f"A healthy cluster behind {count} that accept and never answer",
          ["Each has", "Start to first Defragment, s", "Peak MiB"],
          [[kind, f"{delay:.1f}", f"{peak:.1f}"] for kind, (delay, peak) in figures.items()])
    target(f"under 10 s behind {count} silent clusters",
           all(delay < 10 for delay, _ in figures.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policies", type=int, default=3000, help="of the larger fleet (3000)")
    parser.add_argument("--history", type=int, default=0, help="finished runs for each policy (0)")
    parser.add_argument("--runs", type=int, default=1000, help="under --watch (1000)")
    parser.add_argument("--silent", type=int, default=150, help="clusters that never answer (150)")
    parser.add_argument("--only", choices=["idle", "watch", "silent"], help="one of the three")
    arguments = parser.parse_args()
    if min(arguments.policies, arguments.runs) < 10:
        parser.error("--policies and --runs must be 10 or more")
    if not (ASSETS / "kube-apiserver").exists():
        sys.exit("there is no kube-apiserver: run make setup")
    with Cluster(1) as store, ApiServer(store.start()) as server, Tool() as defrag:
        server.install()
        if arguments.only in (None, "idle"):
            measure_idle(defrag, server, arguments.policies, arguments.history)
        if arguments.only in (None, "watch"):
            measure_watch(defrag, server, arguments.runs // 10 * 10)
        if arguments.only in (None, "silent"):
            measure_silence(defrag, server, arguments.silent)


if __name__ == "__main__":
    main()
