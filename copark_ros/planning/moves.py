"""What the hybrid policy sees and may do. Training runs these same kernels."""

import math

import numpy as np

from copark_ros.core.geometry import HULL_RAYS, Array, Pose, along_arc, hull_ray, relative, wrap
from copark_ros.core.kernels import kernel
from copark_ros.planning.footprint import Field, sweep, to_edge
from copark_ros.planning.joining import GEAR_CHANGE_M, NEVER, join, walk, word_cost
from copark_ros.planning.reeds_shepp import MOST_ARCS, Arc

STEERS, LENGTHS_M = (-1.0, -0.4, 0.0, 0.4, 1.0), (0.15, 0.5, 1.5)
ARCS = 2 * len(STEERS)
ACTIONS = ARCS * len(LENGTHS_M)
SHORTEST_M = 0.04
SIGHT_M, SAMPLE_M = 5.0, 0.2
LENGTH_SCALES_M, ANGLE_SCALES_RAD = (0.15, 0.6, 2.5, 10.0), (0.05, 0.3)
FEATURES = HULL_RAYS + 2 * ARCS + 5 * len(LENGTH_SCALES_M) + len(ANGLE_SCALES_RAD) + 9
NEAR_ENOUGH_M = 0.05  # sideways, for a finish that only straightens and rolls to the mark
MOST_DETOUR_M = 3 * GEAR_CHANGE_M


@kernel
def action_arc(action: int, free: Array, lock_bend: float) -> Arc:
    """The action's move, cut short where it would come too near."""
    arc, length = divmod(action, len(LENGTHS_M))
    return STEERS[arc // 2] * lock_bend, min(LENGTHS_M[length], free[arc]) * (1 - 2 * (arc % 2))


@kernel
def observe(
    field: Field, pose: Pose, before: Arc, goal: Pose, lock_bend: float, free: Array, mask: Array, seen: Array
) -> None:
    """Fill `free` with each arc's travel, `mask` with the actions that lead somewhere new, and `seen` with features."""
    (centre, half_length, half_width), edges = field.hull, field.edges
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    seen[:HULL_RAYS] = SIGHT_M
    for i in range(len(edges)):
        if to_edge(edges, i, pose[0] + centre * cos, pose[1] + centre * sin) > SIGHT_M + half_length:
            continue
        dx, dy = edges[i, 2] - edges[i, 0], edges[i, 3] - edges[i, 1]
        pieces = 1 + int(math.sqrt(dx * dx + dy * dy) / SAMPLE_M)
        for n in range(pieces + 1):
            x, y = edges[i, 0] + dx * n / pieces - pose[0], edges[i, 1] + dy * n / pieces - pose[1]
            ray, distance = hull_ray(cos * x + sin * y, cos * y - sin * x, centre, half_length, half_width)
            seen[int(ray)] = min(seen[int(ray)], distance)
    for n in range(HULL_RAYS):
        seen[n] = 0.7 * math.log(seen[n] + 0.15)
    for arc in range(ARCS):
        free[arc] = sweep(field, pose, STEERS[arc // 2] * lock_bend, LENGTHS_M[-1] * (1 - 2 * (arc % 2)))[0]
        seen[HULL_RAYS + 2 * arc], seen[HULL_RAYS + 2 * arc + 1] = free[arc] - 0.7, 0.6 * math.log(free[arc] + 0.05)
        for n in range(len(LENGTHS_M)):
            mask[arc * len(LENGTHS_M) + n] = free[arc] > SHORTEST_M + (LENGTHS_M[n - 1] if n else 0.0)
    (x, y, yaw), at = relative(goal, pose), HULL_RAYS + 2 * ARCS
    cos, sin = math.cos(yaw), math.sin(yaw)
    for length in (x, y, y + centre * sin, cos * x + sin * y, cos * y - sin * x):
        for scale in LENGTH_SCALES_M:
            seen[at], at = 1.5 * math.tanh(length / scale), at + 1
    for scale in ANGLE_SCALES_RAD:
        seen[at], at = 1.5 * math.tanh(yaw / scale), at + 1
    body = (centre - 1.4) / 0.4, (half_length - 2.3) / 0.8, (half_width - 0.93) / 0.2, (lock_bend - 0.25) / 0.08
    for value in (1.5 * cos, 1.5 * sin, yaw / 2, 1.0 * (before[1] > 0) - (before[1] < 0), before[0] / lock_bend, *body):
        seen[at], at = value, at + 1


@kernel
def finish(field: Field, pose: Pose, before: Arc, goal: Pose, lock_bend: float, word: Array) -> float:
    """Write a clear way to the goal into `word`, and return its cost, or NEVER."""
    rest, best = (0.0, 0.0), NEVER
    below = math.hypot(pose[0] - goal[0], pose[1] - goal[1]) + math.pi / lock_bend / 2 + MOST_DETOUR_M
    best = min(best, join(field, pose, before, goal, rest, lock_bend, below, word)[0])
    # An exact curve spends two gear changes on the last centimetre.
    straightening, turn = np.zeros((MOST_ARCS, 2)), wrap(goal[2] - pose[2])
    for bend in (lock_bend, -lock_bend):
        along, across, _ = relative(goal, along_arc(pose, bend, turn / bend))
        if abs(across) < NEAR_ENOUGH_M:
            straightening[0, 0], straightening[0, 1] = bend, turn / bend
            straightening[1, 1] = -along * (abs(along) > NEAR_ENOUGH_M / 2)
            cost = word_cost(straightening, before, rest, lock_bend) + walk(field, pose, straightening)[1] + 1
            if cost < best:
                best = cost
                for k in range(MOST_ARCS):
                    word[k, 0], word[k, 1] = straightening[k, 0], straightening[k, 1]
    return best
