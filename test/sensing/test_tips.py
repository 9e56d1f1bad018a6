import numpy as np
import pytest

from copark_ros.sensing import view
from copark_ros.sensing.tips import unseen_feet

HULL, LEFT_LOOKING_AHEAD = (1.4, 2.35, 0.95), 3 * view.COLUMNS - 4


@pytest.mark.parametrize(
    ("tip", "backers", "expected"),
    [
        pytest.param((3.5, 1.2, 0.3), 3, [(3.5, 1.08)], id="an unsure tip beside the corner"),
        pytest.param((3.5, 1.0, 0.3), 3, [(3.5, 0.98)], id="never inside the car"),
        pytest.param((3.5, 1.2, 0.3), 2, [], id="a lone guess"),
        pytest.param((3.5, 1.2, 0.3), 12, [(3.5, 1.08)], id="as wide as a cone"),
        pytest.param((3.5, 1.2, 0.3), 30, [], id="as wide as a car"),
        pytest.param((3.5, 1.2, 0.05), 3, [], id="a sure one"),
        pytest.param((2.6, 1.2, 0.3), 3, [], id="beside the door, where the mirror is near"),
    ],
)
def test_a_foot_is_assumed_only_under_an_unsure_tip(tip, backers, expected):
    columns = np.tile(np.float32([9, 9, 0, np.inf]), (4 * view.COLUMNS, 1))
    for n in range(backers + 1):
        columns[LEFT_LOOKING_AHEAD - n] = tip[0] - 0.02 * n, tip[1] + 0.03 * n, 0, 0.05 if n else tip[2]
    assert unseen_feet(columns, HULL)[:, :2] == pytest.approx(np.reshape(expected, (-1, 2)))
