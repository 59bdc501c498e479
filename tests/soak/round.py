"""One round: runners start together, faults strike and heal, and the runners end."""

import contextlib
import random
import time

from harness import DEFRAG_BIN, Cluster, Run, Tool, wait_for
from soak.faults import FAULTS, Scene

SWEEP = ("run", "--all", "--verbose", "--wait=10s", "--wait-between-defrags=0")
BAD_USAGE = 2


def start_runners(cluster: Cluster, tool: Tool, draw: random.Random) -> None:
    for _ in range(draw.randint(2, 3)):
        transport = draw.choice(("gateway", "grpc"))
        command = [DEFRAG_BIN, *SWEEP, f"--transport={transport}", *cluster.flags]
        tool.runs.append(Run(command, tool.env))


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


def play(cluster: Cluster, tool: Tool, draw: random.Random) -> str:
    """Fails if a runner crashes or hangs, or a member does not come back."""
    start_runners(cluster, tool, draw)
    scene = Scene(cluster, tool.runs)
    story = strike(scene, draw)
    await_rest(scene)
    return f"{', '.join(story)}; exits {[run.code for run in tool.runs]}"
