"""A LiDAR's sweep as a fan: de-skewed, rid of the ground and the car's own body, and reduced to one ray a degree."""

import math

import numpy as np
from transforms3d.euler import euler2mat

from copark_ros.core.geometry import Array, Hull, Pose, compose
from copark_ros.core.kernels import kernel
from copark_ros.core.messages import SECOND, Echoes, Motion, Scan
from copark_ros.core.settings import Lidar
from copark_ros.sensing.fans import (
    BOTTOM,
    DIP,
    ERROR,
    FACE,
    GROUND_CELL_M,
    HIT,
    RANGE,
    RAY_SIZE,
    TALL_M,
    TOP,
    Fan,
    X,
    Y,
)

RAYS, REACH_M = 360, 15.0
GROUND_M, GROUND_SLOPE = 0.05, 0.01  # lower returns are ground; more so far away, where a small tilt lifts them
BARE_M, BARE_WITHIN_M = 0.04, 5.0  # but only these are surely not the top of a kerb
HIGHEST_M = 2.5
BODY_M = 0.01
SURFACE_M, FACE_M = 0.04, 0.02  # returns this near the nearest are one surface; spread this high, they are its face
FACE_ERROR_M, ERROR_SLOPE, TOP_ERROR_M = 0.01, 0.003, 0.02
NO_ECHO_ERROR_M = 0.35  # a beam that never came back may have met something black
UNTIMED_S = 0.05  # how far off a point's time is, in a sweep that gives none

# With one more at each end, so that every bearing lies between two.
BEARINGS = (np.arange(-1, RAYS + 1) + 0.5) * math.tau / RAYS - math.pi


@kernel
def _sorted_out(
    points: Array, mount: Array, twist: tuple[float, float, float], hull: Hull, level: bool, rays: Array, ground: Array
) -> tuple[Array, float]:
    """Note how far and how steeply each ray saw. Returns the hits that may be the nearest, and the steepest rise.

    `mount` is the sensor's rotation beside its place; `twist` the speed, the yaw rate and the sweep's length.
    """
    (speed, yaw_rate, sweep_s), nearest = twist, np.full(RAYS + 2, REACH_M)
    hits, count, rise = np.empty((len(points), 5)), 0, 0.0
    for i in range(len(points)):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        x = mount[0, 0] * px + mount[0, 1] * py + mount[0, 2] * pz + mount[0, 3]
        y = mount[1, 0] * px + mount[1, 1] * py + mount[1, 2] * pz + mount[1, 3]
        z = mount[2, 0] * px + mount[2, 1] * py + mount[2, 2] * pz + mount[2, 3]
        if abs(x - hull[0]) < hull[1] + BODY_M and abs(y) < hull[2] + BODY_M:
            continue
        early_s = points[i, 3] - sweep_s
        x, y = x + early_s * (speed - yaw_rate * y), y + early_s * yaw_rate * x
        dx, dy = np.float32(x - mount[0, 3]), np.float32(y - mount[1, 3])
        distance = math.sqrt(dx * dx + dy * dy) + 1e-6
        if not (distance < 1e4 and abs(z) < 1e4):
            continue
        slope, distance = (z - mount[2, 3]) / distance, min(REACH_M, distance)
        rise = max(rise, slope)
        if z > HIGHEST_M:
            continue
        k = 1 + min(RAYS - 1, max(0, int((math.atan2(dy, dx) + math.pi) * (RAYS / math.tau))))
        rays[k, DIP] = max(rays[k, DIP], -slope)
        if distance == REACH_M or (z < GROUND_M + GROUND_SLOPE * distance and not level):
            rays[k, RANGE] = max(rays[k, RANGE], distance)
            ground[k, int(distance / GROUND_CELL_M)] |= z < BARE_M and distance < BARE_WITHIN_M
        elif distance < nearest[k] + SURFACE_M:
            nearest[k] = min(nearest[k], distance)
            hits[count, 0], hits[count, 1], hits[count, 2], hits[count, 3], hits[count, 4] = k, distance, x, y, z
            count += 1
    for i in range(count):
        hits[i, 1] -= nearest[int(hits[i, 0])]
    return hits[:count], rise


@kernel
def _complete(rays: Array, hits: Array, mount: Array, car: Pose, level: bool, rise: float) -> None:
    """`hits` are rows of the ray, how far behind its nearest, x, y and z."""
    for i in range(len(hits)):
        k, z = int(hits[i, 0]), hits[i, 4]
        if hits[i, 1] < SURFACE_M:
            rays[k, TOP], rays[k, BOTTOM] = max(rays[k, TOP], z), min(rays[k, BOTTOM], z) if rays[k, HIT] else z
            rays[k, X], rays[k, Y], rays[k, HIT] = rays[k, X] + hits[i, 2], rays[k, Y] + hits[i, 3], rays[k, HIT] + 1
    for k in range(1, RAYS + 1):
        if rays[k, HIT]:
            x, y = rays[k, X] / rays[k, HIT], rays[k, Y] / rays[k, HIT]
            rays[k, RANGE], rays[k, HIT] = math.hypot(x - mount[0, 3], y - mount[1, 3]), 1
            rays[k, X], rays[k, Y], _ = compose(car, (x, y, 0.0))
            rays[k, FACE] = rays[k, TOP] - rays[k, BOTTOM] > FACE_M or abs(rays[k, TOP] - mount[2, 3]) < 0.1
            if rays[k, TOP] > mount[2, 3] + 0.85 * rise * rays[k, RANGE] - 0.01:
                rays[k, TOP] = TALL_M  # even the highest beam met it
        rays[k, ERROR] = (FACE_ERROR_M if rays[k, FACE] else TOP_ERROR_M) + ERROR_SLOPE * rays[k, RANGE]
        if level and not rays[k, HIT]:
            rays[k, ERROR] = NO_ECHO_ERROR_M
    for k in range(1, RAYS + 1):  # a scanner may be coarser than the rays
        before, after = 1 + (k - 2) % RAYS, 1 + k % RAYS
        if not rays[k, RANGE] and rays[after, RANGE]:
            rays[k, RANGE], rays[k, DIP] = min(rays[before, RANGE], rays[after, RANGE]), rays[after, DIP]
            rays[k, ERROR] = max(rays[before, ERROR], rays[after, ERROR])
    for n in range(RAY_SIZE):
        rays[0, n], rays[-1, n] = rays[-2, n], rays[1, n]


def points_of(reading: Scan | Echoes) -> Array:
    """A beam that met nothing ends beyond the grid."""
    if isinstance(reading, Scan):
        return reading.points
    beams = np.flatnonzero(~np.isnan(reading.distances_m))
    distances, bearings = reading.distances_m[beams].clip(max=2 * REACH_M), reading.first_rad + reading.step_rad * beams
    rows = distances * np.cos(bearings), distances * np.sin(bearings), 0 * beams, reading.step_s * beams
    return np.stack(rows, -1, dtype=np.float32)


class LidarFans:
    def __init__(self, lidar: Lidar, hull: Hull) -> None:
        self._lidar, self._hull, self._blind_m = lidar, hull, lidar.min_range_m
        self._mount = np.column_stack([euler2mat(*lidar.rpy_rad), lidar.position_m])

    def fan(self, points: Array, stamp_ns: int, motion: Motion) -> tuple[Fan, int]:
        """And the time at which the sweep ended, from where it is seen."""
        sweep_s, level = float(points[:, 3].max(initial=0)), self._lidar.kind == "scan"
        end_ns, (x, y, z) = stamp_ns + round(sweep_s * SECOND), self._lidar.position_m
        car, twist = motion.pose_at(end_ns), (motion.speed_mps, motion.yaw_rate_radps, sweep_s)
        rays, ground = np.zeros((RAYS + 2, RAY_SIZE)), np.zeros((RAYS + 2, int(REACH_M / GROUND_CELL_M) + 1), bool)
        hits, rise = _sorted_out(points, self._mount, twist, self._hull, level, rays, ground)
        _complete(rays, hits, self._mount, car, level, rise)
        if not points[:, 3].any():
            rays[:, ERROR] += abs(motion.speed_mps) * UNTIMED_S
        # Where it has seen something, it can also see that thing go.
        self._blind_m = float(rays[rays[:, HIT] > 0, RANGE].min(initial=self._blind_m + 0.01)) - 0.01
        return Fan(compose(car, (x, y, 0.0)), z, rise, self._blind_m, BEARINGS, rays, ground, 2.0, True), end_ns
