"""Over TLS, a member's calls and its /metrics page share one HTTP/2 connection."""

import re

import pytest


@pytest.mark.one_transport
def test_no_reply_is_lost_beside_a_metrics_page(etcd, pki, defrag):
    cluster = etcd(3, tls=pki)
    for _ in range(20):  # With libcurl 7.88's own buffer size, one run in three loses a reply.
        run = defrag("status", "--verbose", "--transport=grpc",
                     f"--endpoints={cluster.endpoints}", *cluster.tls_flags)
        calls = re.findall(r"(MemberList|Status|Range|metrics) https://\S+: (.*) \(", run.stderr)
        assert any(name == "metrics" for name, _ in calls)
        assert {result for name, result in calls if name != "metrics"} == {"ok"}
