"""Whether the cameras show something standing in the goal."""

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, outside_m, transform
from copark_ros.sensing.view import COLUMN_COS, COLUMN_SIN, COLUMNS

SURE_M = 0.25
RIM_M, RIM_POINTS = 0.02, 4
SMALL_THING = 0.3  # a few points may also be paint or a shadow, which a second look will show
NEAR_M, FAR_M, SURE_FROM_AFAR_M = 1.0, 2.5, 0.06  # otherwise a nearer look will tell
BODY_DEPTH_M = 0.7
CELL_M, BODY_CELLS = 0.25, 8
CORE_M, CORE_POINTS = 0.45, 5

_DIRECTIONS = np.column_stack([COLUMN_COS.ravel(), COLUMN_SIN.ravel()])


def _sees_into(columns: Array, cameras: Array, goal_from_base: Pose, hull: Hull) -> bool:
    eyes = np.repeat(cameras[:, :2], COLUMNS, axis=0)
    free = eyes + np.linspace(0, 0.9, 10)[:, None, None] * (columns[:, :2] - eyes)
    return (
        int(np.count_nonzero(outside_m(transform(goal_from_base, free.reshape(-1, 2)), hull) < -CORE_M)) >= CORE_POINTS
    )


def occupancy(columns: Array, cameras: Array, goal_from_base: Pose, hull: Hull, rough_m: float = 0.0) -> float:
    """How strongly one camera set says so, from 0 to 1. `columns` holds a `Cloud` row for each image column.

    What reaches no more than `rough_m` into the goal is passed over.
    """
    sure = columns[:, 3] < SURE_M
    surface, error_m = columns[sure, :2], columns[sure, 3]

    # A larger car hides the goal behind its own skin. Look a little way behind each surface: a neighbour's corner or
    # a pillar reaches into the goal at a few places, but a body in it does so along a whole side.
    behind = transform(goal_from_base, surface + BODY_DEPTH_M * _DIRECTIONS[sure])
    cells = np.unique(behind[outside_m(behind, hull) + error_m < 0] // CELL_M @ (1, 1000))
    # So does a thin wall beside it, but then the goal's inside can be seen past that.
    if len(cells) >= BODY_CELLS and not _sees_into(columns, cameras, goal_from_base, hull):
        return 1.0
    on_or_in = outside_m(transform(goal_from_base, surface), hull) + error_m < RIM_M - rough_m
    well_seen = error_m < np.interp(outside_m(surface, hull), (NEAR_M, FAR_M), (SURE_M, SURE_FROM_AFAR_M))
    return SMALL_THING if np.count_nonzero(on_or_in & well_seen) >= RIM_POINTS else 0.0
