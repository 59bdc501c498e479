"""What status -A costs with a large fleet of which a tenth hangs. See tests/bench.mk."""

import contextlib
import resource
import socket
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import NamedTuple, Optional

from bench.figures import spread, table, target
from bench.tools import Settings
from harness import Cluster, Pki, Tool, scratch_dir
from harness.usage import usage_of
from kube.apiserver import ASSETS, ApiServer
from kube.space import Space

CLUSTERS_PER_NAMESPACE = 10
USUAL_OPEN_FILES = 1024


class Sample(NamedTuple):
    wall: float
    cpu: float
    peak_mib: float
    member_cpu_ms: float  # Of one member, for each cluster that answered.


def add_clusters(server: ApiServer, count: int, answering: dict[str, str], silent: str) -> None:
    """The last of each namespace hangs, so some do at the very end of the list."""
    def add_namespace(_: int) -> None:
        space = Space(server)
        for index in range(CLUSTERS_PER_NAMESPACE - 1):
            space.secret(f"c{index}", answering)
        space.secret("silent", {**answering, "endpoints": silent})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_namespace, range(count // CLUSTERS_PER_NAMESPACE)))


def limit_open_files() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_OPEN_FILES, USUAL_OPEN_FILES))


def take_status(defrag: Tool, server: ApiServer, cluster: Cluster, count: int) -> Sample:
    usage, silent = scratch_dir() / "usage", count // CLUSTERS_PER_NAMESPACE
    with usage_of(cluster[0]) as member:
        start = time.monotonic()
        run = defrag.start("status", "-A", "-o", "json", f"--kubeconfig={server.admin}",
                           under=["/usr/bin/time", "-q", "-f", "%U %S %M", "-o", usage],
                           preexec_fn=limit_open_files).wait(3, timeout=1800)
        wall = time.monotonic() - start
    reasons = Counter(each["reason"] for each in run.json["clusters"])
    assert reasons == {"Healthy": count - silent, "ClusterUnreachable": silent}, reasons
    user, system, peak = map(float, usage.read_text().split())
    return Sample(wall, user + system, peak / 1024, member.cpu_seconds * 1000 / (count - silent))


def measure_fleets(settings: Settings, pki: Optional[Pki]) -> None:
    small, large = settings.clusters // 10, settings.clusters
    samples = {}
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        server = enter(ApiServer(enter(Cluster(1)).start()))
        cluster, defrag = enter(Cluster(3, tls=pki, mutual=True)).start(), enter(Tool())
        listeners = [enter(socket.create_server(("127.0.0.1", 0), backlog=4096)) for _ in range(3)]
        silent = ",".join(f"127.0.0.1:{each.getsockname()[1]}" for each in listeners)
        answering = {"endpoints": cluster.endpoints}
        if pki:
            answering |= {"ca.crt": pki.ca.read_text(), "tls.crt": pki.client.cert.read_text(),
                          "tls.key": pki.client.key.read_text()}
        for count, added in (small, small), (large, large - small):
            add_clusters(server, added, answering, silent)
            samples[count] = list(zip(*(take_status(defrag, server, cluster, count)
                                        for _ in range(settings.rounds))))
    table(f"status -A {'with mutual TLS' if pki else 'in cleartext'}; every tenth cluster hangs",
          ["Clusters", "Wall s", "CPU s", "Peak MiB", "A member's CPU ms for each probe"],
          [[count, spread(wall), spread(cpu), spread(peak, 1), spread(member, 1)]
           for count, (wall, cpu, peak, member) in samples.items()])
    wall, _, peak, _ = map(median, samples[small])
    target(f"under 10 s for {small} clusters", wall < 10)
    target(f"under 64 MiB for {small} clusters", peak < 64)
    target("ten times the clusters take at most ten times as long",
           median(samples[large][0]) <= 10 * wall)


def measure(settings: Settings) -> None:
    if not (ASSETS / "kube-apiserver").exists():
        sys.exit("there is no kube-apiserver: run make setup")
    for pki in Pki(), None:
        measure_fleets(settings, pki)
