"""Draws a world of upright prisms as seen from one point: intersect once per bearing, then fill the column."""

import math

import numpy as np
from numba import njit

from copark_ros.core.geometry import Array
from copark_ros.sim.looks import (
    BOTTOM,
    CAP,
    GRAIN_PX,
    GROUND_PX,
    GROUND_PX_PER_M,
    PATTERN,
    PERIOD,
    PRISM,
    RED,
    TOP,
    TOP_RED,
    X0,
    X1,
    Y0,
    Y1,
)

HALF_SPAN_RAD = math.radians(112)
HIGHEST_RAD, LOWEST_RAD = math.radians(32), math.radians(-90)
SIGHT_M = 30.0
MAX_HITS = 96
GRAIN_PX_PER_M = 40.0
f32 = np.float32


@njit(cache=True, fastmath=True, error_model="numpy")
def _intersect(faces: Array, x: float, y: float, yaw: float, cos: Array, sin: Array) -> tuple[Array, Array, Array]:
    """For each column: how many faces it meets, and which and how far, nearest first."""
    columns = len(cos)
    counts = np.zeros(columns, np.int32)
    which, how_far = np.empty((columns, MAX_HITS), np.int32), np.empty((columns, MAX_HITS), f32)
    per_rad, facing_x, facing_y = columns / (2 * HALF_SPAN_RAD), math.cos(yaw), math.sin(yaw)
    for n in range(len(faces)):
        ax, ay, bx, by = faces[n, X0] - x, faces[n, Y0] - y, faces[n, X1] - x, faces[n, Y1] - y
        area = ax * by - ay * bx
        # The far side of a prism matters only where its top is seen, which ends there.
        if abs(area) < 1e-9 or (area > 0 and faces[n, CAP] and faces[n, TOP] > 1.2):
            continue
        to_a = math.atan2(facing_x * ay - facing_y * ax, facing_x * ax + facing_y * ay)
        to_b = math.atan2(facing_x * by - facing_y * bx, facing_x * bx + facing_y * by)
        first, last = 0, columns
        if abs(to_a - to_b) < math.pi:
            first = max(0, int((HALF_SPAN_RAD - max(to_a, to_b)) * per_rad) - 1)
            last = min(columns, int((HALF_SPAN_RAD - min(to_a, to_b)) * per_rad) + 2)
        for k in range(first, last):
            of_a, of_b = (cos[k] * by - sin[k] * bx) / area, (ax * sin[k] - ay * cos[k]) / area
            if of_a < 0 or of_b < 0 or (of_a + of_b) * SIGHT_M < 1:
                continue
            distance, at = 1 / (of_a + of_b), min(counts[k], MAX_HITS - 1)
            if counts[k] == MAX_HITS and distance > how_far[k, at]:
                continue
            counts[k] = at + 1
            while at > 0 and how_far[k, at - 1] > distance:
                which[k, at], how_far[k, at] = which[k, at - 1], how_far[k, at - 1]
                at -= 1
            which[k, at], how_far[k, at] = n, distance
    return counts, which, how_far


@njit(cache=True, fastmath=True, inline="always")
def _row(rise: float, distance: float, rows: int) -> float:
    """Where a point `rise` above the camera falls, counted in rows from the top."""
    ratio = abs(rise) / (abs(rise) + distance)  # a polynomial in this gives the arctangent within 0.05 degrees
    u = 2 * ratio - 1
    angle = math.pi / 4 + u * (0.9953580 + u * u * (-0.2886902 + u * u * 0.0793390))
    return min(rows, max(0.0, (HIGHEST_RAD - math.copysign(angle, rise)) * rows / (HIGHEST_RAD - LOWEST_RAD)))


@njit(cache=True, fastmath=True, error_model="numpy")
def _mirror(faces: Array, hits: Array, how_far: Array, z: float, sky: Array, shares: Array, colour: Array) -> None:
    """Add the world upside down to one column, with each row's share of it."""
    rows = len(shares)
    for hit in range(len(hits)):
        face, distance = faces[hits[hit]], how_far[hit]
        for row in range(round(_row(-face[BOTTOM] - z, distance, rows)), round(_row(-face[TOP] - z, distance, rows))):
            for c in range(3):
                colour[row, c] += shares[row] * face[RED + c]
            shares[row] = 0
    for row in range(rows):
        for c in range(3):
            colour[row, c] += shares[row] * sky[c]


@njit(cache=True, fastmath=True, error_model="numpy")
def draw(
    faces: Array,
    ground: Array,
    origin: Array,
    grain: Array,
    roughness: float,
    sky: Array,
    eye: tuple[float, float, float, float],
    out: Array,
    wanted: Array,
    gloss: float,
) -> None:
    """Fill `out`, indexed (bearing from left to right, elevation from the top, colour), from `eye` (x, y, z, yaw).

    The ground is drawn only where `wanted`. `gloss` is how much it mirrors at a grazing angle.
    """
    x, y, z, yaw = eye
    columns, rows = out.shape[:2]
    bearings = yaw + HALF_SPAN_RAD * (1 - (2 * np.arange(columns) + 1) / columns)
    cos, sin = np.cos(bearings), np.sin(bearings)
    slopes = np.tan(HIGHEST_RAD - (np.arange(rows) + 0.5) * (HIGHEST_RAD - LOWEST_RAD) / rows).astype(f32)
    reach = (z / np.maximum(-slopes, z / 80)).astype(f32)
    # Grain finer than a pixel would alias, so it fades with distance as a lens would blur it.
    fade = (roughness / (1 + 0.15 * reach * reach)).astype(f32)
    counts, which, how_far = _intersect(faces, x, y, yaw, cos, sin)
    colour, bare = np.empty((rows, 3), f32), np.empty(rows, f32)
    mirrored = (gloss * (slopes < 0) * (0.3 + 0.7 / (1 + 2 * slopes * slopes))).astype(f32)
    texels, mask = ground.reshape(-1), GRAIN_PX - 1
    for k in range(columns):
        colour[:], bare[:] = 0, 1
        for hit in range(counts[k]):
            face, distance = faces[which[k, hit]], how_far[k, hit]
            leaving = face[CAP] and (face[X1] - face[X0]) * sin[k] < (face[Y1] - face[Y0]) * cos[k]
            if leaving and face[TOP] >= z:
                continue
            top = _row(face[TOP] - z, distance, rows)
            if leaving:
                entered = 0.0
                for earlier in range(hit):
                    if faces[which[k, earlier], PRISM] == face[PRISM]:
                        entered = how_far[k, earlier]
                bottom, tint, tone = _row(face[TOP] - z, entered + 1e-6, rows), TOP_RED, 1.0
            else:
                bottom, tint = _row(face[BOTTOM] - z, distance, rows), RED
                along = math.hypot(x + distance * cos[k] - face[X0], y + distance * sin[k] - face[Y0])
                tone = 1 + face[PATTERN] * min(1.0, max(-1.0, grain[int(along / face[PERIOD]) * 7 & mask, 0]))
            across = int((x + distance * cos[k] + y + distance * sin[k]) * GRAIN_PX_PER_M) & mask
            rough = f32(roughness / (2 + 0.3 * distance * distance))
            for row in range(int(top), min(rows, int(bottom) + 1)):
                share = min(bare[row], f32(min(bottom, row + 1) - max(top, row)))
                if share > 0:
                    bare[row] -= share
                    share *= f32(tone) + rough * grain[across, int(slopes[row] * distance * GRAIN_PX_PER_M) & mask]
                    for c in range(3):
                        colour[row, c] += share * f32(face[tint + c])
        if gloss:
            _mirror(faces, which[k, : counts[k]], how_far[k], z, sky, mirrored * bare, colour)
            bare *= 1 - mirrored
        u0, v0 = f32((x - origin[0]) * GROUND_PX_PER_M - 0.5), f32((y - origin[1]) * GROUND_PX_PER_M - 0.5)
        du, dv = f32(cos[k] * GROUND_PX_PER_M), f32(sin[k] * GROUND_PX_PER_M)
        for row in range(rows):
            share = bare[row] * wanted[k, row]
            if share > 0 and slopes[row] >= 0:
                for c in range(3):
                    colour[row, c] += share * f32(sky[c])
            elif share > 0:
                u, v = u0 + du * reach[row], v0 + dv * reach[row]
                share *= f32(1) + fade[row] * grain[int(u * f32(1.4)) & mask, int(v * f32(1.4)) & mask]
                u, v = min(max(u, f32(0)), f32(GROUND_PX - 1.01)), min(max(v, f32(0)), f32(GROUND_PX - 1.01))
                iu, iv = np.uint32(u), np.uint32(v)
                fu, fv, at = u - f32(iu), v - f32(iv), np.uint64(3 * (iv * GROUND_PX + iu))
                for c in range(3):
                    here, below = at + np.uint64(c), at + np.uint64(c + 3 * GROUND_PX)
                    upper = f32(texels[here]) * (f32(1) - fu) + f32(texels[here + np.uint64(3)]) * fu
                    lower = f32(texels[below]) * (f32(1) - fu) + f32(texels[below + np.uint64(3)]) * fu
                    colour[row, c] += share * (upper + (lower - upper) * fv)
        flat, target = colour.reshape(-1), out[k].reshape(-1)
        for i in range(3 * rows):
            target[i] = np.uint8(min(f32(255), max(f32(0), flat[i])))
