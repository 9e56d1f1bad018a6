"""A fan: what one sensor saw from one place, as a distance for each bearing. Cameras and LiDARs both give them."""

import math
from typing import NamedTuple

import numpy as np

from copark_ros.core.geometry import HULL_RAYS, RAY_RANGE_M, Array, Hull, Pose, compose, hull_ray, transform
from copark_ros.core.kernels import kernel
from copark_ros.sensing import view

# The columns of a ray. It is free as far as RANGE, which is 0 where nothing is known. If it ends on an obstacle, that
# is at X and Y, from BOTTOM to TOP. FACE is 1 for a face that was measured, and 0 for a top whose edge may be nearer.
# DIP is the slope of its lowest beam.
RANGE, X, Y, ERROR, HIT, BOTTOM, TOP, FACE, DIP, RAY_SIZE = range(10)
TALL_M = 9.0
GROUND_CELL_M = 0.05
POINT_RADIUS_M = 0.035
CAMERA_BLIND_M = 0.25


class Fan(NamedTuple):
    """In odom."""

    eye: Pose
    height_m: float
    rise: float  # the slope of its highest beam
    blind_m: float
    bearings: Array  # from the eye's heading, rising
    rays: Array
    ground: Array  # for each ray, the distances at which it found bare ground
    trust: float  # the evidence that one sighting gives
    shielding: bool = False  # the shield knows what this sensor saw only through the grid


def camera_fans(columns: Array, cameras: Array, car: Pose) -> list[Fan]:
    """`columns` are `Cloud` rows. A column goes down to the ground, so it also rules out low things."""
    fans = []
    for camera, facing, rows in zip(cameras.tolist(), view.FACING_RAD, np.split(columns, 4), strict=True):
        points, error = rows[::-1, :2].astype(float), rows[::-1, 3]
        rays, hit = np.zeros((view.COLUMNS, RAY_SIZE)), np.isfinite(error)
        rays[:, RANGE] = np.minimum(np.hypot(*(points - camera[:2]).T), view.FAR_M)
        typical = 0.01 + rays[:, RANGE] * (0.008 + 0.003 * rays[:, RANGE])
        rays[:, X : Y + 1], rays[:, ERROR] = transform(car, points), np.maximum(typical, np.where(hit, error, 0.15))
        rays[:, HIT], rays[:, TOP], rays[:, FACE] = hit, TALL_M, 1
        eye, ground = compose(car, (camera[0], camera[1], facing)), np.empty((0, 0), bool)
        fans.append(Fan(eye, 0.0, 0.0, CAMERA_BLIND_M, view.AZIMUTHS_RAD[::-1].copy(), rays, ground, 0.75))
    return fans


@kernel
def _nearest(points: Array, cameras: Array, azimuths: Array, facings: Array) -> tuple[Array, Array]:
    ranges = np.full((len(cameras), len(azimuths)), view.RANGE_M, np.float32)
    errors = np.zeros_like(ranges)
    for c in range(len(cameras)):
        cos, sin = math.cos(facings[c]), math.sin(facings[c])
        for i in range(len(points)):
            dx, dy = points[i, 0] - cameras[c, 0], points[i, 1] - cameras[c, 1]
            ahead, left = cos * dx + sin * dy, cos * dy - sin * dx
            if ahead < -POINT_RADIUS_M:
                continue
            distance, bearing = math.hypot(ahead, left) + 1e-6, math.atan2(left, ahead)
            spread = max(0.016, POINT_RADIUS_M / distance)  # never less than half the widest column
            for k in range(np.searchsorted(azimuths, bearing - spread), len(azimuths)):
                if azimuths[k] > bearing + spread:
                    break
                if distance < ranges[c, -1 - k]:
                    ranges[c, -1 - k], errors[c, -1 - k] = distance, points[i, 3]
    return ranges, errors


def column_ranges(points: Array, cameras: Array) -> tuple[Array, Array]:
    """For each camera and column, the distance to the nearest of the `Cloud` rows, and that one's error."""
    return _nearest(points, cameras, view.AZIMUTHS_RAD[::-1].copy(), np.array(view.FACING_RAD))


def as_columns(points: Array, cameras: Array, hull: Hull) -> tuple[Array, Array]:
    """What cameras at those places would make of `Cloud` rows: the network's `columns` and `rays`."""
    ranges, errors = column_ranges(points, cameras)
    x, y = cameras[:, :1] + ranges * view.COLUMN_COS, cameras[:, 1:2] + ranges * view.COLUMN_SIN
    obstacle = view.is_obstacle(ranges, x, np.arange(4)[:, None] < 2, hull[0], hull[1])
    ray, distance = hull_ray(x[obstacle], y[obstacle], *hull)
    rays = np.full(HULL_RAYS, RAY_RANGE_M, np.float32)
    np.minimum.at(rays, ray.astype(int), distance)
    return np.stack([x, y, errors, obstacle], -1, dtype=np.float32).reshape(-1, 4), rays
