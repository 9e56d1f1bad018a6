"""The `parking_e2e` policy: a network turns the views into waypoints, and the tracker follows them."""

import math

import numpy as np

from copark_ros.core.geometry import Array, Pose, moved_m, relative
from copark_ros.core.messages import NEVER_NS, SECOND, Motion, Views
from copark_ros.core.models import open_model, part_of
from copark_ros.core.settings import Settings
from copark_ros.policy import interface, waypoints
from copark_ros.policy.course import BACK_OFF_M, Course
from copark_ros.policy.pilot import Situation, Wish, to_go_m
from copark_ros.sensing import view

STAGE = "following waypoints"
RENEW_M, COMMITTED_M, RENEW_NS, MOVED_GOAL_M = 0.25, 0.2, SECOND, 0.1
RETREATS_M, GAIN_M = (BACK_OFF_M, 1.0, 1.8), 0.5


def begin_step(motion: Motion, wheelbase_m: float, lock_bend: float) -> tuple[float, ...]:
    bend_share = math.tan(motion.steer_rad) / wheelbase_m / lock_bend
    return waypoints.begin_step(motion.gear * (abs(motion.gear) == 1), bend_share, motion.speed_mps)


class Waypointer:
    """The graph in two parts: one surveys the scene, and the other is run once for each token."""

    def __init__(self, settings: Settings) -> None:
        path, self._vehicle = settings.policy.e2e_model, settings.vehicle
        self._count = open_model(path, interface.E2E_FORMAT).get_inputs()[-1].shape[1]
        self._survey = part_of(path, ["views", "cameras", "body", "goal"], ["ground", "memory"])
        self._decode = part_of(path, ["ground", "memory", "body", "goal", "steps"], ["answers"])
        self._cameras, self._body = (
            view.camera_positions(settings.cameras),
            np.array([interface.body(self._vehicle)], "f"),
        )

    def tokens(self, views: Views, motion: Motion, goal: Pose) -> Array:
        """From where the pictures were taken. `goal` is in odom."""
        start, car = motion.pose_at(views.stamp_ns), self._vehicle
        feed = {"body": self._body, "goal": np.array([relative(start, goal)], np.float32)}
        seen = {"views": views.pixels.reshape(1, 4, view.ROWS, view.COLUMNS, 3), "cameras": self._cameras[None]}
        feed["ground"], feed["memory"] = self._survey.run(None, feed | seen)
        feed["steps"] = padded = np.zeros((1, self._count, waypoints.STEP_SIZE), np.float32)

        def decode(steps: Array) -> Array:
            padded[:, : steps.shape[1]] = steps
            return self._decode.run(None, feed)[0][:, steps.shape[1] - 1]

        begins = np.array([begin_step(motion, car.wheelbase_m, car.lock_bend)])
        return waypoints.unrolled(decode, begins, np.array([car.lock_bend]), self._count)[0]


class Imitator:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._network = settings, Waypointer(settings)
        self.forget()

    def forget(self) -> None:
        self._course, self._hindrance = Course(self._settings, self._note_failure), ""
        self._failures, self._failed_at_m, self._to_go_m = 0, math.inf, math.inf
        self._asked_ns, self._legs_driven, self._goal = NEVER_NS, 0, (0.0, 0.0, 0.0)

    def _note_failure(self) -> None:
        """From the same place the network would only give the same waypoints, so each retreat goes farther."""
        if self._to_go_m < self._failed_at_m - GAIN_M:
            self._failures, self._failed_at_m = 0, self._to_go_m
        self._failures += 1
        self._course.retreat_m = RETREATS_M[self._failures % len(RETREATS_M)]

    def _is_due(self, situation: Situation) -> bool:
        """The end of a leg is driven as it was decided, since second thoughts there would only shuffle the gears."""
        course = self._course
        if not situation.armed:
            moved = moved_m(self._goal, situation.goal) > MOVED_GOAL_M
            return moved or abs(situation.now_ns - self._asked_ns) > RENEW_NS
        if not course.path:
            return course.can_start(situation)
        return course.travelled_m > RENEW_M and course.leg_remaining_m > COMMITTED_M and not course.backing_m

    def decide(self, situation: Situation) -> Wish:
        course, self._to_go_m = self._course, to_go_m(situation)
        if course.legs_driven != self._legs_driven:
            course.follow(None)
        if course.has_settled(situation):
            return Wish(*course.drive(situation), STAGE, settled=True)
        if situation.views and self._is_due(situation):
            tokens = self._network.tokens(situation.views, situation.motion, situation.goal)
            start, lock_bend = situation.motion.pose_at(situation.views.stamp_ns), self._settings.vehicle.lock_bend
            self._asked_ns, self._legs_driven, self._goal = situation.now_ns, course.legs_driven, situation.goal
            course.follow(waypoints.as_path(start, tokens, lock_bend) if np.isfinite(tokens).all() else None)
            self._hindrance = "" if course.path else "the network gives no waypoints"
        return Wish(*course.drive(situation), STAGE, self._hindrance, path=course.path)
