import numpy as np
import pytest

from copark_ros.calibration.fitting import Unknown, fit

UNKNOWNS = [Unknown("slope", 1.0, 1.0, 0.05, "vary it"), Unknown("height", 0.0, 1.0, 0.05)]
BLOCKS = np.arange(2000) // 100


def line(x, y):
    return fit(lambda slope, height: slope * x + height - y, UNKNOWNS, 0.05, BLOCKS)


@pytest.mark.parametrize("seed", range(5))
def test_a_line_is_found_through_noise_outliers_and_gaps(seed):
    rng = np.random.default_rng(seed)
    x, slope, height = rng.uniform(-1, 1, 2000), *rng.uniform(-0.5, 0.5, 2)
    y = slope * x + height + rng.normal(0, 0.05, 2000)
    y[::50], y[7::13] = 3, np.nan
    result = line(x, y)
    assert result.values == pytest.approx({"slope": slope, "height": height}, abs=0.01)
    assert (result.helps, result.lacking) == (True, ())


def test_what_never_varied_stays_as_it_was_and_is_named():
    result = line(np.zeros(2000), np.random.default_rng(0).normal(0.3, 0.05, 2000))
    assert result.values == pytest.approx({"slope": 1.0, "height": 0.3}, abs=0.01)
    assert [each.name for each in result.lacking] == ["slope"]


def test_two_unknowns_that_cannot_be_told_apart_are_both_left():
    assert line(np.ones(2000), np.random.default_rng(0).normal(1.5, 0.05, 2000)).found == set()


def test_values_that_are_right_already_are_not_worth_changing():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 2000)
    assert not line(x, x + rng.normal(0, 0.05, 2000)).helps


@pytest.mark.parametrize(("height", "found"), [(0.1, {"slope"}), (0.3, set())])
def test_nothing_is_believed_of_a_fit_that_needs_an_impossible_value(height, found):
    x, unknowns = np.random.default_rng(0).uniform(-1, 1, 2000), [UNKNOWNS[0], Unknown("height", 0.0, 1.0, most=0.2)]
    assert fit(lambda a, b: a * x + b - (0.5 * x + height), unknowns, 0.05, BLOCKS).found == found
