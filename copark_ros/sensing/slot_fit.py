"""Fits a slot's rectangle to the lines in a patch of ground.

It is a Hough transform held to a slot's shape and sizes: each side scores for paint along it, and loses for bare
ground. Ground that was not seen says nothing, so a hidden side keeps to the guess.
"""

import math
from typing import Any, NamedTuple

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
PEAK_PX, TOP_PX = 3, 7
LONE_SHIFT_M = 0.55  # how far sideways one line alone may move a slot
PRESENT_M, SHORT_M, CLEAR_SHARE = 0.6, 0.25, 0.75
STRAY_M, LINE_TO_CAR_M = 1.5, 0.2  # a shorter mark or face is no side

f32: Any = np.float32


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
    logs, weights = np.empty((3, rows, columns), f32), patch[..., 3].copy()
    for row in range(rows):
        for c in range(3):
            for column in range(columns):
                logs[c, row, column] = patch[row, column, c] / max(f32(1e-4), weights[row, column])
    contrast, known, third = np.zeros((rows, columns), f32), np.zeros((rows, columns), f32), f32(1 / 3)
    for row in range(BESIDE_PX, rows - BESIDE_PX):
        above, below = row - BESIDE_PX, row + BESIDE_PX
        for column in range(columns):
            both = one = other = lighter = also_lighter = f32(0)
            for c in range(3):
                a, b = logs[c, row, column] - logs[c, above, column], logs[c, row, column] - logs[c, below, column]
                both, one, other = both + a * b, one + a * a, other + b * b
                lighter, also_lighter = lighter + a * third, also_lighter + b * third
            # Shadows and cracks change only the brightness, so a change of hue says more.
            spread = max(f32(0), one * third - lighter * lighter, other * third - also_lighter * also_lighter)
            hue = (both * third - lighter * also_lighter) / np.sqrt(spread + f32(1e-6))
            seen = f32(min(weights[row, column], weights[above, column], weights[below, column]) >= f32(1e-4))
            stands_out = max(f32(0), min(f32(sign) * lighter, f32(sign) * also_lighter), f32(HUE_WORTH) * hue)
            contrast[row, column] = seen * stands_out
            known[row, column] = seen * min(f32(1), np.sqrt(weights[row, column] / f32(SHARP_WEIGHT)))
    return contrast, known


@kernel
def _evidence(contrast: Array, known: Array, faces: Array, floor: float, strong: float) -> tuple[Array, Array, Array]:
    """The paint; that or a face; and along each row, the running score of a side."""
    paint, lines, sums = np.empty_like(contrast), np.empty_like(contrast), np.empty(contrast.shape)
    for row in range(len(contrast)):
        total = 0.0
        for column in range(contrast.shape[1]):
            above, face = max(0.0, contrast[row, column] - floor), faces[row, column]
            paint[row, column] = known[row, column] * above / (above + max(floor, strong))
            lines[row, column] = line = max(paint[row, column], face)
            total += (1 + BARE) * line - BARE * max(known[row, column], face)
            sums[row, column] = PIXEL_M * total
    return paint, lines, sums


def _ranked(values: Array, share: float) -> float:
    """A quantile, in a tenth of NumPy's time."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank]) if len(values) else 0.0


def _faces(edges: Array, pose: Pose) -> Array:
    ends = transform(inverse(pose), edges[:, :4].reshape(-1, 2)).reshape(-1, 2, 2) / PIXEL_M + (COLUMNS // 2, ROWS // 2)
    drawn = np.zeros((ROWS, COLUMNS), np.uint8)
    cv2.polylines(drawn, list((16 * ends[np.abs(ends).max(axis=(1, 2)) < 400]).astype(np.int32)), False, 255, 1, 16, 4)
    return cv2.GaussianBlur(drawn, (5, 5), 1.0).clip(max=110) * np.float32(FACE / 110)


def _with_tops(faces: Array) -> Array:
    """Widened away from the middle row."""
    middle, strip = len(faces) // 2, np.ones((TOP_PX, 1), np.uint8)
    lower, upper = faces[:middle], faces[middle:]
    return np.vstack([cv2.dilate(lower, strip, anchor=(0, 0)), cv2.dilate(upper, strip, anchor=(0, TOP_PX - 1))])


class _Lines:
    """The evidence for lines along the rows of a patch."""

    def __init__(self, patch: Array, faces: Array, shape: Shape) -> None:
        self.contrast, self.known = contrast, known = _ridges(
            cv2.blur(patch, (ALONG_PX, 1)), -1.0 if shape.dark else 1.0
        )
        if not shape.walled:  # the foot of a wall looks much like a line, and so does the top of a kerb
            known *= 1 - _with_tops(faces) / FACE
            faces = np.zeros_like(faces)
        seen = contrast[:, ::3][known[:, ::3] > 0]
        floor, strong = (
            max(LEAST_CONTRAST, ROUGHNESS_SHARE * _ranked(seen, 0.75)),
            STRONGEST_SHARE * _ranked(seen, 0.99),
        )
        self.paint, self.lines, self.sums = _evidence(contrast, known, faces, floor, strong)
        self._faces, self._weights = faces, patch[..., 3]

    def overshoot_m(self, rows: tuple[int, int], end: int, way: int) -> float:
        """How far `end` lies beyond where the first of two lines stops. 0 if neither is seen to."""
        columns = (end + way * np.arange(-END_PX - INNER_PX, END_PX)).clip(0, self.known.shape[1] - 1)
        stops = []
        for row in rows:
            contrast, known = self.contrast[row - 1 : row + 2, columns].max(axis=0), self.known[row, columns]
            usual = _ranked(contrast[: INNER_PX + END_PX], 0.6)
            sums = np.cumsum((known * (np.minimum(contrast / (usual + 1e-6), 1) - 0.5))[INNER_PX:])
            if usual > 2 * LEAST_CONTRAST and sums.max() - sums[-1] > 1 and sums.max() > 1:
                stops.append(PIXEL_M * (END_PX - sums.argmax() - 0.5) + HALF_LINE_M)
        return max(stops, default=0.0)

    def peaks(self, row: int, first: int, last: int, unpainted: bool) -> Array:
        """Along one side: metres along it, how far off it the line lies there, and a weight."""
        strip = np.s_[row - PEAK_PX : row + PEAK_PX + 1, first:last]
        lines = self.lines[strip].astype(float) ** 2
        if unpainted:  # a kerb's top looks like a line behind its face
            lines = np.where(self._faces[strip].any(axis=0), self._faces[strip] ** 2, lines)
        off_m = PIXEL_M * np.arange(-PEAK_PX, PEAK_PX + 1) @ lines / (lines.sum(axis=0) + 1e-9)
        weights = (self.lines[strip] * (0.1 + np.sqrt(np.minimum(self._weights[strip], 1)))).max(axis=0) ** 2
        return np.array([PIXEL_M * (np.arange(first, last) - (first + last) / 2), off_m, weights])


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


@kernel
def _polished(sides: tuple[Array, ...]) -> tuple[Array, float]:
    """How far to move each of the four sides, and how far to turn them all. Stray paint is outvoted."""
    shifts, turn = np.zeros(4), 0.0
    for spread_m in (0.1, 0.04, 0.03):
        # Least squares, in which only the turn ties the sides together.
        levers, stiffness, torque = np.zeros(4), 0.01, 0.0
        for n in range(4):
            total, lever, off = 0.01, 0.0, 0.0
            for i in range(sides[n].shape[1]):
                lever_m, off_m = sides[n][0, i] * (1 if n < 2 else -1), sides[n][1, i]
                trust = sides[n][2, i] / (1 + ((off_m - shifts[n] - turn * lever_m) / spread_m) ** 2)
                total, lever, off = total + trust, lever + trust * lever_m, off + trust * off_m
                stiffness, torque = stiffness + trust * lever_m**2, torque + trust * lever_m * off_m
            shifts[n], levers[n] = off / total, lever / total
            stiffness, torque = stiffness - lever * levers[n], torque - lever * shifts[n]
        turn = torque / stiffness
        for n in range(4):
            shifts[n] -= turn * levers[n]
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
    along, across = _Lines(patch, faces, shape), _Lines(cv2.transpose(patch), cv2.transpose(faces), shape)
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
    shifts, turn = _polished(tuple(each.peaks(row, a, b, n < 2 and unpainted[n]) for n, (each, row, a, b) in sides))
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
