"""From the network's columns to the points that the shield heeds."""

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, transform
from copark_ros.sensing.bodywork import is_bodywork
from copark_ros.sensing.hindsight import Hindsight
from copark_ros.sensing.moving import MovingThings
from copark_ros.sensing.overlap import Overlap
from copark_ros.sensing.tips import unseen_feet


def as_cloud(columns: Array, dropped: Array | bool = False) -> Array:
    """A column that ends on nothing has an infinite error."""
    x, y, error, obstacle = columns.T
    return np.column_stack([x, y, np.zeros_like(x), np.where(obstacle > dropped, error, np.float32(np.inf))])


class Vetting:
    def __init__(self, cameras: Array, hull: Hull, moving: MovingThings) -> None:
        self._cameras, self._hull, self._moving = cameras, hull, moving
        self._overlap, self._hindsight = Overlap(cameras), Hindsight(cameras, hull)

    def forget(self) -> None:
        self._overlap.forget()
        self._hindsight.forget()

    def look(self, time_s: float, columns: Array, car: Pose) -> tuple[Array, Array]:
        """`Cloud` rows: one for each column, and those to keep clear of."""
        dropped = is_bodywork(columns, self._cameras, self._hull, car, time_s, self._moving)
        dropped |= self._overlap.overruled(columns, car)
        dropped |= self._hindsight.overruled(time_s, columns, car, self._moving.now(time_s, car))
        cloud = as_cloud(columns, dropped)
        feet = unseen_feet(cloud, self._hull)
        feet = feet[~self._overlap.was_bare(transform(car, feet[:, :2]))] if len(feet) else feet
        return cloud, np.concatenate([cloud[np.isfinite(cloud[:, 3])], feet])
