"""The images that kubeadm would pull, made of the programs that the other suites use."""

import hashlib
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from harness import ETCD, scratch_dir
from kube.apiserver import ASSETS

REGISTRY = "registry.test"
PAUSE = f"{REGISTRY}/pause:sleep"
SERVERS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


def kubernetes_version() -> str:
    return subprocess.check_output([ASSETS / "kubeadm", "version", "-oshort"], text=True).strip()


def _write_layer(path: Path) -> None:
    sleep = shutil.which("sleep")
    programs = {"etcd": ETCD, "sleep": sleep, **{name: ASSETS / name for name in SERVERS}}
    with tarfile.open(path, "w", dereference=True) as layer:
        layer.add("/tmp", recursive=False)
        for name, source in programs.items():
            layer.add(source, f"usr/local/bin/{name}")
        # The servers need only the loader of these.
        for library in re.findall(r"/\S+", subprocess.check_output(["ldd", sleep], text=True)):
            layer.add(library)


def control_plane_image() -> Path:
    """One image under every name, as `docker save` would write it. Only a sandbox has no command
    of its own, so the entrypoint sleeps."""
    folder = scratch_dir()
    _write_layer(folder / "layer.tar")
    digest = hashlib.sha256((folder / "layer.tar").read_bytes()).hexdigest()
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    (folder / "config.json").write_text(json.dumps({
        "os": "linux", "architecture": architecture,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        "config": {"Env": ["PATH=/usr/local/bin"], "Entrypoint": ["sleep", "infinity"]}}))
    names = subprocess.check_output(
        [ASSETS / "kubeadm", "config", "images", "list", f"--image-repository={REGISTRY}",
         f"--kubernetes-version={kubernetes_version()}"], text=True).split()
    (folder / "manifest.json").write_text(json.dumps(
        [{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [PAUSE, *names]}]))
    with tarfile.open(folder / "image.tar", "w") as image:
        for name in ("config.json", "layer.tar", "manifest.json"):
            image.add(folder / name, name)
            (folder / name).unlink()
    return folder / "image.tar"
