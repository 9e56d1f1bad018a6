import numpy as np
import pytest

from copark_ros.planning.path import Path
from copark_ros.policy import waypoints

ORIGIN, BEGIN, LOCK = (0.0, 0.0, 0.0), waypoints.begin_step(1, 0.5, 0.3), 0.25


def test_a_drive_becomes_strides_that_end_at_each_gear_change():
    drive = Path(ORIGIN, ((0.125, 1.0), (0.0, -0.02), (0.125, 0.5), (-0.25, -0.3))).poses(0.01)
    steps, tokens = waypoints.tokenised(drive, True, BEGIN, LOCK, 6)
    expected = [(1, 0.6, 0.5), (1, 0.6, 0.5), (1, 0.3, 0.5), (-1, 0.3, -1), (0, 0, 0), (np.nan,) * 3]
    assert tokens == pytest.approx(np.array(expected), abs=1e-3, nan_ok=True)
    assert (steps[0], steps[4, :3]) == (pytest.approx(BEGIN), pytest.approx(drive[-1], abs=1e-6))
    assert np.isfinite(waypoints.tokenised(drive, False, BEGIN, LOCK, 6)[1][:, 0]).sum() == 3


@pytest.mark.parametrize("seed", range(20))
def test_tokens_drive_to_where_their_drive_ended(seed):
    rng = np.random.default_rng(seed)
    legs = [(rng.uniform(-LOCK, LOCK), way * rng.uniform(0.1, 4)) for way in rng.choice([-1, 1]) * np.array([1, -1, 1])]
    steps, tokens = waypoints.tokenised(Path(ORIGIN, tuple(legs)).poses(), True, BEGIN, LOCK, 30)
    told = []

    def decode(so_far):
        told.append(so_far[0, -1])
        way, *sizes = tokens[so_far.shape[1] - 1]
        return np.array([[way == -1, way == 0, way == 1, *sizes, *sizes]])

    path = waypoints.as_path(ORIGIN, waypoints.unrolled(decode, np.array([BEGIN]), [LOCK], 30)[0], LOCK)
    assert (path.gear_changes, path.end) == (2, pytest.approx(Path(ORIGIN, tuple(legs)).end, abs=0.1))
    assert np.array(told) == pytest.approx(steps[: len(told)], abs=0.1)


def test_the_first_token_is_never_the_end():
    tokens = waypoints.unrolled(lambda _: np.array([[1, 9, 0, 0.1, 0.2, 0.3, 0.4]]), np.array([BEGIN]), [LOCK], 3)
    assert tokens[0] == pytest.approx(np.array([(-1, 0.1, 0.2), (0, 0, 0), (0, 0, 0)]))
