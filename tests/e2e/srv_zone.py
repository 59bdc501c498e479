"""SRV records in a network namespace whose only name server is the test's own."""

import socket
import socketserver
import struct
import threading

import pytest

from harness.network import own_network

DOMAIN = "etcd.test"
WITH_TLS, CLEARTEXT = f"_etcd-client-ssl._tcp.{DOMAIN}", f"_etcd-client._tcp.{DOMAIN}"
SRV = f"--discovery-srv={DOMAIN}"
HEADER_SIZE, TYPE_A, TYPE_CNAME, TYPE_SRV = 12, 1, 5, 33
SILENCE, FAILURE = "silence", "failure"
MOUNT = 'for name in resolv.conf nsswitch.conf; do mount --bind "$0/$name" /etc/$name || exit; done'


def encoded(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in [*name.split("."), ""])


def record(kind, data, length=None):
    return struct.pack("!3HIH", 0xc000 | HEADER_SIZE, kind, 1, 0, length or len(data)) + data


def srv(port, host=f"member.{DOMAIN}"):
    return record(TYPE_SRV, struct.pack("!3H", 0, 0, port) + (encoded(host) if host else b"\0"))


class Handler(socketserver.BaseRequestHandler):
    """Answers SRV questions from `zone`. Every host is 127.0.0.1."""

    def handle(self):
        query, channel = self.request
        end = query.index(0, HEADER_SIZE) + 5
        [kind] = struct.unpack("!H", query[end - 4:end - 2])
        name = query[HEADER_SIZE:end - 4]
        self.server.asked.append(name)
        if kind == TYPE_SRV:
            records = {encoded(key): value for key, value in self.server.zone.items()}.get(name)
        else:
            records = [record(TYPE_A, socket.inet_aton("127.0.0.1"))] * (kind == TYPE_A)
        if records == SILENCE:
            return
        code = 3 if records is None else 2 if records == FAILURE else 0
        records = [] if code else records
        channel.sendto(query[:2] + struct.pack("!5H", 0x8180 | code, 1, len(records), 0, 0)
                       + query[HEADER_SIZE:end] + b"".join(records), self.client_address)


@pytest.fixture
def dns(cleanup):
    cleanup.enter_context(own_network())
    server = cleanup.enter_context(socketserver.UDPServer(("127.0.0.1", 53), Handler))
    server.zone, server.asked = {}, []
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    cleanup.callback(server.shutdown)
    return server


@pytest.fixture
def tool(dns, defrag, tmp_path):
    """As `defrag`, with that name server. With expect=..., the run is only started."""
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    (tmp_path / "nsswitch.conf").write_text("hosts: files dns\n")
    under = ["unshare", "--mount", "sh", "-c", MOUNT + '; exec "$@"', tmp_path]

    def run(*arguments, expect=0, **options):
        started = defrag.start(*arguments, under=under, **options)
        return started if expect is ... else started.wait(expect, timeout=25)

    return run
