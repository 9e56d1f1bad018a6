"""What stands in for a lost camera: the grid's memory of that side, and a wall round all that nothing has seen."""

import math

import cv2
import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, compose, inverse, outside_m, transform
from copark_ros.core.messages import CELL_M, Echoes
from copark_ros.core.settings import RangeSensor
from copark_ros.sensing import view
from copark_ros.sensing.grid import UNKNOWN, OccupancyGrid

WALL_WITHIN_M, WALL_ERROR_M = 2.0, 0.15
PAST_SIDES_M = 0.5
# The wall stands two cells inside the unseen ground. The shield's margin keeps the body within a mirror's width of it.
_INSET, _NEIGHBOURS = np.ones((5, 5), np.uint8), np.ones((3, 3), np.uint8)


def is_blind(points: Array, camera: int, hull: Hull) -> Array:
    """Which points in base_link only that camera would see well."""
    along, across, facing = points[:, 0] - hull[0], points[:, 1], view.FACING_RAD[camera]
    if camera < 2:
        return (math.cos(facing) * along > hull[1] - view.FLANK_OVERLAP_M) & (np.abs(across) < hull[2] + PAST_SIDES_M)
    return (math.sin(facing) * across > 0) & (np.abs(along) < hull[1] + view.FLANK_OVERLAP_M)


def beam(echoes: Echoes, sensor: RangeSensor, car: Pose) -> Array:
    """The ground that a reading has covered, as a polygon in odom."""
    bearings = echoes.first_rad + echoes.step_rad * np.arange(len(echoes.distances_m))
    bearings = bearings[:, None] + echoes.beam_rad * np.linspace(-0.5, 0.5, 5)
    ends = np.nan_to_num(echoes.distances_m).clip(0, echoes.reach_m)[:, None] * np.exp(1j * bearings)
    return transform(compose(car, (*sensor.position_m, sensor.yaw_rad)), np.append(ends, 0).view(float).reshape(-1, 2))


def unseen_wall(grid: OccupancyGrid, camera: int, car: Pose, hull: Hull) -> Array:
    """Rows of x, y and expected error, in odom."""
    corner, cells = grid.cells()
    unseen = cv2.erode((cells == UNKNOWN).view(np.uint8), _INSET)
    points = corner + CELL_M * (np.argwhere(unseen > cv2.erode(unseen, _NEIGHBOURS))[:, ::-1] + 0.5)
    local = transform(inverse(car), points)
    return np.insert(
        points[is_blind(local, camera, hull) & (outside_m(local, hull) < WALL_WITHIN_M)], 2, WALL_ERROR_M, 1
    )
