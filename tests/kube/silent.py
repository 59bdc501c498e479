"""Clusters that accept connections and never answer."""

import contextlib
import resource
import socket
from typing import Callable, Iterator

from .space import Space


def open_files(limit: int) -> Callable[[], None]:
    """For preexec_fn."""
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))


@contextlib.contextmanager
def crowded_clusters(space: Space, count: int) -> Iterator[list[str]]:
    """Each has the same 64 endpoints, which is as many as a Secret may list."""
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                 for _ in range(64)]
        names = [f"crowded-{index}" for index in range(count)]
        for name in names:
            space.secret(name, {"endpoints": ",".join(f"127.0.0.1:{port}" for port in ports)})
        yield names


@contextlib.contextmanager
def silent_clusters(space: Space, count: int, members: int = 1) -> Iterator[list[str]]:
    """Yields the names under which the namespace knows them."""
    with contextlib.ExitStack() as stack:
        names = [f"silent-{index}" for index in range(count)]
        for name in names:
            listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                         for _ in range(members)]
            space.secret(name, {"endpoints": ",".join(
                f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners)})
        yield names
