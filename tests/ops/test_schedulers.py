"""The commands inside the systemd and CI examples, run as those schedulers would run them."""

import json
import re

import pytest
import yaml

from harness import ROOT, fragment

EXAMPLES = ROOT / "examples"
DUE = {"ETCD_DEFRAG_FREE_SPACE_ABOVE": "2Mi"}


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


def read_pairs(file):
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def github(sh, folder, endpoints, pki):
    """Returns whether the job passed, and the pattern of the files that it keeps."""
    [job] = yaml.safe_load((EXAMPLES / "ci/github-actions.yml").read_text())["jobs"].values()
    context = {"vars.ETCD_ENDPOINTS": endpoints, "secrets.ETCD_CA": pki.ca.read_text(),
               "secrets.ETCD_CERT": pki.client.cert.read_text(),
               "secrets.ETCD_KEY": pki.client.key.read_text()}
    files = {name: folder / name for name in ("GITHUB_ENV", "GITHUB_OUTPUT")}
    for file in files.values():
        file.write_text("")
    *steps, upload = job["steps"]
    assert upload["if"] == "always()"
    for step in steps:
        if "if" in step:
            output, wanted = re.findall(r"steps.plan.outputs.(\w+) == '(.*)'", step["if"])[0]
            if read_pairs(files["GITHUB_OUTPUT"]).get(output) != wanted:
                continue
        env = {name: context[value.strip("${ }")]
               for name, value in {**job["env"], **step.get("env", {})}.items()}
        env.update(DUE, **files, **read_pairs(files["GITHUB_ENV"]), RUNNER_TEMP=folder)
        if sh(step["run"], cwd=folder, env=env, expect=None).code != 0:
            return False, upload["with"]["path"]
    return True, upload["with"]["path"]


def gitlab(sh, folder, endpoints, pki):
    [job] = yaml.safe_load((EXAMPLES / "ci/gitlab-ci.yml").read_text()).values()
    assert job["artifacts"]["when"] == "always"
    run = sh("\n".join(job["script"]), cwd=folder, expect=None,
             env={**DUE, "ETCD_DEFRAG_ENDPOINTS": endpoints, "ETCD_DEFRAG_CACERT": pki.ca,
                  "ETCD_DEFRAG_CERT": pki.client.cert, "ETCD_DEFRAG_KEY": pki.client.key})
    return run.code in [0, *job["allow_failure"]["exit_codes"]], job["artifacts"]["paths"][0]


@pytest.mark.parametrize("runner", [github, gitlab])
def test_a_ci_job(sh, etcd, pki, tmp_path_factory, runner):
    cluster = etcd(3, tls=pki, mutual=True)
    fragment(cluster)

    def tonight():
        """Whether the job passed, and the reason in each report that it kept."""
        folder = tmp_path_factory.mktemp("job")
        passed, kept = runner(sh, folder, cluster[0].url, pki)
        return passed, [json.loads(file.read_text())["status"]["conditions"][0]["reason"]
                        for file in sorted(folder.glob(kept))]

    assert tonight() == (True, ["Planned", "Complete"])
    assert tonight() == (True, ["Planned"])
    fragment(cluster)
    cluster[2].kill()
    assert tonight() == (True, ["ClusterNotHealthy"])
    cluster[0].kill()
    assert tonight() == (False, ["ClusterUnreachable"])
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]
