"""run --record, and finding a cluster by its name."""

import signal
import time

import pytest

from e2e.common import commands
from harness import fragment, free_port

from .proxy import LOSE_REPLY, Reply
from .space import RUNS, condition, outcomes, stamp, state

pytestmark = pytest.mark.xdist_group("kube")

RECORD = {"labels": {"etcd-defrag/record": "true"}}
MAIN = "--cluster-name=main"


def test_a_run_is_recorded_with_its_members_and_events(defrag, space, cluster):
    run = defrag(*space.record(MAIN, "--all", "--ttl=1h", "-o", "json", *cluster.flags))
    [record] = space.all(RUNS)
    assert record["metadata"]["name"] == run.json["metadata"]["name"]
    assert record["spec"] == {"clusterRef": {"name": "main"}, "rule": {"all": True},
                              "ttlSecondsAfterFinished": 3600}
    assert record["status"] == run.json["status"]
    assert state(record) == ("Complete", "Complete") and record["status"]["defragmented"] == 3
    assert list(outcomes(record)) == cluster.defragmented()
    assert all(each["reclaimedBytes"] == each["dbSizeBefore"] - each["dbSizeAfter"] > 2 << 20
               for each in record["status"]["members"])
    assert space.events(record["metadata"]["name"]) == ["Defragmented"] * 3 + ["Complete"]


def test_nothing_to_do_is_no_defragmentation(defrag, space, idle):
    defrag(*space.record(MAIN))
    [record] = space.all(RUNS)
    assert record["spec"] == {"clusterRef": {"name": "main"}}
    assert (record["status"]["phase"], record["status"]["defragmented"]) == ("Complete", 0)
    assert space.events(record["metadata"]["name"]) == ["NothingToDo"]


def test_deferred_and_failed_runs_are_recorded(defrag, space, single):
    single()
    defrag(*space.record(MAIN, "--all"), expect=3)
    defrag(*space.record("--cluster-name=Gone Away!", f"--endpoints=:{free_port()}"), expect=1)
    assert {record["spec"]["clusterRef"]["name"]: state(record) for record in space.all(RUNS)} == {
        "main": ("Failed", "TooFewMembers"), "Gone Away!": ("Failed", "ClusterUnreachable")}


def test_a_stopped_run_is_recorded(defrag, space, main):
    with main[1].hold():
        run = defrag.start(*space.record(MAIN, "--all"))
        main[1].wait_until_frozen()
        run.signal(signal.SIGTERM)
    run.wait(128 + signal.SIGTERM)
    [record] = space.all(RUNS)
    assert state(record) == ("Failed", "Cancelled") and outcomes(record)["m2"] == "Defragmented"


def test_lost_replies_make_no_second_record(defrag, space, idle, proxy):
    lost = [proxy.once("POST", RUNS, LOSE_REPLY), proxy.once("PATCH", "/status", LOSE_REPLY)]
    defrag(*space.record(MAIN, server=proxy.url))
    assert all(lost) and [state(each) for each in space.all(RUNS)] == [("Complete", "Complete")]


def test_a_record_never_looks_like_a_request(defrag, space, main, proxy):
    seen = []
    proxy.intercept = lambda request: seen.extend(space.all(RUNS))
    defrag(*space.record(MAIN, "--all", "--compaction", server=proxy.url))
    unfinished = [each["spec"] for each in seen if "status" not in each]
    assert unfinished == [{"clusterRef": {"name": "main"}, "rule": {"freeSpaceAbove": "7Ei"}}]


def test_only_our_records_of_that_cluster_are_pruned(defrag, space, idle):
    def finished(name, age, cluster="main", metadata=RECORD, **spec):
        space.run(name, cluster, metadata, **spec)
        space.set_status(RUNS, name, phase="Complete", completedAt=stamp(time.time() - age))

    finished("request", 9000, metadata=None)
    finished("elsewhere", 9000, cluster="other")
    finished("expired", 20, ttlSecondsAfterFinished=10)
    finished("recent", 30)
    finished("older", 40)
    space.run("being-written", metadata=RECORD)
    first = defrag(*space.record(MAIN, "--history-limit=2", "-o", "json")).json["metadata"]["name"]
    assert set(space.names(RUNS)) == {"request", "elsewhere", "being-written", "recent", first}
    defrag(*space.record(MAIN, "--ttl=25s"))
    assert "recent" not in space.names(RUNS) and len(space.names(RUNS)) == 5


def old_record(space, name, age, **status):
    space.run(name, metadata=RECORD)
    space.set_status(RUNS, name, phase="Complete", completedAt=stamp(time.time() - age), **status)


def test_a_ttl_lifts_the_default_history_limit(defrag, space, idle):
    for day in range(20, 33):
        old_record(space, f"day-{day}", day * 86400 - 3600)
    defrag(*space.record(MAIN, "--ttl=720h"))
    assert len(space.names(RUNS)) == 12 and "day-31" not in space.names(RUNS)
    defrag(*space.record(MAIN, "--ttl=720h", "--history-limit=10"))
    assert len(space.names(RUNS)) == 10


@pytest.mark.parametrize("limit, kept", [(4, {"idle-new", "compacted", "defragmented"}),
                                         (3, {"compacted", "defragmented"}), (1, {"compacted"})])
def test_runs_that_did_nothing_evict_none_that_did(defrag, space, idle, limit, kept):
    old_record(space, "defragmented", 400, members=[{"name": "m1", "outcome": "Defragmented"}])
    old_record(space, "compacted", 300, compactedToRevision=7)
    old_record(space, "idle-old", 200)
    old_record(space, "idle-new", 100)
    run = defrag(*space.record(MAIN, f"--history-limit={limit}", "-o", "json"))
    assert set(space.names(RUNS)) == kept | {run.json["metadata"]["name"]}


FULL = Reply(500, {"message": "etcdserver: mvcc: database space exceeded"})


@pytest.mark.parametrize("api", ["full", "down"])
def test_on_a_node_the_preset_is_suggested_at_once(defrag, space, proxy, tmp_path, api):
    folder = tmp_path / "etc/kubernetes/pki/etcd"
    folder.mkdir(parents=True)
    for name in ("ca.crt", "healthcheck-client.crt", "healthcheck-client.key"):
        (folder / name).touch()
    proxy.intercept = lambda request: FULL if request.method == "POST" else None
    server = proxy.url if api == "full" else f"https://127.0.0.1:{free_port()}"
    run = defrag(*space.record(MAIN, f"--host-root={tmp_path}", server=server), expect=1)
    [command] = commands(run)
    assert command[:3] == ["run", "--record", "--preset=kubeadm"] and MAIN in command
    assert run.says("was not recorded") and not run.says("trying again")


def test_a_full_api_server_is_not_waited_for(defrag, space, idle, proxy):
    proxy.intercept = lambda request: FULL if request.method == "POST" else None
    run = defrag(*space.record(MAIN, server=proxy.url), expect=1)
    assert run.says("own etcd is full") and not run.says("trying again")


def test_a_dead_api_server_does_not_stop_the_sweep(defrag, space, cluster):
    run = defrag(*space.record(MAIN, "--all", "--wait=1s", "-o", "json", *cluster.flags,
                               server=f"https://127.0.0.1:{free_port()}"), expect=1)
    assert len(cluster.defragmented()) == 3 and run.json["status"]["phase"] == "Complete"
    assert run.says("was not recorded", "cannot connect")


def test_a_missing_permission_is_named(defrag, space, idle):
    space.token("weak")
    space.create("roles", "weak", rules=[{"apiGroups": ["etcd-operator.cozystack.io"],
                                          "resources": [RUNS], "verbs": ["create", "delete"]}])
    space.grant("weak", "weak", kind="Role")
    flags = ["run", "--record", MAIN, f"--kubeconfig={space.kubeconfig('weak')}"]
    run = defrag(*flags, *idle.flags, expect=1)
    assert run.says("verb patch on etcddefrags/status", "rbac.yaml")
    assert space.all(RUNS) == []
    assert defrag(*flags, expect=1).says("verb get on secrets")


def test_events_are_not_needed(defrag, space, idle, proxy):
    proxy.once("POST", "/events", Reply(403, {"message": "no events here"}))
    assert defrag(*space.record(MAIN, server=proxy.url)).says("warning", "no events here")


def test_record_needs_a_name(defrag, space, idle):
    assert defrag(*space.record(*idle.flags), expect=2).says("--cluster-name")


def test_a_secret_with_certificates_and_a_password(defrag, space, etcd, pki):
    cluster = etcd(1, tls=pki, mutual=True)
    fragment(cluster)
    cluster.enable_auth("p@ss: word ")
    space.secret("main", {"endpoints": f"127.0.0.1:{cluster[0].port}\n", "username": "root\n",
                          "password": "p@ss: word \n", "ca.crt": pki.ca.read_text(),
                          "tls.crt": pki.client.cert.read_text(),
                          "tls.key": pki.client.key.read_text()})
    run = defrag(*space.record(MAIN, "--all", "--min-available=0", "--verbose"))
    assert cluster.defragmented() == ["m1"]
    assert "p@ss" not in run.output + str(space.all(RUNS)) + str(space.all("events"))


@pytest.mark.parametrize("data, labelled, reason, words", [
    ({"endpoints": "127.0.0.1:1"}, False, "ClusterNotFound", "label secret main"),
    ({"endpoint": "127.0.0.1:1"}, True, "InvalidInput", "it has no endpoints"),
    ({"endpoints": "unix:///nowhere"}, True, "InvalidInput", "http or https"),
    ({"endpoints": "127.0.0.1:1", "username": "root"}, True, "InvalidInput", "no password"),
    ({"endpoints": "127.0.0.1:1", "ca.crt": "junk"}, True, "InvalidInput", "ca.crt holds no PEM"),
], ids=range(5))
def test_a_bad_secret(defrag, space, data, labelled, reason, words):
    space.secret("main", data, labelled)
    defrag(*space.record(MAIN), expect=1)
    [record] = space.all(RUNS)
    assert state(record) == ("Failed", reason) and words in condition(record)["message"]


def test_a_saved_object_can_be_run_again(defrag, space, main):
    space.run("once", rule={"all": True})
    saved = space.server.kubectl("-n", space.name, "get", RUNS, "-oyaml", "--show-managed-fields")
    defrag("run", "-f", "-", f"--kubeconfig={space.server.admin}", input=saved)
    assert len(main.defragmented()) == 3
