"""The network's view: each camera resampled to azimuth by elevation, so that a column is a ray on the ground."""

from typing import Any

import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.core.vehicle import Rig

ROWS, COLUMNS = 64, 128
RANGE_M = 7.0  # a column that reads this much has seen nothing
FAR_M = 6.5
FLANK_OVERLAP_M = 0.3

# Columns crowd to the edges, which look along the body; rows crowd to the horizon, where distance changes fast.
_across = (np.arange(COLUMNS) + 0.5) / COLUMNS * 2 - 1
AZIMUTHS_RAD = -np.pi / 2 * (1.25 * _across - 0.25 * _across**3)
_down = (np.arange(ROWS) + 0.5) / ROWS
ELEVATIONS_RAD = np.radians(4 - 52 * _down - 28 * _down**3)
FACING_RAD = (0.0, np.pi, np.pi / 2, -np.pi / 2)

_bearings = np.add.outer(FACING_RAD, AZIMUTHS_RAD)
COLUMN_COS, COLUMN_SIN = np.cos(_bearings).astype(np.float32), np.sin(_bearings).astype(np.float32)


def camera_positions(rig: Rig) -> Array:
    return np.array([camera.position_m for camera in rig.cameras], np.float32)


def ranges_of(columns: Array, cameras: Array) -> Array:
    """How far each column's end is from its camera."""
    return np.hypot(*(columns[:, :2] - np.repeat(cameras[:, :2], COLUMNS, axis=0)).T)


def is_obstacle(range_m: Any, x: Any, from_end: Any, centre: Any, half_length: Any) -> Any:
    """Whether a column's end point counts. Beyond the car's ends the nearer camera is trusted, not the mirror's.

    Only operators are used, so that the same lines serve NumPy, Numba and the ONNX graph.
    """
    return (range_m < FAR_M) & (from_end | (abs(x - centre) < half_length + FLANK_OVERLAP_M))


def is_credible(range_m: Any, error_m: Any) -> Any:
    """Whether the driver is shown a point. Most that are less sure are phantoms, which only the shield heeds."""
    return error_m < 0.25 + 0.2 * range_m
