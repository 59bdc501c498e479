"""Proxies that note the address they are asked for, and lead to one port on loopback instead."""

import contextlib
import select
import socket
import socketserver
import threading

from harness import free_port


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), \
                socket.create_connection(("127.0.0.1", self.server.backend)) as backend:
            self.server.asked_for.append(self.server.greet(self.rfile, self.wfile))
            other = {backend: self.connection, self.connection: backend}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (chunk := source.recv(1 << 16)):
                    return
                other[source].sendall(chunk)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, backend, port=None):
        self.port = port or free_port()
        super().__init__(("127.0.0.1", self.port), Tunnel)
        self.backend = backend
        self.asked_for = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class HttpProxy(Proxy):
    def greet(self, source, sink):
        address = source.readline().split()[1].decode()
        while source.readline().strip():
            pass
        sink.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return address


class SocksProxy(Proxy):
    """Takes only host names, not addresses."""

    def greet(self, source, sink):
        source.read(source.read(2)[1])
        sink.write(b"\5\0")
        assert source.read(4) == b"\5\1\0\3"
        host = source.read(source.read(1)[0]).decode()
        port = int.from_bytes(source.read(2), "big")
        sink.write(b"\5\0\0\1" + bytes(6))
        return f"{host}:{port}"


class Socks4Proxy(Proxy):
    """Takes an address, or a host name as socks4a sends it."""

    def greet(self, source, sink):
        def read_text():
            return b"".join(iter(lambda: source.read(1).strip(b"\0"), b"")).decode()

        assert source.read(2) == b"\4\1"
        port = int.from_bytes(source.read(2), "big")
        address = socket.inet_ntoa(source.read(4))
        read_text()  # The user.
        host = read_text() if address.startswith("0.0.0.") else address
        sink.write(b"\0\x5a" + bytes(6))
        return f"{host}:{port}"
