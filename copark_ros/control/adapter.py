"""The reverse-gear kinematic adapter. Forward commands pass through untouched."""

import math

import numpy as np

from copark_ros.control.approach import DAMPING_ZONE_M, damping
from copark_ros.core import topics
from copark_ros.core.geometry import relative
from copark_ros.core.messages import NEVER_NS, SECOND, Drive, Mail, Motion, Status, newest
from copark_ros.core.settings import Settings
from copark_ros.vehicle.reverse_maps import Tyres

PRIOR_RAD2_M = 0.1  # the map counts as this much evidence: about a quarter of a metre at full lock
MEMORY_RAD2_M = 3.0
MAX_CORRECTION = 1.25
LEARN_ABOVE_MPS = 0.2
LEAD_M = 0.3  # at this lag of the tyres, the steering goes as far past the mark as they are short of it


class KinematicAdapter:
    """Each speed band has a map. From the gyro it learns by how much that has drifted."""

    def __init__(self, settings: Settings) -> None:
        self._vehicle, self._settings, lock = settings.vehicle, settings.adapter, settings.vehicle.max_steer_rad
        dead_band_rad = settings.adapter.dead_band_deg * lock / settings.chassis.steering_wheel_lock_deg
        self._dead_bands = np.multiply(settings.adapter.dead_band_map, (lock, dead_band_rad)).T
        self._tyres, self._lead = Tyres(settings), min(1.0, settings.chassis.tyre_lag_m / LEAD_M)
        self._response = [1.0] * len(self._tyres.maps)  # the turn that the car makes, over the map's
        self._evidence = [PRIOR_RAD2_M] * len(self._tyres.maps)
        self._motion, self._status = Motion(NEVER_NS), Status(NEVER_NS)

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        for motion in inputs[topics.MOTION]:
            self._learn(motion, min(0.1, abs(motion.stamp_ns - self._motion.stamp_ns) / SECOND))
            self._motion = motion
        self._status = newest(inputs, topics.STATUS, self._status)
        return {topics.COMMAND: [self._adapt(command) for command in inputs[topics.POLICY_COMMAND][-1:]]}

    def _learn(self, motion: Motion, dt_s: float) -> None:
        self._tyres.roll(motion.steer_rad, motion.speed_mps, dt_s)
        if not motion.speed_mps < -LEARN_ABOVE_MPS:
            return
        band, metres, tyre_rad = self._tyres.band(motion.speed_mps), -motion.speed_mps * dt_s, self._tyres.angle_rad
        effective_rad = math.atan(self._vehicle.wheelbase_m * motion.yaw_rate_radps / motion.speed_mps)
        self._evidence[band] = min(MEMORY_RAD2_M, self._evidence[band] + tyre_rad**2 * metres)
        surprise = effective_rad - self._response[band] * tyre_rad
        response = self._response[band] + surprise * tyre_rad * metres / self._evidence[band]
        self._response[band] = min(MAX_CORRECTION, max(1 / MAX_CORRECTION, response))

    def _adapt(self, command: Drive) -> Drive:
        motion, lock = self._motion, self._vehicle.max_steer_rad
        # An out-of-range command goes on as it is, for the writer to refuse.
        if not (command.speed_mps < 0 and abs(command.steer_rad) < lock + 1e-3):
            return command
        steer_rad, status = command.steer_rad, self._status
        along, lateral, _ = relative(status.goal, motion.pose)
        # A path does not weave.
        if self._settings.damping and status.has_goal and not status.stage and abs(along) < DAMPING_ZONE_M:
            steer_rad *= damping(motion.speed_mps, lateral)
        if self._settings.enabled:
            band = self._tyres.band(motion.speed_mps)
            # Tyres that trail the steering catch up sooner if it goes past the mark.
            steer_rad += self._lead * (steer_rad - self._response[band] * self._tyres.angle_rad)
            steer_rad = float(np.interp(steer_rad / self._response[band], *self._tyres.maps[band]))
            # The servo stops a dead band short of its command, so ask for that much more.
            dead_band_rad = float(np.interp(abs(steer_rad), *self._dead_bands))
            steer_rad += min(dead_band_rad, max(-dead_band_rad, steer_rad - motion.steer_rad))
        return Drive(command.stamp_ns, min(lock, max(-lock, steer_rad)), command.speed_mps).rounded()
