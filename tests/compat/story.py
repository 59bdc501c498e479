"""One cluster's story, which reaches every exit status. released/documents.json was taken so."""

from e2e.common import LOCK, QUOTA, expire_lock, take_lock
from harness import fill_until_nospace, fragment, free_port


def tell(defrag, etcd, metrics_file):
    """Returns each command's exit status and JSON, and the metrics file after the sweep."""
    cluster = etcd(3, quota=QUOTA)
    cluster.move_leader(cluster[0])
    fragment(cluster)
    told = {}

    def step(name, *arguments, flags=cluster.flags):
        run = defrag(*arguments, "-o", "json", *flags, expect=None)
        told[name] = {"exit": run.code, "json": run.json}

    rule = ["--free-space-above=1Mi", "--quota-usage-above=90%", "--min-reclaim=1Mi"]
    step("status", "status", "--prefixes")
    step("plan", "plan", *rule, "--detailed-exitcode")
    step("bad input", "run", "--local", "--member=m1")
    step("unreachable", "run", flags=[f"--endpoints=127.0.0.1:{free_port()}"])
    take_lock(cluster.client)
    step("status while locked", "status")
    step("deferred", "run", "--all", "--wait=0")
    expire_lock(cluster.client)
    assert cluster.client.get(LOCK) is None
    step("run", "run", *rule, "--min-available=2", "--ttl=1h", f"--metrics-file={metrics_file}")
    metrics = metrics_file.read_text()
    fill_until_nospace(cluster, history=True)
    step("status while full", "status")
    step("rescue", "run", "--compaction", "--disalarm-threshold=0.5")
    return told, metrics
