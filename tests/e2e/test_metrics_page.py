"""Reading the members' /metrics disturbs no other call."""


def test_no_reply_is_lost_beside_a_page_over_tls(etcd, pki, defrag):
    """On a shared HTTP/2 connection, about one probe in four loses a reply."""
    cluster = etcd(3, tls=pki, mutual=True)
    for _ in range(20):
        assert not defrag("status", "-v", *cluster.flags).says("does not answer as etcd does")
