"""A TCP port-forward, or with several backends a round-robin load balancer."""

import contextlib
import itertools
import socket
import threading
from typing import Callable, Optional

from .ports import free_port

# Gets each chunk as it was read, and returns what to pass on, or None to cut the connection.
Filter = Callable[[bytes], Optional[bytes]]


def _unchanged(chunk: bytes) -> bytes:
    return chunk


class Forwarder:
    """Listens once constructed. `backends`, ports on loopback, and `on_request` may be changed."""

    def __init__(self, *backends: int) -> None:
        self.backends = list(backends)
        self.on_request: Filter = _unchanged
        self.connections = 0
        self.port = free_port()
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
            replies = threading.Thread(target=_pump, args=(server, client, _unchanged), daemon=True)
            replies.start()
            _pump(client, server, lambda chunk: self.on_request(chunk))
            replies.join()
            self._open.discard(client)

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


def _pump(source: socket.socket, sink: socket.socket, screen: Filter) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (chunk := source.recv(1 << 16)) and (passed := screen(chunk)):
            sink.sendall(passed)
    _shut(source, sink)


def _shut(*sockets: socket.socket) -> None:
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
