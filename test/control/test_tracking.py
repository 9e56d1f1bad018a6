from collections import deque

import numpy as np
import pytest

from copark_ros.control.tracking import Tracker
from copark_ros.core.geometry import relative
from copark_ros.core.messages import Motion
from copark_ros.core.settings import PolicySettings
from copark_ros.planning.path import Path
from copark_ros.sim import dynamics as dyn
from copark_ros.vehicle.actuation import Pedals, press

S_BEND = ((0.0, 2.0), (0.24, 2.5), (-0.24, 2.5), (0.0, 2.0))


def follow(settings, leg, start):
    """The errors along the way, the fastest change of the steering command, and where the car stops."""
    tracker, state, plant = Tracker(leg, settings), np.zeros(dyn.STATE_SIZE), dyn.Plant(2.8, 0.62)
    gear, delayed, trim = int(np.sign(leg.arcs[0][1])), deque([0.0] * 15), 0.0
    state[:3], state[[dyn.GEAR, dyn.NEXT_GEAR]] = start, gear
    errors, steers = [], []
    for tick in range(4000):
        if tick % 10 == 0:
            motion = Motion(tick * 10**7, *state[:3], 0, *state[[dyn.SPEED, dyn.YAW_RATE, dyn.STEER]])
            steer, speed = tracker.command(motion.stamp_ns, motion)
            errors.append(abs(tracker.lateral_m))
            steers.append(steer)
        throttle, brake, trim = press(Pedals(), min(1.2, max(-1.2, speed)), state[dyn.SPEED], 0.0, trim, 0.01)
        delayed.append(steer)
        dyn.advance(state, plant, delayed.popleft(), throttle, brake, gear, 0.01)
    return max(errors), 10 * np.abs(np.diff(steers)).max(), relative(leg.end, state[:3])


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("tracker", ["rear_wheel", "pure_pursuit"])
def test_it_keeps_to_a_bend_from_lock_to_lock_within_the_steering_rate(settings, tracker, way):
    settings = settings.model_copy(update={"policy": PolicySettings(tracker=tracker)})
    leg = Path((0, 0, 0), tuple((bend, way * length) for bend, length in S_BEND))
    worst_m, rate_radps, end = follow(settings, leg, (0, 0, 0))
    assert (worst_m < 0.025, rate_radps < 0.65) == (True, True)
    assert end == pytest.approx((0, 0, 0), abs=0.025)
    assert follow(settings, Path((0, 0, 0), ((0, 9 * way),)), (0, 0.1, 0.03))[2] == pytest.approx((0, 0, 0), abs=0.025)


@pytest.mark.parametrize(("delay_s", "share"), [(0.0, 0), (0.25, 0.13 / 0.6)])
def test_it_steers_for_where_the_car_will_be(settings, delay_s, share):
    """The bend is blended in from 2.7 m to 3.3 m. At 1 m/s the car is 0.08 m on, and as far again as the delay."""
    told = settings.model_copy(update={"chassis": settings.chassis.model_copy(update={"steer_delay_s": delay_s})})
    steer_rad, _ = Tracker(Path((0, 0, 0), ((0, 3), (0.05, 3))), told, 2.5).command(0, Motion(0, 2.5, speed_mps=1))
    assert steer_rad == pytest.approx(2.8 * 0.05 * share, abs=0.008)
