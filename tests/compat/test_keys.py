"""Released runners and today's respect each other's keys in etcd."""

from e2e.common import INFLIGHT, LOCK, untouched

from .common import released

KEYS = released("keys.json")


def test_a_released_runners_lock_keeps_us_out(defrag, cluster):
    cluster.client.put(LOCK, KEYS[LOCK]["value"], lease=cluster.client.grant(600))
    with untouched(cluster):
        run = defrag("run", "--all", "--wait=0", "-o", "json", *cluster.flags, expect=3)
    assert run.reason == "Queued" and run.says(KEYS[LOCK]["value"])


def test_a_released_runners_inflight_key_is_understood_and_cleared(defrag, cluster):
    value = KEYS[INFLIGHT]["value"].replace(KEYS["member"], cluster[1].hex_id)
    cluster.client.put(INFLIGHT, value)
    assert defrag("status", "-o", "json", *cluster.flags, expect=None).json["inflight"] == "m2"
    defrag("run", *cluster.flags)
    assert cluster.client.get(INFLIGHT) is None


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
