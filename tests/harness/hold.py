"""Holding the tool's next defragmentation of a member open.

A stalled backup does that, but the gate waits for any backup that it sees. So hold.c stops the
tool just before it sends Defragment, and the backup starts then.
"""

import contextlib
import functools
import select
import socket
import subprocess
import threading
from pathlib import Path
from typing import Callable, Iterable

from .backup import StalledBackup
from .system import scratch_dir


@functools.cache
def hold_library() -> Path:
    """For LD_PRELOAD."""
    library = scratch_dir() / "hold.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")],
                   check=True)
    return library


class Hold:
    """Starts the backup once the tool is about to send Defragment to one of these ports.

    Closing it lets the defragmentation finish.
    """

    open_count = 0

    def __init__(self, ports: Iterable[int], start_backup: Callable[[], StalledBackup]) -> None:
        self._open = contextlib.ExitStack()
        self._count(1)
        self._open.callback(self._count, -1)
        self._listeners = [self._listen(port) for port in ports]
        self._thread = threading.Thread(target=self._serve, args=(start_backup,), daemon=True)
        self._thread.start()

    @classmethod
    def _count(cls, change: int) -> None:
        cls.open_count += change

    def _listen(self, port: int) -> socket.socket:
        listener = self._open.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(f"\0etcd-defrag-hold-{port}")
        listener.listen()
        return listener

    def _serve(self, start_backup: Callable[[], StalledBackup]) -> None:
        with contextlib.suppress(OSError):  # It was closed before any call came.
            ready, _, _ = select.select(self._listeners, [], [])
            with ready[0].accept()[0]:
                self._stop_listening()
                self._open.enter_context(start_backup())

    def _stop_listening(self) -> None:
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if self._thread.is_alive():
            self._stop_listening()
            self._thread.join()
        self._open.close()

    def __enter__(self) -> "Hold":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
