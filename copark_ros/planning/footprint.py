"""The exact distance from the car's rectangle to obstacle edges, at a pose and along an arc."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from copark_ros.core.geometry import Array, Hull, Pose
from copark_ros.core.kernels import kernel, lean_kernel
from copark_ros.planning.reeds_shepp import MOST_ARCS, MOST_WORDS

HORIZON_M = 0.5  # more room than this is not told apart
COMFORT_M, NEARNESS_COST = 0.2, 2.0  # a metre with no room to spare costs this many more, fading out at that much room
MOST_DIP_M, SLACK_M = 0.02, 0.002
LANES = 16
TILES = 32  # of a metre each way, after which they repeat

f32: Any = np.float32


class Field(NamedTuple):
    """Edges, and for each square metre that the car's middle has visited, those that it could meet from there."""

    edges: Array  # x0, y0, x1, y1, and how far to stay from it
    tiles: Array  # which square, and its span in the pool; the last row holds the pool's end
    pool: Array
    hull: Hull
    dip_m: float  # between two checks the car may come nearer than it should, by half of this
    words: Array  # room for `join` to work in
    word_costs: Array


@njit(inline="always")
def _squared(x: float, y: float, half_length: float, half_width: float) -> float:
    out_x, out_y = max(abs(x) - half_length, f32(0)), max(abs(y) - half_width, f32(0))
    return out_x * out_x + out_y * out_y


@njit(inline="always")  # so that the loop over edges runs on vectors
def _apart(ax: float, ay: float, bx: float, by: float, half_length: float, half_width: float) -> float:
    """From an edge to a box centred on the origin. It is least at an end of the edge, or at the corner facing it."""
    zero, ex, ey = f32(0), bx - ax, by - ay
    side = ax * ey - ay * ex
    to_x, to_y = math.copysign(half_length, side * ey) - ax, math.copysign(half_width, -side * ex) - ay
    share = min(f32(1), max(zero, (to_x * ex + to_y * ey) / (ex * ex + ey * ey + f32(1e-12))))
    px, py = ax + share * ex, ay + share * ey
    least = min(_squared(ax, ay, half_length, half_width), _squared(bx, by, half_length, half_width))
    least = min(least, _squared(px, py, half_length, half_width))
    crosses = (
        (abs(ax + bx) <= half_length + half_length + abs(ex))
        & (abs(ay + by) <= half_width + half_width + abs(ey))
        & (abs(side) <= half_length * abs(ey) + half_width * abs(ex))
    )
    return zero if crosses else np.sqrt(least)


@kernel
def gaps(edges: Array, pose: Pose, hull: Hull) -> Array:
    """From the car to each edge."""
    cos, sin, found = math.cos(pose[2]), math.sin(pose[2]), np.empty(len(edges))
    x, y = pose[0] + hull[0] * cos, pose[1] + hull[0] * sin
    for i in range(len(edges)):
        ax, ay, bx, by = edges[i, 0] - x, edges[i, 1] - y, edges[i, 2] - x, edges[i, 3] - y
        a, b = (
            (f32(cos * ax + sin * ay), f32(cos * ay - sin * ax)),
            (f32(cos * bx + sin * by), f32(cos * by - sin * bx)),
        )
        found[i] = _apart(a[0], a[1], b[0], b[1], f32(hull[1]), f32(hull[2]))
    return found


@lean_kernel
def to_edge(edges: Array, i: int, x: float, y: float) -> float:
    ax, ay, ex, ey = edges[i, 0] - x, edges[i, 1] - y, edges[i, 2] - edges[i, 0], edges[i, 3] - edges[i, 1]
    share = min(1.0, max(0.0, -(ax * ex + ay * ey) / (ex * ex + ey * ey + 1e-12)))
    return math.sqrt((ax + share * ex) ** 2 + (ay + share * ey) ** 2)


@lean_kernel
def clear_tiles(tiles: Array) -> None:
    for n in range(len(tiles)):
        tiles[n, 2] = -1
    tiles[-1, 3] = 0


@lean_kernel
def _gather(field: Field, tile: int, x: int, y: int) -> None:
    edges, tiles, pool = field.edges, field.tiles, field.pool
    if tiles[-1, 3] + len(edges) + LANES > pool.shape[1]:
        clear_tiles(tiles)
    reach = math.hypot(field.hull[1], field.hull[2]) + math.sqrt(0.5) + HORIZON_M
    first = end = tiles[-1, 3]
    for i in range(len(edges)):
        if to_edge(edges, i, x + 0.5, y + 0.5) < reach + edges[i, 4]:
            for k in range(4):
                pool[k, end] = edges[i, k] - (y if k % 2 else x)
            pool[4, end] = edges[i, 4]
            end += 1
    while (end - first) % LANES:  # a few left over would each take as long as a whole vector
        for k in range(5):
            pool[k, end] = pool[k, first]
        end += 1
    tiles[tile, 0], tiles[tile, 1], tiles[tile, 2], tiles[tile, 3], tiles[-1, 3] = x, y, first, end, end


@njit(inline="always")
def _stepped(axle: complex, facing: complex, bend: float, step_m: float) -> tuple[complex, complex]:
    """`along_arc` for the short steps between checks, by series, since sines would take longer than the checks."""
    half = bend * step_m / 2
    square = half * half
    sinc = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    turn = complex(1 - square / 2 * (1 - square / 12 * (1 - square / 30)), half * sinc)
    return axle + step_m * sinc * facing * turn, facing * turn * turn


@lean_kernel
def sweep(field: Field, pose: Pose, bend: float, length_m: float) -> tuple[float, float, float]:
    """How far the car gets along an arc (unsigned), what its nearness to things costs, and the room left there.

    No part of the car moves farther between two checks than the room at the first, so nothing is jumped over.
    """
    (centre, half_length, half_width), tiles, pool = field.hull, field.tiles, field.pool
    fastest = math.sqrt((1 + abs(bend) * half_width) ** 2 + (bend * (abs(centre) + half_length)) ** 2)
    axle, facing = complex(pose[0], pose[1]), complex(math.cos(pose[2]), math.sin(pose[2]))
    travel = safe = cost = 0.0
    safe_room = -1.0
    while True:
        axle, facing = _stepped(axle, facing, bend, math.copysign(travel - safe, length_m))
        x, y = axle.real + centre * facing.real, axle.imag + centre * facing.imag
        cos, sin = f32(facing.real), f32(facing.imag)
        tile_x, tile_y = math.floor(x), math.floor(y)
        tile = tile_x % TILES * TILES + tile_y % TILES
        if tiles[tile, 2] < 0 or tiles[tile, 0] != tile_x or tiles[tile, 1] != tile_y:
            _gather(field, tile, tile_x, tile_y)
        at_x, at_y, microns = f32(x - tile_x), f32(y - tile_y), np.int32(1e6 * HORIZON_M)
        for i in range(np.uint64(tiles[tile, 2]), np.uint64(tiles[tile, 3])):
            ax, ay, bx, by = pool[0, i] - at_x, pool[1, i] - at_y, pool[2, i] - at_x, pool[3, i] - at_y
            ax, ay, bx, by = cos * ax + sin * ay, cos * ay - sin * ax, cos * bx + sin * by, cos * by - sin * bx
            spare = _apart(ax, ay, bx, by, f32(half_length), f32(half_width)) - pool[4, i]
            microns = min(microns, np.int32(spare * f32(1e6)))  # a minimum of floats would not run on vectors
        room = microns / 1e6
        if room < 0:  # what the last check vouched for is still free
            return safe + max(0.0, safe_room - SLACK_M / 2) / fastest, cost, min(0.0, safe_room)
        cost += (travel - safe) * NEARNESS_COST * max(0.0, 1 - room / COMFORT_M) ** 2
        safe, safe_room = travel, room
        if travel >= abs(length_m):
            return abs(length_m), cost, safe_room
        travel = min(abs(length_m), travel + (room + field.dip_m) / fastest)


@kernel
def keep_clear(edges: Array, hull: Hull, clearance_m: float, poses: Array) -> tuple[Array, float]:
    """A `Field`'s edges and dip. `edges` are x0, y0, x1, y1 and a thickness to each side, which may be negative.

    What is nearer than the clearance at one of `poses` may stay as near, or the car could never leave or arrive.
    """
    kept, dip_m = edges.copy(), MOST_DIP_M
    for i in range(len(kept)):
        kept[i, 4] = max(MOST_DIP_M, edges[i, 4] + clearance_m) if edges[i, 4] < 0 else edges[i, 4] + clearance_m
    for n in range(len(poses)):
        apart = gaps(edges, (poses[n, 0], poses[n, 1], poses[n, 2]), hull)
        for i in range(len(kept)):
            kept[i, 4] = min(kept[i, 4], apart[i] - SLACK_M)
            dip_m = min(dip_m, kept[i, 4])
    return kept, max(SLACK_M, dip_m)


def make_field(edges: Array, hull: Hull, clearance_m: float, *poses: Pose) -> Field:
    kept, dip_m = keep_clear(edges, hull, clearance_m, np.array(poses, float).reshape(-1, 3))
    tiles = np.empty((TILES * TILES + 1, 4), np.int64)
    clear_tiles(tiles)
    pool = np.empty((5, min(1 << 17, 200 * len(edges)) + len(edges) + LANES), np.float32)
    return Field(kept, tiles, pool, hull, dip_m, np.empty((MOST_WORDS, MOST_ARCS, 2)), np.empty(MOST_WORDS))
