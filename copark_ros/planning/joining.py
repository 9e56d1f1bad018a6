"""What a path costs, and the cheapest clear Reeds-Shepp curve between two states."""

import math

import numpy as np

from copark_ros.core.geometry import Array, Pose, along_arc
from copark_ros.core.kernels import kernel, lean_kernel
from copark_ros.planning.footprint import Field, sweep
from copark_ros.planning.path import NO_LENGTH_M
from copark_ros.planning.reeds_shepp import MOST_ARCS, Arc, fill_words

# In metres of driving that take as long.
GEAR_CHANGE_M = 4.0
STEERING_M = 0.8  # from straight ahead to full lock
TRIED_WORDS, GLANCE_M = 3, 2.0
NEVER = 1e9


@lean_kernel
def change_cost(before: Arc, after: Arc, lock_bend: float) -> float:
    """An arc of no length stands for a car at rest, which may start either way."""
    steering = STEERING_M * abs(after[0] - before[0]) / lock_bend
    if before[1] * after[1] > 0:
        return steering
    return steering / 2 + GEAR_CHANGE_M * (before[1] * after[1] < 0)


@lean_kernel
def word_cost(word: Array, before: Arc, after: Arc, lock_bend: float) -> float:
    cost = 0.0
    for k in range(len(word)):
        if abs(word[k, 1]) > NO_LENGTH_M:
            cost += abs(word[k, 1]) + change_cost(before, (word[k, 0], word[k, 1]), lock_bend)
            before = word[k, 0], word[k, 1]
    return cost + change_cost(before, after, lock_bend)


@lean_kernel
def walk(field: Field, pose: Pose, word: Array) -> tuple[float, float]:
    """How far the way is clear, and what its nearness to things costs: NEVER if it is not clear to the end."""
    travel_m = total = 0.0
    for k in range(len(word)):
        if abs(word[k, 1]) > NO_LENGTH_M:
            free_m, cost, _ = sweep(field, pose, word[k, 0], word[k, 1])
            if free_m < abs(word[k, 1]):
                return travel_m + free_m, NEVER
            pose, travel_m, total = along_arc(pose, word[k, 0], word[k, 1]), travel_m + free_m, total + cost
    return travel_m, total


@lean_kernel
def _is_plainly_shut(field: Field, pose: Pose, word: Array) -> bool:
    """Most curves are, and a few glances along one show it far sooner than a sweep does."""
    for k in range(len(word)):
        glances = math.ceil((abs(word[k, 1]) - NO_LENGTH_M) / GLANCE_M)
        for _ in range(glances):
            pose = along_arc(pose, word[k, 0], word[k, 1] / glances)
            if sweep(field, pose, 0.0, 0.0)[2] < 0:
                return True
    return False


@lean_kernel
def join(
    field: Field, start: Pose, before: Arc, goal: Pose, after: Arc, lock_bend: float, below: float, best: Array
) -> tuple[float, float]:
    """Write to `best` a clear curve that costs less than `below`. Returns its cost, and the least of any curve."""
    words, costs = field.words, field.word_costs
    count, least, found = fill_words(words, start, goal, lock_bend), NEVER, NEVER
    for n in range(count):
        costs[n] = word_cost(words[n], before, after, lock_bend)
    for _ in range(TRIED_WORDS):
        cheapest = 0
        for n in range(count):
            cheapest = n if costs[n] < costs[cheapest] else cheapest
        cost, costs[cheapest], least = costs[cheapest], NEVER, min(least, costs[cheapest])
        if cost >= below:
            break
        cost += NEVER if _is_plainly_shut(field, start, words[cheapest]) else walk(field, start, words[cheapest])[1]
        if cost < below:
            found = below = cost
            for k in range(MOST_ARCS):
                best[k, 0], best[k, 1] = words[cheapest, k, 0], words[cheapest, k, 1]
    return found, least


@kernel
def shorten(field: Field, start: Pose, before: Arc, arcs: Array, lock_bend: float) -> Array:
    """Replace stretches of a clear path by single curves, wherever that is cheaper."""
    count, word = len(arcs), np.empty((MOST_ARCS, 2))
    poses, near = np.empty((count + 1, 3)), np.zeros(count + 1)
    for n in range(count + 1):
        poses[n, 0], poses[n, 1], poses[n, 2] = start
        if n < count:
            near[n + 1] = near[n] + sweep(field, start, arcs[n, 0], arcs[n, 1])[1]
            start = along_arc(start, arcs[n, 0], arcs[n, 1])
    out, kept, first = np.empty((MOST_ARCS * count, 2)), 0, 0
    while first < count:
        here, piece, end = (poses[first, 0], poses[first, 1], poses[first, 2]), arcs[first : first + 1], first + 1
        for last in range(min(count, first + 24), first + 1, -1):
            after = (arcs[last, 0], arcs[last, 1]) if last < count else (0.0, 0.0)
            cost = word_cost(arcs[first:last], before, after, lock_bend) + near[last] - near[first]
            there = poses[last, 0], poses[last, 1], poses[last, 2]
            if join(field, here, before, there, after, lock_bend, cost - 0.01, word)[0] < NEVER:
                piece, end = word, last
                break
        for k in range(len(piece)):
            if math.fabs(piece[k, 1]) > NO_LENGTH_M:
                before = out[kept, 0], out[kept, 1] = piece[k, 0], piece[k, 1]
                kept += 1
        first = end
    return out[:kept]
