import numpy as np
import pytest

from copark_ros.control.speed_rules import Doubt, speed_limit_mps
from copark_ros.core.geometry import HULL_RAYS, hull_ray
from copark_ros.core.messages import SECOND
from copark_ros.core.settings import PolicySettings
from copark_ros.core.vehicle import SALOON


@pytest.mark.parametrize(
    ("points", "pitch_rad", "limit_mps"),
    [
        ([(0, 1.7), (3, -1.7)], 0, 0.8),
        ([(0, 1.7), (3, -1.8)], 0, 1.2),
        ([(0, 1.2), (4.2, -0.2)], 0.08, 1.2),
        ([], -0.1, 0.8),
    ],
)
def test_the_car_is_slowed_between_two_things_and_on_a_slope(points, pitch_rad, limit_mps):
    rays = np.full(HULL_RAYS, 5.0)
    for ray, distance_m in (hull_ray(*point, *SALOON.hull) for point in points):
        rays[int(ray)] = distance_m
    assert speed_limit_mps(PolicySettings(), rays, pitch_rad) == limit_mps
    assert speed_limit_mps(PolicySettings(max_speed_mps=0.5), rays, pitch_rad) == 0.5


def test_a_camera_that_guesses_much_slows_the_car_towards_its_end_until_it_clears():
    doubt, errors = Doubt(), np.full((4, 128), 0.1)
    errors[1, 50:90] = errors[2] = 1.0
    doubt.note(0, np.full(512, 3.0), errors.ravel())
    assert (doubt.limit_mps(1), doubt.limit_mps(-1), doubt.is_grave) == (1.2, 0.5, True)
    limits = []
    for n in range(1, 60):
        doubt.note(n * SECOND // 10, np.full(512, 3.0), np.full(512, 0.1))
        limits.append(doubt.limit_mps(-1))
    assert (limits[10], limits[-1], doubt.is_grave, sorted(limits)) == (0.5, 1.2, False, limits)


@pytest.mark.parametrize(
    ("columns", "range_m", "limit_mps"),
    [(slice(60, 65), 7.0, 0.5), (slice(60, 64), 7.0, 1.2), (slice(25, 30), 7.0, 1.2), (slice(60, 65), 3.0, 1.2)],
)
def test_doubt_that_the_way_ahead_is_free_slows_the_car_for_a_second(columns, range_m, limit_mps):
    doubt, limits = Doubt(), []
    for n in range(12):
        errors = np.full(512, 0.1)
        errors[columns] = 0.7 if n == 1 else 0.1
        doubt.note(n * SECOND // 10, np.full(512, range_m), errors)
        limits.append((doubt.limit_mps(1), doubt.limit_mps(-1)))
    assert limits == [(1.2, 1.2), *[(limit_mps, 1.2)] * 10, (1.2, 1.2)]
