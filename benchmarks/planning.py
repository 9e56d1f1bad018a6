"""The planner beside OMPL's, in one run: Reeds-Shepp lengths, then scenes solved, time and gear changes.

    uv run --with ompl python benchmarks/planning.py SCENES... [--seconds 1]

OMPL gets the same compiled footprint check and clearance, at every 0.1 m. Its time runs until its first path, or the
limit. Its gear changes are counted after it has also simplified that path, which is not timed.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
from numba import njit
from ompl import base, geometric, util

from copark_ros.planning.footprint import Field, make_field, sweep
from copark_ros.planning.planner import LEAST_BORDER_M, NoPathError, load_kernels, plan_among
from copark_ros.planning.reeds_shepp import curves
from copark_ros.sim.scene import Scene, load_scenes

CLEARANCE_M, CHECK_M, TWITCH_M = 0.05, 0.1, 0.02
PEERS = ("RRTConnect", "BITstar", "BKPIECE1", "RRT")


def state(space, pose):
    made = space.allocState()
    made.setX(pose[0]), made.setY(pose[1]), made.setYaw(math.remainder(pose[2], math.tau))
    return made


def length_error_m() -> float:
    space, rng = base.ReedsSheppStateSpace(4.0), np.random.default_rng(0)
    pairs = rng.uniform(-1, 1, (20_000, 2, 3)) * (1, 1, math.pi)
    pairs[..., :2] *= rng.choice([1, 5, 20], (len(pairs), 1, 1))
    return max(
        abs(space.distance(state(space, a), state(space, b)) - np.abs(curves(a, b, 4.0)[0, :, 1]).sum())
        for a, b in pairs
    )


@njit
def is_clear(x, y, yaw, edges, tiles, pool, centre, half_length, half_width):
    """Plain arguments, which Numba takes fastest."""
    field = Field(edges, tiles, pool, (centre, half_length, half_width), 0.02, None, None)
    return sweep(field, (x, y, yaw), 0.0, 0.0)[2] >= 0


def gear_changes(poses: np.ndarray) -> int:
    dx, dy, _ = np.diff(poses, axis=0).T
    travel = dx * np.cos(poses[1:, 2]) + dy * np.sin(poses[1:, 2])
    legs = np.array([leg.sum() for leg in np.split(travel, np.flatnonzero(np.diff(travel > 0)) + 1)])
    return int(np.count_nonzero(np.diff(legs[np.abs(legs) > TWITCH_M] > 0)))


def ours(scene: Scene, seconds: float) -> tuple[float, float]:
    edges, began = scene.edges(), time.perf_counter()
    try:
        path = plan_among(scene.vehicle, scene.start, scene.goal, edges, [CLEARANCE_M])
    except NoPathError:
        return seconds, math.nan
    taken = time.perf_counter() - began
    return (taken, gear_changes(path.poses(0.02))) if taken < seconds else (seconds, math.nan)


def theirs(name: str, scene: Scene, seconds: float) -> tuple[float, float]:
    hull, space, bounds = (
        scene.vehicle.hull,
        base.ReedsSheppStateSpace(1 / scene.vehicle.lock_bend),
        base.RealVectorBounds(2),
    )
    for axis in (0, 1):
        bounds.setLow(axis, min(scene.start[axis], scene.goal[axis]) - LEAST_BORDER_M)
        bounds.setHigh(axis, max(scene.start[axis], scene.goal[axis]) + LEAST_BORDER_M)
    space.setBounds(bounds)
    field = make_field(np.pad(scene.edges(), ((0, 0), (0, 1))), hull, CLEARANCE_M, scene.start, scene.goal)
    setup, fixed = geometric.SimpleSetup(space), (*field[:3], *hull)
    is_clear(0.0, 0.0, 0.0, *fixed)
    setup.setStateValidityChecker(lambda s: is_clear(s.getX(), s.getY(), s.getYaw(), *fixed))
    information = setup.getSpaceInformation()
    information.setStateValidityCheckingResolution(CHECK_M / space.getMaximumExtent())
    setup.setStartAndGoalStates(state(space, scene.start), state(space, scene.goal), 0.01)
    objective = base.PathLengthOptimizationObjective(information)
    objective.setCostThreshold(base.Cost(1e9))
    setup.setOptimizationObjective(objective)
    setup.setPlanner(getattr(geometric, name)(information))
    setup.setup()
    began = time.perf_counter()
    setup.solve(seconds)
    taken = time.perf_counter() - began
    if not setup.haveExactSolutionPath():
        return seconds, math.nan
    setup.simplifySolution(0.1)
    path = setup.getSolutionPath()
    path.interpolate(int(path.length() / 0.02) + 2)
    states = map(path.getState, range(path.getStateCount()))
    return taken, gear_changes(np.array([(s.getX(), s.getY(), s.getYaw()) for s in states]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each scene")
    parser.add_argument("--peers", nargs="+", default=PEERS, help="names of OMPL's planners")
    args = parser.parse_args()
    util.setLogLevel(util.LogLevel.LOG_NONE)
    load_kernels()
    print(f"20,000 Reeds-Shepp lengths differ from OMPL's by at most {length_error_m():.1e} m")
    scenes = [scene.seen_from(scene.start) for folder in args.scenes for scene in load_scenes(folder).values()]
    own = np.array([ours(scene, args.seconds) for scene in scenes])
    print(
        f"CoPark: solved {np.isfinite(own[:, 1]).sum()} of {len(scenes)}, median {1000 * np.median(own[:, 0]):.1f} ms"
    )
    for name in args.peers:
        peer = np.array([theirs(name, scene, args.seconds) for scene in scenes])
        both = np.isfinite(own[:, 1] + peer[:, 1])
        print(
            f"{name}: solved {np.isfinite(peer[:, 1]).sum()}, median {1000 * np.median(peer[:, 0]):.1f} ms. "
            f"On the {both.sum()} that both solved: {np.median(peer[both, 0] / own[both, 0]):.1f} times as long at "
            f"the median, and {peer[both, 1].mean():.2f} gear changes against {own[both, 1].mean():.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
