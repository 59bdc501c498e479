"""StatefulSets whose status the test writes, as no pod can run here."""

from .space import Space


def _path(space: Space) -> str:
    return f"/apis/apps/v1/namespaces/{space.name}/statefulsets"


def create(space: Space, name: str) -> None:
    """Of three pods, settled."""
    labels = {"app": "etcd"}
    space.server.call("POST", _path(space), {"metadata": {"name": name}, "spec": {
        "replicas": 3, "selector": {"matchLabels": labels}, "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "etcd", "image": "etcd"}]}}}})
    observe(space, name)


def set_containers(space: Space, name: str, **probes: object) -> None:
    """Each with its liveness probe, or None."""
    containers = [{"name": each, "image": "etcd", "livenessProbe": probe}
                  for each, probe in probes.items()]
    edit(space, name, template={"spec": {"containers": containers}})
    observe(space, name)


def edit(space: Space, name: str, **spec: object) -> None:
    space.server.call("PATCH", f"{_path(space)}/{name}", {"spec": spec})


def observe(space: Space, name: str, **counts: int) -> None:
    """As its controller would. A count that is not given is three."""
    path = f"{_path(space)}/{name}"
    generation = space.server.call("GET", path)["metadata"]["generation"]
    space.server.call("PATCH", f"{path}/status", {"status": {
        "observedGeneration": generation, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 3,
        **counts}})
