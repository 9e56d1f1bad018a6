"""Seeded parking scenes. A row of slots opens onto y = 0, the aisle lies above it, and the target is at x = 0."""

import math
import random

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, compose, rectangle
from copark_ros.core.vehicle import SALOON, Vehicle
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.scene import Obstacle, Scene

KINDS = ("bay", "parallel", "angled")
ROW_M = 15.0
GOAL_CLEARANCE_M, TIGHT_GOAL_CLEARANCE_M, START_CLEARANCE_M = 0.2, 0.13, 0.3


def random_vehicle(rng: random.Random) -> Vehicle:
    size = rng.random()
    return Vehicle(
        wheelbase_m=2.3 + 0.9 * size + rng.uniform(-0.1, 0.1),
        front_overhang_m=0.7 + 0.3 * size + rng.uniform(-0.1, 0.1),
        rear_overhang_m=0.55 + 0.55 * size + rng.uniform(-0.1, 0.15),
        width_m=1.62 + 0.42 * size + rng.uniform(-0.06, 0.06),
        max_steer_rad=rng.uniform(0.54, 0.72),
    )


class _Lot:
    """Collects one scene's obstacles and paint."""

    def __init__(self, rng: random.Random, vehicle: Vehicle, tight: bool) -> None:
        self.rng, self.vehicle, self.tight = rng, vehicle, tight
        self.obstacles: list[tuple[str, Array, float]] = []
        self.slots: list[Array] = []
        # Aisles are built for the cars that use them.
        self.scale = max(0.85, vehicle.length_m / 4.7, (vehicle.length_m + 1 / vehicle.lock_bend) / 8.62)

    def box(self, kind: str, pose: Pose, length: float, width: float, height: float) -> None:
        self.obstacles.append((kind, rectangle(pose, (0, length / 2, width / 2)), height))

    def car(self, pose: Pose, length: float, jitter: float = 0.12) -> None:
        rng = self.rng
        pose = compose(pose, (rng.uniform(-jitter, jitter), rng.uniform(-jitter, jitter), rng.gauss(0, jitter / 7)))
        self.box("car", pose, length, self.vehicle.width_m + rng.uniform(-0.22, 0.06), rng.uniform(1.3, 2.0))

    def border(self, y: float, outward: int, kerb_share: float) -> None:
        rng = self.rng
        kerb = rng.random() < kerb_share
        thickness = rng.uniform(0.15, 0.45)
        kind, height = ("kerb", rng.uniform(0.1, 0.2)) if kerb else ("wall", rng.choice([0.6, 1.2, 2.5, 2.5, 3.0]))
        self.box(kind, (0, y + outward * thickness / 2, 0), 2 * ROW_M + 10, thickness, height)

    def furniture(self, x: float, y: float) -> None:
        rng = self.rng
        kind = rng.choice(["pillar", "pillar", "cone", "cone", "unknown"])
        if kind == "pillar":
            self.box(kind, (x, y, 0), rng.uniform(0.3, 0.8), rng.uniform(0.3, 0.8), rng.uniform(2.2, 3))
        else:
            size = rng.uniform(0.22, 0.42) if kind == "cone" else rng.choice([0.05, 0.1, 0.2, 0.4, 0.6])
            self.box(kind, (x, y, rng.uniform(0, 1.6)), size, size, rng.uniform(0.45, 0.9 if kind == "cone" else 1.9))

    def bays(self, angle: float) -> Pose:
        """A row whose slots point into it at `angle` from the x axis. Returns the target slot's centre."""
        rng, car = self.rng, self.vehicle
        width = car.width_m + (rng.uniform(0.25, 0.55) if self.tight else rng.uniform(0.5, 1.1))
        depth = car.length_m + rng.uniform(0.4, 0.9)
        pitch, span = width / math.sin(angle), depth * math.sin(angle) + width * math.cos(angle)
        taken = rng.choice([0.5, 0.8, 0.95])
        for n in range(-rng.randint(2, 4), rng.randint(2, 4) + 1):
            centre = (n * pitch, -span / 2, -angle)
            self.slots.append(np.roll(rectangle(centre, (0, depth / 2, width / 2)), 1, axis=0))
            if n and rng.random() < taken:
                self.car(centre, car.length_m + rng.uniform(-0.6, 0.25))
            elif n and rng.random() < 0.4:
                x, y, _ = compose(centre, (rng.uniform(0.2, 1) - depth / 2, rng.uniform(-1, 1) * (width / 2 - 0.3), 0))
                self.furniture(x, y)
        if rng.random() < 0.9:
            self.border(-span - rng.uniform(0, 0.5), -1, 0.2)
        return 0.0, -span / 2, -angle

    def kerbside(self) -> Pose:
        rng, car = self.rng, self.vehicle
        spare = rng.uniform(0.65, 1.3) if self.tight else 1.2 + 1.7 * rng.random() ** 1.4
        gap, side = car.length_m + spare * max(1.0, self.scale), rng.uniform(0.18 if self.tight else 0.22, 0.5)
        width = car.width_m + 2 * side
        for way in (-1, 1):
            x = gap / 2
            while x < ROW_M - 3:
                length = rng.uniform(3.9, 5.1)
                if rng.random() < 0.92:
                    self.car((way * (x + length / 2), -width / 2 + rng.uniform(-0.15, 0.15), 0), length, 0.04)
                elif rng.random() < 0.6:
                    self.furniture(way * (x + 0.4), -rng.uniform(0.3, width - 0.3))
                x += length + rng.uniform(0.5, 1.8)
        if rng.random() < 0.95:
            self.border(-width, -1, 0.8)
        x = rng.uniform(-0.1, 0.1) * (spare - 0.7)
        self.slots.append(rectangle((x, -width / 2, math.pi), (0, gap / 2 - abs(x), width / 2)))
        return x, -width / 2, 0.0

    def far_side(self, aisle: float) -> None:
        rng, style = self.rng, self.rng.random()
        if style < 0.4:
            self.border(aisle, 1, 0.25)
        elif style < 0.95:
            across = style < 0.85
            for x in np.arange(rng.uniform(0, 2.6) - ROW_M, ROW_M, rng.uniform(2.5, 2.9) if across else 6.0):
                length = rng.uniform(4.1, 5.0)
                if rng.random() < 0.85:
                    self.car((x, aisle + length / 2 + 0.1, math.pi / 2) if across else (x, aisle + 1.1, 0), length)
        for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
            if rng.random() < 0.6:
                self.furniture(rng.uniform(-10, 10), aisle - rng.uniform(-0.2, 0.5))
            else:
                self.furniture(rng.choice([-1, 1]) * rng.uniform(3.5, 11), rng.uniform(-0.5, 0.1))


def _rear_axle(centre: Pose, hull: Hull) -> Pose:
    return compose(centre, (-hull[0], 0, 0))


def _draft(rng: random.Random, name: str, kind: str, vehicle: Vehicle, tight: bool) -> Scene:
    lot = _Lot(rng, vehicle, tight)
    heading = 0.0
    if kind == "parallel":
        slot, aisle = lot.kerbside(), rng.uniform(3.3, 6.5)
    else:
        angle = math.pi / 2 if kind == "bay" else math.radians(rng.uniform(35, 75))
        slot = lot.bays(angle)
        aisle = rng.uniform(5.3, 8.0) if kind == "bay" else rng.uniform(2.6 + 1.8 * angle, 7.0)
        backing_in = rng.random() < (0.65 if kind == "bay" else 0.3)
        if backing_in:
            slot, heading = compose(slot, (0, 0, math.pi)), math.pi
        if rng.random() < (0.5 if kind == "bay" else 0.15 * (aisle > 6)):
            heading += math.pi
    aisle *= lot.scale * (rng.uniform(0.85, 0.95) if tight else 1)
    lot.far_side(aisle)
    stretch = [-10.0, 10.0]
    if tight and kind == "bay" and rng.random() < 0.5:  # a dead end, perhaps right beside the slot
        end = rng.randrange(2)
        stretch[end] = (2 * end - 1) * (vehicle.width_m / 2 + 0.45 + 6 * rng.random() ** 2)
        lot.box("wall", (stretch[end], aisle / 2, 0), 0.3, aisle + 12, 2.5)

    edge = vehicle.width_m / 2 + 0.1
    middle = (rng.uniform(*stretch), rng.uniform(edge, aisle - edge), heading + rng.gauss(0, 0.12))
    flip = rng.choice([-1, 1])
    start, goal = (_rear_axle((x, flip * y, flip * yaw), vehicle.hull) for x, y, yaw in (middle, slot))
    return Scene(
        name=name,
        vehicle=vehicle,
        start=start,
        goal=goal,
        obstacles=[
            Obstacle.model_validate({"kind": what, "points": (corners * (1, flip)).tolist(), "height_m": height})
            for what, corners, height in lot.obstacles
        ],
        slots=[(corners * (1, flip)).tolist() for corners in lot.slots],
    )


def generate(seed: int | str, index: int, kind: str = "", fleet: bool = False, tight: bool = False) -> Scene:
    """Scene `index` of a set. Kinds take turns unless one is named; a fleet has a new vehicle in each scene.

    Training uses text seeds, which `copark scenes` cannot be given, so no scene that it writes was trained on.
    """
    rng = random.Random(f"{seed}/{index}")
    kind = kind or KINDS[index % len(KINDS)]
    vehicle = random_vehicle(rng) if fleet else SALOON
    while True:
        scene = _draft(rng, f"{kind}-{index:03d}", kind, vehicle, tight)
        edges = scene.edges()
        at_goal, at_start = (clearance_at(edges, pose, vehicle.hull, 1.0) for pose in (scene.goal, scene.start))
        if at_goal >= (TIGHT_GOAL_CLEARANCE_M if tight else GOAL_CLEARANCE_M) and at_start >= START_CLEARANCE_M:
            return scene
