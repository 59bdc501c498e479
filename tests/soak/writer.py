"""Clients that keep writing, and remember what etcd acknowledged."""

import contextlib
import itertools
import threading
from typing import Iterator

from harness import Cluster, Member
from harness.client import encode

PREFIX = "/written/"


@contextlib.contextmanager
def writing(cluster: Cluster, name: str, acknowledged: dict[str, str]) -> Iterator[None]:
    """One client for each member. No key is written twice, so a put that timed out is harmless."""
    ended = threading.Event()

    def write(member: Member) -> None:
        for index in itertools.count():
            key = f"{PREFIX}{name}/{member}/{index}"
            value = f"value of {key}"
            with contextlib.suppress(OSError):
                member.client.call("kv/put", 1, key=encode(key), value=encode(value))
                acknowledged[key] = value
            if ended.wait(0.05):
                return

    clients = [threading.Thread(target=write, args=(member,)) for member in cluster]
    for client in clients:
        client.start()
    try:
        yield
    finally:
        ended.set()
        for client in clients:
            client.join()
