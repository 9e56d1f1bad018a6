"""The `hybrid` policy: a Reeds-Shepp curve when one is clear, and otherwise a move chosen by masked SAC.

Each move is chosen for the state that the car is predicted to be in when it begins, so the car does not wait for it.
"""

from collections import Counter

import numpy as np

from copark_ros.control.sweep import stopping_distance
from copark_ros.core.geometry import Pose, along_arc
from copark_ros.core.messages import is_stale
from copark_ros.core.models import open_model
from copark_ros.core.settings import Settings
from copark_ros.planning import moves
from copark_ros.planning.footprint import Field, make_field
from copark_ros.planning.joining import NEVER
from copark_ros.planning.path import Path
from copark_ros.planning.reeds_shepp import MOST_ARCS, Arc
from copark_ros.planning.sensed import LOCK_SHARE
from copark_ros.policy.course import FRESH_NS, STALE, Course
from copark_ros.policy.interface import HYBRID_FORMAT
from copark_ros.policy.pilot import Situation, Wish

AHEAD_M = 0.5  # beyond the stopping distance
VISIT_M, VISIT_RAD, VISIT_COST = 0.08, 0.02, 4.0
CURVE, LEARNED = "on a Reeds-Shepp curve", "on a learned move"


class Chooser:
    """`curves` and `learned` switch its two halves, to measure each alone."""

    def __init__(self, settings: Settings, curves: bool = True, learned: bool = True) -> None:
        self._session, self._curves, self._learned = (
            open_model(settings.policy.hybrid_model, HYBRID_FORMAT),
            curves,
            learned,
        )
        self._lock_bend, self._visits = LOCK_SHARE * settings.vehicle.lock_bend, Counter[tuple[int, ...]]()
        origin = (0.0, 0.0, 0.0)
        wall = make_field(np.array([[6.0, -9, 6, 9, 0]]), settings.vehicle.hull, 0.1, origin)
        self.choose(wall, origin, (0.0, 0.0), (12.0, 0.0, 0.0))  # compiles now, never during a manoeuvre

    def forget(self) -> None:
        self._visits.clear()

    def choose(self, field: Field, pose: Pose, before: Arc, goal: Pose) -> tuple[list[Arc], bool]:
        """The next arcs, and whether they reach the goal."""
        word = np.empty((MOST_ARCS, 2))
        if self._curves and moves.finish(field, pose, before, goal, self._lock_bend, word) < NEVER:
            return [(bend, length_m) for bend, length_m in word.tolist()], True
        free, mask, seen = (
            np.empty(moves.ARCS),
            np.empty(moves.ACTIONS, bool),
            np.empty((1, moves.FEATURES), np.float32),
        )
        moves.observe(field, pose, before, goal, self._lock_bend, free, mask, seen[0])
        if not (self._learned and mask.any()):
            return [], False
        logits = self._session.run(None, {"features": seen})[0][0]
        arcs = {action: moves.action_arc(action, free, self._lock_bend) for action in np.flatnonzero(mask).tolist()}
        cells = {action: _cell(along_arc(pose, *arc)) for action, arc in arcs.items()}
        # A network has no memory, so left alone it would go round the same loop for ever.
        best = max(arcs, key=lambda action: logits[action] - VISIT_COST * self._visits[cells[action]])
        return [arcs[best]], False

    def visit(self, pose: Pose) -> None:
        self._visits[_cell(pose)] += 1


def _cell(pose: Pose) -> tuple[int, ...]:
    return round(pose[0] / VISIT_M), round(pose[1] / VISIT_M), round(pose[2] / VISIT_RAD)


class Hybrid:
    def __init__(self, settings: Settings, chooser: Chooser | None = None) -> None:
        self._settings, self._chooser = settings, chooser or Chooser(settings)
        self.forget()

    def forget(self) -> None:
        self._course, self._turning_back, self._hindrance = Course(self._settings, self._look_again), False, ""
        self._chooser.forget()

    def _look_again(self) -> None:
        self._turning_back = False

    def decide(self, situation: Situation) -> Wish:
        course = self._course
        course.check(situation)
        if course.has_settled(situation):
            return Wish(*course.drive(situation), CURVE, settled=True)
        soon = course.leg_remaining_m < AHEAD_M + stopping_distance(situation.motion.speed_mps)
        if is_stale(situation.outline, situation.now_ns, FRESH_NS):
            self._hindrance = "" if course.path else STALE
        elif soon and not (course.path and (course.complete or self._turning_back)) and course.can_start(situation):
            self._choose(situation)
        command = course.drive(situation)
        return Wish(*command, CURVE if course.complete else LEARNED, self._hindrance, path=course.path)

    def _choose(self, situation: Situation) -> None:
        course = self._course
        start, before = course.end_state(situation)
        arcs, complete = self._chooser.choose(
            course.field(situation, start, course.clearances_m[1]), start, before, situation.goal
        )
        path = Path(start).then(arcs)
        self._hindrance = "" if arcs or course.path else "no move is clear"
        # The car will stop anyway, and the move is better chosen from where it really does.
        self._turning_back = bool(course.path) and (not path.arcs or path.arcs[0][1] * before[1] < 0)
        if not self._turning_back:
            course.extend(path, complete)
            self._chooser.visit(path.end)
