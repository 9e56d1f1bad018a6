"""Runs the fits in turn, each on what the earlier ones found, and turns them into changes of parameters."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from copark_ros.calibration import actuators, cameras, motion
from copark_ros.calibration.fitting import Fit
from copark_ros.calibration.log import Log
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import CAMERAS

ACCELEROMETER_ERROR = 0.01  # of its scale


class Finding(NamedTuple):
    title: str
    unit: str  # of the fit's errors
    fit: Fit
    changes: dict[str, Any]  # by the parameter's dotted key
    remark: str = ""


def _finding(title: str, unit: str, fit: Fit, keys: dict[str, str | list[str]]) -> Finding:
    """`keys` name the unknown, or the list of them, that each parameter holds."""
    changes = {
        key: fit.values[names] if isinstance(names, str) else [fit.values[name] for name in names]
        for key, names in keys.items()
        if fit.helps and not fit.found.isdisjoint([names] if isinstance(names, str) else names)
    }
    return Finding(title, unit, fit, changes)


def _wheels(log: Log, settings: Settings, gyro_bias: Any) -> Iterator[Finding]:
    fit = motion.wheels_by_imu(log, settings, gyro_bias)
    finding = _finding("Wheel speeds against the IMU", "m/s", fit, {"imu.stamp_offset_s": "IMU time offset"})
    believed = abs(fit.values["wheel scale"] - 1) > ACCELEROMETER_ERROR
    if np.isfinite(log.reference).any():
        yield finding
        fit, believed = motion.wheels_by_reference(log), True
        finding = _finding("Wheel speeds against the reference", "m/s", fit, {})
    scale, chassis = fit.values["wheel scale"], settings.chassis
    if fit.helps and believed:
        finding.changes["chassis.wheel_scale"] = chassis.wheel_scale * scale
        finding.changes["chassis.pulse_m"] = chassis.pulse_m * scale
    elif "wheel scale" in fit.found and not believed:
        finding = finding._replace(remark=f"A wheel scale of {scale:.4f} may be the accelerometer's own error.")
    yield finding


def _steering(fit: Fit, settings: Settings) -> Finding:
    finding = Finding("Yaw rate from the steering", "rad/s", fit, {})
    if fit.helps and "tyre lag" in fit.found:
        finding.changes["chassis.tyre_lag_m"] = abs(fit.values["tyre lag"])
    if fit.helps and fit.found & {*motion.KNOT_GAINS, *motion.BAND_GAINS}:
        finding.changes["adapter.knot_gains"] = [fit.values[name] for name in motion.KNOT_GAINS]
        finding.changes["adapter.gains"] = [1.0, *(fit.values[name] for name in motion.BAND_GAINS)]
    if fit.helps and fit.found & {"steering gain", "steering bias"}:
        chassis, gain = settings.chassis, fit.values["steering gain"]
        per_degree = gain * settings.vehicle.max_steer_rad / chassis.steering_wheel_lock_deg
        moved_deg = -fit.values["steering bias"] / per_degree
        centre_deg = chassis.steering_wheel_centre_deg + moved_deg
        # The rack's ends stay where they are, and the stack steers as far each way.
        lock_deg = chassis.steering_wheel_lock_deg + abs(chassis.steering_wheel_centre_deg) - abs(centre_deg)
        finding.changes["chassis.steering_wheel_centre_deg"] = centre_deg
        finding.changes["chassis.steering_wheel_lock_deg"] = math.floor(10 * lock_deg) / 10
        finding.changes["vehicle.max_steer_rad"] = per_degree * lock_deg
    return finding


def _findings(log: Log, settings: Settings) -> Iterator[Finding]:
    gyro_names = [f"gyro bias {axis}" for axis in motion.AXES]
    gyro = motion.gyro(log, settings)
    gyro_bias = np.array([gyro.values[name] for name in gyro_names])
    yield _finding("Gyro", "rad/s", gyro, {"imu.gyro_bias_radps": gyro_names})

    wheels = list(_wheels(log, settings, gyro_bias))
    yield from wheels
    changes = {key: value for each in wheels for key, value in each.changes.items()}
    scale = changes.get("chassis.wheel_scale", settings.chassis.wheel_scale) / settings.chassis.wheel_scale
    offset_s = changes.get("imu.stamp_offset_s", settings.imu.stamp_offset_s)

    level_names = [f"accelerometer bias {axis}" for axis in motion.AXES[:2]]
    level = motion.accelerometer(log, settings, gyro_bias, scale, offset_s)
    yield _finding("Accelerometer against the slope", "m/s2", level, {"imu.accel_bias_mps2": level_names})

    turning = motion.steering(log, settings, gyro, scale, offset_s)
    finding = _steering(turning, settings)
    if turning.helps and "gyro bias z" in turning.found:
        finding.changes["imu.gyro_bias_radps"] = [*gyro_bias[:2].tolist(), turning.values["gyro bias z"]]
    yield finding

    servo: dict[str, Any] = {"chassis.steer_delay_s": "steering delay", "adapter.dead_band_deg": "dead band"}
    yield _finding("Steering wheel from its orders", "deg", actuators.servo(log, settings), servo)

    pedals: dict[str, Any] = {f"chassis.{name}_mps2": name for name in ("throttle", "brake", "creep")}
    pressed = actuators.pedals(log, settings, level.values[level_names[0]], offset_s)
    yield _finding("Acceleration from the pedals", "m/s2", pressed, {**pedals, "chassis.creep_mps": "creep's speed"})

    for index, name in enumerate(CAMERAS if settings.policy.sensors == "camera" else ()):
        keys: dict[str, Any] = {
            **{f"cameras.{name}.{angle}_rad": f"{name} camera's {angle}" for angle in ("roll", "pitch", "yaw")},
            f"cameras.{name}.stamp_offset_s": f"{name} camera's time offset",
        }
        yield _finding(f"Ground in the {name} camera", "log", cameras.mounting(log, settings, index, scale), keys)


def calibrate(log: Log, settings: Settings) -> list[Finding]:
    """`settings` are those that the drive was recorded with."""
    return list(_findings(log, settings))
