"""Fits a slot's rectangle to the lines in a patch of ground.

It is a Hough transform held to a slot's shape and sizes: each side scores for paint along it, and loses for bare
ground. Ground that was not seen says nothing, so a hidden side keeps to the guess.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from copark_ros.core.geometry import Array, Pose, compose, inverse, transform
from copark_ros.core.kernels import kernel
from copark_ros.sensing.slots import PIXEL_M

ROWS, COLUMNS = 105, 209
BESIDE_PX, ALONG_PX = 4, 7  # paint is compared with the ground this far to each side, averaged over this length
LEAST_CONTRAST, ROUGHNESS_SHARE, STRONGEST_SHARE, HUE_WORTH = 0.012, 1.5, 0.15, 2.5
END_PX, INNER_PX, HALF_LINE_M = 14, 8, 0.06
SHARP_WEIGHT = 0.015  # the mosaic's, from about 4 m
BARE, MISSING_M, FACE = 0.6, -0.15, 0.75  # what bare ground costs; what a missing side does; a face against paint
SHIFT_PX, SHIFT_COST = 17, 2.0  # a square metre
PEAK_PX = 3
LONE_SHIFT_M = 0.55  # how far sideways one line alone may move a slot
PRESENT_M, SHORT_M, CLEAR_SHARE = 0.6, 0.25, 0.75
STRAY_M, LINE_TO_CAR_M = 1.5, 0.2  # a shorter mark or face is no side


class Shape(NamedTuple):
    """Along and across: the least, the usual and the most, and what each square metre off the usual costs."""

    lengths: tuple[float, float, float, float]
    widths: tuple[float, float, float, float]
    walled: bool  # cars and kerbs bound it as paint does
    dark: bool = False  # its lines are darker than the ground


class Fit(NamedTuple):
    pose: Pose
    half_length_m: float
    half_width_m: float
    score: float
    found_m: tuple[float, ...]  # how much line or face each side has: right, left, back and front
    paint_m: tuple[float, ...]


@kernel
def _ridges(patch: Array, sign: float) -> tuple[Array, Array]:
    """How much each pixel stands out from the rows above and below it, and how well that can be told, from 0 to 1."""
    rows, columns = patch.shape[:2]
    contrast, known = np.zeros((rows, columns), np.float32), np.zeros((rows, columns), np.float32)
    for row in range(BESIDE_PX, rows - BESIDE_PX):
        for column in range(columns):
            here, above, below = patch[row, column], patch[row - BESIDE_PX, column], patch[row + BESIDE_PX, column]
            if min(here[3], above[3], below[3]) < 1e-4:
                continue
            both = one = other = lighter = also_lighter = 0.0
            for c in range(3):
                a, b = here[c] / here[3] - above[c] / above[3], here[c] / here[3] - below[c] / below[3]
                both, one, other = both + a * b, one + a * a, other + b * b
                lighter, also_lighter = lighter + a / 3, also_lighter + b / 3
            # Shadows and cracks change only the brightness, so a change of hue says more.
            hue = (both / 3 - lighter * also_lighter) / math.sqrt(
                max(one / 3 - lighter**2, other / 3 - also_lighter**2) + 1e-6
            )
            contrast[row, column] = max(0.0, min(sign * lighter, sign * also_lighter), HUE_WORTH * hue)
            known[row, column] = min(1.0, math.sqrt(here[3] / SHARP_WEIGHT))
    return contrast, known


def _faces(edges: Array, pose: Pose) -> Array:
    ends = transform(inverse(pose), edges[:, :4].reshape(-1, 2)).reshape(-1, 2, 2) / PIXEL_M + (COLUMNS // 2, ROWS // 2)
    drawn = np.zeros((ROWS, COLUMNS), np.uint8)
    cv2.polylines(drawn, list((16 * ends[np.abs(ends).max(axis=(1, 2)) < 400]).astype(np.int32)), False, 255, 1, 16, 4)
    return cv2.GaussianBlur(drawn, (5, 5), 1.0).clip(max=110) * np.float32(FACE / 110)


class _Lines:
    """The evidence for lines along the rows of a patch."""

    def __init__(self, patch: Array, faces: Array, shape: Shape) -> None:
        self.contrast, self.known = contrast, known = _ridges(
            cv2.blur(patch, (ALONG_PX, 1)), -1.0 if shape.dark else 1.0
        )
        if not shape.walled:  # the foot of a wall looks much like a line
            known *= 1 - faces / FACE
            faces = np.zeros_like(faces)
        usual, strongest = np.quantile(np.append(contrast[:, ::3][known[:, ::3] > 0], 0), (0.75, 0.99))
        floor = np.float32(max(LEAST_CONTRAST, ROUGHNESS_SHARE * usual))
        above = np.maximum(contrast - floor, 0)
        self.paint = known * above / (above + max(floor, np.float32(STRONGEST_SHARE * strongest)))
        self.lines, self._faces = np.maximum(self.paint, faces), faces
        self.weights = self.lines * (0.1 + np.sqrt(patch[..., 3].clip(max=1)))
        evidence = (1 + BARE) * self.lines - BARE * np.maximum(known, faces)
        self.sums = PIXEL_M * np.cumsum(evidence, axis=1, dtype=np.float64)

    def overshoot_m(self, rows: tuple[int, int], end: int, way: int) -> float:
        """How far `end` lies beyond where the first of two lines stops. 0 if neither is seen to."""
        columns = (end + way * np.arange(-END_PX - INNER_PX, END_PX)).clip(0, self.known.shape[1] - 1)
        stops = []
        for row in rows:
            contrast, known = self.contrast[row - 1 : row + 2, columns].max(axis=0), self.known[row, columns]
            usual = np.quantile(contrast[: INNER_PX + END_PX], 0.6)
            sums = np.cumsum((known * (np.minimum(contrast / (usual + 1e-6), 1) - 0.5))[INNER_PX:])
            if usual > 2 * LEAST_CONTRAST and sums.max() - sums[-1] > 1 and sums.max() > 1:
                stops.append(PIXEL_M * (END_PX - sums.argmax() - 0.5) + HALF_LINE_M)
        return max(stops, default=0.0)

    def peaks(self, row: int, first: int, last: int, unpainted: bool) -> tuple[Array, Array, Array]:
        """Along one side: metres along it, how far off it the line lies there, and a weight."""
        strip = np.s_[row - PEAK_PX : row + PEAK_PX + 1, first:last]
        lines = self.lines[strip].astype(float) ** 2
        if unpainted:  # a kerb's top looks like a line behind its face
            lines = np.where(self._faces[strip].any(axis=0), self._faces[strip] ** 2, lines)
        off_m = PIXEL_M * np.arange(-PEAK_PX, PEAK_PX + 1) @ lines / (lines.sum(axis=0) + 1e-9)
        return PIXEL_M * (np.arange(first, last) - (first + last) / 2), off_m, self.weights[strip].max(axis=0) ** 2


@kernel
def _best_pair(
    own: Array, other: Array, between: tuple[int, int], sizes: tuple[float, float, float, float]
) -> tuple[int, int, float]:
    """The best two rows of `own`, for sides that run `between` two rows of `other`. And the score of all four."""
    (first, last), (least, usual, most, cost), middle = between, sizes, len(own) // 2
    best = 0, 0, -math.inf
    for size in range(round(least / PIXEL_M), round(most / PIXEL_M) + 1):
        for low in range(middle - size // 2 - SHIFT_PX, middle - size // 2 + SHIFT_PX + 1):
            high = low + size
            if low < PEAK_PX or high >= len(own) - PEAK_PX:
                continue
            score = -cost * (size * PIXEL_M - usual) ** 2 - SHIFT_COST * ((low + size / 2 - middle) * PIXEL_M) ** 2
            score += max(MISSING_M, own[low, last] - own[low, first]) + max(
                MISSING_M, own[high, last] - own[high, first]
            )
            score += max(MISSING_M, other[first, high] - other[first, low])
            score += max(MISSING_M, other[last, high] - other[last, low])
            if score > best[2]:
                best = low, high, score
    return best


def _polished(sides: list[tuple[Array, Array, Array]]) -> tuple[Array, float]:
    """How far to move each of the four sides, and how far to turn them all. Stray paint is outvoted."""
    shifts, turn = np.zeros(4), 0.0
    for spread_m in (0.1, 0.04, 0.03):
        normal, right = np.diag([0.01] * 5), np.zeros(5)
        for n, (along_m, off_m, weights) in enumerate(sides):
            lever_m = along_m if n < 2 else -along_m
            trust = weights / (1 + ((off_m - shifts[n] - turn * lever_m) / spread_m) ** 2)
            normal[n, n], normal[4, 4] = normal[n, n] + trust.sum(), normal[4, 4] + trust @ lever_m**2
            normal[n, 4] = normal[4, n] = trust @ lever_m
            right[n], right[4] = trust @ off_m, right[4] + trust @ (lever_m * off_m)
        *moves, turn = np.linalg.solve(normal, right).tolist()
        shifts = np.array(moves)
    return shifts, turn


def _long_enough(back_m: float, front_m: float, found_m: tuple[float, ...], shape: Shape) -> tuple[float, float]:
    """Lines that fade in a shadow make a bay seem short. Unless both ends are seen, it then has the usual length."""
    usual_m, length_m, ends_m = shape.lengths[1], front_m - back_m, found_m[2:]
    faint = sum(found_m[:2]) / 2 < CLEAR_SHARE * length_m
    if shape.walled or min(ends_m) > PRESENT_M or length_m > usual_m - SHORT_M * (2 - faint):
        return back_m, front_m
    if max(ends_m) < PRESENT_M:
        return -usual_m / 2, usual_m / 2
    return (back_m, back_m + usual_m) if ends_m[0] > ends_m[1] else (front_m - usual_m, front_m)


def _to_face_m(faces: Array) -> float:
    """From the first row to the nearest long face along the rows."""
    lengths_m = PIXEL_M / FACE * faces.sum(axis=1)
    long = np.flatnonzero(lengths_m > STRAY_M)
    return PIXEL_M * float(long[0] + lengths_m[long[0] : long[0] + PEAK_PX].argmax()) if len(long) else math.inf


def fit(patch: Array, edges: Array, guess: Pose, shape: Shape, wary: bool = True) -> Fit:
    """`patch` is the mosaic's round `guess`, whose heading must be right to two degrees. `edges` are an outline's."""
    faces = _faces(edges, guess)
    along, across = _Lines(patch, faces, shape), _Lines(cv2.transpose(patch), faces.T, shape)
    back, front = (COLUMNS // 2 + way * round(0.4 * shape.lengths[1] / PIXEL_M) for way in (-1, 1))
    for _ in range(2):
        right, left, _ = _best_pair(along.sums, across.sums, (back, front), shape.widths)
        back, front, score = _best_pair(across.sums, along.sums, (right, left), shape.lengths)
    spans = [(along, right, back, front), (along, left, back, front)]
    spans += [(across, back, right, left), (across, front, right, left)]
    found_m = tuple(PIXEL_M * float(lines.lines[row, first:last].sum()) for lines, row, first, last in spans)
    paint_m = tuple(PIXEL_M * float(lines.paint[row, first:last].sum()) for lines, row, first, last in spans)
    # The foot of a car can pass for a line, but seldom those of two.
    unpainted = [shape.walled and min(ends) < PRESENT_M for ends in (paint_m[2:], paint_m[:2]) for _ in range(2)]
    sides = enumerate(spans)
    shifts, turn = _polished([lines.peaks(row, a, b, n < 2 and unpainted[n]) for n, (lines, row, a, b) in sides])
    places = PIXEL_M * (np.array([right, left, back, front]) - np.repeat([ROWS // 2, COLUMNS // 2], 2))
    for n, (_, row, first, last) in enumerate(spans):
        way = 1 if n % 2 else -1
        if found_m[n] < PRESENT_M and not unpainted[n]:  # many slots are open to the aisle, and end with their lines
            shifts[n] = -way * (across if n < 2 else along).overshoot_m((first, last), row, way)
        elif n < 2 and unpainted[n] and found_m[n] < min(STRAY_M, found_m[1 - n] / 2) and found_m[1 - n] > PRESENT_M:
            shifts[n] = places[1 - n] + shifts[1 - n] + way * shape.widths[1] - places[n]
        if n < 2 and not shape.walled and found_m[n] < PRESENT_M:  # a line in the shade of a car is not behind it
            inside_m = _to_face_m(faces[ROWS // 2 :: way, first:last]) - LINE_TO_CAR_M
            shifts[n] = way * min(way * shifts[n], inside_m - way * places[n])
    right_m, left_m, back_m, front_m = (places + shifts).tolist()
    if wary and min(found_m[:2]) < PRESENT_M < max(paint_m[:2]) and abs(right_m + left_m) / 2 > LONE_SHIFT_M:
        # It may be a lane's line.
        others = np.abs(np.arange(ROWS) - (right, left)[paint_m[1] > paint_m[0]]) > BESIDE_PX
        return fit(patch * others[:, None, None], edges, guess, shape, wary=False)
    back_m, front_m = _long_enough(back_m, front_m, found_m, shape)
    pose = compose(guess, ((back_m + front_m) / 2, (right_m + left_m) / 2, turn))
    return Fit(pose, (front_m - back_m) / 2, (left_m - right_m) / 2, score, found_m, paint_m)
