"""The tool on a terminal of its own."""

import fcntl
import os
import select
import struct
import termios

from harness import wait_for

# A session leader that opens a terminal makes it its controlling one.
ATTACH = 'exec "$@" <>"$0" >&0 2>&0'


class Terminal:
    def __init__(self, defrag, *args, env=None, columns=100):
        self._ours, self._theirs = os.openpty()
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
        self._received = b""
        self.run = defrag.start(*args, env={"TERM": "xterm", **(env or {})},
                                under=["sh", "-c", ATTACH, os.ttyname(self._theirs)])

    def _read(self):
        while select.select([self._ours], [], [], 0)[0]:
            self._received += os.read(self._ours, 1 << 16)

    @property
    def screen(self):
        """All that has been sent to the terminal so far."""
        self._read()
        return self._received.decode(errors="replace")

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._theirs)[3] & termios.ECHO)

    def type(self, text):
        os.write(self._ours, text.encode())

    def wait_until_it_shows(self, text):
        wait_for(lambda: self.run.code is not None or text in self.screen, repr(text))
        assert text in self.screen

    def finish(self, expect=0):
        def ended():
            self._read()
            return self.run.code is not None

        wait_for(ended, "the tool to end")
        self.run.wait(expect)
        return self.screen

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.screen)
        os.close(self._ours)
        os.close(self._theirs)
