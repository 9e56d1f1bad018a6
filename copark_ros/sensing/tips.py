"""Beside a corner of the car, only a mirror's camera sees, and from afar. It can miss a thing's low foot."""

import numpy as np

from copark_ros.core.geometry import Array, Hull
from copark_ros.sensing import view

CORNER_M, BESIDE_M, UNSURE_M, FOOT_M = 0.6, 0.6, 0.15, 0.12
BACKERS, ONE_THING_M = 3, 0.35
FOLLOWED, UNBROKEN_M, WIDE_M = 40, 0.3, 0.8

# For each of the mirrors' columns, the step to the next one that looks less along the body.
_AWAY = np.tile(np.where(view.AZIMUTHS_RAD > 0, 1, -1), 2)


def unseen_feet(columns: Array, hull: Hull) -> Array:
    """`Cloud` rows nearer the flank, for each thing whose outline ends unsurely beside a corner.

    A lone guess gets none: the columns next to it must end on the same thing. Nor does a thing far wider than a cone.
    """
    x, y, _, errors = columns[2 * view.COLUMNS :].T
    beside = (np.abs(x - hull[0]) > hull[1] - CORNER_M) & (np.abs(y) < hull[2] + BESIDE_M)
    tips = np.flatnonzero(beside & (errors > UNSURE_M) & np.isfinite(errors))
    onward = (tips[:, None] + _AWAY[tips, None] * np.arange(FOLLOWED)).clip(0, len(x) - 1)
    places, hit = (x + 1j * y)[onward], np.isfinite(errors[onward])
    backed = (hit & (np.abs(places - places[:, :1]) < ONE_THING_M))[:, : BACKERS + 1].all(axis=1)
    unbroken = np.logical_and.accumulate(hit[:, 1:] & (np.abs(np.diff(places)) < UNBROKEN_M), axis=1)
    wide = (unbroken & (np.abs(places[:, 1:] - places[:, :1]) > WIDE_M)).any(axis=1)
    feet = columns[2 * view.COLUMNS + tips[backed & ~wide]]
    feet[:, 1] -= np.sign(feet[:, 1]) * (np.abs(feet[:, 1]) - hull[2] - FOOT_M / 4).clip(0, FOOT_M)
    return feet
