"""Fits of the motion sensors to one another: the IMU, the wheels and the steering's geometry."""

import math

import numpy as np
from numba import njit

from copark_ros.calibration.fitting import Fit, Unknown, fit
from copark_ros.calibration.log import BLOCK_ROWS, STEP_S, Log, later
from copark_ros.core.geometry import Array
from copark_ros.core.settings import KNOTS, Settings
from copark_ros.sensing.plausibility import PARKING_MPS
from copark_ros.vehicle.actuation import GRAVITY_MPS2, trailing
from copark_ros.vehicle.reverse_maps import corners, gains_of

AXES = "xyz"
KNOT_GAINS = [f"reverse gain at {knot:.0%} of the lock" for knot in KNOTS]
BAND_GAINS = ["middle reverse gain", "fast reverse gain"]  # over the slow band's
LEAST_TURN_RAD = 0.7

_trailing = njit(trailing)


def _summed(rates: Array) -> Array:
    return np.cumsum(np.nan_to_num(rates), axis=0) * STEP_S


def gyro(log: Log, settings: Settings) -> Fit:
    """From what it reads at rest, or beyond the reference's yaw rate."""
    resting = np.where(log.wheels_mps[:, None] == 0, log.gyro_radps, np.nan)
    resting[:, 2] = np.where(log.wheels_mps == 0, resting[:, 2], log.gyro_radps[:, 2] - log.reference[:, 1])
    unknowns = [
        Unknown(f"gyro bias {axis}", value, 0.05, 5e-4, "stand still for ten seconds")
        for axis, value in zip(AXES, settings.imu.gyro_bias_radps, strict=True)
    ]
    seconds = np.repeat(np.arange(len(resting)) // round(1 / STEP_S), 3)
    return fit(lambda *bias: (resting - bias).ravel(), unknowns, 0.003, seconds)


def _forces(log: Log, settings: Settings, gyro_bias: Array) -> tuple[Array, Array, Array]:
    """Forwards and to the left at the rear axle, without the turn's pull; and the yaw rate."""
    turn, (x, y, _) = log.gyro_radps[:, 2] - gyro_bias[2], settings.imu.position_m
    left = log.accel_mps2[:, 1] + turn**2 * y - log.speed_mps * turn
    return log.accel_mps2[:, 0] + turn**2 * x, left, turn


def wheels_by_reference(log: Log) -> Fit:
    unknowns = [Unknown("wheel scale", 1.0, 0.05, 0.003, "drive farther"), Unknown("lateness", 0.0, 0.05)]
    moving_mps = np.where(log.wheels_mps == 0, np.nan, log.wheels_mps)
    return fit(
        lambda scale, late_s: scale * moving_mps - later(log.reference[:, 0], late_s), unknowns, 0.03, log.blocks
    )


def wheels_by_imu(log: Log, settings: Settings, gyro_bias: Array) -> Fit:
    """Within a block, the accelerometer tells how the speed changed, but for a drift that a parabola takes up."""
    forward, left, turn = _forces(log, settings, gyro_bias)
    tilt = _summed(turn * left - (log.gyro_radps[:, 1] - gyro_bias[1]) * GRAVITY_MPS2)
    felt_mps = _summed(forward - tilt) + 0 * forward
    # Where readings are missing, what was felt has a step.
    unbroken = np.cumsum(np.isnan(felt_mps))
    usable = np.isfinite(log.wheels_mps + later(felt_mps, 0.1) + later(felt_mps, -0.1))
    groups = np.split(np.flatnonzero(usable), np.flatnonzero(np.diff((log.blocks + unbroken)[usable])) + 1)
    drifts = [
        (rows, np.linalg.qr(np.vander((rows - rows[0]) / BLOCK_ROWS, 3))[0])
        for rows in groups
        if len(rows) > BLOCK_ROWS / 4
    ]

    def errors(scale: float, offset_s: float) -> Array:
        apart, rest = scale * log.wheels_mps - later(felt_mps, offset_s), np.full(len(usable), np.nan)
        for rows, drift in drifts:
            rest[rows] = apart[rows] - drift @ (drift.T @ apart[rows])
        return rest

    advice = "start and stop more often"
    unknowns = [
        Unknown("wheel scale", 1.0, 0.05, 0.003, advice),
        Unknown("IMU time offset", settings.imu.stamp_offset_s, 0.03, 0.003, advice),
    ]
    return fit(errors, unknowns, 0.01, log.blocks)


def accelerometer(log: Log, settings: Settings, gyro_bias: Array, scale: float, offset_s: float) -> Fit:
    """A slope turns round the car as the car turns, and a bias does not."""
    forward, left, _ = _forces(log, settings, gyro_bias)
    felt = np.convolve(later(forward, offset_s) + 1j * later(left, offset_s), np.full(100, STEP_S), "same")
    tilt = felt - scale * (later(log.wheels_mps, -0.5) - later(log.wheels_mps, 0.5))  # both over a second
    yaw = np.nan_to_num(log.pose[:, 2])
    # Only in a small place is the ground a plane.
    rows, heading = np.flatnonzero(np.isfinite(tilt) & (np.abs(log.speed_mps) < PARKING_MPS))[::10], np.exp(1j * yaw)
    turning = [n for n in np.unique(log.stretch[rows]) if np.ptp(yaw[rows][log.stretch[rows] == n]) > LEAST_TURN_RAD]
    rows = rows[np.isin(log.stretch[rows], turning)]
    _, place = np.unique(log.stretch[rows], return_inverse=True)

    def errors(x: float, y: float) -> Array:
        slope = (tilt[rows] - complex(x, y)) * heading[rows]
        level = (np.bincount(place, slope.real) + 1j * np.bincount(place, slope.imag)) / np.bincount(place)
        return (slope - level[place]).view(float)

    unknowns = [
        Unknown(f"accelerometer bias {axis}", value, 0.3, 0.02, "turn through half a circle on even ground")
        for axis, value in zip(AXES, settings.imu.accel_bias_mps2, strict=False)
    ]
    return fit(errors, unknowns, 0.02, np.repeat(log.blocks[rows], 2))


@njit
def _trailed(wheel_rad: Array, speed_mps: Array, lag_m: float) -> Array:
    tyre_rad = wheel_rad.copy()
    for n in range(1, len(tyre_rad)):
        tyre_rad[n] = _trailing(tyre_rad[n - 1], wheel_rad[n], speed_mps[n] * STEP_S, lag_m)
    return tyre_rad


def steering(log: Log, settings: Settings, gyro_fit: Fit, scale: float, offset_s: float) -> Fit:
    """How the car turns for each reading of the steering. Its errors are of the yaw rate."""
    speed_mps, adapter = scale * log.wheels_mps, settings.adapter
    turn_radps, gains = later(log.gyro_radps[:, 2], offset_s), gains_of(settings)
    fused_mps, read_rad = np.nan_to_num(log.speed_mps), np.nan_to_num(log.steer_rad)
    band = np.where(fused_mps < 0, np.searchsorted(adapter.band_edges_mps, -fused_mps, "right"), -1)

    def errors(bias: float, gain: float, offset_rad: float, lag_m: float, cruising: float, *reversing: float) -> Array:
        wheel_rad = (gain * read_rad + offset_rad) / np.where(speed_mps > PARKING_MPS, cruising, 1)
        for n, row in enumerate(np.outer([1.0, *reversing[len(KNOTS) :]], reversing[: len(KNOTS)])):
            wanted, commanded = corners(row, gain * settings.vehicle.max_steer_rad)
            wheel_rad[band == n] = np.interp(wheel_rad[band == n], commanded, wanted)
        tyre_rad = _trailed(wheel_rad, fused_mps, abs(lag_m)) + 0 * log.steer_rad
        return speed_mps * np.tan(tyre_rad) / settings.vehicle.wheelbase_m + bias - turn_radps

    bias = Unknown("gyro bias z", gyro_fit.values["gyro bias z"], 0.05, 1.5e-3, "stand still for ten seconds")
    bias = bias._replace(spread=1e-5, tolerance=math.inf) if bias.name in gyro_fit.found else bias
    unknowns = [
        bias,
        Unknown("steering gain", 1.0, 0.2, 0.015, "drive forwards through tight turns"),
        Unknown("steering bias", 0.0, 0.03, 0.003, "drive straight, and turn both ways"),
        Unknown("tyre lag", settings.chassis.tyre_lag_m, 0.3, 0.03, "steer while rolling slowly"),
        Unknown("cruising gain", 1.0, 0.5),  # tyres slip at speed, which says nothing of parking
        *(
            Unknown(name, gain, 0.2, 0.02 / knot**0.5, "reverse through gentle and tight turns")
            for name, gain, knot in zip(KNOT_GAINS, gains[0], KNOTS, strict=True)
        ),
        *(
            Unknown(name, row[-1] / gains[0, -1], 0.05, 0.02, f"reverse through turns at over {low:g} m/s")
            for name, row, low in zip(BAND_GAINS, gains[1:], adapter.band_edges_mps, strict=True)
        ),
    ]
    return fit(errors, unknowns, 0.004, log.blocks)
