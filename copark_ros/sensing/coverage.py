"""Whether the LiDARs really see all round the car, judged by their returns and not by their data sheets."""

from collections.abc import Iterable

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, inverse, outside_m, rectangle, transform
from copark_ros.sensing.fans import DIP, HIT, RANGE, Fan
from copark_ros.sensing.ranges import polar

RING_M, LOW_M = 0.6, 0.2  # a thing this far from the car must be seen if it is this high
SIDES, PLACES = ("to its right", "in front", "to its left", "behind"), 6  # on each side
HEMMED_IN_M = 0.15  # beyond its blind zone: a thing so near may be what blinds it


def _hemmed_in(fan: Fan, bearings: Array, obstacles: Array) -> Array:
    """For each bearing, whether something known stands so near that way that it gives no return. Its
    surface goes on into the blind zone, and may fill the half of the view that faces it.
    """
    near = obstacles[np.abs(obstacles[:, :2] - fan.eye[:2]).max(axis=1) < fan.blind_m + HEMMED_IN_M, :2]
    return (np.cos(polar(fan.eye, near)[1] - bearings[:, None]) > 0).any(axis=1)


class Coverage:
    def __init__(self, hull: Hull) -> None:
        corners = rectangle((0.0, 0.0, 0.0), (hull[0], hull[1] + RING_M, hull[2] + RING_M))
        shares = (np.arange(PLACES)[:, None] + 0.5) / PLACES
        self._hull = hull
        self._ring = np.concatenate(
            [a + shares * (b - a) for a, b in zip(corners, np.roll(corners, -1, 0), strict=True)]
        )

    def gap(self, fans: Iterable[Fan], car: Pose, obstacles: Array) -> str:
        """Where the car is blind, if anywhere. `obstacles` are the grid's points."""
        ring, seen = transform(car, self._ring), np.zeros(len(self._ring), bool)
        for fan in fans:
            distances, bearings = polar(fan.eye, ring)
            rays = fan.rays[np.searchsorted(fan.bearings, bearings)]
            hidden = (rays[:, HIT] > 0) & (rays[:, RANGE] < distances)
            seen |= hidden | ((rays[:, RANGE] > 0) & (fan.height_m - rays[:, DIP] * distances <= LOW_M))
            if not seen.all():
                past_body = outside_m(transform(inverse(car), (ring + fan.eye[:2]) / 2), self._hull) > 0
                seen |= (rays[:, RANGE] == 0) & past_body & _hemmed_in(fan, bearings, obstacles)
        return "" if seen.all() else SIDES[seen.argmin() // PLACES]
