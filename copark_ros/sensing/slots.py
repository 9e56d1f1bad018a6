"""Painted slots in a picture of the ground from above, with the car in its middle.

A network marks where dividing lines meet the aisle. Two such corners make a slot if its size is one that cars use.
"""

import math
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.core.models import open_model

FORMAT, SHIPPED_MODEL = "slots 1", Path(__file__).with_name("slots.onnx")
PIXEL_M, CELL_PX = 0.05, 8
CELL_M = PIXEL_M * CELL_PX
# What the network says of each cell. The way to the corner is in cells; the dividing line points into the slot.
CORNER, TO_X, TO_Y, INWARD_X, INWARD_Y, ENTRANCE, TAKEN, CHANNELS = range(8)

SURE, LIKELY, VOTING, SAME_M, APART_M = 0.5, 0.3, 0.2, 0.25, 0.5
BAY_M, PARALLEL_M = (1.9, 3.7), (4.6, 8.2)  # between the dividing lines
ALIKE_RAD, SQUARE_RAD, MOST_SLANT_RAD = math.radians(25), math.radians(18), math.radians(62)
DEEPEST_M = 4.0  # into a slot, for the middle of a car
DARKEST = 50  # the mean grey of the darkest pictures that the network has learnt from
FREE_BELOW = 0.25  # when in doubt a slot is taken


class Corner(NamedTuple):
    """As x + iy, in metres from the picture's top left corner, with y down."""

    at: complex
    inward: complex
    score: float


class Slot(NamedTuple):
    """Seen from the aisle, `left` is on the left."""

    left: complex
    right: complex
    inward: complex
    free: bool
    score: float


def cell_centres(rows: int, columns: int) -> Array:
    y, x = np.indices((rows, columns))
    return (x + 0.5 + 1j * (y + 0.5)) * CELL_M


def _sample(channel: Array, places: Array) -> float:
    cells = np.atleast_2d(places / CELL_M - (0.5 + 0.5j)).astype(np.complex64)
    return float(cv2.remap(channel, cells.real, cells.imag, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).mean())


def _corners(cells: Array) -> list[Corner]:
    voting = cells[CORNER] > VOTING
    weights, to_x, to_y, inward_x, inward_y = cells[: INWARD_Y + 1, voting]
    votes, corners = cell_centres(*voting.shape)[voting] + CELL_M * (to_x + 1j * to_y), []
    while weights.max(initial=0) > SURE:
        apart_m = np.abs(votes - votes[weights.argmax()])
        same = weights * (apart_m < SAME_M)
        inward = same @ (inward_x + 1j * inward_y)
        corners.append(Corner(same @ votes / same.sum(), inward / (abs(inward) + 1e-9), float(weights.max())))
        weights = weights * (apart_m > APART_M)
    return corners


def _slot(cells: Array, left: Corner, right: Corner, corners: list[Corner]) -> Slot | None:
    entrance, inward = right.at - left.at, left.inward + right.inward
    if abs(entrance) > PARALLEL_M[1] or abs(np.angle(left.inward / right.inward)) > ALIKE_RAD:
        return None
    inward /= abs(inward)
    width_m, slant_rad = (entrance / inward).imag, abs(np.angle(entrance / inward / 1j))
    is_bay = BAY_M[0] < width_m < BAY_M[1] and slant_rad < MOST_SLANT_RAD
    if not (is_bay or (PARALLEL_M[0] < width_m and slant_rad < SQUARE_RAD)):
        return None
    for other in corners:
        between = (other.at - left.at) / entrance
        if 0.15 < between.real < 0.85 and abs(between.imag * entrance) < SAME_M:
            return None
    line = left.at + np.linspace(0.15, 0.85, 8) * entrance
    if not is_bay and max(_sample(cells[CORNER], place) for place in line[2:-2]) > VOTING:
        return None  # two bays, with the line between them in doubt
    score = _sample(cells[ENTRANCE], line)
    taken = _sample(cells[TAKEN], line[2:-2, None] + inward * np.linspace(0.5, 1.7, 4))
    return Slot(left.at, right.at, inward, taken < FREE_BELOW, score) if score > LIKELY else None


def read_slots(cells: Array, corners: list[Corner] | None = None) -> list[Slot]:
    """From the network's answer. A corner is the left one of one slot at most, and the right one of another."""
    corners, slots = corners or _corners(cells), list[Slot]()
    found = filter(None, (_slot(cells, left, right, corners) for left, right in permutations(corners, 2)))
    for slot in sorted(found, key=lambda slot: -slot.score):
        if not any(slot.left == other.left or slot.right == other.right for other in slots):
            slots.append(slot)
    return slots


class SlotFinder:
    def __init__(self, model: Path = SHIPPED_MODEL, mirrors: int = 4) -> None:
        self._session, self._ways = open_model(model, FORMAT), list(product((1, -1), repeat=2))[:mirrors]

    def _mirrored(self, picture: Array, way_x: int, way_y: int) -> Array:
        """The answer for a mirror image, mirrored back. Its mistakes are partly other ones."""
        cells = self._session.run(None, {"picture": picture[::way_y, ::way_x].copy()})[0][:, ::way_y, ::way_x]
        cells[[TO_X, INWARD_X]] *= way_x
        cells[[TO_Y, INWARD_Y]] *= way_y
        return cells

    def __call__(self, picture: Array, metres_per_pixel: float) -> list[Slot]:
        return self.look(picture, metres_per_pixel)[0]

    def look(self, picture: Array, metres_per_pixel: float) -> tuple[list[Slot], list[Corner]]:
        """`picture` is RGB."""
        scale, (height_m, width_m) = metres_per_pixel / PIXEL_M, np.multiply(picture.shape[:2], metres_per_pixel)
        small = cv2.resize(
            picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        )
        small = cv2.convertScaleAbs(small, alpha=max(1.0, DARKEST / (float(small.mean()) + 1e-3)))
        below, beside = (-side % (2 * CELL_PX) for side in small.shape[:2])
        padded = cv2.copyMakeBorder(small, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=cv2.mean(small))
        cells = np.mean([self._mirrored(padded, *ways) for ways in self._ways], axis=0)
        corners, middle = _corners(cells), complex(width_m, height_m) / 2
        # Far from the car the network cannot tell a slot's back from its entrance.
        slots = [s for s in read_slots(cells, corners) if ((middle - s.left) / s.inward).real < DEEPEST_M]
        inside = [s for s in slots if all(0 <= at.real <= width_m and 0 <= at.imag <= height_m for at in s[:2])]
        return inside, corners
