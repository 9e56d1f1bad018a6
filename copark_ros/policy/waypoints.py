"""Waypoints as tokens. Each is given from the one before: a direction, a length, and a share of the lock's curvature.

So every answer is a path that the car can drive. Direction 0 is the end token, and NaN stands for unknown.
"""

from collections.abc import Callable
from itertools import groupby

import numpy as np

from copark_ros.core.geometry import Array, Pose, along_arc
from copark_ros.planning.path import Path

STRIDE_M, TWITCH_M = 0.6, 0.04
# What the decoder is told for each token: the pose that it begins from, the token before, and at first the speed.
STEP_SIZE = 7


def begin_step(way: float, bend_share: float, speed_mps: float) -> tuple[float, ...]:
    """The begin token is how the car came here."""
    return 0.0, 0.0, 0.0, way, 0.0, bend_share, abs(speed_mps)


def _legs(poses: Array) -> list[tuple[float, Array, Array]]:
    """Each one's direction, its poses, and how far along it they are."""
    ways = np.exp(0.5j * (poses[1:, 2] + poses[:-1, 2]))
    travels = (np.diff(poses[:, :2] @ (1, 1j)) / ways).real
    runs = [list(run) for _, run in groupby(np.flatnonzero(travels), key=lambda n: travels[n] > 0)]
    legs = []
    for forward, parts in groupby(
        (run for run in runs if abs(travels[run].sum()) > TWITCH_M), lambda run: travels[run[0]] > 0
    ):
        moves = np.concatenate(list(parts))
        legs.append((2.0 * forward - 1, poses[[moves[0], *moves + 1]], np.r_[0, np.abs(travels[moves]).cumsum()]))
    return legs


def tokenised(
    poses: Array, finished: bool, begin: tuple[float, ...], lock_bend: float, count: int
) -> tuple[Array, Array]:
    """The steps and the tokens of a drive through `poses`, which begin at the origin."""
    steps, tokens = [begin], list[tuple[float, float, float]]()
    for way, leg, along in _legs(np.column_stack([poses[:, :2], np.unwrap(poses[:, 2])])):
        marks = np.r_[np.arange(0, along[-1] - TWITCH_M, STRIDE_M), along[-1]]
        ends = np.column_stack([np.interp(marks, along, column) for column in leg.T])
        for end, length_m, turn in zip(ends[1:], np.diff(marks), np.diff(ends[:, 2]), strict=True):
            tokens.append((way, min(STRIDE_M, length_m), min(1.0, max(-1.0, way * turn / length_m / lock_bend))))
            steps.append((*end, *tokens[-1], 0.0))
    tokens = [*tokens, (0.0, 0.0, 0.0)] if finished else tokens[:-1]
    unknown, unused = [(np.nan,) * 3] * count, [(0.0,) * STEP_SIZE] * count
    return np.array([*steps, *unused][:count], np.float32), np.array([*tokens, *unknown][:count], np.float32)


def unrolled(decode: Callable[[Array], Array], begins: Array, lock_bends: Array, count: int) -> Array:
    """Tokens for several cars, one at a time. `decode` answers the last of each car's steps so far.

    An answer is logits for reverse, the end and forward; then a length and a curvature for reverse, and for forward.
    The first token is never the end: whether the car has arrived is for the arrival rule to say.
    """
    cars = np.arange(len(begins))
    steps, tokens = np.zeros((len(cars), count + 1, STEP_SIZE), np.float32), np.zeros((len(cars), count, 3), np.float32)
    steps[:, 0], going = begins, np.ones(len(cars), bool)
    for n in range(count):
        answers = decode(steps[:, : n + 1])
        ways = (answers[:, :3] - (0, np.inf if n == 0 else 0, 0)).argmax(1) - 1
        if not (going := going & (ways != 0)).any():
            break
        tokens[:, n] = going[:, None] * np.column_stack([ways, answers[:, 3:].reshape(-1, 2, 2)[cars, 1 * (ways > 0)]])
        for car, (way, length_m, share) in enumerate(tokens[:, n].tolist()):
            end = along_arc(steps[car, n, :3].tolist(), share * lock_bends[car], way * length_m)
            steps[car, n + 1] = *end, way, length_m, share, 0.0
    return tokens


def as_path(start: Pose, tokens: Array, lock_bend: float) -> Path:
    return Path(start, tuple((share * lock_bend, way * m) for way, m, share in tokens.tolist() if abs(way) == 1))
