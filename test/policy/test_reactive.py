import numpy as np
import pytest

from copark_ros.core.messages import MILLISECOND, Motion, Outline
from copark_ros.policy.pilot import Situation, Wish
from copark_ros.policy.reactive import Reactive


def pushing(settings, seconds, traffic=False, behind_m=9.0):
    """The network drives straight at a wall, where the shield holds it. Returns the car's place each 0.1 s."""
    policy, x, places = Reactive(settings), 0.0, []
    for tick in range(10 * seconds):
        points = np.array(
            [(at - x, y, 0, 0.02) for at in (3.82, -0.95 - behind_m) for y in np.linspace(-1, 1, 21)], "f"
        )
        sensed = x >= 0 and (not places or places[-1][1] > 0), points, Outline(0, np.empty((0, 6))), [], traffic
        wish = policy.decide(
            Situation(100 * tick * MILLISECOND, Motion(0, x_m=x), (6, 0, 0), True, Wish(0, 0.5), *sensed)
        )
        places.append((x := min(0.0, x + wish.speed_mps / 10), wish.speed_mps))
    return np.array(places)[:, 0]


def test_a_held_car_backs_off_three_times_ever_farther_and_then_waits(settings):
    x = pushing(settings, 40)
    turns = np.flatnonzero((x[1:-1] < x[:-2]) & (x[1:-1] < x[2:])) + 1
    assert x[turns] == pytest.approx([-0.3, -0.5, -0.9], abs=0.05)
    assert not x[:25].any()
    assert not x[-150:].any()


@pytest.mark.parametrize("why", [{"traffic": True}, {"behind_m": 0.07}])
def test_it_stays_while_something_moves_or_if_there_is_no_room(settings, why):
    assert not pushing(settings, 15, **why).any()
