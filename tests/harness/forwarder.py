"""A TCP port-forward, or with several backends a round-robin load balancer."""

import contextlib
import itertools
import socket
import threading
import time
from typing import Callable, Optional

from .ports import free_port

# Gets each chunk as it was read, and returns what to pass on, or None to cut the connection.
Filter = Callable[[bytes], Optional[bytes]]


def _unchanged(chunk: bytes) -> bytes:
    return chunk


class Forwarder:
    """Listens on `port` once constructed. The attributes may be changed while it runs.

    `backends` are ports on loopback. `delay` is the seconds added to each chunk of a request.
    """

    def __init__(self, *backends: int, delay: float = 0, port: Optional[int] = None) -> None:
        self.backends = list(backends)
        self.delay = delay
        self.on_request: Filter = _unchanged
        self.on_reply: Filter = _unchanged
        self.connections = 0
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._open: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            for turn in itertools.count():
                client, _ = self._listener.accept()
                self.connections += 1
                backend = self.backends[turn % len(self.backends)]
                threading.Thread(target=self._serve, args=(client, backend), daemon=True).start()

    def _serve(self, client: socket.socket, backend: int) -> None:
        with client, contextlib.suppress(OSError), \
                socket.create_connection(("127.0.0.1", backend)) as server:
            self._open.add(client)
            replies = threading.Thread(target=self._pump, args=(server, client, False), daemon=True)
            replies.start()
            self._pump(client, server, True)
            replies.join()
            self._open.discard(client)

    def _pump(self, source: socket.socket, sink: socket.socket, requests: bool) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(1 << 16):
                if requests and self.delay:
                    time.sleep(self.delay)
                passed = (self.on_request if requests else self.on_reply)(chunk)
                if passed is None:
                    break
                sink.sendall(passed)
        _shut(source, sink)

    def cut(self) -> None:
        """Breaks the connections that are open now, and goes on accepting new ones."""
        _shut(*self._open.copy())

    def close(self) -> None:
        _shut(self._listener)
        self.cut()

    def __enter__(self) -> "Forwarder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _shut(*sockets: socket.socket) -> None:
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
