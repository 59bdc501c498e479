"""--metrics-file, as node_exporter and Prometheus would read it."""

import re
import stat
import subprocess

import pytest

from harness import MIB, ROOT, fill_until_nospace, free_port

PROMTOOL = ROOT / "build/tools/promtool"
LAST_SUCCESS = 'etcd_defrag_last_success_timestamp_seconds{etcd_cluster="main"}'
DEFERRALS = 'etcd_defrag_consecutive_deferrals{etcd_cluster="main"}'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "main.prom"


def samples(file):
    lines = (line.rsplit(" ", 1) for line in file.read_text().splitlines() if line[0] != "#")
    return {series: float(value) for series, value in lines}


def outcome(file):
    [found] = re.findall(r'last_run_outcome{.*outcome="(\w+)",reason="(\w+)"', file.read_text())
    return found


def names(text):
    return set(re.findall(r"etcd_defrag_\w+", text))


def test_the_figures_are_the_servers(defrag, cluster, file):
    before = {member: member.db_size() for member in cluster}
    # Without the lock and the handover nothing is written, so the files keep their sizes.
    defrag("run", "--all", "--lock=false", "--move-leader=false", *cluster.flags,
           f"--metrics-file={file}", umask=0o077)
    found = samples(file)
    assert outcome(file) == ("Succeeded", "Complete")
    assert found['etcd_defrag_last_run_defragmented_members{etcd_cluster="main"}'] == 3
    for member in cluster:
        def of(name):
            return found[f'etcd_defrag_member_{name}{{etcd_cluster="main",member="{member}"}}']

        assert of("db_size_bytes") == member.db_size()
        assert of("reclaimed_bytes") == before[member] - member.db_size()
        assert of("pause_seconds") >= member.defragmentations()[0].seconds - 0.003
        assert of("quota_bytes") == 2048 * MIB
    assert stat.S_IMODE(file.stat().st_mode) == 0o644
    assert list(file.parent.iterdir()) == [file]


def test_the_last_success_survives_deferred_and_failed_runs(defrag, cluster, file):
    flags = ["--wait=0", f"--metrics-file={file}"]
    defrag("run", *cluster.flags, *flags)
    # Older than any run of this test, which may all end within one second.
    file.write_text(re.sub(re.escape(LAST_SUCCESS) + r" \d+", LAST_SUCCESS + " 1000",
                           file.read_text()))
    defrag("plan", *cluster.flags, *flags)

    cluster[2].kill()
    for deferrals in (1, 2):
        defrag("run", "--all", *cluster.flags, *flags, expect=3)
        assert outcome(file) == ("Deferred", "ClusterNotHealthy")
        assert (samples(file)[LAST_SUCCESS], samples(file)[DEFERRALS]) == (1000, deferrals)
    assert not re.search(r'db_size.*member="m3"', file.read_text())

    with file.open() as being_scraped:
        defrag("run", f"--endpoints=127.0.0.1:{free_port()}", *flags, expect=1)
        assert "Deferred" in being_scraped.read()
    assert outcome(file) == ("Failed", "ClusterUnreachable")
    assert (samples(file)[LAST_SUCCESS], samples(file)[DEFERRALS]) == (1000, 0)


def test_a_cluster_left_read_only_has_the_series_that_is_alerted_on(defrag, etcd, file):
    cluster = etcd(3, quota=4 * MIB)
    fill_until_nospace(cluster)
    defrag("run", "--disalarm-threshold=0.3", *cluster.flags, f"--metrics-file={file}", expect=4)
    alerts = (ROOT / "examples/prometheus/alerts.yml").read_text()
    assert f'reason="{outcome(file)[1]}"' in alerts
    assert LAST_SUCCESS not in samples(file)
    # The series of probes and policies are a reconciler's, and are tested with one.
    assert names(alerts.partition("name: etcd-defrag-clusters")[0]) <= names(file.read_text())
    manual = (ROOT / "man/etcd-defrag-metrics.7").read_text().partition(".Ss Of the last run")[2]
    assert names(manual) == names(file.read_text())


@pytest.mark.skipif(not PROMTOOL.exists(), reason="needs `make build/tools/promtool`")
def test_promtool_accepts_it_whatever_a_member_is_called(defrag, etcd, file):
    cluster = etcd(1, start=False)
    cluster[0].flags["name"] = 'a"b\\c}é'
    cluster.start()
    defrag("run", "--all", "--min-available=0", *cluster.flags, f"--metrics-file={file}")
    assert 'member="a\\"b\\\\c}é"' in file.read_text()
    subprocess.run([PROMTOOL, "check", "metrics"], input=file.read_bytes(), check=True)


@pytest.mark.parametrize("name, cause", [
    ("missing/main.prom", "no such file"),
    ("folder", "not a regular file"),
    ("link", "not a regular file"),
    ("notes", "something else"),
])
def test_a_bad_path_stops_the_run_and_loses_nothing(defrag, idle_cluster, tmp_path, name, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes").write_text("precious")
    (tmp_path / "link").symlink_to("notes")
    run = defrag("run", "--all", *idle_cluster.flags, f"--metrics-file={tmp_path / name}", expect=2)
    assert run.says("--metrics-file", name, cause)
    assert (tmp_path / "link").read_text() == "precious"
    assert idle_cluster.defragmented() == []
