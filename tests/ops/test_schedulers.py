"""The commands inside the systemd and CI examples, run as those schedulers would run them."""

import json
import re

import pytest
import yaml

from harness import ROOT, fragment

EXAMPLES = ROOT / "examples"
DUE = {"ETCD_DEFRAG_FREE_SPACE_ABOVE": "2Mi"}
NIGHTLY = {**DUE, "ETCD_DEFRAG_WAIT": "2s"}


def exec_start(name):
    return re.findall(r"^ExecStart=(.+)$", (EXAMPLES / "systemd" / name).read_text(), re.M)[-1]


def test_the_service(sh, cluster, tmp_path):
    sh(exec_start("etcd-defrag.service"),
       env={**DUE, "STATE_DIRECTORY": str(tmp_path), "ETCD_DEFRAG_ENDPOINTS": cluster[0].url})
    assert cluster.defragmented() == ["m2", "m3", "m1"]
    assert "Succeeded" in (tmp_path / "etcd-defrag.prom").read_text()


def test_local_timers_that_fire_together(start, cluster, tmp_path_factory):
    runs = [start("sh", "-c", "exec " + exec_start("local.conf"),
                  env={**DUE, "STATE_DIRECTORY": str(tmp_path_factory.mktemp("node")),
                       "ETCD_DEFRAG_ENDPOINTS": member.url}) for member in cluster]
    for run in runs:
        run.wait()
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


def test_systemd_lets_the_member_in_flight_finish_and_be_put_back():
    unit = dict(re.findall(r"^(\w+)=(.*)$", (EXAMPLES / "systemd/etcd-defrag.service").read_text(),
                           re.M))
    assert int(unit["TimeoutStopSec"].removesuffix("min")) > 5 + 1 and unit["KillMode"] == "mixed"
    assert "PrivateTmp" not in unit, "a snapshot would be saved there, and deleted"


def test_no_workflow_uses_an_action_for_a_retired_node():
    first_for_node_24 = {"checkout": 5, "upload-artifact": 6, "download-artifact": 7}
    for file in [*ROOT.glob(".github/workflows/*"), EXAMPLES / "ci/github-actions.yml"]:
        for action in re.findall(r"uses: (\S+)", file.read_text()):
            name, version = action.removeprefix("actions/").split("@v")
            assert int(version) >= first_for_node_24[name], f"{file} uses {action}"


def read_pairs(file):
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def github(sh, folder, endpoints, pki, snapshots=""):
    """Returns whether the job passed, and the pattern of the files that it keeps."""
    [job] = yaml.safe_load((EXAMPLES / "ci/github-actions.yml").read_text())["jobs"].values()
    context = {"vars.ETCD_ENDPOINTS": endpoints, "vars.ETCD_SNAPSHOTS": snapshots,
               "secrets.ETCD_CA": pki.ca.read_text(),
               "secrets.ETCD_CERT": pki.client.cert.read_text(),
               "secrets.ETCD_KEY": pki.client.key.read_text()}
    exported = folder / "GITHUB_ENV"
    exported.write_text("")
    *steps, upload = job["steps"]
    assert upload["if"] == "always()"
    for step in steps:
        assert "if" not in step
        env = {name: context[value.strip("${ }")]
               for name, value in {**job["env"], **step.get("env", {})}.items()}
        env.update(NIGHTLY, GITHUB_ENV=exported, **read_pairs(exported), RUNNER_TEMP=folder)
        if sh(step["run"], cwd=folder, env=env, expect=None).code != 0:
            return False, upload["with"]["path"]
    return True, upload["with"]["path"]


def gitlab(sh, folder, endpoints, pki, snapshots=""):
    [job] = yaml.safe_load((EXAMPLES / "ci/gitlab-ci.yml").read_text()).values()
    assert job["artifacts"]["when"] == "always"
    run = sh("\n".join(job["script"]), cwd=folder, expect=None,
             env={**NIGHTLY, "ETCD_DEFRAG_ENDPOINTS": endpoints, "ETCD_DEFRAG_CACERT": pki.ca,
                  "ETCD_DEFRAG_CERT": pki.client.cert, "ETCD_DEFRAG_KEY": pki.client.key,
                  "ETCD_DEFRAG_SNAPSHOT": snapshots, "CI_BUILDS_DIR": folder})
    return run.code in [0, *job["allow_failure"]["exit_codes"]], job["artifacts"]["paths"][0]


@pytest.mark.parametrize("runner", [github, gitlab])
def test_a_ci_job(sh, etcd, pki, tmp_path_factory, runner):
    cluster = etcd(3, tls=pki, mutual=True)
    fragment(cluster, refresh=False)  # As on an idle cluster, the sizes show nothing to reclaim.

    def tonight():
        """Whether the job passed, and the reason in each report that it kept."""
        folder = tmp_path_factory.mktemp("job")
        passed, kept = runner(sh, folder, cluster[0].url, pki)
        return passed, [json.loads(file.read_text())["status"]["conditions"][0]["reason"]
                        for file in sorted(folder.glob(kept))]

    assert tonight() == (True, ["Complete"])
    assert len(cluster.defragmented()) == 3
    assert tonight() == (True, ["Complete"])
    fragment(cluster)
    cluster[2].kill()
    assert tonight() == (True, ["ClusterNotHealthy"])
    cluster[0].kill()
    assert tonight() == (False, ["ClusterUnreachable"])
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


@pytest.mark.parametrize("runner", [github, gitlab])
def test_a_ci_job_saves_a_snapshot_only_where_it_lasts(sh, etcd, pki, tmp_path_factory, runner):
    cluster = etcd(3, tls=pki, mutual=True)
    fragment(cluster)
    job, backups = tmp_path_factory.mktemp("job"), tmp_path_factory.mktemp("backups")
    assert not runner(sh, job, cluster[0].url, pki, snapshots=".")[0]
    assert cluster.defragmented() == []
    assert runner(sh, job, cluster[0].url, pki, snapshots=str(backups))[0]
    assert len(list(backups.glob("*.db"))) == 1
