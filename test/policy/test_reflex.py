import math

import numpy as np
import pytest

from copark_ros.core.messages import SECOND, Cache, Motion
from copark_ros.policy import cache_values as cv
from copark_ros.policy.network import RayNetwork
from copark_ros.policy.reflex import Reflex


@pytest.mark.parametrize("shifts", [0, 2, 8])
def test_a_car_far_past_its_slot_turns_back_however_often_it_has_changed_gear(settings, shifts):
    reflex, target = Reflex(settings, RayNetwork(settings)), (13, 3.5, 0.08)
    street = np.array([(x, y, 0, 0.02) for x in np.arange(-8, 8, 0.1) for y in (-3, 2)], np.float32)
    values = dict.fromkeys(cv.SCALES, 0.0) | {"target_distance_m": math.hypot(13, 3.5), "turning_radius_m": 3.9}
    values |= {"lateral_error_m": 3.5, "peak_lateral_error_m": 3.5, "direction": 1, "speed_mps": 1}
    values |= {"time_in_gear_s": 4, "travel_in_gear_m": 9, "rear_distance_m": 5, "front_distance_m": 5}
    for second in range(6):
        cache = Cache(0, values | {"gear_changes": shifts * (second > 0)})
        answer = reflex.look(street, second * SECOND, Motion(0, speed_mps=1.0), target, cache, blocked=True)
    assert answer.command[1] < 0
