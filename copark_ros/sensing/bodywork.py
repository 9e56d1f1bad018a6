"""A camera's outermost columns glance along the car, and now and then take its own bodywork for something beside it."""

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, outside_m
from copark_ros.sensing import view
from copark_ros.sensing.moving import MovingThings

HUGGING_M, BARE_SHARE = 0.25, 0.5
_GLANCING = np.tile(np.abs(view.AZIMUTHS_RAD) > np.radians(80), 4)


def is_bodywork(columns: Array, cameras: Array, hull: Hull, car: Pose, time_s: float, moving: MovingThings) -> Array:
    """Which of the network's `columns` are wild guesses that hug the car, on ground that most recent looks found bare.

    None is, while something moves nearby: it may have stepped there.
    """
    found = _GLANCING & (columns[:, 3] > 0) & ~view.is_credible(view.ranges_of(columns, cameras), columns[:, 2])
    found &= (outside_m(columns, hull) < HUGGING_M) & (not moving.stirred(time_s))
    if found.any():
        found[found] = moving.bare_share(columns[found, :2], car) >= BARE_SHARE
    return found
