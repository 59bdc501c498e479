"""Processes and files that cannot outlive us, and waiting on a condition."""

import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Sequence, TypeVar

ROOT = Path(__file__).resolve().parents[2]
# etcd preallocates 128 MiB for each member, and containers often have a /dev/shm of 64 MiB.
MEMORY_NEEDED = 4 << 30

T = TypeVar("T")


def spawn(command: Sequence[object], **options: Any) -> subprocess.Popen:
    """Like Popen, but the kernel kills the child when the calling *thread* ends, however it ends.

    The child has a session of its own, so it never sees our terminal or its Ctrl-C, and it does
    not inherit signals that were ignored for us, as by nohup.
    """
    guarded = ["env", "--default-signal", "setpriv", "--pdeathsig", "KILL", *map(str, command)]
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(guarded, start_new_session=True, **options)


@functools.cache
def _scratch_root() -> tuple[str, subprocess.Popen]:
    """Returns a folder, and the shell that removes it once our end of its input is closed."""
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > MEMORY_NEEDED
    root = tempfile.mkdtemp(prefix="etcd-defrag-", dir="/dev/shm" if roomy else None)
    sweeper = subprocess.Popen(
        ["sh", "-c", 'read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }', root],
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        start_new_session=True)
    return root, sweeper


def scratch_dir() -> Path:
    """A new folder, in memory where there is room, that goes when this process does."""
    return Path(tempfile.mkdtemp(dir=_scratch_root()[0]))


def wait_for(condition: Callable[[], T], what: str, timeout: float = 60,
             ignoring: tuple[type[Exception], ...] = ()) -> T:
    """Returns the first true result of condition(). An ignored exception counts as false."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            last: Any = condition()
            if last:
                return last
        except ignoring as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout}s for {what}; last saw {last!r}")
        time.sleep(0.03)
