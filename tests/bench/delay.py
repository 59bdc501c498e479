"""A long wire on loopback."""

import contextlib
import queue
import socket
import threading
import time
from typing import Any, Callable

from harness import free_port


def _in_background(work: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class DelayLine:
    """Adds `round_trip` seconds to each exchange with a port, and to the TCP handshake.

    Chunks travel side by side, so a request that is sent in two pieces is not delayed twice.
    """

    def __init__(self, backend: int, round_trip: float) -> None:
        self.port = free_port()
        self._backend = backend
        self._round_trip = round_trip
        self._listener = socket.create_server(("127.0.0.1", self.port))
        _in_background(self._accept)

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                _in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        time.sleep(self._round_trip)
        with client, contextlib.suppress(OSError), \
                socket.create_connection(("127.0.0.1", self._backend)) as server:
            replies = _in_background(self._carry, server, client)
            self._carry(client, server)
            replies.join()

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        in_transit: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        delivery = _in_background(self._deliver, in_transit, sink)
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                in_transit.put((time.monotonic() + self._round_trip / 2, chunk))
        in_transit.put((0, b""))
        delivery.join()

    @staticmethod
    def _deliver(in_transit: "queue.SimpleQueue[tuple[float, bytes]]", sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for arrival, chunk in iter(in_transit.get, (0, b"")):
                time.sleep(max(0.0, arrival - time.monotonic()))
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
