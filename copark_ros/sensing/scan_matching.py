"""How far the odometry has drifted since a LiDAR's last key sweep."""

import math

import numpy as np

from copark_ros.core.geometry import Array, Pose, wrap
from copark_ros.core.kernels import kernel
from copark_ros.sensing.fans import FACE, RANGE, Fan, X, Y

KEY_M, KEY_RAD = 2.5, 0.5
HALF_SPAN_M, STRAIGHT_M, OUTLIER_M, SCALE_M = 0.15, 0.03, 0.1, 0.02
PRIOR = np.diag([8.0, 8.0, 200.0])  # in matched rays: along a bare wall nothing is learnt, and nothing changes


@kernel
def _normal_equations(key: Array, eye: Pose, rays: Array, car: Pose) -> Array:
    """Of a small move of the car, forward, left and round, that puts each hit on the line that the key saw there."""
    sums, slope, count = np.zeros((3, 4)), np.empty(4), len(key) - 2
    cos, sin, step = math.cos(car[2]), math.sin(car[2]), math.tau / count
    for i in range(1, len(rays) - 1):
        x, y = rays[i, X], rays[i, Y]
        k = int((wrap(math.atan2(y - eye[1], x - eye[0]) - eye[2]) + math.pi) / step) % count
        if not (rays[i, FACE] and key[1 + k, FACE]):
            continue
        span = min(20, 1 + int(HALF_SPAN_M / (key[1 + k, RANGE] * step)))
        a, b = 1 + (k - span) % count, 1 + (k + span) % count
        length = math.hypot(key[b, X] - key[a, X], key[b, Y] - key[a, Y])
        if not (key[a, FACE] and key[b, FACE] and 0.05 < length < 1.5):
            continue
        nx, ny = (key[a, Y] - key[b, Y]) / length, (key[b, X] - key[a, X]) / length
        bulge = nx * (key[1 + k, X] - key[a, X]) + ny * (key[1 + k, Y] - key[a, Y])
        off = nx * (x - key[a, X]) + ny * (y - key[a, Y]) - bulge / 3
        if abs(bulge) < STRAIGHT_M and abs(off) < OUTLIER_M:
            slope[0], slope[1] = nx * cos + ny * sin, ny * cos - nx * sin
            slope[2], slope[3] = ny * (x - car[0]) - nx * (y - car[1]), -off
            for row in range(3):
                for column in range(4):
                    sums[row, column] += slope[row] * slope[column] / (1 + (off / SCALE_M) ** 2)
    return sums


class ScanMatcher:
    def __init__(self) -> None:
        self._keys: dict[int, Fan] = {}

    def drift(self, fans: dict[int, Fan], car: Pose) -> tuple[float, float]:
        """The travel and the turn that the odometry lacks.

        A car does not slide, so a sideways misfit is put down to a LiDAR's mounting, and dropped.
        """
        sums = np.zeros((3, 4))
        for sensor, fan in fans.items():
            key = self._keys.setdefault(sensor, fan)
            sums += _normal_equations(key.rays, key.eye, fan.rays, car)
            if math.dist(key.eye[:2], fan.eye[:2]) > KEY_M or abs(wrap(key.eye[2] - fan.eye[2])) > KEY_RAD:
                self._keys[sensor] = fan
        travel_m, _, turn_rad = np.linalg.solve(sums[:, :3] + PRIOR, sums[:, 3]).tolist()
        return travel_m, turn_rad
