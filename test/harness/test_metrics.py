import numpy as np
import pytest

from copark_ros.harness import intervals, open_loop
from copark_ros.harness.metrics import closed_loop
from copark_ros.harness.score import Score


def test_closed_loop_metrics_are_those_worked_out_by_hand():
    """The runs score 100 - 5 - 2.5, 100 - 10 - 7.5, (100 - 20 - 25) / 2, and twice nothing."""
    runs = [("parked", 0.04, 0.3), ("parked", 0.08, 0.9), ("over_line", 0.16, 3.0), ("contact", 0, 0), ("missed", 1, 9)]
    found = closed_loop([Score(verdict, "", *errors, 1, 20.0, 0.1) for verdict, *errors in runs])
    figures = {title.split(",")[0]: text.split()[0] for title, text in found.items()}
    assert figures == {
        "PSR": "40.0%",
        "NSR": "40.0%",
        "PVR": "20.0%",
        "contact": "20.0%",
        "APE": "0.060",
        "AOE": "0.60",
        "APS": "40.5",
        "seconds": "20.0",
    }


def test_intervals_are_the_textbooks():
    assert intervals.rate(0, 10) == "0.0% (0.0% to 27.8%) of 10"  # 1.96 ** 2 / (10 + 1.96 ** 2)
    assert intervals.mean([1, 2, 3], 2) == "2.00 ± 2.48"  # 4.303 / sqrt(3)
    assert (intervals.mean([2], 1), intervals.mean([])) == ("2.0", "-")


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        pytest.param([4, 3 + 1j, 2, 3 - 1j], (3, 3, 3), id="moved: only the mean changes"),
        pytest.param([1j, -1, -1j, 1], (2**0.5, 0, 0), id="the same square, from its next corner"),
        pytest.param([5, 1j, -1, -1j], (1, 4, 2), id="one corner out by 4: each descriptor grows by 1"),
    ],
)
def test_open_loop_differences_from_a_square(other, expected):
    assert open_loop.differences(np.array([1, 1j, -1, -1j]), np.array(other)) == pytest.approx(expected)


def test_only_what_was_demonstrated_is_compared():
    """Half a metre ahead against half a metre back: the pairs are 1/30 to 30/30 m apart."""
    predicted, shown = np.array([[1, 0.5, 0], [1, 0.6, 1]]), np.array([[-1, 0.5, 0], [np.nan] * 3])
    found = open_loop.mean_differences([(predicted, shown, 0.2), (predicted, np.full((2, 3), np.nan), 0.2)])
    assert found == pytest.approx({"L2": 31 / 60, "Hausdorff": 31 / 60, "Fourier": 0})
