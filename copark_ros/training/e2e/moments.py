"""What a demonstration teaches at one moment."""

from typing import NamedTuple

from copark_ros.core.geometry import Array


class Moments(NamedTuple):
    """A row for each. Poses are seen from the car, and what is not known is NaN."""

    views: Array  # or the grid that they lift to, in bytes, while the encoder does not learn
    cameras: Array
    ranges: Array
    body: Array
    goal: Array
    steps: Array
    tokens: Array
