"""Bad flags exit 2 before anything is dialled, and bad replies exit 1."""

import json
import socket
import threading

import pytest

from e2e.relay import Relay
from harness import MIB, free_port

pytestmark = pytest.mark.one_transport


@pytest.fixture
def refused(defrag):
    def run(*args, env=None):
        with socket.create_server(("127.0.0.1", free_port())) as server:
            endpoint = {"ETCD_DEFRAG_ENDPOINTS": f"127.0.0.1:{server.getsockname()[1]}"}
            result = defrag(*args, env={**endpoint, **(env or {})}, expect=2)
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()
        return result

    return run


@pytest.mark.parametrize("flag, value, accepted", [
    ("--free-space-above", "200m", "200Mi"),
    ("--free-space-above", "lots", "200Mi"),
    ("--free-space-above", "0", "zero"),
    ("--free-space-above", "99999999999Ei", "large"),
    ("--quota-usage-above", "120%", "1% to 100%"),
    ("--wait", "5", "30s"),
    ("--wait", "-1s", "30s"),
    ("--defrag-timeout", "soon", "duration"),
    ("--min-available", "-1", "0 or more"),
    ("--disalarm-threshold", "90", "0.9"),
    ("--keep-revisions", "1.5", "number"),
    ("--transport", "pigeon", "grpc"),
    ("--output", "xml", "yaml"),
    ("--preset", "minikube", "kubeadm"),
    ("--move-leader", "maybe", "false"),
    ("--endpoints", "ftp://etcd.invalid", "https"),
    ("--endpoints", "etcd.invalid:99999", "port"),
])
def test_a_bad_value_is_named_with_what_is_accepted(refused, flag, value, accepted):
    assert refused("run", f"{flag}={value}").says(flag, value, accepted)


@pytest.mark.parametrize("args, words", [
    ([], ["status"]),
    (["--all"], ["run"]),
    (["rnu"], ["rnu"]),
    (["run", "plan"], ["one command"]),
    (["run", "--comp"], ["--comp"]),
    (["run", "--compaction", "false"], ["=false"]),
    (["run", "--wait"], ["--wait"]),
    (["run", "--member", "--all"], ["--member needs a value"]),
    (["run", "--all", "--free-space-above=1Gi"], ["--all", "--free-space-above"]),
    (["run", "--min-reclaim=1Mi"], ["--quota-usage-above"]),
    (["run", "--quota-usage-above=80%", "--min-reclaim=201Mi"], ["--min-reclaim", "200"]),
    (["run", "--prefixes"], ["--prefixes", "status"]),
    (["run", "--password=secret"], ["--user"]),
], ids=lambda value: " ".join(value))
def test_a_bad_command_line(refused, args, words):
    assert refused(*args).says(*words)


def test_a_bad_variable_is_named(refused):
    assert refused("run", env={"ETCD_DEFRAG_WAIT": "soon"}).says("ETCD_DEFRAG_WAIT", "soon")


@pytest.mark.parametrize("args", [
    ["--pasword=hunter2"], ["--pasword", "hunter2"], ["--usr=root:hunter2"], ["-phunter2"],
    ["--endpoints=http://root:hunter2@etcd.invalid:2379"], ["--cacert", "--password=hunter2"],
    ["--user=root", "--password-file=hunter2"], ["--key=-----BEGIN PRIVATE KEY----- hunter2"],
    ["--key=LS0tLS1CRUdJTihunter2"],
], ids=" ".join)
def test_a_mistyped_secret_is_not_echoed(refused, args):
    assert not refused("run", *args).says("hunter2")


def test_json_is_printed_for_bad_input_too(refused):
    run = refused("run", "-ojson", "--all", "--free-space-above=1Gi")
    assert (run.json["status"]["phase"], run.reason) == ("Failed", "InvalidInput")


@pytest.mark.parametrize("status, body", [
    pytest.param(200, b"<html>It works!</html>", id="a web page"),
    pytest.param(404, b"not found", id="404"),
    pytest.param(200, b"{}", id="other JSON"),
    pytest.param(200, b'{"members":[{"ID":"1"', id="cut short"),
    pytest.param(200, b"[" * 200_000, id="too deep"),
])
def test_something_that_is_not_etcd(defrag, status, body):
    with answering(status, body) as server:
        run = defrag("status", f"--endpoints={server.url}", expect=1)
    assert run.says(server.url) and (run.says("not etcd") or run.says("not answer as etcd"))


def answering(status, body):
    server = Relay(backend=free_port())
    for path in "cluster/member/list", "maintenance/status":
        server.hooks[path] = lambda *_: (status, body)
    return server


def test_an_error_from_a_server_cannot_drive_the_terminal(defrag):
    body = json.dumps({"code": 2, "message": "oops\x1b[2J\x07\u009b" + "x" * 5000}).encode()
    with answering(500, body) as server:
        run = defrag("status", "--transport=gateway", f"--endpoints={server.url}", expect=1)
    assert run.says("oops") and not set("\x1b\x07\u009b") & set(run.output)


def test_a_reply_without_end_is_cut_off(defrag):
    sent = []

    def babble():
        connection, _ = server.accept()
        with connection, pytest.raises(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while len(sent) < 1024:
                sent.append(connection.sendall(b" " * MIB))

    with socket.create_server(("127.0.0.1", free_port())) as server:
        babbler = threading.Thread(target=babble, daemon=True)
        babbler.start()
        run = defrag("status", "--transport=gateway", "--command-timeout=1m",
                     f"--endpoints=127.0.0.1:{server.getsockname()[1]}", expect=1)
        babbler.join()
    assert len(sent) < 256 and run.says("large")
