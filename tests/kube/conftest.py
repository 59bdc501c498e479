"""One API server for most tests, each in a namespace of its own."""

import contextlib
import os

import pytest

from harness import Cluster, fragment

from .apiserver import ASSETS, ApiServer
from .proxy import Proxy
from .space import Space


@pytest.fixture(scope="session")
def assets():
    if not all((ASSETS / name).exists() for name in ("kube-apiserver", "kubectl")):
        stop = pytest.fail if os.environ.get("REQUIRE_KUBE") == "1" else pytest.skip
        stop("needs kube-apiserver and kubectl: run `make setup` with micromamba on the PATH, or "
             "set KUBEBUILDER_ASSETS to their folder")


@pytest.fixture(scope="session")
def start_server(assets):
    """Makes a context manager for a bare API server, from the arguments of its etcd's Cluster."""
    @contextlib.contextmanager
    def start(size=1, **options):
        with Cluster(size, **options) as store, ApiServer(store.start()) as server:
            yield server

    return start


@pytest.fixture(scope="session")
def server(start_server):
    with start_server() as started:
        yield started.install()


@pytest.fixture
def space(server):
    return Space(server)


@pytest.fixture
def proxy(server):
    with Proxy(server) as started:
        yield started


@pytest.fixture
def main(space, cluster):
    """`cluster`, which the namespace knows as "main"."""
    space.register(cluster)
    return cluster


@pytest.fixture(scope="session")
def idle_cluster():
    """Three healthy members, shared by the tests in which no member is due."""
    with Cluster(3) as shared:
        yield shared.start()


@pytest.fixture
def idle(space, idle_cluster):
    """`idle_cluster`, which the namespace knows as "main"."""
    space.register(idle_cluster)
    yield idle_cluster
    assert idle_cluster.defragmented() == []


@pytest.fixture
def single(space, etcd):
    """Makes a fragmented cluster of one member under a name. Its runs need minAvailable: 0."""
    def make(name="main"):
        made = etcd(1)
        fragment(made)
        space.register(made, name)
        return made

    return make
