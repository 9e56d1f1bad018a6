import numpy as np
import pytest

from copark_ros.core.geometry import rectangle, relative
from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.sensing import view
from copark_ros.sensing.occupied import occupancy
from copark_ros.sim.measure import cast
from copark_ros.sim.scene import edges_of

AHEAD, BESIDE = (7, 0, 0), (0, -3, 0)


def columns(boxes):
    edges, rows = np.concatenate([edges_of(box, closed=True) for box in boxes]), []
    for (x, y, _), cos, sin in zip(
        view.camera_positions(surround_rig(SALOON)), view.COLUMN_COS, view.COLUMN_SIN, strict=True
    ):
        ranges = np.empty(view.COLUMNS, np.float32)
        cast(edges, x, y, cos, sin, 7.0, ranges)
        rows.append(
            np.column_stack([x + ranges * cos, y + ranges * sin, 0 * cos, np.where(ranges < 6.5, 0.05, np.inf)])
        )
    return np.concatenate(rows)


@pytest.mark.parametrize(
    ("goal", "boxes", "occupied"),
    [
        (AHEAD, [rectangle(AHEAD, (1.4, 2.2, 0.9))], True),
        (AHEAD, [rectangle(AHEAD, (1.4, 2.7, 1.1))], True),  # a van
        (BESIDE, [rectangle(BESIDE, (1.4, 2.7, 1.2))], True),
        (BESIDE, [rectangle(BESIDE, (1.4, 0.15, 0.15))], True),  # a cone
        (AHEAD, [rectangle((7, y, 0), (1.4, 2.3, 0.9)) for y in (-2.1, 2.1)], False),
        ((-1, -2.6, -1.57), [rectangle((0.1, -2.6, -1.57), (1.4, 2.3, 0.02))], False),  # a thin wall
        (
            BESIDE,
            [rectangle(BESIDE, (x, 2.3, 0.9)) for x in (-3.7, 6.5)] + [rectangle((0, -4.3, 0), (0, 9, 0.1))],
            False,
        ),
    ],
)
def test_what_stands_in_the_goal_is_told_from_its_neighbours(goal, boxes, occupied):
    assert (
        occupancy(columns(boxes), view.camera_positions(surround_rig(SALOON)), relative(goal, (0, 0, 0)), SALOON.hull)
        > 0
    ) == occupied


@pytest.mark.parametrize(
    ("away_m", "error_m", "occupied"),
    [(1, 0.2, True), (2, 0.2, False), (2, 0.12, True), (3.5, 0.12, False), (3.5, 0.04, True)],
)
def test_a_doubtful_small_thing_waits_for_a_nearer_look(away_m, error_m, occupied):
    goal = (0, -1.25 - away_m, 0)
    seen = columns([rectangle(goal, (1.9, 0.3, 0.3))])
    seen[np.isfinite(seen[:, 3]), 3] = error_m
    found = occupancy(seen, view.camera_positions(surround_rig(SALOON)), relative(goal, (0, 0, 0)), SALOON.hull)
    assert (found > 0) == occupied
