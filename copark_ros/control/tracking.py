"""Follows one leg of a path, by rear-wheel feedback or pure pursuit, at a speed that the steering can keep up with."""

import math

import numpy as np

from copark_ros.control.approach import arrival_speed
from copark_ros.control.sweep import CRAWL_MPS, STEER_RATE_RADPS
from copark_ros.core.geometry import Pose, along_arc, relative
from copark_ros.core.messages import SECOND, Motion
from copark_ros.core.settings import Settings
from copark_ros.planning.path import Path

STEP_M = 0.025
BLEND_M = 0.6  # a change of curvature is spread over this much, which leaves the path by about a centimetre
RATE_SHARE, BRAKING_MPS2 = 0.8, 0.4
HOLD_S = 0.08  # a command lasts until the next, and takes a moment to reach the car
LATERAL_GAIN, HEADING_GAIN = 2.2, 2.8  # curvature for each metre and radian off
LOOK_AHEAD_M, LOOK_AHEAD_S = 1.2, 0.8
INTEGRAL_GAIN, INTEGRAL_OF_LOCK = 0.04, 0.2
WAIT_ABOVE_RAD, LAG_MPS_RAD = 0.35, 0.12
SEARCHED_M = 0.6


class Tracker:
    """`lateral_m` and `heading_rad` are the errors at `travelled_m` along the leg."""

    def __init__(self, leg: Path, settings: Settings, travelled_m: float = 0.0) -> None:
        self._vehicle, self._pursues = settings.vehicle, settings.policy.tracker == "pure_pursuit"
        self._delay_s, self._way = settings.chassis.steer_delay_s + HOLD_S, math.copysign(1.0, leg.arcs[0][1])
        self.length_m, self.travelled_m = leg.length_m, travelled_m
        self.lateral_m = self.heading_rad = self._integral = 0.0
        poses, count = leg.poses(STEP_M), max(3, round(self.length_m / STEP_M) + 1)
        along = np.r_[0, np.hypot(*np.diff(poses[:, :2], axis=0).T).cumsum()]
        self._along, step_m = np.linspace(0, self.length_m, count, retstep=True)
        x, y, yaw = (np.interp(self._along, along, column) for column in poses.T)
        # The window narrows towards the ends, so that the leg begins and ends on its own headings.
        index, sums = np.arange(count), np.r_[0, yaw.cumsum()]
        half = np.minimum(np.minimum(index, index[::-1]), round(BLEND_M / 2 / step_m))
        yaw = (sums[index + half + 1] - sums[index - half]) / (2 * half + 1)
        self._poses, self._bends = np.column_stack([x, y, yaw]), self._way * np.gradient(yaw, step_m)
        turning = np.abs(np.gradient(np.arctan(self._bends * self._vehicle.wheelbase_m), step_m))
        fastest = np.maximum(CRAWL_MPS, RATE_SHARE * STEER_RATE_RADPS / (turning + 1e-3))
        braking = 2 * BRAKING_MPS2 * self._along
        self._speeds = np.sqrt(np.minimum.accumulate((fastest**2 + braking)[::-1])[::-1] - braking)

    @property
    def remaining_m(self) -> float:
        return self.length_m - self.travelled_m

    def _index(self, travel_m: float) -> int:
        return min(len(self._along) - 1, max(0, round(travel_m / self._along[1])))

    def _pose_at(self, travel_m: float) -> Pose:
        """The leg goes on beyond its ends as it ended."""
        n = self._index(travel_m)
        return along_arc(self._poses[n].tolist(), self._bends[n], self._way * (travel_m - self._along[n]))

    def _locate(self, pose: Pose, near_m: float) -> tuple[float, float, float]:
        first, last = self._index(near_m - SEARCHED_M), self._index(near_m + SEARCHED_M)
        n = first + int(np.square(self._poses[first : last + 1, :2] - pose[:2]).sum(axis=1).argmin())
        travel_m = float(self._along[n] + self._way * relative(self._poses[n].tolist(), pose)[0])
        _, lateral_m, heading_rad = relative(self._pose_at(travel_m), pose)
        return travel_m, lateral_m, heading_rad

    def command(self, now_ns: int, motion: Motion) -> tuple[float, float]:
        """The steering for where the car will be once it takes effect, and the signed speed."""
        before_m = self.travelled_m
        self.travelled_m, self.lateral_m, self.heading_rad = self._locate(motion.pose_at(now_ns), before_m)
        coming = motion.pose_at(now_ns + round(self._delay_s * SECOND))
        travel_m, lateral_m, heading_rad = self._locate(coming, self.travelled_m)
        bend, lock = float(self._bends[self._index(travel_m)]), self._vehicle.lock_bend
        if self._pursues:
            integral = self._integral - INTEGRAL_GAIN * lateral_m * abs(self.travelled_m - before_m)
            self._integral = min(INTEGRAL_OF_LOCK * lock, max(-INTEGRAL_OF_LOCK * lock, integral))
            aim = self._pose_at(travel_m + LOOK_AHEAD_M + LOOK_AHEAD_S * abs(motion.speed_mps))
            # Less what pursuit would ask of a car on the path, so that it cuts no corner.
            bend += _pursuit(coming, aim) - _pursuit(self._pose_at(travel_m), aim) + self._integral
        else:
            bend = bend * math.cos(heading_rad) / max(0.5, 1 - bend * lateral_m)
            bend -= self._way * HEADING_GAIN * heading_rad + LATERAL_GAIN * lateral_m * float(
                np.sinc(heading_rad / math.pi)
            )
        steer_rad = math.atan(min(lock, max(-lock, bend)) * self._vehicle.wheelbase_m)
        behind_rad = abs(steer_rad - motion.steer_rad)
        speed_mps = min(self._speeds[self._index(self.travelled_m)], self._speeds[self._index(travel_m)])
        speed_mps = min(float(speed_mps), max(CRAWL_MPS, LAG_MPS_RAD / (behind_rad + 1e-3)))
        # A standing car is held by the writer until its wheel is there, and shifts meanwhile.
        if behind_rad > WAIT_ABOVE_RAD and self._way * motion.speed_mps > 0:
            return steer_rad, 0.0
        return steer_rad, self._way * arrival_speed(speed_mps, -max(0.0, self.remaining_m))


def _pursuit(pose: Pose, aim: Pose) -> float:
    """The curvature of the arc from `pose` through `aim`."""
    x, y, _ = relative(pose, aim)
    return 2 * y / (x * x + y * y + 1e-6)
