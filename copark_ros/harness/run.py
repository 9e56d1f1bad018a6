"""One scene from start to outcome: the simulated car on one side, any stepped host of the stack on the other."""

import math
import pkgutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.geometry import Pose, compose
from copark_ros.core.messages import NEVER_NS, SECOND, Click, Mail, State, Status, newest
from copark_ros.core.settings import CanSettings, ChassisSettings, JoystickSettings, PolicySettings, Settings
from copark_ros.core.vehicle import Rig, surround_rig
from copark_ros.sim import dynamics
from copark_ros.sim.cameras import DEFAULT_SIZE
from copark_ros.sim.car import DT_NS, DT_S, WHEEL_RADIUS_M, SimulatedCar
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.lidars import corner_lidars
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.scene import Scene
from copark_ros.sim.ultrasonics import bumper_sensors
from copark_ros.stack.lockstep import SteppedHost
from copark_ros.stack.preflight import refuse_unfit
from copark_ros.vehicle.profile import load_profile

TRACK_TICKS = 5
CLICK_TICK = 10
PATIENCE_S = 5.0  # how long the simulated person waits for a stack that will not get ready
REST_S = 0.6
SLIDING_S = 5.0  # on a slippery slope even the person cannot stop the car
CLEARANCE_LIMIT_M = 2.0
MOVING_MPS = 0.01
SIMULATORS = {"prisms": "car:SimulatedCar", "mujoco": "mujoco.car:MujocoCar"}

Watcher = Callable[[float, SimulatedCar, Mail], None]


@dataclass(frozen=True)
class Conditions:
    """Everything about a run except its scene."""

    seed: int = 0
    disturbances: Disturbances = field(default_factory=Disturbances)
    image_size: tuple[int, int] = DEFAULT_SIZE
    policy: PolicySettings = field(default_factory=PolicySettings)
    kit_files: dict[str, Path] = field(default_factory=dict)  # the profile and the dbc, if not the project's own
    ackermann: bool = False
    ultrasonics: bool = False
    lidars: bool = False  # beside the cameras
    simulator: str = "prisms"
    calibrated: Settings | None = None  # what the stack is told of the car, if not its nominal description

    def settings(self, scene: Scene) -> Settings:
        """The stack's."""
        nominal, told = self.nominal(scene), self.calibrated
        if told is None:
            return nominal
        if told.vehicle.hull != scene.vehicle.hull or told.vehicle.wheelbase_m != scene.vehicle.wheelbase_m:
            raise InputError(f"--calibrated: describes another car than that of the scene {scene.name}")
        lens = {"lens": nominal.cameras.front.lens, "topic": None}
        cameras = Rig(**{name: camera.model_copy(update=lens) for name, camera in told.cameras})
        sections = {name: getattr(told, name) for name in ("vehicle", "imu", "chassis", "adapter")}
        return nominal.model_copy(update={**sections, "cameras": cameras})

    def nominal(self, scene: Scene) -> Settings:
        can = CanSettings(interface="virtual").model_copy(update=self.kit_files)
        on_can = not self.ackermann and load_profile(can.profile).reported("dead_man")
        settings = Settings(
            vehicle=scene.vehicle,
            cameras=surround_rig(scene.vehicle, self.image_size),
            range_sensors=bumper_sensors(scene.vehicle) if self.ultrasonics else (),
            lidars=corner_lidars(scene.vehicle) if self.lidars or self.policy.sensors == "lidar" else (),
            joystick=JoystickSettings() if on_can else JoystickSettings(dead_man_button=4, arm_button=0),
            output="ackermann" if self.ackermann else "can",
            can=can,
            chassis=ChassisSettings(wheel_radius_m=WHEEL_RADIUS_M),
            policy=self.policy,
        )
        refuse_unfit(settings, "the simulated car")
        return settings


@dataclass
class Run:
    """The stack's own claim, and what truly happened, in the scene's frame."""

    outcome: str = "timeout"
    reason: str = "the scene's time limit ran out"
    t_s: list[float] = field(default_factory=list)
    poses: list[Pose] = field(default_factory=list)
    movers: list[list[Pose]] = field(default_factory=list)  # for each time, every mover's pose
    clearance_m: float = CLEARANCE_LIMIT_M
    assisted: bool = False
    rollback_m: float = 0.0  # the longest roll against the gear

    def to_json(self) -> dict[str, Any]:
        tracks = [
            [(t, *pose) for t, pose in zip(self.t_s, poses, strict=True)] for poses in zip(*self.movers, strict=True)
        ]
        return {
            "outcome": self.outcome,
            "reason": self.reason,
            "assisted": self.assisted,
            "rollback_m": self.rollback_m,
            "t_s": self.t_s,
            "poses": self.poses,
            "movers": [{"track": track} for track in tracks],
        }


def make_car(local: Scene, conditions: Conditions) -> tuple[SimulatedCar, Pose]:
    """The car, and where a person clicks. Looks and faults follow from the seed and the layout, not the file name."""
    rng = np.random.default_rng((conditions.seed, zlib.crc32(np.round(local.goal, 3).tobytes())))
    disturbances = Disturbances(**local.disturbances | conditions.disturbances.model_dump(exclude_unset=True))
    slip, bearing = disturbances.goal_error_m, rng.uniform(0, math.tau)
    click = compose(local.goal, (local.vehicle.hull[0] + slip * math.cos(bearing), slip * math.sin(bearing), 0.0))
    kind = pkgutil.resolve_name(f"copark_ros.sim.{SIMULATORS[conditions.simulator]}")
    return kind(local, conditions.nominal(local), rng, disturbances), click


def attend(car: SimulatedCar, status: Status, arm: bool = True) -> None:
    """The simulated person holds the dead-man input while there is a goal, and arms once the stack is ready."""
    car.dead_man, car.arm_button = status.has_goal, arm and status.state == State.READY


def _clearance(car: SimulatedCar, scene: Scene, edges: np.ndarray) -> float:
    """Standing still while someone walks into the car is no contact."""
    if car.walkers and abs(car.state[dynamics.SPEED]) > MOVING_MPS:
        edges = np.concatenate([edges, *car.mover_edges()])
    return clearance_at(edges, car.pose, scene.vehicle.hull, CLEARANCE_LIMIT_M)


def _rolled_m(before_m: float, car: SimulatedCar) -> float:
    """How far the car has gone against its gear, or in none, since it last went with it."""
    gear, speed_mps = car.state[[dynamics.GEAR, dynamics.SPEED]].tolist()
    return 0.0 if abs(gear) == 1 and gear * speed_mps > 0 else before_m + abs(speed_mps) * DT_S


def run_scene(scene: Scene, host: SteppedHost, conditions: Conditions, *watchers: Watcher) -> Run:
    """A simulated person clicks the slot, and sees the run through."""
    local = scene.seen_from(scene.start)
    car, click = make_car(local, conditions)
    edges, run, status = local.edges(), Run(), Status(NEVER_NS)
    outputs: Mail = {}
    rest_s, rolled_m, tick = 0.0, 0.0, 0
    while True:
        now_ns, time_s = SECOND + tick * DT_NS, tick / round(1 / DT_S)
        # At the time limit the person takes over, so that the run ends at rest.
        car.driver_overrides = time_s > scene.time_limit_s
        attend(car, status)
        inputs = dict(car.step(now_ns, outputs))
        if tick == CLICK_TICK:
            inputs[topics.GOAL] = [Click(now_ns, "odom", click)]
        outputs = host.tick(now_ns, inputs)
        status = newest(outputs, topics.STATUS, status)
        run.assisted |= status.assisted
        run.clearance_m = min(run.clearance_m, _clearance(car, local, edges))
        rest_s = rest_s + DT_S if car.state[dynamics.SPEED] == 0 else 0.0
        rolled_m = _rolled_m(rolled_m, car)
        run.rollback_m = max(run.rollback_m, rolled_m)
        for watch in watchers:
            watch(time_s, car, {**inputs, **outputs})
        if tick % TRACK_TICKS == 0:
            run.t_s.append(time_s)
            run.poses.append(compose(scene.start, car.pose))
            run.movers.append([compose(scene.start, walker.pose) for walker in car.walkers])
            refused = status.state == State.NOT_READY and time_s >= PATIENCE_S
            if rest_s >= REST_S and (status.state in (State.PARKED, State.STOPPED) or refused or car.driver_overrides):
                if status.state == State.PARKED or not car.driver_overrides:
                    run.outcome, run.reason = "parked" if status.state == State.PARKED else "stopped", status.reason
                return run
            if time_s > scene.time_limit_s + SLIDING_S:
                return run
        tick += 1
