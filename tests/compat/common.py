"""Reading the fixtures, and building C programs as the library was built."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

RELEASED = Path(__file__).parent / "released"
FOLDERS = {"0.1": "released", "0.2": "released-0.2"}


def released(name, version="0.1"):
    text = (RELEASED.with_name(FOLDERS[version]) / name).read_text()
    return json.loads(text) if name.endswith(".json") else text


def released_header():
    """Without its comments."""
    return re.sub(r"/\*.*?\*/", "", released("defrag.h"), flags=re.S)


def released_functions():
    """The prototype of each, by name."""
    prototypes = re.findall(r"^DEFRAG_API ([^;]+;)", released_header(), re.M)
    return {re.search(r"(\w+)\(", prototype)[1]: prototype for prototype in prototypes}


def build(output, *arguments):
    """make exports the CFLAGS that it was given, which a library with sanitizers needs here too."""
    compiler = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '')}")
    done = subprocess.run([*compiler, "-std=c11", "-o", output, *arguments], capture_output=True,
                          text=True)
    assert done.returncode == 0, done.stderr
    return output
