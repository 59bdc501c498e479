"""The cluster's users, who notice what a sweep costs."""

import threading
import time
from typing import Callable, NamedTuple

from harness import Member


class Call(NamedTuple):
    member: str
    start: float
    end: float
    succeeded: bool


class Repeater:
    """Repeats one request through each member, on a thread each, while the `with` block lasts."""

    def __init__(self, members: list[Member], period: float,
                 request: Callable[[Member], object]) -> None:
        self.calls: list[Call] = []
        self._period = period
        self._request = request
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=(member,), daemon=True)
                         for member in members]

    def _repeat(self, member: Member) -> None:
        while not self._stop.wait(self._period):
            start, succeeded = time.time(), True
            try:
                self._request(member)
            except OSError:
                succeeded = False
            self.calls.append(Call(member.name, start, time.time(), succeeded))

    def __enter__(self) -> "Repeater":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()


def writers(members: list[Member], period: float) -> Repeater:
    return Repeater(members, period, lambda member: member.client.put(f"/writer/{member}", "v"))


def renewers(members: list[Member], lease: str) -> Repeater:
    """The best that a client can do: the lease lives while any member passes a renewal on."""
    return Repeater(members, 0.5, lambda member: member.client.call("lease/keepalive", ID=lease))
