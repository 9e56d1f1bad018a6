"""Car parks for learning what a slot looks like: a row to each side of an aisle along the x axis."""

import math
import random

import numpy as np

from copark_ros.core.geometry import Array, Pose, compose, rectangle
from copark_ros.core.vehicle import SALOON
from copark_ros.sim.scene import Obstacle, Scene

ROW_M = 13.0


def _box(kind: str, pose: Pose, length: float, width: float, height: float) -> Obstacle:
    corners = rectangle(pose, (0, length / 2, width / 2)).tolist()
    return Obstacle.model_validate({"kind": kind, "points": corners, "height_m": height})


def _occupant(rng: random.Random, slot: Array, yaw: float, taken_share: float) -> list[Obstacle]:
    x, y = slot.mean(axis=0)
    if rng.random() < taken_share:
        pose = compose((x, y, yaw), (rng.uniform(-0.4, 0.4), rng.uniform(-0.2, 0.2), rng.gauss(0, 0.03)))
        return [_box("car", pose, rng.uniform(3.7, 5), rng.uniform(1.6, 1.95), rng.uniform(1.3, 2))]
    if rng.random() < 0.08:
        pose, size = compose((x, y, yaw), (rng.uniform(-2, 2), rng.uniform(-0.6, 0.6), 0.0)), rng.uniform(0.25, 0.5)
        return [_box(rng.choice(["cone", "unknown"]), pose, size, size, rng.uniform(0.4, 1.7))]
    return []


def _row(rng: random.Random, entrance_y: float) -> tuple[list[Array], list[Obstacle]]:
    """On the side of rising y."""
    kind = rng.choices(["bay", "parallel", "slanted", "staggered"], [9, 7, 2, 1.5])[0]
    width, depth, angle = rng.uniform(2.2, 3.1), rng.uniform(4.7, 5.9), math.pi / 2
    if kind == "parallel":
        width, depth = rng.uniform(5.1, 7.4), rng.uniform(1.9, 2.8)
    elif kind != "bay":
        angle += rng.choice([-1, 1]) * math.radians(rng.uniform(15, 55))
    inward, pitch = np.array([math.cos(angle), math.sin(angle)]), width / math.sin(angle)
    entrance = np.array([pitch, 0]) - (kind == "staggered") * pitch * math.cos(angle) * inward
    taken_share, break_share, pillars = rng.choice([0, 0.2, 0.5, 0.8]), rng.choice([0, 0.15, 0.35]), rng.random() < 0.6
    slots, obstacles, x = list[Array](), list[Obstacle](), -ROW_M + rng.uniform(0, 3)
    while x < ROW_M - pitch:
        first = np.array([x, entrance_y + max(0, -entrance[1])])
        slots.append(first + np.array([(0, 0), entrance, entrance + depth * inward, depth * inward]))
        obstacles += _occupant(rng, slots[-1], 0.0 if kind == "parallel" else angle, taken_share)
        x += pitch
        if rng.random() < break_share:
            gap = rng.uniform(0.6, 1.6) if rng.random() < 0.8 else rng.uniform(8.5, 12)
            if pillars:
                at = x + gap / 2, entrance_y + rng.uniform(0.3, 1.5), 0.0
                obstacles.append(_box("pillar", at, min(0.8, gap - 0.2), rng.uniform(0.4, 0.8), 2.6))
            x += gap
    if rng.random() < 0.7:
        kind, height = rng.choice([("kerb", 0.13), ("kerb", 0.13), ("wall", 0.8), ("wall", 2.5)])
        at = 0.0, slots[0][:, 1].max() + rng.uniform(0.2, 0.8), 0.0
        obstacles.append(_box(kind, at, 2 * ROW_M + 6, rng.uniform(0.15, 0.35), height))
    return slots, obstacles


def car_park(seed: str) -> Scene:
    """The start and the goal are both in the middle of the aisle."""
    rng = random.Random(seed)
    half_aisle, slots, obstacles = rng.uniform(1.6, 3.3), list[list](), list[Obstacle]()
    for side in (1, -1):
        row, things = _row(rng, half_aisle)
        if side < 0 and rng.random() < 0.45:
            row = []
            kerb = _box("kerb", (0, half_aisle + 0.2, 0), 2 * ROW_M + 6, rng.uniform(0.12, 0.3), 0.13)
            things = rng.choice([things, [kerb], [kerb], []])
        slots += [(side * slot).tolist() for slot in row]
        obstacles += [each.model_copy(update={"points": (side * np.array(each.points)).tolist()}) for each in things]
    return Scene(name=seed, vehicle=SALOON, start=(0, 0, 0), goal=(0, 0, 0), obstacles=obstacles, slots=slots)
