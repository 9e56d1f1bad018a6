"""The `planner` policy: asks the planner node for a path, drives it, and asks again when the grid changes."""

import math
from enum import StrEnum

from copark_ros.core.geometry import compose, relative
from copark_ros.core.messages import NEVER_NS, SECOND, Errand, Route, is_stale
from copark_ros.core.settings import Settings
from copark_ros.planning.joining import GEAR_CHANGE_M
from copark_ros.planning.path import Path
from copark_ros.policy.course import FRESH_NS, IN_SLOT_M, NEARLY_THERE_M, STALE, Course
from copark_ros.policy.pilot import Situation, Wish

SEARCH_MPS, IN_SIGHT_M = 0.8, 6.0
RETRY_NS, UNANSWERED_NS = SECOND, 5 * SECOND
UNMOVED_M = 0.03


class Stage(StrEnum):
    SEARCH = "searching"  # the slot is too far away to be measured
    PLAN = "planning"
    ENTER = "entering"
    STRAIGHTEN = "straightening"
    ADJUST = "adjusting"


class Follower:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.forget()

    def forget(self) -> None:
        self._course, self._hindrance, self._failed_ns = Course(self._settings, self._drop_errand), "", NEVER_NS
        self._errand: Errand | None = None
        self._entered, self._offered_at = False, 0

    def _drop_errand(self) -> None:
        self._errand = None

    def back_off(self, situation: Situation, blocked_way: float) -> None:
        self._course.back_off(situation, blocked_way)

    @property
    def backing_off(self) -> bool:
        return self._course.travelled_m < self._course.backing_m - NEARLY_THERE_M

    def decide(self, situation: Situation) -> Wish:
        course = self._course
        for route in situation.routes:
            if self._errand and route.stamp_ns == self._errand.stamp_ns:
                self._take(situation, route, self._errand.optional)
        course.check(situation)
        legs, (steer_rad, speed_mps) = course.legs_driven, course.drive(situation)
        x, y, _ = compose(relative(situation.goal, situation.motion.pose), (self._settings.vehicle.hull[0], 0, 0))
        away_m = math.hypot(x - self._settings.vehicle.hull[0], y)
        self._entered = away_m < IN_SLOT_M and (self._entered or course.legs_driven > legs)
        if course.has_settled(situation):
            return Wish(steer_rad, 0.0, Stage.ADJUST, settled=True)
        stage = Stage.ADJUST if course.finished else Stage.STRAIGHTEN if self._entered else Stage.ENTER
        if away_m > IN_SIGHT_M:
            stage, speed_mps = Stage.SEARCH, min(SEARCH_MPS, max(-SEARCH_MPS, speed_mps))
        if is_stale(situation.outline, situation.now_ns, FRESH_NS):
            errand, hindrance = None, STALE
        else:
            errand, hindrance = self._ask(situation), self._hindrance
        if course.path:
            return Wish(steer_rad, speed_mps, stage, errand=errand, path=course.path)
        return Wish(steer_rad, speed_mps, Stage.PLAN, hindrance, errand=errand)

    def _ask(self, situation: Situation) -> Errand | None:
        """Also at each gear change, where the car has time, and knows more than it did."""
        course, now_ns = self._course, situation.now_ns
        awaited = self._errand and abs(now_ns - self._errand.stamp_ns) < UNANSWERED_NS
        if course.complete:
            if self._offered_at == course.legs_driven:
                return None
        elif (awaited and self._errand and not self._errand.optional) or not course.can_start(situation):
            return None
        if abs(now_ns - self._failed_ns) < RETRY_NS:
            return None
        start, before = course.end_state(situation)
        if course.complete and course.path:
            start, before = situation.motion.pose, course.path.arcs[0]
        bumps, self._offered_at = tuple(map(tuple, course.bumps.tolist())), course.legs_driven
        self._errand = Errand(now_ns, start, situation.goal, before, bumps, optional=course.complete)
        return self._errand

    def _take(self, situation: Situation, route: Route, optional: bool) -> None:
        course, path, self._errand = self._course, Path(route.start, route.arcs), None
        if route.reason:
            if not optional:
                self._hindrance, self._failed_ns = f"no path: {route.reason}", situation.now_ns
                course.bumps = course.bumps[:0]
        elif optional:
            unmoved = math.dist(path.start[:2], situation.motion.pose[:2]) < UNMOVED_M
            if course.path and unmoved and _effort(path, course.path) <= _effort(course.path, course.path) + 0.5:
                course.follow(path)
        else:
            course.extend(path, complete=True)
            self._hindrance = ""


def _effort(path: Path, present: Path) -> float:
    """In metres. The car is ready for the first leg of `present`."""
    turns_back = bool(path.arcs) and path.arcs[0][1] * present.arcs[0][1] < 0
    return path.length_m + GEAR_CHANGE_M * (path.gear_changes + turns_back)
