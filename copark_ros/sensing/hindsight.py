"""Mud, raindrops, paint and shadows make vision guess at things on ground that it has just seen bare from elsewhere."""

import math
from collections.abc import Sequence

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, moved_m, transform
from copark_ros.core.kernels import kernel
from copark_ros.sensing import view

CELL_M, CELLS = 0.1, 512  # they wrap round, farther off than the car gets before their trust has run out
UNSURE_M, NEAR_M, CLEAR_M, NEIGHBOURS = 0.2, 2.0, 0.15, 2
# Trust runs out by the second. A look counts in full once the car has moved, since the same view errs the same way.
LOOK_M, BARE_S, GUESS_S, ENOUGH_S, MOST_S = 0.1, 1.5, -4.5, 4.0, 20.0
ROUND_GUESS_M, ROUND_THING_M, ROUND_MOVER_M = 0.15, 0.25, 1.0


@kernel
def _cell(x: float, y: float) -> tuple[int, int]:
    return round(x / CELL_M) % CELLS, round(y / CELL_M) % CELLS


@kernel
def _trust_s(cells: Array, cell: tuple[int, int], now_s: float) -> float:
    left_s = cells[cell][0] - now_s
    return left_s if 0 < left_s < MOST_S + 1 else 0.0


@kernel
def _change(cells: Array, cell: tuple[int, int], now_s: float, by_s: float) -> None:
    """Only a look's first change of a cell counts, so evidence against bare ground must come first."""
    if cells[cell][1] != now_s:
        cells[cell][0], cells[cell][1] = now_s + min(MOST_S, _trust_s(cells, cell, now_s) + by_s), now_s


@kernel
def _change_round(cells: Array, points: Array, radius_m: float, now_s: float, by_s: float) -> None:
    reach = math.ceil(radius_m / CELL_M)
    for x, y in points:
        for i in range(round(x / CELL_M) - reach, round(x / CELL_M) + reach + 1):
            for j in range(round(y / CELL_M) - reach, round(y / CELL_M) + reach + 1):
                if (i * CELL_M - x) ** 2 + (j * CELL_M - y) ** 2 < radius_m**2:
                    _change(cells, (i % CELLS, j % CELLS), now_s, by_s)


@kernel
def _see_past(cells: Array, eyes: Array, ends: Array, errors: Array, now_s: float, by_s: float) -> None:
    ranges = np.hypot(ends[:, 0] - eyes[:, 0], ends[:, 1] - eyes[:, 1])
    free = ranges - np.minimum(2 * errors, np.maximum(errors, 2 * CLEAR_M)) - CLEAR_M
    for n in range(len(ends)):
        first = n - n % view.COLUMNS
        free_m = free[max(first, n - NEIGHBOURS) : min(first + view.COLUMNS, n + NEIGHBOURS + 1)].min()
        for step in range(2, int(min(free_m, NEAR_M) / CELL_M) + 1):
            share = step * CELL_M / ranges[n]
            x, y = eyes[n, 0] + share * (ends[n, 0] - eyes[n, 0]), eyes[n, 1] + share * (ends[n, 1] - eyes[n, 1])
            _change(cells, _cell(x, y), now_s, by_s)


@kernel
def _trusted(cells: Array, points: Array, now_s: float) -> Array:
    return np.array([_trust_s(cells, _cell(x, y), now_s) > ENOUGH_S for x, y in points])


class Hindsight:
    """Each cell of odom holds until when it is trusted to be bare, and when that last changed."""

    def __init__(self, cameras: Array, hull: Hull) -> None:
        self._eyes = np.repeat(cameras[:, :2].astype(float), view.COLUMNS, axis=0)
        along, across = (np.arange(CELL_M - half_m, half_m - CELL_M, CELL_M) for half_m in hull[1:])
        self._under_car = np.stack(np.meshgrid(along + hull[0], across), -1).reshape(-1, 2)
        self.forget()
        self.overruled(1.0, np.ones((len(self._eyes), 4), np.float32), (0.0, 0.0, 0.0), [])  # compiles now
        self.forget()

    def forget(self) -> None:
        self._cells, self._looked_at = np.zeros((CELLS, CELLS, 2)), (math.inf, 0.0, 0.0)

    def overruled(self, time_s: float, columns: Array, car: Pose, movers: Sequence[Sequence[float]]) -> Array:
        """Which of the network's `columns` are unsure, and on trusted ground. `movers` begin with x and y too."""
        cells, ends, errors = self._cells, transform(car, columns[:, :2]), columns[:, 2].astype(float)
        share, self._looked_at = min(1.0, moved_m(self._looked_at, car) / LOOK_M), car
        hit, unsure = columns[:, 3] > 0, errors > UNSURE_M
        movers_m = transform(car, np.reshape([each[:2] for each in movers], (-1, 2)))
        _change_round(cells, movers_m, ROUND_MOVER_M, time_s, -MOST_S)
        _change_round(cells, ends[hit & ~unsure], ROUND_THING_M, time_s, -MOST_S)
        found = hit & unsure & _trusted(cells, ends, time_s)
        _change_round(cells, ends[hit & unsure], ROUND_GUESS_M, time_s, share * GUESS_S)
        _change_round(cells, transform(car, self._under_car), CELL_M, time_s, MOST_S)
        _see_past(cells, transform(car, self._eyes), ends, errors, time_s, share * BARE_S)
        return found
