"""What every policy is given and gives back."""

import math
from typing import NamedTuple, Protocol

from copark_ros.core.geometry import Array, Pose, relative
from copark_ros.core.messages import Errand, Motion, Outline, Route, Views
from copark_ros.planning.path import Path

METRES_A_RADIAN = 2.5


class Wish(NamedTuple):
    """The shield has yet to cap it."""

    steer_rad: float
    speed_mps: float
    stage: str = ""  # of following a path or backing off
    hindrance: str = ""
    settled: bool = False  # near enough, and it can get no nearer
    assisted: bool = False
    errand: Errand | None = None
    path: Path | None = None


class Situation(NamedTuple):
    """Poses and the outline are in odom."""

    now_ns: int
    motion: Motion
    goal: Pose
    armed: bool
    reflex: Wish  # the network's
    blocked: bool  # the shield holds the car
    points: Array  # the shield's, in base_link
    outline: Outline
    routes: list[Route]
    traffic: bool = False  # the shield gives way to something that moves
    views: Views | None = None  # None with LiDARs


class Pilot(Protocol):
    def decide(self, situation: Situation) -> Wish: ...

    def forget(self) -> None:
        """A new manoeuvre begins."""


def to_go_m(situation: Situation) -> float:
    x, y, heading = relative(situation.goal, situation.motion.pose)
    return math.hypot(x, y) + METRES_A_RADIAN * abs(heading)
