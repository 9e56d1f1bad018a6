import math

import numpy as np
import pytest

from copark_ros.core.geometry import relative
from copark_ros.planning.path import Path
from copark_ros.planning.reeds_shepp import curves


def shortest(start, goal, radius_m=1.0):
    return np.abs(curves(start, goal, radius_m)[0, :, 1]).sum()


def test_every_curve_ends_at_the_goal():
    rng = np.random.default_rng(0)
    for start, goal in rng.uniform(-1, 1, (300, 2, 3)) * (9, 9, 4):
        for curve in curves(start, goal, 3.0):
            assert relative(goal, Path(tuple(start)).then(curve).end) == pytest.approx((0, 0, 0), abs=1e-5)


@pytest.mark.parametrize(
    ("goal", "length"),
    [
        ((0, 0, 0), 0),
        ((-7, 0, 0), 7),
        ((1, 1, math.pi / 2), math.pi / 2),
        ((0, 0, math.pi), math.pi),
        ((0, 5, math.pi), math.pi + 3),
    ],
)
def test_lengths_that_can_be_worked_out(goal, length):
    assert shortest((0, 0, 0), goal) == pytest.approx(length, abs=1e-9)


def test_no_drive_is_shorter_than_the_shortest_curve():
    """A missing word would lose to a drive that happens to be of its kind."""
    rng = np.random.default_rng(1)
    for _ in range(3000):
        count = rng.integers(2, 6)
        lengths = rng.choice([-1, 1], count) * rng.choice([rng.uniform(0, 1.5), math.pi / 2, rng.uniform(0, 3)], count)
        drive = Path((0, 0, 0)).then(zip(rng.integers(-1, 2, count).astype(float), lengths, strict=True))
        assert shortest((0, 0, 0), drive.end) <= drive.length_m + 1e-7
        assert shortest(drive.end, (0, 0, 0)) == pytest.approx(shortest((0, 0, 0), drive.end), abs=1e-6)
