"""Caps the speed so that the car can stop short of everything that it senses or has just lost from sight.

It gives way to what moves.
"""

import math
from typing import NamedTuple

import numpy as np

from copark_ros.control.giving_way import AHEAD_S, must_give_way
from copark_ros.control.sweep import MOST_MARGIN_M, STANDING_MPS, capped_speed, sweep
from copark_ros.core.geometry import Array, Pose, outside_m, relative, transform
from copark_ros.core.messages import NEVER_NS, SECOND, Motion
from copark_ros.core.settings import Settings
from copark_ros.sensing.moving import MovingThings, Thing
from copark_ros.sensing.oncoming import Oncoming
from copark_ros.sensing.view import ELEVATIONS_RAD, camera_positions
from copark_ros.vehicle.actuation import MAX_DECEL_MPS2

MAX_REMEMBERED = 200
BRAKE_LAG_S = 0.2
CLEAR_NS = SECOND
WARY_MPS, WARY_S = 0.3, 0.5  # for what only seems to come: the speed from which the car stops in that time


class Limit(NamedTuple):
    steer_rad: float
    speed_mps: float
    blocked: bool  # the way is shut now
    paused: bool  # or has been obstructed within the last second


def braking_distance(speed_mps: float) -> float:
    """With no reserve, unlike the distance that the speed cap keeps."""
    return abs(speed_mps) * BRAKE_LAG_S + speed_mps**2 / (2 * MAX_DECEL_MPS2)


class Shield:
    def __init__(self, settings: Settings) -> None:
        self._vehicle = settings.vehicle
        self._cameras = camera_positions(settings.cameras)
        # Below the lowest row of its view, each camera has a disc of ground that it cannot see.
        self._blind_m = self._cameras[:, 2] / np.tan(-ELEVATIONS_RAD[-1])
        self._pose: Pose = (0.0, 0.0, 0.0)
        self._hidden = self._visible = self._seen = self.points = np.empty((0, 4), np.float32)
        self._obstructed_ns = self._gave_way_ns = NEVER_NS
        self.moving = MovingThings(self._cameras, settings.vehicle.hull)
        self.oncoming = Oncoming(self._cameras, settings.vehicle.hull)

    def _is_hidden(self, points: Array) -> Array:
        return (np.linalg.norm(points[:, None, :2] - self._cameras[:, :2], axis=2) < self._blind_m).any(axis=1)

    def _moved(self, points: Array, pose: Pose) -> Array:
        moved = points.copy()
        moved[:, :2] = transform(relative(pose, self._pose), points[:, :2])
        return moved

    def observe(self, points: Array, pose: Pose) -> None:
        """Take the cameras' obstacle points, as `Cloud` rows. Keep earlier ones that have passed from view."""
        earlier = self._moved(np.concatenate([self._hidden, self._visible]), pose)
        possible = outside_m(earlier, self._vehicle.hull) > -MOST_MARGIN_M  # nothing stands where the car does
        self._hidden = earlier[self._is_hidden(earlier) & possible][-MAX_REMEMBERED:]
        self._visible, self._pose = points[~self._is_hidden(points)], pose
        self._seen = self.points = np.concatenate([points, self._hidden])

    def seen_in_odom(self) -> Array:
        return transform(self._pose, self._seen[:, :2])

    def add(self, ranged: Array, pose: Pose) -> None:
        """Until the next call, also heed other sensors' rows of x, y and expected error. The car is now at `pose`."""
        self.points = np.concatenate([self._moved(self._seen, pose), np.insert(ranged, 2, 0, 1)], dtype=np.float32)

    def gives_way(self, now_ns: int) -> bool:
        return abs(now_ns - self._gave_way_ns) < CLEAR_NS

    def limit(self, now_ns: int, steer_rad: float, wanted_mps: float, motion: Motion, late_s: float = 0.0) -> Limit:
        xs, ys, _, errors = np.ascontiguousarray(self.points.T)
        hull, wheelbase_m, rolling_mps = self._vehicle.hull, self._vehicle.wheelbase_m, motion.speed_mps
        steer_rad, free_m = sweep(
            xs, ys, errors, hull, wheelbase_m, rolling_mps, motion.steer_rad, (steer_rad, wanted_mps)
        )
        free_m -= abs(rolling_mps) * late_s
        speed_mps = capped_speed(wanted_mps, free_m)
        closing = rolling_mps * np.sign(wanted_mps) > STANDING_MPS
        bend, speeds_mps = math.tan(steer_rad) / wheelbase_m, (rolling_mps, speed_mps)
        moving, oncoming = (each.now(now_ns / SECOND, motion.pose) for each in (self.moving, self.oncoming))

        def nears(things: list[Thing], ahead_s: float) -> bool:
            return any(must_give_way(each, hull, bend, mps, ahead_s) for each in things for mps in speeds_mps)

        crossed = nears(moving, AHEAD_S) or nears(oncoming, WARY_S)
        if nears(oncoming, AHEAD_S):
            speed_mps = min(WARY_MPS, max(-WARY_MPS, speed_mps))
        self._gave_way_ns = now_ns if crossed else self._gave_way_ns
        if crossed or speed_mps == 0 or (closing and free_m < braking_distance(rolling_mps)):
            self._obstructed_ns = now_ns
        paused = abs(now_ns - self._obstructed_ns) < CLEAR_NS
        return Limit(steer_rad, 0.0 if paused else speed_mps, speed_mps == 0, paused)
