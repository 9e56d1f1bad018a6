"""The gyro's bias: learnt exactly at rest, and from the steering while driving straight."""

import math
from collections import deque

import numpy as np

from copark_ros.core.geometry import Array

CONFIRM_S, SETTLE_S, MEMORY_S = 1.0, 1.5, 20.0
CRUISING_MPS, STRAIGHT_MPS2 = 3.0, 0.5
# One standard deviation each: the bias and the steering's offset at the road wheel, at first and after a second.
UNKNOWN, DRIFT = np.array([0.1, 0.001]), np.array([2e-5, 1e-6])
RESTED_RADPS, CRUISE_NOISE_RADPS = 3e-4, 0.003


class GyroBias:
    def __init__(self, wheelbase_m: float, first_radps: tuple[float, ...]) -> None:
        self._wheelbase_m = wheelbase_m
        self.radps, self.rested_s = np.array(first_radps), 0.0
        self._unconfirmed: deque[tuple[Array, float]] = deque()
        self._waiting_s = self._cruised_s = self._offset_rad = 0.0
        self._covariance = np.diag(UNKNOWN**2)

    @property
    def settled(self) -> bool:
        return self.rested_s >= SETTLE_S

    def rest(self, rates: Array, dt_s: float) -> None:
        """A sample counts only once the rest has outlasted it, since a slow creep looks like rest between pulses."""
        self._unconfirmed.append((rates, dt_s))
        self._waiting_s += dt_s
        while self._waiting_s > CONFIRM_S:
            sample, seconds = self._unconfirmed.popleft()
            self._waiting_s -= seconds
            self.rested_s = min(MEMORY_S, self.rested_s + seconds)
            self.radps += (sample - self.radps) * seconds / self.rested_s
            self._covariance = np.diag([RESTED_RADPS**2, UNKNOWN[1] ** 2])

    def move(self, rates: Array, dt_s: float, speed_mps: float, steer_rad: float) -> None:
        """The steering's offset turns the car in proportion to speed and the bias does not, which tells them apart."""
        self._unconfirmed.clear()
        self._waiting_s = 0.0
        steered_radps = speed_mps * math.tan(steer_rad) / self._wheelbase_m
        if speed_mps < CRUISING_MPS or abs(speed_mps * steered_radps) > STRAIGHT_MPS2:
            return
        self._covariance += np.diag(DRIFT**2) * dt_s
        effect = np.array([1.0, speed_mps / self._wheelbase_m])
        shared = self._covariance @ effect
        gain = shared / (effect @ shared + CRUISE_NOISE_RADPS**2 / dt_s)
        surprise = rates[2] - steered_radps - effect @ (self.radps[2], self._offset_rad)
        self.radps[2] += gain[0] * surprise
        self._offset_rad += gain[1] * surprise
        self._covariance -= np.outer(gain, shared)
        if not self.rested_s:  # roll and pitch average out
            self._cruised_s = min(MEMORY_S, self._cruised_s + dt_s)
            self.radps[:2] += (rates[:2] - self.radps[:2]) * dt_s / self._cruised_s
