"""Jobs that were written for ahrtr/etcd-defrag or for `etcdctl defrag`."""

import re
import shlex

import pytest

from harness import EtcdError, fragment

# Each of their flags that we lack: a value, our exit status, and what we say of it.
FOREIGN = [
    ("cluster", "true", 0, None),
    ("cluster", "false", 2, "--member"),
    ("cluster", "maybe", 2, "true or false"),
    ("exclude-localhost", "true", 0, None),
    ("discovery-srv-name", "events", 0, None),
    ("insecure-discovery", "false", 0, None),
    ("insecure-transport", "true", 0, None),
    ("insecure-transport", "false", 2, "https://"),
    ("keepalive-time", "2s", 0, "--command-timeout"),
    ("keepalive-timeout", "6s", 0, "--command-timeout"),
    ("continue-on-error", "false", 0, None),
    ("continue-on-error", "true", 0, "stops at a failed member"),
    ("skip-healthcheck-cluster-endpoints", "false", 0, None),
    ("skip-healthcheck-cluster-endpoints", "true", 2, "--local"),
    ("dry-run", "maybe", 2, "true or false"),
]
# The rest, but for TLS and passwords, at their defaults.
SHARED = {"dial-timeout": "2s", "command-timeout": "30s", "insecure-skip-tls-verify": "false",
          "compaction": "true", "etcd-storage-quota-bytes": "2147483648", "move-leader": "false",
          "wait-between-defrags": "0s", "auto-disalarm": "false", "disalarm-threshold": "0.9"}


def variable(flag):
    return "ETCD_DEFRAG_" + flag.upper().replace("-", "_")


def suggested_line(run):
    return re.search(r"^ *(etcd-defrag run .*)$", run.stderr, re.MULTILINE)[1]


@pytest.mark.parametrize("as_variable", [False, True], ids=["flag", "variable"])
@pytest.mark.parametrize("flag, value, status, equivalent", FOREIGN)
def test_each_works_or_names_ours(defrag, idle_cluster, flag, value, status, equivalent,
                                  as_variable):
    source = variable(flag) if as_variable else f"--{flag}"
    args, env = ([], {source: value}) if as_variable else ([f"{source}={value}"], {})
    env[variable("endpoints")] = f"127.0.0.1:{idle_cluster[0].port}"
    run = defrag("plan", *args, env=env, expect=status)
    assert run.says(source, equivalent) if equivalent else source not in run.output


@pytest.mark.parametrize("args, env, status, equivalent", [
    (["-d", "etcd.invalid"], {}, 2, "--endpoints"),
    (["-w", "json"], {}, 2, "-o json"),
    (["--auth-jwt-token=s3cret"], {}, 2, "--user"),
    (["--debug"], {}, 0, "--verbose"),
    (["--hex"], {}, 0, "--hex has no effect"),
    (["--max-request-bytes=1", "--max-recv-bytes=1"], {}, 0, "--max-recv-bytes has no effect"),
    ([], {"ETCDCTL_DISCOVERY_SRV": "etcd.invalid"}, 0, "ETCDCTL_DISCOVERY_SRV has no effect"),
    ([], {"ETCDCTL_API": "3", "ETCDCTL_WRITE_OUT": "json", "ETCD_DEFRAG_VERSION": "v1"}, 0, "m1"),
    ([], {"ETCD_DEFRAG_VERSION": "true"}, 2, "--version"),
    (["--cluster=false", "--member=m2"], {}, 0, "m2"),
])
def test_etcdctls_flags_and_stray_variables(defrag, idle_cluster, args, env, status, equivalent):
    run = defrag("plan", *idle_cluster.flags, *args, env=env, expect=status)
    assert run.says(equivalent) and not run.says("s3cret")


@pytest.mark.parametrize("args, env", [
    (["--dry-run"], {}),
    (["run", "--dry-run"], {}),
    (["run"], {"ETCD_DEFRAG_DRY_RUN": "true"}),
    (["--dry-run", *(f"--{flag}={value}" for flag, value in SHARED.items())], {}),
    (["--dry-run"], {variable(flag): value for flag, value in SHARED.items()}),
])
def test_a_dry_run_is_a_plan(defrag, idle_cluster, args, env):
    run = defrag(*args, "--cluster", "--defrag-rule", "dbSize > 0", "-o", "json",
                 *idle_cluster.flags, env=env)
    assert run.reason == "Planned"
    assert idle_cluster.defragmented() == [] and idle_cluster[0].calls("Compact") == 0


def test_reconcile_refuses_a_dry_run(defrag, tmp_path):
    run = defrag("reconcile", "--dry-run", f"--kubeconfig={tmp_path}/none", expect=2)
    assert run.says("dry")


def test_their_cronjob_touches_nothing_and_its_line_does_what_it_did(defrag, etcd, pki, sh):
    cluster = etcd(3, tls=pki, mutual=True)
    fragment(cluster)
    cluster.client.put("/history", "old")
    old = cluster.client.revision()
    cluster.client.put("/history", "new")
    cluster.enable_auth("s3cret")

    run = defrag(f"--endpoints={cluster[0].url}", *cluster.tls_flags, "--cluster", "--user",
                 "root:s3cret", "--defrag-rule", "dbQuotaUsage > 0.8 ||\n dbSizeFree > 1024*1024\n",
                 expect=2)
    assert run.says("ETCD_DEFRAG_PASSWORD") and not run.says("s3cret")
    assert cluster.defragmented() == [] and cluster.client.get("/history", revision=old) == b"old"

    sh(suggested_line(run), env={"ETCD_DEFRAG_PASSWORD": "s3cret"})
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]
    with pytest.raises(EtcdError, match="compacted"):
        cluster.client.get("/history", revision=old)


def test_a_job_of_variables_without_cluster_keeps_to_its_endpoint(defrag, cluster, sh):
    env = {variable(flag): value for flag, value in SHARED.items()}
    env.update(ETCD_DEFRAG_ENDPOINTS=cluster[2].url, ETCD_DEFRAG_CLUSTER="false",
               ETCD_DEFRAG_SKIP_HEALTHCHECK_CLUSTER_ENDPOINTS="true")
    sh(suggested_line(defrag(env=env, expect=2)), env={**env, "ETCD_DEFRAG_WAIT": "1s"})
    assert cluster.defragmented() == ["m3"]


@pytest.mark.parametrize("theirs, ours", [
    ("--endpoints=a:1 --cluster", "--endpoints=a:1 --all --compaction --keep-revisions=0"),
    ("--cluster --compaction=false", "--endpoints=127.0.0.1:2379 --compaction=false --all"),
    ("--endpoints a:1 --compaction --defrag-rule= --move-leader --continue-on-error",
     "--endpoints=a:1 --local --compaction --move-leader --all --keep-revisions=0"),
    ("--endpoints=a:1 --endpoints=https://b:1 --insecure-transport=false --compaction=0",
     "--endpoints=https://a:1,https://b:1 --compaction=0 --all"),
    ("-d etcd.invalid --compaction=false --command-timeout=2m --keepalive-time=1s",
     "--discovery-srv=etcd.invalid --compaction=false --defrag-timeout=2m --all"),
    ("--endpoints=a:1,b:1 --user=root --password s3cret --compaction=false",
     "--endpoints=a:1,b:1 --user=root --compaction=false --all"),
    ("--endpoints=https://root:s3cret@a:1 --cluster --compaction=false",
     "--endpoints=HOST:PORT --compaction=false --all"),
])
def test_the_suggested_line(defrag, theirs, ours):
    run = defrag(*theirs.split(), env={"ETCDCTL_ENDPOINTS": "unread:1,unread:2"}, expect=2)
    assert shlex.split(suggested_line(run)) == ["etcd-defrag", "run", *ours.split()]
    assert not run.says("s3cret")


@pytest.mark.parametrize("path", ["it's $(here) `a` \\n", "é\x1b[2J\n'\\\u202e1"])
def test_a_shell_reads_the_line_back_and_a_terminal_only_shows_it(defrag, sh, path):
    run = defrag("--cluster", "--cacert", path, expect=2)
    assert run.stderr.isascii() and "\x1b" not in run.stderr
    words = sh("printf '%s\\0' " + suggested_line(run)).stdout.split("\0")
    assert f"--cacert={path}" in words


@pytest.mark.parametrize("args", [["--all", "--endpoints=a:1"], ["--cacert=" + "x" * 3000]],
                         ids=["a flag of ours", "too long to print whole"])
def test_no_line_is_better_than_a_wrong_one(defrag, args):
    run = defrag(*args, expect=2)
    assert run.says("command") and not run.says("etcd-defrag run --")
