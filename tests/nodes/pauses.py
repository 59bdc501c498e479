"""Stretches a member's defragmentations, and costs it nothing in between.

etcd creates its copy once it has frozen the member. fanotify(7) lets us hold that open().
"""

import contextlib
import ctypes
import os
import select
import struct
import threading
from pathlib import Path
from typing import Iterator

FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_ALLOW = 1, 4, 1, 1
FAN_OPEN_PERM, FAN_EVENT_ON_CHILD = 0x10000, 0x8000000
EVENT = struct.Struct("IBBHQii")  # It ends with the file's descriptor and the opener's pid.

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"fanotify: {os.strerror(ctypes.get_errno())}")
    return result


def _serve(group: int, stop: int, seconds: float, held: list[str]) -> None:
    while stop not in select.select([group, stop], [], [])[0]:
        file = EVENT.unpack(os.read(group, EVENT.size))[-2]
        name = Path(os.readlink(f"/proc/self/fd/{file}")).name
        if name.startswith("db.tmp.") and name not in held:
            held.append(name)
            select.select([stop], [], [], seconds)
        with contextlib.suppress(FileNotFoundError):  # The member has been killed meanwhile.
            os.write(group, struct.pack("iI", file, FAN_ALLOW))
        os.close(file)


@contextlib.contextmanager
def stretched(folder: Path, seconds: float) -> Iterator[list[str]]:
    """Gives a list that grows by one with each pause of the member whose database is in folder."""
    held: list[str] = []
    with contextlib.ExitStack() as cleanup:
        group = _checked(_libc.fanotify_init(FAN_CLOEXEC | FAN_CLASS_CONTENT, os.O_CLOEXEC))
        cleanup.callback(os.close, group)
        stop = os.eventfd(0)
        cleanup.callback(os.close, stop)
        _checked(_libc.fanotify_mark(group, FAN_MARK_ADD,
                                     ctypes.c_uint64(FAN_OPEN_PERM | FAN_EVENT_ON_CHILD), -1,
                                     bytes(folder)))
        server = threading.Thread(target=_serve, args=(group, stop, seconds, held), daemon=True)
        server.start()
        cleanup.callback(server.join)
        cleanup.callback(os.eventfd_write, stop, 1)
        yield held
