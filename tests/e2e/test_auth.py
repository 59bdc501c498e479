"""Passwords and tokens."""

import base64
import json
import re
import subprocess
import time

import pytest

from e2e.common import (BRIEFLY, IN_ORDER, SWEEP, assert_writable, commands, fill_with_free_pages,
                        frozen_by_somebody_else, leftovers, untouched)
from e2e.relay import Relay
from e2e.terminal import Terminal
from harness import Cluster, fragment, wait_for

PASSWORD = "p:ä\"s\\s w%s&$'ord,=✓"


def assert_secret_kept(defrag):
    assert not any("s w%s&" in run.output for run in defrag.runs)


@pytest.fixture(scope="module")
def guarded():
    with Cluster(1) as cluster:
        cluster.start().enable_auth(PASSWORD)
        yield cluster


@pytest.mark.xdist_group("auth")
class TestLoggingIn:
    @pytest.mark.parametrize("flags, env", [
        ([f"--user=root:{PASSWORD}"], {}),
        (["--user=root", "--password", PASSWORD], {}),
        ([], {"ETCDCTL_USER": f"root:{PASSWORD}"}),
        (["--user=root"], {"ETCD_DEFRAG_PASSWORD": PASSWORD}),
    ], ids=["in --user", "--password", "etcdctl's variable", "our variable"])
    def test_a_password_of_any_characters(self, guarded, defrag, flags, env):
        before = len(guarded.defragmented())
        defrag(*SWEEP, "--min-available=0", "--verbose", *guarded.flags, *flags, env=env)
        assert len(guarded.defragmented()) == before + 1
        assert commands(defrag("plan", "--all", *guarded.flags, *flags, env=env, expect=3))
        assert_secret_kept(defrag)

    @pytest.mark.parametrize("ending", ["", "\n", "\r\n"], ids=["bare", "LF", "CRLF"])
    def test_a_password_file(self, guarded, defrag, tmp_path, ending):
        path = tmp_path / "password"
        path.write_bytes((PASSWORD + ending).encode())
        defrag("status", "--user=root", f"--password-file={path}", *guarded.flags)

    def test_a_terminal_is_prompted_without_echo(self, guarded, defrag):
        with Terminal(defrag, "status", "--user=root", *guarded.flags) as terminal:
            terminal.wait_until_it_shows("assword")
            wait_for(lambda: not terminal.echoes, "the echo to go off")
            terminal.type(PASSWORD + "\n")
            screen = terminal.finish()
            assert terminal.echoes
        assert "m1" in screen and "s w%s&" not in screen

    def test_ctrl_c_at_the_prompt_ends_it_and_restores_the_echo(self, guarded, defrag):
        with Terminal(defrag, "status", "--user=root", *guarded.flags) as terminal:
            terminal.wait_until_it_shows("assword")
            terminal.type("\x03")
            terminal.finish(expect=2)
            assert terminal.echoes

    def test_without_a_terminal_nobody_is_prompted(self, guarded, defrag):
        assert defrag("status", "--user=root", *guarded.flags, expect=2).says("--password")

    @pytest.mark.smoke
    def test_a_wrong_password_or_none(self, guarded, defrag):
        before = guarded.defragmented()
        sweep = [*SWEEP, "--min-available=0", *guarded.flags]
        wrong = defrag(*sweep, f"--user=root:{PASSWORD}x", expect=1)
        assert wrong.reason == "AccessDenied" and wrong.says("password")
        none = defrag(*sweep, expect=1)
        assert none.reason == "AccessDenied" and none.says("--user")
        assert guarded.defragmented() == before
        assert_secret_kept(defrag)


@pytest.mark.smoke
def test_a_user_without_root_is_told_before_anything_is_touched(cluster, defrag):
    cluster.client.call("auth/role/add", name="writer")
    cluster.client.call("auth/role/grant", name="writer",
                        perm={"permType": "READWRITE", "key": "AA==", "range_end": "AA=="})
    cluster.client.add_user("alice", "secret", role="writer")
    cluster.enable_auth(PASSWORD)
    with untouched(cluster):
        run = defrag(*SWEEP, "--compaction", "--keep-revisions=0", "--user=alice:secret",
                     *cluster.flags, expect=1)
    assert run.reason == "AccessDenied" and run.says("alice", "root")


def test_a_user_given_to_a_cluster_without_auth_does_no_harm(cluster, defrag):
    defrag(*SWEEP, "--user=root:secret", *cluster.flags)
    assert cluster.defragmented() == IN_ORDER


@pytest.mark.smoke
@pytest.mark.parametrize("kind", ["simple", "jwt"])
def test_tokens_that_expire_in_mid_sweep(etcd, pki, pause_on, kind):
    flags = {"auth-token-ttl": 2}
    if kind == "jwt":
        flags = {"auth-token": f"jwt,priv-key={pki.client.key},sign-method=ES256,ttl=2s"}
    cluster = etcd(3, flags=flags)
    cluster.move_leader(cluster[0])
    fragment(cluster)
    cluster.enable_auth(PASSWORD)
    run, release = pause_on(cluster[1], f"--user=root:{PASSWORD}", *cluster.flags,
                            "--wait-between-defrags=3500ms")
    time.sleep(3.5)  # The token's life, and the second between etcd's looks at it.
    release()
    run.wait()
    assert cluster.defragmented() == IN_ORDER
    assert leftovers(cluster) == []


@pytest.mark.smoke
def test_a_login_that_hangs_on_a_frozen_member_is_waited_for(cluster, defrag):
    cluster.enable_auth(PASSWORD)
    sweep = [*SWEEP, f"--user=root:{PASSWORD}", f"--endpoints={cluster[1].url}"]
    with frozen_by_somebody_else(cluster[1]):
        patient = defrag.start(*sweep, "--command-timeout=2s")
        defrag(*sweep, *BRIEFLY, expect=3)
        patient.wait_until_it_says("waiting up to")
    patient.wait()
    assert cluster.defragmented() == ["m2", *IN_ORDER]


@pytest.mark.smoke
def test_a_rescue_can_log_in(small, defrag):
    fill_with_free_pages(small)
    small.enable_auth(PASSWORD)
    status = defrag("status", f"--user=root:{PASSWORD}", *small.flags, expect=4)
    command, = commands(status)
    defrag(*command, env={"ETCD_DEFRAG_PASSWORD": PASSWORD})
    assert_writable(small)
    assert_secret_kept(defrag)


def test_a_refused_defragment_is_sent_three_more_times_at_most(relayed, defrag):
    attempts = []

    def refuse(request, _):
        attempts.append(request)
        return 401, b'{"code":16,"message":"etcdserver: invalid auth token"}'

    relayed[1].relay.hooks["maintenance/defragment"] = refuse
    defrag(*SWEEP, "--user=root:secret", relayed.entrance, expect=1)
    assert 1 <= len(attempts) <= 4
    assert relayed.defragmented() == [] and leftovers(relayed) == []


def test_a_reply_to_a_login_is_never_quoted(guarded, defrag, cleanup):
    relay = cleanup.enter_context(Relay(guarded[0].port))
    secret = "correct-horse"
    for status, code, words in [(400, 3, "bad request"), (400, 3, "authentication failed"),
                                (501, 12, "unknown"), (503, 14, "connection error")]:
        def quote_request(request, _):
            message = f"{words}: {request.decode()} {base64.b64encode(request).decode()}"
            return status, json.dumps({"code": code, "message": f"<<{message}>>"}).encode()

        relay.hooks["auth/authenticate"] = quote_request
        run = defrag(*SWEEP, "-v", "--transport=gateway", f"--endpoints={relay.url}",
                     f"--user=root:{secret}", expect=1)
        assert not re.search(f"{secret}|<<|>>", run.output), words


def test_the_advice_to_grant_a_role_takes_any_name_as_text(etcd, defrag, tmp_path):
    cluster = etcd(1)
    names = ["app; touch x #", "it's $(touch x)", "-x"]
    for name in names:
        cluster.client.add_user(name, "secret")
    cluster.enable_auth(PASSWORD)
    for name in names:
        run = defrag(*SWEEP, "--min-available=0", f"--user={name}:secret", *cluster.flags, expect=1)
        hint = run.json["status"]["conditions"][0]["message"]
        script = 'etcdctl() { printf "%s\\n" "$@"; }; ' + re.search("etcdctl .*", hint)[0]
        words = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True).splitlines()
        assert [word for word in words if word != "--"] == ["user", "grant-role", name, "root"]
        assert ("--" in words) == name.startswith("-") and not any(tmp_path.iterdir())


def test_an_error_that_repeats_our_token_is_not_shown(guarded, defrag, cleanup):
    relay = cleanup.enter_context(Relay(guarded[0].port))
    token = "eyJhbGciOiJFUzI1NiJ9." + "c2VjcmV0" * 50
    relay.hooks["auth/authenticate"] = lambda _, forward: (
        200, json.dumps({**json.loads(forward()[1]), "token": token}).encode())
    relay.hooks["cluster/member/list"] = lambda *_: (
        400, json.dumps({"code": 3, "message": f"bad header {token}"}).encode())
    run = defrag("status", "-v", "--transport=gateway", f"--endpoints={relay.url}",
                 f"--user=root:{PASSWORD}", expect=1)
    assert run.says("repeats our token") and not run.says("c2VjcmV0")
