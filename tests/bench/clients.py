"""The cluster's users, who notice what a sweep costs."""

import threading
import time
from typing import Callable, Iterable, NamedTuple, Self

from harness import Member


class Call(NamedTuple):
    member: str
    start: float
    end: float
    succeeded: bool


class Load:
    """Runs work(*arguments) on a thread for each, while the `with` block lasts."""

    def __init__(self, work: Callable[..., None], arguments: Iterable[tuple]) -> None:
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=work, args=each, daemon=True)
                         for each in arguments]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()


class Repeater(Load):
    """Repeats one request through each member."""

    def __init__(self, members: list[Member], period: float,
                 request: Callable[[Member], object]) -> None:
        self.calls: list[Call] = []
        self._period = period
        self._request = request
        super().__init__(self._repeat, [(member,) for member in members])

    def _repeat(self, member: Member) -> None:
        while not self._stop.wait(self._period):
            start, succeeded = time.time(), True
            try:
                self._request(member)
            except OSError:
                succeeded = False
            self.calls.append(Call(member.name, start, time.time(), succeeded))


def writers(members: list[Member], period: float) -> Repeater:
    return Repeater(members, period, lambda member: member.client.put(f"/writer/{member}", "v"))


def renewers(members: list[Member], lease: str) -> Repeater:
    """The best that a client can do: the lease lives while any member passes a renewal on."""
    return Repeater(members, 0.5, lambda member: member.client.call("lease/keepalive", ID=lease))
