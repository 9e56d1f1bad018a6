"""The 30 by 30 m occupancy grid round the car, in odom.

Parking needs more than a cell's precision, so an obstacle is kept as points a few centimetres apart. Each later look at
a point moves it towards what was measured, or counts against it if the ray passed through.
"""

import math

import cv2
import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, rectangle, relative, wrap
from copark_ros.core.kernels import kernel, lean_kernel
from copark_ros.core.messages import CELL_M
from copark_ros.sensing import fans
from copark_ros.sensing.fans import FACE, GROUND_CELL_M, HIT, RANGE, Fan

CELLS, FADES = 300, 120
UNKNOWN, FREE, OCCUPIED = -1, 0, 100
X, Y, ERROR, BOTTOM, TOP, EVIDENCE = range(6)
SPACING_M, LATTICE, MOST_POINTS, SPARE_POINTS = 0.05, 640, 20_000, 1000
SURE, MOST_EVIDENCE = 1.0, 4.0
WIRE_EVIDENCE, WIRE_WITHIN_M = 50.0, 4.0
WORST_ERROR_M = 0.3
THINNEST_M, LOWEST_M = 0.04, 0.1
DOUBTFUL = 0.4  # of the usual evidence, for one low return, which may be the ground
INSIDE_M = 0.02
BESIDE_M, TIP_M, SLOWLY = 0.8, 0.5, 0.15
KERB_M, TOP_WIDTH_M, TOP_NOISE_M = 0.21, 0.5, 0.04
# A knee-high thing, such as a cone, often stands on a wider foot that is too flat to tell from the ground.
KNEE_M, FOOT = 0.65, 0.05 * np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)])


@lean_kernel
def _would_have_hit(fan: Fan, k: int, distance: float, bottom_m: float, top_m: float) -> bool:
    """Beams that pass under or over a thing say nothing about it. One that reached the ground just behind it does."""
    if bottom_m > fan.height_m + 0.8 * fan.rise * distance + 0.05:
        return False
    if top_m > fan.height_m - 0.1:
        return True
    shadow_m = distance * fan.height_m / max(0.05, fan.height_m - max(top_m, LOWEST_M))
    last = min(fan.ground.shape[1], int(shadow_m / GROUND_CELL_M) + 1)
    left = right = False
    for cell in range(int(distance / GROUND_CELL_M) + 2, last):
        left, right = left or fan.ground[k, cell], right or fan.ground[k - 1, cell]
    return left and right


@lean_kernel
def _outside_m(point: Array, car: Pose, hull: Hull) -> float:
    along, across, _ = relative(car, (point[X], point[Y], 0.0))
    return max(abs(along - hull[0]) - hull[1], abs(across) - hull[2])


@lean_kernel
def _doubt(point: Array, fan: Fan, k: int, distance: float, error: float, outside_m: float) -> float:
    """The evidence against a point that rays k - 1 and k have both passed."""
    if not _would_have_hit(fan, k, distance, point[BOTTOM], point[TOP]):
        return 0.0
    nearer, farther = min(fan.rays[k - 1, RANGE], fan.rays[k, RANGE]), max(fan.rays[k - 1, RANGE], fan.rays[k, RANGE])
    # A worse look counts for less, and so do rays far enough apart to miss a post.
    error, apart_m = error * max(0.4, distance / nearer), (fan.bearings[k] - fan.bearings[k - 1]) * distance
    weight = max(0.05, (min(1.0, (point[ERROR] + 0.03) / (error + 0.03)) * min(1.0, THINNEST_M / apart_m)) ** 2)
    # A sheet seen edge on hides between any two rays, so points beside the car and the tips of outlines go slowly.
    may_be_a_sheet = outside_m < BESIDE_M or nearer < distance + TIP_M < farther
    return weight * (SLOWLY if fan.shielding and may_be_a_sheet else 1.0)


@lean_kernel
def _confirm(point: Array, fan: Fan, ray: Array, farther_share: float, gain: float, error: float) -> None:
    point[X] += gain * farther_share * (point[X] - fan.eye[0])
    point[Y] += gain * farther_share * (point[Y] - fan.eye[1])
    point[ERROR] += gain * min(0.0, error - point[ERROR])
    point[TOP], point[BOTTOM] = max(point[TOP], ray[fans.TOP]), min(point[BOTTOM], ray[fans.BOTTOM])
    point[EVIDENCE] = max(point[EVIDENCE], min(MOST_EVIDENCE, point[EVIDENCE] + fan.trust))


@lean_kernel
def _revise(points: Array, fan: Fan, reach: float, car: Pose, hull: Hull, known: Array) -> None:
    """Revise the points that the fan looks at, and mark as `known` the rays that end on one."""
    rays, bearings, (eye_x, eye_y, facing) = fan.rays, fan.bearings, fan.eye
    for i in range(len(points)):
        point = points[i]
        dx, dy = point[X] - eye_x, point[Y] - eye_y
        distance = math.sqrt(dx * dx + dy * dy)
        if not fan.blind_m < distance < reach:
            continue
        bearing = wrap(math.atan2(np.float32(dy), np.float32(dx)) - facing)
        k = int(np.searchsorted(bearings, bearing))
        if not 0 < k < len(rays):
            continue
        before, after, step = rays[k - 1, RANGE], rays[k, RANGE], bearings[k] - bearings[k - 1]
        share, error = (bearing - bearings[k - 1]) / step, max(rays[k - 1, fans.ERROR], rays[k, fans.ERROR])
        gate = 0.03 + 2 * min(0.2, math.sqrt(error**2 + point[ERROR] ** 2))
        if min(before, after) > distance + gate:
            point[EVIDENCE] -= _doubt(point, fan, k, distance, error, _outside_m(point, car, hull))
            continue
        ray = rays[k - (share < 0.5)]
        smooth = abs(before - after) < 0.05 + 3 * step * distance  # neither an outline's edge nor a glancing look
        measured = before + share * (after - before) if smooth and rays[k - 1, FACE] and rays[k, FACE] else ray[RANGE]
        if ray[HIT] and abs(measured - distance) < gate:
            gain = 0.6 * smooth * point[ERROR] ** 2 / (point[ERROR] ** 2 + error * error)
            if measured > distance and not ray[FACE]:
                gain *= 0.6 * (measured - distance < TOP_NOISE_M)  # farther back, it is the thing's top
            _confirm(point, fan, ray, measured / distance - 1, gain, error)
            off_m = math.sqrt((point[X] - ray[fans.X]) ** 2 + (point[Y] - ray[fans.Y]) ** 2)
            known[k - (share < 0.5)] |= off_m < 0.02 + error
        elif ray[HIT] and max(point[TOP], ray[fans.TOP]) < KERB_M:
            # Only a kerb's nearer edge matters. In a glancing look, though, the edge lies behind itself.
            head_on = abs(before - after) < 0.03 and max(before, after) < distance - gate
            point[EVIDENCE] -= head_on and distance - measured < TOP_WIDTH_M


@lean_kernel
def _is_wire(fan: Fan, k: int) -> bool:
    """A tall thing that one near ray alone has met. Most sweeps will miss it, which must not count for much."""
    if not (fan.shielding and 0 < k < len(fan.rays) - 1 and fan.rays[k, fans.TOP] - fan.rays[k, fans.BOTTOM] > KERB_M):
        return False
    distance = fan.rays[k, RANGE]
    return distance < WIRE_WITHIN_M and min(fan.rays[k - 1, RANGE], fan.rays[k + 1, RANGE]) > distance + TIP_M


@kernel
def _look(points: Array, count: int, fan: Fan, car: Pose, hull: Hull) -> int:
    """Revise the points, add the fan's new ones, and return how many there are."""
    known = np.zeros(len(fan.rays), np.bool_)
    _revise(points[:count], fan, fan.rays[:, RANGE].max() + WORST_ERROR_M, car, hull, known)
    for k, ray in enumerate(fan.rays):
        wire = _is_wire(fan, k)
        if ray[HIT] and (wire or not known[k]) and ray[fans.ERROR] < WORST_ERROR_M and count < len(points):
            evidence = fan.trust * (DOUBTFUL if not ray[FACE] and ray[fans.TOP] < LOWEST_M else 1.0)
            evidence = WIRE_EVIDENCE if wire else evidence
            points[count] = ray[fans.X], ray[fans.Y], ray[fans.ERROR], ray[fans.BOTTOM], ray[fans.TOP], evidence
            count += 1
    return count


@lean_kernel
def _tidy(points: Array, count: int, lattice: Array, car: Pose, hull: Hull) -> int:
    """Drop what is disproved, off the grid or where the car stands, and merge points that share a square."""
    kept = 0
    for i in range(count):
        x, y = points[i, X], points[i, Y]
        if points[i, EVIDENCE] <= 0 or max(abs(x - car[0]), abs(y - car[1])) > CELLS * CELL_M / 2:
            continue
        if abs(x - car[0]) + abs(y - car[1]) < 12 and _outside_m(points[i], car, hull) < -INSIDE_M:
            continue
        square = math.floor(x / SPACING_M), math.floor(y / SPACING_M)
        j = lattice[square[0] % LATTICE, square[1] % LATTICE]  # never cleared, so what it names is checked
        if j < kept and (math.floor(points[j, X] / SPACING_M), math.floor(points[j, Y] / SPACING_M)) == square:
            if points[i, ERROR] < 0.8 * points[j, ERROR]:
                points[j, X], points[j, Y], points[j, ERROR] = x, y, points[i, ERROR]
            points[j, TOP] = max(points[j, TOP], points[i, TOP])
            points[j, BOTTOM] = min(points[j, BOTTOM], points[i, BOTTOM])
            points[j, EVIDENCE] = max(points[j, EVIDENCE], points[i, EVIDENCE])
        else:
            for n in range(EVIDENCE + 1):
                points[kept, n] = points[i, n]
            lattice[square[0] % LATTICE, square[1] % LATTICE] = kept
            kept += 1
    return kept


class OccupancyGrid:
    def __init__(self, hull: Hull) -> None:
        self._hull, self._count = hull, 0
        self._believed: Array | None = None
        self._points, self._lattice = np.empty((MOST_POINTS, EVIDENCE + 1)), np.zeros((LATTICE, LATTICE), np.uint16)
        self._seen, self._first_cell = np.zeros((CELLS, CELLS), np.uint8), np.zeros(2, int)

    def add(self, looks: list[Fan], car: Pose) -> None:
        first_cell = np.floor(np.array(car[:2]) / CELL_M).astype(int) - CELLS // 2
        if (shift := self._first_cell - first_cell).any():
            slide = np.column_stack([np.eye(2), shift.clip(-CELLS, CELLS)])
            self._seen = cv2.warpAffine(self._seen, slide, (CELLS, CELLS), flags=cv2.INTER_NEAREST)  # type: ignore[assignment]
        self._first_cell, self._believed = first_cell, None
        if self._count > MOST_POINTS - SPARE_POINTS:  # the far ones make room, or a new near one would be lost
            points, self._count = self._points[: self._count], MOST_POINTS - 2 * SPARE_POINTS
            points[:] = points[np.square(points[:, :2] - car[:2]).sum(axis=1).argsort(kind="stable")]
        for fan in looks:
            self._count = _look(self._points, self._count, fan, car, self._hull)
            self._paint(fan)
        self._count = _tidy(self._points, self._count, self._lattice, car, self._hull)

    def _paint(self, fan: Fan) -> None:
        turns = np.exp(1j * (fan.bearings + fan.eye[2]))
        ring = np.concatenate([turns * np.maximum(fan.rays[:, RANGE], fan.blind_m), fan.blind_m * turns[::-8]])
        self.mark_seen(ring.view(float).reshape(-1, 2) + fan.eye[:2])

    def _fill(self, cells: Array, polygon: Array, value: int) -> None:
        cv2.fillPoly(cells, [(16 * (polygon / CELL_M - self._first_cell - 0.5)).astype(np.int32)], value, shift=4)

    def mark_seen(self, polygon: Array) -> None:
        self._fill(self._seen, polygon, FADES)

    def fade(self, car: Pose) -> None:
        """After FADES calls, ground that nothing sees is unknown again. That under the car is not."""
        less = np.ones_like(self._seen)
        self._fill(less, rectangle(car, self._hull), 0)
        cv2.subtract(self._seen, less, self._seen)

    @property
    def points(self) -> Array:
        """Rows of x, y and expected error."""
        if self._believed is None:
            points = self._points[: self._count]
            points = points[points[:, EVIDENCE] >= SURE]
            knee_high = points[(points[:, TOP] > KERB_M) & (points[:, TOP] < KNEE_M), None, : ERROR + 1]
            self._believed = np.concatenate([points[:, : ERROR + 1], (knee_high + FOOT).reshape(-1, ERROR + 1)])
        return self._believed

    def cells(self) -> tuple[tuple[float, float], Array]:
        """The lowest corner, and the cells by y and x."""
        cells = np.where(self._seen, np.int8(FREE), np.int8(UNKNOWN))
        x, y = (np.floor(self.points[:, :2] / CELL_M).astype(int) - self._first_cell).clip(0, CELLS - 1).T
        cells[y, x] = OCCUPIED
        return tuple((self._first_cell * CELL_M).tolist()), cells
