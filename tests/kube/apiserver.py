"""A real kube-apiserver on loopback, and the tests' own way to it."""

import contextlib
import http.client
import json
import os
import ssl
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Optional

from cryptography.hazmat.primitives import serialization

from harness import ROOT, Cluster, Pki, free_port, scratch_dir, spawn, wait_for

ASSETS = Path(os.environ.get("KUBEBUILDER_ASSETS") or ROOT / "build/kubernetes/bin")
EXAMPLES = ROOT / "examples/kubernetes"
API_VERSION = "etcd-operator.cozystack.io/v1alpha2"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
ADMIN_TOKEN = "admin-token"

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1", "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}, {"level": "None"}],
}


class ApiError(OSError):
    def __init__(self, code: int, text: str) -> None:
        super().__init__(f"{code} {text}")
        self.code = code


class ApiServer:
    """Stores its objects in `etcd`, which must have been started.

    It reaches the members at `endpoints`, if those are given.
    """

    def __init__(self, etcd: Cluster, endpoints: str = "", pki: Optional[Pki] = None) -> None:
        self.etcd = etcd
        self.endpoints = endpoints or etcd.endpoints
        self.pki = pki or Pki()
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.folder = scratch_dir()
        self.context = ssl.create_default_context(cafile=self.pki.ca)
        self._local = threading.local()
        self.admin = self.kubeconfig({"token": ADMIN_TOKEN})
        with (self.folder / "log").open("w") as log:
            self.process = spawn([ASSETS / "kube-apiserver", *self._flags()],
                                 stdout=log, stderr=log)
        wait_for(self._is_ready, "the API server", timeout=120, ignoring=(OSError,))

    def _flags(self) -> list[str]:
        key = self.pki.issue().key
        public = serialization.load_pem_private_key(key.read_bytes(), None).public_key()
        (self.folder / "accounts.pub").write_bytes(public.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo))
        (self.folder / "tokens").write_text(f"{ADMIN_TOKEN},admin,admin,system:masters\n")
        (self.folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        flags = {
            "etcd-servers": self.endpoints, "etcd-compaction-interval": "0",
            "bind-address": "127.0.0.1", "advertise-address": "127.0.0.1",
            "secure-port": self.port, "endpoint-reconciler-type": "none",
            "tls-cert-file": self.pki.server.cert, "tls-private-key-file": self.pki.server.key,
            "client-ca-file": self.pki.ca, "token-auth-file": self.folder / "tokens",
            "authorization-mode": "RBAC", "service-cluster-ip-range": "10.0.0.0/24",
            "service-account-issuer": self.url, "service-account-signing-key-file": key,
            "service-account-key-file": self.folder / "accounts.pub",
            "audit-policy-file": self.folder / "audit.json",
            "audit-log-path": self.folder / "audit.log",
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
        }
        return [f"--{name}={value}" for name, value in flags.items()]

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
        return bool(self.call("GET", "/readyz") and self.call("GET", "/api/v1/namespaces/default"))

    def __enter__(self) -> "ApiServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=90, context=self.context)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """As the administrator. A string is sent as it is."""
        connection = vars(self._local).pop("connection", None)
        # The server hangs up on one that has been idle for 90 s.
        if not connection or time.monotonic() - self._local.used > 60:
            connection = self.connect()
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection.request(method, path,
                           body if body is None or isinstance(body, str) else json.dumps(body),
                           {"Authorization": f"Bearer {ADMIN_TOKEN}", "Content-Type": kind})
        response = connection.getresponse()
        text = response.read().decode()
        self._local.connection, self._local.used = connection, time.monotonic()
        if response.status >= 300:
            raise ApiError(response.status, text)
        return json.loads(text) if text.startswith("{") else text

    def kubectl(self, *args: object, input: Optional[str] = None) -> str:
        """Fails on a warning too."""
        done = subprocess.run(
            [ASSETS / "kubectl", f"--kubeconfig={self.admin}", f"--cache-dir={self.folder}/cache",
             "--warnings-as-errors", *map(str, args)], input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def install(self, crds: Optional[list[dict]] = None) -> "ApiServer":
        """The example's roles, with our CRDs or with others."""
        if crds is None:
            self.kubectl("apply", "-k", EXAMPLES / "crds")
        for crd in crds or []:
            self.call("POST", CRDS, crd)
        self.kubectl("apply", "-f", EXAMPLES / "rbac.yaml")
        for crd in self.call("GET", CRDS)["items"]:
            path = f"/apis/{API_VERSION}/{crd['spec']['names']['plural']}"
            wait_for(lambda: self.call("GET", path), path, ignoring=(ApiError,))
        return self

    def token(self, namespace: str, account: str) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {}})["status"]["token"]

    def kubeconfig(self, user: dict, namespace: str = "default", **cluster: object) -> Path:
        path = scratch_dir() / "config"
        cluster = {"server": self.url, "certificate-authority": str(self.pki.ca), **cluster}
        path.write_text(json.dumps({
            "current-context": "test",
            "contexts": [{"name": "test",
                          "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}]}))
        return path

    def requests(self, namespace: str) -> list[str]:
        """What the service accounts of a namespace have asked, as in "patch etcddefrags/status"."""
        asked = []
        for line in (self.folder / "audit.log").read_text().splitlines():
            if f'"system:serviceaccount:{namespace}:' in line:
                with contextlib.suppress(json.JSONDecodeError):  # It is still being written.
                    event = json.loads(line)
                    about = event.get("objectRef", {})
                    parts = [about[key] for key in ("resource", "subresource") if key in about]
                    asked.append(f"{event['verb']} {'/'.join(parts)}")
        return asked
