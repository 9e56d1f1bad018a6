"""The dynamic state cache: a summary of the manoeuvre so far, refreshed every 50 ms."""

import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import RAY_RANGE_M, relative
from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND, Cache, Insight, Mail, Motion, State, Status, newest
from copark_ros.core.settings import Settings
from copark_ros.policy import cache_values as cv
from copark_ros.vehicle.reverse_maps import steerable

PERIOD_NS = 50 * MILLISECOND


class StateCache:
    def __init__(self, settings: Settings) -> None:
        settings = steerable(settings)
        self._radius_m = 1 / settings.vehicle.lock_bend
        self._cache = np.zeros(cv.SIZE)
        self._motion, self._status = Motion(NEVER_NS), Status(NEVER_NS)
        self._insight = Insight(NEVER_NS, RAY_RANGE_M, RAY_RANGE_M)

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        self._motion = motion = newest(inputs, topics.MOTION, self._motion)
        self._insight = newest(inputs, topics.INSIGHT, self._insight)
        before, self._status = self._status, newest(inputs, topics.STATUS, self._status)
        cache = self._cache
        takeover = 1.0 if any(chassis.overridden for chassis in inputs[topics.CHASSIS]) else cache[cv.TAKEOVER]
        if self._status.manoeuvre != before.manoeuvre or self._status.state in (State.NOT_READY, State.READY):
            cache[:] = 0
        cache[cv.TAKEOVER], cache[cv.PITCH], cache[cv.RADIUS_M] = takeover, motion.pitch_rad, self._radius_m
        cache[cv.REAR_M], cache[cv.FRONT_M] = self._insight.rear_m, self._insight.front_m
        target = relative(self._status.goal, motion.pose) if self._status.has_goal else (0.0, 0.0, 0.0)
        cv.refresh(cache, target, motion.speed_mps, motion.steer_rad, motion.gear, PERIOD_NS / SECOND)
        return {topics.CACHE: [Cache(now_ns, dict(zip(cv.SCALES, cache.tolist(), strict=False)))]}
