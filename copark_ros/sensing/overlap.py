"""A mirror camera sees only a sliver of what stands beyond the car's end, and can put it right beside the corner.

The end cameras correct that, but only on ground that they have seen to be bare: a thin post looks just the same.
"""

from collections import deque

import numpy as np

from copark_ros.core.geometry import Array, Pose, compose, moved_m, transform
from copark_ros.sensing import view

SURE_M, UNSURE_M, CLEAR_M = 0.07, 0.18, 0.15
NEIGHBOURS = 3  # columns to each side, since the cameras' bearings are a little off
ON_RAY_M, ERRORS_BEHIND = 0.2, 5.0
LOOKS, LOOK_EVERY_M, NEAR_M = 30, 0.1, 2.0
STRETCH = np.linspace(-1, 0, 4)  # in expected errors along the ray: where a real thing could be instead

_RISING_RAD = -view.AZIMUTHS_RAD


class Overlap:
    def __init__(self, cameras: Array) -> None:
        self._cameras, self._eyes = cameras[:2, :2].tolist(), np.repeat(cameras[:, :2] @ (1, 1j), view.COLUMNS)
        self.forget()

    def forget(self) -> None:
        self._looks: deque[tuple[Pose, Array]] = deque(maxlen=LOOKS)  # the car, and how far each column was free

    def overruled(self, columns: Array, car: Pose) -> Array:
        """Which of the network's `columns` are a mirror's guesses at a thing that an end camera sees farther on."""
        places, errors, hit = columns[:, :2] @ (1, 1j), columns[:, 2], columns[:, 3] > 0
        rays, is_mirror = places - self._eyes, np.arange(len(columns)) >= 2 * view.COLUMNS
        if len(self._looks) > 1 and moved_m(self._looks[-2][0], self._looks[-1][0]) < LOOK_EVERY_M:
            self._looks.pop()
        self._looks.append((car, (np.abs(rays) - 2 * errors).reshape(4, -1)))
        guesses = np.flatnonzero(is_mirror & hit & (errors > UNSURE_M))
        ways = np.exp(1j * np.angle(rays[guesses]))
        behind = (places[~is_mirror & hit & (errors < SURE_M), None] - places[guesses]) / ways
        on_ray = (np.abs(behind.imag) < ON_RAY_M) & (behind.real > 0) & (behind.real < ERRORS_BEHIND * errors[guesses])
        found, explained = np.zeros(len(columns), bool), on_ray.any(axis=0)
        if explained.any():
            guesses, ways = guesses[explained], ways[explained]
            stretches = places[guesses, None] + (errors[guesses] * ways)[:, None] * STRETCH
            found[guesses] = self.was_bare(transform(car, np.stack([stretches.real, stretches.imag], -1))).all(axis=1)
        return found

    def was_bare(self, points: Array) -> Array:
        """At the last near look that an end camera had at each point in odom."""
        places = points @ (1, 1j)
        bare = np.zeros(places.shape, bool)
        for car, free_m in self._looks:
            for end, (ahead, left) in enumerate(self._cameras):
                x, y, facing = compose(car, (ahead, left, view.FACING_RAD[end]))
                seen = (places - complex(x, y)) * np.exp(-1j * facing)
                if (looked := (seen.real > 0) & (np.abs(seen) < NEAR_M)).any():
                    beside = np.searchsorted(_RISING_RAD, -np.angle(seen))[..., None] + np.arange(
                        -NEIGHBOURS, NEIGHBOURS
                    )
                    past = free_m[end].take(beside, mode="clip").min(axis=-1) > np.abs(seen) + CLEAR_M
                    bare = np.where(looked, past, bare)
        return bare
