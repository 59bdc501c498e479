"""One etcd process."""

import functools
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Optional

from . import logs
from .backup import StalledBackup
from .client import Client, encode
from .hold import Hold
from .pki import Pki
from .ports import free_port
from .system import ROOT, spawn, wait_for

ETCD = Path(os.environ.get("ETCD") or ROOT / "build/servers/debian/etcd").absolute()

COMMON_FLAGS = {
    "logger": "zap",
    "log-outputs": "stderr",
    "unsafe-no-fsync": "true",
    "bcrypt-cost": "4",
    "heartbeat-interval": "50",
    "pre-vote": "true",
    # Otherwise a new cluster refuses membership changes for five seconds.
    "strict-reconfig-check": "false",
}


@functools.cache
def etcd_version() -> tuple[int, ...]:
    """Such as (3, 6, 18)."""
    assert ETCD.exists(), f"there is no {ETCD}: run `make setup`, or set ETCD"
    banner = subprocess.check_output([ETCD, "--version"], text=True)
    version = tuple(map(int, re.findall(r"\d+", banner)[:3]))
    assert version >= (3, 4), f"{ETCD} is older than 3.4: set ETCD to a newer one"
    return version


class Member:
    """`flags` are etcd's, without the dashes, and may be changed before any start.

    So may `under`, a command that executes etcd.
    """

    def __init__(self, name: str, folder: Path, tls: Optional[Pki], port: int) -> None:
        self.name = name
        self.id = 0
        self.folder = folder
        self.log = folder / f"{name}.log"
        self.log.touch()
        self.db = folder / name / "member/snap/db"
        self.port = port
        self.tls = tls
        self.scheme = "https" if tls else "http"
        self.url = f"{self.scheme}://127.0.0.1:{port}"
        self.peer_url = f"http://127.0.0.1:{free_port()}"
        self.client = Client(port, tls and tls.context())
        self.process: Optional[subprocess.Popen] = None
        self.under: list[object] = []
        self.flags: dict[str, object] = {
            **COMMON_FLAGS, "name": name, "data-dir": folder / name,
            "listen-client-urls": self.url, "advertise-client-urls": self.url,
            "listen-peer-urls": self.peer_url, "initial-advertise-peer-urls": self.peer_url}
        if tls:
            self.flags.update({"cert-file": tls.server.cert, "key-file": tls.server.key})

    def __repr__(self) -> str:
        return self.name

    @property
    def hex_id(self) -> str:
        return f"{self.id:x}"

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def advertise(self, *urls: str) -> None:
        self.flags["advertise-client-urls"] = ",".join(urls)

    def split_ports(self) -> None:
        """Leaves only gRPC on the client URL, as k3s does. Needs etcd 3.5."""
        self.client.port = free_port()
        self.flags["listen-client-http-urls"] = f"{self.scheme}://127.0.0.1:{self.client.port}"

    def launch(self) -> None:
        """Starts the process without waiting for it, since it may need its peers."""
        etcd_version()  # Explains a missing or ancient server.
        flags = [f"--{name}={value}" for name, value in self.flags.items()]
        with self.log.open("a") as log:
            self.process = spawn([*self.under, ETCD, *flags], stdout=log, stderr=log,
                                 cwd=self.folder, env={"PATH": os.environ["PATH"]})

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            assert self.running, f"{self.name} exited:\n{self.log.read_text()[-3000:]}"
            status = self.client.status(timeout=5)
            self.id = int(status["header"]["member_id"])
            if not status.get("isLearner"):
                self.client.call("kv/range", timeout=5, key=encode("-"))
            return "leader" in status

        wait_for(ready, f"{self.name} to serve", ignoring=(OSError,))

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def suspend(self) -> None:
        assert self.process
        self.process.send_signal(signal.SIGSTOP)

    def db_size(self) -> int:
        return int(self.client.status()["dbSize"])

    def reclaimable(self) -> int:
        """As the member reports it, which may be stale."""
        status = self.client.status()
        return int(status["dbSize"]) - int(status["dbSizeInUse"])

    def calls(self, method: str) -> int:
        """How many such gRPC calls have begun since it started, through the gateway too."""
        return int(self.client.metric("grpc_server_started_total", f'grpc_method="{method}"'))

    def defragmentations(self) -> list[logs.Defragmentation]:
        return logs.defragmentations(self.name, self.log)

    def logged(self, words: str) -> list[float]:
        """The times of the messages in its log that contain these words."""
        return logs.times_of(words, self.log)

    def backup(self) -> StalledBackup:
        """Streams a snapshot until the result is closed. No defragmentation ends before that.

        The database must be 1 MiB or more.
        """
        return StalledBackup(self.port, self.tls and self.tls.context(), self.client.token())

    def hold(self) -> Hold:
        """Until the result is closed, the tool's defragmentation of this member does not end."""
        advertised = re.findall(r":(\d+)(?=,|$)", str(self.flags["advertise-client-urls"]))
        return Hold({self.port, *map(int, advertised)}, self.backup)

    @property
    def frozen(self) -> bool:
        """Whether a defragmentation has the member's locks."""
        return any(self.db.parent.glob("db.tmp*"))

    def wait_until_frozen(self) -> None:
        wait_for(lambda: self.frozen, f"{self.name} to be defragmented")
