"""How often the car is still moving when someone who walks straight at it arrives.

    python benchmarks/walkers.py RUNS [DISTURBANCE...]

Each generated scene is driven twice: first to learn where the car will be, then with a person timed to meet it there.
"""

import math
import sys
from contextlib import suppress
from itertools import count, islice

import numpy as np

from copark_ros.core.geometry import Pose, compose
from copark_ros.core.messages import Mail
from copark_ros.core.settings import PolicySettings
from copark_ros.harness.run import MOVING_MPS, Conditions, run_scene
from copark_ros.sim import dynamics
from copark_ros.sim.car import SimulatedCar
from copark_ros.sim.disturbances import parse_disturbances
from copark_ros.sim.generator import generate
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.scene import Mover, Scene
from copark_ros.stack.lockstep import LockStep

SCENES_SEED, SIZE_M = 779, (0.4, 0.5)
MEETING_S, WALK_MPS, IN_SIGHT_S, AFTER_S = (6.0, 10.0), (0.7, 1.9), 3.5, 1.5
DRIVING_MPS = 0.4
FAR_OFF = Mover(size_m=SIZE_M, track=[(0, 500, 500, 0)])  # so that both drives draw the same looks


class OverError(Exception):
    """Ends a drive."""


def drive(scene: Scene, conditions: Conditions, seconds: float) -> tuple[Pose, float, float]:
    """The car's last pose and speed, and its highest speed while it touched the person."""
    seen = [scene.start, 0.0, 0.0]

    def watch(time_s: float, car: SimulatedCar, _: Mail) -> None:
        seen[:2] = car.pose, float(car.state[dynamics.SPEED])
        if clearance_at(np.concatenate(car.mover_edges()), car.pose, scene.vehicle.hull, 1.0) <= 0:
            seen[2] = max(seen[2], abs(seen[1]))
        if time_s > seconds:
            raise OverError

    with suppress(OverError):
        run_scene(scene, LockStep(conditions.settings(scene)), conditions, watch)
    return tuple(seen)


def meeting_mps(number: int, conditions: Conditions) -> float | None:
    """None if the car is hardly moving at the drawn time, or if no clear walk leads to its leading bumper."""
    rng, scene = np.random.default_rng(number), generate(SCENES_SEED, number)
    scene, at_s = scene.seen_from(scene.start).model_copy(update={"movers": [FAR_OFF]}), rng.uniform(*MEETING_S)
    (pose, speed_mps, _), (centre, half_length, half_width) = drive(scene, conditions, at_s), scene.vehicle.hull
    for _ in range(30 * (abs(speed_mps) > DRIVING_MPS)):
        bumper, bearing = centre + math.copysign(half_length, speed_mps), math.pi * (speed_mps < 0)
        place = compose(pose, (bumper, rng.uniform(-1, 1) * half_width, bearing + rng.triangular(-1.6, 0, 1.6)))
        walk_mps = rng.uniform(*WALK_MPS)
        way = (compose(place, (along, 0, 0)) for along in np.arange(-0.5, walk_mps * IN_SIGHT_S, 0.25))
        if all(clearance_at(scene.edges(), each, (0, 0.3, 0.3), 1.0) > 0.1 for each in way):
            track = [(t, *compose(place, (walk_mps * (at_s - t), 0, math.pi))) for t in (0, at_s + 2 * AFTER_S)]
            met = scene.model_copy(update={"movers": [Mover(size_m=SIZE_M, track=track)]})
            return drive(met, conditions, at_s + AFTER_S)[2]
    return None


def main(runs: str, *disturbances: str) -> None:
    conditions = Conditions(0, parse_disturbances(disturbances), policy=PolicySettings(name="copark"))
    met = (meeting_mps(number, conditions) for number in count())
    speeds = sorted(islice((each for each in met if each is not None), int(runs)))
    touched = [f"{each:.2f}" for each in speeds if each > MOVING_MPS]
    print(f"{len(touched)} of {len(speeds)} reached a moving car" + f", at {', '.join(touched)} m/s" * bool(touched))


if __name__ == "__main__":
    main(*sys.argv[1:])
