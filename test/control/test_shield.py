import math

import numpy as np
import pytest
import shapely

from copark_ros.control import sweep
from copark_ros.control.shield import Shield
from copark_ros.core.geometry import rectangle, relative, transform
from copark_ros.core.messages import Motion
from copark_ros.core.vehicle import DRIVE, REVERSE, SALOON
from copark_ros.sim import dynamics as dyn
from copark_ros.vehicle.actuation import Pedals, press


def cloud(points, error_m=0.1):
    return np.array([(x, y, 0, error_m) for x, y in points], np.float32).reshape(-1, 4)


def limited(settings, points, steer, speed, error_m=0.1):
    shield = Shield(settings)
    shield.observe(cloud(points, error_m), (0, 0, 0))
    return shield.limit(0, steer, speed, Motion(0))[1]


def test_only_what_lies_in_the_way_slows_the_car(settings):
    assert limited(settings, [], 0.0, 1.2) == 1.2
    assert limited(settings, [(3.75 + 0.13, 0)], 0.0, 1.2) == 0
    assert 0 < limited(settings, [(3.75 + 0.6, 0)], 0.0, 1.2) < 0.8
    assert limited(settings, [(3.75 + 0.9, 0)], 0.0, -1.2) == -1.2


@pytest.mark.parametrize(("error_m", "margin_m"), [(0, 0.06), (0.01, 0.06), (0.04, 0.09), (0.3, 0.12)])
def test_the_less_sure_a_point_the_wider_its_margin(settings, error_m, margin_m):
    assert limited(settings, [(3.75 + margin_m + 0.03, 0)], 0.0, 1.0, error_m) == 0
    assert 0 < limited(settings, [(3.75 + margin_m + 0.06, 0)], 0.0, 1.0, error_m) < 0.15


def test_the_nose_swinging_out_in_reverse_is_checked(settings):
    beside_the_nose = [(3.6, -1.08)]
    assert limited(settings, beside_the_nose, 0.6, -1.0) == 0
    assert limited(settings, beside_the_nose, -0.6, -1.0) < 0


def test_a_car_inside_the_margin_may_leave_but_not_come_nearer(settings):
    assert limited(settings, [(3.79, 0)], 0.0, 1.0) == 0
    assert limited(settings, [(3.79, 0)], 0.0, -1.0) < 0


def test_a_point_that_passes_under_a_camera_is_remembered(settings):
    shield = Shield(settings)
    shield.observe(cloud([(3.72 + 0.3, 0), (0, 3)]), (0, 0, 0))
    for _ in range(20):
        shield.observe(cloud([]), (0.15, 0, 0))
    assert shield.points[:, :2] == pytest.approx(np.array([[3.87, 0]]))
    assert shield.limit(0, 0.0, 1.0, Motion(0))[1] == 0
    shield.observe(cloud([]), (-1, 0, 0))
    assert not len(shield.points)


def test_the_speed_cap_inverts_the_stopping_distance():
    for speed in (0.2, 0.7, 1.1):
        assert sweep.capped_speed(-9.0, sweep.stopping_distance(speed)) == pytest.approx(-speed)


@pytest.mark.parametrize("seed", range(40))
def test_a_reckless_driver_never_touches_a_post(settings, seed):
    """Full speed and random steering through a field of posts, with the car's real lags."""
    rng, shield, plant = np.random.default_rng(seed), Shield(settings), dyn.Plant(2.8, 0.62)
    posts = rng.uniform(-12, 12, (40, 2))
    posts = posts[shapely.Polygon(rectangle((0, 0, 0), SALOON.hull)).distance(shapely.points(posts)) > 0.3]
    gear, state, delayed, trim, poses = (DRIVE, REVERSE)[seed % 2], np.zeros(dyn.STATE_SIZE), [0.0] * 15, 0.0, []
    state[[dyn.GEAR, dyn.NEXT_GEAR]] = gear
    for tick in range(1200):
        pose, speed = tuple(state[:3]), state[dyn.SPEED]
        if tick % 100 == 0:
            wanted = rng.uniform(-0.62, 0.62)
        if tick % 10 == 0:
            shield.observe(cloud(transform(relative(pose, (0, 0, 0)), posts), 0.1 * (seed < 20)), pose)
            steer, target, *_ = shield.limit(
                tick * 10**7, wanted, 1.2 * gear, Motion(0, speed_mps=speed, steer_rad=state[dyn.STEER])
            )
            poses.append(shapely.Polygon(rectangle(pose, SALOON.hull)))
        waiting = speed == 0 and not math.isclose(steer, state[dyn.STEER], abs_tol=0.06)
        throttle, brake, trim = press(Pedals(), 0.0 if waiting else target, speed, 0.0, trim, 0.01)
        delayed.append(steer)
        dyn.advance(state, plant, delayed.pop(0), throttle, brake, gear, 0.01)
    assert shapely.distance(poses, shapely.MultiPoint(posts)).min() > 0.04
    assert poses[0] != poses[-1]


@pytest.mark.parametrize(("gap_m", "rolling_mps", "paused"), [(0.13, 0, True), (0.4, 1, True), (0.9, 1, False)])
def test_a_thing_within_braking_distance_pauses_the_car_for_a_second(settings, gap_m, rolling_mps, paused):
    shield = Shield(settings)
    shield.observe(cloud([(3.75 + gap_m, 0)]), (0, 0, 0))
    assert shield.limit(0, 0.0, 1.0, Motion(0, speed_mps=rolling_mps)).paused == paused
    shield.observe(cloud([]), (-1, 0, 0))
    assert [shield.limit(ms * 10**6, 0.0, 1.0, Motion(0)).speed_mps for ms in (990, 1000)] == [1 - paused, 1]


def test_a_remembered_point_that_turns_out_to_be_inside_the_car_is_dropped(settings):
    shield = Shield(settings)
    shield.observe(cloud([(3.72 + 0.3, 0)]), (0, 0, 0))
    shield.observe(cloud([]), (0.42, 0, 0))
    assert not len(shield.points)
