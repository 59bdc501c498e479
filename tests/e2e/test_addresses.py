"""A member is its ID, whatever URL leads to it."""

import pytest

from e2e.common import BRIEFLY, IN_ORDER, SWEEP
from harness import ETCD, MIB, Client, Forwarder, fill, free_port, spawn, wait_for


@pytest.fixture
def unstarted(etcd):
    return etcd(3, start=False)


@pytest.fixture
def balancer(unstarted, cleanup):
    return cleanup.enter_context(Forwarder(*(member.port for member in unstarted)))


def start(cluster):
    cluster.start().move_leader(cluster[0])
    return cluster


def test_a_load_balancer_as_the_given_url(unstarted, balancer, defrag):
    cluster = start(unstarted)
    defrag(*SWEEP, f"--endpoints={balancer.url}")
    assert cluster.defragmented() == IN_ORDER


def test_a_load_balancer_among_the_advertised_urls(unstarted, balancer, defrag):
    for member in unstarted:
        # etcd sorts the URLs, and this way the balancer comes first.
        member.advertise(balancer.url, f"http://localhost:{member.port}")
    cluster = start(unstarted)
    defrag(*SWEEP, f"--endpoints={balancer.url}")
    assert cluster.defragmented() == IN_ORDER


def test_a_load_balancer_as_the_only_way_in_is_not_trusted(unstarted, balancer, defrag):
    for member in unstarted:
        member.advertise(balancer.url)
    cluster = start(unstarted)
    for more in [], ["--local"], ["--min-available=0"]:
        run = defrag(*SWEEP, *BRIEFLY, *more, f"--endpoints={balancer.url}", expect=None)
        assert cluster.defragmented() == []
        assert run.code in (1, 3) and run.says("load balancer")


def test_a_url_that_starts_answering_for_another_member_is_dropped(unstarted, pause_on, cleanup):
    link = cleanup.enter_context(Forwarder(unstarted[2].port))
    unstarted[2].advertise(link.url)
    cluster = start(unstarted)
    fill(cluster, MIB)
    run, release = pause_on(cluster[1], *BRIEFLY, f"--endpoints={cluster[0].url}")
    link.backends = [cluster[0].port]
    link.cut()
    release()
    run.wait(expect=3)
    assert cluster.defragmented() == ["m2"]


@pytest.mark.smoke
def test_unreachable_members_get_a_recipe_that_works(unstarted, defrag, cleanup):
    for member in unstarted:
        member.advertise(f"http://{member.name}.etcd.invalid:2379")
    cluster = start(unstarted)
    forwards = [cleanup.enter_context(Forwarder(member.port)).url for member in cluster]

    run = defrag(*SWEEP, *BRIEFLY, f"--endpoints={forwards[0]}", expect=3)
    assert run.says("etcd.invalid", "port-forward", "--endpoints")
    assert cluster.defragmented() == []

    defrag(*SWEEP, f"--endpoints={','.join(forwards)}")
    assert cluster.defragmented() == IN_ORDER


@pytest.mark.smoke
def test_an_advertised_url_where_another_cluster_refuses_us_is_passed_over(etcd, defrag):
    other, ours = etcd(1), etcd(1, start=False)
    ours[0].advertise(other[0].url)
    other.enable_auth("secret")
    defrag(*SWEEP, "--min-available=0", *ours.start().flags)
    assert (ours.defragmented(), other.defragmented()) == (["m1"], [])


def test_an_advertised_url_that_we_refuse_is_quoted_without_its_secrets(relayed, defrag):
    def advertise(url):
        def hook(_, forward):
            status, body = forward()
            return status, body.replace(relayed[2].relay.url.encode(), url.encode())

        for member in relayed:
            member.relay.hooks["cluster/member/list"] = hook
        return defrag("status", relayed.entrance, expect=None)

    assert advertise("ftp://m3:2379").says('"ftp://m3:2379", which is malformed')
    run = advertise("http://root:hunter2@m3.invalid:2379/?key=hunter2")
    assert run.says('"http://...@m3.invalid:2379/"', "--advertise-client-urls")
    assert not run.says("hunter2")
    assert "\x1b" not in advertise("http://\\u001b[2J").output


def test_endpoints_of_two_clusters_are_refused(etcd, defrag):
    one, other = etcd(1), etcd(1)
    run = defrag(*SWEEP, "--min-available=0", f"--endpoints={one.endpoints},{other.endpoints}",
                 expect=1)
    assert run.says(one.endpoints, other.endpoints, "clusters")
    assert one.defragmented() == other.defragmented() == []


@pytest.mark.smoke
@pytest.mark.one_transport
def test_a_grpc_proxy_is_named_and_refused(cluster, defrag, cleanup):
    port = free_port()
    address = f"127.0.0.1:{port}"
    proxy = spawn([ETCD, "grpc-proxy", "start", *cluster.flags, f"--data-dir={cluster.folder}",
                   f"--listen-addr={address}", f"--advertise-client-url={address}"])
    cleanup.callback(proxy.wait)
    cleanup.callback(proxy.kill)
    wait_for(lambda: Client(port).metric("go_goroutines"), "the proxy", ignoring=(OSError,))
    run = defrag(*SWEEP, "--min-available=0", "--transport=auto", f"--endpoints={address}",
                 expect=1)
    assert run.says("grpc-proxy")
    assert cluster.defragmented() == []
