import os

import pytest

from harness import DEFRAG_BIN, Cluster, Run, Tool


@pytest.fixture(scope="session")
def idle_cluster():
    """For tests that only look, and so can share one."""
    with Cluster(3) as cluster:
        yield cluster.start()


@pytest.fixture
def start(cleanup):
    """Starts any program in a bare environment where etcd-defrag is on the PATH."""
    def start(*command, env=None, **options):
        path = f"{DEFRAG_BIN.parent}:{os.environ['PATH']}"
        run = Run(command, {**Tool().env, "PATH": path, **(env or {})}, **options)
        cleanup.callback(run.process.wait)
        cleanup.callback(run.process.kill)
        return run

    return start


@pytest.fixture
def sh(start):
    """Runs a script to its end, as a CI runner would."""
    return lambda script, expect=0, **options: start("bash", "-ec", script, **options).wait(expect)
