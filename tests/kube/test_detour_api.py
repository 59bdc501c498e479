"""With --drain, an API server that knows only its own member goes on while that is frozen."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

from e2e.common import SWEEP
from harness import fragment, wait_for
from harness.network import own_network

from .apiserver import ApiServer
from .drain import Clients


@contextlib.contextmanager
def api_server_in_own_cgroup(cluster):
    """As in a pod. A socket keeps the cgroup in which it was opened."""
    mounts = subprocess.check_output(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], text=True)
    own = Path("/proc/self/cgroup").read_text().partition("0::")[2].strip()
    home = Path(mounts.split()[0] + own)
    with contextlib.ExitStack() as stack:
        cgroup = Path(tempfile.mkdtemp(prefix="etcd-defrag-", dir=home))
        stack.callback(cgroup.rmdir)
        (cgroup / "cgroup.procs").write_text(str(os.getpid()))
        try:
            server = stack.enter_context(ApiServer(cluster, cluster[0].url))
        finally:
            (home / "cgroup.procs").write_text(str(os.getpid()))
        yield server


def test_it_goes_on_writing_and_watching(assets, cleanup, etcd, defrag):
    """$PAUSES repeats it, to count the writes that fail as their connection is moved."""
    cleanup.enter_context(own_network())
    cluster = etcd(3)
    cluster.move_leader(cluster[1])
    fragment(cluster)
    local, pauses = cluster[0], int(os.environ.get("PAUSES", 1))
    with api_server_in_own_cgroup(cluster) as server, Clients(server) as clients:
        for _ in range(pauses):
            with local.hold():
                run = defrag.start(*SWEEP, "--local", "--drain", f"--endpoints={local.url}")
                wait_for(lambda: run.code is not None or local.frozen, "the pause")
                assert run.code is None, run
                frozen_at = time.time()
                wait_for(lambda: clients.served_since(frozen_at), "service without m1", 30)
            run.wait()
            back_at, taken = time.time(), local.calls("Txn")
            wait_for(lambda: clients.served_since(back_at) and local.calls("Txn") > taken,
                     "service through m1")
    failed = sum(not request.succeeded for request in clients.requests)
    print(f"{failed} of {len(clients.requests)} writes failed, and the slowest took",
          max(request.end - request.start for request in clients.requests))
    assert failed <= 2 * pauses * Clients.WRITERS
    assert cluster.defragmented() == ["m1"] * pauses
