import numpy as np
import pytest

from copark_ros.sensing import view
from copark_ros.sensing.overlap import overruled

LEFT_LOOKING_BACK = 2 * view.COLUMNS + 1


def looks(settings, mirror, rear):
    """The rear camera sees a wall across the left mirror's ray, at `rear[0]` behind the axle."""
    cameras = view.camera_positions(settings.cameras)
    ranges, errors = np.full((4, view.COLUMNS), 7.0), np.full((4, view.COLUMNS), 0.05)
    ranges[1], errors[1] = ((-rear[0] - cameras[1, 0]) / view.COLUMN_COS[1]).clip(max=7), rear[1]
    ranges.flat[LEFT_LOOKING_BACK], errors.flat[LEFT_LOOKING_BACK] = cameras[2, 0] + mirror[0], mirror[1]
    x, y = cameras[:, :1] + ranges * view.COLUMN_COS, cameras[:, 1:2] + ranges * view.COLUMN_SIN
    return np.stack([x, y, errors, ranges < 7], -1).reshape(-1, 4), cameras


@pytest.mark.parametrize(
    ("mirror", "rear", "known", "expected"),
    [
        pytest.param((1.1, 0.3), (3, 0.05), [], True, id="seen past"),
        pytest.param((1.1, 0.05), (3, 0.05), [], False, id="the mirror is sure"),
        pytest.param((1.1, 0.3), (1.5, 0.9), [], False, id="the rear camera is unsure"),
        pytest.param((0.7, 0.3), (1.4, 0.03), [], True, id="seen a little farther on"),
        pytest.param((0.7, 0.3), (1.4, 0.03), [(-0.7, 1.1)], False, id="but remembered"),
        pytest.param((0.7, 0.3), (3, 0.03), [], False, id="beside the car, with nothing behind it"),
    ],
)
def test_only_a_surer_look_overrules_a_mirrors_guess(settings, mirror, rear, known, expected):
    found = overruled(*looks(settings, mirror, rear), np.reshape(known, (-1, 2)))
    assert np.flatnonzero(found).tolist() == [LEFT_LOOKING_BACK] * expected
