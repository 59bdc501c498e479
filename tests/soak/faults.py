"""What can go wrong in a round. Each fault lasts as long as its block, and then heals."""

import base64
import contextlib
import functools
import signal
from dataclasses import dataclass, field
from typing import Callable, ContextManager, Iterator

from harness import KIB, Cluster, Member, Run
from harness.client import encode, prefix_range

LOCK = "/etcd-defrag/lock"
# Another fault may have taken the quorum, so a fault's own calls give up soon.
TIMEOUT = 1


@dataclass
class Scene:
    cluster: Cluster
    runs: list[Run]
    impaired: set[Member] = field(default_factory=set)

    @property
    def sound(self) -> list[Member]:
        return [member for member in self.cluster if member not in self.impaired]

    def impair(self, pick: int) -> Member:
        """Half of the picks take the member that is being defragmented, if there is one."""
        frozen = [member for member in self.sound if member.frozen]
        member = frozen[0] if frozen and pick % 2 else self.sound[pick // 2 % len(self.sound)]
        self.impaired.add(member)
        return member

    def lock(self) -> dict:
        """The key as etcd describes it, or nothing if it is absent or cannot be read."""
        with contextlib.suppress(OSError):
            return self.sound[0].client.entry(LOCK, timeout=TIMEOUT, serializable=True) or {}
        return {}

    def runner(self, pick: int) -> Run:
        """The one with the lock, if any has it."""
        lock = self.lock()
        holders = (run for run in self.runs if _is_held_by(lock, run))
        return next(holders, self.runs[pick % len(self.runs)])

    def expire_lock_of_the_dead(self) -> None:
        """Spares the round the minute that the lease would take to lapse."""
        lock = self.lock()
        if any(run.code is not None and _is_held_by(lock, run) for run in self.runs):
            with contextlib.suppress(OSError):
                self.sound[0].client.call("lease/revoke", TIMEOUT, ID=lock["lease"])


def _is_held_by(lock: dict, run: Run) -> bool:
    return f"(pid {run.process.pid})".encode() in base64.b64decode(lock.get("value", ""))


@contextlib.contextmanager
def kill_member(scene: Scene, pick: int) -> Iterator[object]:
    member = scene.impair(pick)
    member.kill()
    yield member
    member.launch()


@contextlib.contextmanager
def stop_member(scene: Scene, pick: int) -> Iterator[object]:
    member = scene.impair(pick)
    member.suspend()
    yield member
    assert member.process
    member.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def stall_backup(scene: Scene, pick: int) -> Iterator[object]:
    member = scene.impair(pick)
    with member.backup():
        yield member


@contextlib.contextmanager
def elect(scene: Scene, pick: int) -> Iterator[object]:
    successor = scene.sound[pick % len(scene.sound)]
    for member in scene.sound:
        with contextlib.suppress(OSError):  # All but the leader refuse.
            member.client.call("maintenance/transfer-leadership", TIMEOUT,
                               targetID=str(successor.id))
    yield successor


@contextlib.contextmanager
def churn(scene: Scene, pick: int) -> Iterator[object]:
    """Large writes, their deletion, and somebody else's compaction."""
    member = scene.sound[pick % len(scene.sound)]
    call = functools.partial(member.client.call, timeout=TIMEOUT)
    with contextlib.suppress(OSError):
        for index in range(8):
            call("kv/put", key=encode(f"/junk/{index}"), value=encode(b"v" * 256 * KIB))
        revision = call("kv/deleterange", **prefix_range("/junk/"))["header"]["revision"]
        call("kv/compaction", revision=revision)
    yield member


@contextlib.contextmanager
def kill_runner(scene: Scene, pick: int) -> Iterator[object]:
    run = scene.runner(pick)
    run.process.kill()
    run.process.wait()
    scene.expire_lock_of_the_dead()
    yield f"pid {run.process.pid}"


@contextlib.contextmanager
def stop_runner(scene: Scene, pick: int) -> Iterator[object]:
    run = scene.runner(pick)
    run.signal(signal.SIGSTOP)
    yield f"pid {run.process.pid}"
    run.signal(signal.SIGCONT)


@contextlib.contextmanager
def signal_runner(scene: Scene, pick: int) -> Iterator[object]:
    """Half of the picks send a second signal as the fault ends."""
    run = scene.runner(pick)
    run.signal(signal.SIGTERM)
    yield f"pid {run.process.pid}"
    if pick % 2:
        run.signal(signal.SIGINT)


FAULTS: list[Callable[[Scene, int], ContextManager[object]]] = [
    kill_member, stop_member, stall_backup, elect, churn, kill_runner, stop_runner, signal_runner]
