"""What a member did, according to its own log."""

import json
import math
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Iterator


@dataclass
class Defragmentation:
    """One Defragment call that reached a member. Times are in seconds since the epoch."""

    member: str
    start: float
    as_leader: bool
    end: float = math.inf  # While it runs, and if the member died meanwhile.
    succeeded: bool = False

    @property
    def seconds(self) -> float:
        return self.end - self.start


def _time(stamp: str) -> float:
    return datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


def _entries(log: Path) -> Iterator[dict]:
    """Leaves out a line that is still being written, and what libraries print by themselves."""
    for line in log.read_text(errors="replace").splitlines():
        if line.startswith('{"level"') and line.endswith("}"):
            yield json.loads(line)


def times_of(words: str, log: Path) -> list[float]:
    return [_time(entry["ts"]) for entry in _entries(log) if words in entry["msg"]]


def defragmentations(member: str, log: Path) -> list[Defragmentation]:
    calls: list[Defragmentation] = []
    running: list[Defragmentation] = []
    leading = False
    for entry in _entries(log):
        message = entry["msg"]
        if " became " in message and " at term " in message:
            leading = " became leader " in message
        elif message == "starting an etcd server":
            running.clear()
        elif message == "starting defragment":
            calls.append(Defragmentation(member, _time(entry["ts"]), leading))
            running.append(calls[-1])
        elif message in ("finished defragment", "failed to defragment"):
            call = running.pop(0)
            call.end = _time(entry["ts"])
            call.succeeded = message == "finished defragment"
    return calls
