"""The arrays of the training environment: its scenes, and the state of its cars."""

from typing import NamedTuple

import numpy as np

from copark_ros.core import geometry
from copark_ros.core.geometry import HULL_RAYS, Array
from copark_ros.core.vehicle import surround_rig
from copark_ros.policy import cache_values as cv
from copark_ros.policy.interface import BODY_SIZE, MOTION_SIZE, TARGET_SIZE, body
from copark_ros.sensing import view
from copark_ros.sensing.view import COLUMNS
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.measure import into_frame
from copark_ros.sim.scene import Scene, edges_of
from copark_ros.training import upsets as up

DT_S, DELAY_SLOTS = 0.05, 8
POINTS = 4 * COLUMNS
f32 = np.float32

# Columns of `Batch.episode`.
(SCENE, TIME_S, LIMIT_S, FROM_START, TRIM, REQUEST, TICK, DELAY, POTENTIAL) = range(9)
(STEER_GAIN, PEDAL_GAIN, SLOPE, DOWNHILL, NOISE, NOISE_AT, ROLLED_M, HARSH_S, GAVE_WAY_S) = range(9, 18)
(TYRE_LAG_M, TYRE_RAD, TILT) = range(18, 21)
EPISODE_SIZE = TILT + 4
# Columns of `Batch.errors`: where a camera's noise starts, and a run of columns that is wrong by a factor or a phantom.
(FRESH_AT, FIRST, LENGTH, FACTOR, PHANTOM_M, ERROR_SIZE) = range(6)


class Scenes(NamedTuple):
    """Each scene in its goal's frame."""

    edges: Array
    of_car: Array  # for each edge
    first_edge: Array
    start: Array
    body: Array
    cameras: Array


class Batch(NamedTuple):
    state: Array
    episode: Array
    errors: Array
    steer_queue: Array
    brake_queue: Array
    upsets: Array  # the strength of each kind that has been used
    movers: Array
    cache: Array
    points: Array
    point_count: Array
    rays: Array
    target: Array
    motion: Array
    body: Array
    reward: Array
    ending: Array
    summary: (
        Array  # of an episode that just ended: from its start, seconds, gear changes, metres and radians off, scene
    )
    past_upsets: Array  # and its upsets and movers
    past_movers: Array


def pack(scenes: list[Scene]) -> Scenes:
    edges = [into_frame(each := scene.edges(), scene.goal, np.empty(each.shape, f32)) for scene in scenes]
    return Scenes(
        np.concatenate(edges),
        np.array(
            [each.kind == "car" for scene in scenes for each in scene.obstacles for _ in edges_of(*each.outline)], bool
        ),
        np.cumsum([0, *map(len, edges)]),
        np.array([geometry.relative(scene.goal, scene.start) for scene in scenes]),
        np.array([body(scene.vehicle) for scene in scenes]),
        np.array([view.camera_positions(surround_rig(scene.vehicle)) for scene in scenes]),
    )


def empty_batch(size: int) -> Batch:
    return Batch(
        state=np.zeros((size, dyn.STATE_SIZE)),
        episode=np.zeros((size, EPISODE_SIZE)),
        errors=np.zeros((size, 4, ERROR_SIZE), f32),
        steer_queue=np.zeros((size, DELAY_SLOTS)),
        brake_queue=np.zeros((size, DELAY_SLOTS)),
        upsets=np.zeros((size, len(up.KINDS))),
        movers=np.zeros((size, up.MOST_MOVERS, up.MOVER_SIZE)),
        cache=np.zeros((size, cv.SIZE)),
        points=np.zeros((size, 3, POINTS), f32),
        point_count=np.zeros(size, np.int64),
        rays=np.zeros((size, HULL_RAYS), f32),
        target=np.zeros((size, TARGET_SIZE), f32),
        motion=np.zeros((size, MOTION_SIZE), f32),
        body=np.zeros((size, BODY_SIZE), f32),
        reward=np.zeros(size, f32),
        ending=np.zeros(size, np.int64),
        summary=np.zeros((size, 6)),
        past_upsets=np.zeros((size, len(up.KINDS))),
        past_movers=np.zeros((size, up.MOST_MOVERS, up.MOVER_SIZE)),
    )
