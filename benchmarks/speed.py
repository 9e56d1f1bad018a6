"""The manual's table of speeds, with the peer that can run here measured in the same run.

    uv run --with highway-env python benchmarks/speed.py

Everything runs on one core. Run it on an idle machine, and twice, so that Numba has compiled.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium
import latency
import numpy as np

from copark_ros.harness.evaluate import evaluate
from copark_ros.harness.run import Conditions
from copark_ros.sim.generator import generate

SECONDS, CARS, SCENES = 5.0, 1024, 6


def a_second(step: Callable[[], object]) -> float:
    step()
    began, steps = time.perf_counter(), 0
    while (took_s := time.perf_counter() - began) < SECONDS:
        step()
        steps += 1
    return steps / took_s


def environments() -> str:
    """Both take random actions, and restart their episodes."""
    ours, theirs = (
        gymnasium.make_vec("copark_ros.training.gym_env:CoPark-v0", CARS),
        gymnasium.make("highway_env:parking-v0"),
    )
    ours.reset(seed=0)
    theirs.reset(seed=0)
    rng = np.random.default_rng(0)
    own = CARS * a_second(lambda: ours.step(rng.uniform(-1, 1, (CARS, 2))))
    peer = a_second(lambda: any(theirs.step(rng.uniform(-1, 1, 2))[2:4]) and theirs.reset())
    return f"{own:,.0f} steps a second; `highway-env`'s parking task {peer:,.0f}; {own / peer:,.0f} times as many"


def evaluation() -> str:
    scenes, began = {str(n): generate("speed", n) for n in range(SCENES)}, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        driven_s = sum(each.duration_s for each in evaluate(scenes, Path(folder), Conditions(), 1).scores.values())
    return f"{driven_s / (time.perf_counter() - began):.1f} times real time, with start-up"


def help_text() -> str:
    command = [Path(sys.executable).with_name("copark"), "--help"]
    return f"{1 / a_second(lambda: subprocess.run(command, capture_output=True, check=True)):.2f} s"


def main() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Measure | Figure |\n|---|---|")
    for title, measure in {
        "Four 1280x720 frames to a command": latency.measured,
        "The training environment": environments,
        "`copark eval` with cameras": evaluation,
        "`copark --help`": help_text,
    }.items():
        print(f"| {title} | {measure()} |", flush=True)


if __name__ == "__main__":
    main()
