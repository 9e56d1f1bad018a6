import heapq
import itertools
import math

import numpy as np
import pytest
import shapely

from copark_ros.planning.detours import CELL_M, detours
from copark_ros.planning.joining import NEVER


@pytest.mark.parametrize("seed", range(4))
def test_detours_are_those_that_dijkstra_finds(seed):
    rng, size = np.random.default_rng(seed), (40, 31)
    edges = np.pad(rng.uniform(4, 16, (7, 4)), ((0, 0), (0, 1)))
    walls = shapely.multilinestrings(edges[:, :4].reshape(-1, 2, 2))
    middles = shapely.points((np.moveaxis(np.indices(size), 0, -1) + 0.5) * CELL_M)
    is_open = np.pad((walls.distance(middles) >= 0.9 - CELL_M * math.sqrt(0.5))[1:-1, 1:-1], 1)
    expected, heap = np.full(size, NEVER), [(0.0, 2, 2)]
    while heap:
        so_far, x, y = heapq.heappop(heap)
        if is_open[x, y] and expected[x, y] == NEVER:
            expected[x, y] = so_far
            for dx, dy in itertools.product((-1, 0, 1), repeat=2):
                heapq.heappush(heap, (so_far + CELL_M * math.hypot(dx, dy), x + dx, y + dy))
    assert detours(edges, (0.0, 0.0), size, np.array([(1.0, 1.0)]), 0.9)[0] == pytest.approx(expected, abs=1e-4)
