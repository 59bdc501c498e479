"""What a command costs a member's process."""

import contextlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .member import Member


@dataclass
class Usage:
    added_memory: int = 0  # Bytes at the peak. The mapped database file does not count.
    cpu_seconds: float = 0


def _memory(process: Path) -> int:
    return int((process / "status").read_text().partition("RssAnon:")[2].split()[0]) * 1024


def _cpu_seconds(process: Path) -> float:
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def usage_of(member: Member) -> Iterator[Usage]:
    """The figures are there once the block has ended."""
    assert member.process
    process = Path(f"/proc/{member.process.pid}")
    memory, cpu = _memory(process), _cpu_seconds(process)
    usage, ended = Usage(), threading.Event()

    def sample() -> None:
        last = False
        while not last:
            last = ended.wait(0.01)
            usage.added_memory = max(usage.added_memory, _memory(process) - memory)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield usage
    finally:
        ended.set()
        sampler.join()
    usage.cpu_seconds = _cpu_seconds(process) - cpu
