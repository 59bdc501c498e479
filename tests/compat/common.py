"""Reading the fixtures, and building C programs as the library was built."""

import json
import os
import shlex
import subprocess
from pathlib import Path

FOLDERS = {"0.1": "released", "0.2": "released-0.2"}


def released(name, version="0.1"):
    text = (Path(__file__).with_name(FOLDERS[version]) / name).read_text()
    return json.loads(text) if name.endswith(".json") else text


def build(output, *arguments):
    """make exports the CFLAGS that it was given, which a library with sanitizers needs here too."""
    compiler = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '')}")
    done = subprocess.run([*compiler, "-std=c11", "-o", output, *arguments], capture_output=True,
                          text=True)
    assert done.returncode == 0, done.stderr
    return output
