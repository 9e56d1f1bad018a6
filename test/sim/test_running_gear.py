import math

import pytest

from copark_ros.core.vehicle import SALOON
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.running_gear import RunningGear


def settled_deg(speed_mps, **faults):
    gear = RunningGear(SALOON.wheelbase_m, Disturbances(**faults))
    return math.degrees([gear.stray_rad(0.4, speed_mps, 0.01) for _ in range(1000)][-1])


def test_a_sound_car_goes_where_its_steering_reads():
    assert (settled_deg(1), settled_deg(-1)) == (0, 0)


def test_play_slip_and_gain_differ_in_reverse():
    assert (settled_deg(1, backlash_deg=2), settled_deg(-1, backlash_deg=2)) == pytest.approx((-1, 1))
    assert [settled_deg(way, reverse_steer_gain=1.1) for way in (1, -1)] == pytest.approx([0, 2.292], abs=1e-3)
    # 2 m/s on a circle of 6.62 m is 0.604 m/s2.
    assert (settled_deg(2, tyre_slip=1), settled_deg(-2, tyre_slip=1)) == pytest.approx((-0.138, 0.138), abs=1e-3)


def test_a_soft_loaded_tyre_is_smaller_and_slips_more():
    gear = RunningGear(SALOON.wheelbase_m, Disturbances(load_kg=450, tyre_pressure=0.625))
    assert (gear.pedal_gain, gear.radius_share) == pytest.approx((0.8, 0.96))
    assert settled_deg(2, tyre_slip=1, load_kg=450, tyre_pressure=0.625) == pytest.approx(-0.277, abs=1e-3)


@pytest.mark.parametrize("steps", [1, 30, 3000])
def test_tyres_have_1_over_e_of_a_turn_left_after_their_relaxation_length_whatever_the_step(steps):
    gear = RunningGear(SALOON.wheelbase_m, Disturbances(tyre_slip=1))
    strays_rad = [gear.stray_rad(0.4, 0.01, 30 / steps) for _ in range(steps)]
    assert strays_rad[-1] == pytest.approx(-0.4 / math.e, abs=1e-5)
