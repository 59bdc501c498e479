"""Runs several runners against real clusters under random faults. See tests/soak.mk."""

import argparse
import itertools
import random
import shutil
import sys
import time
from pathlib import Path

from harness import MIB, Cluster, Tool, etcd_version, fill
from soak.judge import violations
from soak.round import play, play_rescue
from soak.writer import writing

ROUNDS_PER_CLUSTER = 10
CLUSTER_SIZES = (3, 5)
LIVE = 12 * MIB  # Makes a pause long enough for a fault to land in it.
QUOTA = 32 * MIB
RESCUE_EVERY = 4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--seconds", type=int, required=True, help="start no round after this")
    parser.add_argument("--evidence", type=Path, required=True, help="where a failure's logs go")
    arguments = parser.parse_args()
    if etcd_version() < (3, 5):
        parser.error("the judge needs HashKV, which the gateway has since etcd 3.5: set ETCD")
    return arguments


def save_evidence(folder: Path, cluster: Cluster, tool: Tool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for member in cluster:
        shutil.copy(member.log, folder)
    for run in tool.runs:
        (folder / f"runner-{run.process.pid}.log").write_text(f"{run}\n", errors="replace")
    print(f"The logs are in {folder}", file=sys.stderr)


def judged_round(cluster: Cluster, acknowledged: dict[str, str], number: int,
                 arguments: argparse.Namespace) -> None:
    name = f"seed-{arguments.seed}-round-{number}"
    with Tool() as tool:
        try:
            with writing(cluster, name, acknowledged):
                scenario = play if number % RESCUE_EVERY else play_rescue
                story = scenario(cluster, tool, random.Random(name))
            print(f"round {number}, {len(cluster.members)} members: {story}", flush=True)
            if found := violations(cluster, acknowledged):
                sys.exit("\n".join([f"FAILED: {name}", *found]))
        except (Exception, SystemExit):
            save_evidence(arguments.evidence / name, cluster, tool)
            raise


def main() -> None:
    arguments = parse_arguments()
    deadline = time.monotonic() + arguments.seconds
    sizes = itertools.cycle(CLUSTER_SIZES)
    rounds = defragmentations = writes = 0

    def goes_on() -> bool:
        return rounds < arguments.rounds and time.monotonic() < deadline

    while goes_on():
        # Without fsync, etcd does not promise that a write outlives a kill.
        with Cluster(next(sizes), QUOTA, flags={"unsafe-no-fsync": "false"}) as cluster:
            fill(cluster.start(), LIVE)
            acknowledged: dict[str, str] = {}
            last = rounds + ROUNDS_PER_CLUSTER
            while goes_on() and rounds < last:
                rounds += 1
                judged_round(cluster, acknowledged, rounds, arguments)
            defragmentations += len(cluster.defragmentations())
            writes += len(acknowledged)
    print(f"{rounds} rounds, {defragmentations} defragmentations, {writes} acknowledged writes")
    if not defragmentations or not writes:
        sys.exit("FAILED: there was nothing to judge")
    print("No two members were frozen together, no write was lost, and the hashes agree.")


main()
