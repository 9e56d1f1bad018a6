"""The car as MuJoCo moves it: a sprung body on four tyres. The kit and the sensors' faults are the usual ones."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import mujoco
import numpy as np
from transforms3d.euler import euler2quat, quat2euler

from copark_ros.core.geometry import wrap
from copark_ros.core.settings import Settings
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.cameras import Photographer
from copark_ros.sim.car import DT_S, WHEEL_RADIUS_M, SimulatedCar
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.mujoco import cameras
from copark_ros.sim.mujoco.scenery import RUBBER, Scenery
from copark_ros.sim.scene import Scene
from copark_ros.vehicle.actuation import GRAVITY_MPS2

SUBSTEPS, SETTLING_S = 4, 2.0
BODY_KG, CORNER_KG, MIDDLE_HEIGHT_M = 1700.0, 40.0, 0.55
MASS_KG = BODY_KG + 4 * CORNER_KG
SPRING_N_PER_M, DAMPER_NS_PER_M = 35_000.0, 3_500.0
STILL_MPS = 0.002
HINGE, SLIDE = mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE


class MujocoCar(SimulatedCar):
    def __init__(self, scene: Scene, settings: Settings, rng: np.random.Generator, disturbances: Disturbances) -> None:
        super().__init__(scene, settings, rng, disturbances)
        spec, plant, (centre, half_length, half_width) = mujoco.MjSpec(), self._plant, scene.vehicle.hull
        option, downhill = spec.option, GRAVITY_MPS2 * math.sin(plant.slope_rad) * np.exp(1j * plant.downhill_rad)
        option.timestep, option.integrator = DT_S / SUBSTEPS, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        option.cone, option.impratio, option.noslip_iterations = mujoco.mjtCone.mjCONE_ELLIPTIC, 10, 5
        option.gravity = downhill.real, downhill.imag, -GRAVITY_MPS2 * math.cos(plant.slope_rad)
        scenery, body = Scenery(spec, scene, self._cameras_rng), spec.worldbody.add_body(name="body")
        body.add_freejoint()
        body.explicitinertial, body.mass, body.ipos = True, BODY_KG, (plant.wheelbase_m / 2, 0, MIDDLE_HEIGHT_M)
        body.inertia = BODY_KG * np.array([0.33, 1.5, 1.65])
        scenery.shell(body, (centre, 0, 0), 2 * half_length - 0.14, 2 * half_width - 0.06, 1.45)
        for n, place in enumerate(product((plant.wheelbase_m, 0), (self._half_track_m, -self._half_track_m))):
            self._fit_wheel(spec, body, n, place)
        body.add_site(name="imu", group=5)
        for kind in (mujoco.mjtSensor.mjSENS_GYRO, mujoco.mjtSensor.mjSENS_ACCELEROMETER):
            spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="imu")
        cameras.mount(spec, body, self._rig, self._cameras_rng)
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._axles = [self._model.joint(f"axle {n}").dofadr[0] for n in range(4)]
        # MuJoCo's friction is soft by default, and a braked car would creep.
        self._model.dof_solimp[self._axles, :2], self._model.dof_solref[self._axles, 0] = 0.9999, 2 * option.timestep
        self._model.dof_frictionloss[self._axles] = MASS_KG * dyn.PAWL_MPS2
        mujoco.mj_step(self._model, self._data, round(SETTLING_S / option.timestep))
        self._data.qpos[:2], self._imu_reading = 0, self._data.sensordata.copy()

    def _fit_wheel(self, spec: Any, body: Any, n: int, place: tuple[float, float]) -> None:
        hub = body.add_body(pos=(*place, WHEEL_RADIUS_M), explicitinertial=True, mass=CORNER_KG / 2, inertia=(1, 1, 1))
        loaded_m = BODY_KG * GRAVITY_MPS2 / 4 / SPRING_N_PER_M
        hub.add_joint(
            type=SLIDE, axis=(0, 0, 1), stiffness=SPRING_N_PER_M, damping=DAMPER_NS_PER_M, springref=-loaded_m
        )
        if place[0]:
            hub.add_joint(name=f"kingpin {n}", type=HINGE, axis=(0, 0, 1))
            servo = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=f"kingpin {n}")
            servo.set_to_position(kp=40_000, kv=600)
        wheel = hub.add_body()
        wheel.add_joint(name=f"axle {n}", type=HINGE, axis=(0, 1, 0), frictionloss=1)
        wheel.add_geom(
            type=mujoco.mjtGeom.mjGEOM_ELLIPSOID,
            size=(WHEEL_RADIUS_M, WHEEL_RADIUS_M, 0.1),
            quat=euler2quat(math.pi / 2, 0, 0),
            mass=CORNER_KG / 2,
            friction=(self._plant.friction, 0, 0),
            priority=1,
            conaffinity=0,
            rgba=(*RUBBER, 1),
        )

    @cached_property
    def cameras(self) -> Photographer:
        return cameras.MujocoCameras(self._model, self._data, self._rig, self._cameras_rng)

    def _move(self, steer_rad: float, throttle: float, brake: float) -> None:
        state, plant, data = self.state, self._plant, self._data
        push, hold = dyn.actuate(state, plant, steer_rad, throttle, brake, self._gear, DT_S)
        bend = math.tan(plant.steer_gain * state[dyn.STEER] + plant.stray_rad) / plant.wheelbase_m
        data.ctrl[:] = [math.atan2(bend * plant.wheelbase_m, 1 - way * bend * self._half_track_m) for way in (1, -1)]
        data.qfrc_applied[self._axles[2:]] = push * MASS_KG * WHEEL_RADIUS_M / 2
        self._model.dof_frictionloss[self._axles] = hold * MASS_KG * WHEEL_RADIUS_M / 4
        self._imu_reading = np.zeros(6)
        for _ in range(SUBSTEPS):
            mujoco.mj_step(self._model, data)
            self._imu_reading += data.sensordata / SUBSTEPS
        _, pitch, yaw = quat2euler(data.qpos[3:7])
        state[dyn.PITCH] = pitch + plant.slope_rad * math.cos(yaw - plant.downhill_rad)
        state[: dyn.YAW], state[dyn.YAW] = data.qpos[:2], state[dyn.YAW] + wrap(yaw - state[dyn.YAW])
        speed_mps = data.qvel[0] * math.cos(yaw) + data.qvel[1] * math.sin(yaw)
        state[dyn.SPEED], state[dyn.YAW_RATE] = speed_mps * (abs(speed_mps) > STILL_MPS), data.qvel[5]

    def _true_wheel_speeds(self) -> list[float]:
        return (WHEEL_RADIUS_M * self._data.qvel[self._axles]).tolist()

    def _true_imu(self) -> Sequence[float]:
        return self._imu_reading.tolist()
