"""A real API server fills its etcd, and two commands end that: `status`, and the one it prints.

INCIDENT_QUOTA_MIB=2048 makes it as large as with etcd's default quota.
"""

import contextlib
import itertools
import os
import re
import shlex
import time

import pytest

from e2e.common import commands
from harness import KIB, MIB, Cluster, EtcdError, wait_for
from harness.client import encode

from .apiserver import CRDS, ApiError, ApiServer

pytestmark = pytest.mark.xdist_group("kube-incident")

QUOTA = int(os.environ.get("INCIDENT_QUOTA_MIB", 16)) * MIB
# So small a file has enough free pages between its values to pass the default threshold.
STRICT = ["--disalarm-threshold=0.6"] if QUOTA < 256 * MIB else []
OWN_PREFIX = "/tenants/blue"
WIDGETS = "/apis/example.com/v1/namespaces/shop/widgets"
WIDGET_CRD = {
    "metadata": {"name": "widgets.example.com"},
    "spec": {"group": "example.com", "scope": "Namespaced",
             "names": {"plural": "widgets", "kind": "Widget"},
             "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object", "properties": {
                     "state": {"type": "string"}}}}}]}}


class PrefixedServer(ApiServer):
    def __init__(self, etcd, prefix):
        self.prefix = prefix
        super().__init__(etcd)

    def _flags(self):
        return [*super()._flags(), f"--etcd-prefix={self.prefix}"]


@pytest.fixture(scope="module", params=["/registry", OWN_PREFIX])
def server(request, assets):
    with Cluster(1, quota=QUOTA) as store, PrefixedServer(store.start(), request.param) as server:
        for name in "shop", "quiet":
            server.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
            server.call("POST", f"/api/v1/namespaces/{name}/serviceaccounts",
                        {"metadata": {"name": "default"}})
        server.call("POST", CRDS, WIDGET_CRD)
        wait_for(lambda: server.call("GET", WIDGETS), "widgets", ignoring=(ApiError,))
        yield server


@contextlib.contextmanager
def until_full(server):
    with pytest.raises((ApiError, EtcdError), match="database space exceeded"):
        yield
    wait_for(server.etcd.client.alarms, "the NOSPACE alarm")


def post_event(server, namespace, name, size):
    server.call("POST", f"/api/v1/namespaces/{namespace}/events?fieldManager=chatty-controller", {
        "metadata": {"name": name}, "message": "m" * size,
        "involvedObject": {"kind": "Pod", "namespace": namespace, "name": "web"}})


def copy_without_end(server, key, name):
    """The API server would take an hour over 2 GiB of small objects, so we repeat its bytes."""
    client = server.etcd.client
    value, lease = client.get(key + name), client.entry(key + name).get("lease", "0")
    for batch in itertools.count():
        names = [f"{name[:-8]}{batch:06}{index:02}" for index in range(1, 65)]
        client.call("kv/txn", success=[{"request_put": {
            "key": encode(key + each), "lease": lease,
            "value": encode(value.replace(name.encode(), each.encode()))}} for each in names])
        if QUOTA < 256 * MIB:  # The quota is checked against the last commit.
            client.call("lease/revoke", ID=client.grant(60))


def rewrite_without_end(server, key):
    value = server.etcd.client.get(key)
    while True:
        server.etcd.client.put(key, value)


def end_incident(defrag, server):
    began = time.monotonic()
    status = defrag("status", *STRICT, *server.etcd.flags, expect=4)
    diagnosed = time.monotonic()
    command, = commands(status)
    defrag.start(*command).wait(timeout=900)
    server.call("POST", "/api/v1/namespaces/quiet/configmaps", {"metadata": {"generateName": "a"}})
    print(f"status took {diagnosed - began:.1f}s, the rescue {time.monotonic() - diagnosed:.1f}s")

    assert len(status.stdout.splitlines()) <= 24 and not status.says("etcdctl del")
    number, unit = re.search(r"leaves\s+([\d.]+)\s+(.)iB", status.stdout).groups()
    foretold = float(number) * 1024 ** " KMG".index(unit)
    assert server.etcd[0].db_size() == pytest.approx(foretold, rel=0.02, abs=256 * KIB)
    return status, command


def test_the_history_of_one_custom_resource(defrag, server):
    for index in range(8):  # Innocent, though they hold more live bytes.
        server.call("POST", "/api/v1/namespaces/quiet/secrets",
                    {"metadata": {"name": f"s{index}"}, "stringData": {"v": "v" * 100 * KIB}})
    server.call("POST", WIDGETS, {"apiVersion": "example.com/v1", "kind": "Widget",
                                  "metadata": {"name": "hot"}, "state": "new"})
    with until_full(server):
        for index in range(512):  # Enough for the small store.
            server.call("PATCH", f"{WIDGETS}/hot?fieldManager=widget-operator",
                        {"state": f"{index}{'s' * 64 * KIB}"})
        rewrite_without_end(server, f"{server.prefix}/example.com/widgets/shop/hot")

    listed = defrag("status", "--prefixes", "-ojson", *STRICT, *server.etcd.flags, expect=4).json
    assert listed["filledBy"] == "History" and listed["historyBytes"] > QUOTA / 2
    assert listed["prefixes"][0]["writer"] == "widget-operator"
    status, command = end_incident(defrag, server)
    assert status.concludes("full of history", "widgets.example.com", "namespace shop",
                            "written by widget-operator")
    assert not any("--delete-events" in word for word in command)
    assert server.call("GET", f"{WIDGETS}/hot")["state"]


def test_the_events_of_one_namespace(defrag, server):
    post_event(server, "quiet", "kept", 100)
    post_event(server, "shop", "web.00000000", 3 * KIB)
    with until_full(server):
        copy_without_end(server, f"{server.prefix}/events/shop/", "web.00000000")

    status, command = end_incident(defrag, server)
    assert status.concludes("full of Events", "namespace shop", "written by chatty-controller")
    assert "--delete-events=shop" in command
    assert server.call("GET", "/api/v1/namespaces/shop/events")["items"] == []
    assert server.call("GET", "/api/v1/namespaces/quiet/events/kept")


@pytest.mark.skipif(QUOTA > 256 * MIB, reason="kubectl deletes too slowly")
def test_live_objects_are_deleted_by_the_kubectl_that_is_printed(defrag, server):
    with until_full(server):
        for index in itertools.count():
            server.call("POST", "/api/v1/namespaces/shop/configmaps",
                        {"metadata": {"name": f"hog-{index}"}, "data": {"v": "v" * 128 * KIB}})
    status = defrag("status", *STRICT, *server.etcd.flags, expect=4)
    assert status.concludes("full of live data", "configmaps") and not status.says("etcdctl del")
    printed, = re.findall(r"`kubectl (.*) NAME`", status.stdout)
    server.kubectl(*shlex.split(printed), "--all", "--wait=false")
    defrag(*commands(status)[-1])
    server.kubectl("create", "configmap", "writable", "--namespace=shop")


def test_pods_cannot_be_deleted_so_the_quota_is_raised(defrag, server):
    pods = "/api/v1/namespaces/shop/pods"
    server.call("POST", pods, {
        "metadata": {"name": "web-00000000", "annotations": {"note": "n" * 3 * KIB}},
        "spec": {"containers": [{"name": "web", "image": "web"}]}})
    with until_full(server):
        copy_without_end(server, f"{server.prefix}/pods/shop/", "web-00000000")
    with pytest.raises(ApiError, match="database space exceeded"):
        server.call("DELETE", f"{pods}/web-00000000?gracePeriodSeconds=0")

    status = defrag("status", *STRICT, *server.etcd.flags, expect=4)
    assert status.concludes("full of live data", "pods") and not status.says("kubectl delete")
    member, = server.etcd
    member.flags["quota-backend-bytes"], = re.findall(r"--quota-backend-bytes=(\d+)", status.stdout)
    member.restart()
    defrag(*commands(status)[0])
    wait_for(lambda: server.call("DELETE", f"{pods}/web-00000000"), "a write", ignoring=(ApiError,))
