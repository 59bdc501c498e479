"""Running etcd-defrag."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any, Optional, Sequence

from .hold import Hold, hold_library
from .system import ROOT, scratch_dir, spawn, wait_for

DEFRAG_BIN = Path(os.environ.get("DEFRAG_BIN") or ROOT / "build/etcd-defrag").absolute()
# For a static DEFRAG_BIN: its copy with hold.c linked in, which runs while a Hold is open.
HELD_BIN = Path(os.environ.get("DEFRAG_HELD_BIN") or DEFRAG_BIN)

SANITIZER_EXIT = 99
CRASHES = {SANITIZER_EXIT, -signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGILL,
           -signal.SIGFPE}
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
VERDICT = re.compile(r"^(OK|Attention|Not now|Stopped|Error): .*", re.MULTILINE | re.DOTALL)


def _has(text: str, words: Sequence[str]) -> bool:
    text = " ".join(text.lower().split())
    return all(word.lower() in text for word in words)


class Run:
    """One process. Its output can be read at any time."""

    def __init__(self, command: Sequence[object], env: dict[str, str], **options: Any) -> None:
        self.command = command
        folder = scratch_dir()
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = spawn(command, env=env,
                                 **{"stdout": stdout, "stderr": stderr, **options})

    def __repr__(self) -> str:
        return (f"$ {' '.join(map(str, self.command))}\n{self.stderr}{self.stdout}"
                f"[exit status {self.code}]")

    @property
    def code(self) -> Optional[int]:
        """None while it runs, and -N when killed by signal N."""
        return self.process.poll()

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="surrogateescape")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="surrogateescape")

    @property
    def output(self) -> str:
        return self.stderr + self.stdout

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    @property
    def members(self) -> dict[str, Any]:
        """Of the EtcdDefrag printed under -o json: by name, in the order given."""
        return {member["name"]: member for member in self.json["status"].get("members", [])}

    @property
    def reason(self) -> str:
        """Of the EtcdDefrag printed under -o json."""
        conditions = self.json["status"]["conditions"]
        return next(each["reason"] for each in conditions if each["type"] == "DefragChecked")

    def says(self, *words: str) -> bool:
        """Whether the output has all of these, however it is capitalised and wrapped."""
        return _has(self.output, words)

    def concludes(self, *words: str) -> bool:
        """The same for the verdict and its hint alone. A table names every member anyway."""
        if self.stdout.startswith("{"):
            conditions = self.json.get("status", {}).get("conditions", [self.json])
            return _has(f"{conditions[0]['message']} {conditions[0].get('hint', '')}", words)
        found = VERDICT.search(self.stdout) or VERDICT.search(self.stderr)
        return bool(found) and _has(found[0], words)

    def wait_until_it_says(self, *words: str, timeout: float = 60) -> None:
        def said() -> bool:
            ended = self.code is not None
            found = self.says(*words)
            assert found or not ended, f"ended without saying {words}:\n{self}"
            return found

        wait_for(said, f"the tool to say {words}", timeout)

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def wait(self, expect: Optional[int] = 0, timeout: float = 120) -> "Run":
        """Fails on a crash, and on another exit status than `expect` unless that is None."""
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout}s:\n{self}") from None
        self.check_sanity()
        assert expect is None or self.code == expect, f"expected exit status {expect}:\n{self}"
        return self

    def check_sanity(self) -> None:
        assert self.code not in CRASHES and not SANITIZER_REPORT.search(self.stderr), \
            f"crashed:\n{self}"


class Tool:
    """Starts the tool with none of the caller's variables.

    `env` is for every run, and an `env` argument adds to it. Other options are Popen's.
    """

    def __init__(self) -> None:
        self.runs: list[Run] = []
        sanitizer = f"exitcode={SANITIZER_EXIT}:halt_on_error=1:print_stacktrace=1"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(scratch_dir()), "LANG": "C.UTF-8",
                    "LD_PRELOAD": str(hold_library()), "UBSAN_OPTIONS": sanitizer,
                    "ASAN_OPTIONS": f"{sanitizer}:verify_asan_link_order=0"}

    def start(self, *args: object, env: Optional[dict[str, str]] = None,
              under: Sequence[object] = (), **options: Any) -> Run:
        """In the background. `under` is a command that executes the rest, such as nohup."""
        assert DEFRAG_BIN.exists(), f"there is no {DEFRAG_BIN}: run `make`, or set DEFRAG_BIN"
        program = HELD_BIN if Hold.open_count else DEFRAG_BIN
        self.runs.append(Run([*under, program, *args], {**self.env, **(env or {})}, **options))
        return self.runs[-1]

    def __call__(self, *args: object, expect: Optional[int] = 0, input: Optional[str] = None,
                 **options: Any) -> Run:
        """To its end, as in defrag("run", "--all", *cluster.flags, expect=3)."""
        if input is None:
            return self.start(*args, **options).wait(expect)
        run = self.start(*args, stdin=subprocess.PIPE, **options)
        run.process.communicate(input.encode(), timeout=120)
        return run.wait(expect)

    def close(self) -> None:
        for run in self.runs:
            run.process.kill()
            run.process.wait()
        for run in self.runs:
            run.check_sanity()

    def __enter__(self) -> "Tool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
