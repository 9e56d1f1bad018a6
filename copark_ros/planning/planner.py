"""Plans a path: Hybrid A* at ever smaller clearances, until one is found."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from copark_ros.core.geometry import Array, Pose, compose, relative, transform
from copark_ros.core.vehicle import SALOON, Vehicle
from copark_ros.planning import hybrid_astar
from copark_ros.planning.detours import CELL_M, detours
from copark_ros.planning.footprint import SLACK_M, Field, gaps, make_field
from copark_ros.planning.joining import GEAR_CHANGE_M, NEVER, join, shorten
from copark_ros.planning.path import Path
from copark_ros.planning.reeds_shepp import MOST_ARCS

CLEARANCES_M = (0.1, 0.05, 0.02)
LEAST_CLEARANCE_M, MOST_CLEARANCE_M = 0.005, 2.0
QUICK_STEPS, LAST_STEPS = 25_000, 80_000
MAX_DISTANCE_M = 200.0
LEAST_BORDER_M, MOST_BORDER_M = 10.0, 30.0  # searched round the start and the goal; more where obstacles reach farther
ORIGIN, WORTH_CHANGES = (0.0, 0.0, 0.0), 2
GOOD_ENOUGH_M = GEAR_CHANGE_M / 2  # a direct curve this near the best imaginable needs no search


class NoPathError(Exception):
    """The text says why."""


class Attempt(NamedTuple):
    clearance_m: float
    fineness: float
    steps: int
    polish_steps: int = 100
    content_with: float = math.inf  # gear changes; a path with more is compared with the next attempt's


class Search:
    """A search that can be carried out a little at a time. `edges` are rows of x0, y0, x1, y1 and thickness.

    `before` is the arc that the car is on as it reaches the start, so that the path suits its gear and steering.
    """

    def __init__(
        self,
        vehicle: Vehicle,
        start: Pose,
        goal: Pose,
        edges: Array,
        attempts: Sequence[Attempt],
        before: tuple[float, float] = (0.0, 0.0),
        lock_share: float = 1.0,
    ) -> None:
        self._start, self._goal, self._before, self._hull = start, relative(start, goal), before, vehicle.hull
        self._lock_bend, self._attempts = lock_share * vehicle.lock_bend, list(attempts)
        if not math.hypot(*self._goal[:2]) <= MAX_DISTANCE_M:
            raise NoPathError(f"the goal is more than {MAX_DISTANCE_M:.0f} m from the start")
        ends = transform((0, 0, -start[2]), edges[:, :4].reshape(-1, 2) - start[:2])
        self._edges = np.column_stack([ends.reshape(-1, 4), edges[:, 4]])
        for name, pose in (("start", ORIGIN), ("goal", self._goal)):
            if gaps(self._edges, pose, self._hull).min(initial=1) < 2 * SLACK_M:
                raise NoPathError(f"the car touches an obstacle at the {name}")
        self._area: tuple[Array, tuple[float, float]] | None = None
        self._under_way: tuple[Field, hybrid_astar.Trees] | None = None
        self._best: Path | None = None

    def _survey(self) -> tuple[Array, tuple[float, float]]:
        middles = np.array([compose(pose, (self._hull[0], 0, 0))[:2] for pose in (self._goal, (0, 0, 0))])
        things = np.concatenate([middles, self._edges[:, :4].reshape(-1, 2)])
        room_m = 2 * self._hull[1]
        low = middles.min(0) - np.clip(middles.min(0) - things.min(0) + room_m, LEAST_BORDER_M, MOST_BORDER_M)
        high = middles.max(0) + np.clip(things.max(0) - middles.max(0) + room_m, LEAST_BORDER_M, MOST_BORDER_M)
        corner, size = tuple(low.tolist()), tuple(((high - low) / CELL_M).astype(int).tolist())
        far = detours(self._edges, corner, size, middles, min(self._hull[1:]))
        if far[(0, *((middles[1] - low) / CELL_M).astype(int))] == NEVER:
            raise NoPathError("no gap as wide as the car leads to the goal")
        return far, corner

    def advance(self, steps: int) -> Path | None:
        """None while the search goes on."""
        if self._under_way is None:
            self._attempt = self._attempts.pop(0)
        path = (None if self._under_way else self._begin()) or self._carry_on(steps)
        if path and (self._best is None or path.gear_changes <= self._best.gear_changes - WORTH_CHANGES):
            self._best = path
        if self._under_way:
            return None
        if self._best:
            # Less room is worth trying only where it could save gear changes.
            narrower = self._attempts and self._attempts[0].clearance_m < self._attempt.clearance_m
            return None if narrower and self._best.gear_changes > self._attempt.content_with else self._best
        if not self._attempts:
            raise NoPathError("the search found no way with enough room to turn")
        return None

    def _begin(self) -> Path | None:
        attempt, word, state = self._attempt, np.empty((MOST_ARCS, 2)), (ORIGIN, self._before, self._goal)
        field = make_field(self._edges, self._hull, attempt.clearance_m, ORIGIN, self._goal)
        cost, least = join(field, *state, (0.0, 0.0), self._lock_bend, NEVER / 2, word)
        if cost < least + GOOD_ENOUGH_M:
            return Path(self._start).then(word.tolist())
        self._area = far, corner = self._area or self._survey()
        effort = attempt.fineness, attempt.steps, attempt.polish_steps
        self._under_way = field, hybrid_astar.plant(*state, far, corner, self._lock_bend, *effort)
        return None

    def _carry_on(self, steps: int) -> Path | None:
        assert self._under_way
        field, trees = self._under_way
        trees, ended = hybrid_astar.grow(field, trees, steps)
        if not ended:
            self._under_way = field, trees
            return None
        self._under_way, arcs = None, hybrid_astar.best_path(trees)
        if arcs is None:
            return None
        return Path(self._start).then(shorten(field, ORIGIN, self._before, arcs, self._lock_bend).tolist())


def plan(
    vehicle: Vehicle,
    start: Pose,
    goal: Pose,
    obstacles: Iterable[ArrayLike],
    clearances_m: Sequence[float] = CLEARANCES_M,
) -> Path:
    """A path that keeps the first of `clearances_m` that it can. Raises NoPathError if there is none.

    An obstacle is a line through points. To close it, repeat the first.
    """
    lines = [np.asarray(points, float).reshape(-1, 2) for points in obstacles]
    edges = [np.hstack([line[:-1], line[1:]]) if len(line) > 1 else np.hstack([line, line]) for line in lines]
    return plan_among(vehicle, start, goal, np.concatenate([np.empty((0, 4)), *edges]), clearances_m)


def plan_among(
    vehicle: Vehicle, start: Pose, goal: Pose, edges: Array, clearances_m: Sequence[float] = CLEARANCES_M
) -> Path:
    """The same for rows of x0, y0, x1, y1."""
    if not (np.isfinite(edges).all() and math.isfinite(sum(start) + sum(goal))):
        raise ValueError("the poses and the obstacles must be finite numbers")
    if not (clearances_m and all(LEAST_CLEARANCE_M <= each <= MOST_CLEARANCE_M for each in clearances_m)):
        raise ValueError(f"give clearances from {LEAST_CLEARANCE_M} to {MOST_CLEARANCE_M} m")
    attempts = [Attempt(float(each), 1.0, QUICK_STEPS) for each in clearances_m[:-1]]
    attempts += [Attempt(float(clearances_m[-1]), fineness, LAST_STEPS) for fineness in (1.0, 0.6)]
    search = Search(vehicle, start, goal, np.pad(edges, ((0, 0), (0, 1))), attempts)
    while (path := search.advance(LAST_STEPS)) is None:
        pass
    return path


def load_kernels() -> None:
    """The first plan compiles them or reads them from disk, which this gets over with."""
    plan(SALOON, (0.0, 0.0, 0.0), (14.0, 0.0, 0.0), [[(8, -1), (8, 1)]])
