"""Where two cameras see the same ground, a near and sure look counts for more than a far and unsure one.

A mirror looks along the flank at a shallow angle, and sees only a sliver of what stands beyond the car's end. So it
often puts that too near, right beside the corner.
"""

import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.sensing import view

SURE_M, UNSURE_M, CLEAR_M = 0.07, 0.1, 0.15
NEIGHBOURS = 3  # columns to each side, since the cameras' bearings are a little off
ON_RAY_M, ERRORS_BEHIND, KNOWN_M = 0.12, 3.5, 0.3

_RISING_RAD = -view.AZIMUTHS_RAD


def _seen_past(places: Array, fan: Array) -> Array:
    """`places` are seen from an end camera, and `fan` holds how far each of its columns is surely free."""
    beside = np.searchsorted(_RISING_RAD, -np.angle(places))[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS)
    return (places.real > 0) & (fan.take(beside, mode="clip").min(axis=1) > np.abs(places) + CLEAR_M)


def overruled(columns: Array, cameras: Array, known: Array) -> Array:
    """Which of the network's `columns` are a mirror's guesses that an end camera corrects.

    It does if it sees past the place, or sees the thing itself a little farther along the mirror's ray. A guess near
    one of the `known` points, which were seen well before, stands.
    """
    places, eyes, errors = columns[:, :2] @ (1, 1j), np.repeat(cameras[:, :2] @ (1, 1j), view.COLUMNS), columns[:, 2]
    rays, is_mirror, hit = places - eyes, np.arange(len(columns)) >= 2 * view.COLUMNS, columns[:, 3] > 0
    guesses = np.flatnonzero(is_mirror & hit & (errors > UNSURE_M))
    found = np.zeros(len(columns), bool)
    if len(guesses):
        free_m, guessed = (np.abs(rays) - 2 * errors).reshape(4, -1), places[guesses]
        past = _seen_past(guessed - eyes[0], free_m[0]) | _seen_past(eyes[view.COLUMNS] - guessed, free_m[1])
        behind = (places[~is_mirror & hit & (errors < SURE_M), None] - guessed) * np.exp(-1j * np.angle(rays[guesses]))
        on_ray = (np.abs(behind.imag) < ON_RAY_M) & (behind.real > 0) & (behind.real < ERRORS_BEHIND * errors[guesses])
        remembered = (np.abs((known @ (1, 1j))[:, None] - guessed) < KNOWN_M).any(axis=0)
        found[guesses] = past | (on_ray.any(axis=0) & ~remembered)
    return found
