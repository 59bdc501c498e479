"""run --watch. GUARD_QUOTA_MIB=2048 tries the writer at a real size."""

import itertools
import os
import re
import shlex
import shutil
import signal
import time
import urllib.request
from pathlib import Path

import pytest

from e2e.common import IN_ORDER, assert_writable, fill_with_free_pages, in_use, untouched
from harness import (KIB, MIB, ROOT, EtcdError, Pki, compact, fill, fill_until_nospace, free_port,
                     refresh_sizes, wait_for)
from harness.keyspaces import put_keys
from soak.judge import overlaps

pytestmark = pytest.mark.one_transport

ROOMY = 48 * MIB  # A quota of which a few rewritten pages are no large share.
WATCH = ("run", "--watch", "--probe-interval=200ms")
UP = 'etcd_defrag_cluster_up{etcd_cluster="etcd"}'
HEALTHY = 'etcd_defrag_cluster_healthy_members{etcd_cluster="etcd"}'
PROBED = 'etcd_defrag_last_probe_timestamp_seconds{etcd_cluster="etcd"}'


@pytest.fixture
def guard(defrag):
    """Starts one. It gains `samples()`, and `probes_on()`, which waits for some more probes."""
    def start(*args):
        port = free_port()
        run = defrag.start(*WATCH, f"--metrics-listen=127.0.0.1:{port}", *args)

        def samples():
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
                lines = page.read().decode().splitlines()
            pairs = (line.rsplit(" ", 1) for line in lines if line[0] != "#")
            return {series: float(value) for series, value in pairs}

        def probes_on(seconds=2):
            until = time.time() + seconds
            wait_for(lambda: samples().get(PROBED, 0) >= until, "more probes")

        run.samples, run.probes_on = samples, probes_on
        run.wait_until_it_says("probing every")
        return run

    return start


@pytest.fixture
def roomy(etcd):
    cluster = etcd(3, quota=ROOMY)
    cluster.move_leader(cluster[0])
    return cluster


def on(member):
    return ["--local", f"--endpoints={member.url}"]


def fill_past_threshold(cluster, prefix):
    """Values of one page, with each commit forced, leave a file no larger than its data."""
    for batch in itertools.count():
        refresh_sizes(cluster, 0)
        if min(in_use(member) for member in cluster.running) > ROOMY * 0.83:
            return
        put_keys(cluster, (f"{prefix}{batch}-{index}" for index in range(120)), b"v" * 3900)


def leave_free_pages(cluster):
    fill_past_threshold(cluster, "/junk/")
    cluster.client.delete_prefix("/junk/")
    compact(cluster)


def await_writable(cluster):
    # Even reading the alarms goes through the raft log, so a handover can drop it.
    wait_for(lambda: not cluster.client.alarms(), "NOSPACE to end", timeout=120,
             ignoring=(EtcdError,))
    assert_writable(cluster)
    assert list(overlaps(cluster)) == []


def culprits(run):
    return [series for series in run.samples() if "culprit" in series]


def test_below_the_threshold_it_only_reads_and_does_not_grow(shared, guard):
    def memory(kind):
        return int(re.search(rf"{kind}:\s+(\d+)", status.read_text())[1]) * KIB

    def after_probes(count):
        start = shared[0].calls("Status")
        wait_for(lambda: shared[0].calls("Status") > start + count, "probes", timeout=120)
        return memory("RssAnon")

    with untouched(shared):
        run = guard("--compaction", "--probe-interval=5ms", *shared.flags)
        status = Path(f"/proc/{run.process.pid}/status")
        before, after = after_probes(50), after_probes(300)
        if "san.so" not in (status.parent / "maps").read_text():
            assert after - before < 512 * KIB
            assert memory("VmRSS") < 16 * MIB
        assert run.samples()[HEALTHY] == 3
        run.signal(signal.SIGTERM)
        run.wait(128 + signal.SIGTERM)
    assert len(run.output.splitlines()) == 1


def test_free_pages_cost_no_history(roomy, guard):
    leave_free_pages(roomy)
    roomy.client.put("/kept", "old")
    revision = roomy.client.revision()
    roomy.client.put("/kept", "new")
    runs = [guard("--compaction", "--keep-revisions=0", *on(member)) for member in roomy]
    wait_for(lambda: len(roomy.defragmented()) == 3, "three turns")
    runs[0].probes_on()
    assert roomy.defragmented() == IN_ORDER
    assert roomy.client.get("/kept", revision=revision) == b"old"


def test_a_fast_writer_never_meets_nospace(etcd, guard):
    quota = int(os.environ.get("GUARD_QUOTA_MIB", 32)) * MIB
    cluster = etcd(3, quota=quota)
    value = b"v" * min(quota // 500, MIB)
    for member in cluster:
        guard("--compaction", "--probe-interval=1s", *on(member))
    for index in range(int(quota * 0.74) // len(value)):
        if index % 10 == 0 and cluster[0].db_size() > quota * 0.76:  # Large values leave gaps.
            break
        cluster.client.put(f"/history/{index % 10}", value)

    start, index = time.monotonic(), 0
    seconds = int(os.environ.get("GUARD_SECONDS", 20))
    while (elapsed := time.monotonic() - start) < seconds:
        time.sleep(max(0, index * len(value) / (quota * 0.02) - elapsed))
        try:
            cluster.client.put(f"/history/{index % 10}", value)
        except OSError as error:  # A handover may drop a write.
            assert "space exceeded" not in str(error)
        index += 1
    print(f"wrote {index * len(value) / quota / seconds:.2%} of the quota each second")
    assert index * len(value) > quota * 0.26, "without a guard, this would not have filled it"
    assert cluster.client.alarms() == set()
    assert list(overlaps(cluster)) == []


@pytest.mark.smoke
def test_guards_that_start_under_nospace_end_it(small, guard):
    fill_until_nospace(small, history=True)
    for member in small:
        guard("--compaction", *on(member))
    await_writable(small)
    assert small.defragmented() == IN_ORDER


def test_a_guard_stands_in_for_a_missing_one_under_nospace(small, guard):
    fill_with_free_pages(small)
    runs = [guard("--wait=2s", *on(member)) for member in (small[0], small[2])]
    await_writable(small)
    assert any(run.says("no runner on the node of m2") for run in runs)


def test_live_data_freezes_nobody_and_names_the_culprit(roomy, guard):
    fill_past_threshold(roomy, "/app/logs/")
    run = guard("--compaction", *roomy.flags)
    [series] = wait_for(lambda: culprits(run), "the culprit")
    assert 'filled_by="LiveData",culprit="/app/logs/"' in series

    fill_until_nospace(roomy, "/app/logs/more-")
    run.wait_until_it_says("starting a run: the cluster is read-only", "the next run is in")
    runs = run.output.count("starting a run")
    run.probes_on(3)
    assert run.output.count("starting a run") <= runs + 3
    assert roomy.defragmented() == [] and culprits(run)

    roomy.client.delete_prefix("/app/logs/")
    await_writable(roomy)
    wait_for(lambda: not culprits(run), "the series to go")


def test_it_outlives_members_and_certificates(etcd, guard, pki, tmp_path):
    def install(identity):
        shutil.copy(identity.cert, tmp_path / "tls.crt")
        shutil.copy(identity.key, tmp_path / "tls.key")

    def sees(series, value):
        wait_for(lambda: run.samples().get(series) == value, f"{series} to be {value}")

    cluster = etcd(3, quota=ROOMY, tls=pki, mutual=True)
    install(Pki().client)
    run = guard("--wait=0", f"--cacert={pki.ca}", f"--cert={tmp_path}/tls.crt",
                f"--key={tmp_path}/tls.key", f"--endpoints={cluster.endpoints}")
    sees(UP, 0)
    (tmp_path / "tls.key").unlink()
    run.probes_on(1)
    install(pki.client)
    sees(HEALTHY, 3)

    leader = cluster.leader()
    leader.kill()
    sees(HEALTHY, 2)
    cluster.leader()
    leave_free_pages(cluster)
    run.wait_until_it_says("the next run is in")
    assert cluster.defragmented() == []
    leader.start()
    wait_for(lambda: all(member.db_size() < ROOMY / 2 for member in cluster), "a sweep")


def test_the_unit_sweeps_on_schedule_and_does_not_compact(etcd, defrag):
    unit = (ROOT / "examples/systemd/etcd-defrag-guard.service").read_text()
    command = shlex.split(re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1])[1:]
    schedule = re.search('ETCD_DEFRAG_SCHEDULE=(.*)"', unit)[1]
    cluster = etcd(3)
    flags = [*command, "--all", "--compaction", "--keep-revisions=0", "--time-zone=Asia/Tokyo"]
    fill(cluster, MIB)
    with untouched(cluster):
        nightly = defrag.start(*flags, f"--schedule={schedule}", f"--endpoints={cluster[1].url}")
        nightly.wait_until_it_says("the first scheduled sweep is in")
    defrag.start(*flags, "--schedule=@every 1s", "--wait=0", f"--endpoints={cluster[2].url}")
    wait_for(cluster.defragmented, "the sweep")
    assert set(cluster.defragmented()) == {"m3"}
    assert cluster.client.get("/live/000000", revision=2)


@pytest.mark.parametrize("flags, words", [
    (["--watch", "--schedule=61 * * * *"], "--schedule"),
    (["--watch", "--schedule=@daily", "--time-zone=Mars/Olympus"], "--time-zone"),
    (["--watch", "--time-zone=UTC"], "needs --schedule"),
    (["--watch", "--probe-interval=0"], "above zero"),
    (["--watch", "--compaction", "--delete-events=*"], "--delete-events"),
    (["--watch", "--record"], "--record"),
    (["--watch", "--cacert=/missing"], "/missing"),
    (["--watch", "--metrics-listen=nonsense"], "--metrics-listen"),
    (["--schedule=@daily"], "needs --watch"),
])
def test_bad_input_ends_it_at_once(shared, defrag, flags, words):
    assert defrag("run", *flags, *shared.flags, expect=2).says(words)


def test_a_variable_does_not_make_a_run_a_guard(shared, defrag):
    defrag("run", *shared.flags, env={"ETCD_DEFRAG_WATCH": "true"})
