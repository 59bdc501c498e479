"""What `status` costs on a full member, and the whole incident beside the same with etcdctl."""

import contextlib
import json
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Iterator, NamedTuple

from bench import clients, full_file, store
from bench.figures import spread, table, target
from bench.tools import OURS, Contender, Settings
from harness import MIB, Cluster, EtcdError, scratch_dir, wait_for
from harness.usage import usage_of

VALUE_SIZES = (500, 5000)
NOSPACE = 4  # The exit status.
SLOW_START = 600  # A member indexes every entry before it serves.


class Pass(NamedTuple):
    bare: float
    seconds: float
    member_mib: float
    peak_mib: float


def refuses_writes(cluster: Cluster) -> bool:
    with contextlib.suppress(EtcdError):
        cluster.client.put("/refused", "v")
    return bool(cluster.client.alarms())


@contextlib.contextmanager
def full_cluster(members: int, file: Path, quota: int, keep: bool) -> Iterator[Cluster]:
    with Cluster(members, quota=quota, flags=store.FLAGS) as cluster:
        for member in cluster:
            member.db.parent.mkdir(parents=True, mode=0o700)
            (shutil.copyfile if keep else shutil.move)(file, member.db)
            member.flags["initial-cluster"] = ",".join(f"{each}={each.peer_url}"
                                                       for each in cluster)
            member.launch()
        for member in cluster:
            wait_for(lambda: not member.running or member.client.revision(), f"{member} to serve",
                     SLOW_START, ignoring=(OSError,))
            member.wait_until_ready()
        wait_for(lambda: refuses_writes(cluster), "the NOSPACE alarm")
        yield cluster


def bare_stream(cluster: Cluster) -> float:
    """The same gRPC call by curl, which throws the bytes away."""
    start = time.time()
    received = subprocess.check_output(
        ["curl", "-sS", "--http2-prior-knowledge", "-HContent-Type: application/grpc",
         "-HTE: trailers", "--data-binary", "@-", "-o/dev/null", "-w%{size_download}",
         f"{cluster[0].url}/etcdserverpb.Maintenance/Snapshot"], input=bytes(5), env={})
    seconds = time.time() - start
    if int(received) < cluster[0].db_size() * 0.99:
        raise SystemExit(f"the bare stream ended after {int(received)} bytes")
    return seconds


def pass_once(cluster: Cluster, keys: int) -> Pass:
    with usage_of(cluster[0]) as usage:
        run, peak = OURS.run_for_peak("status -ojson", cluster.flags, expect=NOSPACE)
    report = json.loads(run.stdout)
    if (report.get("liveKeys"), report.get("filledBy")) != (keys, "History"):
        raise SystemExit(f"expected history and {keys} keys:\n{run.stdout}")
    return Pass(bare_stream(cluster), run.seconds, usage.added_memory / MIB, peak)


def measure(settings: Settings) -> None:
    samples: dict[tuple[int, int], list[Pass]] = {}
    for size in (settings.quota, 4 * settings.quota):
        for value_size in VALUE_SIZES:
            file = scratch_dir() / "db"
            keys = full_file.write(file, size, value_size)
            with full_cluster(1, file, size, keep=False) as cluster:
                bare_stream(cluster)  # The first one maps the file's pages.
                samples[size // MIB, value_size] = [pass_once(cluster, keys)
                                                    for _ in range(settings.rounds)]

    def ratio(runs: list[Pass]) -> float:
        return median(run.seconds for run in runs) / median(run.bare for run in runs)

    table("contents: status on one full member",
          ["File, MiB", "Value, B", "Bare stream, s", "status, s", "Ratio",
           "Added to the member, MiB", "Our peak, MiB"],
          [[*case, spread(run.bare for run in runs), spread(run.seconds for run in runs),
            f"{ratio(runs):.2f}", spread((run.member_mib for run in runs), 0),
            spread((run.peak_mib for run in runs), 0)] for case, runs in samples.items()])
    target("at most 1.3 x the bare stream", all(ratio(runs) <= 1.3 for runs in samples.values()))
    target("under 50 MiB added to the member",
           all(run.member_mib < 50 for runs in samples.values() for run in runs))
    target("under 64 MiB plus 3% of the file",
           all(run.peak_mib < 64 + 0.03 * mib for (mib, _), runs in samples.items()
               for run in runs))


def follow_our_advice(cluster: Cluster) -> int:
    hint = json.loads(OURS.run("status -ojson", cluster.flags, expect=NOSPACE).stdout)["hint"]
    command = next(line for line in hint.splitlines() if line.lstrip().startswith("etcd-defrag "))
    OURS.run("", shlex.split(command)[1:])
    return 2


def follow_etcds_manual(cluster: Cluster, etcdctl: Contender) -> int:
    status = json.loads(etcdctl.run("endpoint status -w json", cluster.flags).stdout)
    revision = status[0]["Status"]["header"]["revision"]
    for words in f"compaction {revision} --physical --command-timeout=10m", *etcdctl.rescue:
        etcdctl.run(words, cluster.flags)
    return 2 + len(etcdctl.rescue)


def incident_once(file: Path, quota: int, tool: Contender) -> tuple[int, float]:
    with full_cluster(3, file, quota, keep=True) as cluster:
        cluster.move_leader(cluster[0])
        with clients.writers([cluster[1]], 0.05) as writer:
            start = time.time()
            commands = (follow_our_advice(cluster) if tool is OURS
                        else follow_etcds_manual(cluster, tool))
            written = wait_for(lambda: [call for call in writer.calls if call.succeeded], "a write")
        store.sweep_since(cluster, start)
        return commands, written[0].end - start


def measure_incident(settings: Settings) -> None:
    settings = settings._replace(tools=settings.tools[:2])
    samples: dict[str, list[tuple[int, float]]] = {tool.name: [] for tool in settings.tools}
    file = scratch_dir() / "db"
    full_file.write(file, settings.quota, VALUE_SIZES[-1])
    for tool in settings.turns():
        samples[tool.name].append(incident_once(file, settings.quota, tool))
    file.unlink()
    table(f"incident: three members whose {settings.quota // MIB} MiB are two thirds history",
          ["Tool", "Commands", "First command to first write, s"],
          [[name, runs[0][0], spread((seconds for _, seconds in runs), 1)]
           for name, runs in samples.items()])
