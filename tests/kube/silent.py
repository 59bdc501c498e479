"""Clusters that accept connections and never answer."""

import contextlib
import socket
from typing import Iterator

from .space import Space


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
