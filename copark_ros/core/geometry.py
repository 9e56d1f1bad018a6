"""Planar poses and the car's hull. A pose is (x, y, yaw); `a_from_b` is the pose of frame b in frame a."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Pose = tuple[float, float, float]
Hull = tuple[float, float, float]  # centre ahead of the rear axle, half length, half width

HULL_RAYS = 48
FRONT_RAYS = (21, 22, 23, 45, 46, 47)
REAR_RAYS = (0, 1, 2, 24, 25, 26)
LEFT_RAYS, RIGHT_RAYS = slice(7, 17), slice(31, 41)
RAY_RANGE_M = 5.0


def wrap(angle_rad: float) -> float:
    return (angle_rad + math.pi) % math.tau - math.pi


def compose(a_from_b: Pose, b_from_c: Pose) -> Pose:
    x, y, yaw = a_from_b
    cos, sin = math.cos(yaw), math.sin(yaw)
    return x + cos * b_from_c[0] - sin * b_from_c[1], y + sin * b_from_c[0] + cos * b_from_c[1], wrap(yaw + b_from_c[2])


def relative(a_from_b: Pose, a_from_c: Pose) -> Pose:
    """Return b_from_c."""
    dx, dy = a_from_c[0] - a_from_b[0], a_from_c[1] - a_from_b[1]
    cos, sin = math.cos(a_from_b[2]), math.sin(a_from_b[2])
    return cos * dx + sin * dy, cos * dy - sin * dx, wrap(a_from_c[2] - a_from_b[2])


def inverse(a_from_b: Pose) -> Pose:
    return relative(a_from_b, (0.0, 0.0, 0.0))


def moved_m(before: Pose, after: Pose) -> float:
    """Roughly how far a car's nose has moved, so that shuffling round on the spot counts too."""
    return math.dist(before[:2], after[:2]) + 3 * abs(wrap(after[2] - before[2]))


def along_arc(pose: Pose, bend: float, length_m: float) -> Pose:
    """Where a car ends up. `bend` is the curvature, left positive; reverse is a negative length. Yaw is not wrapped."""
    half = bend * length_m / 2
    chord = length_m * (math.sin(half) / half if abs(half) > 1e-9 else 1.0)
    return pose[0] + chord * math.cos(pose[2] + half), pose[1] + chord * math.sin(pose[2] + half), pose[2] + 2 * half


def transform(a_from_b: Pose, points_b: ArrayLike) -> Array:
    cos, sin = math.cos(a_from_b[2]), math.sin(a_from_b[2])
    return np.asarray(points_b) @ np.array([[cos, sin], [-sin, cos]]) + a_from_b[:2]


def rectangle(pose: Pose, hull: Hull) -> Array:
    """Corners, anticlockwise from the rear right."""
    centre, half_length, half_width = hull
    back, front = centre - half_length, centre + half_length
    return transform(pose, [(back, -half_width), (front, -half_width), (front, half_width), (back, half_width)])


def outside_m(points: Array, hull: Hull) -> Array:
    """By how much the hull must grow on every side to reach each point. Negative inside."""
    return np.maximum(np.abs(points[:, 0] - hull[0]) - hull[1], np.abs(points[:, 1]) - hull[2])


def hull_ray(x: Any, y: Any, centre: Any, half_length: Any, half_width: Any) -> tuple[Any, Any]:
    """Which of the rays round the hull a point falls in (take the floor), and its distance from the hull.

    Each side has 24 rays from tail to nose: 3 behind, 4 round the corner, 10 along the flank, 4 and 3 again.
    Only operators are used, so that the same lines serve NumPy, Numba and the ONNX graph.
    """
    along, across = abs(x - centre), abs(y)
    past_end = (along - half_length) * (along > half_length)
    past_side = (across - half_width) * (across > half_width)
    from_middle = (
        5 * (along - past_end) / half_length
        + 4 * past_end / (past_end + past_side + 1e-6)
        + 2.999 * (along > half_length) * (1 - (across - past_side) / half_width)
    )
    ray = 12 + from_middle * (1.0 * (x > centre) - 1.0 * (x <= centre)) + 24.0 * (y < 0)
    return ray, (past_end * past_end + past_side * past_side) ** 0.5
