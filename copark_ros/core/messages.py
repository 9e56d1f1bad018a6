"""The values that components exchange. They are plain Python; `ros/convert.py` gives each its ROS type."""

import math
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from copark_ros.core.geometry import Array, Pose, compose
from copark_ros.core.lens import Lens

MILLISECOND, SECOND = 1_000_000, 1_000_000_000
NEVER_NS = -(10**18)  # the stamp of a value that has not arrived yet
CELL_M = 0.1  # of the occupancy grid
PULSE_VALUES = 256  # wheel pulse counts wrap here

Mail = Mapping[str, Sequence[Any]]  # the values on each topic, oldest first


class Component(Protocol):
    """Reads no clock and does no I/O. `inputs` holds what has arrived since the last step, for every input topic."""

    def step(self, now_ns: int, inputs: Mail) -> Mail: ...


def newest(inputs: Mail, topic: str, otherwise: Any) -> Any:
    return inputs[topic][-1] if inputs.get(topic) else otherwise


def is_stale(value: Any, now_ns: int, limit_ns: int) -> bool:
    """A stamp from the future is as bad as an old one: a clock has jumped."""
    return value is None or abs(now_ns - value.stamp_ns) > limit_ns


@dataclass(frozen=True)
class Image:
    stamp_ns: int
    pixels: Array  # rows, columns, RGB


@dataclass(frozen=True)
class Optics:
    """What a camera's driver says of its lens."""

    stamp_ns: int
    lens: Lens


@dataclass(frozen=True)
class Views:
    """The four cameras as the network sees them, one below the other, and when each was taken."""

    stamps_ns: tuple[int, ...]
    pixels: Array

    @property
    def stamp_ns(self) -> int:
        return min(self.stamps_ns)

    @property
    def lost(self) -> int | None:
        """The camera that the stack is doing without. Its view is all zeros."""
        return next((n for n, each in enumerate(self.pixels.reshape(len(self.stamps_ns), -1)) if not each.max()), None)


@dataclass(frozen=True)
class Echoes:
    """One reading of a range sensor: a single wide beam, or a scan. Infinity is nothing in range, and NaN an error."""

    stamp_ns: int
    sensor: int  # its place in the parameter file
    distances_m: Array
    reach_m: float
    first_rad: float = 0.0
    step_rad: float = 0.0
    beam_rad: float = 0.0
    step_s: float = 0.0


@dataclass(frozen=True)
class Scan:
    """One sweep of a LiDAR: float32 rows of x, y and z in its own frame, and seconds after the stamp."""

    stamp_ns: int
    sensor: int
    points: Array


@dataclass(frozen=True)
class Buttons:
    stamp_ns: int
    down: tuple[int, ...]  # the numbers of the joystick's buttons that are pressed


@dataclass(frozen=True)
class Switch:
    on: bool


@dataclass(frozen=True)
class Imu:
    stamp_ns: int
    gyro_radps: tuple[float, float, float]
    accel_mps2: tuple[float, float, float]


@dataclass(frozen=True)
class CanFrame:
    frame_id: int
    data: bytes
    extended: bool = False


@dataclass(frozen=True)
class Chassis:
    """What the car reports. Speeds and pulse counts carry no sign. A repeat with the same stamp updates the flags."""

    stamp_ns: int
    rear_left_mps: float = 0.0
    rear_right_mps: float = 0.0
    rear_left_pulses: int = 0
    rear_right_pulses: int = 0
    front_pulses: int = 0
    steer_rad: float = 0.0
    gear: int = 0
    direction: int = 0  # of rolling, where the car reports it
    counts_pulses: bool = True
    braked: bool = False
    parking_brake: bool = False  # applied, or on its way
    secured: bool = False
    by_wire: bool = False  # every actuator obeys commands
    manual: bool = False  # none does
    overridden: bool = False
    arm_button: bool = False
    dead_man: bool = False
    fault: str = ""


@dataclass(frozen=True)
class Motion:
    """The fused estimate, in the odom frame."""

    stamp_ns: int
    x_m: float = 0.0
    y_m: float = 0.0
    yaw_rad: float = 0.0
    pitch_rad: float = 0.0
    speed_mps: float = 0.0
    yaw_rate_radps: float = 0.0
    steer_rad: float = 0.0
    gear: int = 0
    standing: bool = False
    gyro_settled: bool = False
    origin_ns: int = 0  # changes when earlier poses can no longer be related to this one
    fault: str = ""

    @property
    def pose(self) -> Pose:
        return self.x_m, self.y_m, self.yaw_rad

    def shift(self, stamp_ns: int) -> Pose:
        """Where the car is at a nearby time, seen from this pose."""
        seconds = (stamp_ns - self.stamp_ns) / SECOND
        travel, turn = self.speed_mps * seconds, self.yaw_rate_radps * seconds
        return travel * math.cos(turn / 2), travel * math.sin(turn / 2), turn

    def pose_at(self, stamp_ns: int) -> Pose:
        return compose(self.pose, self.shift(stamp_ns))


@dataclass(frozen=True)
class Click:
    """The slot's centre, and the way the nose will point."""

    stamp_ns: int
    frame: str
    pose: Pose


class Request(StrEnum):
    ARM = "arm"
    SEARCH = "search"
    CANCEL = "cancel"
    EMERGENCY_STOP = "emergency_stop"


class State(StrEnum):
    NOT_READY = "not ready"
    READY = "ready"
    DRIVING = "driving"
    PAUSED = "paused"
    SECURING = "securing"
    PARKED = "parked"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Status:
    stamp_ns: int
    state: State = State.NOT_READY
    reason: str = ""
    manoeuvre: int = 0  # changes with each goal and each arming, so that others know to forget
    has_goal: bool = False
    goal_x_m: float = 0.0
    goal_y_m: float = 0.0
    goal_yaw_rad: float = 0.0
    emergency: bool = False
    stage: str = ""  # of following a path or backing off; empty while the network drives
    assisted: bool = False  # the planner has taken over during this manoeuvre
    searching: bool = False  # for a slot; the goal is then only the way to go
    degraded: str = ""  # what is wrong, that the car carries on with
    late_s: float = 0.0  # by how much the actuators answer later than they should

    @property
    def driving(self) -> bool:
        """Whether the policy's commands go to the car."""
        return self.state in (State.DRIVING, State.PAUSED)

    @property
    def goal(self) -> Pose:
        """Of the rear axle, in the odom frame."""
        return self.goal_x_m, self.goal_y_m, self.goal_yaw_rad

    @property
    def text(self) -> str:
        text = f"{self.state}: {self.reason or self.stage}" if self.reason or self.stage else str(self.state)
        return f"{text} (degraded: {self.degraded})" if self.degraded else text


@dataclass(frozen=True)
class Health:
    stamp_ns: int
    fault: str = ""
    degraded: str = ""


@dataclass(frozen=True)
class Weights:
    """A model that is to take over from the running one."""

    stamp_ns: int
    path: str
    sha256: str


@dataclass(frozen=True)
class Cache:
    stamp_ns: int
    values: dict[str, float]


@dataclass(frozen=True)
class Cloud:
    """Rows of float32 x, y, z and expected error, in base_link. The error is infinite where nothing was seen."""

    stamp_ns: int
    points: Array


@dataclass(frozen=True)
class Grid:
    """Cells in odom, by y and x, from the corner given: 100 occupied, 0 free, -1 unknown."""

    stamp_ns: int
    corner_m: tuple[float, float]
    cells: Array


@dataclass(frozen=True)
class Outline:
    """The grid's obstacles in odom: rows of x0, y0, x1, y1, thickness to each side and expected error."""

    stamp_ns: int
    edges: Array


@dataclass(frozen=True)
class Slots:
    """All that are known, as a row for each `Place`."""

    stamp_ns: int
    rows: Array


@dataclass(frozen=True)
class Correction:
    """What the odometry lacks, by scan matching."""

    stamp_ns: int
    travel_m: float
    turn_rad: float


@dataclass(frozen=True)
class Errand:
    """Asks for a path. `before` is the car's arc at the start, and `bumps` are points to avoid beside the outline."""

    stamp_ns: int
    start: Pose
    goal: Pose
    before: tuple[float, float]
    bumps: tuple[tuple[float, ...], ...] = ()
    optional: bool = False  # there is a path already, so a short search will do


@dataclass(frozen=True)
class Route:
    """Arcs of curvature and signed length, or the reason why there are none. An answer has its errand's stamp."""

    stamp_ns: int
    start: Pose = (0.0, 0.0, 0.0)
    arcs: tuple[tuple[float, float], ...] = ()
    reason: str = ""


@dataclass(frozen=True)
class Insight:
    """What the policy node made of one camera set, or one round of the LiDARs."""

    stamp_ns: int
    front_m: float
    rear_m: float
    blocked: bool = False
    arrived: bool = False
    paused: bool = False
    fault: str = ""
    stage: str = ""
    hindrance: str = ""  # why the policy has no move to make
    assisted: bool = False
    slow: bool = False  # the sights come late or seldom
    traffic: bool = False  # something nearby moves, or has just done so
    unsure: bool = False  # vision guesses so much that the car goes slowly


@dataclass(frozen=True)
class Drive:
    """Stamped with the camera set that it answers, so that its age exposes a hang anywhere on the way."""

    stamp_ns: int
    steer_rad: float
    speed_mps: float

    def rounded(self) -> "Drive":
        """As its ROS message will round it, so that every host drives alike."""
        return Drive(self.stamp_ns, *array("f", (self.steer_rad, self.speed_mps)))


@dataclass(frozen=True)
class Shape:
    """A line through `points` or, with `text`, a label at the first of them."""

    name: str
    frame: str
    points: Array
    colour: tuple[float, float, float]
    text: str = ""


@dataclass(frozen=True)
class Drawing:
    stamp_ns: int
    shapes: tuple[Shape, ...]
    lasting: bool = False
