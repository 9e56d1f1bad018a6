import math

import numpy as np
import pytest

from copark_ros.core.geometry import rectangle
from copark_ros.core.vehicle import DRIVE, SALOON, surround_rig
from copark_ros.harness.run import Conditions, make_car, run_scene
from copark_ros.harness.score import score
from copark_ros.sensing import fisheye
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.scene import Mover, Obstacle
from copark_ros.stack.lockstep import LockStep


def driven(car, seconds, steer_rad=0.0, throttle=0.0, brake=0.0):
    car._gear = DRIVE
    for _ in range(round(100 * seconds)):
        car._move(steer_rad, throttle, brake)
    return car.state.copy()


def test_the_car_turns_as_a_bicycle_does_dips_as_it_brakes_and_then_stands(open_lot):
    car, _ = make_car(open_lot(), Conditions(simulator="mujoco"))
    rolling = driven(car, 4, steer_rad=0.4)
    assert rolling[dyn.YAW_RATE] / rolling[dyn.SPEED] == pytest.approx(math.tan(0.4) / 2.8, rel=0.03)
    assert np.mean(car._true_wheel_speeds()[2:]) == pytest.approx(rolling[dyn.SPEED], rel=0.02)
    assert driven(car, 0.3, steer_rad=0.4, brake=0.4)[dyn.PITCH] > rolling[dyn.PITCH] + 0.003
    stopped = driven(car, 2, steer_rad=0.4, brake=0.4)
    assert driven(car, 3, steer_rad=0.4, brake=0.4)[: dyn.SPEED + 1] == pytest.approx(
        stopped[: dyn.SPEED + 1], abs=1e-3
    )


def test_tyres_slip_on_ice(open_lot):
    cars = [make_car(open_lot(), Conditions(0, Disturbances(friction=mu), simulator="mujoco"))[0] for mu in (0.9, 0.1)]
    dry, icy = (driven(car, 2, throttle=0.6)[dyn.SPEED] for car in cars)
    assert icy < 0.1 * 9.81 * 1.5 < dry
    assert cars[1]._true_wheel_speeds()[2] > 2 * icy


@pytest.mark.parametrize(("camera", "at"), [(0, (5.5, 0.6)), (1, (-2, -1.5)), (2, (0, 2.2)), (3, (3.5, -2.5))])
def test_a_cone_is_drawn_where_the_lens_projects_it(open_lot, camera, at):
    cone = Obstacle(kind="cone", points=rectangle((*at, 0), (0, 0.15, 0.15)).tolist(), height_m=0.7)
    wall, walker = (
        Obstacle(points=[(20, 0), (20, 5), (25, 9)], closed=False),
        Mover(size_m=(1, 1), track=[(0, 9, 9, 0)]),
    )
    car, _ = make_car(open_lot([cone, wall], movers=[walker]), Conditions(simulator="mujoco"))
    mount = surround_rig(SALOON).cameras[camera]
    ray = (np.array([*at, 0.35]) - mount.position_m) @ fisheye.base_from_camera(mount)
    column, row = fisheye.project(mount.lens, (320, 180), ray)
    red, green, blue = car.cameras.capture(car.pose, [(9, 9, 0)], [camera])[0][round(float(row)), round(float(column))]
    assert red / 2 > green > blue


def test_the_stack_parks_it(open_lot):
    scene, conditions = open_lot(goal=(-3.5, 0.3, 0)), Conditions(simulator="mujoco")
    assert score(scene, run_scene(scene, LockStep(conditions.settings(scene)), conditions)).verdict == "parked"
