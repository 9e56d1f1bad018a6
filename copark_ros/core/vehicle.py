"""The description of a car and of its cameras."""

import math
import re
from typing import Annotated

from pydantic import AfterValidator, Field

from copark_ros.core.files import Strict
from copark_ros.core.geometry import Hull
from copark_ros.core.lens import Lens, ideal_fisheye

CAMERAS = ("front", "rear", "left", "right")

# Gears. Reverse and drive equal the sign of the motion that they give.
REVERSE, NEUTRAL, DRIVE, PARK = -1, 0, 1, 2


class Vehicle(Strict):
    wheelbase_m: float = Field(ge=1.0, le=5.0)
    front_overhang_m: float = Field(ge=0.0, le=2.5)
    rear_overhang_m: float = Field(ge=0.0, le=2.5)
    width_m: float = Field(ge=0.8, le=3.0)
    max_steer_rad: float = Field(ge=0.2, le=1.0)

    @property
    def length_m(self) -> float:
        return self.rear_overhang_m + self.wheelbase_m + self.front_overhang_m

    @property
    def lock_bend(self) -> float:
        """The curvature at full lock."""
        return math.tan(self.max_steer_rad) / self.wheelbase_m

    @property
    def hull(self) -> Hull:
        return self.length_m / 2 - self.rear_overhang_m, self.length_m / 2, self.width_m / 2


SALOON = Vehicle(wheelbase_m=2.8, front_overhang_m=0.95, rear_overhang_m=0.95, width_m=1.9, max_steer_rad=0.62)


def _absolute_topic(name: str) -> str:
    if not re.fullmatch(r"(/?[A-Za-z_]\w*)(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"{name!r:.60} is not a ROS topic name; write it like /camera/front/image_raw")
    return "/" + name.removeprefix("/")


Offset = Annotated[float, Field(ge=-8, le=8)]

Angle = Annotated[float, Field(ge=-math.tau, le=math.tau)]
Topic = Annotated[str, AfterValidator(_absolute_topic)]


class Camera(Strict):
    position_m: tuple[Offset, Offset, Annotated[float, Field(ge=0.1, le=4.0)]]
    yaw_rad: Angle
    pitch_rad: float = Field(ge=-1.6, le=1.6)  # positive looks down
    roll_rad: Angle = 0.0
    lens: Lens | None = None  # without one, the camera's CameraInfo is awaited
    topic: Topic | None = None
    stamp_offset_s: float = Field(default=0.0, ge=-0.1, le=0.1)


class Rig(Strict):
    front: Camera
    rear: Camera
    left: Camera
    right: Camera

    @property
    def cameras(self) -> tuple[Camera, ...]:
        return self.front, self.rear, self.left, self.right


def surround_rig(vehicle: Vehicle, size: tuple[int, int] = (320, 180)) -> Rig:
    """Cameras in the grille, the tailgate and the mirrors."""
    mirror_x, side, lens = 0.7 * vehicle.wheelbase_m, vehicle.width_m / 2, ideal_fisheye(*size)
    nose, tail = vehicle.wheelbase_m + vehicle.front_overhang_m, -vehicle.rear_overhang_m
    return Rig(
        front=Camera(position_m=(nose - 0.03, 0, 0.7), yaw_rad=0, pitch_rad=0.45, lens=lens),
        rear=Camera(position_m=(tail + 0.06, 0, 0.9), yaw_rad=math.pi, pitch_rad=0.55, lens=lens),
        left=Camera(position_m=(mirror_x, side, 1.0), yaw_rad=math.pi / 2, pitch_rad=0.75, lens=lens),
        right=Camera(position_m=(mirror_x, -side, 1.0), yaw_rad=-math.pi / 2, pitch_rad=0.75, lens=lens),
    )
