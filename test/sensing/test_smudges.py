import numpy as np
import pytest

from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.sensing import view
from copark_ros.sensing.mosaic import Mosaic
from copark_ros.sensing.smudges import Smudges

SHAPE, MUD = (4 * view.ROWS, view.COLUMNS, 3), np.s_[30:45, 50:70]


def seen(rng, muddy=True, grain=10):
    pixels = rng.normal(100, grain, SHAPE).astype(np.uint8)
    pixels[MUD] = 30 if muddy else pixels[MUD]
    return pixels


@pytest.mark.parametrize("clean_looks", [0, 20])
def test_old_and_fresh_mud_is_found_and_nothing_else(clean_looks):
    smudges, rng = Smudges(), np.random.default_rng(0)
    for n in range(10 + 20 * clean_looks):
        mask = smudges.look(seen(rng, n >= clean_looks), (0.15 * n, 0, 0))
    assert mask[MUD].all()
    assert mask.sum() == 17 * 22


@pytest.mark.parametrize(("step_m", "grain"), [(0, 10), (0.15, 0)], ids=["standing", "featureless ground"])
def test_nothing_is_taken_for_mud_unless_the_rest_changes_on_the_move(step_m, grain):
    smudges, rng = Smudges(), np.random.default_rng(0)
    assert not any(smudges.look(seen(rng, grain=grain), (step_m * n, 0, 0)).any() for n in range(10))


def test_mud_leaves_no_stripe_on_the_mosaic():
    cameras, rng = view.camera_positions(surround_rig(SALOON)), np.random.default_rng(0)
    mosaic, x, y = Mosaic(cameras, SALOON.hull), 7 * view.COLUMN_COS, 7 * view.COLUMN_SIN
    columns = np.stack([cameras[:, :1] + x, cameras[:, 1:2] + y, 0 * x, 0 * x], -1).reshape(-1, 4)
    for n in range(30):
        mosaic.add(seen(rng), columns, [(0.15 * n, 0, 0)] * 4)
    patch = mosaic.around((7, 0, 0), 41, 21)
    across = (patch[..., 0] / patch[..., 3]).mean(axis=1)
    assert np.ptp(across) < 0.1
