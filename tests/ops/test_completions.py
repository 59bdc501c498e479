"""Tab, in the real shells."""

import contextlib
import os
import pty
import re
import shlex
import shutil

import pytest

from harness import wait_for

# bash and zsh complete only at a prompt. Ctrl-A then turns the finished line into a command that
# saves its words.
SETUP = {
    "bash": (["bash", "--norc", "-i"], "source ./script"),
    "zsh": (["zsh", "-f", "-i"],
            "bindkey -e; cp script _etcd-defrag; fpath+=($PWD); autoload compinit; compinit -uD"),
}
CASES = {
    "reco": "reconcile",
    "--endpoints a:1 pl": "--endpoints a:1 plan",
    "completion z": "completion zsh",
    "--detailed-e": "--detailed-exitcode",
    "run --allow": "run --allow-unsafe-version",
    "reconcile --wat": "reconcile --watch",
    "run --job": "run --job",
    "run -o js": "run -o json",
    "run --preset=ta": "run --preset=talos",
    "run --cacert auth": "run --cacert authority.crt",
    "run --member auth": "run --member auth",
}


def complete_at_a_prompt(shell, folder, start):
    command, setup = SETUP[shell]
    keyboard, terminal = pty.openpty()
    start("setsid", "--wait", "--ctty", *command, cwd=folder, env={"TERM": "xterm"},
          stdin=terminal, stdout=terminal, stderr=terminal)
    os.set_blocking(keyboard, False)
    saved = folder / "saved"
    saved.touch()

    def lines():
        with contextlib.suppress(BlockingIOError):
            os.read(keyboard, 1 << 16)
        return saved.read_text().splitlines()

    try:
        for count, keys in enumerate([f"{setup}; echo ready", *(
                f"etcd-defrag {typed}\t\x01echo \x05" for typed in CASES)]):
            os.write(keyboard, f"{keys} >>saved\n".encode())
            wait_for(lambda: len(lines()) > count, f"{shell} to take {keys!r}")
    finally:
        os.close(keyboard)
        os.close(terminal)
    return [line.removeprefix("etcd-defrag ") for line in saved.read_text().splitlines()[1:]]


def complete_in_fish(folder, start):
    for typed in CASES:
        query = f"source script; complete -C {shlex.quote('etcd-defrag ' + typed)}"
        run = start("fish", "--no-config", "-c", query, cwd=folder).wait()
        last = typed.split()[-1]
        offers = [line.split("\t")[0] for line in run.stdout.splitlines() if line.startswith(last)]
        yield typed.removesuffix(last) + (" or ".join(offers) or last)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion(defrag, start, tmp_path, shell):
    script = defrag("completion", shell).stdout
    flags = set(re.findall(r"^ {2,6}(?:-\w, )?--([a-z-]+)", defrag("--help").stdout, re.MULTILINE))
    assert len(flags) > 40 and flags - set(re.findall(r"\w[a-z-]+", script)) <= {"usage"}
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (tmp_path / "script").write_text(script)
    (tmp_path / "authority.crt").touch()
    completed = (complete_in_fish(tmp_path, start) if shell == "fish"
                 else complete_at_a_prompt(shell, tmp_path, start))
    assert dict(zip(CASES, completed)) == CASES


def test_an_unknown_shell(defrag):
    assert defrag("completion", "csh", expect=2).says("bash", "zsh", "fish")
