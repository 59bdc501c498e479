"""Fixtures for the static file and its packages. `make test-release` builds those first."""

import pytest

from harness import Run, fragment


@pytest.fixture
def execute(cleanup):
    """Runs any program to its end, with no variables but those given."""
    def run(*command, env=None, expect=0):
        started = Run(command, {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **(env or {})})
        cleanup.callback(started.process.wait)
        cleanup.callback(started.process.kill)
        return started.wait(expect)

    return run


@pytest.fixture
def secured(etcd, pki):
    """Like `cluster`, with mutual TLS."""
    cluster = etcd(3, tls=pki, mutual=True)
    cluster.move_leader(cluster[0])
    fragment(cluster)
    return cluster
