"""reconcile --watch probes the clusters that it serves, for conditions and metrics."""

import re
import signal
import time

import pytest

from harness import MIB, ROOT, fill_until_nospace, fragment, free_port, wait_for

from .silent import silent_clusters
from .space import ALL, POLICIES, RUNS, condition, scrape, stamp
from .test_policies import overdue

pytestmark = pytest.mark.xdist_group("kube")

RARELY = "0 3 29 2 *"
NEVER_MET = {"freeSpaceAbove": "1Ti"}
OFTEN = "--probe-interval=1s"


class Reconciler:
    def __init__(self, defrag, space, *flags):
        self.port = free_port()
        self.run = defrag.start(*space.reconcile(
            "--watch", f"--metrics-listen=127.0.0.1:{self.port}", *flags))
        self.run.wait_until_it_says("elected")

    def samples(self, name, label="etcd_cluster"):
        pattern = rf'^etcd_defrag_{name}{{.*\b{label}="([^"]*)".*}} (.*)$'
        return {key: float(value) for key, value in re.findall(pattern, scrape(self.port), re.M)}

    def wait(self, name, wanted, label="etcd_cluster"):
        wait_for(lambda: self.samples(name, label) == wanted, f"{name} to be {wanted}")

    def stop(self):
        self.run.signal(signal.SIGTERM)
        self.run.wait(128 + signal.SIGTERM)


def wait_for_condition(space, status, reason, name="care"):
    def reached():
        found = condition(space.get(POLICIES, name))
        return (found.get("status"), found.get("reason")) == (status, reason) and found

    return wait_for(reached, f"{name} to be {reason}")


@pytest.fixture
def full(space, etcd):
    """One member under NOSPACE, which the namespace knows as "full"."""
    cluster = etcd(1, quota=8 * MIB)
    fill_until_nospace(cluster, history=True)
    space.register(cluster, "full")
    return cluster


def test_a_fleet_is_seen_before_any_run(defrag, space, idle, full):
    space.secret("down", {"endpoints": f"http://127.0.0.1:{free_port()}"})
    for name in "main", "full", "down", "missing":
        space.policy(name, name, schedule=RARELY)
    reconciler = Reconciler(defrag, space)
    states = {"down": "ClusterUnreachable", "full": "ClusterReadOnly", "main": "Scheduled",
              "missing": "ClusterNotFound"}
    reconciler.wait("policy_state", dict.fromkeys(states.values(), 1), label="state")
    reconciler.wait("cluster_up", {"main": 1, "full": 1, "down": 0, "missing": 0})
    assert reconciler.samples("cluster_nospace") == {"main": 0, "full": 1}
    assert reconciler.samples("cluster_healthy_members") == {"main": 3, "full": 1}
    assert reconciler.samples("member_quota_bytes")["full"] == 8 * MIB
    assert reconciler.samples("member_db_size_bytes")["full"] == full[0].db_size()

    rows = space.server.kubectl("-n", space.name, "get", POLICIES).splitlines()[1:]
    assert all(states[row.split()[0]] in row.split() for row in rows) and len(rows) == 4
    assert [space.events(name) for name in ("main", "full")] == [[], ["ClusterReadOnly"]]
    assert space.all(RUNS) == [] and full.client.alarms()

    advice = wait_for_condition(space, "True", "ClusterReadOnly", "full")["message"]
    command = advice.partition("etcd-defrag ")[2].split()
    defrag(*command, f"--kubeconfig={space.kubeconfig('reconcile')}", expect=4)


def test_the_manual_and_the_alerts_name_the_series_that_are_served(defrag, space, idle):
    def names(text):
        return set(re.findall(r"etcd_defrag_\w+", text))

    space.policy("care", schedule=RARELY)
    reconciler = Reconciler(defrag, space)
    reconciler.wait("cluster_up", {"main": 1})
    reconciler.wait("policy_state", {"main": 1})
    served = names(scrape(reconciler.port))
    assert names((ROOT / "man/etcd-defrag-metrics.7").read_text()) == served
    assert names((ROOT / "examples/prometheus/alerts.yml").read_text()) <= served


def test_series_and_condition_follow_a_cluster_down_and_up(defrag, space, single):
    cluster = single()
    space.policy("care", schedule=RARELY)
    reconciler = Reconciler(defrag, space, OFTEN)
    reconciler.wait("cluster_up", {"main": 1})
    cluster[0].kill()
    wait_for_condition(space, "False", "ClusterUnreachable")
    assert reconciler.samples("cluster_up") == {"main": 0}
    assert reconciler.samples("member_db_size_bytes") == reconciler.samples("cluster_nospace") == {}
    cluster[0].start()
    wait_for_condition(space, "True", "Scheduled")
    assert reconciler.samples("cluster_up") == {"main": 1}
    assert space.events("care") == ["ClusterUnreachable"]


def test_a_rescue_clears_them_without_waiting_for_the_interval(defrag, space, full):
    space.policy("care", "full", schedule=RARELY)
    reconciler = Reconciler(defrag, space, "--probe-interval=1h")
    wait_for_condition(space, "True", "ClusterReadOnly")
    space.run("rescue", "full", compaction=True, minAvailable=0)
    wait_for_condition(space, "True", "Scheduled")
    reconciler.wait("cluster_nospace", {"full": 0})
    assert reconciler.samples("member_db_size_bytes")["full"] < 4 * MIB


def test_a_policy_that_cannot_rescue_does_not_say_watching(defrag, space, full):
    space.policy("care", "full", when=NEVER_MET, minAvailable=1)
    defrag(*space.reconcile(), expect=None)
    written = space.get(POLICIES, "care")
    assert condition(written)["reason"] == "ClusterReadOnly"
    defrag(*space.reconcile(), expect=None)
    assert space.get(POLICIES, "care") == written


def test_a_restart_reports_no_recovery(defrag, space, full):
    for name in "full", "missing":
        space.policy(name, name, schedule=RARELY)
    first = Reconciler(defrag, space)
    first.wait("policy_state", {"ClusterReadOnly": 1, "ClusterNotFound": 1}, label="state")
    first.stop()
    before = space.all(POLICIES)
    Reconciler(defrag, space).wait("cluster_up", {"full": 1, "missing": 0})
    assert space.all(POLICIES) == before


def test_a_failed_probe_costs_a_schedule_no_run(defrag, space, idle):
    tick = overdue(space, ticks=1.9)
    space.set_status(POLICIES, "care", conditions=[{
        "type": "Active", "status": "False", "reason": "ClusterUnreachable", "message": "",
        "observedGeneration": 1, "lastTransitionTime": stamp(time.time())}])
    defrag(*space.reconcile())
    assert space.names(RUNS) == [f"care-{tick}"]


def test_a_probe_that_failed_at_a_scheduled_time_is_not_reported_for_ever(defrag, space,
                                                                          idle_cluster):
    overdue(space, ticks=1.1, when=NEVER_MET)
    defrag(*space.reconcile(), expect=1)
    Reconciler(defrag, space, OFTEN, "--deadline=1s")
    wait_for(lambda: "MissedSchedule" in space.events("care"), "the time to be given up")
    space.register(idle_cluster)
    wait_for_condition(space, "True", "Scheduled")


def test_series_go_when_nothing_names_the_cluster(defrag, space, idle):
    space.register(idle, "other")
    space.policy("care", schedule=RARELY)
    space.policy("spare", schedule=RARELY, suspend=True)
    reconciler = Reconciler(defrag, space)
    reconciler.wait("cluster_up", {"main": 1})
    space.patch(POLICIES, "care", spec={"clusterRef": {"name": "other"}})
    reconciler.wait("cluster_up", {"main": 1, "other": 1})
    space.delete(POLICIES, "spare")
    wait_for(lambda: 'cluster="main"' not in scrape(reconciler.port), "its series to go")
    assert reconciler.samples("policy_state", "policy") == {"care": 1}


def test_a_cluster_without_a_policy_is_probed_while_its_run_waits(defrag, space, single):
    single()
    space.run("once", rule=ALL)
    reconciler = Reconciler(defrag, space, OFTEN)
    reconciler.wait("cluster_up", {"main": 1})
    space.patch(RUNS, "once", spec={"minAvailable": 0})
    space.wait("once", "Complete")
    reconciler.wait("cluster_up", {})
    assert reconciler.samples("member_db_size_bytes").keys() == {"main"}


def test_a_standby_serves_no_findings(defrag, space, idle):
    space.policy("care", schedule=RARELY)
    reconciler = Reconciler(defrag, space)
    reconciler.wait("cluster_up", {"main": 1})
    space.patch("leases", "etcd-defrag",
                spec={"holderIdentity": "successor", "leaseDurationSeconds": 600})
    wait_for(lambda: "{" not in scrape(reconciler.port), "it to stand by")
    space.delete("leases", "etcd-defrag")
    reconciler.wait("cluster_up", {"main": 1})
    reconciler.wait("policy_state", {"main": 1})


def test_an_idle_cluster_costs_one_probe_however_many_policies_name_it(defrag, space, etcd):
    cluster = etcd(1)
    fragment(cluster)
    space.register(cluster)
    for index in range(5):
        space.policy(f"care-{index}", schedule=RARELY)
    applied = cluster.client.status()["raftIndex"]
    reconciler = Reconciler(defrag, space)
    reconciler.wait("cluster_up", {"main": 1})
    reconciler.wait("policy_state", {f"care-{index}": 1 for index in range(5)}, label="policy")
    reconciler.stop()
    assert space.requests().count("get secrets") == 1
    assert space.requests().count(f"patch {POLICIES}/status") == 5
    assert cluster.client.status()["raftIndex"] == applied


def test_policies_with_when_share_their_clusters_probe(defrag, space, idle):
    for index in range(5):
        space.policy(f"care-{index}", when=NEVER_MET)
    defrag(*space.reconcile())
    assert space.requests().count("get secrets") == 1


def test_probes_can_be_turned_off(defrag, space, idle):
    space.policy("care", "missing", schedule=RARELY)
    space.policy("probing", when=NEVER_MET)
    reconciler = Reconciler(defrag, space, "--probe-interval=0")
    reconciler.wait("cluster_up", {"main": 1})
    reconciler.stop()
    assert space.requests().count("get secrets") == 1


def test_silent_clusters_hide_no_other_and_probes_are_spread_out(defrag, space, idle):
    space.register(idle, "zz-healthy")
    with silent_clusters(space, 45) as names:
        for name in *names, "zz-healthy":
            space.policy(name, name, schedule=RARELY)
        started = int(time.time())
        reconciler = Reconciler(defrag, space, "--command-timeout=10m")
        reconciler.wait("cluster_up", {"zz-healthy": 1})
        assert reconciler.samples("last_probe_timestamp_seconds")["zz-healthy"] >= started + 2
