"""Steers past unsure points beside the body. The driver is shown few of them, so it would keep turning into them."""

import math
from collections import deque

import numpy as np

from copark_ros.control.sweep import MOST_MARGIN_M
from copark_ros.core.geometry import Array, along_arc, inverse, outside_m, transform
from copark_ros.core.messages import MILLISECOND
from copark_ros.core.vehicle import Vehicle
from copark_ros.policy.pilot import Situation, Wish

STEP_M, AHEAD_M = 0.05, 0.2
UNSURE_M, BESIDE_M = 0.2, MOST_MARGIN_M + 0.03
KEPT_NS = 1500 * MILLISECOND  # they flicker, and each time that one surprises the shield costs a pause
WARY_MPS = 0.2  # the shield lets the car pass a point inside its margin at this speed
SHARES_OF_LOCK = np.linspace(-1, 1, 16)  # dead ahead is left out: the wheel's play would turn the car either way


def free_m(points: Array, car: Vehicle, steer_rad: float, length_m: float) -> float:
    """How much of a signed length the car can go before it nears a point that is within the widest margin."""
    least_m = np.minimum(outside_m(points, car.hull), MOST_MARGIN_M) - 1e-4
    for step in range(round(abs(length_m) / STEP_M)):
        pose = along_arc((0, 0, 0), math.tan(steer_rad) / car.wheelbase_m, math.copysign((step + 1) * STEP_M, length_m))
        if (outside_m(transform(inverse(pose), points), car.hull) < least_m).any():
            return step * STEP_M
    return abs(length_m)


class Sidestep:
    def __init__(self, car: Vehicle) -> None:
        self._car = car
        self._kept = deque[tuple[int, Array]]()  # in odom

    def adjusted(self, wish: Wish, situation: Situation) -> Wish:
        """Beside such points: slow, and steering as nearly as wished as they allow."""
        car, pose = self._car, situation.motion.pose
        gaps_m = outside_m(situation.points, car.hull)
        beside = situation.points[(gaps_m < BESIDE_M) & (situation.points[:, 3] > UNSURE_M), :2]
        if len(beside):
            self._kept.append((situation.now_ns, transform(pose, beside)))
        while self._kept and abs(situation.now_ns - self._kept[0][0]) > KEPT_NS:
            self._kept.popleft()
        if not (self._kept and wish.speed_mps):
            return wish
        kept = transform(inverse(pose), np.concatenate([points for _, points in self._kept]))
        if outside_m(kept, car.hull).min() > BESIDE_M:
            return wish
        points = np.concatenate([kept, situation.points[gaps_m < MOST_MARGIN_M + 2 * AHEAD_M, :2]])
        steers = sorted([wish.steer_rad, *car.max_steer_rad * SHARES_OF_LOCK], key=lambda a: abs(a - wish.steer_rad))
        ahead_m = math.copysign(AHEAD_M, wish.speed_mps)
        steer_rad = next((each for each in steers if free_m(points, car, each, ahead_m) == AHEAD_M), wish.steer_rad)
        return wish._replace(steer_rad=float(steer_rad), speed_mps=min(WARY_MPS, max(-WARY_MPS, wish.speed_mps)))
