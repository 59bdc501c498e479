"""Under the CRDs of Cozystack's etcd-operator, which know none of our additions."""

import json
import time

import pytest

from harness import Forwarder, fragment, wait_for

from .apiserver import API_VERSION, CRDS
from .space import ALL, CLUSTERS, KINDS, POLICIES, RUNS, Space, condition, outcomes, stamp, state

pytestmark = pytest.mark.xdist_group("kube-cozystack")

GROUP = "etcd-operator.cozystack.io"
TEXT, NUMBER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
TIME = {"type": "string", "format": "date-time"}
SIZE = {"x-kubernetes-int-or-string": True}


def fields(*required, **properties):
    return {"type": "object", "properties": properties, "required": required}


def array(items):
    return {"type": "array", "items": items}


CONDITIONS = array(fields("type", "status", "reason", "message", "lastTransitionTime", type=TEXT,
                          status=TEXT, message=TEXT, lastTransitionTime=TIME,
                          reason={**TEXT, "pattern": "^[A-Za-z]+$"}, observedGeneration=NUMBER))
RUN_SPEC = {"clusterRef": fields(name=TEXT), "ttlSecondsAfterFinished": NUMBER,
            "rule": fields(all=FLAG, freeSpaceAbove=SIZE, quotaUsageAbove=TEXT, minReclaim=SIZE)}
SCHEMAS = {
    RUNS: fields(spec=fields("clusterRef", **RUN_SPEC), status=fields(
        phase=TEXT, startedAt=TIME, completedAt=TIME, defragmented=NUMBER, conditions=CONDITIONS,
        members=array(fields("name", name=TEXT, role=TEXT, outcome=TEXT, reason=TEXT,
                             dbSizeBefore=NUMBER, dbSizeAfter=NUMBER, reclaimedBytes=NUMBER,
                             finishedAt=TIME)))),
    POLICIES: fields(
        spec=fields("clusterRef", "schedule", schedule=TEXT, **RUN_SPEC),
        status=fields(lastScheduleTime=TIME, lastSuccessfulTime=TIME, conditions=CONDITIONS,
                      active=array(fields(name=TEXT)))),
    CLUSTERS: {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
}


def crd(plural):
    return {"metadata": {"name": f"{plural}.{GROUP}"}, "spec": {
        "group": GROUP, "scope": "Namespaced", "names": {"plural": plural, "kind": KINDS[plural]},
        "versions": [{"name": "v1alpha2", "served": True, "storage": True,
                      "subresources": {"status": {}},
                      "schema": {"openAPIV3Schema": SCHEMAS[plural]}}]}}


@pytest.fixture(scope="module")
def server(start_server):
    with start_server() as started:
        yield started.install([crd(plural) for plural in SCHEMAS])


def etcd_cluster(space, replicas=3, **spec):
    made = space.create(CLUSTERS, "main", spec={"version": "3.6.0", **spec})
    observed = {"replicas": replicas, "version": "3.6.0", "storage": {"size": "1Gi"}}
    space.set_status(CLUSTERS, "main", "operator", authEnabled="auth" in spec, observed=observed)
    return made


@pytest.fixture
def service(cleanup):
    """Makes the variables under which <cluster>-client.<namespace>.svc leads to a member.

    A test has no say in DNS, so this is a proxy that connects there whatever it is asked for.
    """
    def make(member, asked):
        front = cleanup.enter_context(Tunnel(member.port, asked))
        return {"HTTPS_PROXY": front.url}

    return make


class Tunnel(Forwarder):
    def __init__(self, port, asked):
        self.asked = asked
        super().__init__(port)

    def _serve(self, client, backend):
        with client.makefile("rb", buffering=0) as head:
            self.asked.add(head.readline().split()[1].decode())
            while head.readline().strip():
                pass
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        super()._serve(client, backend)


def test_a_record_fits_their_crd(defrag, space, cluster):
    defrag(*space.record("--cluster-name=main", "--defrag-rule=dbSizeFree > 1000000",
                         "--compaction", *cluster.flags))
    [record] = space.all(RUNS)
    assert state(record) == ("Complete", "Complete")
    assert condition(record)["type"] == "DefragChecked"
    assert set(outcomes(record).values()) == {"Defragmented"}
    assert record["metadata"]["annotations"]["etcd-defrag/defrag-rule"] == "dbSizeFree > 1000000"


def test_a_fleet_has_each_etcdcluster_once(defrag, space, idle, service):
    """The name leads to the EtcdCluster, though a Secret has it too."""
    etcd_cluster(space)
    space.create(CLUSTERS, "second", spec={})
    asked = set()
    run = defrag("status", f"--kubeconfig={space.server.admin}", "-n", space.name, "-l", "!team",
                 "-ojson", env=service(idle[0], asked))
    assert [cluster["name"] for cluster in run.json["clusters"]] == ["main", "second"]
    assert asked == {f"{name}-client.{space.name}.svc:2379" for name in ("main", "second")}


def test_an_etcdcluster_is_left_to_its_operator(defrag, space, idle):
    etcd_cluster(space)
    space.run("once", rule=ALL)
    space.policy("care", schedule="@every 1s")
    run = defrag.start(*space.reconcile("--watch"))
    run.wait_until_it_says("/once", "/care", "--cozystack")
    space.run("other", "nowhere")
    space.wait("other", "Failed")
    assert run.output.count("left alone") == 2
    assert "status" not in space.get(RUNS, "once") and "status" not in space.get(POLICIES, "care")


@pytest.mark.parametrize("tls, ca, client", [
    ({"serverSecretRef": {"name": "s"}, "operatorClientSecretRef": {"name": "c"}}, "s", "c"),
    ({"certManager": {"serverIssuerRef": {"name": "i"}, "operatorClientIssuerRef": {"name": "i"}}},
     "main-server-tls", "main-operator-client-tls"),
], ids=["secrets", "cert-manager"])
def test_an_etcdcluster_leads_to_its_service(defrag, space, etcd, pki, service, tls, ca, client):
    host = f"main-client.{space.name}.svc"
    cluster = etcd(3, tls=pki, mutual=True, start=False)
    served, operator = pki.issue(hosts=[host, "127.0.0.1"]), pki.issue("operator")
    for member in cluster:
        member.flags.update({"cert-file": served.cert, "key-file": served.key})
    fragment(cluster.start())
    cluster.enable_auth("secret")
    space.secret(ca, {"ca.crt": pki.ca.read_text()}, labelled=False)
    space.secret(client, {"tls.crt": operator.cert.read_text(),
                          "tls.key": operator.key.read_text()}, labelled=False)
    space.secret("root", {"password": "secret"}, labelled=False)
    owner = etcd_cluster(space, tls={"client": tls},
                         auth={"enabled": True, "rootCredentialsSecretRef": {"name": "root"}})
    space.run("once", rule=ALL)
    asked = set()
    defrag(*space.reconcile("--cozystack"), env=service(cluster[0], asked))
    run = space.wait("once", "Complete")
    assert asked == {f"{host}:2379"} and len(cluster.defragmented()) == 3
    assert run["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]


def test_a_cluster_that_is_being_scaled_waits(defrag, space, cluster, service):
    owner = etcd_cluster(space, replicas=5)
    env = service(cluster[0], set())
    space.run("once", rule=ALL)
    assert defrag(*space.reconcile("--cozystack"), env=env, expect=3).says("wants 5")
    assert state(space.get(RUNS, "once")) == ("Pending", "ClusterNotHealthy")
    assert cluster.defragmented() == []
    defrag(*space.record("--cluster-name=main"), env=env)
    assert space.all(RUNS)[0]["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]


def test_a_policy_settles_although_fields_are_dropped(defrag, space, idle):
    space.policy("care", schedule="@every 1h")
    space.set_status(POLICIES, "care", lastScheduleTime=stamp(time.time() - 4000))
    defrag(*space.reconcile())
    assert [state(run)[0] for run in space.all(RUNS)] == ["Complete"]
    before = len(space.requests())
    defrag(*space.reconcile())
    assert {each.split()[0] for each in space.requests()[before:]} == {"list"}


def test_what_their_crd_admits_and_we_do_not(defrag, space, idle):
    space.run("once", rule={"quotaUsageAbove": "80%", "minReclaim": "201Mi"})
    space.policy("care", schedule="CRON_TZ=Asia/Tokyo 0 3 * * *")
    defrag(*space.reconcile(), expect=1)
    assert "minReclaim" in condition(space.wait("once", "Failed", "InvalidInput"))["message"]
    assert condition(space.get(POLICIES, "care"))["reason"] == "InvalidSchedule"


def test_runs_are_served_without_the_crd_of_policies(defrag, server, idle_cluster):
    space = Space(server)
    space.register(idle_cluster)
    server.call("DELETE", f"{CRDS}/{POLICIES}.{GROUP}")
    wait_for(lambda: len(server.call("GET", CRDS)["items"]) == 2, "the CRD to go")
    try:
        space.run("first")
        assert defrag(*space.reconcile()).says("serving only runs")
        defrag.start(*space.reconcile("--watch"))
        space.run("second")
        space.wait("second", "Complete")
    finally:
        server.install([crd(POLICIES)])
    space.policy("care", schedule="@every 1s")
    wait_for(lambda: "StampedRun" in space.events("care"), "the new CRD to be served")


def test_a_missing_crd_is_named(defrag, server, idle_cluster, cleanup):
    space = Space(server)
    server.call("DELETE", f"{CRDS}/{RUNS}.{GROUP}")
    cleanup.callback(server.install, [crd(RUNS)])
    wait_for(lambda: len(server.call("GET", CRDS)["items"]) == 2, "the CRD to go")
    for arguments in space.record("--cluster-name=main", *idle_cluster.flags), space.reconcile():
        assert defrag(*arguments, expect=1).says(f"{RUNS}.{GROUP} is not installed", "create -f")


def test_a_policy_that_lost_its_time_zone_does_not_run_in_utc(defrag, space):
    policy = {"apiVersion": API_VERSION, "kind": KINDS[POLICIES], "metadata": {"name": "night"},
              "spec": {"clusterRef": {"name": "main"}, "schedule": "0 2 * * *",
                       "timeZone": "Asia/Tokyo"}}
    space.server.kubectl("-n", space.name, "apply", "--validate=false", "-f", "-",
                         input=json.dumps(policy))
    defrag(*space.reconcile(), expect=None)
    refusal = condition(space.get(POLICIES, "night"))
    assert refusal["status"] == "False" and "spec.timeZone: is missing" in refusal["message"]
