"""Ultrasonic sensors and scanners as obstacle points for the shield."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from copark_ros.core.geometry import Array, Pose, compose, inverse, outside_m, transform
from copark_ros.core.messages import MILLISECOND, Echoes, Motion, is_stale
from copark_ros.core.settings import Settings

SILENT_NS = 300 * MILLISECOND
WIDE_RAD = 0.05
ECHO_ERROR_M = 0.1  # mostly in its bearing
ARC_SPACING_M = 0.05
AGREE_M, AGREE_SHARE = 0.15, 0.1
KEPT_WITHIN_M, MAX_KEPT = 1.5, 400
USED_WITHIN_M = 4.0
CLEAR_WEIGHT, NOISY_WEIGHT = 0.7, 0.2  # of an echo against vision
NOISY_M, NOISE_READINGS = 0.06, 8


def polar(sensor: Pose, points: Array) -> tuple[Array, Array]:
    """Distances and bearings of points as a sensor sees them."""
    x, y = transform(inverse(sensor), points).T
    return np.hypot(x, y), np.arctan2(y, x)


def _placed(sensor: Pose, distances_m: Array | float, bearings_rad: Array) -> Array:
    return transform(sensor, np.column_stack([distances_m * np.cos(bearings_rad), distances_m * np.sin(bearings_rad)]))


class RangeSensors:
    """A wide beam gives a distance but no bearing. Where the cameras see something at about that distance, the echo
    is put there. Otherwise the whole arc counts. If its echo is lost, it stays until a beam passes through it.
    """

    def __init__(self, settings: Settings) -> None:
        self._sensors, self._hull = settings.range_sensors, settings.vehicle.hull
        self._latest: list[Echoes | None] = [None] * len(self._sensors)
        self._points = [np.empty((0, 2))] * len(self._sensors)  # in odom
        self._recent_m = [deque[float](maxlen=NOISE_READINGS) for _ in self._sensors]
        self.forget()

    def forget(self) -> None:
        self._unexplained = np.empty((0, 2))

    def fault(self, now_ns: int) -> str:
        for sensor, echoes in zip(self._sensors, self._latest, strict=True):
            if is_stale(echoes, now_ns, SILENT_NS):
                return f"the range sensor {sensor.topic} gives no current reading"
        return ""

    def hear(self, readings: Iterable[Echoes], motion: Motion, seen: Array) -> None:
        """`seen` holds the cameras' obstacle points, in odom."""
        for echoes in sorted(readings, key=lambda each: (each.stamp_ns, each.sensor)):
            if np.isnan(echoes.distances_m).all() or is_stale(echoes, motion.stamp_ns, SILENT_NS):
                continue
            mount, car = self._sensors[echoes.sensor], motion.pose_at(echoes.stamp_ns)
            sensor = compose(car, (*mount.position_m, mount.yaw_rad))
            if echoes.beam_rad > WIDE_RAD:
                points = self._wide(echoes, sensor, seen)
            else:
                bearings = echoes.first_rad + echoes.step_rad * np.arange(len(echoes.distances_m))
                hit = echoes.distances_m < USED_WITHIN_M + 2 * self._hull[1]
                points = _placed(sensor, echoes.distances_m[hit], bearings[hit])
            outside = outside_m(transform(inverse(car), points), self._hull)
            # A scanner also sees the car's own body.
            self._points[echoes.sensor] = points[(outside < USED_WITHIN_M) & ((outside > 0) | (mount.kind == "range"))]
            self._latest[echoes.sensor] = echoes
            self._recent_m[echoes.sensor].append(min(echoes.reach_m, float(np.nanmin(echoes.distances_m))))

    def _wide(self, echoes: Echoes, sensor: Pose, seen: Array) -> Array:
        distance_m, half_rad = float(echoes.distances_m[0]), echoes.beam_rad / 2
        before, earlier = self._latest[echoes.sensor], self._points[echoes.sensor]
        if before and len(earlier) > 1 and before.distances_m[0] < min(KEPT_WITHIN_M, distance_m - ARC_SPACING_M):
            self._unexplained = np.concatenate([self._unexplained, earlier])[-MAX_KEPT:]
        distances, bearings = polar(sensor, self._unexplained)
        passed = (np.abs(bearings) <= half_rad + 1e-3) & (distances <= min(distance_m + ARC_SPACING_M, echoes.reach_m))
        self._unexplained = self._unexplained[~passed]
        if math.isinf(distance_m):
            return np.empty((0, 2))
        distances, bearings = polar(sensor, seen)
        match = (np.abs(bearings) < half_rad + 0.1) & (
            np.abs(distances - distance_m) < AGREE_M + AGREE_SHARE * distance_m
        )
        if match.any():
            return _placed(sensor, distance_m, bearings[match][[distances[match].argmin()]].clip(-half_rad, half_rad))
        count = 2 + min(60, int(distance_m * echoes.beam_rad / ARC_SPACING_M))
        return _placed(sensor, distance_m, np.linspace(-half_rad, half_rad, count))

    def fused_m(self, seen_m: float, way: int, pose: Pose) -> float:
        """The room ahead of the car, or behind it if `way` is -1, of which vision gives `seen_m`.

        Distances that disagree are to different things, so the nearer one stands. So does an echo too near to measure.
        """
        heard_m, sensor, (centre, half_length, half_width) = math.inf, 0, self._hull
        for n, points in enumerate(self._points):
            x, y = transform(inverse(pose), points).T
            beyond_m = (way * (x - centre) - half_length)[(np.abs(y) < half_width) & (way * (x - centre) > 0)]
            heard_m, sensor = min((heard_m, sensor), (max(0.0, beyond_m.min(initial=math.inf)), n))
        recent_m = self._recent_m[sensor]
        if abs(heard_m - seen_m) > AGREE_M + AGREE_SHARE * seen_m or not recent_m[-1]:
            return float(min(heard_m, seen_m))
        # Steady motion has no second differences, so those are the noise.
        clear = len(recent_m) == NOISE_READINGS and np.abs(np.diff(recent_m, 2)).mean() < NOISY_M
        return float(seen_m + (CLEAR_WEIGHT if clear else NOISY_WEIGHT) * (heard_m - seen_m))

    def points(self, pose: Pose) -> Array:
        """In the frame of a car at `pose`."""
        base_from_odom = inverse(pose)
        self._unexplained = self._unexplained[outside_m(transform(base_from_odom, self._unexplained), self._hull) > 0]
        return transform(base_from_odom, np.concatenate([self._unexplained, *self._points]))
