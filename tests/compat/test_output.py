"""The released exit statuses, JSON fields and metrics."""

import re

import pytest

from .common import FOLDERS, released
from .story import tell

# Programs compare these words. Of the other values, only the type is promised.
WORDS = {"apiVersion", "kind", "phase", "type", "status", "outcome", "reason", "health"}


def promises(value, path=""):
    """Each field's path, with its word or its type."""
    if isinstance(value, dict):
        return {each for key in value for each in promises(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {each for item in value for each in promises(item, f"{path}[]")}
    exact = path.rpartition(".")[2] in WORDS or path.startswith(".spec.")
    return {(path, value if exact else type(value).__name__)}


def series(text):
    """The types, and each series with its labels."""
    return {line if line[0] == "#" else line.rpartition(" ")[0]
            for line in text.splitlines() if not line.startswith("# HELP")}


def test_exit_statuses_fields_and_series(defrag, etcd, tmp_path):
    today, metrics = tell(defrag, etcd, tmp_path / "main.prom")
    for name, then in released("documents.json").items():
        assert today[name]["exit"] == then["exit"], name
        assert promises(then["json"]) - promises(today[name]["json"]) == set(), name
    assert series(released("succeeded.prom")) - series(metrics) == set()
    swept_by_rule = released("succeeded.prom", "0.2").replace('"All"', '"FreeSpaceAbove"')
    assert series(swept_by_rule) - series(metrics) == set()


@pytest.mark.parametrize("version", FOLDERS)
def test_a_released_metrics_file_is_carried_on(defrag, etcd, tmp_path, version):
    before = released("deferred.prom", version)
    file = tmp_path / "main.prom"
    file.write_text(before)
    defrag("run", "--all", f"--metrics-file={file}", *etcd(1).flags, expect=3)
    last_success = re.search(r"^etcd_defrag_last_success_timestamp_seconds.*\n", before, re.M)[0]
    deferrals = 'etcd_defrag_consecutive_deferrals{etcd_cluster="main"} %d\n'
    assert deferrals % 1 in before
    assert last_success in file.read_text() and deferrals % 2 in file.read_text()
