"""Planning among sensed obstacles, which have errors, for a car that must really drive the path."""

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose
from copark_ros.planning.footprint import MOST_DIP_M, SLACK_M, Field, gaps
from copark_ros.planning.joining import NEVER, walk
from copark_ros.planning.path import Path

LOCK_SHARE = 0.95  # the rest is the tracker's
# Each above the margin that the shield keeps from what that sensor sees.
CLEARANCES_M = {"lidar": (0.11, 0.09, 0.075), "camera": (0.19, 0.15, 0.12)}
SURE_M = 0.03


def usable_edges(outline: Array, bumps: Array, hull: Hull, start: Pose, goal: Pose) -> Array:
    """Rows of x0, y0, x1, y1 and thickness. `bumps` are points that have stopped the car.

    What was seen only from afar gets the benefit of the doubt, since it is seen again before the car is there.
    """
    doubt = np.maximum(outline[:, 5] - SURE_M, 0)
    edges = np.column_stack([outline[:, :4], outline[:, 4] - doubt])
    edges = edges[gaps(edges, goal, hull) > SURE_M + 2 * doubt]
    edges = np.concatenate([edges, np.column_stack([bumps, bumps, np.zeros(len(bumps))])])
    return edges[np.minimum(gaps(edges, start, hull), gaps(edges, goal, hull)) > 3 * SLACK_M]


def free_travel(field: Field, path: Path) -> float | None:
    """None if all of it is clear. It allows for the dips of the sweep that accepted the path."""
    field = field._replace(edges=np.maximum(field.edges - (0, 0, 0, 0, MOST_DIP_M / 2), (*[-np.inf] * 4, 1e-3)))
    free_m, cost = walk(field, path.start, np.reshape(path.arcs, (-1, 2)))
    return None if cost < NEVER else free_m
