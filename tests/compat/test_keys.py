"""Released runners and today's respect each other's keys in etcd."""

import json
import re
import time

from e2e.common import INFLIGHT, LOCK, untouched
from kube.space import seconds, stamp

from .common import released

KEYS = released("keys.json")


def test_a_released_runners_lock_keeps_us_out(defrag, cluster):
    cluster.client.put(LOCK, KEYS[LOCK]["value"], lease=cluster.client.grant(600))
    with untouched(cluster):
        run = defrag("run", "--all", "--wait=0", "-o", "json", *cluster.flags, expect=3)
    assert run.reason == "Queued" and run.says(KEYS[LOCK]["value"])


def test_a_released_runners_inflight_key_is_understood(defrag, cluster):
    value = KEYS[INFLIGHT]["value"].replace(KEYS["member"], cluster[1].hex_id)
    cluster.client.put(INFLIGHT, value)
    assert defrag("status", "-o", "json", *cluster.flags, expect=None).json["inflight"] == "m2"


def store_key_of_0_2(defrag, cluster, name):
    """As if it had been written to this cluster a minute ago."""
    keys, times = released("keys.json", "0.2"), r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
    ours = defrag("status", "-ojson", *cluster.flags, expect=None).json["clusterID"]
    value = keys[name]["value"].replace(keys["cluster"], ours)
    for member in cluster:
        value = value.replace(keys["members"][member.name], member.hex_id)
    shift = time.time() - 60 - seconds(re.findall(times, value)[-1])
    value = re.sub(times, lambda at: stamp(seconds(at[0]) + shift), value)
    lease = {"lease": cluster.client.grant(7140)} if keys[name]["leased"] else {}
    cluster.client.put(keys[name]["key"], value, **lease)
    return value


def test_the_lock_and_the_hold_of_0_2_keep_us_out(defrag, cluster):
    for name, reason, words in (("lock", "Queued", "node-1"), ("hold", "Held", "an upgrade")):
        store_key_of_0_2(defrag, cluster, name)
        with untouched(cluster):
            run = defrag("run", "--all", "--wait=0", "-o", "json", *cluster.flags, expect=3)
        assert run.reason == reason and run.says(words)
    defrag("hold", "--release", *cluster.flags)
    assert cluster.client.get(LOCK) is None


def test_the_other_keys_of_0_2_are_understood(defrag, cluster):
    sweep = json.loads(store_key_of_0_2(defrag, cluster, "sweep"))
    store_key_of_0_2(defrag, cluster, "inflight")
    store_key_of_0_2(defrag, cluster, "drained")
    status = defrag("status", "-o", "json", *cluster.flags, expect=None)
    assert status.json["lastSweep"] == {"finishedAt": sweep["finishedAt"], "host": "node-1"}
    assert status.json["inflight"] == "m2" and status.says("m2 may still be drained")
    run = defrag("run", "--all", "--after-member=true", "-o", "json", *cluster.flags)
    assert cluster.defragmented() == ["m2", "m3", "m1"] and run.reason == "Complete"
    assert cluster.client.keys("/etcd-defrag/left") == [] and cluster.client.get(INFLIGHT) is None


def test_our_keys_are_what_a_released_runner_reads(defrag, cluster):
    """It looks for the two keys, the lock's lease, and the member at the start of a value."""
    first = cluster.client.revision()
    defrag("run", "--all", "--member=m2", *cluster.flags)
    for key in (LOCK, INFLIGHT):
        past = {revision: entry for revision in range(first, cluster.client.revision())
                if (entry := cluster.client.entry(key, revision=revision))}
        assert {"lease" in entry for entry in past.values()} == {KEYS[key]["leased"]}, key
    assert cluster.client.get(INFLIGHT, revision=min(past)).decode().startswith(
        f"{cluster[1].hex_id} ")
