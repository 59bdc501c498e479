"""Writes a large database straight to a file, since etcd takes minutes for each GiB of puts."""

import struct
from pathlib import Path
from typing import BinaryIO

from harness import bolt, objects

PAGE = 4096
FILL = PAGE * 9 // 10
VERSIONS = 3
NAMESPACES = 100
FIRST_REVISION = 1 << 21  # From here on, 266 million revisions have varints of four bytes.
LOW_HALVES = [bytes([low & 127 | 128, low >> 7 | 128]) for low in range(1 << 14)]
HIGH_HALVES = [bytes([high & 127 | 128, high >> 7]) for high in range(1 << 14)]
BRANCH = 1

Child = tuple[bytes, int]  # A page's first key, and its number.


def _template(value_size: int) -> bytes:
    """A revision and its KeyValue, with holes for all that differs between entries."""
    namespace, name = "ns-<>", "object-<######>"
    overhead = len(objects.built_in("ConfigMap", namespace, name, "operator", value_size))
    value = objects.built_in("ConfigMap", namespace, name, "operator", 2 * value_size - overhead)
    before = objects.field(1, f"/registry/configmaps/{namespace}/{name}")

    def with_holes(text: bytes) -> bytes:
        return text.replace(b"%", b"%%").replace(b"<>", b"%02d").replace(b"<######>", b"%08d")

    return (b"%b_" + bytes(8) + with_holes(before) + b"\x10%b%b\x18%b%b\x20%c"
            + with_holes(objects.field(5, value)))


def _entry(template: bytes, index: int, keys: int) -> bytes:
    older, key = divmod(index, keys)
    revision, created, namespace = FIRST_REVISION + index, FIRST_REVISION + key, key % NAMESPACES
    return template % (revision.to_bytes(8, "big"), namespace, key,
                       LOW_HALVES[created & 16383], HIGH_HALVES[created >> 14],
                       LOW_HALVES[revision & 16383], HIGH_HALVES[revision >> 14],
                       older + 1, key, namespace)


def _write_page(file: BinaryIO, flags: int, count: int, body: bytes) -> int:
    number, pages = file.tell() // PAGE, -(-(16 + len(body)) // PAGE)
    header = struct.pack("<QHHI", number, flags, count, pages - 1)
    file.write((header + body).ljust(pages * PAGE, b"\0"))
    return number


def _write_branches(file: BinaryIO, level: list[Child]) -> int:
    fan_out = (FILL - 16) // (16 + 17)
    while len(level) > 1:
        count = -(-len(level) // fan_out)
        groups = [level[len(level) * i // count:len(level) * (i + 1) // count]
                  for i in range(count)]
        level = []
        for group in groups:
            table = b"".join(struct.pack("<IIQ", 16 * len(group) + i, 17, number)
                             for i, (_, number) in enumerate(group))
            body = table + b"".join(key for key, _ in group)
            level.append((group[0][0], _write_page(file, BRANCH, len(group), body)))
    return level[0][1]


def write(path: Path, size: int, value_size: int) -> int:
    """Objects that were each written three times, packed as after a defragmentation.

    The file has at least `size` bytes. Returns the number of keys.
    """
    template = _template(value_size)
    length = len(_entry(template, 0, 1))
    count = max(2, (FILL - 16) // (16 + length))
    leaves = size // (-(-(16 + count * (16 + length)) // PAGE) * PAGE) + 1
    keys = -(-leaves * count // VERSIONS)
    table = b"".join(struct.pack("<4I", 0, 16 * (count - i) + length * i, 17, length - 17)
                     for i in range(count))
    with path.open("wb", buffering=1 << 20) as file:
        file.seek(2 * PAGE)
        level = []
        for first in range(0, leaves * count, count):
            body = b"".join([_entry(template, i, keys) for i in range(first, first + count)])
            level.append((body[:17], _write_page(file, bolt.LEAF, count, table + body)))
        bucket = struct.pack("<4I3s2Q", 1, 16, 3, 16, b"key", _write_branches(file, level), 0)
        root = _write_page(file, bolt.LEAF, 1, bucket)
        file.seek(0)
        file.write(bolt.meta_pages(PAGE, root))
    return keys
