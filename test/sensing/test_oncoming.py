import numpy as np
import pytest

from copark_ros.control.shield import Shield
from copark_ros.core.geometry import rectangle
from copark_ros.core.messages import SECOND, Motion
from copark_ros.core.vehicle import SALOON
from copark_ros.sensing.oncoming import Oncoming
from copark_ros.sim.scene import edges_of
from support.sight import CAMERAS, columns


def guessed(x, car, rng):
    """A person at `x` on the car's line, whom vision places well and doubts by a metre or two."""
    seen = columns(edges_of(rectangle((x, 0.2, 0), (0, 0.2, 0.25)), True), car, rng)
    seen[:, 3] += rng.uniform(0.8, 2.3, len(seen))
    return seen


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("ground_mps", "found"), [(-1.5, True), (-0.8, True), (0.0, False), (1.0, False)])
def test_guesses_count_only_if_they_head_for_the_car(seed, ground_mps, found):
    """At 1 m/s they travel with the lens."""
    rng, oncoming = np.random.default_rng(seed), Oncoming(CAMERAS, SALOON.hull)
    for time_s in np.arange(11) / 10:
        oncoming.look(time_s, guessed(7 + ground_mps * (time_s - 1), (time_s, 0, 0), rng), (time_s, 0, 0))
    assert oncoming.now(1.0, (1, 0, 0)) == [pytest.approx((5.9, 0.2, ground_mps, 0), abs=0.35)] * found


def test_the_car_crawls_and_then_pauses_for_one_who_is_only_guessed_at(settings):
    rng, shield, speeds_mps = np.random.default_rng(0), Shield(settings), {}
    for time_s in np.arange(28) / 10:
        gap_m = 5 - 1.5 * time_s
        shield.oncoming.look(time_s, guessed(3.95 + gap_m, (0, 0, 0), rng), (0, 0, 0))
        speeds_mps[gap_m] = shield.limit(round(time_s * SECOND), 0.0, 1.2, Motion(0)).speed_mps
    assert speeds_mps[5] == 1.2
    assert {mps for gap_m, mps in speeds_mps.items() if 2.2 < gap_m < 3} == {0.3}
    assert {mps for gap_m, mps in speeds_mps.items() if gap_m < 1.3} == {0}
