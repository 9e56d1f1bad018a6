"""The Disturber's upsets, as they befall the episodes of a batch."""

import math

import numpy as np
from numba import njit

from copark_ros.core import geometry
from copark_ros.core.geometry import Array, Pose
from copark_ros.core.kernels import wide_kernel
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.measure import clearance, into_frame
from copark_ros.training import upsets as up
from copark_ros.training.batch import (
    DT_S,
    GAVE_WAY_S,
    SCENE,
    SLOPE,
    TIME_S,
    Batch,
    Scenes,
)

f32 = np.float32


@njit(fastmath=True)
def with_movers(b: Batch, n: int, edges: Array, pose: Pose, scratch: Array) -> Array:
    """The scene's edges and then its movers', in the car's frame."""
    count = len(into_frame(edges, pose, scratch))
    for m in range(up.MOST_MOVERS):
        if b.episode[n, TIME_S] < b.movers[n, m, up.ENDS_S]:
            up.outline(b.movers[n, m], pose, scratch[count : count + 4])
            count += 4
    return scratch[:count]


@wide_kernel
def disturb(b: Batch, scenes: Scenes, kinds: Array, sides: Array, strengths: Array) -> None:
    """An episode gets one disturbance of its sensors, one of its dynamics, and a few events some seconds apart."""
    for n in np.flatnonzero(kinds):
        kind, how, state, car, time_s = kinds[n], (sides[n], strengths[n]), b.state[n], b.body[n], b.episode[n, TIME_S]
        scene, sent = int(b.episode[n, SCENE]), int((b.movers[n, :, up.KIND] > 0).sum())
        own, hull = slice(scenes.first_edge[scene], scenes.first_edge[scene + 1]), (car[0], car[1], car[2])
        middle = geometry.compose((state[dyn.X], state[dyn.Y], state[dyn.YAW]), (car[0], 0.0, 0.0))
        if kind < up.FRICTION:
            done = not b.upsets[n, up.FIRST_SENSOR : up.FRICTION].any()
        elif kind < up.WALKER:
            holds = kind != up.FRICTION or up.value(kind, how[1]) > 2 * b.episode[n, SLOPE]
            done = holds and not b.upsets[n, up.FRICTION :].any()
        elif sent == up.MOST_MOVERS or (sent and time_s < b.movers[n, sent - 1, up.BEGAN_S] + up.APART_S):
            done = False
        elif kind == up.DOOR:
            done = up.open_door(
                b.movers[n, sent], scenes.edges[own], scenes.of_car[own], middle, state[dyn.SPEED], time_s, hull, *how
            )
        elif kind == up.CAR:
            done = up.send_car(b.movers[n, sent], scenes.edges[own], scenes.start[scene, 2], middle, time_s, hull, *how)
        else:
            done = up.send_person(
                b.movers[n, sent],
                scenes.edges[own],
                kind,
                middle,
                state[dyn.SPEED],
                time_s,
                hull,
                how[0],
                how[1],
                up.warning_s(state[dyn.SPEED], b.upsets[n]),
            )
        if done:
            b.upsets[n, kind] = how[1]


@njit(fastmath=True)
def mind_movers(b: Batch, n: int, edges: Array, car: Array, wanted: tuple[float, float]) -> bool:
    """Move them on by a tick. Returns whether the car has driven into one."""
    episode, state, hull, struck = b.episode[n], b.state[n], (car[0], car[1], car[2]), False
    pose, speeds = (state[dyn.X], state[dyn.Y], state[dyn.YAW]), (state[dyn.SPEED], wanted[1])
    for m in range(up.MOST_MOVERS):
        if episode[TIME_S] < b.movers[n, m, up.ENDS_S]:
            if up.move(b.movers[n, m], edges, pose, hull, math.tan(wanted[0]) / car[3], speeds, episode[TIME_S], DT_S):
                episode[GAVE_WAY_S] = episode[TIME_S]
            if abs(speeds[0]) > 0.01:
                outline = np.empty((4, 4), f32)
                up.outline(b.movers[n, m], pose, outline)
                struck |= clearance(outline, hull, 0.01) == 0
    return struck
