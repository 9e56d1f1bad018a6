"""What RViz draws: the car, the free space and the slots round it, the target, the command and the status."""

import math
from dataclasses import replace

import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import Array, Hull, Pose, rectangle, relative, transform
from copark_ros.core.messages import (
    NEVER_NS,
    SECOND,
    Cloud,
    Drawing,
    Drive,
    Health,
    Mail,
    Motion,
    Shape,
    Slots,
    State,
    Status,
    is_stale,
    newest,
)
from copark_ros.core.places import Use, places_of
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import CAMERAS
from copark_ros.planning.path import Path
from copark_ros.sensing.view import camera_positions

WHITE, GREEN, AMBER, RED, BLUE = (0.9, 0.9, 0.9), (0.2, 0.8, 0.4), (1.0, 0.7, 0.1), (1.0, 0.25, 0.2), (0.3, 0.6, 1.0)
COLOURS = {State.NOT_READY: AMBER, State.PAUSED: AMBER, State.STOPPED: RED, State.PARKED: GREEN}
SLOT_COLOURS = {Use.FREE: GREEN, Use.TAKEN: RED, Use.UNSURE: (0.5, 0.5, 0.5)}
IN_SLOT_M, ON_AXIS_M, ON_AXIS_RAD = 1.3, 1.5, 0.7
EVERY_NTH_COLUMN = 4
AHEAD_S, PATH_STEP_M = 2.5, 0.3


def _outline(pose: Pose, hull: Hull) -> Array:
    """The footprint, with a chevron that shows the nose."""
    corners = rectangle(pose, hull)
    return np.concatenate([corners[[1, 2, 3, 0, 1]], transform(pose, [(hull[0] + 0.7 * hull[1], 0)]), corners[[2]]])


def _phase(goal_from_base: Pose, speed_mps: float) -> str:
    """The network has no stages of its own, so this is read from what the car does."""
    x, y, heading = goal_from_base
    if math.hypot(x, y) < IN_SLOT_M:
        return "adjusting"
    if speed_mps * (x * math.cos(heading) + y * math.sin(heading)) > 0:
        return "making room"
    return "entering" if abs(y) < ON_AXIS_M and abs(heading) < ON_AXIS_RAD else "approaching"


class View:
    def __init__(self, settings: Settings) -> None:
        self._hull, self._cameras = settings.vehicle.hull, camera_positions(settings.cameras)[:, None, :2]
        self._status, self._columns = Status(NEVER_NS), Cloud(NEVER_NS, np.empty(0))
        self._slots, self._motion = Slots(NEVER_NS, np.empty(0)), Motion(NEVER_NS)
        self._command, self._wheelbase_m = Drive(NEVER_NS, 0.0, 0.0), settings.vehicle.wheelbase_m

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        self._status = status = newest(inputs, topics.STATUS, self._status)
        self._columns = newest(inputs, topics.COLUMNS, self._columns)
        self._command = command = newest(inputs, topics.COMMAND, self._command)
        self._slots, self._motion = (
            newest(inputs, topics.SLOTS, self._slots),
            newest(inputs, topics.MOTION, self._motion),
        )
        fault = "the supervisor node is silent" * is_stale(status, now_ns, SECOND // 2)
        if fault:
            status = Status(now_ns, State.STOPPED, fault)
        if status.state == State.DRIVING and not status.stage:
            status = replace(status, stage=_phase(relative(status.goal, self._motion.pose), command.speed_mps))
        text = ("shadow mode, " if status.state in (State.NOT_READY, State.READY) else "") + status.text
        label = (self._motion.x_m, self._motion.y_m + 4)
        shapes = [
            Shape("car", "base_link", _outline((0.0, 0.0, 0.0), self._hull), BLUE),
            # In odom, so that the reason shows even when there is no transform yet.
            Shape(
                "status",
                "odom",
                np.array([label]),
                COLOURS.get(status.state, AMBER if status.degraded else WHITE),
                text,
            ),
        ]
        if not is_stale(self._slots, now_ns, SECOND):
            for n, place in enumerate(places_of(self._slots)):
                corners = rectangle(place.pose, place.hull)[[0, 1, 2, 3, 0]]
                shapes.append(Shape(f"slot {n}", "odom", corners, SLOT_COLOURS[Use(int(place.use))]))
        if status.has_goal and not status.searching:
            shapes.append(Shape("target", "odom", _outline(status.goal, self._hull), AMBER))
        if status.has_goal and not is_stale(command, now_ns, SECOND) and abs(command.steer_rad + command.speed_mps) < 9:
            shapes.append(Shape("command", "base_link", self._path(command), WHITE))
        if not is_stale(self._columns, now_ns, SECOND):
            fans = self._columns.points[:, :2].reshape(len(CAMERAS), -1, 2)[:, ::EVERY_NTH_COLUMN]
            for name, fan in zip(CAMERAS, np.concatenate([self._cameras, fans, self._cameras], axis=1), strict=True):
                shapes.append(Shape(f"free space {name}", "base_link", fan, GREEN))
        return {topics.MARKERS: [Drawing(now_ns, tuple(shapes))], topics.VIEW_HEALTH: [Health(now_ns, fault)]}

    def _path(self, command: Drive) -> Array:
        """Where the leading bumper's middle goes if the command is held. It is drawn whether armed or not."""
        bend, (centre, half_length, _) = math.tan(command.steer_rad) / self._wheelbase_m, self._hull
        bumper = (centre + math.copysign(half_length, command.speed_mps), 0)
        poses = Path((0.0, 0.0, 0.0), ((bend, AHEAD_S * command.speed_mps),)).poses(PATH_STEP_M)
        return np.array([transform(pose, bumper) for pose in poses])
