"""Everything that a parameter file can set. `params/vehicle.yaml` explains each key."""

import re
from contextlib import suppress
from importlib.metadata import entry_points
from itertools import pairwise
from operator import mul
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator, model_validator

from copark_ros.core import topics
from copark_ros.core.files import Strict, shipped
from copark_ros.core.vehicle import Angle, Offset, Rig, Topic, Vehicle, surround_rig

SHIPPED_MODEL = Path(__file__).resolve().parents[1] / "policy" / "copark.onnx"
SHIPPED_HYBRID_MODEL = SHIPPED_MODEL.with_name("hybrid.onnx")
SHIPPED_E2E_MODEL = SHIPPED_MODEL.with_name("parking_e2e.onnx")
POLICIES = ("auto", "copark", "planner", "hybrid", "parking_e2e")
POLICY_PLUGS = "copark.policies"  # entry points, since a bag's parameters must not be able to import just anything
MODELS = ("model", "hybrid_model", "e2e_model")  # the keys under policy
MAX_RANGE_SENSORS, MAX_LIDARS = 32, 6
KNOTS = (0.15, 0.5, 1.0)  # of the adapter's maps, as shares of full lock

Gain = Annotated[float, Field(ge=0.7, le=1.4)]
KnotGain = Annotated[float, Field(ge=0.4, le=1.6)]  # play in the linkage counts for much at small angles
Share = Annotated[float, Field(ge=0, le=1)]
GyroBias = Annotated[float, Field(ge=-0.2, le=0.2)]
AccelBias = Annotated[float, Field(ge=-1, le=1)]
Button = Annotated[int, Field(ge=0, le=63)]


class CanSettings(Strict):
    interface: str = "socketcan"
    channel: str = "can0"
    send_channel: str | None = None
    bitrate: int = Field(default=500_000, ge=10_000, le=1_000_000)
    profile: Path = Field(default_factory=lambda: shipped("params/kits/copark.yaml"))
    dbc: Path = Field(default_factory=lambda: shipped("dbc/copark.dbc"))

    @field_validator("channel", "send_channel", mode="before")
    @classmethod
    def _numbered(cls, channel: object) -> object:
        return str(channel) if type(channel) is int else channel


class AckermannSettings(Strict):
    command_topic: Topic = topics.DRIVE_OUT
    report_topic: Topic = topics.DRIVE_REPORT
    engaged_topic: Topic = topics.ENGAGED


class ChassisSettings(Strict):
    steering_wheel_lock_deg: float = Field(default=450, ge=10, le=900)
    steering_wheel_centre_deg: float = Field(default=0.0, ge=-90, le=90)
    wheel_scale: float = Field(default=1.0, ge=0.9, le=1.1)
    pulse_m: float = Field(default=0.021, ge=0.005, le=0.05)
    wheel_radius_m: float | None = Field(default=None, ge=0.1, le=0.7)
    throttle_mps2: float = Field(default=3.0, ge=1, le=10)
    brake_mps2: float = Field(default=8.0, ge=3, le=12)
    creep_mps2: float = Field(default=0.45, ge=0, le=1.5)
    creep_mps: float = Field(default=1.6, ge=0.3, le=4)
    steer_delay_s: float = Field(default=0.15, ge=0, le=0.25)
    tyre_lag_m: float = Field(default=0.0, ge=0, le=0.8)


class ImuSettings(Strict):
    topic: Topic = topics.IMU
    position_m: tuple[Offset, Offset, Offset] = (0.0, 0.0, 0.0)
    rpy_rad: tuple[Angle, Angle, Angle] = (0.0, 0.0, 0.0)
    gyro_bias_radps: tuple[GyroBias, GyroBias, GyroBias] = (0.0, 0.0, 0.0)
    accel_bias_mps2: tuple[AccelBias, AccelBias] = (0.0, 0.0)
    stamp_offset_s: float = Field(default=0.0, ge=-0.05, le=0.05)


class JoystickSettings(Strict):
    topic: Topic = topics.JOY
    dead_man_button: Button | None = None
    arm_button: Button | None = None
    emergency_stop_button: Button | None = None

    @model_validator(mode="after")
    def _distinct(self) -> "JoystickSettings":
        buttons = [n for n in (self.dead_man_button, self.arm_button, self.emergency_stop_button) if n is not None]
        if len(set(buttons)) < len(buttons):
            raise ValueError("one button has two jobs; give each its own")
        return self


class RangeSensor(Strict):
    topic: Topic
    kind: Literal["range", "scan"] = "range"
    position_m: tuple[Offset, Offset]
    yaw_rad: Angle


class Lidar(Strict):
    topic: Topic
    kind: Literal["cloud", "scan"] = "cloud"
    position_m: tuple[Offset, Offset, Annotated[float, Field(ge=0.1, le=2.4)]]
    rpy_rad: tuple[Angle, Angle, Angle]
    min_range_m: float = Field(default=0.5, ge=0.02, le=2)


class AdapterSettings(Strict):
    enabled: bool = True
    damping: bool = True
    band_edges_mps: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] = (0.83, 2.22)
    gains: tuple[Gain, Gain, Gain] = (1.0, 1.0, 1.0)
    knot_gains: tuple[KnotGain, KnotGain, KnotGain] | None = None
    load_kg: float = Field(default=0.0, ge=0, le=1500)
    tyre_pressure: float = Field(default=1.0, ge=0.5, le=1.3)
    backlash_deg: float = Field(default=0.0, ge=0, le=4)
    dead_band_deg: float = Field(default=1.5, ge=0, le=10)
    dead_band_map: tuple[tuple[Share, Annotated[float, Field(ge=0, le=3)]], ...] = Field(
        default=((0.0, 1.0),), min_length=1
    )

    @model_validator(mode="after")
    def _in_order(self) -> "AdapterSettings":
        if self.band_edges_mps[0] >= self.band_edges_mps[1]:
            raise ValueError("band_edges_mps must rise; put the lower speed first")
        if any(a >= b for a, b in pairwise(map(mul, self.knot_gains or (), KNOTS))):
            raise ValueError("with these knot_gains, wanting more steering would give less; make them more alike")
        if any(a[0] >= b[0] for a, b in pairwise(self.dead_band_map)):
            raise ValueError("dead_band_map must run from the centre to the lock; put its pairs in that order")
        return self


class PolicySettings(Strict):
    name: str = "auto"
    sensors: Literal["camera", "lidar"] = "camera"
    tracker: Literal["rear_wheel", "pure_pursuit"] = "rear_wheel"
    model: Path = SHIPPED_MODEL
    hybrid_model: Path = SHIPPED_HYBRID_MODEL
    e2e_model: Path = SHIPPED_E2E_MODEL
    max_speed_mps: float = Field(default=1.2, ge=0.3, le=1.2)
    careful_speed_mps: float = Field(default=0.8, ge=0.3, le=1.2)
    narrow_m: float = Field(default=0.8, ge=0, le=3)
    steep_deg: float = Field(default=5.0, ge=0, le=20)
    vision_checked: str | None = None

    @field_validator("name")
    @classmethod
    def _installed(cls, name: str) -> str:
        if name not in POLICIES and name not in (plugged := entry_points(group=POLICY_PLUGS).names):
            raise ValueError(f"should be one of {', '.join([*POLICIES, *sorted(plugged)])}")
        return name

    @model_validator(mode="after")
    def _has_pictures(self) -> "PolicySettings":
        if self.name == "parking_e2e" and self.sensors == "lidar":
            raise ValueError("parking_e2e drives from pictures; set sensors to camera")
        return self


class SlotSettings(Strict):
    snap: bool = True
    search: Literal["offer", "take"] = "offer"


class Settings(Strict):
    vehicle: Vehicle
    cameras: Rig
    imu: ImuSettings = ImuSettings()
    range_sensors: tuple[RangeSensor, ...] = Field(default=(), max_length=MAX_RANGE_SENSORS)
    lidars: tuple[Lidar, ...] = Field(default=(), max_length=MAX_LIDARS)
    joystick: JoystickSettings = JoystickSettings()
    output: Literal["can", "ackermann"] = "can"
    can: CanSettings = Field(default_factory=CanSettings)
    ackermann: AckermannSettings = AckermannSettings()
    chassis: ChassisSettings = ChassisSettings()
    adapter: AdapterSettings = AdapterSettings()
    policy: PolicySettings = PolicySettings()
    slots: SlotSettings = SlotSettings()

    @model_validator(mode="before")
    @classmethod
    def _cameras_optional(cls, given: Any) -> Any:
        """With LiDAR, the network is shown what cameras in the usual places would measure."""
        with suppress(TypeError, KeyError, ValidationError):  # each field reports its own error
            if given["policy"]["sensors"] == "lidar" and not given.get("cameras"):
                return {**given, "cameras": surround_rig(Vehicle.model_validate(given["vehicle"]))}
        return given

    @field_validator("range_sensors", "lidars", mode="before")
    @classmethod
    def _none_listed(cls, given: object) -> object:
        return () if given is None else given

    @property
    def image_topics(self) -> tuple[str, ...]:
        return tuple(camera.topic or usual for camera, usual in zip(self.cameras.cameras, topics.IMAGES, strict=True))

    @property
    def drives_hardware(self) -> bool:
        """False only on a bus that exists in software alone: python-can's, a vcan or a pseudo-terminal."""
        channels = self.can.channel, self.can.send_channel or self.can.channel
        in_software = all(re.fullmatch(r"vcan\d+|/dev/pts/\d+", channel) for channel in channels)
        return self.output != "can" or not (self.can.interface == "virtual" or in_software)

    @model_validator(mode="after")
    def _has_its_sensors(self) -> "Settings":
        if self.policy.sensors == "lidar" and not self.lidars:
            raise ValueError("policy.sensors is lidar, but none is listed; add them under lidars")
        return self

    @model_validator(mode="after")
    def _topics_differ(self) -> "Settings":
        names = [*self.image_topics, self.imu.topic, self.joystick.topic, *dict(self.ackermann).values()]
        names += [sensor.topic for sensor in self.range_sensors] + [lidar.topic for lidar in self.lidars]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"the topic {name} is given twice; give each sensor its own")
        return self
