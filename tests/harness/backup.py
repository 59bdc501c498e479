"""A backup that never finishes, which holds a member's next defragmentation open at no cost.

This speaks just enough HTTP/2 to ask for a snapshot, and never widens the 64 KiB window that
the stream starts with. So 1 MiB of data is enough; through the gateway, buffers swallow 30 MiB.
"""

import socket
import ssl
import struct
from typing import Optional

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4
EMPTY_MESSAGE = bytes(5)


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _string(text: str) -> bytes:
    """An HPACK string: its length as an integer with a 7-bit prefix, then its bytes."""
    length = [min(len(text), 127)]
    rest = len(text) - 127
    while rest >= 128:
        length.append(rest & 127 | 128)
        rest >>= 7
    if rest >= 0:
        length.append(rest)
    return bytes(length) + text.encode()


class StalledBackup:
    """Open once constructed. Closing it lets the defragmentation finish."""

    def __init__(self, port: int, tls: Optional[ssl.SSLContext], token: Optional[str]) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        if tls:
            tls.set_alpn_protocols(["h2"])
            self._socket = tls.wrap_socket(self._socket)
        headers = {":method": "POST", ":scheme": "https" if tls else "http",
                   ":path": "/etcdserverpb.Maintenance/Snapshot", ":authority": "localhost",
                   "content-type": "application/grpc", "te": "trailers", "token": token}
        block = b"".join(b"\0" + _string(name) + _string(value)
                         for name, value in headers.items() if value)
        self._socket.sendall(PREFACE + _frame(SETTINGS, 0, 0, b"")
                             + _frame(HEADERS, END_HEADERS, 1, block)
                             + _frame(DATA, END_STREAM, 1, EMPTY_MESSAGE))
        self._await_data()

    def _await_data(self) -> None:
        with self._socket.makefile("rb") as stream:
            while True:
                head = stream.read(9)
                assert head, "the member hung up instead of sending a snapshot"
                payload = stream.read(int.from_bytes(head[:3], "big"))
                if head[3] == DATA:
                    return
                assert not (head[3] == HEADERS and head[4] & END_STREAM), f"refused: {payload!r}"

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> "StalledBackup":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
