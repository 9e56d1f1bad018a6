import math

import pytest

from copark_ros.training.rewards import CONTACT, LAYERED, OUTCOME, PARKED, RUNNING, USUAL, Step, reward

QUIET = Step(RUNNING, 30.0, 0.3, 0.2, 0.3, 0.0, 0.0, True, 1.0, 1.0, (0.0, 0.0), 0.0)


@pytest.mark.parametrize(
    ("changes", "points"),
    [
        ({}, 0),
        ({"ending": PARKED}, 1000 + 20 * 50),
        ({"ending": PARKED, "time_s": 60.0}, 1000),
        ({"ending": PARKED, "heading_rad": -0.1}, 0),
        ({"room_m": 0.2}, -10),
        ({"ending": CONTACT, "room_m": 0.05}, -5062.5),
        ({"reversing_mps2": (-1.0, 2.0)}, -0.2),
        ({"rolled_m": 0.11}, -200),
    ],
)
def test_the_outcome_reward_is_as_worked_out_by_hand(changes, points):
    assert 1000 * reward(QUIET._replace(**changes), OUTCOME) == pytest.approx(points)


@pytest.mark.parametrize(
    ("changes", "more"),
    [
        ({}, 0),
        ({"entered": 0.5}, 0.1),
        ({"moved_m": 0.3, "room_m": 0.5}, -0.006 / math.e),
        ({"harsh_s": 0.2}, -0.001),
        ({"lateral_m": -9.0}, -0.0006),
    ],
)
def test_the_layers_are_as_worked_out_by_hand(changes, more):
    step = QUIET._replace(**changes)
    assert reward(step, USUAL._replace(form=LAYERED)) - reward(step, USUAL) == pytest.approx(more, abs=1e-7)
