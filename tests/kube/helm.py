"""Running Helm on our chart."""

import json
import os
import subprocess
from typing import Any, Optional

import pytest
import yaml

from harness import ROOT, scratch_dir

from .apiserver import ASSETS, ApiServer

HELM = ASSETS / "helm"
CHART = ROOT / "examples/helm/etcd-defrag"


class HelmError(Exception):
    pass


def require_helm() -> None:
    if not HELM.exists():
        stop = pytest.fail if os.environ.get("REQUIRE_KUBE") == "1" else pytest.skip
        stop("needs helm: install conda-forge's kubernetes-helm into KUBEBUILDER_ASSETS")


def helm(*arguments: object, server: Optional[ApiServer] = None, values: Any = None) -> str:
    require_helm()
    command = [HELM, *map(str, arguments), *([] if values is None else ["--values=-"])]
    environment = {"HOME": scratch_dir(), "KUBECONFIG": server.admin if server else os.devnull}
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True,
                          env=environment)
    if done.returncode != 0:
        raise HelmError(done.stderr)
    return done.stdout


def render(release: str = "etcd-defrag", /, **values: Any) -> dict[str, Any]:
    """The last object of each kind."""
    text = helm("template", release, CHART, "--kube-version=1.34.0", values=values)
    return {each["kind"]: each for each in yaml.safe_load_all(text) if each}
