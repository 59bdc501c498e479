"""One control plane for every test."""

import os

import pytest

from harness import MIB

from .control_plane import control_plane


def pytest_configure(config):
    config.addinivalue_line("markers", "short: the part of the nodes' tests that CI has time for")


@pytest.fixture(scope="session")
def shared_plane():
    with control_plane(int(os.environ.get("NODE_COUNT", 1)), quota=48 * MIB) as started:
        yield started


@pytest.fixture
def plane(shared_plane):
    """After a failure, pytest shows the last commands on each node, and its logs."""
    shared_plane.empty()
    shared_plane.wait_until_it_works()
    yield shared_plane
    for node in shared_plane.nodes:
        print(*node.runs[-8:], node.logs(), sep="\n\n")
        node.runs.clear()
