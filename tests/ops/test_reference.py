"""libdefrag(3) is enough to write a program from, and each command's help is its own."""

import re
import shlex

import pytest

from harness import ROOT

COMMANDS = ("status", "plan", "run", "hold", "reconcile")
RESERVED = {"DEFRAG_BASIS_OWN_HISTORY", "DEFRAG_BASIS_PEER_HISTORY"}
PAGE = (ROOT / "man/libdefrag.3").read_text()
HEADER = re.sub(r"/\*.*?\*/", "", (ROOT / "lib/include/defrag.h").read_text(), flags=re.S)


def declarations(text):
    return sorted(" ".join(each.split()).replace("( ", "(") for each in text.split(";")[:-1])


def flags_in(text):
    return set(re.findall(r"^ {2,6}(?:-\w, )?--([a-z-]+)", text, re.MULTILINE))


def test_the_page_has_the_headers_prototypes():
    declared = re.findall(r"^(?:DEFRAG_API |(?=typedef ))([^;]*;)", HEADER, re.MULTILINE)
    shown = re.findall(r"^\.Bd -literal\n(.*?)^\.Ed", PAGE, re.MULTILINE | re.S)
    assert len(declared) > 30 and declarations("".join(shown)) == declarations("".join(declared))


def test_the_page_names_every_constant_and_field():
    constants = set(re.findall(r"\bDEFRAG_[A-Z_]+", HEADER)) - {"DEFRAG_H", "DEFRAG_API"} - RESERVED
    bodies = "".join(re.findall(r"^struct \w+ \{(.*?)\}", HEADER, re.MULTILINE | re.S))
    fields = set(re.findall(r"(\w+)(?:\[\d+\])?[,;]", bodies))
    marked = " ".join(re.findall(r"^\.(?:It )?(?:Dv|Va|Li|Ss|Fn) .*", PAGE, re.MULTILINE))
    assert fields and (constants | fields) - set(re.findall(r"\w+", marked)) == set()


@pytest.mark.parametrize("command, own, foreign", [
    ("status", "prefixes", "before-member"), ("plan", "compaction", "prefixes"),
    ("run", "snapshot", "jobs"), ("hold", "release", "compaction"), ("reconcile", "jobs", "all")])
def test_a_commands_help_has_its_own_flags_and_examples_of_them(defrag, command, own, foreign):
    text = defrag(command, "--help").stdout
    assert own in flags_in(text) and foreign not in flags_in(text)
    assert defrag("help", command).stdout == text
    examples = re.findall(rf"^  etcd-defrag {command} (.*)", text, re.MULTILINE)
    used = {word[2:].partition("=")[0] for example in examples for word in shlex.split(example)
            if word.startswith("--")}
    assert used and used <= flags_in(text)


def test_every_flag_is_in_some_commands_help(defrag):
    each = [flags_in(defrag(command, "--help").stdout) for command in COMMANDS]
    assert set().union(*each) == flags_in(defrag("--help").stdout)
