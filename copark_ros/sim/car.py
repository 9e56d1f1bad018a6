"""The simulated car. It stands where the real one stands: CAN frames in; images, IMU samples and CAN frames out."""

import math
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import Array, Pose, rectangle
from copark_ros.core.messages import MILLISECOND, Buttons, Image, Imu, Mail
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import CAMERAS
from copark_ros.sim import dynamics as dyn
from copark_ros.sim import ultrasonics
from copark_ros.sim.cameras import Cameras, Photographer
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.kits import kit
from copark_ros.sim.lidars import SWEEP_S, SpinningLidar
from copark_ros.sim.looks import Looks
from copark_ros.sim.movers import Walker
from copark_ros.sim.running_gear import RunningGear
from copark_ros.sim.scene import Scene, edges_of
from copark_ros.sim.weather import WeatheredLens
from copark_ros.vehicle.actuation import GRAVITY_MPS2, Pedals, press
from copark_ros.vehicle.codec import Values
from copark_ros.vehicle.profile import WHEEL_PULSES, WHEEL_SPEEDS, WHEELS

DT_NS, DT_S = 10 * MILLISECOND, 0.01
CAMERA_TICKS, PING_TICKS, JOYSTICK_TICKS = 10, 5, 5
SWEEP_TICKS = round(SWEEP_S / DT_S)
WHEEL_RADIUS_M, PULSE_M, SLOWEST_READING_MPS, TYRE_ERROR = 0.33, 0.021, 0.1, 0.005
GYRO_BIAS_RADPS, GYRO_NOISE_RADPS = 0.004, 0.0015
ACCEL_BIAS_MPS2, ACCEL_NOISE_MPS2 = 0.05, 0.03
OWN_BRAKE, PARKING_BRAKE, PARKING_BRAKE_TICKS = 0.35, 0.4, 80
SAFE_SHIFT_MPS = 0.1


class SimulatedCar:
    """`scene` must be seen from its own start, which keeps far-away coordinates out of the arithmetic.

    `settings` say what is fitted: cameras, LiDARs, range sensors, kit and joystick.
    """

    def __init__(self, scene: Scene, settings: Settings, rng: np.random.Generator, disturbances: Disturbances) -> None:
        car = scene.vehicle
        looks_rng, self._cameras_rng, self._rng, self._ping_rng, lidars_rng, lenses_rng = rng.spawn(6)
        self._looks, weather = Looks(scene, looks_rng), disturbances.weather
        self._looks.gloss, self._looks.camouflage = weather.gloss, disturbances.camouflage
        lenses = [each.lens for each in settings.cameras.cameras if each.lens]
        self._lenses = [WeatheredLens(weather, (each.width, each.height), lenses_rng) for each in lenses]
        self._lidars = [SpinningLidar(n, each, car, lidars_rng) for n, each in enumerate(settings.lidars)]
        self._recent_poses = deque([(0.0, 0.0, 0.0)] * (SWEEP_TICKS + 1), SWEEP_TICKS + 1)
        self._scene, self._settings, self._disturbances, self._kit = scene, settings, disturbances, kit(settings)
        tall = [each for each in scene.obstacles if each.height_m >= ultrasonics.LOWEST_M]
        self._echoing = scene.model_copy(update={"obstacles": tall}).edges()
        slope = math.radians(disturbances.slope_deg), self._rng.uniform(0, math.tau)
        self._running_gear, self._rig = (
            RunningGear(car.wheelbase_m, disturbances),
            disturbances.mounted(settings.cameras),
        )
        gains = disturbances.steer_gain, self._running_gear.pedal_gain
        dead_band = disturbances.dead_band_deg / dyn.WHEEL_LOCK_DEG
        self._plant = dyn.Plant(car.wheelbase_m, car.max_steer_rad, *gains, disturbances.friction, *slope, dead_band)
        self._half_track_m = car.width_m / 2 - 0.12
        self._tyres = 1 + TYRE_ERROR * (0.8 * self._rng.uniform(-1, 1) + 0.2 * self._rng.uniform(-1, 1, len(WHEELS)))
        self._tyres /= self._running_gear.radius_share
        self._teeth, self._pulses = self._rng.random(len(WHEELS)), np.zeros(len(WHEELS), int)
        self._imu_bias = self._rng.uniform(-1, 1, 6) * np.repeat([GYRO_BIAS_RADPS, ACCEL_BIAS_MPS2], 3)
        self._imu_noise = np.repeat([GYRO_NOISE_RADPS, ACCEL_NOISE_MPS2], 3)
        self._imu_samples = deque[Any](maxlen=1 + round(disturbances.imu_delay_s / DT_S))

        self.state = np.zeros(dyn.STATE_SIZE)
        self.state[[dyn.GEAR, dyn.NEXT_GEAR]] = self._gear = self._kit.secured["gear"]
        self._wants_parking_brake = self._kit.secured["parking_brake"]
        self._parking_brake_ticks = PARKING_BRAKE_TICKS * self._wants_parking_brake
        self.walkers = [Walker(mover, car.hull) for mover in scene.movers]
        self.arm_button = self.dead_man = self.driver_overrides = False
        self.by_hand: Values = {}  # the steering, speed and gear of a person who drives
        self._steer_rad, self._throttle, self._brake, self._trim = 0.0, 0.0, OWN_BRAKE, 0.0
        self._steering = deque([0.0] * round((dyn.STEER_DELAY_S + disturbances.delay_s) / DT_S))
        self._throttles = deque([0.0] * round(disturbances.delay_s / DT_S))
        self._brakes = deque([OWN_BRAKE] * round((disturbances.delay_s + disturbances.brake_delay_s) / DT_S))
        self._computing = deque[Mail]([{}] * round(disturbances.compute_s / DT_S))
        self._ticks, self._buttons = 0, Buttons(0, ())

    @cached_property
    def cameras(self) -> Photographer:
        return Cameras(self._scene.vehicle, self._rig, self._looks, self._cameras_rng)

    @property
    def pose(self) -> Pose:
        x, y, yaw = self.state[: dyn.YAW + 1].tolist()
        return x, y, yaw

    @property
    def parking_brake(self) -> bool:
        return self._parking_brake_ticks == PARKING_BRAKE_TICKS

    def mover_edges(self) -> list[Array]:
        return [
            edges_of(rectangle(walker.pose, (0, mover.size_m[0] / 2, mover.size_m[1] / 2)), closed=True)
            for walker, mover in zip(self.walkers, self._scene.movers, strict=True)
        ]

    def step(self, now_ns: int, commands: Mail) -> Mail:
        """Take the commands that have arrived, move on by 10 ms, and return what the sensors give at `now_ns`."""
        orders = self._kit.orders(commands, self.driver_overrides)
        self._obey(self.by_hand or orders)
        ticks = self._parking_brake_ticks + (1 if self._wants_parking_brake else -1)
        self._parking_brake_ticks = min(PARKING_BRAKE_TICKS, max(0, ticks))
        self._steering.append(self._steer_rad)
        self._throttles.append(self._throttle)
        self._brakes.append(max(self._brake, PARKING_BRAKE * self.parking_brake))
        stray_rad = self._running_gear.stray_rad(self.state[dyn.STEER], self.state[dyn.SPEED], DT_S)
        self._plant = self._plant._replace(stray_rad=float(stray_rad))
        self._move(self._steering.popleft(), self._throttles.popleft(), self._brakes.popleft())
        self._recent_poses.append(self.pose)
        for walker in self.walkers:
            walker.advance(self._ticks * DT_S, DT_S, self.pose, self.state[dyn.SPEED] == 0)
        out = {
            topics.IMU: [self._imu(now_ns)],
            **self._kit.reports(now_ns, self._truth(self._roll_wheels())),
            **(self._pictures(now_ns) if self._settings.policy.sensors == "camera" else {}),
            **self._sweeps(now_ns),
            **self._echoes(now_ns),
            **self._joystick(now_ns),
        }
        self._ticks += 1
        return out

    def _move(self, steer_rad: float, throttle: float, brake: float) -> None:
        dyn.advance(self.state, self._plant, steer_rad, throttle, brake, self._gear, DT_S)

    def _obey(self, orders: Values | None) -> None:
        if orders is None:
            self._throttle, self._brake = 0.0, OWN_BRAKE * (not self._kit.coasting)
            return
        speed, gear = float(self.state[dyn.SPEED]), int(self.state[dyn.GEAR])
        self._steer_rad, self._throttle, self._brake = (
            orders.get(key, 0.0) for key in ("steering", "throttle", "brake")
        )
        if "speed" in orders:  # the kit's own speed controller
            target = gear * abs(orders["speed"]) * (gear == orders["gear"] and abs(gear) == 1)
            self._throttle, brake, self._trim = press(Pedals(), target, speed, self.state[dyn.PITCH], self._trim, DT_S)
            self._brake = max(self._brake, brake)
        if abs(speed) < SAFE_SHIFT_MPS:
            self._gear = orders["gear"]
        self._wants_parking_brake = orders.get("parking_brake", False)

    def _pictures(self, now_ns: int) -> Mail:
        skew, period = round(self._disturbances.camera_skew_s / DT_S), max(CAMERA_TICKS, len(self._computing))
        due = [n for n in range(len(topics.IMAGES)) if (self._ticks - n * skew) % period == 0]
        pose = self._recent_poses[-1 - round(self._disturbances.camera_delay_s / DT_S)]
        frames = self.cameras.capture(pose, [each.pose for each in self.walkers], due) if due else []
        taken = zip(due, frames, strict=True)
        self._computing.append({topics.IMAGES[n]: [Image(now_ns, self._spoilt(n, each))] for n, each in taken})
        return self._computing.popleft()

    def _spoilt(self, camera: int, frame: Array) -> Array:
        if self._disturbances.camera_black in (CAMERAS[camera], "all"):
            return np.zeros_like(frame)
        return self._lenses[camera](frame)

    def _sweeps(self, now_ns: int) -> Mail:
        if self._ticks % SWEEP_TICKS or not self._lidars:
            return {}
        poses, faces = np.array(self._recent_poses), self._looks.faces([each.pose for each in self.walkers])
        return {topics.SCANS: [each.sweep(now_ns, poses, faces) for each in self._lidars]}

    def _echoes(self, now_ns: int) -> Mail:
        if self._ticks % PING_TICKS or not self._settings.range_sensors:
            return {}
        edges, sensors = np.concatenate([self._echoing, *self.mover_edges()]), enumerate(self._settings.range_sensors)
        return {
            topics.RANGES: [ultrasonics.ping(now_ns, n, each, self.pose, edges, self._ping_rng) for n, each in sensors]
        }

    def _joystick(self, now_ns: int) -> Mail:
        joystick, before = self._settings.joystick, self._buttons
        buttons = {joystick.dead_man_button: self.dead_man, joystick.arm_button: self.arm_button}
        self._buttons = Buttons(now_ns, tuple(sorted(n for n, down in buttons.items() if down and n is not None)))
        due = self._ticks % JOYSTICK_TICKS == 0 or self._buttons.down != before.down
        return {topics.JOY: [self._buttons]} if due and joystick.dead_man_button is not None else {}

    def _true_wheel_speeds(self) -> list[float]:
        speed, turn = self.state[dyn.SPEED], self.state[dyn.YAW_RATE]
        rear = speed - turn * self._half_track_m, speed + turn * self._half_track_m
        front = [math.copysign(math.hypot(each, turn * self._plant.wheelbase_m), each) for each in rear]
        return [*front, *rear]

    def _roll_wheels(self) -> list[float]:
        wheels_mps = self._true_wheel_speeds() * self._tyres
        before, self._teeth = self._teeth, self._teeth + wheels_mps * (DT_S / PULSE_M)
        self._pulses += np.abs(np.floor(self._teeth) - np.floor(before)).astype(int)
        return wheels_mps.tolist()

    def _true_imu(self) -> Sequence[float]:
        state, plant = self.state, self._plant
        roll = plant.slope_rad * math.sin(state[dyn.YAW] - plant.downhill_rad)
        forward = state[dyn.ACCEL] - GRAVITY_MPS2 * math.sin(state[dyn.PITCH])
        left = state[dyn.SPEED] * state[dyn.YAW_RATE] + GRAVITY_MPS2 * math.sin(roll)
        return 0, 0, state[dyn.YAW_RATE], forward, left, GRAVITY_MPS2 * math.cos(plant.slope_rad)

    def _imu(self, now_ns: int) -> Imu:
        read = (self._true_imu() + self._imu_bias + self._imu_noise * self._rng.standard_normal(6)).tolist()
        self._imu_samples.append(read)
        read = self._imu_samples[0]
        return Imu(now_ns, tuple(read[:3]), tuple(read[3:]))

    def _truth(self, wheels_mps: list[float]) -> dict[str, Any]:
        speeds = [*wheels_mps, sum(wheels_mps[2:]) / 2]
        readings = [min(20.0, max(-20.0, speed)) * (abs(speed) >= SLOWEST_READING_MPS) for speed in speeds]
        return {
            **dict(zip((*WHEEL_SPEEDS, "speed"), readings, strict=True)),
            **dict(zip(WHEEL_PULSES, self._pulses.tolist(), strict=True)),
            "steering": float(self.state[dyn.STEER]),
            "brake": float(self.state[dyn.BRAKE]),
            "gear": int(self.state[dyn.GEAR]),
            "parking_brake": self._parking_brake_ticks > 0 and (self.parking_brake or not self._wants_parking_brake),
            "arm_button": self.arm_button,
            "dead_man": self.dead_man,
        }
