import math

import numpy as np
import pytest
import shapely

from copark_ros.control.shield import Shield
from copark_ros.core.geometry import along_arc, rectangle
from copark_ros.core.messages import MILLISECOND, Motion, Outline
from copark_ros.core.vehicle import SALOON
from copark_ros.policy.pilot import Situation, Wish
from copark_ros.policy.sidestep import Sidestep

INTO_IT = Wish(0.3, 1.0)  # for a point beside the left front wing


def adjusted(sidestep, wish, points, time_ms=0):
    sensed = False, np.array(points, np.float32).reshape(-1, 4), Outline(0, np.empty((0, 6))), []
    return sidestep.adjusted(wish, Situation(time_ms * MILLISECOND, Motion(0), (9, 0, 0), True, wish, *sensed))


@pytest.mark.parametrize("seed", range(20))
def test_the_shield_lets_the_car_past_a_point_on_its_flank_and_it_comes_no_nearer(settings, seed):
    rng, shield = np.random.default_rng(seed), Shield(settings)
    point = rng.choice([-0.6, 0.5, 1.5, 3.4]), rng.choice([-1, 1]) * rng.uniform(0.97, 1.06), 0, 0.8
    wish = Wish(rng.uniform(-0.6, 0.6), rng.choice([-1.0, 1.0]))
    steer_rad, speed_mps, *_ = adjusted(Sidestep(SALOON), wish, point)
    shield.observe(np.array([point], np.float32), (0, 0, 0))
    assert shield.limit(0, steer_rad, speed_mps, Motion(0)).speed_mps * wish.speed_mps > 0
    poses = (along_arc((0, 0, 0), math.tan(steer_rad) / 2.8, each * wish.speed_mps) for each in (0, 0.2))
    before_m, after_m = (
        shapely.Polygon(rectangle(pose, SALOON.hull)).distance(shapely.Point(point[:2])) for pose in poses
    )
    assert after_m > before_m - 1e-3


@pytest.mark.parametrize("point", [(3, 1.0, 0, 0.05), (3, 1.3, 0, 0.8)], ids=["sure", "far"])
def test_other_points_are_left_to_the_driver(point):
    assert adjusted(Sidestep(SALOON), INTO_IT, point) == INTO_IT


def test_a_point_that_flickers_is_heeded_for_a_second_and_a_half():
    sidestep = Sidestep(SALOON)
    wary = adjusted(sidestep, INTO_IT, (3, 1.0, 0, 0.8))
    assert (wary.steer_rad, wary.speed_mps) == (pytest.approx(-0.04, abs=0.01), 0.2)
    assert [adjusted(sidestep, INTO_IT, [], time_ms) for time_ms in (1400, 1600)] == [wary, INTO_IT]
