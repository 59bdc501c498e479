"""The tools that are compared, and how each is asked to do the same job."""

import subprocess
import time
from pathlib import Path
from typing import Iterator, NamedTuple, Optional, Sequence

from harness import DEFRAG_BIN, ROOT, scratch_dir


class Outcome(NamedTuple):
    start: float  # On the clock of the servers' logs.
    end: float
    stdout: str
    stderr: str

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Contender(NamedTuple):
    name: str
    program: Path
    look: str
    sweep: str
    rescue: Sequence[str]  # One command after another. {quota} is the members' quota.

    def run(self, words: str, flags: Sequence[str], under: Sequence[str] = (),
            expect: int = 0) -> Outcome:
        command = [str(self.program), *words.split(), *flags]
        start = time.time()
        # No timeout: with one, Python polls for the exit and sees it milliseconds late.
        done = subprocess.run([*under, *command], capture_output=True, text=True, env={})
        end = time.time()
        if done.returncode != expect:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}{done.stdout}")
        return Outcome(start, end, done.stdout, done.stderr)

    def run_for_peak(self, words: str, flags: Sequence[str],
                     expect: int = 0) -> tuple[Outcome, float]:
        """Also returns the peak MiB. That takes a millisecond or two more."""
        # A child of ours would start out with Python's peak memory, and a child of time does not.
        peak = scratch_dir() / "peak"
        outcome = self.run(words, flags, ["/usr/bin/time", "-qf%M", f"-o{peak}"], expect)
        return outcome, int(peak.read_text()) / 1024


OURS = Contender("etcd-defrag", DEFRAG_BIN, "plan", "run --all --wait-between-defrags=0", ["run"])
STATIC = OURS._replace(name="etcd-defrag, static", program=ROOT / "build/static/etcd-defrag")


def contenders(etcdctl: Path, other: Optional[Path]) -> list[Contender]:
    defrag = "defrag --cluster --command-timeout=5m"
    found = [OURS, Contender("etcdctl", etcdctl, "endpoint status --cluster", defrag,
                             [defrag, "alarm disarm"])]
    if other:  # At its best: with a handover, and without the compaction that nobody else does.
        safe = "--cluster --move-leader --compaction=false --command-timeout=5m"
        found.append(Contender("other", other, "--cluster --dry-run", safe,
                               [safe + " --auto-disalarm --etcd-storage-quota-bytes={quota}"]))
    return found


class Settings(NamedTuple):
    tools: list[Contender]
    live: int
    rounds: int
    quota: int
    clusters: int

    def turns(self, times: int = 1) -> Iterator[Contender]:
        """Each round starts with the next tool, so that none always follows the same one."""
        for round_ in range(self.rounds * times):
            first = round_ % len(self.tools)
            yield from self.tools[first:] + self.tools[:first]
