"""status -A and status -l."""

import base64
import re
import signal

import pytest
import yaml

from e2e.common import LAST_SWEEP, in_use, record
from e2e.test_last_sweep import DAY
from harness import (MIB, Pki, compact, fill, fill_until_nospace, fragment, free_port,
                     refresh_sizes, wait_for)

from .silent import crowded_clusters, open_files, silent_clusters
from .space import Space

pytestmark = pytest.mark.xdist_group("kube")

LABEL = "etcd-defrag/cluster"


@pytest.fixture
def status(defrag, space):
    """Shows the clusters of the test's namespace."""
    def run(*flags, **options):
        return defrag(*arguments(space), *flags, **options)

    return run


def arguments(space):
    return ["status", f"--kubeconfig={space.server.admin}", "-n", space.name, "-l", LABEL]


def rows(run):
    """The cells of the table by their headings, for each cluster's name."""
    head, *lines = (re.split(r"\s{2,}", line) for line in run.stdout.split("\n\n")[0].splitlines())
    return {line[0].rpartition("/")[2]: dict(zip(head, line)) for line in lines}


def column(run, heading):
    return [(name, row[heading]) for name, row in rows(run).items()]


def names(run):
    return [cluster["name"] for cluster in run.json["clusters"]]


def test_the_worst_comes_first_and_sets_the_exit_status(defrag, status, space, etcd, idle_cluster):
    due, tight, full = etcd(1, quota=64 * MIB), etcd(1, quota=16 * MIB), etcd(1, quota=8 * MIB)
    fragment(due)
    while tight[0].db_size() < 13 * MIB:
        fill(tight, MIB // 8)
    compact(tight)
    refresh_sizes(tight, 6 * MIB)
    fill_until_nospace(full)

    space.register(idle_cluster, "a-idle")
    assert status("--detailed-exitcode").stdout.endswith("\nOK: 1 cluster: 1 healthy\n")
    space.register(due, "b-due")
    space.register(tight, "c-tight")
    assert status().says("Attention: 3 clusters: 3 healthy, of which 1 near the quota")
    status("--detailed-exitcode", expect=5)
    space.secret("d-gone", {"endpoints": f"127.0.0.1:{free_port()}"})
    status("--detailed-exitcode", expect=3)
    space.register(full, "e-full")

    run = status(f"--defrag-rule=dbQuota == {64 * MIB}", "--disalarm-threshold=0.5", expect=4)
    assert [(name, row["HEALTH"], row["ALARM"], row["NEXT STEP"])
            for name, row in rows(run).items()] == [
        ("e-full", "read-only", "NOSPACE", "make room"),
        ("d-gone", "unreachable", "-", "investigate"),
        ("c-tight", "healthy", "-", "run --all"),
        ("b-due", "healthy", "-", "run"),
        ("a-idle", "healthy", "-", "-")]
    assert rows(run)["c-tight"]["QUOTA"] == f"{tight[0].db_size() * 100 // (16 * MIB)}%"
    assert rows(run)["b-due"]["RECLAIMABLE"] == f"{due[0].reclaimable() / MIB:.1f} MiB"
    assert rows(run)["d-gone"]["QUOTA"] == rows(run)["d-gone"]["RECLAIMABLE"] == "-"
    assert run.concludes("5 clusters: 1 read-only, 1 unreachable, 3 healthy")
    assert run.stderr == ""

    suggested = run.stdout.splitlines()[-1].split()
    assert defrag(*suggested[1:], expect=4).concludes("read-only")
    assert due.defragmented() == tight.defragmented() == full.defragmented() == []


def test_a_lost_member_and_a_broken_secret(status, space, cluster):
    space.register(cluster, "limping")
    next(member for member in cluster if member is not cluster.leader()).kill()
    assert column(status(expect=3), "HEALTH") == [("limping", "2/3 healthy")]
    space.secret("broken", {"ca.crt": "none"})
    assert column(status(expect=3), "NEXT STEP") == [("broken", "fix access"),
                                                     ("limping", "investigate")]


def test_the_last_sweep_the_time_until_full_and_a_hold(defrag, status, space, etcd):
    def cells():
        row = rows(status())["main"]
        return row["SWEPT"], row["FULL IN"], row["NEXT STEP"]

    cluster = etcd(1, quota=20 * MIB)
    space.register(cluster)
    fragment(cluster, free=MIB, live=8 * MIB)
    assert cells() == ("-", "-", "-")
    defrag("run", "--all", "--min-available=0", *cluster.flags)
    assert cells() == ("0m ago", "-", "-")

    used = in_use(cluster[0])
    growths_left = (20 * MIB - used) / (0.9 * used)
    for age, swept, unit, step in (10 * DAY, "10d", DAY, "-"), (DAY + 60, "24h", 3600, "make room"):
        cluster.client.put(LAST_SWEEP, record(cluster, age=age, share=0.1).encode())
        shown = cells()
        assert (shown[0], shown[2]) == (f"{swept} ago", step)
        assert shown[1][-1] == swept[-1]
        assert int(shown[1][:-1]) == pytest.approx(growths_left * age / unit, rel=0.15)

    defrag("hold", "--for=1h", *cluster.flags)
    assert cells()[2] == "on hold"


def test_a_member_left_drained(defrag, status, space, etcd, idle_cluster):
    def cells():
        run = status()
        return next(iter(rows(run))), rows(run)["main"]["HEALTH"], rows(run)["main"]["NEXT STEP"]

    cluster = etcd(1)
    space.register(cluster)
    space.register(idle_cluster, "another")
    sweep = ["run", "--all", "--min-available=0", "--before-member=true", *cluster.flags]
    defrag(*sweep, "--after-member=false", expect=1)
    assert cells() == ("main", "1 drained", "put back")
    assert status().concludes("2 healthy; 1 with a member left drained")
    defrag(*sweep, "--after-member=true")
    assert cells()[1:] == ("healthy", "-")


def test_documents_are_those_of_status(defrag, status, space, idle):
    space.secret("gone", {"endpoints": f"127.0.0.1:{free_port()}"})
    fleet = status("-o", "json", expect=3).json
    alone = defrag("status", *idle.flags, "-o", "json").json
    alone.pop("keptRevisions", None)
    gone, main = fleet["clusters"]
    assert main == {"namespace": space.name, "name": "main", **alone}
    assert (gone["name"], gone["reason"], gone["members"]) == ("gone", "ClusterUnreachable", [])
    assert yaml.safe_load(status("-o", "yaml", expect=3).stdout) == fleet


def test_no_key_is_scanned_or_written(defrag, status, space, etcd):
    """A full cluster is the one whose database a plain status reads. We read only our keys."""
    def reads(*flags):
        run = defrag(*flags, "-v", "--disalarm-threshold=0.5", expect=None)
        return run.stderr.count(" Range http"), run.stderr.count(" Snapshot http")

    full = etcd(1, quota=8 * MIB)
    space.register(full)
    while_empty = reads(*arguments(space))
    fill_until_nospace(full)
    revision = full.client.revision()
    assert (2, 0) == reads(*arguments(space)) == while_empty != reads("status", *full.flags)
    assert full.client.revision() == revision
    [document] = status("-ojson", "--disalarm-threshold=0.5", expect=4).json["clusters"]
    assert "See what fills it:\n  etcd-defrag status" in document["hint"]


def test_metrics_are_read_only_for_a_quota(status, idle):
    run = status("-v")
    told = "dbSizeQuota" in idle.client.status()
    assert run.stderr.count(" metrics http") == (0 if told else 3)
    assert rows(run)["main"]["QUOTA"] == "0%"


def test_namespaces_and_labels(defrag, server, space, idle_cluster):
    other, team = Space(server), {LABEL: "true", "team": space.name}
    data = {"endpoints": idle_cluster.endpoints}
    for home in space, other:
        home.create("secrets", "ours", {"labels": team}, stringData=data)
        home.create("secrets", "unlabelled", {"labels": {"team": space.name}}, stringData=data)
        home.register(idle_cluster, "theirs")

    def found(*flags):
        run = defrag("status", f"--kubeconfig={server.admin}", "-n", space.name, "-ojson", *flags)
        return [(cluster["namespace"], cluster["name"]) for cluster in run.json["clusters"]]

    assert found("-l", f"team={space.name}") == [(space.name, "ours")]
    assert found("-l", "!team") == [(space.name, "theirs")]
    assert found("-A", "-l", f"team in ({space.name})") == sorted(
        [(space.name, "ours"), (other.name, "ours")])
    assert found("-l", "team=nobody") == []


def test_no_match_is_said_in_words(status):
    assert status("-l", "team=nobody").concludes("Attention: no cluster", "team=nobody", LABEL)


def test_long_names_and_many_rows_fit(status, space, idle_cluster):
    for index in range(45):
        space.register(idle_cluster, f"{'long-' * 40}{index:02}")
    run = status()
    assert len(rows(run)) == 45
    assert max(map(len, run.stdout.splitlines())) == 100


@pytest.mark.parametrize("limit", [32, 128])
def test_a_low_limit_on_open_files_costs_no_cluster(status, space, idle_cluster, limit):
    for index in range(30):
        space.register(idle_cluster, f"c{index}")
    run = status(preexec_fn=open_files(limit))
    assert run.concludes("30 clusters: 30 healthy") and run.stderr == ""


def test_clusters_with_many_silent_endpoints_cost_no_other(status, space, idle_cluster):
    for index in range(20):
        space.register(idle_cluster, f"healthy-{index}")
    with crowded_clusters(space, 30):
        run = status("--command-timeout=2s", "-ojson", expect=3, preexec_fn=open_files(1024))
    assert run.json["message"] == "50 clusters: 30 unreachable, 20 healthy"
    assert "open files" not in run.output and "cannot connect" not in run.output


def test_our_own_lack_of_files_is_not_blamed_on_a_cluster(status, space, idle):
    with crowded_clusters(space, 1) as [name]:
        run = status(expect=1, preexec_fn=open_files(60))
        assert column(run, "HEALTH") == [(name, "not probed"), ("main", "healthy")]
        assert run.concludes("1 not probed for our own lack of open files, 1 healthy")
        document = status("-ojson", expect=1, preexec_fn=open_files(60)).json["clusters"][0]
    assert document["reason"] == "OutOfFiles" and "ulimit -n" in document["hint"]
    assert status(expect=1, preexec_fn=open_files(16)).says("limit of 16 open files")


def test_silent_clusters_are_probed_side_by_side(defrag, space):
    """One after the other, the second would be reached after ten minutes."""
    with silent_clusters(space, 12) as silent:
        ports = [int(base64.b64decode(space.get("secrets", name)["data"]["endpoints"])
                     .rpartition(b":")[2]) for name in silent]
        run = defrag.start(*arguments(space), "--command-timeout=10m", "-ojson")

        def dialled():
            with open("/proc/net/tcp") as table:
                remote = {int(line.split()[2][-4:], 16) for line in list(table)[1:]}
            return remote >= set(ports)

        wait_for(dialled, "a connection to each cluster")
        run.signal(signal.SIGTERM)
        assert run.wait(128 + signal.SIGTERM).json["clusters"] == []
        assert run.says("stopped on request")


def test_each_cluster_gets_only_its_own_credentials(status, space, etcd):
    """Every cluster here would let in the runner, or the cluster that is probed before it."""
    pki = Pki()
    mutual, guarded = etcd(1, tls=pki, mutual=True), etcd(1)
    guarded.enable_auth("hunter2")
    ca = {"ca.crt": pki.ca.read_text()}
    identity = {"tls.crt": pki.client.cert.read_text(), "tls.key": pki.client.key.read_text()}
    space.secret("a-cert", {"endpoints": mutual.endpoints, **ca, **identity})
    space.secret("b-no-cert", {"endpoints": mutual.endpoints, **ca})
    space.secret("c-no-ca", {"endpoints": mutual.endpoints, **identity})
    space.secret("d-password", {"endpoints": guarded.endpoints, "username": "root",
                                "password": "hunter2"})
    space.register(guarded, "e-no-password")
    env = {"ETCDCTL_ENDPOINTS": mutual.endpoints, "ETCDCTL_USER": "root:hunter2",
           "ETCD_DEFRAG_CACERT": str(pki.ca), "ETCD_DEFRAG_CERT": str(pki.client.cert),
           "ETCD_DEFRAG_KEY": str(pki.client.key), "ETCDCTL_INSECURE_SKIP_TLS_VERIFY": "true",
           "ETCD_DEFRAG_MEMBER": "nobody", "ETCD_DEFRAG_CLUSTER_NAME": "own"}

    # With so few files, one thread probes them all in turn.
    run = status("-v", "-ojson", env=env, expect=3, preexec_fn=open_files(40))
    assert [each["name"] for each in run.json["clusters"] if each["reason"] != "Healthy"] == [
        "b-no-cert", "c-no-ca", "e-no-password"]
    assert run.says("variables", "are not used")
    assert "hunter2" not in run.output and "PRIVATE KEY" not in run.output


@pytest.mark.parametrize("flag", ["--endpoints=127.0.0.1:1", "--cluster-name=a", "--user=a:b",
                                  "--preset=k3s", "--member=a", "--local", "--prefixes"])
def test_flags_for_one_cluster_are_refused(defrag, flag):
    run = defrag("status", "-A", flag, "--kubeconfig=/nonexistent", expect=2)
    assert run.says(flag.partition("=")[0], "is for one cluster")


def test_a_list_that_fails_shows_no_rows(defrag, status, space, idle):
    run = defrag("status", f"--kubeconfig={space.kubeconfig('record')}", "-A", expect=1)
    assert run.stdout == "" and run.says("list secrets")
    run = status("-l", "a in (", "-ojson", expect=1)
    assert run.json["clusters"] == [] and run.says("requirement")


def test_a_repeated_cluster_name(defrag, space, idle):
    flags = [f"--kubeconfig={space.kubeconfig('record')}", "--cluster-name=main"]
    for command in "status", "plan", "run", "reconcile":
        assert defrag(command, *flags, "--cluster-name=other", expect=2).says("given twice", "-A")
    defrag("status", *flags, "--cluster-name=main")


def test_a_reconcilers_variables_leave_status_alone(defrag, status, space, idle):
    env = {"ETCD_DEFRAG_ALL_NAMESPACES": "true", "ETCD_DEFRAG_SELECTOR": "team=nobody"}
    by_name = [f"--kubeconfig={space.kubeconfig('record')}", "--cluster-name=main"]
    for flags in idle.flags, by_name, [*idle.flags, "--all-namespaces=false"]:
        assert len(defrag("status", *flags, "-ojson", env=env).json["members"]) == 3
    by_variable = defrag("status", "-ojson", env={**env, "ETCDCTL_ENDPOINTS": idle.endpoints})
    assert len(by_variable.json["members"]) == 3
    assert names(status("-ojson", env=env)) == ["main"]
