import numpy as np
import pytest

from copark_ros.control.speed_rules import speed_limit_mps
from copark_ros.core.geometry import HULL_RAYS, hull_ray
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
