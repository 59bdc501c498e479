"""Fixtures for the etcd suite. In each cluster m1 leads, so a sweep goes m2, m3, m1."""

import os

import pytest

from harness import MIB, Cluster, fill, fragment, wait_for

pytest.register_assert_rewrite("e2e.common")

from e2e.common import QUOTA, SWEEP  # noqa: E402
from e2e.relay import Relay  # noqa: E402


@pytest.fixture(scope="module")
def shared():
    """For the tests of a module that change nothing."""
    with Cluster(3, quota=QUOTA) as cluster:
        cluster.start().move_leader(cluster[0])
        fragment(cluster)
        yield cluster


@pytest.fixture
def small(etcd):
    """1 MiB live under a quota that is quickly filled."""
    cluster = etcd(3, quota=QUOTA)
    cluster.move_leader(cluster[0])
    fill(cluster, MIB)
    return cluster


@pytest.fixture
def relayed(etcd, defrag, cleanup):
    """Each member advertises its `relay`. The tool is given `cluster.entrance`."""
    cluster = etcd(3, quota=QUOTA, start=False)
    for member in cluster:
        member.relay = cleanup.enter_context(Relay(member.port))
        member.advertise(member.relay.url)
    cluster.start().move_leader(cluster[0])
    fragment(cluster)
    cluster.entrance = f"--endpoints={cluster[0].relay.url}"
    defrag.env["ETCD_DEFRAG_TRANSPORT"] = "gateway"
    return cluster


@pytest.fixture
def pause_on(defrag, cleanup):
    """Starts the tool and lets it freeze the member. Returns the run, and what ends the pause."""
    def start(member, *args, command=SWEEP, **options):
        backup = cleanup.enter_context(member.hold())
        run = defrag.start(*command, *args, **options)
        wait_for(lambda: member.frozen or run.code is not None, f"{member} to be defragmented")
        assert member.frozen, f"{member} was not defragmented:\n{run}"
        return run, backup.close

    return start


def pytest_collection_modifyitems(items):
    for item in items:
        if "relayed" in item.fixturenames:
            item.add_marker("one_transport")


@pytest.fixture
def defrag(defrag):
    """E2E_TRANSPORT=gateway or grpc forces that one on this suite."""
    if transport := os.environ.get("E2E_TRANSPORT"):
        defrag.env["ETCD_DEFRAG_TRANSPORT"] = transport
    return defrag
