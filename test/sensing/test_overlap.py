import numpy as np
import pytest

from copark_ros.sensing import view
from copark_ros.sensing.overlap import Overlap

LEFT_LOOKING_BACK = 2 * view.COLUMNS + 1


def columns(cameras, wall_m, guess=(5.0, 0.05), post=False):
    """A wall that far behind the axle; the left mirror's distance behind it, and error; a post off the left corner."""
    ranges, errors = np.full((4, view.COLUMNS), 7.0), np.full((4, view.COLUMNS), 0.03)
    ranges[1] = ((-wall_m - cameras[1, 0]) / view.COLUMN_COS[1]).clip(max=7)
    if post:
        ranges[1, np.abs(np.arctan2(view.COLUMN_SIN[1], -view.COLUMN_COS[1]) - 1.15).argmin()] = 1.1
    ranges.flat[LEFT_LOOKING_BACK], errors.flat[LEFT_LOOKING_BACK] = cameras[2, 0] + guess[0], guess[1]
    x, y = cameras[:, :1] + ranges * view.COLUMN_COS, cameras[:, 1:2] + ranges * view.COLUMN_SIN
    return np.stack([x, y, errors, ranges < 6.5], -1).reshape(-1, 4)


@pytest.mark.parametrize(
    ("backed_m", "wall_m", "error_m", "post", "expected"),
    [
        pytest.param(0.65, 1.4, 0.3, False, True, id="bare ground, with the wall behind it"),
        pytest.param(0.0, 1.4, 0.3, False, False, id="ground that the rear camera never saw"),
        pytest.param(0.65, 1.4, 0.3, True, False, id="a post that it saw"),
        pytest.param(0.65, 1.4, 0.05, False, False, id="the mirror is sure"),
        pytest.param(0.65, 3.0, 0.3, False, False, id="nothing behind it"),
    ],
)
def test_a_mirrors_guess_is_dropped_only_on_bare_ground(settings, backed_m, wall_m, error_m, post, expected):
    overlap = Overlap(cameras := view.camera_positions(settings.cameras))
    overlap.overruled(columns(cameras, wall_m + backed_m, post=post), (backed_m, 0, 0))
    for _ in range(50):  # standing does not push that look out
        found = overlap.overruled(columns(cameras, wall_m, (0.7, error_m)), (0, 0, 0))
    assert np.flatnonzero(found).tolist() == [LEFT_LOOKING_BACK] * expected
