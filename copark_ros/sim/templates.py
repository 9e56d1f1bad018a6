"""Kinds of car park, with their light, ground, furniture and traffic. They dress the generator's bare scenes."""

import math
import random
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import shapely

from copark_ros.core.geometry import Array, Pose, compose, rectangle, relative
from copark_ros.core.vehicle import SALOON
from copark_ros.planning.planner import Attempt, NoPathError, Search
from copark_ros.sim.generator import ROW_M
from copark_ros.sim.scene import Mover, Obstacle, Scene, edges_of

PERSON_M, DOOR_M = (0.4, 0.5), (1.0, 0.08)
WALKING_MPS, DARTING_MPS, DRIVING_MPS = (0.7, 1.6), (1.6, 2.6), (1.2, 2.5)
DOOR_MPS, DOOR_RAD, DOOR_OPEN_S, DOOR_GAP_M = 1.2, 1.1, 3.0, (0.8, 1.5)
TRIES, ELBOW_M, FURNITURE_ROOM_M = 30, 0.35, 1.5
GLANCE = Attempt(clearance_m=0.25, fineness=1.0, steps=300)  # a way down an aisle is soon found, if there is one


class Template(NamedTuple):
    gamma: tuple[float, float]
    friction: tuple[float, float]
    wet_share: float
    pillars: int
    cones: int
    tight: bool = False


TEMPLATES = {
    "underground": Template((0.4, 0.9), (0.5, 0.9), 0.0, 5, 1),
    "outdoor": Template((0.8, 1.2), (0.3, 1.1), 0.4, 0, 4),
    "narrow": Template((0.6, 1.0), (0.6, 1.0), 0.1, 2, 2, tight=True),
}


def door_pose(hinge: Pose, hand: float, since_s: float) -> Pose:
    """Of its middle. It swings out to the left if `hand` is 1, stays, and shuts. Training compiles this too."""
    open_rad = DOOR_MPS / DOOR_M[0] * since_s
    open_rad = max(0.0, min(open_rad, DOOR_RAD, 2 * DOOR_RAD + DOOR_MPS / DOOR_M[0] * DOOR_OPEN_S - open_rad))
    x, y, _ = compose((hinge[0], hinge[1], hinge[2] + hand * open_rad), (DOOR_M[0] / 2, 0.0, 0.0))
    return x, y, hinge[2] + hand * open_rad


def door(hinge: Pose, hand: float, at_s: float) -> Mover:
    swing_s = np.linspace(0, DOOR_RAD * DOOR_M[0] / DOOR_MPS, 5)
    times_s = [*swing_s, *(swing_s[-1] + DOOR_OPEN_S + swing_s)]
    return Mover(kind="door", size_m=DOOR_M, track=[(at_s + t, *door_pose(hinge, hand, t)) for t in times_s])


def _timed(points: Array, at_s: float, speed_mps: float) -> list[tuple[float, float, float, float]]:
    legs = np.diff(points[:, :2] @ (1, 1j))
    times_s, yaws = at_s + np.r_[0, np.abs(legs).cumsum()] / speed_mps, np.unwrap(np.angle(np.r_[legs, legs[-1]]))
    return list(map(tuple, np.column_stack([times_s, points[:, :2], yaws]).tolist()))


class _Lot:
    """A generated scene, in whose frame the aisle runs along x, on the start's side of the row."""

    def __init__(self, scene: Scene, rng: random.Random) -> None:
        self._scene, self._rng = scene, rng
        self._side = math.copysign(1, compose(scene.start, (scene.vehicle.hull[0], 0, 0))[1])
        self._car = shapely.Polygon(rectangle(scene.start, scene.vehicle.hull))
        self._things = shapely.GeometryCollection([shapely.Polygon(each.points) for each in scene.obstacles])

    def _aisle_end(self, way: float) -> tuple[float, float]:
        return way * (ROW_M + 3), self._side * self._rng.uniform(0.4, 5)

    def _person(self, points: list, at_s: float, speed_mps: float) -> Mover | None:
        clear = self._things.distance(shapely.LineString(points)) > ELBOW_M
        if not clear or self._car.distance(shapely.Point(points[0])) < 2:
            return None
        return Mover(size_m=PERSON_M, track=_timed(np.array(points), at_s, speed_mps))

    def walker(self) -> Mover | None:
        rng, way = self._rng, self._rng.choice([-1, 1])
        return self._person(
            [self._aisle_end(-way), self._aisle_end(way)], rng.uniform(0, 15), rng.uniform(*WALKING_MPS)
        )

    def darter(self) -> Mover | None:
        """Out from between the parked cars, and off down the aisle."""
        rng, x = self._rng, self._rng.choice([-1, 1]) * self._rng.uniform(3.2, 9)
        end = self._aisle_end(rng.choice([-1, 1]))
        points = [(x, -self._side * rng.uniform(1, 3)), (x + rng.uniform(-1, 1), end[1]), end]
        return self._person(points, rng.uniform(3, 20), rng.uniform(*DARTING_MPS))

    def door(self) -> Mover | None:
        """Of a neighbour that leaves room for it."""
        hull, doors = self._scene.vehicle.hull, []
        for car in (each for each in self._scene.obstacles if each.kind == "car"):
            for x0, y0, x1, y1 in edges_of(*car.outline):
                hinge = (x0 + x1) / 2, (y0 + y1) / 2, math.atan2(y1 - y0, x1 - x0)
                along, across, _ = relative(hinge, compose(self._scene.goal, (hull[0], 0, 0)))
                flank = math.hypot(x1 - x0, y1 - y0) > 3 and abs(along) < 3
                if flank and DOOR_GAP_M[0] < abs(across) - hull[2] < DOOR_GAP_M[1]:
                    doors.append(door(hinge, math.copysign(1, across), self._rng.uniform(8, 25)))
        return self._rng.choice(doors) if doors else None

    def car(self) -> Mover | None:
        """Down the aisle, round all that stands there at the start."""
        rng, scene, way = self._rng, self._scene, self._rng.choice([-1, 1])
        ends = [(*self._aisle_end(each), math.acos(way)) for each in (-way, way)]
        edges = np.concatenate([scene.edges(), edges_of(rectangle(scene.start, scene.vehicle.hull), closed=True)])
        if any(self._things.distance(shapely.Polygon(rectangle(each, SALOON.hull))) < ELBOW_M for each in ends):
            return None
        with suppress(NoPathError):
            path = Search(SALOON, ends[0], ends[1], np.pad(edges, ((0, 0), (0, 1))), [GLANCE]).advance(2 * GLANCE.steps)
            if path and all(length_m > 0 for _, length_m in path.arcs):
                middles = np.array([compose(each, (SALOON.hull[0], 0, 0)) for each in path.poses(1.0)])
                track = _timed(middles, rng.uniform(0, 10), rng.uniform(*DRIVING_MPS))
                return Mover(kind="car", size_m=(SALOON.length_m, SALOON.width_m), track=track)
        return None

    def furniture(self, kind: str, size_m: float, height_m: float) -> Obstacle | None:
        """At the aisle's edge, and well away from the slot."""
        rng = self._rng
        at = rng.choice([-1, 1]) * rng.uniform(6, ROW_M), -self._side * rng.uniform(-0.1, 0.4), 0.0
        corners = rectangle(at, (0, size_m / 2, size_m / 2))
        shape = shapely.Polygon(corners)
        if self._things.distance(shape) < 0.05 or self._car.distance(shape) < FURNITURE_ROOM_M:
            return None
        return Obstacle.model_validate({"kind": kind, "points": corners.tolist(), "height_m": height_m})


def with_traffic(scene: Scene, seed: str, kinds: list[str]) -> Scene:
    """One mover of each of these kinds, where there is room for it: walker, darter, door or car."""
    lot = _Lot(scene, random.Random(seed))
    tried = (next(filter(None, (getattr(lot, kind)() for _ in range(TRIES))), None) for kind in kinds)
    return scene.model_copy(update={"movers": list(filter(None, tried)), "time_limit_s": 120.0})


def dressed(scene: Scene, seed: str, template: Template) -> Scene:
    rng = random.Random(seed)
    lot, wet = _Lot(scene, rng), rng.random() < template.wet_share
    wanted = [("pillar", 0.55, 2.6)] * template.pillars + [("cone", 0.3, 0.7)] * rng.randint(0, template.cones)
    disturbances = {
        "gamma": round(rng.uniform(*template.gamma), 2),
        "friction": round(rng.uniform(*template.friction) * (0.7 if wet else 1), 2),
        **({"rain": rng.choice(["light", "light", "moderate"])} if wet else {}),
    }
    obstacles = [*scene.obstacles, *filter(None, (lot.furniture(*each) for each in wanted))]
    scene = scene.model_copy(update={"obstacles": obstacles, "disturbances": disturbances})
    return with_traffic(scene, seed, [kind for kind in ("walker", "darter", "door", "car") if rng.random() < 0.5])
