"""People and other things that follow a script. They never give way to a moving car, but step round a standing one."""

import math

import numpy as np

from copark_ros.core.geometry import Hull, Pose, compose, relative
from copark_ros.sim.scene import Mover

BERTH_M, WIDEST_BERTH_M = 0.15, 0.9
CATCH_UP_MPS = 0.5


def stepped(
    here: Pose, aim: Pose, stride_m: float, size_m: float, middle: Pose, hull: Hull, standing: bool, way: float
) -> tuple[Pose, float]:
    """One stride towards `aim`, past a car with that `middle`. `way` is how it is going round, once it has chosen.

    Plain arithmetic, which training compiles too.
    """
    (x, y, _), (to_x, to_y, _) = relative(middle, here), relative(middle, aim)
    share = min(1.0, stride_m / max(1e-9, math.hypot(to_x - x, to_y - y)))
    dx, dy, berth_m = share * (to_x - x), share * (to_y - y), min(WIDEST_BERTH_M, size_m / 2 + BERTH_M)
    in_x, in_y = hull[1] + berth_m - abs(x), hull[2] + berth_m - abs(y)
    deeper = min(hull[1] + berth_m - abs(x + dx), hull[2] + berth_m - abs(y + dy)) > max(0.0, min(in_x, in_y))
    if standing and deeper:
        along_x, along_y = (0.0, math.copysign(1.0, x)) if in_x <= in_y else (-math.copysign(1.0, y), 0.0)
        way = way or math.copysign(1.0, along_x * dx + along_y * dy)
        dx, dy = way * stride_m * along_x, way * stride_m * along_y
    else:
        way = 0.0
    x, y, _ = compose(middle, (x + dx, y + dy, 0.0))
    return (x, y, aim[2]), way


class Walker:
    def __init__(self, mover: Mover, hull: Hull) -> None:
        self._track, self._hull, self._size_m = np.array(mover.track).T, hull, math.hypot(*mover.size_m)
        self._hinged, self._way = mover.kind == "door", 0.0
        self.pose = self._scripted = self._script(0.0)

    def _script(self, time_s: float) -> Pose:
        x, y, yaw = (float(np.interp(time_s, self._track[0], column)) for column in self._track[1:])
        return x, y, yaw

    def advance(self, time_s: float, dt_s: float, car: Pose, standing: bool) -> None:
        before, self._scripted = self._scripted, self._script(time_s)
        stride_m = math.dist(before[:2], self._scripted[:2]) + CATCH_UP_MPS * dt_s
        beside = compose(car, (self._hull[0], 0.0, 0.0)), self._hull, standing and not self._hinged
        self.pose, self._way = stepped(self.pose, self._scripted, stride_m, self._size_m, *beside, self._way)
