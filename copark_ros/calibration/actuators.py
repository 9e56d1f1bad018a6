"""Fits of what the steering and the pedals do with their orders. They need a drive that the stack drove."""

import math

import numpy as np
from numba import njit
from scipy.signal import lfilter

from copark_ros.calibration.fitting import Fit, Unknown, fit
from copark_ros.calibration.log import STEP_S, Log, later
from copark_ros.control.sweep import STEER_RATE_RADPS
from copark_ros.core.geometry import Array
from copark_ros.core.settings import Settings

BY_WIRE = "record some manoeuvres that the stack drives"


@njit(cache=True)
def _followed(orders: Array, readings: Array, dead_band: float, stride: float) -> Array:
    """The servo's path. Where it has no orders, it is wherever it reads."""
    path, angle = np.full(len(orders), np.nan), np.nan
    for n, order in enumerate(orders):
        if math.isnan(order + angle):
            angle = readings[n]
        else:
            angle += math.copysign(min(max(0.0, abs(order - angle) - dead_band), stride), order - angle)
            path[n] = angle
    return path


def servo(log: Log, settings: Settings) -> Fit:
    """Its errors are in degrees of the steering wheel."""
    degrees = settings.chassis.steering_wheel_lock_deg / settings.vehicle.max_steer_rad
    orders, readings = degrees * log.orders[:, 0], degrees * log.steer_rad
    obeying, orders = 0 * orders, np.where(np.isnan(orders), readings, orders)

    def errors(delay_s: float, dead_band_deg: float, rate_radps: float) -> Array:
        # A blend of two orders would be one that was never given, so the paths are blended.
        rows, part = divmod(delay_s / STEP_S + 1, 1)
        stride = degrees * rate_radps * STEP_S
        early, late = (
            _followed(later(orders, STEP_S * n) + obeying, readings, dead_band_deg, stride) for n in (rows, rows + 1)
        )
        return early + part * (late - early) - readings

    unknowns = [
        Unknown("steering delay", settings.chassis.steer_delay_s, 0.1, 0.01, BY_WIRE),
        Unknown("dead band", settings.adapter.dead_band_deg, 3.0, 0.5, BY_WIRE),
        Unknown("steering rate", STEER_RATE_RADPS, 0.2),
    ]
    return fit(errors, unknowns, 0.3, log.blocks)


def _lagged(orders: Array, delay_s: float, lag_s: float) -> Array:
    kept, due = math.exp(-STEP_S / max(lag_s, 1e-3)), later(orders, delay_s)
    return lfilter([1 - kept], [1, -kept], np.nan_to_num(due)) + 0 * due


def pedals(log: Log, settings: Settings, bias_mps2: float, offset_s: float) -> Fit:
    """An accelerometer feels what the tyres do and not what a slope does, so this holds on a hill too."""
    chassis, (_, throttle, brake) = settings.chassis, log.orders.T
    onwards_mps = np.where(np.abs(log.gear) == 1, log.gear * log.wheels_mps, np.nan)
    pushed_mps2 = np.where(onwards_mps > 0, log.gear * (later(log.accel_mps2[:, 0], offset_s) - bias_mps2), np.nan)

    def errors(full_throttle: float, full_brake: float, creep: float, creep_mps: float, *lateness: float) -> Array:
        delay_s, throttle_lag_s, brake_lag_s = lateness
        return (
            full_throttle * _lagged(throttle, delay_s, throttle_lag_s)
            - full_brake * _lagged(brake, delay_s, brake_lag_s)
            + creep * np.maximum(0, 1 - onwards_mps / creep_mps)
            - pushed_mps2
        )

    unknowns = [
        Unknown("throttle", chassis.throttle_mps2, 1.5, 0.15, BY_WIRE),
        Unknown("brake", chassis.brake_mps2, 3.0, 0.4, BY_WIRE),
        Unknown("creep", chassis.creep_mps2, 0.3, 0.05, BY_WIRE),
        Unknown("creep's speed", chassis.creep_mps, 0.5, 0.25, BY_WIRE),
        Unknown("delay", 0.02, 0.05),
        Unknown("throttle lag", 0.2, 0.1),
        Unknown("brake lag", 0.1, 0.05),
    ]
    return fit(errors, unknowns, 0.05, log.blocks)
