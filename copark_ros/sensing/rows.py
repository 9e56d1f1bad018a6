"""Bays come in straight rows of one size. So those seen well correct those seen badly, and foretell the next.

Places on the ground are x + iy, in odom.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from copark_ros.core.geometry import Array, compose, relative
from copark_ros.core.places import Place

SAME_M, MOST_CORNERS, SURE_WEIGHT = 0.2, 100, 3.0
ALIKE_RAD, BESIDE_M, MOST_STAGGER = 0.15, 0.6, 1.5
AGREE_M, WRONG_M, GLIMPSED_M = 0.06, 0.12, 0.4


class Corners:
    """Where the slot finder has seen lines meet the aisle, averaged over its looks."""

    def __init__(self) -> None:
        self._at, self._weights = np.empty(0, complex), np.empty(0)

    def add(self, at: complex, score: float) -> None:
        same, weight = np.abs(self._at - at) < SAME_M, score**4
        total = weight + self._weights[same].sum()
        mean = (weight * at + self._weights[same] @ self._at[same]) / total
        self._at = np.append(self._at[~same], mean)[-MOST_CORNERS:]
        self._weights = np.append(self._weights[~same], total)[-MOST_CORNERS:]

    def support(self, places: Array) -> float:
        """Up to 1 for each."""
        nearness = 1 / (1 + np.abs(places.reshape(-1, 1) - self._at) ** 2 / AGREE_M**2)
        return float((nearness @ np.minimum(1, self._weights / SURE_WEIGHT)).sum())

    def glimpsed(self, places: Array) -> bool:
        return bool((np.abs(places.reshape(-1, 1) - self._at) < GLIMPSED_M).any(axis=1).all())


class Row(NamedTuple):
    first: complex  # the middle of the entrance of bay 0
    pitch: complex
    inward: complex
    half_length_m: float

    @property
    def half_width_m(self) -> float:
        return abs((self.pitch / self.inward).imag) / 2

    def corners(self, numbers: Array | float) -> Array:
        return np.add.outer(self.first + numbers * self.pitch, np.array([1j, -1j]) * self.inward * self.half_width_m)

    def bay(self, number: float) -> Place:
        middle = self.first + number * self.pitch + self.half_length_m * self.inward
        yaw_rad = float(np.angle(self.inward))
        return Place(middle.real, middle.imag, yaw_rad, self.half_length_m, self.half_width_m, False, True)


def _side_by_side(bays: list[Place]) -> Iterator[dict[int, Place]]:
    """By their numbers along each row."""
    while bays:
        first, row = bays[0], dict[int, Place]()
        for bay in bays:
            apart = complex(bay.x_m - first.x_m, bay.y_m - first.y_m) * np.exp(-1j * first.yaw_rad)
            number = round(apart.imag / (2 * first.half_width_m))
            in_step = abs(apart.imag - 2 * first.half_width_m * number) < BESIDE_M
            parallel = abs(np.sin(bay.yaw_rad - first.yaw_rad)) < ALIKE_RAD
            if in_step and parallel and abs(apart.real) <= MOST_STAGGER * abs(apart.imag):
                row.setdefault(number, bay)
        bays = [bay for bay in bays if bay not in row.values()]
        yield row


def _fitted(bays: dict[int, Place], corners: Corners, trail: Array) -> tuple[Row, Array]:
    """The row that most bays and corners agree with, and each bay's own entrance corners."""
    numbers, (x, y, yaw, half_lengths, half_widths, *_) = np.array(list(bays)), np.array(list(bays.values())).T
    axes = np.exp(1j * yaw) * np.sign(np.cos(yaw - yaw[0]))
    ends = {way: x + 1j * y - way * axes * half_lengths for way in (1, -1)}
    way = min(ends, key=lambda way: np.abs(ends[way][:, None] - trail).min(axis=1).sum())
    entrances, inward = ends[way], way * complex(np.median(axes.real), np.median(axes.imag))

    def through(pair: tuple[int, int]) -> Row:
        a, b = pair
        pitch = (entrances[b] - entrances[a]) / (numbers[b] - numbers[a])
        return Row(entrances[a] - numbers[a] * pitch, pitch, inward / abs(inward), float(np.median(half_lengths)))

    def agreement(row: Row) -> Array:
        return 1 / (1 + np.abs(entrances - row.first - numbers * row.pitch) ** 2 / AGREE_M**2)

    rows = map(through, combinations(range(len(bays)), 2))
    row = max(rows, key=lambda row: agreement(row).sum() + corners.support(row.corners(numbers)) / 2)
    pitch, first = np.polyfit(numbers, entrances, 1, w=agreement(row))
    own = entrances[:, None] + np.outer(way * axes * half_widths, (1j, -1j))
    return row._replace(first=first, pitch=pitch), own


def rows(bays: list[Place], corners: Corners, trail: Array) -> Iterator[tuple[Row, dict[int, Place], list[int]]]:
    """Each row of two or more, its bays, and the numbers of those that it knows better than their own fits do."""
    for members in (each for each in _side_by_side(bays) if len(each) > 1):
        row, own = _fitted(members, corners, trail)
        wrong = [
            number
            for number, seen in zip(members, own, strict=True)
            if WRONG_M < np.abs(seen - row.corners(number)).max() < BESIDE_M
            and corners.support(seen) < corners.support(row.corners(number)) + 0.5 * (len(members) > 2)
        ]
        yield row, members, wrong


def along_its_lines(own: Place, ends_m: tuple[float, ...], by_row: Place) -> Place:
    """A bay with the ends that its row gives it, except for those where `ends_m` of line span half its width."""
    back, front = (found_m > own.half_width_m for found_m in ends_m)
    if back and front:
        return own
    longer_m = by_row.half_length_m - own.half_length_m
    along_m = longer_m * (back - front) if back or front else relative(own.pose, by_row.pose)[0]
    x, y, _ = compose(own.pose, (along_m, 0.0, 0.0))
    return own._replace(x_m=x, y_m=y, half_length_m=by_row.half_length_m)
