"""One round: runners start together, faults strike and heal, and the runners end."""

import contextlib
import random
import time

from harness import DEFRAG_BIN, Cluster, Member, Run, Tool, fill_until_nospace, wait_for
from soak.faults import FAULTS, Scene

SWEEP = ("run", "--all", "--verbose", "--wait=10s", "--wait-between-defrags=0")
GUARD = ("run", "--watch", "--compaction", "--verbose", "--probe-interval=200ms", "--wait=3s")
BAD_USAGE = 2


def start_runners(cluster: Cluster, tool: Tool, draw: random.Random) -> None:
    for _ in range(draw.randint(2, 3)):
        transport = draw.choice(("gateway", "grpc"))
        command = [DEFRAG_BIN, *SWEEP, f"--transport={transport}", *cluster.flags]
        tool.runs.append(Run(command, tool.env))


def start_on(member: Member, tool: Tool, command: tuple[str, ...]) -> Run:
    return tool.start(*command, "--local", f"--endpoints={member.url}")


def await_a_pause(cluster: Cluster, patience: float) -> None:
    """Pauses are short, so a fault at a random moment would seldom meet one."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline and not any(member.frozen for member in cluster):
        time.sleep(0.002)


def strike(scene: Scene, draw: random.Random) -> list[str]:
    """Two faults at most, so that one member of three stays sound. Returns what was done."""
    story = []
    with contextlib.ExitStack() as faults:
        for fault in draw.choices(FAULTS, k=draw.randint(1, 2)):
            if draw.random() < 0.6:
                await_a_pause(scene.cluster, 1)
            else:
                time.sleep(draw.uniform(0, 0.5))
            victim = faults.enter_context(fault(scene, draw.randrange(1 << 16)))
            story.append(f"{fault.__name__} {victim}")
        time.sleep(draw.uniform(0.1, 2))
    scene.impaired.clear()
    return story


def await_rest(scene: Scene) -> None:
    def runners_ended() -> bool:
        ended = all(run.code is not None for run in scene.runs)
        scene.expire_lock_of_the_dead()
        return ended

    wait_for(runners_ended, "the runners to end", timeout=120)
    for member in scene.cluster:
        member.wait_until_ready()
    for run in scene.runs:
        run.check_sanity()
        assert run.code != BAD_USAGE, f"a runner refused its flags:\n{run}"


def play_rescue(cluster: Cluster, tool: Tool, draw: random.Random) -> str:
    """Guards end NOSPACE. One starts about when the others give up on it, or never."""
    fill_until_nospace(cluster, history=True)
    late, *punctual = draw.sample(cluster.members, len(cluster.members))
    guards = {member: start_on(member, tool, GUARD) for member in punctual}
    if draw.random() < 0.7:
        time.sleep(draw.uniform(2, 5))
        guards[late] = start_on(late, tool, GUARD)
    await_a_pause(cluster, 6)
    scene = Scene(cluster, tool.runs)
    story = strike(scene, draw)

    def writable() -> bool:
        for member, guard in guards.items():
            if guard.code is not None:
                guards[member] = start_on(member, tool, GUARD)
        return not cluster.client.alarms()

    wait_for(writable, "the guards to end NOSPACE", timeout=240, ignoring=(OSError,))
    for guard in guards.values():
        guard.process.terminate()
    await_rest(scene)
    return f"guards on {list(guards)}, {', '.join(story)}"


def play(cluster: Cluster, tool: Tool, draw: random.Random) -> str:
    """Fails if a runner crashes or hangs, or a member does not come back."""
    if draw.random() < 0.25:
        for member in cluster:
            start_on(member, tool, SWEEP)
    else:
        start_runners(cluster, tool, draw)
    scene = Scene(cluster, tool.runs)
    story = strike(scene, draw)
    await_rest(scene)
    return f"{', '.join(story)}; exits {[run.code for run in tool.runs]}"
