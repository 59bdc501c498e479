"""A real controller manager and scheduler. There is no kubelet, so no pod ever starts."""

import contextlib
import re
import time
from typing import ContextManager, Iterator, Sequence

from harness import spawn, wait_for

from .apiserver import ASSETS, ApiServer
from .space import stamp

CONTROLLERS = "cronjob,job,deployment,replicaset,serviceaccount,garbagecollector"


@contextlib.contextmanager
def _component(server: ApiServer, name: str, *flags: str) -> Iterator[None]:
    with (server.folder / f"{name}.log").open("w") as log:
        process = spawn([ASSETS / name, f"--kubeconfig={server.admin}", "--leader-elect=false",
                         "--secure-port=0", *flags], stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def controller_manager(server: ApiServer) -> ContextManager[None]:
    return _component(server, "kube-controller-manager", f"--controllers={CONTROLLERS}")


def scheduler(server: ApiServer) -> ContextManager[None]:
    return _component(server, "kube-scheduler")


def add_node(server: ApiServer, name: str, labels: dict[str, str], taints: Sequence[str]) -> None:
    """A taint is written as for kubectl."""
    room = {"cpu": "4", "memory": "8Gi", "pods": "100"}
    server.call("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels},
                                          "status": {"capacity": room, "allocatable": room}})
    # This also drops the taint with which a node waits for its kubelet.
    server.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": [
        dict(zip(("key", "value", "effect"), re.split("[=:]", taint))) for taint in taints]}})


def make_due(server: ApiServer, namespace: str, cronjob: str, minutes_ago: int) -> str:
    """Moves a CronJob's schedule into the past, and returns the name of the Job now due."""
    path = f"/apis/batch/v1/namespaces/{namespace}/cronjobs/{cronjob}"
    minute = int(time.time()) // 60 - minutes_ago
    when = time.gmtime(minute * 60)
    server.call("PATCH", path, {"spec": {"schedule": f"{when.tm_min} {when.tm_hour} * * *"}})
    if "lastScheduleTime" not in server.call("GET", path)["status"]:
        server.call("PATCH", f"{path}/status",
                    {"status": {"lastScheduleTime": stamp(minute * 60 - 60)}})
    return f"{cronjob}-{minute}"


def wait_for_pods(server: ApiServer, namespace: str, label: str) -> list[dict]:
    path = f"/api/v1/namespaces/{namespace}/pods?labelSelector={label}"
    return wait_for(lambda: server.call("GET", path)["items"], f"a pod with {label}")
