"""The reverse-gear kinematic adapter. Forward commands pass through untouched."""

import math
from bisect import bisect

from copark_ros.control.approach import DAMPING_ZONE_M, damping
from copark_ros.core import topics
from copark_ros.core.geometry import relative
from copark_ros.core.messages import NEVER_NS, SECOND, Drive, Mail, Motion, Status, newest
from copark_ros.core.settings import Settings

PRIOR_RAD2_M = 0.1  # the configured gain counts as this much evidence: about a quarter of a metre at full lock
MEMORY_RAD2_M = 3.0
MAX_CORRECTION = 1.25
LEARN_ABOVE_MPS = 0.2


class KinematicAdapter:
    """For each speed band, learns how much steering gives the turn that was asked for, from the gyro."""

    def __init__(self, settings: Settings) -> None:
        self._vehicle, self._settings = settings.vehicle, settings.adapter
        lock = settings.vehicle.max_steer_rad / settings.chassis.steering_wheel_lock_deg
        self._dead_band_rad = settings.adapter.dead_band_deg * lock
        self._response = [1 / gain for gain in settings.adapter.gains]
        self._evidence = [PRIOR_RAD2_M] * len(self._response)
        self._motion, self._status = Motion(NEVER_NS), Status(NEVER_NS)

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        for motion in inputs[topics.MOTION]:
            self._learn(motion, min(0.1, abs(motion.stamp_ns - self._motion.stamp_ns) / SECOND))
            self._motion = motion
        self._status = newest(inputs, topics.STATUS, self._status)
        return {topics.COMMAND: [self._adapt(command) for command in inputs[topics.POLICY_COMMAND][-1:]]}

    def _band(self, speed_mps: float) -> int:
        return bisect(self._settings.band_edges_mps, abs(speed_mps))

    def _learn(self, motion: Motion, dt_s: float) -> None:
        if not motion.speed_mps < -LEARN_ABOVE_MPS:
            return
        band, metres = self._band(motion.speed_mps), -motion.speed_mps * dt_s
        effective_rad = math.atan(self._vehicle.wheelbase_m * motion.yaw_rate_radps / motion.speed_mps)
        self._evidence[band] = min(MEMORY_RAD2_M, self._evidence[band] + motion.steer_rad**2 * metres)
        surprise = effective_rad - self._response[band] * motion.steer_rad
        response = self._response[band] + surprise * motion.steer_rad * metres / self._evidence[band]
        configured = 1 / self._settings.gains[band]
        self._response[band] = min(configured * MAX_CORRECTION, max(configured / MAX_CORRECTION, response))

    def _adapt(self, command: Drive) -> Drive:
        motion, lock = self._motion, self._vehicle.max_steer_rad
        # An out-of-range command goes on as it is, for the writer to refuse.
        if not (command.speed_mps < 0 and abs(command.steer_rad) < lock + 1e-3):
            return command
        steer_rad = command.steer_rad / self._response[self._band(motion.speed_mps)]
        along, lateral, _ = relative(self._status.goal, motion.pose)
        if self._status.has_goal and not self._status.stage and abs(along) < DAMPING_ZONE_M:  # a path does not weave
            steer_rad *= damping(motion.speed_mps, lateral)
        # The servo stops a dead band short of its command, so ask for that much more.
        steer_rad += min(self._dead_band_rad, max(-self._dead_band_rad, steer_rad - motion.steer_rad))
        return Drive(command.stamp_ns, min(lock, max(-lock, steer_rad)), command.speed_mps).rounded()
