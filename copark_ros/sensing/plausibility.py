"""Checks of one motion sensor against another. Arrival rests on odometry, so an error here is a false "parked"."""

import math
from dataclasses import dataclass

from copark_ros.core.geometry import Array
from copark_ros.core.settings import Settings
from copark_ros.vehicle.actuation import GRAVITY_MPS2, trailing
from copark_ros.vehicle.reverse_maps import Tyres

# Pulses and wheel speeds may differ by this much over a stretch of road before one of them must be misconfigured.
DISAGREEMENT_M, DISAGREEMENT_SHARE, STRETCH_M = 0.15, 0.015, 30.0
TURNING_RADPS, TURN_SLACK_RADPS, TURN_SLACK_SHARE, VERDICT_S = 0.02, 0.015, 0.4, 0.3
WOBBLE_S = 0.15  # a body rocks on its tyres faster than this
PARKING_MPS = 3.0  # above it the tyres slip
UPRIGHT_MPS2, GRAVITY_SLACK_MPS2 = 9.0, 1.0
UNKNOWN_LAGS_M = (0.0, 0.1, 0.2, 0.33, 0.5)  # by which tyres may trail the steering more than the parameters say
TELLING_MISFIT = 0.001  # the worst lag's, in rad2/s, after about one turn from dead ahead to full lock


@dataclass
class _Lag:
    """What the gyro should read if the tyres trail by so much, and how well that has matched it."""

    metres: float
    angle_rad: float = 0.0
    steered_radps: float = 0.0
    apart_radps: float = 0.0
    misfit: float = 0.0

    @property
    def agrees(self) -> bool:
        return abs(self.apart_radps) < TURN_SLACK_RADPS + TURN_SLACK_SHARE * abs(self.steered_radps)


class Plausibility:
    """A verdict stands until there is evidence against it, so stopping does not clear it."""

    def __init__(self, settings: Settings) -> None:
        self._wheelbase_m, self._tyres = settings.vehicle.wheelbase_m, Tyres(settings)
        self._by_pulses_m = self._by_speeds_m = self._doubt_s = 0.0
        self._lags = list(map(_Lag, UNKNOWN_LAGS_M))
        self._up_mps2 = GRAVITY_MPS2
        self._scale_fault = self._turn_fault = ""

    @property
    def fault(self) -> str:
        if not UPRIGHT_MPS2 < self._up_mps2 < GRAVITY_MPS2 + GRAVITY_SLACK_MPS2:
            return "the IMU does not feel 9.8 m/s2 upwards; check imu.rpy_rad and its units"
        return self._turn_fault or self._scale_fault

    def felt(self, accel_mps2: Array, dt_s: float) -> None:
        self._up_mps2 += (accel_mps2[2] - self._up_mps2) * min(1.0, dt_s / 0.5)

    def rolled(self, counted_m: float, speed_mps: float, dt_s: float) -> None:
        if self._by_speeds_m > STRETCH_M and not self._scale_fault:
            self._by_pulses_m = self._by_speeds_m = 0.0
        self._by_pulses_m += counted_m
        self._by_speeds_m += speed_mps * dt_s
        apart = abs(self._by_pulses_m - self._by_speeds_m) > DISAGREEMENT_M + DISAGREEMENT_SHARE * self._by_speeds_m
        self._scale_fault = "the wheel pulses disagree with the wheel speeds; check chassis.pulse_m" if apart else ""

    def steered(self, speed_mps: float, steer_rad: float, dt_s: float) -> None:
        self._tyres.roll(steer_rad, speed_mps, dt_s)
        for lag in self._lags:
            lag.angle_rad = trailing(lag.angle_rad, self._tyres.angle_rad, speed_mps * dt_s, lag.metres)
            lag.steered_radps = speed_mps * math.tan(lag.angle_rad) / self._wheelbase_m

    def turned(self, gyro_radps: float, speed_mps: float, dt_s: float) -> None:
        """Only the lag that has fitted best excuses the gyro, so after one turn a fault cannot pass for another."""
        for lag in self._lags:
            lag.apart_radps += (gyro_radps - lag.steered_radps - lag.apart_radps) * min(1.0, dt_s / WOBBLE_S)
        best = min(self._lags, key=lambda each: each.misfit)
        if max(abs(best.steered_radps), abs(gyro_radps)) < TURNING_RADPS or not 0 < abs(speed_mps) < PARKING_MPS:
            return
        agrees = best.agrees or self._lags[0].agrees
        if agrees or max(each.misfit for each in self._lags) < TELLING_MISFIT:
            for lag in self._lags:
                lag.misfit += lag.apart_radps**2 * dt_s
        self._doubt_s = min(VERDICT_S, max(0.0, self._doubt_s + (-dt_s if agrees else dt_s)))
        if self._doubt_s == VERDICT_S:
            self._turn_fault = "the gyro disagrees with the steering; `copark doctor` shows which is wrong"
        elif self._doubt_s == 0:
            self._turn_fault = ""
