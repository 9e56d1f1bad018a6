"""A batch of kinematic cars that move by the hybrid policy's arcs, until a Reeds-Shepp curve is clear."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from copark_ros.core.geometry import Array, Pose, along_arc, wrap
from copark_ros.planning import moves
from copark_ros.planning.footprint import TILES, Field, clear_tiles, keep_clear
from copark_ros.planning.joining import NEVER, change_cost
from copark_ros.planning.planner import Attempt, NoPathError, Search
from copark_ros.planning.reeds_shepp import MOST_ARCS, MOST_WORDS
from copark_ros.planning.sensed import LOCK_SHARE
from copark_ros.sim.scene import Scene

RUNNING, FINISHED, TIMEOUT, STRAYED = range(4)
MOST_MOVES, STRAYED_M = 80, 20.0
METRES_A_POINT, MOVE_COST, FINISHING = 30.0, 0.01, 2.0
STARTS = 24  # for each scene: its own, then poses along a planned path
X, Y, YAW, BEND, LENGTH, SCENE, MOVES, FROM_START = range(8)


class Courses(NamedTuple):
    """Each scene in its goal's frame."""

    edges: Array
    first_edge: Array
    starts: Array
    cars: Array  # the hull, the curvature at the lock that is used, and the dip


class Cars(NamedTuple):
    state: Array
    free: Array
    mask: Array
    seen: Array
    reward: Array
    ending: Array
    from_start: Array  # of an episode that just ended


def pack(scenes: list[Scene], seed: int) -> Courses:
    """A scene that Hybrid A* cannot solve quickly is left out. Its paths give starts part of the way in."""
    rng, kept = np.random.default_rng(seed), []
    for scene in (each.seen_from(each.goal) for each in scenes):
        car, clearance_m = scene.vehicle, rng.uniform(0.08, 0.12)
        edges = np.pad(scene.edges(), ((0, 0), (0, 1)))
        try:
            attempts = [Attempt(clearance_m, 1.0, 5000)]
            search = Search(car, scene.start, scene.goal, edges, attempts, lock_share=LOCK_SHARE)
            while (path := search.advance(5000)) is None:
                pass
        except NoPathError:
            continue
        # Gear changes are where the hard decisions are.
        poses, cusps = path.poses(0.2), np.array([leg.start for leg in path.legs()] or [scene.start])
        starts = np.vstack([scene.start, rng.choice(cusps, STARTS // 2), rng.choice(poses, STARTS // 2 - 1)])
        edges, dip_m = keep_clear(edges, car.hull, clearance_m, np.array([scene.start, scene.goal]))
        kept.append((edges, starts, (*car.hull, LOCK_SHARE * car.lock_bend, dip_m)))
    edges, starts, cars = zip(*kept, strict=True)
    return Courses(np.concatenate(edges), np.cumsum([0, *map(len, edges)]), np.array(starts), np.array(cars))


@njit(fastmath=True)
def _potential(pose: Pose) -> float:
    return -0.3 * math.log(0.5 + math.hypot(0.7 * pose[0], 1.3 * pose[1]) + 2.5 * abs(wrap(pose[2])))


@njit(fastmath=True)
def _field(courses: Courses, scene: int, tiles: Array, pool: Array) -> Field:
    car = courses.cars[scene]
    clear_tiles(tiles)
    edges = courses.edges[courses.first_edge[scene] : courses.first_edge[scene + 1]]
    scratch = np.empty((MOST_WORDS, MOST_ARCS, 2)), np.empty(MOST_WORDS)
    return Field(edges, tiles, pool, (car[0], car[1], car[2]), car[4], *scratch)


@njit(fastmath=True)
def _step(c: Cars, courses: Courses, actions: Array, from_start_share: float, tiles: Array, pool: Array) -> None:
    goal, word = (0.0, 0.0, 0.0), np.empty((MOST_ARCS, 2))
    for n in range(len(actions)):
        state = c.state[n]
        scene, pose, arc = int(state[SCENE]), (state[X], state[Y], state[YAW]), (state[BEND], state[LENGTH])
        field, lock_bend, ending = _field(courses, scene, tiles, pool), courses.cars[scene, 3], TIMEOUT
        if state[MOVES] < MOST_MOVES:
            before, was, arc = arc, pose, moves.action_arc(actions[n], c.free[n], lock_bend)
            pose, state[MOVES] = along_arc(pose, arc[0], arc[1]), state[MOVES] + 1
            cost, rest = (
                abs(arc[1]) + change_cost(before, arc, lock_bend),
                moves.finish(field, pose, arc, goal, lock_bend, word),
            )
            c.reward[n] = -cost / METRES_A_POINT - MOVE_COST - _potential(was)
            if rest < NEVER:
                ending, c.reward[n] = FINISHED, c.reward[n] + FINISHING - rest / METRES_A_POINT
            else:
                c.reward[n] += _potential(pose)
                strayed = math.hypot(pose[0], pose[1]) > STRAYED_M
                ending = STRAYED if strayed else TIMEOUT if state[MOVES] == MOST_MOVES else RUNNING
                c.reward[n] -= strayed
        c.ending[n], c.from_start[n] = ending, state[FROM_START]
        while ending != RUNNING:
            scene, state[FROM_START] = np.random.randint(len(courses.cars)), np.random.random() < from_start_share
            start = courses.starts[scene, 0 if state[FROM_START] else np.random.randint(STARTS)]
            field, lock_bend = _field(courses, scene, tiles, pool), courses.cars[scene, 3]
            pose, arc, state[MOVES] = (start[0], start[1], start[2]), (0.0, 0.0), 0
            if state[FROM_START] or moves.finish(field, pose, arc, goal, lock_bend, word) == NEVER:
                ending = RUNNING
        state[X], state[Y], state[YAW], state[BEND], state[LENGTH], state[SCENE] = *pose, *arc, scene
        moves.observe(field, pose, arc, goal, lock_bend, c.free[n], c.mask[n], c.seen[n])
        c.mask[n, 0] |= not c.mask[n].any()  # a move of no length, until the time is up


class HybridEnv:
    """`cars` holds the observations and is updated in place. An episode that ends restarts in the same step."""

    def __init__(self, courses: Courses, size: int, from_start_share: float) -> None:
        self._courses, self._from_start_share = courses, from_start_share
        self._tiles = np.empty((TILES * TILES + 1, 4), np.int64)
        self._pool = np.empty((5, 20 * np.diff(courses.first_edge).max() + 1), np.float32)
        self.cars = Cars(
            state=np.zeros((size, FROM_START + 1)),
            free=np.zeros((size, moves.ARCS)),
            mask=np.zeros((size, moves.ACTIONS), bool),
            seen=np.zeros((size, moves.FEATURES), np.float32),
            reward=np.zeros(size, np.float32),
            ending=np.zeros(size, np.int64),
            from_start=np.zeros(size, bool),
        )
        self.cars.state[:, MOVES] = MOST_MOVES
        self.step(np.zeros(size, np.int64))

    def step(self, actions: Array) -> None:
        _step(self.cars, self._courses, actions, self._from_start_share, self._tiles, self._pool)
