"""The network as it is run on the car: when its memory advances, and when its answer is taken."""

import math

import numpy as np

from copark_ros.control.sweep import STANDING_MPS
from copark_ros.core.geometry import Array, Pose
from copark_ros.core.messages import NEVER_NS, SECOND, Cache, Motion, Views
from copark_ros.core.settings import Settings
from copark_ros.policy.cache_values import DISTANCE, SHIFTS
from copark_ros.policy.eyes import Eyes
from copark_ros.policy.interface import DECISION_S, MEMORY_SIZE
from copark_ros.policy.network import Answer, RayNetwork
from copark_ros.policy.pilot import Wish

AFAR_M = 8.0


class Reflex:
    def __init__(self, settings: Settings, network: Eyes | RayNetwork) -> None:
        self._lock_rad, self._seen_ns = settings.vehicle.max_steer_rad, NEVER_NS
        self.network = network
        self.forget()

    def forget(self) -> None:
        self._memory = self._next_memory = np.zeros(MEMORY_SIZE, np.float32)
        self._steer_share = self._speed_mps = 0.0
        self._acted_s, self._setting_off, self._shifts_before = math.inf, False, math.inf

    @property
    def wish(self) -> Wish:
        return Wish(self._steer_share * self._lock_rad, self._speed_mps)

    def look(
        self,
        points: Array,
        stamp_ns: int,
        motion: Motion,
        target: Pose,
        cache: Cache,
        blocked: bool,
        views: Views | None = None,
    ) -> Answer:
        """`points` are `Cloud` rows round the car as it is now. Beside `views`, they stand in for a lost camera."""
        way = float(np.sign(self._speed_mps))
        self._tell_time(stamp_ns, blocked or motion.speed_mps * way > STANDING_MPS)
        steer_share = min(1.0, max(-1.0, motion.steer_rad / self._lock_rad))
        state = {
            "target": target,
            "motion": (motion.speed_mps, steer_share, self._steer_share, way, blocked),
            "cache": self._as_trained(list(cache.values.values())),
            "memory": self._memory,
        }
        seen = (views, [motion.shift(each) for each in views.stamps_ns], points) if views else (points,)
        answer = self.network(*seen, **state)  # type: ignore[arg-type, call-arg]
        if answer.is_finite:
            self._adopt(answer, motion)
        return answer

    def _as_trained(self, values: list[float]) -> list[float]:
        """In training, only a car in its slot has changed gear often, so one that is told that outside drives off.

        The count starts anew after a move that was not the network's, and far from the goal.
        """
        if values[SHIFTS] < self._shifts_before or (
            values[DISTANCE] > AFAR_M and values[SHIFTS] > self._shifts_before + 1
        ):
            self._shifts_before = values[SHIFTS]
        values[SHIFTS] -= self._shifts_before
        return values

    def _tell_time(self, stamp_ns: int, acting: bool) -> None:
        """The memory advances per stretch of action, as in training; shifting and turning the wheel do not count."""
        elapsed_s, self._seen_ns = (stamp_ns - self._seen_ns) / SECOND, stamp_ns
        if acting:
            self._acted_s += elapsed_s
        if self._acted_s > DECISION_S - 0.01:
            self._memory, self._setting_off = self._next_memory, False

    def _adopt(self, answer: Answer, motion: Motion) -> None:
        """Take the network's answer, except while setting off: second thoughts then would only shuffle the gears."""
        if self._acted_s > DECISION_S - 0.01:
            self._next_memory, self._acted_s = answer.memory, 0.0
        if not self._setting_off:
            self._steer_share, self._speed_mps = answer.command.tolist()
            self._setting_off = motion.speed_mps * np.sign(self._speed_mps) <= STANDING_MPS
            if self._setting_off:
                self._acted_s = 0.0
