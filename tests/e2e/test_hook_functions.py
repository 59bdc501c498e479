"""A program's own hooks, through the shared library."""

import subprocess
from pathlib import Path

import pytest

from compat.common import build
from e2e.common import leftovers
from e2e.hooks import around
from harness import DEFRAG_BIN, ROOT


@pytest.fixture(scope="module")
def refuse_member(tmp_path_factory):
    program = build(tmp_path_factory.mktemp("hooks") / "refuse_member",
                    Path(__file__).with_name("refuse_member.c"), f"-I{ROOT}/lib/include",
                    f"-L{DEFRAG_BIN.parent}", "-ldefrag", f"-Wl,-rpath,{DEFRAG_BIN.parent}")
    return lambda *args: subprocess.run([program, *args], capture_output=True, text=True,
                                        timeout=120)


def test_a_program_is_called_around_each_member_and_refuses_one(cluster, refuse_member):
    run = refuse_member("m3", f"endpoints={cluster.endpoints}", "all=true")
    *calls, message = run.stdout.splitlines()
    assert (run.returncode, run.stderr) == (3, "")
    assert calls == around("m2") + around("m3", outcome="untouched")
    assert message.startswith("the before hook failed for m3: it is ?[1mbusy")
    assert cluster.defragmented() == ["m2"] and leftovers(cluster) == []


def test_functions_and_commands_cannot_be_combined(shared, refuse_member):
    run = refuse_member("m3", f"endpoints={shared.endpoints}", "after-member=true")
    assert run.returncode == 2 and "cannot be combined" in run.stdout
