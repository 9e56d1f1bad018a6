"""Obstacle points as far fewer straight edges, each thick enough to hold its points."""

import math

import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.core.kernels import kernel

TILE_M = 0.8
THICKNESS_M, THICKNESS_OF_ERROR = 0.015, 0.3
GAP_M = 0.3


@kernel
def _fit(points: Array, firsts: Array) -> Array:
    """Each run of `points` that begins at one of `firsts` is halved until it is straight and unbroken."""
    edges, count, along = np.empty((len(points), 6)), 0, np.empty(len(points))
    runs = [(firsts[n], firsts[n + 1]) for n in range(len(firsts) - 1)]
    while runs:
        first, end = runs.pop()
        x = y = error = xx = xy = yy = low = high = right = left = 0.0
        for i in range(first, end):
            x, y, error = x + points[i, 0], y + points[i, 1], error + points[i, 2]
        x, y, error = x / (end - first), y / (end - first), error / (end - first)
        for i in range(first, end):
            dx, dy = points[i, 0] - x, points[i, 1] - y
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
        cos, sin = math.cos(math.atan2(2 * xy, xx - yy) / 2), math.sin(math.atan2(2 * xy, xx - yy) / 2)
        for i in range(first, end):
            dx, dy = points[i, 0] - x, points[i, 1] - y
            along[i], across = cos * dx + sin * dy, cos * dy - sin * dx
            low, high, right, left = min(low, along[i]), max(high, along[i]), min(right, across), max(left, across)
        straight = (left - right) / 2 < max(THICKNESS_M, THICKNESS_OF_ERROR * error)
        if straight and high - low < GAP_M * math.sqrt(end - first):
            x, y = x - sin * (left + right) / 2, y + cos * (left + right) / 2
            edges[count] = x + cos * low, y + sin * low, x + cos * high, y + sin * high, (left - right) / 2, error
            count += 1
            continue
        middle = first
        for i in range(first, end):
            if along[i] < (low + high) / 2:
                for n in range(3):
                    points[i, n], points[middle, n] = points[middle, n], points[i, n]
                middle += 1
        runs.append((first, middle))
        runs.append((middle, end))
    return edges[:count]


def outline(points: Array) -> Array:
    """From rows of x, y and expected error to rows of x0, y0, x1, y1, thickness to each side and expected error."""
    tiles = (points[:, :2] // TILE_M) @ (1, 1000)
    order = tiles.argsort(kind="stable")
    return _fit(points[order], np.append(np.unique(tiles[order], return_index=True)[1], len(points)))
