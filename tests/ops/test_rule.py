"""--defrag-rule on the sizes of real members. tests/unit has the language."""

import pytest

from harness import MIB, fragment


def test_a_rule_picks_members_by_their_own_sizes(defrag, cluster):
    cluster[1].client.call("maintenance/defragment")
    defrag("run", *cluster.flags, "--defrag-rule", "dbSize - dbSizeInUse > 2*1024*1024")
    assert cluster.defragmented() == ["m2", "m3", "m1"]


def test_a_rule_sees_the_real_quota_and_fresh_sizes(defrag, etcd):
    cluster = etcd(3, quota=16 * MIB)
    fragment(cluster, refresh=False)
    defrag("run", *cluster.flags, "--defrag-rule=dbQuotaUsage > 0.5")
    assert cluster.defragmented() == []
    rule = "dbQuota == 16Mi &&\n  dbQuotaUsage > 0.2 && dbSizeFree > 2Mi\n"
    defrag("run", *cluster.flags, env={"ETCD_DEFRAG_DEFRAG_RULE": rule})
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


def test_integer_division_keeps_its_result_and_is_warned_of(defrag, idle_cluster):
    run = defrag("plan", "--detailed-exitcode", *idle_cluster.flags,
                 "--defrag-rule=dbSize > 80/100*dbQuota", expect=5)
    assert run.says("column 12", "division of integers gives 0")


def test_a_rule_that_fails_on_real_sizes_touches_nothing(defrag, idle_cluster):
    run = defrag("run", "-o", "json", *idle_cluster.flags,
                 "--defrag-rule=1 / (dbSize < 50Mi ? 0 : 1) > 0", expect=None)
    assert run.code != 0 and run.reason == "RuleFailed"
    assert idle_cluster.defragmented() == []


@pytest.mark.parametrize("args, env, source", [
    (["--defrag-rule=dbSize > dbquota"], {}, "--defrag-rule"),
    ([], {"ETCD_DEFRAG_DEFRAG_RULE": "dbSize > dbquota"}, "ETCD_DEFRAG_DEFRAG_RULE"),
])
def test_an_error_points_at_the_column(defrag, idle_cluster, args, env, source):
    run = defrag("run", *idle_cluster.flags, *args, env=env, expect=2)
    message, rule, caret = run.stderr.splitlines()[:3]
    assert f"{source}: column 10" in message
    assert caret.index("^") == rule.index("dbquota")
