"""What versions 0.1.0 and 0.2.0 offered and stored must keep working.

The files in released/ and released-0.2/ were taken from them. Never edit one to make a test pass.
"""

import pytest

from harness import DEFRAG_BIN
from kube.conftest import assets, idle_cluster, server, start_server  # noqa: F401
from ops.conftest import start  # noqa: F401

from .common import RELEASED, build, released_functions


@pytest.fixture(scope="session")
def link_as_released(tmp_path_factory):
    """Builds a program as it was built then: with the released header, against a stand-in that
    has only the released soname and symbols. At run time it loads today's library."""
    folder = tmp_path_factory.mktemp("compat")
    stand_in = folder / "stand_in.c"
    stand_in.write_text("".join(f"void {name}(void) {{}}\n" for name in released_functions()))
    build(folder / "libdefrag.so", "-shared", "-fPIC", "-Wl,-soname,libdefrag.so.0", stand_in)
    return lambda source: build(folder / source.stem, source, f"-I{RELEASED}", f"-L{folder}",
                                "-ldefrag", f"-Wl,-rpath,{DEFRAG_BIN.parent}")


@pytest.fixture(scope="session")
def surface(link_as_released):
    return link_as_released(RELEASED.parent / "surface.c")
