"""What a real kubeadm control plane notices of long pauses: with etcdctl, us, and --drain."""

import contextlib
import ctypes
import http.client
import itertools
import json
import shutil
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator, NamedTuple, Optional

from bench.clients import Load
from bench.figures import spread, table, target
from bench.tools import OURS, STATIC, Settings
from harness import MIB, Run, wait_for
from harness.network import CLONE_NEWNET
from nodes.control_plane import ControlPlane, control_plane
from nodes.images import PAUSE
from nodes.node import GATEWAY

PAUSE_SECONDS, QUIET_SECONDS, SETTLE_SECONDS = 12, 30, 3
PERIOD, OBJECTS = 0.05, 400
SERVICE = ("10.96.0.1", 443)
CONTROLLERS = ("kube-controller", "kube-scheduler")  # As the kernel shortens their names.
SWEEP = "etcd-defrag run --free-space-above=4Mi"
NO_SWEEP, DRAINING = "no sweep", f"{OURS.name} --drain"


class Write(NamedTuple):
    path: str
    start: float
    seconds: float
    error: Optional[str]

    @property
    def noticed(self) -> bool:
        return self.error is not None or self.seconds >= 0.5


class Sample(NamedTuple):
    writes: list[Write]
    leases_lost: int


class Writers(Load):
    """Starts a write on each path at a fixed rate, whatever became of the last, and repeats none.
    Each has a connection of its own, so that they spread over the API servers."""

    def __init__(self, plane: ControlPlane, pod_network: str) -> None:
        self.writes: list[Write] = []
        ca = plane.first.path("/etc/kubernetes/pki/ca.crt")
        self._tls = ssl.create_default_context(cafile=ca)
        self._token = plane.kubectl("create token writer --duration=24h").strip()
        super().__init__(self._repeat, [("balancer", (GATEWAY, 6443), "/proc/thread-self/ns/net"),
                                        ("pod", SERVICE, pod_network)])

    def _write(self, path: str, address: tuple[str, int], number: int) -> None:
        start, error = time.time(), None
        name = f"{path}-{number % OBJECTS}"
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name},
                "data": {"at": str(start)}}
        try:
            with contextlib.closing(http.client.HTTPSConnection(*address, context=self._tls,
                                                                timeout=60)) as connection:
                connection.request(
                    "PATCH", f"/api/v1/namespaces/default/configmaps/{name}?fieldManager=bench",
                    json.dumps(body),
                    {"Authorization": f"Bearer {self._token}",
                     "Content-Type": "application/apply-patch+yaml"})
                response = connection.getresponse()
                text = response.read().decode()
                error = None if response.status < 300 else f"{response.status} {text}"
        except (OSError, http.client.HTTPException) as caught:
            error = repr(caught)
        self.writes.append(Write(path, start, time.time() - start, error))

    def _repeat(self, path: str, address: tuple[str, int], network: str) -> None:
        with open(network) as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
        with ThreadPoolExecutor(OBJECTS) as pool:
            for number in itertools.count():
                if self._stop.wait(PERIOD):
                    return
                pool.submit(self._write, path, address, number)


def start_pod(plane: ControlPlane) -> str:
    """Returns the path of its network namespace."""
    node = plane.first
    plane.kubectl("create serviceaccount writer")
    plane.kubectl("create clusterrolebinding writer --clusterrole=edit "
                  "--serviceaccount=kube-system:writer")
    spec = {"nodeName": node.name, "serviceAccountName": "writer"}
    plane.kubectl(f"run writer --image={PAUSE} --overrides='{json.dumps({'spec': spec})}'")
    plane.kubectl("wait pod/writer --for=condition=Ready --timeout=2m")
    [namespace] = node.path("/run/netns").iterdir()
    return str(namespace)


def controllers(plane: ControlPlane) -> list[str]:
    """One that loses its lease exits."""
    return [node.pid_of(name) for node in plane.nodes for name in CONTROLLERS]


def prepare(plane: ControlPlane) -> None:
    """Every sweep starts alike: nothing remembered, each member due, every controller running."""
    plane.first.with_etcdctl("etcdctl del --prefix /etcd-defrag/")
    plane.fragment()
    wait_for(lambda: all(controllers(plane)), "the controllers", 420)
    plane.wait_until_it_works()
    for node in plane.nodes:
        wait_for(lambda: node.sh(f"curl -fk https://{node.address}:6443/readyz",
                                 expect=None).code == 0, "the API server")


def sweep(plane: ControlPlane, name: str) -> list[Run]:
    if name == NO_SWEEP:
        time.sleep(QUIET_SECONDS)
        return []
    if name == DRAINING:
        runs = [node.start(f"{SWEEP} --local --drain") for node in plane.nodes]
        return [run.wait(0, 600) for run in runs]
    if name == OURS.name:
        return [plane.sh(SWEEP)]
    return [plane.first.with_etcdctl("etcdctl defrag --cluster --command-timeout=5m")]


def trace(writes: list[Write], runs: list[Run]) -> Iterator[str]:
    """Each write that failed or was slow, among the lines of the runs' logs."""
    yield from (line for run in runs for line in run.stderr.splitlines())
    for write in writes:
        if write.noticed:
            when = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(write.start))
            yield (f"{when}.{int(write.start % 1 * 1000):03}Z write by {write.path}, "
                   f"{write.seconds:.2f} s: {' '.join((write.error or 'slow').split())}")


def observe(plane: ControlPlane, pod_network: str, name: str) -> Sample:
    prepare(plane)
    before = controllers(plane)
    with contextlib.ExitStack() as stack:
        pauses = [stack.enter_context(node.long_pauses(PAUSE_SECONDS)) for node in plane.nodes]
        with Writers(plane, pod_network) as writers:
            time.sleep(SETTLE_SECONDS)
            start = time.time()
            runs = sweep(plane, name)
            time.sleep(SETTLE_SECONDS)
    if any(len(each) != (name != NO_SWEEP) for each in pauses):
        raise SystemExit("\n".join(map(str, [f"{name} made these pauses: {pauses}", *runs])))
    writes = [write for write in writers.writes if write.start > start]
    if name in (NO_SWEEP, DRAINING) and any(write.noticed for write in writes):
        print(*sorted(trace(writes, runs)), sep="\n", flush=True)
    return Sample(writes, sum(then != now for then, now in zip(before, controllers(plane))))


def failures(samples: list[Sample], *paths: str) -> tuple[int, int]:
    writes = [write for sample in samples for write in sample.writes if write.path in paths]
    return sum(write.error is not None for write in writes), len(writes)


def slowest(samples: list[Sample]) -> list[float]:
    return [max(write.seconds for write in sample.writes) for sample in samples]


def measure(settings: Settings) -> None:
    etcdctl = settings.tools[1]
    samples: dict[str, list[Sample]] = {
        name: [] for name in (NO_SWEEP, DRAINING, OURS.name, etcdctl.name)}
    with control_plane(3, quota=2048 * MIB) as plane:
        for node in plane.nodes:
            shutil.copy(STATIC.program, node.path("/usr/local/bin/etcd-defrag"))
            shutil.copy(etcdctl.program, node.path("/usr/local/bin/etcdctl"))
        pod_network = start_pod(plane)
        for _ in range(settings.rounds):
            for name, runs in samples.items():
                runs.append(observe(plane, pod_network, name))

    table(f"nodes: three kubeadm nodes, pauses of {PAUSE_SECONDS} s",
          ["Sweep", "Failed through the load balancer", "Failed from a pod", "Slowest write, s",
           "Leases lost"],
          [[name, *("{} of {}".format(*failures(runs, path)) for path in ("balancer", "pod")),
            spread(slowest(runs)), sum(run.leases_lost for run in runs)]
           for name, runs in samples.items()])
    drained = samples[DRAINING]
    failed, total = failures(drained, "balancer", "pod")
    target("with --drain, no lease is lost", not any(run.leases_lost for run in drained))
    target("under 1 write in 1,000 fails", failed * 1000 < total)
    target("the slowest takes under 0.5 s", max(slowest(drained)) < 0.5)
