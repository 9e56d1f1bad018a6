"""Someone whom vision only guesses at. It doubts that they are there, more than where, so guesses make a track."""

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose
from copark_ros.sensing.moving import SPEEDS_MPS, MovingThings, Thing

BELIEVED_M, SCATTER_M = 0.1, 0.05


class Oncoming:
    """Only what heads for the car counts: a phantom stays on its patch of ground, or travels with its lens."""

    def __init__(self, cameras: Array, hull: Hull) -> None:
        self._things, self._hull = MovingThings(cameras, hull, SCATTER_M), hull

    def look(self, time_s: float, columns: Array, car: Pose) -> None:
        """`columns` are `Cloud` rows, unvetted, since a person too steps onto ground that is trusted to be bare."""
        believed = columns.copy()
        believed[np.isfinite(columns[:, 3]) & (columns[:, 3] > BELIEVED_M), 3] = BELIEVED_M
        self._things.look(time_s, believed, car)

    def _closes_in(self, thing: Thing) -> bool:
        place, halves = np.subtract(thing[:2], (self._hull[0], 0)), np.array(self._hull[1:])
        to_car = place.clip(-halves, halves) - place
        return bool(to_car @ thing[2:] > SPEEDS_MPS[0] * np.hypot(*to_car))

    def now(self, time_s: float, car: Pose) -> list[Thing]:
        return list(filter(self._closes_in, self._things.now(time_s, car)))
