"""Runs dns_cases.py in a network namespace, where the only name server is its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import spawn

MOUNT = 'for name in resolv.conf nsswitch.conf; do mount --bind "$0/$name" /etc/$name || exit; done'


@pytest.mark.one_transport
def test_name_servers(tmp_path):
    # The resolver then waits for 150 s, longer than any case does.
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    (tmp_path / "nsswitch.conf").write_text("hosts: files dns\n")
    cases = spawn(["unshare", "--map-root-user", "--mount", "--net",
                   "sh", "-c", MOUNT + '; exec "$@"', tmp_path,
                   sys.executable, "-m", "pytest", f"--basetemp={tmp_path}/cases",
                   Path(__file__).with_name("dns_cases.py")],
                  env={**os.environ, "OUTER_NETWORK": os.readlink("/proc/self/ns/net")},
                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    output, _ = cases.communicate()
    assert cases.returncode == 0, output
