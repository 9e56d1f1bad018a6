"""A tracked slot, and how a car stands in it."""

import math
from enum import IntEnum
from typing import NamedTuple

from copark_ros.core.geometry import Hull, Pose, compose, relative
from copark_ros.core.messages import Slots

SQUARE_RAD = math.radians(20)
OVERLAP_M = 0.45


class Use(IntEnum):
    UNSURE = 0
    FREE = 1
    TAKEN = 2


class Place(NamedTuple):
    """A row of `Slots`: a rectangle in odom. It may point either way."""

    x_m: float
    y_m: float
    yaw_rad: float
    half_length_m: float
    half_width_m: float
    parallel: float
    marked: float  # by paint or, at the goal, by a kerb and two cars; otherwise it is only a gap
    use: float = Use.UNSURE

    @property
    def pose(self) -> Pose:
        return self.x_m, self.y_m, self.yaw_rad

    @property
    def hull(self) -> Hull:
        return 0.0, self.half_length_m, self.half_width_m

    def holds(self, pose: Pose, beyond_m: tuple[float, float] = (0.0, 0.0)) -> bool:
        x, y, _ = relative(self.pose, pose)
        return abs(x) < self.half_length_m + beyond_m[0] and abs(y) < self.half_width_m + beyond_m[1]

    def overlaps(self, other: "Place") -> bool:
        """By more than neighbours' lines do."""
        return all(a.holds(b.pose, b.reach_along(a, -OVERLAP_M)) for a, b in ((self, other), (other, self)))

    def reach_along(self, other: "Place", plus_m: float = 0.0) -> tuple[float, float]:
        """From its middle, along each of the other's axes."""
        cos, sin = (abs(of(self.yaw_rad - other.yaw_rad)) for of in (math.cos, math.sin))
        length_m, width_m = self.half_length_m, self.half_width_m
        return cos * length_m + sin * width_m + plus_m, sin * length_m + cos * width_m + plus_m

    def facing(self, yaw_rad: float) -> Pose:
        """Its middle, pointing the nearer way."""
        return compose(self.pose, (0.0, 0.0, math.pi * (math.cos(yaw_rad - self.yaw_rad) < 0)))

    def for_passing(self, car: Pose) -> Pose:
        """A car backs into a square bay, and otherwise keeps to its direction of travel."""
        square = not self.parallel and abs(math.cos(car[2] - self.yaw_rad)) < SQUARE_RAD
        return self.facing(car[2] - math.copysign(math.pi / 2, relative(car, self.pose)[1]) if square else car[2])


def places_of(slots: Slots) -> list[Place]:
    return [Place(*row) for row in slots.rows.tolist()]
