"""The pass over the values that a real API server writes, under an --etcd-prefix of its own."""

import itertools
import json

import pytest

from e2e.common import commands
from harness import MIB, Cluster, wait_for
from harness.client import prefix_range

from .apiserver import CRDS, ApiError, ApiServer

pytestmark = pytest.mark.xdist_group("kube-contents")

PREFIX = "/clusters/one.example.test"
SECRETS_ARE_ENCRYPTED = {
    "apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
    "resources": [{"resources": ["secrets"], "providers": [
        {"aescbc": {"keys": [{"name": "key", "secret": "A" * 43 + "="}]}}]}]}
# Its keys have the shape of Events'.
LOOKALIKE = {
    "metadata": {"name": "events.example.test"},
    "spec": {"group": "example.test", "scope": "Namespaced",
             "names": {"plural": "events", "kind": "Event"},
             "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object",
                                     "x-kubernetes-preserve-unknown-fields": True}}}]}}
LOOKALIKES = "/apis/example.test/v1/namespaces/default/events"
CORE = "/api/v1/namespaces/default"


class Tenant(ApiServer):
    def _flags(self):
        config = self.folder / "encryption.json"
        config.write_text(json.dumps(SECRETS_ARE_ENCRYPTED))
        return [*super()._flags(), f"--etcd-prefix={PREFIX}",
                f"--encryption-provider-config={config}"]


@pytest.fixture(scope="module")
def server(assets):
    with Cluster(1, quota=24 * MIB) as store, Tenant(store.start()) as started:
        started.call("POST", CRDS, LOOKALIKE)
        wait_for(lambda: started.call("POST", f"{LOOKALIKES}?fieldManager=creator", {
            "apiVersion": "example.test/v1", "kind": "Event", "metadata": {"name": "one"},
            "spec": "s"}),
            "the custom resource", ignoring=(ApiError,))
        yield started


def culprit(defrag, server, part):
    report = defrag("status", "--prefixes", "-ojson", *server.etcd.flags).json
    [row] = [row for row in report["contents"] if row["part"] == part]
    return row.get("resource"), row.get("namespace"), row.get("writer")


def test_it_names_the_resource_the_namespace_and_the_writer(defrag, server):
    server.call("POST", f"{CORE}/configmaps?fieldManager=creator",
                {"metadata": {"name": "one"}, "data": {"first": "v"}})
    for turn in range(4):
        server.call("PATCH", f"{CORE}/configmaps/one?fieldManager=reloader",
                    {"data": {"v": str(turn) * 100_000}})
    assert culprit(defrag, server, "History") == ("configmaps", "default", "reloader")

    for turn in range(4):
        server.call("PATCH", f"{LOOKALIKES}/one?fieldManager=operator",
                    {"data": f'"{turn}\\' * 100_000})
    assert culprit(defrag, server, "History") == ("events.example.test", "default", "operator")

    server.call("POST", f"{CORE}/secrets", {"metadata": {"name": "one"}, "data": {"v": "v" * MIB}})
    assert culprit(defrag, server, "LiveData") == ("secrets", "default", None)


def test_full_of_events_it_takes_two_commands(defrag, server):
    client, flags = server.etcd.client, [*server.etcd.flags, "--min-available=0"]
    with pytest.raises(ApiError, match="database space exceeded"):
        for index in itertools.count():
            server.call("POST", f"{CORE}/events?fieldManager=noisy", {
                "metadata": {"name": f"web.{index:x}"}, "message": "m" * 100_000,
                "involvedObject": {"kind": "Pod", "namespace": "default", "name": "web"}})
    wait_for(client.alarms, "the NOSPACE alarm")
    others = {key for key in client.keys(PREFIX) if not key.startswith(f"{PREFIX}/events/default/")}
    # The history of the test before is not enough to make room.
    status = defrag("status", "--disalarm-threshold=0.5", *flags, expect=4)
    assert status.concludes("Events", "noisy", "--delete-events=default")
    defrag(*commands(status)[0])
    assert others <= set(client.keys(PREFIX))
    assert "count" not in client.call("kv/range", **prefix_range(f"{PREFIX}/events/default/web"))
    server.kubectl("create", "configmap", "writable", "--namespace=default")
