"""Words and checks that the tests share."""

import contextlib
import json
import re
import shlex
import threading
import time

from harness import MIB, compact, fill_until_nospace, refresh_sizes, wait_for

LOCK = "/etcd-defrag/lock"
INFLIGHT = "/etcd-defrag/inflight"
LAST_SWEEP = "/etcd-defrag/sweep"
STRANGER = "somebody@elsewhere.invalid"
QUOTA = 16 * MIB

SWEEP = ("run", "--all", "-ojson", "--wait-between-defrags=0")
IN_ORDER = ["m2", "m3", "m1"]
# For a run that is expected to give up.
BRIEFLY = ("--wait=1s", "--command-timeout=2s")
# For a run that must defer at once: were it to wait, the test would time out.
PATIENTLY = "--wait=20m"


def footprint(cluster):
    """Changes when anybody writes, takes a lease, compacts, defragments or moves the leader."""
    methods = ("Put", "DeleteRange", "LeaseGrant", "Compact", "Defragment", "MoveLeader")
    calls = {(member, method): member.calls(method)
             for member in cluster.running for method in methods}
    return cluster.client.revision(), cluster.client.alarms(), calls


@contextlib.contextmanager
def untouched(cluster):
    before = footprint(cluster)
    yield
    assert footprint(cluster) == before


def leftovers(cluster):
    """Our keys and leases, except for the key that is meant to stay."""
    keys = cluster.client.keys("/etcd-defrag/")
    return [key for key in keys if key != LAST_SWEEP] + cluster.client.leases()


def take_lock(client, holder=STRANGER):
    client.put(LOCK, holder, lease=client.grant(600))


def expire_lock(client):
    """Spares the test the minute that the lease would take to lapse."""
    client.call("lease/revoke", ID=client.entry(LOCK)["lease"])


def commands(run):
    """The arguments of each etcd-defrag command that the output suggests."""
    lines = re.findall(r"^\s*etcd-defrag (.*)$", run.output, re.MULTILINE)
    return [shlex.split(line) for line in dict.fromkeys(lines)]


def outcomes(run):
    return {name: member["outcome"] for name, member in run.members.items()}


def fill_with_free_pages(cluster, refresh=True):
    """Leaves the cluster under NOSPACE, with most of each file free."""
    fill_until_nospace(cluster)
    cluster.client.delete_prefix("/junk/")
    compact(cluster)
    if refresh:
        refresh_sizes(cluster, QUOTA / 2)


def assert_writable(cluster):
    """A member that is still full raises the alarm again when it applies a write."""
    for member in cluster.running:
        member.client.put("/probe", member.name)
    for member in cluster.running:
        assert member.client.get("/probe") == cluster.running[-1].name.encode()
    assert cluster.client.alarms() == set()


@contextlib.contextmanager
def frozen_by_somebody_else(member):
    with member.backup():
        caller = threading.Thread(target=member.client.call, args=("maintenance/defragment", 300))
        caller.start()
        member.wait_until_frozen()
        yield
    caller.join()


def wait_until_finished(member):
    wait_for(lambda: member.defragmentations()[-1].succeeded, f"{member} to finish")


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def in_use(member):
    return int(member.client.status()["dbSizeInUse"])


def record(cluster, age=0, share=1.0, pause=400, **changes):
    """The value of a sweep `age` seconds ago, when each member had this share of today's data."""
    then = stamp(time.time() - age)
    members = [{"id": member.hex_id, "finishedAt": then, "pauseMilliseconds": pause,
                **dict.fromkeys(("inUseBefore", "inUseAfter"), int(in_use(member) * share))}
               for member in cluster]
    cluster_id = int(cluster.client.status()["header"]["cluster_id"])
    return json.dumps({"version": 1, "clusterID": f"{cluster_id:x}", "finishedAt": then,
                       "runner": {"host": "node-7"}, "members": members, **changes})
