"""Hybrid A* from both ends at once. The tree with fewer open nodes grows, which is the one in the tighter place.

A move that would come too near is cut short, and the closed set is as fine as the moves are short.
"""

import math
from typing import NamedTuple

import numpy as np

from copark_ros.core.geometry import Array, Pose, along_arc, relative, wrap
from copark_ros.core.kernels import lean_kernel
from copark_ros.planning.detours import CELL_M
from copark_ros.planning.footprint import Field, sweep
from copark_ros.planning.heap import pop, push
from copark_ros.planning.joining import NEVER, change_cost, join
from copark_ros.planning.reeds_shepp import MOST_ARCS

STEERS = (-1.0, -0.5, 0.0, 0.5, 1.0)
MOVES = 2 * len(STEERS)
OPEN_ROOM_M, OPEN_STEP_M, CLOSE_STEP_M, SHORTEST_M = 0.3, 1.4, 0.8, 0.03
OPEN_CELL_M, REOPEN_M = 0.8, 3.0  # a closed cell is entered again only by a way this much cheaper
# The heuristic knows nothing of where there is room to turn. So each doubling of the nodes in one place puts the next
# ones back, and the search looks everywhere coarsely before it looks anywhere finely.
CROWD_M, CROWDING_M, CROWD_CELLS = 1.0, 6.0, 1 << 14
# Out of a gap with no room for one whole move, every radian and metre gained sideways saves gear changes.
ESCAPE_TURN, ESCAPE_ASIDE = 20.0, 60.0
FIRST_NODES = 1 << 12
GREED = 1.6  # the weight of the heuristic
MEETING_M, MEETING_RAD, MEETING_AHEAD_M, MEETING_CELLS = 1.2, 0.4, 3.0, 1 << 12
POLISH_SHARE = 0.5  # of the steps until the first path, and POLISH more, are spent on finding a better one

X, Y, YAW, BEND, LENGTH, COST, TO_GO, ROOM, PARENT, TRIED, HANDICAP = range(11)  # the columns of a node
CONFINED = PARENT  # of a root, which has none
NODES, STEPS, LAST_STEP, FROM_NODE, TO_NODE, FROM_TREE, POLISH = range(7)  # of `tally`


class Trees(NamedTuple):
    """Node 0 is the start and node 1 the goal. The goal's tree is driven away from it."""

    nodes: Array
    heaps: Array
    closed: Array  # a key and the least cost. A clash forgets the older cell, which only repeats some work
    meetings: Array  # for each tree, a node in each coarse cell
    detours: Array  # for each tree, to the other's root
    corner: tuple[float, float]
    lock_bend: float
    fineness: float
    tally: Array
    crowds: Array  # how many nodes each coarse cell has had
    bridge: Array  # the best curve between the trees; its last row holds the whole path's cost


@lean_kernel
def _key(pose: Pose, cell_m: float, cell_rad: float, salt: int) -> int:
    key = math.floor(pose[0] / cell_m) * 73856093 + math.floor(pose[1] / cell_m) * 19349663
    return ((key + math.floor(wrap(pose[2]) / cell_rad) * 83492791 + salt * 2654435761) * 40503 >> 7) & (2**48 - 1)


@lean_kernel
def _bridge(field: Field, trees: Trees, tree: int, a: int, b: int) -> float:
    """Try to join two nodes. Returns the least that it could cost."""
    n, bridge, tally = trees.nodes, trees.bridge, trees.tally
    spent = n[a, COST] + n[b, COST]
    here, before = (n[a, X], n[a, Y], n[a, YAW]), (n[a, BEND], n[a, LENGTH])
    there, after = (n[b, X], n[b, Y], n[b, YAW]), (n[b, BEND], -n[b, LENGTH])
    cost, least = join(field, here, before, there, after, trees.lock_bend, bridge[MOST_ARCS, 0] - spent, bridge)
    if cost < NEVER:
        bridge[MOST_ARCS, 0], tally[FROM_NODE], tally[TO_NODE], tally[FROM_TREE] = spent + cost, a, b, tree
        tally[LAST_STEP] = min(tally[LAST_STEP], int((1 + POLISH_SHARE) * tally[STEPS]) + tally[POLISH])
    return least


@lean_kernel
def _expand(field: Field, trees: Trees, tree: int, parent: int, moves: Array) -> None:
    n, closed, tally, lock_bend = trees.nodes, trees.closed, trees.tally, trees.lock_bend
    pose, before = (n[parent, X], n[parent, Y], n[parent, YAW]), (n[parent, BEND], n[parent, LENGTH])
    step_m, longest_m = OPEN_STEP_M if n[parent, ROOM] > OPEN_ROOM_M else CLOSE_STEP_M, SHORTEST_M
    for k in range(MOVES):
        swept = sweep(field, pose, STEERS[k // 2] * lock_bend, step_m * (1 - 2 * (k % 2)))
        moves[k, 0], moves[k, 1], moves[k, 2] = swept
        longest_m = max(longest_m, swept[0])
    confined = longest_m < step_m
    if parent == tree:
        n[tree, CONFINED] = confined
    level = math.ceil(math.log2(OPEN_STEP_M / longest_m) - 1e-6) + 2 * confined
    cell_m = trees.fineness * OPEN_CELL_M / 2**level
    for k in range(MOVES):
        for share in (1.0, 0.5):
            length_m, bend = share * moves[k, 0] * (1 - 2 * (k % 2)), STEERS[k // 2] * lock_bend
            if abs(length_m) < SHORTEST_M * trees.fineness or (share < 1 and not confined):
                continue
            x, y, yaw = along_arc(pose, bend, length_m)
            cost = (
                n[parent, COST] + abs(length_m) + share * moves[k, 1] + change_cost(before, (bend, length_m), lock_bend)
            )
            key = _key((x, y, yaw), cell_m, cell_m * lock_bend * 1.2, 4 * level + 2 * tree + k % 2)
            slot = key & (len(closed) - 1)
            if closed[slot, 0] == key and closed[slot, 1] <= cost + REOPEN_M:
                continue
            column = math.floor((x + field.hull[0] * math.cos(yaw) - trees.corner[0]) / CELL_M)
            row = math.floor((y + field.hull[0] * math.sin(yaw) - trees.corner[1]) / CELL_M)
            if not (0 <= column < trees.detours.shape[1] and 0 <= row < trees.detours.shape[2]):
                continue
            to_go = max(trees.detours[tree, column, row], abs(wrap(yaw - n[1 - tree, YAW])) / lock_bend)
            if cost + to_go >= trees.bridge[MOST_ARCS, 0]:
                continue
            child, tally[NODES], closed[slot, 0], closed[slot, 1] = tally[NODES], tally[NODES] + 1, key, cost
            n[child, X], n[child, Y], n[child, YAW], n[child, BEND], n[child, LENGTH] = x, y, yaw, bend, length_m
            n[child, COST], n[child, TO_GO], n[child, ROOM], n[child, PARENT] = cost, to_go, moves[k, 2], parent
            crowd = _key((x, y, yaw), CROWD_M, CROWD_M * lock_bend, tree) % CROWD_CELLS
            trees.crowds[crowd] += 1
            n[child, TRIED], n[child, HANDICAP] = 0, CROWDING_M * math.log2(trees.crowds[crowd])
            if n[tree, CONFINED]:
                _, aside, turned = relative((n[tree, X], n[tree, Y], n[tree, YAW]), (x, y, yaw))
                aside += field.hull[0] * math.sin(turned)
                n[child, HANDICAP] -= ESCAPE_TURN * min(0.7, abs(turned)) + ESCAPE_ASIDE * min(1.2, abs(aside))
            push(
                trees.heaps[tree],
                cost + n[child, HANDICAP] + GREED * max(to_go, n[parent, TO_GO] - (cost - n[parent, COST])),
                child,
            )


@lean_kernel
def _grow(field: Field, trees: Trees, until_step: int, moves: Array) -> bool:
    """Returns whether the search has ended. It pauses if the nodes fill their array."""
    n, heaps, tally = trees.nodes, trees.heaps, trees.tally
    while tally[STEPS] < until_step and tally[NODES] + 2 * MOVES <= len(n):
        tree = int(heaps[1, 0, 0] <= heaps[0, 0, 0])
        if not heaps[tree, 0, 0] or tally[STEPS] >= tally[LAST_STEP]:
            return True
        tally[STEPS] += 1
        promise, at = pop(heaps[tree])
        if not n[at, TRIED]:
            # The better heuristic is dear, so only a node that has come to the top gets it.
            n[at, TRIED], pose = 1, (n[at, X], n[at, Y], n[at, YAW])
            n[at, TO_GO] = max(n[at, TO_GO], _bridge(field, trees, tree, at, 1 - tree))
            ahead = along_arc(pose, 0.0, math.copysign(MEETING_AHEAD_M, n[at, LENGTH]))
            other = trees.meetings[1 - tree, _key(ahead, MEETING_M, MEETING_RAD, 0) % MEETING_CELLS]
            if other and math.hypot(n[other, X] - ahead[0], n[other, Y] - ahead[1]) < 2 * MEETING_M:
                _bridge(field, trees, tree, at, other)
            cell = _key(pose, MEETING_M, MEETING_RAD, 0) % MEETING_CELLS
            rival = trees.meetings[tree, cell]
            if not rival or n[at, COST] < n[rival, COST] + 2:
                trees.meetings[tree, cell] = at
            sober = n[at, COST] + n[at, HANDICAP] + GREED * n[at, TO_GO]
            if sober > promise + 1:
                push(heaps[tree], sober, at)
                continue
        if n[at, COST] + n[at, TO_GO] < trees.bridge[MOST_ARCS, 0]:
            _expand(field, trees, tree, at, moves)
    return False


def grow(field: Field, trees: Trees, steps: int) -> tuple[Trees, bool]:
    """And whether the search has ended. The arrays start small, since touching new memory takes as long as a search."""
    until_step, moves = trees.tally[STEPS] + steps, np.empty((MOVES, 3))
    while not (ended := _grow(field, trees, until_step, moves)) and trees.tally[STEPS] < until_step:
        count = len(trees.nodes)
        nodes, heaps = np.empty((4 * count, HANDICAP + 1)), np.empty((2, 4 * count, 2))
        nodes[:count], heaps[:, :count] = trees.nodes, trees.heaps
        trees = trees._replace(nodes=nodes, heaps=heaps, closed=np.tile(trees.closed, (4, 1)))
    return trees, ended


def plant(
    start: Pose,
    before: tuple[float, float],
    goal: Pose,
    detours: Array,
    corner: tuple[float, float],
    lock_bend: float,
    fineness: float,
    most_steps: int,
    polish_steps: int,
) -> Trees:
    nodes, heaps = np.empty((FIRST_NODES, HANDICAP + 1)), np.empty((2, FIRST_NODES, 2))
    nodes[:2] = (*start, *before, 0, 0, 0, -1, 0, 0), (*goal, 0, 0, 0, 0, 0, -1, 0, 0)
    heaps[:, :2] = ((1, 0), (0, 0)), ((1, 0), (0, 1))
    closed, meetings = np.zeros((2 * FIRST_NODES, 2)), np.zeros((2, MEETING_CELLS), np.int32)
    tally, bridge = np.array([2, 0, most_steps, 0, 0, 0, polish_steps]), np.full((MOST_ARCS + 1, 2), NEVER / 2)
    return Trees(
        nodes,
        heaps,
        closed,
        meetings,
        detours,
        corner,
        lock_bend,
        fineness,
        tally,
        np.zeros(CROWD_CELLS, np.int32),
        bridge,
    )


def best_path(trees: Trees) -> Array | None:
    """Rows of bend and signed length, from the start to the goal."""
    if trees.bridge[MOST_ARCS, 0] == NEVER / 2:
        return None

    def to_root(node: int) -> Array:
        chain = []
        while node > 1:
            chain.append(node)
            node = int(trees.nodes[node, PARENT])
        return trees.nodes[chain, BEND : LENGTH + 1]

    first, last = (to_root(trees.tally[end]) for end in (FROM_NODE, TO_NODE))
    arcs = np.concatenate([first[::-1], trees.bridge[:MOST_ARCS], last * (1, -1)])
    return arcs[::-1] * (1, -1) if trees.tally[FROM_TREE] else arcs
