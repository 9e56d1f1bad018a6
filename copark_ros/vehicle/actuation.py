"""From a wanted speed to pedals and gear. Plain arithmetic, which training compiles, so it learns on the same law."""

import math
from typing import NamedTuple

from copark_ros.core.vehicle import DRIVE, REVERSE

GRAVITY_MPS2 = 9.81
SPEED_GAIN_HZ = 3.0
TRIM_GAIN_HZ2 = 1.5
MAX_TRIM_MPS2 = 0.5
MAX_ACCEL_MPS2 = 0.8
MAX_DECEL_MPS2 = 2.0
STOP_DECEL_MPS2 = 0.6
HOLD_MPS2 = 1.2
STEER_READY_RAD = 0.06


class Pedals(NamedTuple):
    """What full throttle, full brake and idle do on level ground. Idle fades to nothing at `creep_mps`."""

    throttle_mps2: float = 3.0
    brake_mps2: float = 8.0
    creep_mps2: float = 0.45
    creep_mps: float = 1.6


def trailing(tyre_rad: float, steer_rad: float, rolled_m: float, lag_m: float) -> float:
    """Where tyres point after rolling a little farther. They follow the steering over `lag_m`."""
    return steer_rad + (tyre_rad - steer_rad) * math.exp(-abs(rolled_m) / lag_m) if lag_m > 0 else steer_rad


def interlock(target_mps: float, steer_error_rad: float, standing: bool, gear: int, request: int) -> tuple[float, int]:
    """The speed that may be driven now, and the gear to ask for. Gears change only at a standstill."""
    if target_mps == 0:
        return 0.0, request
    wanted = DRIVE if target_mps > 0 else REVERSE
    if gear != wanted or request != wanted:
        return 0.0, wanted if standing else request
    if standing and abs(steer_error_rad) > STEER_READY_RAD:
        return 0.0, request
    return target_mps, request


def press(
    pedals: Pedals, target_mps: float, speed_mps: float, pitch_rad: float, trim_mps2: float, dt_s: float
) -> tuple[float, float, float]:
    """Throttle, brake (both 0 to 1) and the new integral trim. Pitch is positive nose down."""
    creep = pedals.creep_mps2 * max(0.0, 1 - abs(speed_mps) / pedals.creep_mps)
    downhill = GRAVITY_MPS2 * math.sin(pitch_rad)
    if target_mps == 0:
        # No signs enter here, so no sign error can turn a stop into throttle.
        decel = min(MAX_DECEL_MPS2, STOP_DECEL_MPS2 + SPEED_GAIN_HZ * abs(speed_mps))
        return 0.0, min(1.0, (max(decel + creep, HOLD_MPS2) + abs(downhill)) / pedals.brake_mps2), 0.0
    direction = 1.0 if target_mps > 0 else -1.0
    error = direction * (target_mps - speed_mps)
    if abs(error) < 0.2:
        trim_mps2 = min(MAX_TRIM_MPS2, max(-MAX_TRIM_MPS2, trim_mps2 + TRIM_GAIN_HZ2 * error * dt_s))
    accel = min(MAX_ACCEL_MPS2, max(-MAX_DECEL_MPS2, SPEED_GAIN_HZ * error)) + trim_mps2
    force = accel - creep - direction * downhill
    return min(1.0, max(0.0, force / pedals.throttle_mps2)), min(1.0, max(0.0, -force / pedals.brake_mps2)), trim_mps2
