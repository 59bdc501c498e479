"""Runs etcd-defrag and its rivals in turn on the same real clusters. See tests/bench.mk."""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

from bench import contents, drain, fleet, forecast, nodes, plan, rescue, snapshot, sweep
from bench.tools import Settings, contenders
from harness import DEFRAG_BIN, ETCD, MIB, scratch_dir


def reconcile(_: Settings) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("reconcile.py")], check=True)


BENCHMARKS = {"nodes": nodes.measure, "drain": drain.measure, "sweep": sweep.measure,
              "rescue": rescue.measure, "plan": plan.measure_look,
              "latency": plan.measure_latency, "forecast": forecast.measure,
              "snapshot": snapshot.measure, "contents": contents.measure,
              "incident": contents.measure_incident, "fleet": fleet.measure, "reconcile": reconcile}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--etcdctl", type=Path, required=True)
    parser.add_argument("--other", type=Path, help="a tool with the flags of ahrtr/etcd-defrag")
    parser.add_argument("--live", type=positive, default=600, help="MiB of live data (600)")
    parser.add_argument("--rounds", type=positive, default=3, help="sweeps for each tool (3)")
    parser.add_argument("--quota", type=positive, default=2048,
                        help="MiB in a full store; `contents` also takes four times that (2048)")
    parser.add_argument("--clusters", type=positive, default=3000,
                        help="clusters in the largest fleet (3000)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}: try {', '.join(BENCHMARKS)}")
    for program in filter(None, (arguments.etcdctl, arguments.other, "/usr/bin/time")):
        if not os.access(program, os.X_OK):
            parser.error(f"{program} is not an executable file")
    return arguments


def describe_machine(etcdctl: Path) -> None:
    for command in ([DEFRAG_BIN, "--version"], [ETCD, "--version"], [etcdctl, "version"]):
        print(subprocess.check_output(command, text=True).splitlines()[0])
    models = [line.partition(": ")[2] for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    print(f"{os.cpu_count()} cores, {models[0] if models else platform.machine()}, "
          f"load {os.getloadavg()[0]:.1f}")
    if not scratch_dir().is_relative_to("/dev/shm"):
        print("The data is on disk, since /dev/shm is too small. Members will stall each other.")
    print("Figures are medians, with the lowest and the highest in brackets.", flush=True)


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(contenders(arguments.etcdctl, arguments.other), arguments.live * MIB,
                        arguments.rounds, arguments.quota * MIB, arguments.clusters)
    describe_machine(arguments.etcdctl)
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](settings)


main()
