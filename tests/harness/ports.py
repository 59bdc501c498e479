"""Ports that no other test process is using or is about to use.

Asking the kernel for a port and closing it again leaves a gap in which anybody may take it.
So each process owns a block below the ephemeral range, by holding an abstract socket named
after it. The kernel frees that name when the process dies.
"""

import contextlib
import functools
import itertools
import socket
from typing import Iterator

from .system import wait_for

BLOCK = 200
BLOCKS = range(13000, 32600, BLOCK)


def _lock(port: int) -> socket.socket:
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0etcd-defrag-test-port-{port}")
    except OSError:
        lock.close()
        raise
    return lock


def _is_free(port: int) -> bool:
    try:
        both = socket.has_dualstack_ipv6()
        socket.create_server(("", port), family=socket.AF_INET6 if both else socket.AF_INET,
                             dualstack_ipv6=both).close()
    except OSError:
        return False
    return True


@functools.cache
def _our_block() -> tuple[Iterator[int], socket.socket]:
    for first in BLOCKS:
        with contextlib.suppress(OSError):
            return itertools.cycle(range(first, first + BLOCK)), _lock(first)
    raise RuntimeError("every block of test ports is taken")


def free_port() -> int:
    """A port on which nothing listens. It comes round again after 200 others."""
    return next(port for port in itertools.islice(_our_block()[0], BLOCK) if _is_free(port))


@contextlib.contextmanager
def claim_port(port: int) -> Iterator[bool]:
    """Waits for other tests to be done with a fixed port, and says whether it is free."""
    with wait_for(lambda: _lock(port), f"port {port}", timeout=300, ignoring=(OSError,)):
        yield _is_free(port)
