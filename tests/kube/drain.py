"""The set-ups of examples/drain with real API servers, for the tests and the benchmark."""

import contextlib
import copy
import http.client
import re
import shutil
import threading
import time
from typing import Iterator, NamedTuple

from harness import ROOT, Cluster, Pki, free_port, scratch_dir, spawn, wait_for

from .apiserver import ADMIN_TOKEN, ApiServer

EXAMPLES = ROOT / "examples/drain"
HAPROXY = shutil.which("haproxy") or ROOT / "build/tools/haproxy"
CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"


class Setup(NamedTuple):
    api: ApiServer  # As its clients reach it.
    hooks: list[str]


def hooks(script: str, arguments: str) -> list[str]:
    return [f"--before-member={EXAMPLES / script} drain {arguments}",
            f"--after-member={EXAMPLES / script} restore {arguments}"]


@contextlib.contextmanager
def haproxy(backend: str, ports: list[int]) -> Iterator[tuple[int, list[str]]]:
    """Runs the example's configuration on loopback. Gives its port, and the flags that drain it."""
    folder, port, left = scratch_dir(), free_port(), iter(ports)
    text = (EXAMPLES / f"haproxy-{backend}.cfg").read_text().replace("/run/haproxy", str(folder))
    text = re.sub(r"bind \S+", f"bind 127.0.0.1:{port}", text)
    (folder / "cfg").write_text(re.sub(r"192\.0\.2\S+", lambda _: f"127.0.0.1:{next(left)}", text))
    with spawn([HAPROXY, "-db", "-q", "-f", folder / "cfg"]) as process:
        try:
            wait_for((folder / "admin.sock").exists, "HAProxy to start")
            yield port, hooks("haproxy.sh", f"{folder}/admin.sock {backend}")
        finally:
            process.kill()


@contextlib.contextmanager
def haproxy_before_etcd(cluster: Cluster) -> Iterator[Setup]:
    with haproxy("etcd", [member.port for member in cluster]) as (port, flags), \
            ApiServer(cluster, f"http://127.0.0.1:{port}") as server:
        yield Setup(server, flags)


@contextlib.contextmanager
def haproxy_before_api_servers(cluster: Cluster) -> Iterator[Setup]:
    with contextlib.ExitStack() as stack:
        pki = Pki()
        servers = [stack.enter_context(ApiServer(cluster, member.url, pki)) for member in cluster]
        front = copy.copy(servers[0])
        front._local = threading.local()
        front.port, flags = stack.enter_context(
            haproxy("apiservers", [server.port for server in servers]))
        yield Setup(front, flags)


class Request(NamedTuple):
    start: float
    end: float
    succeeded: bool


class Clients:
    """Writers and a watcher of ConfigMaps, while the `with` block lasts. A request that fails is
    counted and not repeated. The watcher resumes where it was, as an informer does."""

    WRITERS = 6
    PERIOD = 0.05

    def __init__(self, api: ApiServer) -> None:
        self.requests: list[Request] = []
        self.events: list[Request] = []  # From the start of a write to the watcher's news of it.
        self._api = api
        self._stop = threading.Event()
        names = [api.call("POST", CONFIG_MAPS, {"metadata": {"generateName": "load-"}})
                 ["metadata"]["name"] for _ in range(self.WRITERS)]
        self._latest = dict.fromkeys(names, 0.0)  # The start of each writer's last success.
        self._version = api.call("GET", CONFIG_MAPS)["metadata"]["resourceVersion"]
        self._writers = [threading.Thread(target=self._write, args=(name,), daemon=True)
                         for name in names]

    def _write(self, name: str) -> None:
        while not self._stop.wait(self.PERIOD):
            start, succeeded = time.time(), True
            try:
                self._api.call("PATCH", f"{CONFIG_MAPS}/{name}", {"data": {"at": str(start)}})
                self._latest[name] = start
            except (OSError, http.client.HTTPException):
                succeeded = False
            self.requests.append(Request(start, time.time(), succeeded))

    def _watch(self) -> None:
        while not self._stop.wait(0.01):
            with contextlib.suppress(Exception), \
                    contextlib.closing(self._api.connect()) as connection:
                connection.request("GET", f"{CONFIG_MAPS}?watch=1&resourceVersion={self._version}",
                                   headers={"Authorization": f"Bearer {ADMIN_TOKEN}"})
                for line in connection.getresponse():
                    if self._stop.is_set():
                        return
                    self._version = re.search(rb'"resourceVersion":"(\d+)"', line)[1].decode()
                    written = float(re.search(rb'"at":"([\d.]+)"', line)[1])
                    self.events.append(Request(written, time.time(), True))

    def served_since(self, moment: float) -> bool:
        """Whether every writer has made a write since then, and the watcher has seen one."""
        return min(self._latest.values()) > moment and \
            any(event.start > moment for event in self.events)

    def __enter__(self) -> "Clients":
        for thread in [*self._writers, threading.Thread(target=self._watch, daemon=True)]:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._writers:
            thread.join()
