"""How far the car's middle must go round the obstacles to reach a place, whatever its heading."""

import math

import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.core.kernels import kernel
from copark_ros.planning.footprint import to_edge
from copark_ros.planning.heap import pop, push
from copark_ros.planning.joining import NEVER

CELL_M = 0.4


@kernel
def detours(edges: Array, corner: tuple[float, float], size: tuple[int, int], ends: Array, radius_m: float) -> Array:
    """Metres from each cell to each of `ends`. A cell is shut only if no disc of `radius_m` fits anywhere in it."""
    columns, rows = size
    shut, reach = np.zeros(columns * rows, np.bool_), radius_m - CELL_M * math.sqrt(0.5)
    for i in range(len(edges)):
        left, right = min(edges[i, 0], edges[i, 2]) - corner[0], max(edges[i, 0], edges[i, 2]) - corner[0]
        low, high = min(edges[i, 1], edges[i, 3]) - corner[1], max(edges[i, 1], edges[i, 3]) - corner[1]
        for x in range(max(0, int((left - reach) / CELL_M)), min(columns, int((right + reach) / CELL_M) + 1)):
            for y in range(max(0, int((low - reach) / CELL_M)), min(rows, int((high + reach) / CELL_M) + 1)):
                if not shut[x * rows + y]:
                    middle = corner[0] + (x + 0.5) * CELL_M, corner[1] + (y + 0.5) * CELL_M
                    shut[x * rows + y] = to_edge(edges, i, middle[0], middle[1]) < reach
    far, heap = np.full((len(ends), columns * rows), NEVER), np.empty((4 * columns * rows + 2, 2))
    for end in range(len(ends)):
        cell = int((ends[end, 0] - corner[0]) / CELL_M) * rows + int((ends[end, 1] - corner[1]) / CELL_M)
        far[end, cell] = heap[0, 0] = 0.0
        push(heap, 0.0, cell)
        while heap[0, 0]:
            so_far, cell = pop(heap)
            x, y = divmod(cell, rows)
            for dx in range(-(x > 0), 1 + (x < columns - 1) if so_far == far[end, cell] else -1):
                for dy in range(-(y > 0), 1 + (y < rows - 1)):
                    beside, onward = cell + dx * rows + dy, so_far + CELL_M * (math.sqrt(2) if dx and dy else 1.0)
                    if onward < far[end, beside] - 1e-6 and not shut[beside]:
                        far[end, beside] = onward
                        push(heap, onward, beside)
    return far.reshape(len(ends), columns, rows)
