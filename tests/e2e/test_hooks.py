"""--before-member and --after-member: when they run, and what happens when they misbehave."""

import json
import os
import re
import signal
import subprocess
from urllib.parse import quote, quote_plus

import pytest

from e2e.common import (BRIEFLY, IN_ORDER, LOCK, SWEEP, assert_writable, commands, expire_lock,
                        fill_with_free_pages, leftovers, outcomes, take_lock, untouched)
from e2e.hooks import DRAINED, Hooks, around, is_running
from harness import free_port, wait_for

ALONE = (*SWEEP, "--min-available=0")


@pytest.fixture
def hooks(tmp_path):
    hooks = Hooks(tmp_path)
    yield hooks
    hooks.release()


@pytest.fixture
def single(etcd):
    return etcd(1)


def only_for(name, command):
    return f'[ "$DEFRAG_MEMBER_NAME" != {name} ] || {{ {command}; }}'


@pytest.mark.smoke
def test_each_member_is_defragmented_between_its_hooks(cluster, defrag, hooks):
    run = defrag.start(*SWEEP, *cluster.flags, *hooks.flags(before=only_for("m1", hooks.wait)))
    hooks.wait_for("before m1")
    assert hooks.calls == around("m2", "m3") + ["before m1"]
    assert cluster.defragmented() == ["m2", "m3"]
    assert cluster.leader() is not cluster[0] and cluster.client.get(LOCK)
    assert cluster.client.get(DRAINED).decode().startswith(f"{cluster[0].hex_id} ")
    assert "lease" not in cluster.client.entry(DRAINED)
    hooks.release()
    assert not run.wait().says("drained")
    assert hooks.calls == around(*IN_ORDER) and leftovers(cluster) == []


def test_a_hook_is_told_about_the_member_in_variables(single, defrag, hooks):
    flags = hooks.flags(f"env -0 >{hooks.path('before')}", f"env -0 >{hooks.path('after')}")
    cluster_id = defrag("status", "-ojson", *single.flags).json["clusterID"]
    defrag(*ALONE, *single.flags, *flags, env={"DEFRAG_OUTCOME": "stale", "MINE": "kept"})
    before, after = hooks.variables("before"), hooks.variables("after")
    assert after.keys() - before.keys() == {"DEFRAG_OUTCOME"}
    assert before["MINE"] == "kept" and before["DEFRAG_CLUSTER_ID"] == cluster_id
    assert [before[f"DEFRAG_MEMBER_{name}"] for name in ("NAME", "ID", "URL", "HOST")] == \
        ["m1", single[0].hex_id, single[0].url, "127.0.0.1"]
    assert int(before["DEFRAG_EXPECTED_PAUSE_MS"]) >= 0 < int(before["DEFRAG_DISK_NEEDED_BYTES"])


@pytest.mark.parametrize("password", ["pw", "p@ /%", "a long/password"])
def test_a_hook_gets_no_password(single, defrag, hooks, password):
    single.enable_auth(password)
    secret = {"ETCD_DEFRAG_USER": "root", "ETCD_DEFRAG_PASSWORD": password,
              "ETCDCTL_USER": "other:unused", "ETCDCTL_PASSWORD": "unused",
              "ETCDCTL_USERNAME": "other:unused", "HTTPS_PROXY": "http://me:unused@127.0.0.1:1",
              "ETCD_ROOT_PASSWORD": password, "LOGIN": f"root:{password}",
              "OPTIONS": f"--password={password} --debug",
              "URL": f"https://root:{password}@etcd:2379/",
              "ENCODED": f"etcd://root:{quote(password, safe='')}@etcd",
              "QUERY": f"https://etcd/?password={quote_plus(password)}&user=root",
              "JSON": f'{{"password":"{password}"}}'}
    flags = hooks.flags(f"env -0 >{hooks.path('before')}", f"env -0 >{hooks.path('after')}")
    defrag(*ALONE, *single.flags, *flags, env={**secret, "CHANCE": "upward"})
    for name in "before", "after":
        assert hooks.variables(name).keys() & {*secret, "CHANCE"} == {"CHANCE"}


def test_a_hook_inherits_no_input_descriptor_or_signal_setting(single, defrag, hooks):
    probe = (f"cat >{hooks.path('input')}; ls /proc/self/fd >{hooks.path('descriptors')}; "
             f"grep SigIgn /proc/self/status >{hooks.path('ignored')}")
    with open(os.devnull) as extra:
        defrag(*ALONE, *single.flags, *hooks.flags(probe), input="for the tool",
               pass_fds=[extra.fileno()], under=["env", "--ignore-signal=CHLD,TERM"])
    assert hooks.read("input") == ""
    assert hooks.read("descriptors").split() == ["0", "1", "2", "3"]  # ls opens the last itself.
    assert int(hooks.read("ignored").split()[1], 16) & 0x7fffffff == 0


def test_plan_names_the_hooks_and_nothing_but_a_member_runs_them(shared, defrag, hooks):
    flags = [*hooks.flags("./drain", "./undrain"), *shared.flags]
    with untouched(shared):
        plan = defrag("plan", "--all", *flags)
        defrag("status", *flags)
    defrag("run", *flags)
    assert plan.concludes("before each member", "./drain", "after each member", "./undrain")
    assert set(flags) <= set(commands(plan)[0])
    assert hooks.calls == []


def test_one_hook_alone_needs_no_key(cluster, defrag, hooks):
    revisions = []
    for flags in [], hooks.flags()[:1], hooks.flags()[1:]:
        first = cluster.client.revision()
        defrag(*SWEEP, "--member=m2", *cluster.flags, *flags)
        revisions.append(cluster.client.revision() - first)
    assert hooks.calls == around("m2") and len(set(revisions)) == 1
    run = defrag(*SWEEP, *cluster.flags, "--after-member=false", expect=1)
    assert run.concludes("--after-member failed for m2") and not run.says("drained")


@pytest.mark.parametrize("command, cause", [
    ("echo no such backend >&2; exit 7", "exit status 7 (it last said: no such backend)"),
    ("kill -KILL $$", "killed by signal 9"),
    ("no-such-program", "exit status 127"),
], ids=["exits", "dies", "missing"])
def test_a_before_hook_that_fails_defers_the_run(single, defrag, hooks, command, cause):
    run = defrag(*ALONE, *single.flags, *hooks.flags(command), expect=3)
    assert run.reason == "HookFailed" and run.concludes("--before-member failed for m1", cause)
    assert hooks.calls == around("m1", outcome="untouched")
    assert single.defragmented() == [] and leftovers(single) == []


def test_a_hook_that_hangs_is_ended_with_its_children(single, defrag, hooks):
    stubborn = f"trap '' TERM; ({hooks.wait}) & echo $$ $! >{hooks.path('pids')}; wait"
    run = defrag(*ALONE, *single.flags, "--hook-timeout=2s", *hooks.flags(stubborn), expect=3)
    assert run.concludes("--hook-timeout (2s)")
    for pid in hooks.read("pids").split():
        wait_for(lambda: not is_running(pid), "the hook's processes to end")
    assert hooks.calls == around("m1", outcome="untouched") and leftovers(single) == []


@pytest.mark.parametrize("status", [0, 1])
def test_a_child_in_the_background_outlives_only_a_hook_that_succeeds(single, defrag, hooks,
                                                                      status):
    forks = f"({hooks.wait}) & echo $! >{hooks.path('pid')}; exit {status}"
    defrag(*ALONE, *single.flags, "--hook-timeout=20m", *hooks.flags(forks), expect=3 * status)
    assert is_running(hooks.read("pid").strip()) == (status == 0)


def test_output_goes_to_stderr_and_a_flood_is_cut_short(single, defrag, hooks):
    flags = hooks.flags("seq 500000", r"printf '\033[2Jdone'; head -c 20000000 /dev/zero")
    run = defrag(*ALONE, *single.flags, *flags)
    assert "m1: | 200\n" in run.stderr and "m1: 499800 more lines are not shown" in run.stderr
    assert "m1: | ?[2Jdone" in run.stderr and len(run.stderr) < 20000
    assert outcomes(run) == {"m1": "Defragmented"}
    endless = defrag(*ALONE, *single.flags, "--hook-timeout=500ms", "--before-member=yes", expect=3)
    assert endless.concludes("--hook-timeout")


def test_an_after_hook_that_fails_stops_the_sweep_until_it_succeeds(cluster, defrag, hooks):
    run = defrag(*SWEEP, *cluster.flags, *hooks.flags(after="false"), expect=1)
    assert run.reason == "HookFailed" and run.concludes("m2 may still be drained", "exit status 1")
    assert outcomes(run)["m2"] == "Defragmented" and leftovers(cluster) == [DRAINED]
    again = defrag(*SWEEP, *cluster.flags, *hooks.flags(after="false"), expect=1)
    assert again.concludes("m2 may still be drained") and cluster.defragmented() == ["m2"]
    defrag("run", "--free-space-above=2Mi", *cluster.flags, *hooks.flags())
    assert hooks.calls == around("m2") + ["after m2 untouched"] * 2 + around("m3", "m1")
    assert leftovers(cluster) == []


def test_when_both_hooks_fail_the_run_fails_and_names_both(single, defrag, hooks):
    flags = hooks.flags("exit 4", hooks.wait)
    run = defrag(*ALONE, *single.flags, "--hook-timeout=1s", *flags, expect=1)
    assert run.concludes("m1 may still be drained", "--hook-timeout", "exit status 4")


def test_the_gate_is_passed_again_and_the_member_does_not_wait_drained(cluster, defrag, hooks):
    run = defrag.start(*SWEEP, *cluster.flags, *hooks.flags(hooks.wait))
    hooks.wait_for("before m2")
    cluster[2].kill()
    hooks.release()
    run.wait_until_it_says("waiting up to")
    assert hooks.calls == around("m2", outcome="untouched") and cluster.defragmented() == []
    assert re.search("m2: putting it back untouched: .*m3", run.stderr)
    cluster[2].start()
    run.wait()
    assert sorted(hooks.calls[2:]) == sorted(around(*IN_ORDER))


def test_a_hook_that_keeps_closing_the_gate_is_tried_three_times(cluster, defrag, hooks):
    pid = cluster[1].process.pid
    flags = hooks.flags(f"kill -STOP {pid}", f"kill -CONT {pid}")
    run = defrag(*SWEEP, "--member=m2", "--command-timeout=1s", "--dial-timeout=1s",
                 f"--endpoints={cluster[0].url}", *flags, expect=3)
    assert run.concludes("each of 3 calls") and hooks.calls.count("before m2") == 3
    assert cluster.defragmented() == [] and leftovers(cluster) == []


def test_after_a_timeout_the_outcome_is_unknown(cluster, pause_on, hooks):
    run, _ = pause_on(cluster[1], *cluster.flags, "--defrag-timeout=2s", *hooks.flags())
    assert run.wait(expect=1).reason == "MemberFailed"
    assert hooks.calls == around("m2", outcome="unknown") and not cluster.client.get(DRAINED)


def test_the_lock_is_renewed_during_a_hook_and_its_loss_puts_the_member_back(cluster, defrag,
                                                                             hooks):
    run = defrag.start(*SWEEP, *cluster.flags, *hooks.flags(hooks.wait))
    hooks.wait_for("before m2")
    lease = cluster.client.entry(LOCK)["lease"]

    def seconds_left():
        return int(cluster.client.call("lease/timetolive", ID=lease)["TTL"])

    wait_for(lambda: seconds_left() < 58, "the lease to age")
    wait_for(lambda: seconds_left() >= 58, "the lease to be renewed", timeout=45)
    expire_lock(cluster.client)
    take_lock(cluster.client)
    hooks.release()
    assert run.wait(expect=3).reason == "LockLost"
    assert hooks.calls == around("m2", outcome="untouched") and cluster.defragmented() == []
    assert not cluster.client.get(DRAINED)


def test_a_signal_ends_the_before_hook_and_puts_the_member_back(single, defrag, hooks):
    run = defrag.start(*ALONE, *single.flags, *hooks.flags(hooks.wait))
    hooks.wait_for("before m1")
    run.signal(signal.SIGTERM)
    assert run.wait(expect=128 + signal.SIGTERM).reason == "Cancelled"
    assert hooks.calls == around("m1", outcome="untouched") and leftovers(single) == []


def test_after_a_signal_in_the_pause_the_member_is_put_back(cluster, pause_on, hooks):
    run, release = pause_on(cluster[1], *cluster.flags, *hooks.flags())
    run.signal(signal.SIGTERM)
    run.wait_until_it_says("stopping")
    release()
    run.wait(expect=128 + signal.SIGTERM)
    assert hooks.calls == around("m2") and leftovers(cluster) == []


def test_ctrl_c_lets_the_after_hook_finish(cluster, defrag, hooks):
    flags = hooks.flags(after=f"{hooks.wait}; touch {hooks.path('finished')}")
    run = defrag.start(*SWEEP, *cluster.flags, *flags)
    hooks.wait_for("after m2 defragmented")
    os.killpg(run.process.pid, signal.SIGINT)
    run.wait_until_it_says("stopping once")
    hooks.release()
    run.wait(expect=128 + signal.SIGINT)
    assert (hooks.folder / "finished").exists()
    assert hooks.calls == around("m2") and leftovers(cluster) == []


@pytest.mark.parametrize("step", ["pause", "after"])
def test_a_second_signal_says_who_is_left_drained(cluster, defrag, pause_on, hooks, step):
    flags = [*cluster.flags, *hooks.flags(after=hooks.wait)]
    if step == "pause":
        run, _ = pause_on(cluster[1], *flags)
    else:
        run = defrag.start(*SWEEP, *flags)
        hooks.wait_for("after m2 defragmented")
    wait_for(lambda: run.signal(signal.SIGINT) or run.code is not None, "the tool to leave")
    assert run.wait(expect=128 + signal.SIGINT).concludes("m2 may still be drained")
    assert len(hooks.calls) == (1 if step == "pause" else 2) and cluster.client.get(DRAINED)


def test_after_a_kill_every_command_names_the_member_until_it_is_back(cluster, defrag, hooks):
    run = defrag.start(*SWEEP, *cluster.flags, *hooks.flags(hooks.wait))
    hooks.wait_for("before m2")
    run.signal(signal.SIGKILL)
    run.wait(expect=-signal.SIGKILL)
    hooks.release()
    notice = ("m2 may still be drained", f"pid {run.process.pid}", f"etcdctl del {DRAINED}")
    assert defrag(*SWEEP, *BRIEFLY, *cluster.flags, *hooks.flags(), expect=3).says(*notice)
    expire_lock(cluster.client)
    for command in ["status"], ["plan", *hooks.flags()], [*SWEEP, "--member=m3"]:
        assert defrag(*command, *cluster.flags).says(*notice)
    for scope in ["--member=m3", *cluster.flags], ["--local", f"--endpoints={cluster[2].url}"]:
        assert defrag(*SWEEP, *scope, *hooks.flags(), expect=3).concludes("m2 may still be drained")
    assert hooks.calls == ["before m2"]

    assert defrag("run", *cluster.flags, *hooks.flags()).says("m2 may have been left drained")
    assert hooks.calls == around("m2", outcome="untouched") and leftovers(cluster) == []
    assert not defrag("status", *cluster.flags).says("drained")


@pytest.mark.parametrize("value", ["abc123 elsewhere", "\x1b[2J"], ids=["removed", "unreadable"])
def test_a_key_that_names_no_member_stops_nothing(single, defrag, hooks, value):
    single.client.put(DRAINED, value)
    status = defrag("status", *single.flags)
    assert status.says("may still be drained") and "\x1b" not in status.output
    defrag(*ALONE, *single.flags, *hooks.flags())
    assert hooks.calls == around("m1") and leftovers(single) == []


@pytest.fixture
def without_shell():
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c",
             'mount --bind /dev/null /bin/sh && exec "$@"', "sh"]
    if subprocess.run([*under, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("needs user namespaces, to hide the shell")
    return under


def test_without_a_shell_hooks_are_refused_before_anything_is_touched(shared, defrag,
                                                                      without_shell):
    with untouched(shared):
        for command in SWEEP, ["plan", "--all"], ["reconcile", "--cluster-name=main"]:
            for flag in "--before-member", "--after-member":
                run = defrag(*command, f"{flag}=./hook", *shared.flags, under=without_shell,
                             expect=2)
                assert run.says(f"{flag} needs /bin/sh")


def test_the_notice_can_be_cleared_without_a_shell_or_etcdctl(single, defrag, without_shell):
    for value in f"{single[0].hex_id} elsewhere", "abc123 elsewhere", "?":
        single.client.put(DRAINED, value)
        status = defrag("status", *single.flags, under=without_shell)
        assert status.says("may still be drained", "`run --after-member=true`")
        defrag("run", "--after-member=true", *single.flags, under=without_shell)
        assert leftovers(single) == [] and single.defragmented() == []


def test_without_the_lock_hooks_run_and_no_key_is_written(single, defrag, hooks):
    revision = single.client.revision()
    run = defrag(*ALONE, "--lock=false", *single.flags, *hooks.flags(after="false"), expect=1)
    assert run.says("no key records") and run.concludes("m1 may still be drained", "by hand")
    assert hooks.calls == around("m1") and single.client.revision() == revision


def test_a_rescue_runs_hooks_and_clears_an_old_key(small, defrag, hooks):
    small.client.put(DRAINED, f"{small[2].hex_id} elsewhere")
    fill_with_free_pages(small)
    assert defrag("run", *small.flags, *hooks.flags()).says("no key records")
    assert hooks.calls == ["after m3 untouched", *around(*small.defragmented())]
    assert small.defragmented() and leftovers(small) == []
    assert_writable(small)


@pytest.mark.parametrize("field", ["beforeMember", "before-member", "afterMember", "hooks"])
def test_a_manifest_cannot_set_a_hook(shared, defrag, hooks, field):
    manifest = defrag("plan", "--all", "-ojson", *shared.flags).json
    manifest["spec"][field] = f"touch {hooks.path('ran')}"
    with untouched(shared):
        run = defrag("run", "-f-", *shared.flags, input=json.dumps(manifest), expect=2)
    assert run.says(field, "unknown field") and not (hooks.folder / "ran").exists()


def test_a_suggested_command_never_has_a_hook_that_was_altered(shared, defrag):
    plan = defrag("plan", "--all", "--before-member=first\nsecond", *shared.flags)
    assert plan.concludes("etcd-defrag run (and the flags that you gave)")


def test_an_exec_plugin_inherits_no_more_than_a_hook_does(defrag, hooks):
    probe = (f"ls /proc/self/fd >{hooks.path('descriptors')}; "
             f"grep SigIgn /proc/self/status >{hooks.path('ignored')}; echo 'Log in' >&2; exit 1")
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "sh",
              "args": ["-c", probe]}
    config = hooks.folder / "kubeconfig"
    config.write_text(json.dumps({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": "a", "user": {"exec": plugin}}]}))
    with open(os.devnull) as extra:
        run = defrag("reconcile", f"--kubeconfig={config}", pass_fds=[extra.fileno()],
                     under=["env", "--ignore-signal=HUP,TERM,PIPE"], expect=1)
    assert run.says("Log in", "plugin sh failed")
    assert hooks.read("descriptors").split() == ["0", "1", "2", "3"]
    assert int(hooks.read("ignored").split()[1], 16) & 0x7fffffff == 0
