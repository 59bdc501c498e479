"""Imitations of each distribution's control-plane node: its files, its labels and its etcd."""

import dataclasses
import os
import shutil
from pathlib import Path
from typing import Optional
from urllib.parse import urlsplit

from .cluster import Cluster
from .member import etcd_version
from .network import NODE_ADDRESSES
from .pki import LOOPBACK, Pki

ROLE = "node-role.kubernetes.io/"


@dataclasses.dataclass(frozen=True)
class Platform:
    folder: str
    files: tuple[str, str, str]  # The authority, the certificate and its key.
    data: Optional[str] = "var/lib/etcd"
    ca_key: Optional[str] = None
    owner: int = 0
    modes: tuple[int, int, int] = (0o755, 0o644, 0o600)  # Of the folder, certificates and keys.
    port: int = 2379
    metrics: Optional[str] = None  # Where the client port serves only gRPC.
    shares_metrics: bool = False  # Whether that port is open at each node's address too.
    domain: Optional[str] = None  # Where members advertise names that do not resolve.
    labels: tuple[str, ...] = (f"{ROLE}control-plane=",)
    taints: tuple[str, ...] = (f"{ROLE}control-plane=:NoSchedule",)

    def lay_out(self, root: Path, pki: Pki) -> None:
        for name, source in zip(self.files, [pki.ca, *pki.client]):
            path = root / self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, path)
        if self.ca_key:
            (root / self.folder / self.ca_key).write_text("the authority's key")
        if self.data:
            (root / self.data / "member").mkdir(parents=True, exist_ok=True)

    def protect(self, root: Path) -> None:
        """Gives the files their owner and modes, which takes root."""
        folder = root / self.folder
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, self.owner, self.owner)
            path.chmod(self.modes[0 if path.is_dir() else 2 if "key" in path.name else 1])
        if self.data:
            os.chown(root / self.data, self.owner, self.owner)
            (root / self.data).chmod(0o700)

    def cluster(self, pki: Pki, size: int = 3, loopback: str = "127.0.0.1",
                quota: Optional[int] = None) -> Cluster:
        """Not yet started, and only for own_network(). m1 is this node's member."""
        cluster = Cluster(size, tls=pki, mutual=True, quota=quota)
        for member, address in zip(cluster, NODE_ADDRESSES):
            local = [loopback] if member is cluster[0] else []
            host = f"{member.name}.{self.domain}" if self.domain else address
            server = pki.issue(hosts=[*LOOPBACK, host])
            urls = [member.url, *(f"https://{each}:{self.port}" for each in [address, *local])]
            member.peer_url = f"http://{address}:2380"
            member.advertise(f"https://{host}:{self.port}")
            member.flags.update({
                "cert-file": server.cert, "key-file": server.key,
                "listen-client-urls": ",".join(urls), "listen-peer-urls": member.peer_url,
                "initial-advertise-peer-urls": member.peer_url})
            if self.metrics and etcd_version() >= (3, 5):
                member.split_ports()
            if self.metrics and (hosts := local + [address] * self.shares_metrics):
                url = urlsplit(self.metrics)
                member.flags["listen-metrics-urls"] = ",".join(
                    f"{url.scheme}://{each}:{url.port}" for each in hosts)
        return cluster


def _rancher(name: str, *taints: str) -> Platform:
    return Platform(f"var/lib/rancher/{name}/server/tls/etcd",
                    ("server-ca.crt", "client.crt", "client.key"),
                    data=f"var/lib/rancher/{name}/server/db/etcd", ca_key="server-ca.key",
                    modes=(0o700, 0o644, 0o600), metrics="http://:2381",
                    labels=(f"{ROLE}etcd=true",), taints=taints)


_PEER = "secrets/etcd-all-certs/etcd-peer-node1"
PLATFORMS = {
    "kubeadm": Platform("etc/kubernetes/pki/etcd",
                        ("ca.crt", "healthcheck-client.crt", "healthcheck-client.key"),
                        ca_key="ca.key"),
    "k3s": _rancher("k3s", "CriticalAddonsOnly=true:NoExecute"),
    "rke2": _rancher("rke2", f"{ROLE}etcd=:NoExecute"),
    "k0s": Platform("var/lib/k0s/pki",
                    ("etcd/ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key"),
                    data="var/lib/k0s/etcd"),
    "microk8s": Platform("var/snap/microk8s/current/certs", ("ca.crt", "server.crt", "server.key"),
                         data="var/snap/microk8s/common/var/run/etcd", port=12379),
    "talos": Platform("system/secrets/etcd", ("ca.crt", "admin.crt", "admin.key"), ca_key="ca.key",
                      owner=60, modes=(0o700, 0o400, 0o400), metrics="https://:2383",
                      shares_metrics=True),
    "openshift": Platform("etc/kubernetes/static-pod-resources/etcd-certs",
                          ("configmaps/etcd-all-bundles/server-ca-bundle.crt",
                           f"{_PEER}.crt", f"{_PEER}.key"),
                          modes=(0o755, 0o600, 0o600), metrics="https://:2381", shares_metrics=True,
                          labels=(f"{ROLE}master=",), taints=(f"{ROLE}master=:NoSchedule",)),
    "kops": Platform("srv/kubernetes/kube-apiserver",
                     ("etcd-ca.crt", "etcd-client.crt", "etcd-client.key"), data=None, port=4001,
                     domain="internal.cluster.test"),
    # Its owner is a system user, whose number varies.
    "kubespray": Platform("etc/ssl/etcd/ssl", ("ca.pem", "admin-node1.pem", "admin-node1-key.pem"),
                          owner=997, modes=(0o700, 0o700, 0o700)),
}
