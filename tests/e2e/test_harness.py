"""The judge itself: it must be able to see what the other tests say never happens."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, fragment, wait_for

pytestmark = pytest.mark.one_transport


@pytest.mark.smoke
def test_logs_show_overlap_and_a_frozen_leader(cluster):
    leader, follower, _ = cluster
    with ThreadPoolExecutor() as pool, leader.backup():
        pool.submit(leader.client.call, "maintenance/defragment")
        leader.wait_until_frozen()
        with pytest.raises(TimeoutError):
            leader.client.status(timeout=0.5)
        follower.client.call("maintenance/defragment")
    calls = cluster.defragmentations()
    assert [(call.member, call.as_leader, call.succeeded) for call in calls] == [
        ("m1", True, True), ("m2", False, True)]
    with pytest.raises(AssertionError, match="two at once"):
        cluster.defragmented()


def test_a_member_can_be_held_behind_tls_and_auth(etcd, pki):
    cluster = etcd(1, tls=pki, mutual=True)
    fragment(cluster)
    cluster.enable_auth("secret")
    with ThreadPoolExecutor() as pool, cluster[0].backup():
        call = pool.submit(cluster.client.call, "maintenance/defragment")
        cluster[0].wait_until_frozen()
        with pytest.raises(TimeoutError):
            cluster.client.call("maintenance/status", timeout=0.5)
        assert not call.done()
    assert cluster.defragmented() == ["m1"]


def test_nothing_outlives_a_killed_test():
    script = ("import os, harness; cluster = harness.Cluster(1).start();"
              "print(cluster[0].process.pid, cluster.folder, flush=True); os.kill(os.getpid(), 9)")
    killed = subprocess.run([sys.executable, "-c", script], text=True, stdout=subprocess.PIPE,
                            env={**os.environ, "PYTHONPATH": str(ROOT / "tests")})
    pid, folder = killed.stdout.split()
    wait_for(lambda: not os.path.exists(f"/proc/{pid}/exe"), "etcd to die")
    wait_for(lambda: not os.path.exists(folder), "its data to go")
