"""How much longer ten times the input takes. Ten is linear.

python benchmarks/scaling.py
"""

import io
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
from std_msgs.msg import Header

import replay
from copark_ros.cli.main import main as copark
from copark_ros.core import topics
from copark_ros.core.messages import SECOND, Motion, Scan
from copark_ros.core.settings import PolicySettings
from copark_ros.core.vehicle import SALOON
from copark_ros.harness.run import Conditions
from copark_ros.ros.point_clouds import sweep_points, table
from copark_ros.sensing.mapping import Mapping
from copark_ros.sim.scene import Obstacle, Scene

LOT = Scene(vehicle=SALOON, start=(0, 0, 0), goal=(1, 0, 0), obstacles=[])

Job = Callable[[], object]


def command(name: str, folder: Path, obstacles: int, scenes: int) -> Job:
    places = np.random.default_rng(0).uniform((-20, 3), (20, 20), (obstacles, 2)).tolist()
    scene = LOT.model_copy(update={"obstacles": [Obstacle(points=[each]) for each in places]})
    for n in range(scenes):
        (folder / f"{n}.json").write_text(scene.model_dump_json())
    return partial(copark, [name, str(folder), "--out", str(folder / "out"), *["--jobs", "1"] * (name == "eval")])


def sweeps(_: Path, count: int) -> Job:
    """From the driver's message to the grid, in a round room."""
    mapping, rng = Mapping(Conditions(policy=PolicySettings(sensors="lidar")).settings(LOT)), np.random.default_rng(0)
    bearings = np.linspace(-np.pi, np.pi, count)
    cloud = np.column_stack([8 * np.cos(bearings), 8 * np.sin(bearings), rng.uniform(-0.5, 1, count)])
    message, silence = table(Header(), ("x", "y", "z"), cloud.astype(np.float32)), {topics.RANGES: []}

    def job() -> None:
        for now_ns in range(SECOND, 3 * SECOND, SECOND // 10):
            scans = [Scan(now_ns, n, sweep_points(message, now_ns)) for n in range(2)]
            mapping.step(now_ns, silence | {topics.SCANS: scans, topics.MOTION: [Motion(now_ns)]})

    return job


def bag(folder: Path, seconds: int) -> Job:
    return partial(copark, ["replay", str(replay.shuttle(folder / "bag", seconds)), "--out", str(folder / "out")])


CASES: dict[str, tuple[int, Callable[[Path, int], Job]]] = {
    "obstacles in `eval`": (400, lambda folder, n: command("eval", folder, n, 1)),
    "obstacles in `plan`": (400, lambda folder, n: command("plan", folder, n, 5)),
    "scenes in `eval`": (1, lambda folder, n: command("eval", folder, 10, n)),
    "scenes in `plan`": (100, lambda folder, n: command("plan", folder, 10, n)),
    "points in a sweep": (40_000, sweeps),
    "seconds of bag": (6, bag),
}


def seconds(prepare: Callable[[Path, int], Job], size: int) -> float:
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        job, began = prepare(Path(folder), size), time.perf_counter()
        if job():
            raise SystemExit("a command failed")
        return time.perf_counter() - began


def measured() -> str:
    parts = []
    for name, (size, prepare) in CASES.items():
        _, small_s, large_s = (seconds(prepare, each) for each in (size, size, 10 * size))  # the first warms up
        parts.append(f"{10 * size:,} {name} {large_s / small_s:.1f}")
    return "; ".join(parts)


if __name__ == "__main__":
    print(measured())
