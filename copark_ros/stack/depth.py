"""How far along its slot the goal lies. From close by, a fit now and then misplaces the slot's end."""

import math
from collections import deque
from statistics import median

from copark_ros.core.geometry import Pose, compose, moved_m, relative

FITS, EVERY_M, LEEWAY_M = 21, 0.15, 0.1


class Depth:
    """Fits count by the distance driven, since from one place they all err alike."""

    def __init__(self) -> None:
        self._fits = deque[Pose](maxlen=FITS)
        self._car: Pose = (0.0, 0.0, 0.0)

    def note(self, middle: Pose, car: Pose) -> None:
        if self._fits and moved_m(self._car, car) <= EVERY_M:
            self._fits[-1] = middle
        else:
            self._fits.append(middle)
            self._car = car

    def steadied(self) -> Pose:
        """The newest fit, moved along its axis to within `LEEWAY_M` of the median."""
        newest = self._fits[-1]
        usual_m = median(relative(newest, each)[0] for each in self._fits)
        if abs(usual_m) <= LEEWAY_M:
            return newest
        return compose(newest, (usual_m - math.copysign(LEEWAY_M, usual_m), 0.0, 0.0))
