import numpy as np
import pytest

from copark_ros.core.geometry import compose
from copark_ros.core.places import Place
from copark_ros.sensing.rows import Corners, along_its_lines, rows


def car_park(seed, stagger_m):
    """Five bays, each pointing either way, with the middle one 0.3 m short of its entrance."""
    rng = np.random.default_rng(seed)
    origin = (*rng.uniform(-20, 20, 2), rng.uniform(-3, 3))

    def spot(x, y):
        return complex(*compose(origin, (x, y, 0))[:2])

    def bay(n, short_m=0.0):
        pose = compose(origin, (n * stagger_m + 2.5 + short_m / 2, 2.6 * n, np.pi * rng.integers(2)))
        return Place(*pose, 2.5 - short_m / 2, 1.3, False, True)

    bays = [bay(n, 0.3 * (n == 2)) for n in range(5)]
    return bays, spot, np.array([spot(n * stagger_m - 3, 2.6 * n) for n in range(5)])


@pytest.mark.parametrize("stagger_m", [0, 1.5, -2.6])
@pytest.mark.parametrize("seed", range(5))
def test_a_row_corrects_the_one_bay_that_is_out_of_line(seed, stagger_m):
    bays, spot, trail = car_park(seed, stagger_m)
    ((row, members, (wrong,)),) = rows(bays, Corners(), trail)
    assert members[wrong] == bays[2]
    assert complex(*row.bay(wrong).pose[:2]) == pytest.approx(spot(2 * stagger_m + 2.5, 5.2), abs=0.01)
    assert row.bay(wrong).hull == pytest.approx((0, 2.5, 1.3), abs=0.01)


def test_a_bay_whose_own_corners_were_seen_stays_as_it_is():
    (bays, spot, trail), corners = car_park(0, 0), Corners()
    for y in [3.9, 6.5] * 4:
        corners.add(spot(0.3, y), 1.0)
    assert [wrong for _, _, wrong in rows(bays, corners, trail)] == [[]]


def test_bays_across_the_aisle_are_another_row():
    near, far = ([Place(x, 2.6 * n, 0, 2.5, 1.3, False, True) for n in range(3)] for x in (5.5, -5.5))
    assert [[*members.values()] for _, members, _ in rows(near + far, Corners(), np.array([0j]))] == [near, far]


@pytest.mark.parametrize(
    ("ends_m", "span_m"),
    [((0, 0), (-3.0, 2.2)), ((0, 2.5), (-2.8, 2.4)), ((2.5, 0.4), (-2.4, 2.8)), ((2, 2), (-2.4, 2.4))],
)
def test_a_row_does_not_move_an_end_whose_line_is_seen(ends_m, span_m):
    own, by_row = Place(0, 0, 0, 2.4, 1.3, False, True), Place(-0.4, 0.2, 0, 2.6, 1.3, False, True)
    bay = along_its_lines(own, ends_m, by_row)
    assert (bay.x_m - bay.half_length_m, bay.x_m + bay.half_length_m, bay.y_m) == pytest.approx((*span_m, 0))
