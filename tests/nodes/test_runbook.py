"""The commands of the runbook in etcd-defrag-safety(7), as it prints them, on a real node."""

import json
import re

import pytest

from harness import KIB, ROOT, wait_for

from .control_plane import IMAGE, STRICT_THRESHOLD

WORDS = {"IMAGE": IMAGE, "NAMESPACE": "default", "sudo ": ""}
STRICT = f"ETCD_DEFRAG_DISALARM_THRESHOLD={STRICT_THRESHOLD}"
# These need a registry, a second machine or another distribution.
ELSEWHERE = r"ctr .* pull |scp |ssh |podman |mkdir -p /var/backups|talosctl "
# The tests take each of the other commands by one of these.
LINES = {
    "install": r"mkdir .*/run/|ctr .* (un)?mount |install ",
    "status": r"etcd-defrag status$",
    "prefixes": r"etcd-defrag status --prefixes$",
    "run": r"etcd-defrag run$",
    "history": r"etcd-defrag run --compaction --snapshot=\S+$",
    "events": r"kubectl delete events |etcd-defrag run --compaction( --delete-events=\S+)?$",
    "local": r"etcd-defrag run --local --lock=false$",
    "drained": r"etcdctl del /etcd-defrag/left-drained$|etcd-defrag run --after-member=true$",
}


def runbook():
    page = (ROOT / "man/etcd-defrag-safety.7").read_text()
    text = re.search(r"\.Sh RUNBOOK(.*?)\n\.Sh ", page, re.S)[1].replace("\\e\n", "")
    for word, ours in WORDS.items():
        text = text.replace(word, ours)
    blocks = re.findall(r"^\.Dl (.*)|^\.Bd -literal.*\n((?:.*\n)*?)\.Ed", text, re.M)
    return list(dict.fromkeys(line for block in blocks for line in "".join(block).splitlines()))


def lines(name):
    found = [line for line in runbook() if re.match(LINES[name], line)]
    assert found, f"the runbook has no line for {name}"
    return "\n".join(found)


@pytest.fixture
def shell(plane, cleanup):
    """The first node's, once each node has taken the command out of the image."""
    for node in plane.nodes:
        node.sh(lines("install"))
        cleanup.callback(node.sh, 'rm "$(command -v etcd-defrag)"')
    return plane.sh


def assert_read_only(plane):
    assert "NOSPACE" in plane.alarms()
    assert plane.sh("kubectl create configmap refused", expect=1).says("database space exceeded")


def assert_writable(plane):
    assert not plane.alarms()
    plane.sh("kubectl create configmap taken && kubectl delete configmap taken")


@pytest.mark.short
def test_no_line_is_left_out():
    known = "|".join([ELSEWHERE, *LINES.values()])
    assert [line for line in runbook() if not re.match(known, line)] == []


@pytest.mark.short
def test_full_of_history(plane, shell):
    plane.write(2 * plane.quota, "/junk/0")
    assert_read_only(plane)
    assert shell(f"{STRICT} {lines('status')}", expect=4).concludes(
        "full of history", "--compaction")
    shell(lines("history"))
    assert_writable(plane)
    [saved] = plane.first.path("/var/backups").glob("*.db")
    assert saved.stat().st_size > 0.9 * plane.quota
    saved.unlink()


@pytest.mark.parametrize("line", ["run", "local"])
def test_full_of_free_pages(plane, shell, line):
    plane.write(2 * plane.quota, "/junk/$i")
    plane.discard("/junk/")
    assert_read_only(plane)
    *others, last = plane.nodes if line == "local" else [plane.first]
    for node in others:
        assert node.sh(lines(line), expect=None).code in (0, 4)
    last.sh(lines(line))
    assert_writable(plane)


def test_full_of_events(plane, shell):
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "noise-"},
             "involvedObject": {"namespace": "default"}, "message": "v" * 500 * KIB}
    plane.first.path("/root/events.json").write_text(json.dumps(event) * 120)
    plane.sh("kubectl create -f events.json", expect=1)
    assert_read_only(plane)
    assert shell(lines("prefixes"), expect=4).says("/registry/events")
    shell(lines("events"))
    assert_writable(plane)


def test_the_notice_of_a_drained_member_is_cleared_by_hand(plane, shell):
    shell(f"etcd-defrag run --all {' '.join(plane.sweepable)} --before-member=true "
          "--after-member=false", expect=1)
    assert shell(lines("status"), expect=None).says("may still be drained")
    plane.first.with_etcdctl(lines("drained"))
    assert not shell(lines("status")).says("drained")


def test_a_member_that_the_kubelet_kills_is_not_frozen_again(plane, shell):
    """It takes kubeadm's probes three minutes to end a frozen member."""
    node = plane.first
    plane.fragment()
    nightly = f"etcd-defrag run --free-space-above=4Mi {' '.join(plane.sweepable)}"
    member, size = node.pid_of("etcd"), node.db_size()
    with node.long_pauses(600):
        assert shell(nightly, expect=1).concludes(node.name)
        wait_for(lambda: node.pid_of("etcd") not in ("", member), "etcd's restart", 120)
    plane.wait_until_it_works()
    assert "failed liveness probe" in plane.kubectl(
        f"get events --field-selector=involvedObject.name=etcd-{node.name}")

    skipping = shell(nightly, expect=None)
    assert skipping.says(f"{node.name} is left out", "liveness probe")
    assert node.db_size() >= size
    shell("rm -f /var/lib/etcd/member/snap/db.tmp.*")
    advised = re.search(r"--member=\w+", skipping.stderr).group()
    shell(f"{nightly} {advised}")
    assert node.db_size() < size
