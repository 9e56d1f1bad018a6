"""The `auto` policy: the network drives until it stalls, then the planner until that does, and so on."""

import math

from copark_ros.core.geometry import moved_m, relative
from copark_ros.core.messages import SECOND
from copark_ros.core.settings import Settings
from copark_ros.policy.follower import Follower
from copark_ros.policy.pilot import Situation, Wish

MOVED_M, STANDING_NS, PUSHING_NS = 0.1, 5 * SECOND, 8 * SECOND
GAIN_M, GAIN_SHARE, NO_GAIN_NS = 0.05, 0.1, 45 * SECOND
PLANNER_NO_GAIN_NS = 70 * SECOND
MOST_NUDGES, NUDGE_M = 2, 0.3
METRES_A_RADIAN, ASTRAY_M = 2.5, 12.0


class Handover:
    def __init__(self, settings: Settings) -> None:
        self._follower = Follower(settings)
        self.forget()

    def forget(self) -> None:
        self._planned = self._assisted = self._begun = self._nudging = False
        self._nudges = 0

    def _begin(self, situation: Situation, planned: bool) -> None:
        self._moved_ns = self._gained_ns = situation.now_ns
        self._moved_at = self._began_at = situation.motion.pose
        self._least_m, self._planned, self._begun = math.inf, planned, True
        self._assisted |= planned
        self._follower.forget()

    def decide(self, situation: Situation) -> Wish:
        if not situation.armed:
            return situation.reflex
        if not self._begun:
            self._begin(situation, planned=False)
        elif self._has_stalled(situation):
            # A blocked network first gets only a nudge, since it parks better than the planner once it can move.
            self._nudging = situation.blocked and not self._planned and self._nudges < MOST_NUDGES
            self._begin(situation, not self._planned)
            if self._planned and situation.blocked:
                self._follower.back_off(situation)
            self._nudges += self._nudging
        elif self._nudging and moved_m(self._began_at, situation.motion.pose) > NUDGE_M:
            self._nudging = False
            self._begin(situation, planned=False)
        wish = self._follower.decide(situation) if self._planned else situation.reflex
        return wish._replace(assisted=self._assisted)

    def _has_stalled(self, situation: Situation) -> bool:
        now_ns, pose = situation.now_ns, situation.motion.pose
        x, y, heading = relative(situation.goal, pose)
        to_go_m = math.hypot(x, y) + METRES_A_RADIAN * abs(heading)
        if moved_m(self._moved_at, pose) > MOVED_M:
            self._moved_ns, self._moved_at = now_ns, pose
        if to_go_m < min(self._least_m - GAIN_M, (1 - GAIN_SHARE) * self._least_m):
            self._gained_ns, self._least_m = now_ns, to_go_m
        standing_ns = now_ns - self._moved_ns
        if situation.motion.standing and not situation.blocked and standing_ns < PUSHING_NS:
            return False  # a blocked wheel is the writer's to find, and a change of policy would restart its clock
        if self._planned:  # a path may well lead away from the goal at first
            return standing_ns > PUSHING_NS or now_ns - self._gained_ns > PLANNER_NO_GAIN_NS
        return standing_ns > STANDING_NS or now_ns - self._gained_ns > NO_GAIN_NS or to_go_m > self._least_m + ASTRAY_M
