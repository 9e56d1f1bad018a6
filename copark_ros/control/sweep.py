"""How far the hull can travel before it comes too near a point, and what speed that allows. No policy logic is used."""

import math
from typing import Any

import numpy as np
from numba import njit

from copark_ros.core.geometry import Array, Hull

LEAST_MARGIN_M, MOST_MARGIN_M = 0.06, 0.12  # by how sure a point is
REACTION_S = 0.5
DECEL_MPS2 = 1.2
CRAWL_MPS = 0.12
CRAWL_STOP_M = 0.04
SQUEEZE_MPS, SQUEEZE_MPS_PER_M = 0.1, 2.0  # the speed past something at the margin, and its rise with more room
STEER_RATE_RADPS, STEER_DELAY_S = 0.5, 0.25
STANDING_MPS = 0.02

f32: Any = np.float32
Wheel = tuple[float, float, float, float]  # steering now and to come, metres until it moves, and its radians a metre


@njit(cache=True, fastmath=True, inline="always")
def _gap(x: float, y: float, half_length: float, half_width: float) -> float:
    """Signed distance from a box centred on the origin."""
    along, across = abs(x) - half_length, abs(y) - half_width
    out_x, out_y = max(along, f32(0)), max(across, f32(0))
    return np.sqrt(out_x * out_x + out_y * out_y) + min(max(along, across), f32(0))


@njit(cache=True)
def stopping_distance(speed_mps: float) -> float:
    return abs(speed_mps) * REACTION_S + speed_mps**2 / (2 * DECEL_MPS2)


@njit(cache=True, fastmath=True, error_model="numpy")
def _free_travel(near: Array, count: int, hull: Hull, wheelbase_m: float, reach_m: float, wheel: Wheel) -> float:
    """The distance within which the car must be able to stop. `reach_m` is signed.

    A narrow place counts as an obstacle just far enough beyond it for the car to pass it slowly.
    """
    steer, goal, delay_m, slew = wheel
    centre, half_length, half_width = hull[0], f32(hull[1]), f32(hull[2])
    bend = math.tan(max(abs(steer), abs(goal))) / wheelbase_m
    corner_speed = math.hypot(1 + bend * half_width, bend * (abs(centre) + half_length))
    x = y = yaw = travel = safe = 0.0
    free = abs(reach_m)
    xs, ys, limits, slack = near[0], near[1], near[2], near[3]
    while safe < free:
        cos, sin = f32(math.cos(yaw)), f32(math.sin(yaw))
        cx, cy = f32(x + centre * cos), f32(y + centre * sin)
        for i in range(count):
            dx, dy = xs[i] - cx, ys[i] - cy
            slack[i] = _gap(cos * dx + sin * dy, cos * dy - sin * dx, half_length, half_width) - limits[i]
        room = f32(1.0)
        for i in range(count):
            room = min(room, slack[i])
        if room < 0:
            return safe
        safe = travel + room / corner_speed
        free = min(free, travel + stopping_distance(SQUEEZE_MPS + SQUEEZE_MPS_PER_M * room))
        step = min(0.25, max(0.02, room / corner_speed))
        most = slew * min(step, max(0.0, travel + step - delay_m))
        change = min(most, max(-most, goal - steer))
        signed = math.copysign(step, reach_m)
        turn = signed * math.tan(steer + change / 2) / wheelbase_m
        x, y = x + signed * math.cos(yaw + turn / 2), y + signed * math.sin(yaw + turn / 2)
        yaw, steer, travel = yaw + turn, steer + change, travel + step
    return free


@njit(cache=True)
def capped_speed(wanted_mps: float, free_m: float) -> float:
    """The inverse of `stopping_distance`, with a floor at the slowest speed that a car can hold."""
    if free_m < CRAWL_STOP_M:
        return 0.0
    lag = DECEL_MPS2 * REACTION_S
    cap = max(CRAWL_MPS, math.sqrt(lag * lag + 2 * DECEL_MPS2 * free_m) - lag)
    return min(cap, max(-cap, wanted_mps))


@njit(cache=True, fastmath=True)
def sweep(
    xs: Array,
    ys: Array,
    errors: Array,
    hull: Hull,
    wheelbase_m: float,
    speed_mps: float,
    steer_rad: float,
    wanted: tuple[float, float],
) -> tuple[float, float]:
    """For a wanted (steering, speed): the steering that may be commanded, and the free travel along it."""
    wanted_rad, wanted_mps = wanted
    reach = stopping_distance(max(abs(wanted_mps), abs(speed_mps))) + 0.3
    near, count = np.empty((4, len(xs)), f32), 0
    for i in range(len(xs)):
        gap = _gap(f32(xs[i] - hull[0]), ys[i], f32(hull[1]), f32(hull[2]))
        margin = min(MOST_MARGIN_M, max(LEAST_MARGIN_M, LEAST_MARGIN_M - 0.01 + errors[i]))
        # What is already inside its margin may be passed or left, but not approached.
        near[0, count], near[1, count], near[2, count] = xs[i], ys[i], min(margin, gap - 1e-4)
        count += gap < 1.6 * reach + MOST_MARGIN_M

    reach = math.copysign(reach, wanted_mps)
    if speed_mps * math.copysign(1.0, wanted_mps) < STANDING_MPS:
        # The writer holds the brake until the wheel is there. While rolling the other way, stay on that arc.
        free = _free_travel(near, count, hull, wheelbase_m, reach, (wanted_rad, wanted_rad, 0.0, 0.0))
        return (wanted_rad if abs(speed_mps) < 2 * CRAWL_MPS else steer_rad), free
    # The wheel turns least per metre if the car speeds up, and most if it brakes.
    fastest = max(abs(speed_mps), min(abs(wanted_mps), abs(speed_mps) + 0.3))
    lazy = steer_rad, wanted_rad, STEER_DELAY_S * fastest, STEER_RATE_RADPS / (1.2 * fastest)
    eager = steer_rad, wanted_rad, 0.0, STEER_RATE_RADPS / (0.6 * abs(speed_mps))
    free = _free_travel(near, count, hull, wheelbase_m, reach, lazy)
    free = _free_travel(near, count, hull, wheelbase_m, math.copysign(free, reach), eager)
    if free < 0.5 * stopping_distance(speed_mps) and abs(speed_mps) > 2 * CRAWL_MPS:
        # Braking alone may be too late, so do not steer towards it.
        held = _free_travel(near, count, hull, wheelbase_m, reach, (steer_rad, steer_rad, 0.0, 0.0))
        if held > free + 0.1:
            return steer_rad, free
    return wanted_rad, free
