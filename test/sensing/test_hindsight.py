import numpy as np
import pytest

from copark_ros.core.geometry import inverse, transform
from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.sensing import view
from copark_ros.sensing.hindsight import Hindsight

CAMERAS = view.camera_positions(surround_rig(SALOON))
SURE_M, WILD_M = 0.05, 2.0


class Drive:
    """Straight ahead over an empty lot, on which the front camera may report one thing."""

    def __init__(self, spot=(6.0, 0.3)):
        self.hindsight, self.time_s, self.x_m, self.spot = Hindsight(CAMERAS, SALOON.hull), 1.0, 0.0, spot

    def look(self, error_m=None, step_m=0.1, movers=()):
        """Whether the thing is dropped."""
        self.time_s, self.x_m = self.time_s + 0.1, self.x_m + step_m
        car, ranges, errors = (self.x_m, 0.0, 0.0), np.full((4, view.COLUMNS), 7.0), np.full((4, view.COLUMNS), 0.1)
        ahead, left = transform(inverse(car), self.spot) - CAMERAS[0, :2]
        column = np.abs(view.AZIMUTHS_RAD - np.arctan2(left, ahead)).argmin()
        if error_m:
            ranges[0, column], errors[0, column] = np.hypot(ahead, left), error_m
        x, y = CAMERAS[:, :1] + ranges * view.COLUMN_COS, CAMERAS[:, 1:2] + ranges * view.COLUMN_SIN
        columns = np.stack([x, y, errors, ranges < view.FAR_M], -1, dtype=np.float32).reshape(-1, 4)
        return self.hindsight.overruled(self.time_s, columns, car, movers)[column]

    def approached(self, step_m=0.1):
        for _ in range(16):
            self.look(step_m=step_m)
        return self


@pytest.mark.parametrize(("error_m", "dropped"), [(WILD_M, True), (SURE_M, False)])
def test_only_an_unsure_point_on_ground_just_seen_bare_is_dropped(error_m, dropped):
    assert Drive().approached().look(error_m) == dropped


@pytest.mark.parametrize(("spot", "step_m"), [((4.5, 0.3), 0.0), ((8.0, 0.3), 0.1)], ids=["one place", "afar"])
def test_ground_is_not_trusted_from(spot, step_m):
    assert not Drive(spot).approached(step_m).look(WILD_M, step_m=0)


@pytest.mark.parametrize("arrival", [{"error_m": SURE_M}, {"movers": [(4.8, 0.8, 0.0, -1.0)]}], ids=["seen", "tracked"])
def test_someone_who_steps_onto_trusted_ground_ends_the_trust(arrival):
    drive = Drive().approached()
    drive.look(step_m=0, **arrival)
    assert not drive.look(WILD_M, step_m=0)


@pytest.mark.parametrize("later_s", [21, -21])
def test_trust_runs_out_and_does_not_survive_a_clock_that_goes_back(later_s):
    drive = Drive().approached()
    drive.time_s += later_s
    assert not drive.look(WILD_M, step_m=0)


@pytest.mark.parametrize("seed", range(20))
def test_a_post_that_one_look_in_three_guesses_at_is_never_dropped(seed):
    rng = np.random.default_rng(seed)
    drive, step_m = Drive((rng.uniform(6, 6.5), rng.uniform(-1, 1))), rng.uniform(0.02, 0.12)
    assert not any(drive.look(None if (n + seed) % 3 else WILD_M, step_m) for n in range(round(2 / step_m)))
