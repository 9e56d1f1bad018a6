"""What vision would make of a scene, without pictures."""

import numpy as np

from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.sensing import view
from copark_ros.sim.measure import cast, into_frame

CAMERAS = view.camera_positions(surround_rig(SALOON))


def columns(edges, car, rng):
    ranges, local = np.empty((4, view.COLUMNS), np.float32), into_frame(edges, car, np.empty_like(edges))
    for n, (x, y, _) in enumerate(CAMERAS):
        cast(local, x, y, view.COLUMN_COS[n], view.COLUMN_SIN[n], view.RANGE_M, ranges[n])
    errors = np.where(ranges < view.FAR_M, 0.01 + 0.015 * ranges, np.inf)
    ranges += rng.normal(0, 0.012 * ranges)
    x, y = CAMERAS[:, :1] + ranges * view.COLUMN_COS, CAMERAS[:, 1:2] + ranges * view.COLUMN_SIN
    return np.stack([x, y, 0 * x, errors], -1, dtype=np.float32).reshape(-1, 4)
