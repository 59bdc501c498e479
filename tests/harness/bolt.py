"""Just enough of bbolt's file format to start etcd on any page size, and to imitate a page."""

import struct

from .member import Member
from .objects import field, varint

LEAF, META = 2, 4
NO_FREELIST = 2 ** 64 - 1


def _meta(number: int, page_size: int, root: int) -> bytes:
    body = struct.pack("<4I5Q", 0xED0CDAED, 2, page_size, 0, root, 0, NO_FREELIST, root + 1, number)
    checksum = 0xcbf29ce484222325
    for byte in body:
        checksum = (checksum ^ byte) * 0x100000001b3 % 2 ** 64
    return struct.pack("<QHHI", number, META, 0, 0) + body + struct.pack("<Q", checksum)


def meta_pages(page_size: int, root: int) -> bytes:
    """For a file whose last page is its root."""
    return b"".join(_meta(number, page_size, root).ljust(page_size, b"\0") for number in (0, 1))


def use_page_size(member: Member, page_size: int) -> None:
    """Before its first start. It lasts until a defragmentation, which takes the machine's."""
    member.db.parent.mkdir(parents=True, mode=0o700)
    root = struct.pack("<QHHI", 2, LEAF, 0, 0).ljust(page_size, b"\0")
    member.db.write_bytes(meta_pages(page_size, 2) + root)


def false_leaf(number: int, key: bytes, value_size: int, page_size: int = 4096) -> bytes:
    """The first page of a leaf with one entry, whose value may run on over other pages."""
    revision = 10 ** 9 + number
    name = struct.pack(">QcQ", revision, b"_", 0)
    head = (field(1, key) + b"\x18" + varint(revision) + b"\x20" + varint(10 ** 6)
            + b"\x2a" + varint(value_size))
    size = len(head) + value_size
    overflow = (32 + len(name) + size - 1) // page_size
    header = struct.pack("<QHHI4I", number, LEAF, 1, overflow, 0, 16, len(name), size)
    return (header + name + head).ljust(page_size, b"f")
