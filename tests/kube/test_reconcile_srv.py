"""The reconciler's own cluster, named with --discovery-srv."""

from e2e import srv_zone
from e2e.srv_zone import CLEARTEXT, SRV, srv

from .space import ALL, RUNS, Space, state

dns, tool = srv_zone.dns, srv_zone.tool


def test_a_run_waits_for_the_records_and_then_sweeps(dns, tool, start_server, etcd):
    with start_server() as server:
        space, cluster = Space(server.install()), etcd(1)
        space.run("once", rule=ALL, minAvailable=0)
        arguments = space.reconcile("--cluster-name=main", SRV)
        assert tool(*arguments, expect=None).says("no such record")
        assert state(space.get(RUNS, "once"))[0] == "Pending"
        dns.zone[CLEARTEXT] = [srv(cluster[0].port)]
        tool(*arguments)
        assert state(space.get(RUNS, "once"))[0] == "Complete" and cluster.defragmented() == ["m1"]
