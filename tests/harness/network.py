"""A network namespace, in which a test has every port and address to itself."""

import contextlib
import ctypes
import os
import subprocess
from typing import Iterator

import pytest

from .ports import free_port

CLONE_NEWNET = 0x40000000
NODE_ADDRESSES = ("192.0.2.1", "192.0.2.2", "192.0.2.3")

_libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def own_network() -> Iterator[None]:
    """Moves this thread there, and with it whatever it starts. Nothing leads out of it."""
    free_port()  # Our block of ports must be claimed where other test processes see the claim.
    with open("/proc/thread-self/ns/net") as home:
        if _libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("needs root, for a network namespace")
        try:
            commands = ["link set lo up"] + [f"addr add {each} dev lo" for each in NODE_ADDRESSES]
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
            yield
        finally:
            assert _libc.setns(home.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
