"""Hooks that write down their calls, and that a test can hold up."""

import shlex
from pathlib import Path

from harness import wait_for

DRAINED = "/etcd-defrag/left-drained"


def around(*names, outcome="defragmented"):
    return [call for name in names for call in (f"before {name}", f"after {name} {outcome}")]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Hooks:
    def __init__(self, folder):
        self.folder = folder
        self._log = folder / "calls"
        self._log.touch()
        hold = self.path("hold")
        # A piece of a hook that runs until release(), or until the test is over.
        self.wait = f"while [ -e {hold} ]; do sleep 0.05; done"
        (folder / "hold").touch()

    def path(self, name):
        return shlex.quote(str(self.folder / name))

    def flags(self, before=":", after=":"):
        log = self.path("calls")
        return [f'--before-member=echo "before $DEFRAG_MEMBER_NAME" >>{log}; {before}',
                f'--after-member=echo "after $DEFRAG_MEMBER_NAME $DEFRAG_OUTCOME" >>{log}; {after}']

    @property
    def calls(self):
        return self._log.read_text().splitlines()

    def wait_for(self, call):
        wait_for(lambda: call in self.calls, f"the call {call!r}")

    def release(self):
        (self.folder / "hold").unlink(missing_ok=True)

    def read(self, name):
        return (self.folder / name).read_text()

    def variables(self, name):
        """From a hook that ran `env -0`."""
        return dict(line.split("=", 1) for line in self.read(name).split("\0") if line)
