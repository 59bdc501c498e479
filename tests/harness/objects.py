"""Values as a Kubernetes API server stores them, and writing many keys at once."""

import json
from typing import Iterable

from .client import Client, Text, encode

MAX_OPERATIONS = 128  # etcd's default limit for a transaction.
MAX_BYTES = 1 << 20


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: Text) -> bytes:
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def built_in(kind: str, namespace: str, name: str, writer: str, padding: int) -> bytes:
    managed = field(1, writer) + field(2, "Update") + field(4, b"\x08" + varint(1_700_000_000))
    metadata = field(1, name) + field(3, namespace) + field(17, managed)
    return (b"k8s\0" + field(1, field(1, "v1") + field(2, kind))
            + field(2, field(1, metadata) + field(4, b"m" * padding)))


def custom(group: str, kind: str, namespace: str, name: str, writer: str, padding: int) -> bytes:
    managed = {"manager": writer, "operation": "Update", "time": "2024-01-02T03:04:05Z"}
    metadata = {"name": name, "namespace": namespace, "managedFields": [managed]}
    whole = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": metadata, "spec": "s" * padding}
    return json.dumps(whole, sort_keys=True, separators=(",", ":")).encode() + b"\n"


def event(namespace: str, name: str, padding: int = 300,
          prefix: str = "/registry") -> tuple[str, bytes]:
    return (f"{prefix}/events/{namespace}/{name}",
            built_in("Event", namespace, name, "kubelet", padding))


def put_all(client: Client, pairs: Iterable[tuple[Text, bytes]], operations: int = MAX_OPERATIONS,
            max_bytes: int = MAX_BYTES, **fields: object) -> None:
    """In order, and in as few transactions as etcd allows."""
    batch: dict[Text, bytes] = {}
    size = 0

    def flush() -> None:
        if batch:
            client.call("kv/txn", success=[
                {"request_put": {"key": encode(key), "value": encode(value), **fields}}
                for key, value in batch.items()])
            batch.clear()

    for key, value in pairs:
        if key in batch or len(batch) == operations or size + len(value) > max_bytes:
            flush()
            size = 0
        batch[key] = value
        size += len(key) + len(value)
    flush()
