"""A kubeadm control plane with stacked etcd behind HAProxy, in a network that has no way out."""

import contextlib
import json
import re
import shlex
import shutil
from typing import Any, Iterator

import yaml

from harness import MIB, ROOT, scratch_dir, spawn, wait_for
from harness.network import own_network
from kube.drain import HAPROXY

from .images import REGISTRY, control_plane_image, kubernetes_version
from .node import BRIDGE, BUILD, GATEWAY, POD_NETWORK, Node, ip

REPOSITORY = f"{REGISTRY}/etcd-defrag"
VERSION = yaml.safe_load((ROOT / "examples/helm/etcd-defrag/Chart.yaml").read_text())["appVersion"]
IMAGE = f"{REPOSITORY}:{VERSION}"
# A small file has enough free pages between its values to pass the default --disalarm-threshold.
STRICT_THRESHOLD = 0.6
# The nodes have no cgroup controllers, and share the machine's disk.
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "cgroupDriver": "cgroupfs", "cgroupsPerQOS": False, "enforceNodeAllocatable": ["none"],
    "failSwapOn": False, "oomScoreAdj": 0, "featureGates": {"KubeletInUserNamespace": True},
    "localStorageCapacityIsolation": False, "imageGCHighThresholdPercent": 100,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"}}


class ControlPlane:
    """Every node has our image, and none has the command. The first has examples/ in its home."""

    def __init__(self, nodes: list[Node], quota: int) -> None:
        self.nodes, self.quota = nodes, quota
        self.first = nodes[0]
        self.sh = self.first.sh
        # The flags with which a cluster of this size may be swept.
        self.sweepable = [] if len(nodes) > 2 else [f"--min-available={len(nodes) - 1}"]

    def kubectl(self, arguments: str, input: Any = None) -> str:
        stdin = "" if input is None else f"<<<{shlex.quote(json.dumps(input))}"
        return self.sh(f"kubectl -n kube-system {arguments} {stdin}").stdout

    def get(self, what: str) -> list[dict]:
        return json.loads(self.kubectl(f"get {what} -o json"))["items"]

    def wait_until_it_works(self) -> None:
        """Until it takes a write, and runs its controllers."""
        def works() -> bool:
            return self.sh("kubectl create deployment probe --image=none --replicas=0 || true\n"
                           "kubectl wait deployment/probe --for=condition=Available --timeout=5s\n"
                           "kubectl wait nodes --all --for=condition=Ready --timeout=5s\n"
                           "kubectl delete deployment probe", expect=None).code == 0

        wait_for(works, "the control plane", 420)

    def db_sizes(self) -> list[int]:
        return [node.db_size() for node in self.nodes]

    def alarms(self) -> str:
        return self.first.with_etcdctl("etcdctl alarm list").stdout

    def write(self, size: int, key: str) -> None:
        """In values of 512 KiB, until that size or NOSPACE. In the key, $i counts them."""
        done = self.first.with_etcdctl(
            f"for i in $(seq {2 * size // MIB}); do\n"
            f'head -c 512K /dev/zero | tr "\\0" v | etcdctl put "{key}"; done', expect=None)
        assert done.code == 0 or done.says("database space exceeded"), done

    def discard(self, prefix: str) -> None:
        """Deletes those keys, and all history."""
        reply = json.loads(self.first.with_etcdctl(f"etcdctl del --prefix {prefix} -w json").stdout)
        done = self.first.with_etcdctl(f"etcdctl compact --physical {reply['header']['revision']}",
                                       expect=None)
        assert done.code == 0 or done.says("has been compacted"), done

    def empty(self) -> None:
        """Takes out what a test has put in, without the tool's help."""
        self.first.with_etcdctl("etcdctl del --prefix /registry/events/default/\n"
                                "etcdctl del --prefix /etcd-defrag/")
        self.discard("/junk/")
        if self.alarms() or max(self.db_sizes()) > self.quota / 4:
            self.first.with_etcdctl("etcdctl defrag --cluster && etcdctl alarm disarm")

    def fragment(self, free: int = 12 * MIB) -> None:
        self.write(free, "/junk/$i")
        self.discard("/junk/")


def _start_load_balancer(nodes: list[Node], cleanup: contextlib.ExitStack) -> None:
    """With the example's configuration."""
    folder = scratch_dir()
    text = (ROOT / "examples/drain/haproxy-apiservers.cfg").read_text()
    text = text.replace("/run/haproxy", str(folder)).replace("127.0.0.1", GATEWAY)
    (folder / "cfg").write_text(re.sub(r" *server m.*\n", "", text) + "".join(
        f"    server {node.name} {node.address}:6443\n" for node in nodes))
    process = cleanup.enter_context(spawn([HAPROXY, "-db", "-q", "-f", folder / "cfg"]))
    cleanup.callback(process.kill)


def _run_kubeadm(nodes: list[Node], quota: int) -> None:
    cluster = {
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration",
        "kubernetesVersion": kubernetes_version(), "imageRepository": REGISTRY,
        "controlPlaneEndpoint": f"{GATEWAY}:6443", "encryptionAlgorithm": "ECDSA-P256",
        "networking": {"podSubnet": f"{POD_NETWORK}.0.0/16"},
        # Or the history that a test has written might go before the test has looked.
        "apiServer": {"extraArgs": [{"name": "etcd-compaction-interval", "value": "0s"}]},
        "etcd": {"local": {"extraArgs": [{"name": "quota-backend-bytes", "value": str(quota)}]}}}
    first, *others = nodes
    first.path("/root/kubeadm.yaml").write_text(yaml.safe_dump_all([cluster, KUBELET]))
    done = first.sh("kubeadm init --config=kubeadm.yaml --upload-certs --skip-phases=addon "
                    "--ignore-preflight-errors=all")
    join = re.search(r"kubeadm join(.*\\\n)*.*--control-plane.*", done.stdout)[0]
    for node in others:
        node.sh(f"{join} --ignore-preflight-errors=all")


@contextlib.contextmanager
def control_plane(count: int, quota: int) -> Iterator[ControlPlane]:
    """The calling thread is in the nodes' network meanwhile, at the load balancer's address."""
    with own_network(), contextlib.ExitStack() as cleanup:
        ip(f"link add {BRIDGE} up type bridge", f"addr add {GATEWAY}/24 dev {BRIDGE}")
        nodes = [Node(number, cleanup) for number in range(1, count + 1)]
        servers = control_plane_image()
        for node in nodes:
            node.load(servers)
            node.load(BUILD / f"image/etcd-defrag-{VERSION}-image.tar", f"--base-name={REPOSITORY}")
            for other in set(nodes) - {node}:
                node.sh(f"ip route add {other.pods} via {other.address}")
        servers.unlink()
        shutil.copytree(ROOT / "examples", nodes[0].path("/root/examples"))
        _start_load_balancer(nodes, cleanup)
        plane = ControlPlane(nodes, quota)
        try:
            _run_kubeadm(nodes, quota)
            plane.wait_until_it_works()
        except AssertionError:
            print(*(node.logs() for node in nodes))
            raise
        yield plane
