"""A namespace for one test, with service accounts that have the example's roles in it."""

import datetime
import itertools
import urllib.request
from pathlib import Path
from typing import Any, Optional

from harness import Cluster, wait_for

from .apiserver import API_VERSION, ApiError, ApiServer

RUNS, POLICIES, CLUSTERS = "etcddefrags", "etcddefragpolicies", "etcdclusters"
KINDS = {RUNS: "EtcdDefrag", POLICIES: "EtcdDefragPolicy", CLUSTERS: "EtcdCluster"}
ROOTS = {"secrets": "/api/v1", "serviceaccounts": "/api/v1", "events": "/apis/events.k8s.io/v1",
         "leases": "/apis/coordination.k8s.io/v1", "roles": "/apis/rbac.authorization.k8s.io/v1",
         "rolebindings": "/apis/rbac.authorization.k8s.io/v1"}
ROLES = {"reconcile": ["reconcile", "lease", "credentials"], "record": ["record", "credentials"]}
ALL = {"all": True}

_numbers = itertools.count(1)


def stamp(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).strftime("%FT%TZ")


def seconds(text: str) -> float:
    return datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp()


def condition(item: dict) -> dict[str, Any]:
    return item.get("status", {}).get("conditions", [{}])[0]


def state(run: dict) -> tuple[Optional[str], Optional[str]]:
    return run.get("status", {}).get("phase"), condition(run).get("reason")


def outcomes(run: dict) -> dict[str, str]:
    return {each["name"]: each["outcome"] for each in run.get("status", {}).get("members", [])}


def scrape(port: int, path: str = "metrics") -> str:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}") as reply:
        return reply.read().decode()


class Space:
    def __init__(self, server: ApiServer, name: Optional[str] = None) -> None:
        """With a name, the namespace is there already."""
        self.server = server
        self.name = name or f"test-{next(_numbers)}"
        self._tokens: dict[str, str] = {}
        if not name:
            server.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})

    def path(self, plural: str, name: str = "") -> str:
        root = ROOTS.get(plural, f"/apis/{API_VERSION}")
        return f"{root}/namespaces/{self.name}/{plural}/{name}".rstrip("/")

    def create(self, plural: str, name: str, metadata: Optional[dict] = None,
               **fields: Any) -> dict:
        head = {"apiVersion": API_VERSION, "kind": KINDS[plural]} if plural in KINDS else {}
        return self.server.call("POST", self.path(plural),
                                {**head, "metadata": {"name": name, **(metadata or {})}, **fields})

    def get(self, plural: str, name: str) -> dict:
        return self.server.call("GET", self.path(plural, name))

    def all(self, plural: str) -> list[dict]:
        return self.server.call("GET", self.path(plural))["items"]

    def names(self, plural: str) -> list[str]:
        return [item["metadata"]["name"] for item in self.all(plural)]

    def patch(self, plural: str, name: str, **fields: Any) -> dict:
        return self.server.call("PATCH", self.path(plural, name), fields)

    def set_status(self, plural: str, name: str, manager: str = "etcd-defrag",
                   **status: Any) -> dict:
        """By default as if the tool had written it earlier."""
        path = f"{self.path(plural, name)}/status?fieldManager={manager}"
        return self.server.call("PATCH", path, {"status": status})

    def delete(self, plural: str, name: str) -> None:
        self.server.call("DELETE", self.path(plural, name))

    def grant(self, account: str, role: str, kind: str = "ClusterRole", home: str = "") -> None:
        self.create("rolebindings", f"{home}{account}-{role}",
                    roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role},
                    subjects=[{"kind": "ServiceAccount", "name": account,
                               "namespace": home or self.name}])
        rules = self.server.call(
            "GET", self.path("roles", role) if kind == "Role"
            else f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{role}")["rules"]
        resource, _, subresource = rules[0]["resources"][0].partition("/")
        review = {"spec": {"user": f"system:serviceaccount:{home or self.name}:{account}",
                           "resourceAttributes": {
                               "namespace": self.name, "group": rules[0]["apiGroups"][0],
                               "resource": resource, "subresource": subresource,
                               "verb": rules[0]["verbs"][0]}}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.server.call("POST", path, review)["status"]["allowed"], role)

    def token(self, account: str) -> str:
        """Of "reconcile" or "record". Any other account starts without a role."""
        if account not in self._tokens:
            self.create("serviceaccounts", account)
            for role in ROLES.get(account, []):
                self.grant(account, f"etcd-defrag-{role}")
            self._tokens[account] = self.server.token(self.name, account)
        return self._tokens[account]

    def kubeconfig(self, account: str, **cluster: object) -> Path:
        return self.server.kubeconfig({"token": self.token(account)}, self.name, **cluster)

    def reconcile(self, *flags: object, **cluster: object) -> list[object]:
        """The tool's arguments."""
        return ["reconcile", f"--kubeconfig={self.kubeconfig('reconcile', **cluster)}", *flags]

    def record(self, *flags: object, **cluster: object) -> list[object]:
        return ["run", "--record", f"--kubeconfig={self.kubeconfig('record', **cluster)}", *flags]

    def secret(self, name: str, data: dict[str, str], labelled: bool = True) -> None:
        labels = {"etcd-defrag/cluster": "true"} if labelled else {}
        self.create("secrets", name, {"labels": labels}, stringData=data)

    def register(self, cluster: Cluster, name: str = "main") -> None:
        self.secret(name, {"endpoints": cluster.endpoints})

    def run(self, name: str, cluster: str = "main", metadata: Optional[dict] = None,
            **spec: Any) -> dict:
        return self.create(RUNS, name, metadata, spec={"clusterRef": {"name": cluster}, **spec})

    def policy(self, name: str, cluster: str = "main", metadata: Optional[dict] = None,
               **spec: Any) -> dict:
        return self.create(POLICIES, name, metadata, spec={"clusterRef": {"name": cluster}, **spec})

    def wait(self, name: str, phase: str, reason: Optional[str] = None) -> dict:
        def reached() -> Optional[dict]:
            run = self.get(RUNS, name)
            now, why = state(run)
            if now == phase and reason in (None, why):
                return run
            assert now not in ("Complete", "Failed"), run["status"]
            return None

        return wait_for(reached, f"{name} to be {phase} {reason or ''}", ignoring=(ApiError,))

    def events(self, name: str) -> list[str]:
        """Their reasons, oldest first."""
        about = [event for event in self.all("events") if event["regarding"]["name"] == name]
        return [event["reason"] for event in sorted(about, key=lambda event: event["eventTime"])]

    def requests(self) -> list[str]:
        return self.server.requests(self.name)
