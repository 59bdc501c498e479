"""What versions 0.1.0 and 0.2.0 stored must open whole.

The files in released/ and released-0.2/ were taken from them. Never edit one to make a test pass.
"""

from kube.conftest import assets, idle_cluster, server, start_server  # noqa: F401
