"""Mud on a lens: the part of a view that stays the same while the car moves and the rest changes."""

import math

import cv2
import numpy as np

from copark_ros.core.geometry import Array, Pose, moved_m
from copark_ros.sensing import view

LOOK_M, FORGOTTEN_SHARE = 0.1, 0.01  # of a pixel's extremes at each look, so that fresh mud is found too
NOISE_LEVELS, SHARE_OF_USUAL = 4, 0.15  # a smudge changes by less than both

_SOFT_EDGE = np.ones((3, 3), np.uint8)


class Smudges:
    def __init__(self) -> None:
        self._looked_at = (math.inf, 0.0, 0.0)
        self._low: Array = np.empty(0)
        self._high: Array = np.empty(0)
        self._mask = np.zeros((4 * view.ROWS, view.COLUMNS), bool)

    def look(self, pixels: Array, car: Pose) -> Array:
        """Which pixels of the views are smudged. None is until the car has moved."""
        if moved_m(self._looked_at, car) > LOOK_M:
            self._looked_at, now = car, pixels.astype(np.float32)
            low, high = (self._low, self._high) if self._low.size else (now, now)
            self._low = cv2.min(now, cv2.addWeighted(low, 1 - FORGOTTEN_SHARE, now, FORGOTTEN_SHARE, 0))
            self._high = cv2.max(now, cv2.addWeighted(high, 1 - FORGOTTEN_SHARE, now, FORGOTTEN_SHARE, 0))
            changes = np.maximum.reduce(cv2.split(self._high - self._low)).reshape(4, -1)
            usual = np.quantile(changes[:, ::29], 0.75, axis=1, keepdims=True)
            still = changes < np.minimum(NOISE_LEVELS, SHARE_OF_USUAL * usual)
            self._mask = cv2.dilate(still.reshape(self._mask.shape).view(np.uint8), _SOFT_EDGE).view(bool)
        return self._mask
