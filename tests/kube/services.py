"""Host names of Services for members on loopback. A test has no say in DNS, so this is a proxy."""

import contextlib
import socket

from harness import Forwarder


class Services(Forwarder):
    """`ports` maps each host that exists to a port. `asked` has every host that was wanted."""

    def __init__(self) -> None:
        self.ports: dict[str, int] = {}
        self.asked: set[str] = set()
        super().__init__(0)

    def _serve(self, client: socket.socket, _: int) -> None:
        with client, contextlib.suppress(OSError, IndexError):
            with client.makefile("rb", buffering=0) as head:
                host = head.readline().split()[1].decode().rpartition(":")[0]
                while head.readline().strip():
                    pass
            self.asked.add(host)
            if host in self.ports:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                super()._serve(client, self.ports[host])
