"""Programs that were written or built for the released library."""

import re
import subprocess

import pytest

from harness import DEFRAG_BIN, ROOT

from .common import RELEASED, build, released, released_functions, released_header

TODAY = ROOT / "lib/include"
PACKAGES = re.search(r"^PACKAGES :?= (.*)", (ROOT / "Makefile").read_text(), re.M)[1].split()


def rebuild_statically(folder):
    flags = subprocess.check_output(["pkg-config", "--libs", *PACKAGES], text=True).split()
    return build(folder / "sweep", RELEASED / "sweep.c", f"-I{TODAY}",
                 DEFRAG_BIN.parent / "libdefrag.a", *flags, "-pthread", "-lm")


@pytest.mark.parametrize("rebuilt", [False, True], ids=["shared", "rebuilt with the archive"])
def test_the_released_example_sweeps(start, link_as_released, cluster, tmp_path, rebuilt):
    example = rebuild_statically(tmp_path) if rebuilt else link_as_released(RELEASED / "sweep.c")
    run = start(example, f"endpoints={cluster.endpoints}", "free-space-above=2Mi").wait()
    assert cluster.defragmented() == ["m2", "m3", "m1"]
    assert re.search(r"Plan:\nm2 Pending\n.*Result:\nm2 Defragmented, [\d.]+ MiB", run.stdout, re.S)
    assert "m3: " in run.stderr


def test_the_shared_library_has_every_function(start, link_as_released, tmp_path):
    addresses = ", ".join(f"(void (*)(void)){name}" for name in released_functions())
    (tmp_path / "functions.c").write_text(
        f"#include <defrag.h>\nvoid (*functions[])(void) = {{ {addresses} }};\n"
        "int main(void) { return !functions[0]; }\n")
    start(link_as_released(tmp_path / "functions.c"), env={"LD_BIND_NOW": "1"}).wait()


def test_the_header_keeps_its_prototypes_values_and_layouts(start, tmp_path):
    header = released_header()
    # Callers allocate these two. The library owns the others, so they may grow at the end.
    facts = ["sizeof(struct defrag_error)", "sizeof(struct defrag_words)"]
    facts += re.findall(r"(DEFRAG_\w+) = \d", header)
    for name, body in re.findall(r"struct (\w+) \{(.*?)\};", header, re.S):
        for field in re.findall(r"(\w+)(?:\[\d+\])?;", body):
            facts += [f"offsetof(struct {name}, {field})", f"sizeof(((struct {name} *)0)->{field})"]
    prints = "".join(f'printf("{fact} %ld\\n", (long)({fact}));\n' for fact in facts)
    # A prototype that differs from today's does not compile.
    (tmp_path / "facts.c").write_text(
        "#include <defrag.h>\n#include <stdio.h>\n" + "\n".join(released_functions().values())
        + f"\nint main(void) {{\n{prints}}}\n")
    then, now = (start(build(tmp_path / folder.name, tmp_path / "facts.c", f"-I{folder}")).wait()
                 for folder in (RELEASED, TODAY))
    assert now.stdout == then.stdout and "DEFRAG_ENOSPACE 4\n" in now.stdout


def test_reports_keep_their_columns(start, surface, cluster):
    cells = [line.split()[0] for line in released("cells.txt").splitlines()]
    cluster.client.put("/counter", "x")
    env = {"ETCD_DEFRAG_ALL": "1", "ETCD_DEFRAG_COMPACTION": "1", "ETCD_DEFRAG_KEEP_REVISIONS": "0"}
    run = start(surface, "cells", cluster.endpoints, *cells, env=env).wait()
    assert run.stdout == released("cells.txt")
