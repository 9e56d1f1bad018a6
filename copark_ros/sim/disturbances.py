"""Things that go wrong from the start of a run. The stack is told of none of them."""

import math
from typing import Literal

from pydantic import Field

from copark_ros.core.files import InputError, Strict, validate
from copark_ros.core.vehicle import Rig
from copark_ros.sim.weather import RAINS, Weather


class Disturbances(Strict):
    camera_black: Literal["front", "rear", "left", "right", "all"] | None = None
    gamma: float = Field(default=1.0, ge=0.1, le=3)
    blur: float = Field(default=0.0, ge=0, le=1)
    dirt: float = Field(default=0.0, ge=0, le=1)
    rain: Literal["light", "moderate"] | None = None
    flicker: float = Field(default=0.0, ge=0, le=1)
    camouflage: float = Field(default=0.0, ge=0, le=1)
    friction: float = Field(default=0.9, ge=0.05, le=1.5)
    steer_gain: float = Field(default=1.0, ge=0.3, le=1.5)
    delay_s: float = Field(default=0.0, ge=0, le=1)
    brake_delay_s: float = Field(default=0.0, ge=0, le=1)
    compute_s: float = Field(default=0.0, ge=0, le=1)  # what a slow computer takes over each set of frames
    slope_deg: float = Field(default=0.0, ge=0, le=20)
    goal_error_m: float = Field(default=0.0, ge=0, le=5)
    camera_skew_s: float = Field(default=0.0, ge=0, le=0.03)  # from each camera's exposure to the next one's
    camera_delay_s: float = Field(default=0.0, ge=0, le=0.1)  # from an exposure to its stamp
    camera_tilt_deg: float = Field(default=0.0, ge=-10, le=10)  # downwards
    imu_delay_s: float = Field(default=0.0, ge=0, le=0.1)
    steer_offset_deg: float = Field(default=0.0, ge=-10, le=10)  # of the road wheels, as is the backlash
    backlash_deg: float = Field(default=0.0, ge=0, le=5)
    reverse_steer_gain: float = Field(default=1.0, ge=0.5, le=1.5)
    dead_band_deg: float = Field(default=1.5, ge=0, le=20)  # at the steering wheel
    load_kg: float = Field(default=0.0, ge=0, le=1500)
    tyre_pressure: float = Field(default=1.0, ge=0.4, le=1.3)  # as a share of the right one
    tyre_slip: float = Field(default=0.0, ge=0, le=3)  # 1 is a usual tyre's

    def mounted(self, rig: Rig) -> Rig:
        tilt_rad = math.radians(self.camera_tilt_deg)
        return Rig(**{name: each.model_copy(update={"pitch_rad": each.pitch_rad + tilt_rad}) for name, each in rig})

    @property
    def weather(self) -> Weather:
        return Weather(self.gamma, self.blur, self.dirt, RAINS[self.rain] if self.rain else 0.0, self.flicker)


def parse_disturbances(given: list[str]) -> Disturbances:
    values: dict[str, str] = {}
    for item in given:
        name, equals, value = item.partition("=")
        if not equals or name in values:
            raise InputError(f"--disturb {item}: write NAME=VALUE, with each name once")
        values[name] = value
    return validate(Disturbances, values, "--disturb")
