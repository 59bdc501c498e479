"""Fixtures for every suite that uses real servers. See harness/ for what they can do."""

import collections
import contextlib

import pytest

from harness import ETCD, Cluster, Pki, Tool, etcd_version, fragment


def dotted(version):
    return ".".join(map(str, version))


def pytest_report_header():
    return f"etcd {dotted(etcd_version())}: {ETCD}"


def pytest_terminal_summary(terminalreporter):
    """Each reason once, where pytest would repeat it for every test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in collections.Counter(report.longrepr[2] for report in skipped).items():
        terminalreporter.write_line(f"{count} {reason}")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("since"):
        if etcd_version() < mark.args:
            pytest.skip(f"needs etcd {dotted(mark.args)}; `make test-versions` builds it")


@pytest.fixture
def cleanup():
    """An ExitStack that is closed after the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def defrag():
    """The tool. After a failure, pytest shows all that it printed."""
    with Tool() as tool:
        yield tool
        for run in tool.runs:
            print(run, end="\n\n")


@pytest.fixture
def etcd(cleanup):
    """Makes empty clusters, from the arguments of Cluster. With start=False, adjust one first."""
    def make(*args, start=True, **options):
        made = cleanup.enter_context(Cluster(*args, **options))
        return made.start() if start else made

    return make


@pytest.fixture
def cluster(etcd):
    """Three members, each with 1 MiB live and 3 MiB to reclaim.

    m1 leads, so a sweep goes m2, m3, m1.
    """
    made = etcd(3)
    made.move_leader(made[0])
    fragment(made)
    return made


@pytest.fixture(scope="session")
def pki():
    return Pki()
