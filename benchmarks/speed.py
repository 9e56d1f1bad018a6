"""The manual's table of speeds, with the peers measured in the same run. It takes about half an hour.

    uv run --extra train --with highway-env --with stable-baselines3 python benchmarks/speed.py

All but the graph runs on one core. Run it on an idle machine, after `copark demo`, so that Numba has compiled.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import graph_timing
import gymnasium
import latency
import numpy as np
import scaling

from copark_ros.harness.evaluate import evaluate
from copark_ros.harness.run import Conditions
from copark_ros.sim.generator import generate

SECONDS, CARS, SCENES, GRAPH_MINUTES = 5.0, 1024, 6, 1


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
    print("| Measure | Figure |\n|---|---|")
    for title, figure in graph_timing.measured(GRAPH_MINUTES).items():
        print(f"| {title} | {figure} |", flush=True)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for title, measure in {
        "Four 1280x720 frames to a command": latency.measured,
        "The training environment": environments,
        "`copark eval` with cameras": evaluation,
        "`copark --help`": help_text,
        "Times as long, for ten times the input": scaling.measured,
        "Learning to park": lambda: importlib.import_module("learners").measured(),  # no worker should load PyTorch
    }.items():
        print(f"| {title} | {measure()} |", flush=True)


if __name__ == "__main__":
    main()
