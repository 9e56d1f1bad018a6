"""Simulated spinning LiDARs: each column is measured from where the car then was, so a moving car's sweep is skewed."""

import math

import numpy as np
from numba import njit

from copark_ros.core.geometry import Array
from copark_ros.core.messages import SECOND, Scan
from copark_ros.core.settings import Lidar
from copark_ros.core.vehicle import Vehicle
from copark_ros.sim.looks import BOTTOM, CAP, TOP, X0, X1, Y0, Y1

COLUMNS, SWEEP_S = 450, 0.1
ELEVATIONS_RAD = np.radians(np.arange(-45, 18, 2))
HEIGHT_M, NEAREST_M, REACH_M = 0.45, 0.2, 30.0
NOISE_M, LOST_SHARE, MOUNTING_ERROR_RAD = 0.015, 0.02, math.radians(0.2)

_AZIMUTHS_RAD = np.arange(COLUMNS) * math.tau / COLUMNS - math.pi
_SLOPES = np.tan(ELEVATIONS_RAD).astype(np.float32)


def corner_lidars(vehicle: Vehicle) -> tuple[Lidar, ...]:
    """On two opposite corners, so that each sees two sides."""
    centre, half_length, half_width = vehicle.hull
    return tuple(
        Lidar(
            topic=f"/lidar/{name}/points",
            position_m=(centre + way * half_length, way * half_width, HEIGHT_M),
            rpy_rad=(0.0, 0.0, yaw_rad),
            min_range_m=NEAREST_M,
        )
        for name, way, yaw_rad in (("front_left", 1, math.pi / 4), ("rear_right", -1, -3 * math.pi / 4))
    )


@njit(cache=True, fastmath=True, error_model="numpy")
def _cast(faces: Array, eyes: Array, bearings: Array, tilts: Array, height: float, slopes: Array) -> Array:
    """The level distance that each beam of each column travels."""
    columns, cos, sin = len(eyes), np.cos(bearings), np.sin(bearings)
    ranges = np.full((columns, len(slopes)), REACH_M, np.float32)
    (x, y), per_rad = eyes[columns // 2], (columns - 1) / (bearings[-1] - bearings[0])
    wander = math.hypot(eyes[0, 0] - eyes[-1, 0], eyes[0, 1] - eyes[-1, 1])
    for tops in (False, True):  # a beam that is inside a low prism at its far side has landed on it
        for n in range(len(faces)):
            ax, ay, bx, by = faces[n, X0] - x, faces[n, Y0] - y, faces[n, X1] - x, faces[n, Y1] - y
            area, length = ax * by - ay * bx, math.hypot(bx - ax, by - ay)
            edge_on = abs(area) <= wander * length
            if tops and not (faces[n, CAP] and faces[n, BOTTOM] == 0 and faces[n, TOP] < height):
                continue
            if faces[n, CAP] and not edge_on and (area > 0) != tops:
                continue
            spare = 3 + per_rad * wander / max(1e-3, min(math.hypot(ax, ay), math.hypot(bx, by)) - wander)
            first, span = math.atan2(ay, ax) - bearings[0], math.atan2(area, ax * bx + ay * by) * per_rad
            first = first % math.tau * per_rad + min(0.0, span) - spare
            low, high = faces[n, BOTTOM] - height if faces[n, BOTTOM] else -REACH_M, faces[n, TOP] - height
            for column in range(math.floor(first), int(first + min(columns, abs(span) + 2 * spare)) + 1):
                k = column % columns
                px, py = faces[n, X0] - eyes[k, 0], faces[n, Y0] - eyes[k, 1]
                across = cos[k] * (by - ay) - sin[k] * (bx - ax)
                if abs(across) < 1e-9 or (faces[n, CAP] and (across > 0) != tops):
                    continue
                distance, share = (px * (by - ay) - py * (bx - ax)) / across, (px * sin[k] - py * cos[k]) / across
                for beam in range(len(slopes) if distance > 0 and 0 <= share <= 1 else 0):
                    slope = slopes[beam] + tilts[k]
                    if low <= slope * distance <= high and distance < ranges[k, beam]:
                        ranges[k, beam] = high / slope if tops else distance
    for k in range(columns):
        for beam in range(len(slopes)):
            ranges[k, beam] = min(ranges[k, beam], height / max(1e-6, -slopes[beam] - tilts[k]))
    return ranges


@njit(cache=True, fastmath=True)
def _points(ranges: Array, hidden: Array, noise: Array, chance: Array, azimuths: Array, slopes: Array) -> Array:
    points, count = np.empty((ranges.size, 4), np.float32), 0
    levels = 1 / np.sqrt(1 + slopes * slopes)
    for k in range(len(ranges)):
        cos, sin = math.cos(azimuths[k]), math.sin(azimuths[k])
        for beam in range(0 if hidden[k] else len(slopes)):
            if NEAREST_M * levels[beam] < ranges[k, beam] < REACH_M and chance[k, beam] > LOST_SHARE:
                level = ranges[k, beam] + NOISE_M * noise[k, beam] * levels[beam]
                points[count, 0], points[count, 1], points[count, 2] = level * cos, level * sin, level * slopes[beam]
                points[count, 3] = SWEEP_S * (k + 1) / len(ranges)
                count += 1
    return points[:count]


class SpinningLidar:
    """It stands upright on the car's outline, and the body takes the beams that point into it."""

    def __init__(self, index: int, lidar: Lidar, vehicle: Vehicle, rng: np.random.Generator) -> None:
        self._index, self._place, self._rng = index, lidar.position_m, rng
        roll, pitch, yaw = rng.uniform(-MOUNTING_ERROR_RAD, MOUNTING_ERROR_RAD, 3)
        self._bearings = _AZIMUTHS_RAD + lidar.rpy_rad[2] + yaw
        self._tilts = (roll * np.sin(_AZIMUTHS_RAD) - pitch * np.cos(_AZIMUTHS_RAD)).astype(np.float32)
        centre, half_length, half_width = vehicle.hull
        x, y = self._place[0] + 0.1 * np.cos(self._bearings), self._place[1] + 0.1 * np.sin(self._bearings)
        self._hidden = (np.abs(x - centre) < half_length) & (np.abs(y) < half_width)

    def sweep(self, now_ns: int, poses: Array, faces: Array) -> Scan:
        """`poses` are the car's, evenly through the sweep that ends now. The stamp is its beginning."""
        at = np.arange(1, COLUMNS + 1) / COLUMNS * (len(poses) - 1)
        x, y, yaw = (np.interp(at, np.arange(len(poses)), column) for column in poses.T)
        eyes = (x + 1j * y + np.exp(1j * yaw) * complex(*self._place[:2])).view(float).reshape(-1, 2)
        ranges = _cast(faces, eyes, yaw + self._bearings, self._tilts, self._place[2], _SLOPES)
        noise, chance = self._rng.standard_normal(ranges.shape, np.float32), self._rng.random(ranges.shape, np.float32)
        points = _points(ranges, self._hidden, noise, chance, _AZIMUTHS_RAD, _SLOPES)
        return Scan(now_ns - round(SWEEP_S * SECOND), self._index, points)
