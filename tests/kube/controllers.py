"""A real kube-controller-manager. There is no kubelet, so the pods that it creates never start."""

import contextlib
import time
from typing import Iterator

from harness import spawn, wait_for

from .apiserver import ASSETS, ApiServer
from .space import stamp

CONTROLLERS = "cronjob,job,deployment,replicaset,serviceaccount,garbagecollector"


@contextlib.contextmanager
def controller_manager(server: ApiServer) -> Iterator[None]:
    with (server.folder / "controllers.log").open("w") as log:
        process = spawn([ASSETS / "kube-controller-manager", f"--kubeconfig={server.admin}",
                         f"--controllers={CONTROLLERS}", "--leader-elect=false", "--secure-port=0"],
                        stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def make_due(server: ApiServer, namespace: str, cronjob: str, minutes_ago: int) -> str:
    """Moves a CronJob's schedule into the past, and returns the name of the Job that is then due."""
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
