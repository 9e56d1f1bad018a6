"""Unmarked gaps: two faces in the grid that look at each other from about a car's width or length apart."""

import math
from collections.abc import Iterator
from itertools import combinations

import cv2
import numpy as np

from copark_ros.core.geometry import Hull, Pose
from copark_ros.core.messages import CELL_M, Grid
from copark_ros.sensing.grid import OCCUPIED

NEAR_M, ALIKE_RAD, ALONG_AISLE_RAD = 9.0, math.radians(12), math.radians(25)
FLANK_M, END_M = 2.0, (0.9, 2.6)  # how much of a parked car's side, or of its end, must be in the grid
SPARE_WIDTH_M, SPARE_LENGTH_M = (0.2, 2.4), (0.3, 3.6)


def _faces(grid: Grid, car: complex) -> list[tuple[complex, complex]]:
    solid = cv2.dilate((grid.cells == OCCUPIED).view(np.uint8), np.ones((2, 2), np.uint8))
    lines = cv2.HoughLinesP(solid, 1, math.radians(2), 8, minLineLength=END_M[0] / CELL_M, maxLineGap=3)
    ends = (CELL_M * np.reshape(() if lines is None else lines, (-1, 2, 2)) + grid.corner_m) @ (1, 1j)
    return [(a, b) for a, b in ends.tolist() if abs((a + b) / 2 - car) < NEAR_M]


def gaps(grid: Grid, car: Pose, hull: Hull) -> Iterator[tuple[Pose, float, bool]]:
    """Each one's middle, the metres between its faces, and whether it lies along the aisle, which the car follows."""
    here, heading = complex(*car[:2]), np.exp(1j * car[2])
    for (a, b), (c, d) in combinations(_faces(grid, here), 2):
        one, other = b - a, (d - c) * math.copysign(1, ((d - c) / (b - a)).real)
        if abs(np.angle(other / one)) > ALIKE_RAD:
            continue
        way, lengths = (one + other) / abs(one + other), (abs(one), abs(other))
        way *= math.copysign(1, (((a + b + c + d) / 4 - here) / way).real)
        apart, middle = (c + d - a - b) / 2 / way, (a + b + c + d) / 4
        across_m, off_aisle_rad = abs(apart.imag), math.asin(min(1, abs((way / heading).imag)))
        if abs(((middle - here) / heading).imag) < 1.5 * hull[2]:
            continue  # the car's own lane
        is_bay = SPARE_WIDTH_M[0] < across_m - 2 * hull[2] < SPARE_WIDTH_M[1] and min(lengths) > FLANK_M
        is_parallel = SPARE_LENGTH_M[0] < across_m - 2 * hull[1] < SPARE_LENGTH_M[1] and max(lengths) < END_M[1]
        if is_bay and off_aisle_rad > ALONG_AISLE_RAD and abs(apart.real) < hull[1]:
            mouth_m = np.mean([min(((end - middle) / way).real for end in face) for face in ((a, b), (c, d))])
            middle += way * (mouth_m + hull[1])
            yield (middle.real, middle.imag, float(np.angle(way))), across_m, False
        elif is_parallel and off_aisle_rad > math.pi / 2 - ALONG_AISLE_RAD and abs(apart.real) < 0.7:
            yield (middle.real, middle.imag, float(np.angle(1j * way))), across_m, True
