"""The path being driven: its legs in turn, and whether it is still any good."""

import math
from collections.abc import Callable

import numpy as np

from copark_ros.control import approach
from copark_ros.control.sweep import CRAWL_MPS, MOST_MARGIN_M, stopping_distance
from copark_ros.control.tracking import Tracker
from copark_ros.core.geometry import Pose, compose, outside_m, relative, transform
from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND
from copark_ros.core.settings import Settings
from copark_ros.planning.footprint import Field, make_field
from copark_ros.planning.path import Path
from copark_ros.planning.sensed import CLEARANCES_M, LOCK_SHARE, free_travel, usable_edges
from copark_ros.policy.pilot import Situation

END_M, STOPPED_MPS = 0.03, 0.04
LOST_M, LOST_RAD = 0.15, 0.15
NEARLY_THERE_M, BLOCKED_NS = 0.1, 1400 * MILLISECOND
BUMP_M, BUMPS_KEPT_NS, MOST_BUMPS = MOST_MARGIN_M + 0.08, 30 * SECOND, 40
FRESH_NS, STALE = 700 * MILLISECOND, "the grid is not current"
SETTLED_SLACK, SETTLED_M = 1.25, 0.09
CHECKED_M, BACK_OFF_M, IN_SLOT_M = 12.0, 0.35, 1.3


class Course:
    """`on_failure` is called when a path is given up as crossed, lost or blocked."""

    def __init__(self, settings: Settings, on_failure: Callable[[], None]) -> None:
        self._settings, self._vehicle, self._on_failure = settings, settings.vehicle, on_failure
        self.clearances_m = CLEARANCES_M[settings.policy.sensors]
        self._legs: list[Path] = []
        self._tracker: Tracker | None = None
        self._checked_ns = self._unblocked_ns = self._bumped_ns = NEVER_NS
        self._steer_rad: float | None = None
        self._goal: Pose | None = None
        self.bumps = np.empty((0, 2))  # in odom: what has stopped the car, which the grid may not hold
        self.path: Path | None = None  # from the beginning of the present leg
        self.legs_driven, self._ending = 0, False
        self.complete = self.finished = False  # the path goes all the way; such a path has been driven
        self.retreat_m = BACK_OFF_M  # how far it will next back off
        self.backing_m = 0.0  # how much of the first leg backs off

    @property
    def travelled_m(self) -> float:
        return self._tracker.travelled_m if self._tracker else 0.0

    @property
    def leg_remaining_m(self) -> float:
        return self._tracker.remaining_m if self._tracker else 0.0

    def follow(self, path: Path | None, travelled_m: float = 0.0) -> None:
        """Legs too short to drive are passed over."""
        self._set_legs(path.legs() if path else [], travelled_m)

    def _set_legs(self, legs: list[Path], travelled_m: float = 0.0) -> None:
        self._legs, self._ending = legs, False
        while self._legs and self._legs[0].length_m < END_M:
            self._legs, travelled_m = self._legs[1:], 0.0
        self.path = Path(self._legs[0].start, sum((leg.arcs for leg in self._legs), ())) if self._legs else None
        self._tracker = Tracker(self._legs[0], self._settings, travelled_m) if self._legs else None
        self.complete &= bool(self._legs)

    def _give_up(self, instead: Path | None, travelled_m: float = 0.0) -> None:
        self.complete, self.backing_m = False, 0.0
        self.follow(instead, travelled_m)
        self._on_failure()

    def extend(self, path: Path, complete: bool) -> None:
        """`path` begins where this one ends."""
        self.complete = complete
        self.follow(self.path.then(path.arcs) if self.path else path, self.travelled_m)

    def end_state(self, situation: Situation) -> tuple[Pose, tuple[float, float]]:
        """Where the car will be when this path is driven, and the arc that it will be on."""
        if self.path:
            return self.path.end, self.path.arcs[-1]
        motion = situation.motion
        way = motion.gear * (abs(motion.gear) == 1 and self.legs_driven > 0)
        if abs(situation.now_ns - self._bumped_ns) < BLOCKED_NS:
            way = -motion.gear  # so that going the other way costs no more than it must
        return motion.pose_at(situation.now_ns), (math.tan(motion.steer_rad) / self._vehicle.wheelbase_m, float(way))

    def field(self, situation: Situation, start: Pose, clearance_m: float) -> Field:
        edges = usable_edges(situation.outline.edges, self.bumps, self._vehicle.hull, start, situation.goal)
        return make_field(edges, self._vehicle.hull, clearance_m, start, situation.goal)

    def check(self, situation: Situation) -> None:
        """A path moves with its goal. One that a new outline crosses is cut to what the car needs to stop."""
        before, self._goal = self._goal, situation.goal
        if self.path and self.complete and before and before != self._goal:
            self.follow(Path(compose(self._goal, relative(before, self.path.start)), self.path.arcs), self.travelled_m)
        if not self.path or situation.outline.stamp_ns == self._checked_ns:
            return
        self._checked_ns, from_m = situation.outline.stamp_ns, max(self.travelled_m, self.backing_m)
        ahead = self.path.split(from_m)[1].split(CHECKED_M)[0]
        free_m = free_travel(self.field(situation, ahead.start, self.clearances_m[-1]), ahead)
        if free_m is None:
            return
        speed_mps, clear_m = abs(situation.motion.speed_mps), from_m - self.travelled_m + free_m
        kept_m = min(clear_m - 0.15, self.leg_remaining_m, stopping_distance(speed_mps) + 0.4)
        rolling = speed_mps > STOPPED_MPS and kept_m > END_M
        self._give_up(self.path.split(self.travelled_m + kept_m)[0] if rolling else None, self.travelled_m)

    def drive(self, situation: Situation) -> tuple[float, float]:
        """Steering and speed. The path ends when it is done or lost. A blocked one gives way to backing off."""
        now_ns, motion, tracker = situation.now_ns, situation.motion, self._tracker
        if abs(now_ns - self._bumped_ns) > BUMPS_KEPT_NS:
            self.bumps = self.bumps[:0]
        if not (situation.blocked and tracker and abs(motion.speed_mps) < CRAWL_MPS):
            self._unblocked_ns = now_ns
        if tracker is None:
            self._steer_rad = motion.steer_rad if self._steer_rad is None else self._steer_rad
            return self._steer_rad, 0.0
        steer_rad, speed_mps = tracker.command(now_ns, motion)
        self._ending |= tracker.remaining_m < (NEARLY_THERE_M if situation.blocked else END_M)
        if self._ending:
            if abs(motion.speed_mps) < STOPPED_MPS:
                if situation.blocked and tracker.travelled_m < END_M:
                    self._note_bumps(situation)
                self.legs_driven, self.backing_m, complete = self.legs_driven + 1, 0.0, self.complete
                self._set_legs(self._legs[1:])
                self.finished |= complete and not self.path
            return steer_rad, 0.0
        self._steer_rad = None
        if abs(now_ns - self._unblocked_ns) > BLOCKED_NS:
            self.back_off(situation, math.copysign(1.0, self._legs[0].arcs[0][1]))
            return motion.steer_rad, 0.0
        if abs(tracker.lateral_m) > LOST_M or abs(tracker.heading_rad) > LOST_RAD:
            self._give_up(None)
        return steer_rad, speed_mps if self.path else 0.0

    def back_off(self, situation: Situation, blocked_way: float) -> None:
        """Much of what stops a car is a phantom, which goes when the view changes.

        In the slot it would rather turn towards the goal's heading than retrace its arc, which gains nothing.
        """
        self._note_bumps(situation)
        pose, (x, y, heading) = situation.motion.pose, relative(situation.goal, situation.motion.pose)
        back_m, lock = -blocked_way * self.retreat_m, LOCK_SHARE * self._vehicle.lock_bend
        arcs = [(math.tan(situation.motion.steer_rad) / self._vehicle.wheelbase_m, back_m), (0.0, back_m)]
        if self.retreat_m > BACK_OFF_M:  # retracing has not helped
            arcs.reverse()
        if math.hypot(x, y) < IN_SLOT_M:
            arcs = [(min(lock, max(-lock, -heading / back_m)), back_m), (0.0, -back_m), *arcs[::-1]]
        bumps = usable_edges(np.empty((0, 6)), self.bumps, self._vehicle.hull, pose, pose)
        # The grid is heeded only by half, since the shield keeps its own margin from what is really there.
        fields = (
            self.field(situation, pose, self.clearances_m[-1] / 2),
            make_field(bumps, self._vehicle.hull, MOST_MARGIN_M, pose),
        )
        paths = [Path(pose, (arc,)) for arc in arcs]
        for field in fields:
            paths = [path if (free_m := free_travel(field, path)) is None else path.split(free_m)[0] for path in paths]
        self._give_up(chosen := max(paths, key=lambda path: min(path.length_m, self.retreat_m / 2)))
        self._unblocked_ns, self.backing_m = situation.now_ns, chosen.length_m

    def _note_bumps(self, situation: Situation) -> None:
        points, self._bumped_ns = situation.points[:, :2].astype(float), situation.now_ns
        outside = outside_m(points, self._vehicle.hull)
        nearest = outside.argsort(kind="stable")[: min(MOST_BUMPS // 2, np.count_nonzero(outside < BUMP_M))]
        self.bumps = np.concatenate([self.bumps, transform(situation.motion.pose, points[nearest])])[-MOST_BUMPS:]

    def has_settled(self, situation: Situation) -> bool:
        """The path is over, and another could gain only what the sensors cannot tell."""
        target = relative(situation.goal, situation.motion.pose)
        near = approach.lined_up(target, self._vehicle.hull[0], SETTLED_SLACK) and abs(target[0]) < SETTLED_M
        return near and self.path is None

    def can_start(self, situation: Situation) -> bool:
        """Whether the end of this path is known: it has one, or the car has come to rest."""
        return bool(self.path) or abs(situation.motion.speed_mps) < STOPPED_MPS


def load_kernels() -> None:
    """Now, and never during a manoeuvre."""
    origin, hull = (0.0, 0.0, 0.0), (1.0, 2.0, 1.0)
    edges = usable_edges(np.zeros((0, 6)), np.zeros((0, 2)), hull, origin, origin)
    free_travel(make_field(edges, hull, 0.1, origin), Path(origin, ((0.0, 1.0),)))
    stopping_distance(0.0)
