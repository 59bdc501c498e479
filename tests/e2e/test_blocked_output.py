"""A pipe that nobody reads does not swallow the second signal."""

import contextlib
import os
import signal
import socket

import pytest

from harness import free_port

pytestmark = pytest.mark.one_transport


@pytest.fixture
def full_pipe():
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    yield writer
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("streams", [["stderr"], ["stdout"], ["stdout", "stderr"]], ids=" ".join)
def test_the_second_signal_ends_the_process(defrag, full_pipe, streams):
    with socket.create_server(("127.0.0.1", free_port())) as server:
        server.settimeout(60)
        run = defrag.start("run", "-ojson", "--verbose", "--command-timeout=5m",
                           f"--endpoints=127.0.0.1:{server.getsockname()[1]}",
                           **dict.fromkeys(streams, full_pipe))
        with server.accept()[0]:
            run.signal(signal.SIGINT)
            # Two signals within half a second count as one.
            with pytest.raises(AssertionError, match="still running"):
                run.wait(timeout=1)
            run.signal(signal.SIGINT)
            run.wait(128 + signal.SIGINT, timeout=30)
    assert "stdout" in streams or run.reason == "Cancelled"
