"""A name server on loopback, for a network namespace of the test's own."""

import socket
import socketserver
import struct
import threading

KNOWN, UNKNOWN, SILENT = "known", "unknown", "silent"
HEADER_SIZE = 12
TYPE_A = 1


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        end = query.index(0, HEADER_SIZE) + 5
        wants_ipv4 = struct.unpack("!H", query[end - 4:end - 2]) == (TYPE_A,)
        self.server.lookups += wants_ipv4
        mood = self.server.mood()
        if mood == SILENT:
            return
        found = mood == KNOWN and wants_ipv4
        header = struct.pack("!5H", 0x8180 if mood == KNOWN else 0x8183, 1, found, 0, 0)
        record = struct.pack("!3HIH", 0xc000 | HEADER_SIZE, TYPE_A, 1, 0, 4) \
            + socket.inet_aton("127.0.0.1")
        channel.sendto(query[:2] + header + query[HEADER_SIZE:end] + record * found,
                       self.client_address)


class NameServer(socketserver.UDPServer):
    """mood() decides each answer: 127.0.0.1, no such name, or none at all."""

    def __init__(self):
        super().__init__(("127.0.0.1", 53), Handler)
        self.mood = lambda: KNOWN
        self.lookups = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
