"""Running the tool as a pod would: with a service account mounted, and no kubeconfig."""

import functools
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness import scratch_dir

from .apiserver import ApiServer

UNSHARE = ["unshare", "--map-root-user", "--mount"]


@functools.cache
def _can_mount() -> bool:
    probe = [*UNSHARE, "mount", "--bind", scratch_dir(), "/var/run"]
    return subprocess.run(probe, capture_output=True).returncode == 0


class Pod:
    """`options` are for the `defrag` fixture."""

    def __init__(self, server: ApiServer, namespace: str, token: str) -> None:
        if not _can_mount():
            pytest.skip("needs user namespaces, to mount a service account where a pod has it")
        run = scratch_dir()
        self.account: Path = run / "secrets/kubernetes.io/serviceaccount"
        self.account.mkdir(parents=True)
        (self.account / "ca.crt").write_bytes(server.pki.ca.read_bytes())
        (self.account / "namespace").write_text(namespace)
        self.rotate(token)
        self.options: dict[str, Any] = {
            "under": [*UNSHARE, "sh", "-c", 'mount --bind "$0" /var/run && exec "$@"', run],
            "env": {"KUBERNETES_SERVICE_HOST": "127.0.0.1",
                    "KUBERNETES_SERVICE_PORT": str(server.port)}}

    def rotate(self, token: str) -> None:
        (self.account / "next").write_text(token)
        (self.account / "next").rename(self.account / "token")
