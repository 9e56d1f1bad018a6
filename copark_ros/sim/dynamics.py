"""How the simulated car moves. The simulator and the training environment both call `advance`."""

import math
from typing import NamedTuple

from numba import njit

from copark_ros.core.geometry import Array
from copark_ros.core.vehicle import DRIVE, NEUTRAL, PARK, REVERSE
from copark_ros.vehicle.actuation import GRAVITY_MPS2

X, Y, YAW, SPEED, STEER, THROTTLE, BRAKE, GEAR, NEXT_GEAR, SHIFT_S, ACCEL, YAW_RATE, PITCH = range(13)
STATE_SIZE = 13

STEER_DELAY_S = 0.15
STEER_RATE_RADPS = 0.5
WHEEL_LOCK_DEG = 450
DEAD_BAND_OF_LOCK = 1.5 / WHEEL_LOCK_DEG
SHIFT_TIME_S = 0.5
THROTTLE_LAG_S, BRAKE_LAG_S = 0.2, 0.1
THROTTLE_MPS2, BRAKE_MPS2, ROLLING_MPS2, PAWL_MPS2 = 3.0, 8.0, 0.1, 20.0
CREEP_MPS2, CREEP_MPS = 0.55, 1.9


class Plant(NamedTuple):
    wheelbase_m: float
    max_steer_rad: float
    steer_gain: float = 1.0  # road wheel angle over the angle that the steering reports
    pedal_gain: float = 1.0
    friction: float = 0.9
    slope_rad: float = 0.0
    downhill_rad: float = 0.0  # the bearing of steepest descent
    dead_band_of_lock: float = DEAD_BAND_OF_LOCK
    stray_rad: float = 0.0  # added to the road wheel angle


@njit(cache=True, error_model="numpy", inline="always")
def actuate(
    state: Array, plant: Plant, steer_rad: float, throttle: float, brake: float, gear: int, dt_s: float
) -> tuple[float, float]:
    """Move the steering, pedals and gearbox on by one step. Returns how hard the engine pushes and the brakes hold.

    The caller delays the steering command by STEER_DELAY_S.
    """
    error = min(plant.max_steer_rad, max(-plant.max_steer_rad, steer_rad)) - state[STEER]
    beyond_dead_band = max(0.0, abs(error) - plant.dead_band_of_lock * plant.max_steer_rad)
    state[STEER] += math.copysign(min(beyond_dead_band, STEER_RATE_RADPS * dt_s), error)
    state[THROTTLE] += (throttle - state[THROTTLE]) * (1 - math.exp(-dt_s / THROTTLE_LAG_S))
    state[BRAKE] += (brake - state[BRAKE]) * (1 - math.exp(-dt_s / BRAKE_LAG_S))

    if gear != state[NEXT_GEAR]:
        state[GEAR], state[NEXT_GEAR], state[SHIFT_S] = NEUTRAL, gear, SHIFT_TIME_S
    state[SHIFT_S] = max(0.0, state[SHIFT_S] - dt_s)
    if state[SHIFT_S] < 1e-9:
        state[GEAR] = state[NEXT_GEAR]

    push = 0.0
    if state[GEAR] == DRIVE or state[GEAR] == REVERSE:
        idle = CREEP_MPS2 * max(0.0, 1 - abs(state[SPEED]) / CREEP_MPS)
        push = state[GEAR] * (idle + plant.pedal_gain * THROTTLE_MPS2 * state[THROTTLE])
    return push, PAWL_MPS2 if state[GEAR] == PARK else ROLLING_MPS2 + plant.pedal_gain * BRAKE_MPS2 * state[BRAKE]


@njit(cache=True, error_model="numpy", forceinline=True)
def advance(
    state: Array, plant: Plant, steer_rad: float, throttle: float, brake: float, gear: int, dt_s: float
) -> None:
    """Move `state` on by one step."""
    push, hold = actuate(state, plant, steer_rad, throttle, brake, gear, dt_s)
    speed, grip = state[SPEED], plant.friction * GRAVITY_MPS2
    state[PITCH] = plant.slope_rad * math.cos(state[YAW] - plant.downhill_rad) if plant.slope_rad else 0.0
    push, hold = GRAVITY_MPS2 * math.sin(state[PITCH]) + min(grip, max(-grip, push)), min(grip, hold)
    free = speed + push * dt_s
    state[SPEED] = math.copysign(max(0.0, abs(free) - hold * dt_s), free)
    state[ACCEL] = (state[SPEED] - speed) / dt_s

    travel, turn = (speed + state[SPEED]) / 2 * dt_s, 0.0
    if travel:
        turn = travel * math.tan(plant.steer_gain * state[STEER] + plant.stray_rad) / plant.wheelbase_m
        state[X] += travel * math.cos(state[YAW] + turn / 2)
        state[Y] += travel * math.sin(state[YAW] + turn / 2)
        state[YAW] += turn
    state[YAW_RATE] = turn / dt_s
