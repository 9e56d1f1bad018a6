"""The `auto` policy: the network drives until it stalls, then the planner until that does, and so on."""

import math

from copark_ros.core.geometry import moved_m
from copark_ros.core.messages import NEVER_NS, SECOND
from copark_ros.core.settings import Settings
from copark_ros.policy.follower import Follower
from copark_ros.policy.pilot import Situation, Wish, to_go_m
from copark_ros.policy.reactive import Reactive

MOVED_M, STANDING_NS, PUSHING_NS = 0.1, 6 * SECOND, 8 * SECOND
GAIN_M, GAIN_SHARE, NO_GAIN_NS = 0.05, 0.1, 45 * SECOND
PLANNER_NO_GAIN_NS, NO_PATH_NS = 70 * SECOND, 3 * SECOND
MOST_NUDGES = 2
ASTRAY_M = 12.0


class Handover:
    def __init__(self, settings: Settings) -> None:
        self._follower, self._reactive = Follower(settings), Reactive(settings)
        self.forget()

    def forget(self) -> None:
        self._planned = self._assisted = self._begun = self._nudging = False
        self._nudges, self._stalled_at_m, self._blocked_ns = 0, math.inf, NEVER_NS

    def _begin(self, situation: Situation, planned: bool) -> None:
        self._moved_ns = self._gained_ns = situation.now_ns
        self._moved_at = situation.motion.pose
        self._least_m, self._planned, self._begun, self._hindered = math.inf, planned, True, False
        self._assisted |= planned
        self._follower.forget()
        self._reactive.forget()

    def decide(self, situation: Situation) -> Wish:
        if not situation.armed:
            return situation.reflex
        if situation.blocked and situation.reflex.speed_mps and not self._planned:
            self._blocked_ns, self._blocked_way = situation.now_ns, math.copysign(1.0, situation.reflex.speed_mps)
        if not self._begun:
            self._begin(situation, planned=False)
        elif self._has_stalled(situation):
            self._swap(situation)
        elif self._nudging and not self._follower.backing_off:
            self._nudging = False
            self._begin(situation, planned=False)
        wish = (self._follower if self._planned else self._reactive).decide(situation)
        self._hindered = bool(wish.hindrance)
        return wish._replace(assisted=self._assisted)

    def _swap(self, situation: Situation) -> None:
        """A network that cannot even back off gets only nudges while they help: it parks better than the planner."""
        blocked = not self._planned and self._moved_ns <= situation.now_ns - STANDING_NS < self._blocked_ns
        if to_go_m(situation) < self._stalled_at_m - 2 * GAIN_M:
            self._nudges, self._stalled_at_m = 0, to_go_m(situation)
        self._nudging = blocked and self._nudges < MOST_NUDGES and not self._reactive.had_room
        self._nudges += self._nudging
        self._begin(situation, not self._planned)
        if blocked:
            self._follower.back_off(situation, self._blocked_way)

    def _has_stalled(self, situation: Situation) -> bool:
        now_ns, pose, left_m = situation.now_ns, situation.motion.pose, to_go_m(situation)
        if moved_m(self._moved_at, pose) > MOVED_M or situation.traffic:
            self._moved_ns, self._moved_at = now_ns, pose
        if left_m < min(self._least_m - GAIN_M, (1 - GAIN_SHARE) * self._least_m):
            self._gained_ns, self._least_m = now_ns, left_m
        standing_ns = now_ns - self._moved_ns
        if self._hindered and standing_ns > NO_PATH_NS:
            return True
        if situation.motion.standing and not situation.blocked and standing_ns < PUSHING_NS:
            return False  # a blocked wheel is the writer's to find, and a change of policy would restart its clock
        if self._planned:  # a path may well lead away from the goal at first
            return standing_ns > PUSHING_NS or now_ns - self._gained_ns > PLANNER_NO_GAIN_NS
        return standing_ns > STANDING_NS or now_ns - self._gained_ns > NO_GAIN_NS or left_m > self._least_m + ASTRAY_M
