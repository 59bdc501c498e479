"""What people and programs read."""

import json
import re

import pytest
import yaml

from e2e.common import IN_ORDER, QUOTA, commands, untouched
from e2e.terminal import Terminal
from harness import MIB, fragment, wait_for

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def too_wide(text):
    """A command to copy stays on one line."""
    return [line for line in text.splitlines()
            if len(line) > 100 and not line.lstrip().startswith("etcd-defrag ")]


@pytest.mark.xdist_group("output")
class TestLooking:
    @pytest.mark.smoke
    def test_status_shows_what_the_members_say(self, shared, defrag):
        with untouched(shared):
            run = defrag("status", "--detailed-exitcode", *shared.flags)
        for member in shared:
            row = next(line for line in run.stdout.splitlines() if member.name in line.split())
            assert ("leader" if member is shared[0] else "follower") in row
            assert f"{member.db_size() / MIB:.1f} MiB" in row
            assert run.says(member.client.status()["version"])
        assert "\x1b" not in run.output and too_wide(run.stdout) == []

    def test_plan_gives_the_order_and_the_command_that_carries_it_out(self, shared, defrag):
        rule = ["--free-space-above=2Mi", *shared.flags]
        with untouched(shared):
            table = defrag("plan", *rule)
            plan = defrag("plan", "-ojson", *rule)
        assert re.findall(r"^\W*\d*\W*(m\d) ", table.stdout, re.MULTILINE)[:3] == IN_ORDER
        assert too_wide(table.stdout) == []
        assert plan.json["status"]["phase"] == "Pending"
        assert [(name, each["outcome"], each["dbSizeBefore"])
                for name, each in plan.members.items()] == [
            (member.name, "Pending", member.db_size()) for member in (*shared[1:], shared[0])]
        command, = commands(table)
        assert command[0] == "run"
        defrag("plan", "--detailed-exitcode", *command[1:], expect=5)

    def test_detailed_exitcode_of_plan(self, shared, defrag):
        defrag("plan", "--detailed-exitcode", *shared.flags, expect=0)
        defrag("plan", "--detailed-exitcode", "--all", *shared.flags, expect=5)
        defrag("plan", *shared.flags, expect=5,
               env={"ETCD_DEFRAG_DETAILED_EXITCODE": "true", "ETCD_DEFRAG_FREE_SPACE_ABOVE": "1MB"})

    @pytest.mark.parametrize("command", ["status", "plan"])
    def test_yaml_says_what_json_says(self, shared, defrag, command):
        def timeless(run):
            return re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "then", run.stdout)

        as_json = defrag(command, "-o", "json", *shared.flags)
        as_yaml = defrag(command, "-o", "yaml", *shared.flags)
        assert yaml.safe_load(timeless(as_yaml)) == json.loads(timeless(as_json))

    @pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False),
                                               ({"TERM": "dumb"}, False)])
    def test_colour_on_a_terminal(self, shared, defrag, env, coloured):
        with Terminal(defrag, "status", *shared.flags, env=env) as terminal:
            assert bool(COLOUR.search(terminal.finish())) == coloured

    def test_a_result_that_cannot_be_written_is_a_failure(self, shared, defrag):
        with open("/dev/full", "w") as full:
            assert defrag("status", *shared.flags, stdout=full, expect=1).says("no space")


def test_status_calls_for_attention_above_80_percent_of_the_quota(etcd, defrag):
    cluster = etcd(1)
    fragment(cluster)
    cluster[0].flags["quota-backend-bytes"] = int(cluster[0].db_size() / 0.85)
    cluster[0].restart()
    defrag("status", *cluster.flags, expect=0)
    run = defrag("status", "--detailed-exitcode", *cluster.flags, expect=5)
    defrag(*commands(run)[0])
    assert cluster.defragmented() == ["m1"]


def test_a_log_gets_one_timestamped_line_for_each_step(cluster, defrag):
    run = defrag("run", "--all", *cluster.flags)
    steps = run.stderr.splitlines()
    assert [step for step in steps if not re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", step)] == []
    assert all(any(name in step for step in steps) for name in IN_ORDER)
    assert not {"\r", "\x1b"} & set(run.output)
    assert all(name in run.stdout for name in IN_ORDER) and too_wide(run.stdout) == []
    assert not defrag("run", "--all", "--quiet", *cluster.flags).says("defragmenting")


def test_a_terminal_gets_a_live_line(cluster, defrag):
    def updates():
        return {line for line in terminal.screen.split("\r") if "m2" in line and "\n" not in line}

    with cluster[1].hold() as backup, Terminal(defrag, "run", "--all", *cluster.flags) as terminal:
        terminal.wait_until_it_shows("m2")
        wait_for(lambda: len(updates()) > 3, "the line to move")
        backup.close()
        terminal.finish()
    assert cluster.defragmented() == IN_ORDER


def test_names_neither_drive_the_terminal_nor_burst_the_table(etcd, defrag):
    cluster = etcd(3, quota=QUOTA, start=False)
    cluster[0].flags["name"] = "evil\x1b[2J\x1b]0;title\x07\u009b2J\r\nname"
    cluster[1].flags["name"] = "ip-10-120-130-140.ap-southeast-2.compute.internal-6f7a8b9c"
    cluster[2].flags["name"] = 'no: "%s%n" #東京'
    fragment(cluster.start())
    for command in ["status"], ["plan", "--all"], ["run", "--all"]:
        run = defrag(*command, *cluster.flags)
        assert not set("\x1b\x07\u009b\r") & set(run.output)
        assert too_wide(run.stdout) == []
    assert len(cluster.defragmented()) == 3
    members = yaml.safe_load(defrag("plan", "-oyaml", *cluster.flags).stdout)["status"]["members"]
    assert cluster[2].flags["name"] in [member["name"] for member in members]
