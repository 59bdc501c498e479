"""A machine with containerd and a kubelet, made of namespaces.

It enforces no memory limit, SELinux or AppArmor, and has no DNS.
"""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import ContextManager, Optional

from harness import ROOT, Run, spawn, wait_for
from kube.apiserver import ASSETS

from .images import PAUSE
from .pauses import stretched

BUILD = ROOT / "build/nodes"
BRIDGE, NETWORK = "nodes", "198.51.100"
GATEWAY = f"{NETWORK}.1"
POD_NETWORK = "10.244"
DATABASE = "/var/lib/etcd/member/snap/db"
CERTIFICATES = "/etc/kubernetes/pki/etcd"
PROGRAMS = [*(ASSETS / name for name in ("helm", "kube-proxy", "kubeadm", "kubectl", "kubelet")),
            ROOT / "build/servers/debian/etcdctl"]
ENVIRONMENT = {"HOME": "/root", "PATH": "/usr/local/bin:/usr/sbin:/usr/bin",
               "KUBECONFIG": "/etc/kubernetes/admin.conf"}
NAMESPACES = ["--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup"]
CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
cni.bin_dir = "/usr/lib/cni"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
"""
# A cgroup can be removed only once its processes have gone.
SWEEPER = """read -r _
while grep -q 'populated 1' "$1/cgroup.events"; do sleep 0.1; done
find "$1" -depth -type d -delete; rm -rf --one-file-system "$0"
"""


def ip(*commands: str) -> None:
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def _own_cgroup() -> str:
    mounts = subprocess.check_output(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], text=True)
    return mounts.split()[0] + Path("/proc/self/cgroup").read_text().partition("0::")[2].strip()


class Node:
    """Joins the bridge of the caller's network. It ends with the caller, however that ends."""

    def __init__(self, number: int, cleanup: contextlib.ExitStack) -> None:
        self.number, self.name, self.address = number, f"node{number}", f"{NETWORK}.1{number}"
        self.pods = f"{POD_NETWORK}.{number}.0/24"
        self.runs: list[Run] = []
        self.folder = Path(tempfile.mkdtemp(prefix=f"{self.name}-", dir=BUILD))
        cgroup = tempfile.mkdtemp(prefix="etcd-defrag-", dir=_own_cgroup())
        cleanup.enter_context(subprocess.Popen(["sh", "-c", SWEEPER, self.folder, cgroup],
                                               stdin=subprocess.PIPE, start_new_session=True))
        self._lay_out()
        process = cleanup.enter_context(spawn(
            ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup,
             "unshare", *NAMESPACES, "--kill-child", Path(__file__).with_name("init"),
             BUILD / "root", self.folder], env=ENVIRONMENT, stdout=subprocess.PIPE))
        cleanup.callback(process.kill)
        assert process.stdout.readline() == b"started\n", f"{self.name} did not start"
        self.pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        self._connect()

    def _lay_out(self) -> None:
        bridge = {"type": "bridge", "isDefaultGateway": True,
                  "ipam": {"type": "host-local", "subnet": self.pods}}
        files = self.folder / "files"
        for folder in ("etc/containerd", "etc/cni/net.d", "usr/local/bin", "var/log"):
            (files / folder).mkdir(parents=True)
        for name, text in {
            "hostname": self.name,
            "hosts": f"127.0.0.1 localhost\n{self.address} {self.name}",
            "machine-id": f"{self.number:032}",
            "containerd/config.toml": CONTAINERD,
            "cni/net.d/pods.conflist": json.dumps(
                {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}),
        }.items():
            (files / "etc" / name).write_text(f"{text}\n")
        for program in PROGRAMS:
            shutil.copy(program, files / "usr/local/bin")

    def _connect(self) -> None:
        ip(f"link add {self.name} master {BRIDGE} up type veth peer name eth0 netns {self.pid}",
           f"route add {self.pods} via {self.address}")
        self.sh(f"ip link set lo up; ip link set eth0 up; ip addr add {self.address}/24 dev eth0\n"
                f"ip route add default via {GATEWAY}")

    def path(self, path: str) -> Path:
        """Where we see that file of the node."""
        return Path(f"/proc/{self.pid}/root{path}")

    def start(self, script: str) -> Run:
        """In the background, as root, and until its first failure."""
        self.runs.append(Run(["nsenter", f"--target={self.pid}", *NAMESPACES, "bash", "-ec",
                              f"cd\n{script}"], ENVIRONMENT))
        return self.runs[-1]

    def sh(self, script: str, expect: Optional[int] = 0, timeout: float = 300) -> Run:
        return self.start(script).wait(expect, timeout)

    def load(self, image: Path, *flags: str) -> None:
        wait_for(self.path("/run/containerd/containerd.sock").exists, "containerd")
        shutil.copy(image, self.path("/run/image.tar"))
        self.sh(f"ctr -n k8s.io images import {shlex.join(flags)} /run/image.tar\n"
                "rm /run/image.tar")

    def with_etcdctl(self, script: str, expect: Optional[int] = 0) -> Run:
        return self.sh(f"export ETCDCTL_CACERT={CERTIFICATES}/ca.crt "
                       f"ETCDCTL_CERT={CERTIFICATES}/healthcheck-client.crt "
                       f"ETCDCTL_KEY={CERTIFICATES}/healthcheck-client.key\n{script}", expect)

    def db_size(self) -> int:
        return json.loads(self.with_etcdctl("etcdctl endpoint status -w json").stdout)[0][
            "Status"]["dbSize"]

    def pid_of(self, program: str) -> str:
        """Among the node's own processes. It is empty while that does not run."""
        return self.sh(f"pgrep -x {program}", expect=None).stdout.strip()

    @property
    def frozen(self) -> bool:
        """Whether a defragmentation has begun its copy, and not yet put it in place."""
        return any(self.path(os.path.dirname(DATABASE)).glob("db.tmp.*"))

    def long_pauses(self, seconds: int) -> ContextManager[list[str]]:
        return stretched(self.path(os.path.dirname(DATABASE)), seconds)

    def logs(self) -> str:
        """The end of each program's and each container's."""
        return self.sh("tail -n 15 /var/log/{containerd,kubelet}.log /var/log/containers/*",
                       expect=None).stdout
