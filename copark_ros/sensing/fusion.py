"""Odometry from the IMU, wheel speeds, the gear and, where the car has them, wheel pulses."""

import math

import numpy as np
from transforms3d.euler import euler2mat

from copark_ros.core import topics
from copark_ros.core.geometry import wrap
from copark_ros.core.messages import (
    MILLISECOND,
    NEVER_NS,
    PULSE_VALUES,
    SECOND,
    Chassis,
    Correction,
    Imu,
    Mail,
    Motion,
    is_stale,
    newest,
)
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import DRIVE, REVERSE
from copark_ros.sensing.gyro import GyroBias
from copark_ros.sensing.plausibility import Plausibility
from copark_ros.vehicle.actuation import GRAVITY_MPS2

TRAVEL, SPEED, TILT = range(3)  # TILT is what the forward accelerometer reads beside acceleration: mostly gravity
PROCESS_NOISE = np.diag([1e-6, 0.03**2, 0.02**2])
WHEEL_NOISE_MPS, STANDING_NOISE_MPS = 0.01, 0.003
LONGEST_GAP_S = 0.2
READING_AGE_NS = 120 * MILLISECOND
TYRE_INSET_M = 0.12
# Scan matching may alter only this much for each metre driven, so that a lorry passing by cannot drag the pose along.
MATCH_GAIN, MATCH_SHARE, MATCH_RAD_PER_M = 0.5, 0.02, 0.005

# Wheel speeds read zero at a crawl, so only the silence of the pulse counters, or else the brake, shows a standstill.
QUIET_NS, SURELY_QUIET_NS = 300 * MILLISECOND, SECOND
STANDING_MPS, SURE_WAY_MPS, MOVING_OFF_MPS2 = 0.02, 0.03, 0.12
SHAKE_MEMORY_S, SHAKE_MARGIN = 2.0, 4.5


def _is_usable(imu: Imu, now_ns: int) -> bool:
    """A sample stamped by another clock would keep the estimate looking fresh long after the IMU had died."""
    return math.isfinite(sum(imu.gyro_radps) + sum(imu.accel_mps2)) and not is_stale(imu, now_ns, READING_AGE_NS)


class MotionFusion:
    """A Kalman filter along the path, driven by the accelerometer, and the gyro for the heading.

    The estimate is stamped with its oldest source, so that it goes stale when either sensor does.
    """

    def __init__(self, settings: Settings) -> None:
        self._pulse_m, self._half_track_m = settings.chassis.pulse_m, settings.vehicle.width_m / 2 - TYRE_INSET_M
        self._base_from_imu, self._imu_at = euler2mat(*settings.imu.rpy_rad), settings.imu.position_m
        self._accel_bias, self._imu_offset_ns = (
            settings.imu.accel_bias_mps2,
            round(settings.imu.stamp_offset_s * SECOND),
        )
        self._bias = GyroBias(settings.vehicle.wheelbase_m, settings.imu.gyro_bias_radps)
        self._checks = Plausibility(settings)
        self._state, self._covariance = np.zeros(3), np.diag([0.0, 1.0, 0.5])
        self._x = self._y = self._yaw = self._placed_m = self._counted_m = 0.0
        self._yaw_rate = self._side_tilt = self._surge = self._shake = 0.0
        self._imu_ns = self._pulse_ns = self._rolling_ns = self._origin_ns = NEVER_NS
        self._chassis = Chassis(NEVER_NS)
        self._way, self._slowest_mps = 1.0, math.inf
        self._standing = self._has_rolled = False
        self._unmatched_m = 0.0

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        samples = [Imu(s.stamp_ns + self._imu_offset_ns, s.gyro_radps, s.accel_mps2) for s in inputs[topics.IMU]]
        for reading in sorted([*samples, *inputs[topics.CHASSIS]], key=lambda each: each.stamp_ns):
            if isinstance(reading, Imu) and _is_usable(reading, now_ns):
                self._predict(reading)
            elif isinstance(reading, Chassis) and not is_stale(reading, now_ns, READING_AGE_NS):
                self._correct(reading)
        if correction := newest(inputs, topics.CORRECTION, None):
            self._match(correction)
        if NEVER_NS in (self._chassis.stamp_ns, self._imu_ns):
            return {}
        motion = Motion(
            min(self._imu_ns, self._chassis.stamp_ns),
            self._x,
            self._y,
            wrap(self._yaw),
            pitch_rad=-math.asin(min(1.0, max(-1.0, self._state[TILT] / GRAVITY_MPS2))),
            speed_mps=0.0 if self._standing else float(self._state[SPEED]),
            yaw_rate_radps=self._yaw_rate,
            steer_rad=self._chassis.steer_rad,
            gear=self._chassis.gear,
            standing=self._standing,
            gyro_settled=self._bias.settled,
            origin_ns=self._origin_ns,
            fault=self._checks.fault,
        )
        return {topics.MOTION: [motion]}

    def _match(self, correction: Correction) -> None:
        driven_m, self._unmatched_m = min(0.5, self._unmatched_m), 0.0
        if math.isfinite(correction.travel_m + correction.turn_rad):
            most_m, most_rad = MATCH_SHARE * driven_m, MATCH_RAD_PER_M * driven_m
            travel_m = min(most_m, max(-most_m, MATCH_GAIN * correction.travel_m))
            self._x, self._y = self._x + travel_m * math.cos(self._yaw), self._y + travel_m * math.sin(self._yaw)
            self._yaw += min(most_rad, max(-most_rad, MATCH_GAIN * correction.turn_rad))

    def _predict(self, imu: Imu) -> None:
        dt, self._imu_ns = (imu.stamp_ns - self._imu_ns) / SECOND, imu.stamp_ns
        if not 0 < dt < LONGEST_GAP_S:
            if abs(dt) >= LONGEST_GAP_S and not self._standing:
                self._origin_ns = imu.stamp_ns  # the car may have turned unseen
            return
        rates, force = self._base_from_imu @ imu.gyro_radps, self._base_from_imu @ imu.accel_mps2
        self._checks.felt(force, dt)
        # Away from the rear axle's middle, the IMU also feels the turn's pull.
        forward, left = (float(force[n]) - self._accel_bias[n] + self._yaw_rate**2 * self._imu_at[n] for n in (0, 1))
        travel, speed, tilt = self._state.tolist()
        accel = forward - tilt
        self._surge += (accel - self._surge) * min(1.0, dt / 0.05)
        if self._chassis.stamp_ns - self._pulse_ns >= SURELY_QUIET_NS:
            self._shake += (self._surge**2 - self._shake) * dt / SHAKE_MEMORY_S
        if self._moves_off:
            self._standing = False
        if self._standing:
            self._bias.rest(rates, dt)
        else:
            self._bias.move(rates, dt, speed, self._chassis.steer_rad)
        # Before the wheels have ever turned, whatever the gyro reads is its bias.
        still = self._standing or not (self._bias.rested_s or self._has_rolled)
        _, pitch_rate, self._yaw_rate = (0.0, 0.0, 0.0) if still else (rates - self._bias.radps).tolist()
        # On a slope, turning swings gravity from the car's side to its nose.
        self._side_tilt += (left - speed * self._yaw_rate - self._side_tilt) * dt / 0.3
        tilt += (self._yaw_rate * self._side_tilt - pitch_rate * GRAVITY_MPS2) * dt
        self._state = np.array([travel + (speed + accel * dt / 2) * dt, speed + accel * dt, tilt])
        transition = np.array([[1, dt, 0], [0, 1, -dt], [0, 0, 1]])
        self._covariance = transition @ self._covariance @ transition.T + PROCESS_NOISE * dt

        moved, self._placed_m = float(self._state[TRAVEL]) - self._placed_m, float(self._state[TRAVEL])
        heading = self._yaw + self._yaw_rate * dt / 2
        self._x, self._y = self._x + moved * math.cos(heading), self._y + moved * math.sin(heading)
        self._yaw, self._unmatched_m = self._yaw + self._yaw_rate * dt, self._unmatched_m + abs(moved)

    def _correct(self, chassis: Chassis) -> None:
        before, dt_s = self._chassis, (chassis.stamp_ns - self._chassis.stamp_ns) / SECOND
        if dt_s == 0:
            return
        self._chassis = chassis
        if not 0 < dt_s < LONGEST_GAP_S:
            # The counters may have wrapped or restarted, so how far the car went is unknown.
            if not (self._standing and before.secured and chassis.secured):
                self._origin_ns = self._pulse_ns = self._rolling_ns = chassis.stamp_ns
            before, dt_s, self._counted_m = chassis, 0.0, float(self._state[TRAVEL])
        left_mps, right_mps = chassis.rear_left_mps, chassis.rear_right_mps
        pulses = (chassis.rear_left_pulses - before.rear_left_pulses) % PULSE_VALUES
        pulses += (chassis.rear_right_pulses - before.rear_right_pulses) % PULSE_VALUES
        turning = bool(left_mps or right_mps or pulses or chassis.front_pulses != before.front_pulses)
        self._has_rolled |= turning
        if turning or not (chassis.counts_pulses or chassis.braked):
            self._pulse_ns = chassis.stamp_ns
        if left_mps or right_mps:
            self._rolling_ns = chassis.stamp_ns
            self._slowest_mps = min(self._slowest_mps, max(left_mps, right_mps))
        if left_mps and right_mps and chassis.counts_pulses:
            self._checks.rolled(pulses * self._pulse_m / 2, (left_mps + right_mps) / 2, dt_s)
        speed = float(self._state[SPEED])
        self._checks.steered(speed, chassis.steer_rad, dt_s)
        if left_mps and right_mps and self._bias.settled and not is_stale(chassis, self._imu_ns, READING_AGE_NS):
            self._checks.turned(self._yaw_rate, speed, dt_s)
        self._way = self._which_way(chassis, speed)
        self._counted_m += self._way * pulses * self._pulse_m / 2

        quiet_ns = chassis.stamp_ns - self._pulse_ns
        # The speed estimate can vouch for a stop only just after the wheel speeds last corrected it.
        just_stopped = abs(speed) < STANDING_MPS and self._pulse_ns - self._rolling_ns < SURELY_QUIET_NS // 2
        seems_still = just_stopped or quiet_ns >= SURELY_QUIET_NS
        self._standing = bool(quiet_ns >= QUIET_NS and seems_still and not self._moves_off)
        if chassis.counts_pulses:
            self._measure(TRAVEL, self._counted_m, self._pulse_m)
        if left_mps and right_mps:
            self._measure(SPEED, self._way * (left_mps + right_mps) / 2, WHEEL_NOISE_MPS)
        elif left_mps or right_mps:  # the inner wheel is too slow to read
            outer_mps = abs(self._yaw_rate) * self._half_track_m
            self._measure(SPEED, self._way * (left_mps + right_mps - outer_mps), WHEEL_NOISE_MPS)
        elif self._standing or (quiet_ns >= SURELY_QUIET_NS and not chassis.counts_pulses):
            self._measure(SPEED, 0.0, STANDING_NOISE_MPS)
        elif abs(speed) > self._slowest_mps + SURE_WAY_MPS:  # the wheels would have read that: it has hit something
            self._state[SPEED] = math.copysign(self._slowest_mps, speed)

    @property
    def _moves_off(self) -> bool:
        """An idling engine shakes the IMU too, so the surge must stand out from what it feels at rest."""
        return abs(self._surge) > max(MOVING_OFF_MPS2, SHAKE_MARGIN * math.sqrt(self._shake))

    def _which_way(self, chassis: Chassis, speed_mps: float) -> float:
        """The accelerometer knows which way the car set off, even against the gear. Failing that, the gear decides."""
        if chassis.direction:
            return chassis.direction
        if abs(speed_mps) > max(
            SURE_WAY_MPS, 2 * math.sqrt(self._covariance[SPEED, SPEED]) * (not self._bias.rested_s)
        ):
            return math.copysign(1.0, speed_mps)
        return chassis.gear if chassis.gear in (DRIVE, REVERSE) else self._way

    def _measure(self, index: int, value: float, noise: float) -> None:
        gain = self._covariance[index] / (self._covariance[index, index] + noise * noise)
        self._state += gain * (value - self._state[index])
        self._covariance -= gain[:, None] * self._covariance[index]
