"""How far the car's middle must go round the obstacles to reach a place, whatever its heading."""

import math

import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.core.kernels import kernel, lean_kernel
from copark_ros.planning.footprint import to_edge
from copark_ros.planning.joining import NEVER

CELL_M = 0.4
SHUT = -NEVER  # no way into such a cell looks better than this


@lean_kernel
def _shut(far: Array, edges: Array, corner: tuple[float, float], radius_m: float) -> None:
    """A cell is shut only if no disc of `radius_m` fits anywhere in it."""
    (columns, rows), reach = far.shape, radius_m - CELL_M * math.sqrt(0.5)
    for i in range(len(edges)):
        left, right = min(edges[i, 0], edges[i, 2]) - corner[0], max(edges[i, 0], edges[i, 2]) - corner[0]
        low, high = min(edges[i, 1], edges[i, 3]) - corner[1], max(edges[i, 1], edges[i, 3]) - corner[1]
        for x in range(max(0, int((left - reach) / CELL_M)), min(columns, int((right + reach) / CELL_M) + 1)):
            for y in range(max(0, int((low - reach) / CELL_M)), min(rows, int((high + reach) / CELL_M) + 1)):
                middle = corner[0] + (x + 0.5) * CELL_M, corner[1] + (y + 0.5) * CELL_M
                if far[x, y] != SHUT and to_edge(edges, i, middle[0], middle[1]) < reach:
                    far[x, y] = SHUT


@lean_kernel
def _flood(far: Array, rows: int, first: int, queue: Array, queued: Array) -> None:
    """First come, first served: on a grid few cells need a second visit, which is cheaper than keeping a heap."""
    far[first], queue[0], taken, put, last = 0.0, first, 0, 1, len(queue) - 1
    while taken < put:
        cell, taken = np.uint64(queue[taken & last]), taken + 1
        queued[cell], so_far = False, far[cell]
        for n, step in enumerate((1, -1, rows, -rows, rows + 1, rows - 1, 1 - rows, -1 - rows)):
            beside, onward = cell + np.uint64(step), so_far + CELL_M * (math.sqrt(2) if n > 3 else 1.0)
            if onward < far[beside] - 1e-6:
                far[beside] = onward
                if not queued[beside]:
                    queued[beside], queue[put & last], put = True, beside, put + 1


@kernel
def detours(edges: Array, corner: tuple[float, float], size: tuple[int, int], ends: Array, radius_m: float) -> Array:
    """Metres from each cell to each of `ends`, or NEVER. The outermost cells are shut, so the ends must lie within."""
    (columns, rows), cells = size, size[0] * size[1]
    far = np.empty((len(ends), columns, rows))
    queue, queued = np.empty(1 << math.ceil(math.log2(cells)), np.int32), np.zeros(cells, np.bool_)
    for end in range(len(ends)):
        flat = far[end].reshape(cells)
        far[end] = SHUT
        far[end, 1:-1, 1:-1] = NEVER
        _shut(far[end], edges, corner, radius_m)
        first = int((ends[end, 0] - corner[0]) / CELL_M) * rows + int((ends[end, 1] - corner[1]) / CELL_M)
        _flood(flat, rows, first, queue, queued)
        for cell in range(cells):
            flat[cell] = abs(flat[cell])
    return far
