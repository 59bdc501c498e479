"""Real etcd clusters on loopback, and the tool under test.

ETCD names the server and DEFRAG_BIN the tool. Everything that starts a process or listens on a
port is a context manager. conftest.py offers the usual combinations as fixtures.
"""

from .client import Client, EtcdError
from .cluster import Cluster
from .data import KIB, MIB, compact, fill, fill_until_nospace, fragment, refresh_sizes
from .forwarder import Forwarder
from .logs import Defragmentation
from .member import ETCD, Member, etcd_version
from .pki import Identity, Pki
from .ports import claim_port, free_port
from .system import ROOT, scratch_dir, spawn, wait_for
from .tool import DEFRAG_BIN, Run, Tool

__all__ = [
    "DEFRAG_BIN", "ETCD", "KIB", "MIB", "ROOT",
    "Client", "Cluster", "Defragmentation", "EtcdError", "Forwarder", "Identity", "Member", "Pki",
    "Run", "Tool",
    "claim_port", "compact", "etcd_version", "fill", "fill_until_nospace", "fragment", "free_port",
    "refresh_sizes", "scratch_dir", "spawn", "wait_for",
]
