"""Checks the shape of the source that lib/README.md describes.

Usage: shape.py BUILD, from the top of the checkout, once the library has been built.
"""

import graphlib
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

# A folder may use only those that come after it.
LAYERS = ["commands", "reconcile", "resources", "kube", "sweep", "report", "probe", "etcd",
          "http", "core", "contents", "options", "util"]
LIB = Path("lib")

Uses = dict[Path, set[Path]]


def sources(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.[ch]"))


def symbols(path: Path, which: str) -> list[str]:
    return subprocess.check_output(["nm", "--extern-only", which, "--format=just-symbols", path],
                                   text=True).split()


def includes(folder: Path) -> Uses:
    return {path: {folder / name for name in re.findall(r'#include "(.+)"', path.read_text())
                   if (folder / name).exists()}
            for path in sources(folder)}


def calls(folder: Path, build: Path) -> Uses:
    """For each C file, the files whose functions and data its object refers to."""
    objects = {path: build / path.with_suffix(".o") for path in sources(folder)
               if path.suffix == ".c"}
    home = {name: path for path, built in objects.items()
            for name in symbols(built, "--defined-only")}
    return {path: {home[name] for name in symbols(built, "--undefined-only") if name in home}
            for path, built in objects.items()}


def upward_uses(uses: Uses) -> Iterator[str]:
    def layer(path: Path) -> int:
        return LAYERS.index(str(path.parent.relative_to(LIB)))

    for path, used in uses.items():
        yield from (f"{path} uses {other}, which is in a higher folder"
                    for other in sorted(used) if layer(other) < layer(path))


def circles(uses: Uses) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "a circle: " + " uses ".join(map(str, reversed(error.args[1])))


def faults(build: Path) -> Iterator[str]:
    for folder in LIB, Path("cli"):
        yield from (f"{path} does not open with a comment that says its job"
                    for path in sources(folder) if not path.read_text().startswith("/* "))
        for uses in includes(folder), calls(folder, build):
            yield from circles(uses)
            if folder == LIB:
                yield from upward_uses(uses)
    yield from (f"libdefrag.a has the global symbol {name}, which lacks our prefix"
                for name in symbols(build / "libdefrag.a", "--defined-only")
                if not name.startswith(("defrag_", "dfg_")))


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
