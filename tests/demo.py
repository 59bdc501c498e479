"""Fragments a throw-away etcd cluster on loopback, and lets etcd-defrag repair it."""

import os
import sys

from harness import DEFRAG_BIN, MIB, Cluster, fragment, spawn

QUOTA, LIVE, FREE = 110 * MIB, 12 * MIB, 64 * MIB
RULE = "--quota-usage-above=60%"


def heading(text: str) -> None:
    bold = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(f"\n\033[1m{text}\033[0m" if bold else f"\n{text}", flush=True)


def show(cluster: Cluster, *args: str) -> None:
    """The caller's variables are left out, since they may lead to a cluster that matters."""
    heading(f"$ etcd-defrag {' '.join(args)}")
    env = {name: value for name, value in os.environ.items()
           if not name.startswith(("ETCD_DEFRAG_", "ETCDCTL_"))}
    env["ETCDCTL_ENDPOINTS"] = cluster[0].url
    if code := spawn([DEFRAG_BIN, *args], env=env).wait():
        sys.exit(f"demo: etcd-defrag {args[0]} exited with status {code}")


def main() -> None:
    heading("Starting three etcd members on loopback, then writing and deleting data ...")
    with Cluster(3, quota=QUOTA) as cluster:
        fragment(cluster.start(), free=FREE, live=LIVE)
        before = [member.db.stat().st_size for member in cluster]
        heading(f"$ export ETCDCTL_ENDPOINTS={cluster[0].url}")
        show(cluster, "status")
        show(cluster, "plan", RULE)
        show(cluster, "run", RULE)
        heading("The database files themselves, before and after:")
        for member, size in zip(cluster, before):
            print(f"  {member}  {size / MIB:5.1f} MiB -> {member.db.stat().st_size / MIB:5.1f} MiB")
        if len(cluster.defragmented()) != len(before):
            sys.exit("demo: the members' logs do not show one defragmentation each")
    print("\nThe cluster has been stopped and its data removed.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
