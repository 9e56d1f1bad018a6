"""What the Disturber may do to a car in training, and when. Each event has preconditions that keep it plausible."""

import math

import numpy as np
from numba import njit
from numba.extending import register_jitable

from copark_ros.control.giving_way import must_give_way
from copark_ros.core import kernels  # noqa: F401  (it lets Numba call the geometry)
from copark_ros.core.geometry import Array, Hull, Pose, along_arc, compose, relative
from copark_ros.core.vehicle import SALOON
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.movers import CATCH_UP_MPS, stepped
from copark_ros.sim.templates import DARTING_MPS, DOOR_GAP_M, DOOR_M, DRIVING_MPS, PERSON_M, WALKING_MPS, door_pose
from copark_ros.vehicle.actuation import GRAVITY_MPS2

for _plain in (must_give_way, stepped, door_pose):
    register_jitable(fastmath=True, error_model="numpy")(_plain)

# As `Disturbances` names them, each with its usual value and its physical bound.
SENSOR = {"blur": (0.0, 0.6), "gamma": (1.0, 0.4), "dirt": (0.0, 0.35), "rain": (0.0, 0.2), "flicker": (0.0, 1.0)}
DYNAMICS = {"friction": (0.9, 0.1), "steer_gain": (1.0, 0.8), "brake_delay_s": (0.0, 0.25)}
KINDS = ("none", *SENSOR, *DYNAMICS, "walker", "darter", "door", "car")
FIRST_SENSOR, FRICTION, STEER_GAIN, BRAKE_DELAY, WALKER, DARTER, DOOR, CAR = 1, *range(1 + len(SENSOR), len(KINDS))
BOUNDS = np.array([(0.0, 0.0), *SENSOR.values(), *DYNAMICS.values()])

# Columns of a mover. It sets off from X0, Y0 at BEGAN_S, along YAW0; a door has its hinge there, and swings to HAND.
(KIND, BEGAN_S, ENDS_S, X0, Y0, YAW0, SPEED, HAND, X, Y, YAW, WAY, SEEN_S, MOVER_SIZE) = range(14)
MOST_MOVERS, APART_S, TRIES = 2, 5.0, 6
SIZES_M = np.array([PERSON_M, PERSON_M, DOOR_M, (SALOON.length_m, SALOON.width_m)])
CORNERS = (-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)
SIGHT_M, NOTICED_S = 6.5, 0.4  # as the stack's tracker manages
DOOR_BELOW_MPS, DOOR_S = 3 / 3.6, 4.9
DART_ROOM_M, PASSING_ROOM_M = 2.5, 0.3
CAREFUL_MPS, BRAKE_LAG_S, BRAKING_MPS2 = 0.9, 0.25, 1.5


@njit(fastmath=True)
def value(kind: int, strength: float) -> float:
    return BOUNDS[kind, 0] + strength * (BOUNDS[kind, 1] - BOUNDS[kind, 0])


@njit(fastmath=True, error_model="numpy")
def _first_hit(edges: Array, ray: Pose, limit_m: float) -> tuple[float, int]:
    """The distance along the ray, and the edge that it meets, or -1."""
    cos, sin, which = math.cos(ray[2]), math.sin(ray[2]), -1
    for i in range(len(edges)):
        ax, ay, bx, by = edges[i, 0] - ray[0], edges[i, 1] - ray[1], edges[i, 2] - ray[0], edges[i, 3] - ray[1]
        a_left, b_left = cos * ay - sin * ax, cos * by - sin * bx
        distance = (ax * by - ay * bx) / (b_left - a_left) if a_left * b_left < 0 else 0.0
        if 0 < distance < limit_m:
            limit_m, which = distance, i
    return limit_m, which


@njit(fastmath=True)
def _in_sight(edges: Array, middle: Pose, x: float, y: float) -> bool:
    ray = middle[0], middle[1], math.atan2(y - middle[1], x - middle[0])
    return _first_hit(edges, ray, math.hypot(x - middle[0], y - middle[1]))[1] < 0


@njit(fastmath=True)
def _gap_m(middle: Pose, hull: Hull, place: Pose) -> float:
    along, across, _ = relative(middle, place)
    return math.hypot(max(0.0, abs(along) - hull[1]), max(0.0, abs(across) - hull[2]))


@njit(fastmath=True)
def _launch(mover: Array, kind: int, time_s: float, life_s: float, start: Pose, speed_mps: float, hand: float) -> bool:
    mover[:] = 0
    mover[KIND], mover[BEGAN_S], mover[ENDS_S], mover[SPEED], mover[HAND] = (
        kind,
        time_s,
        time_s + life_s,
        speed_mps,
        hand,
    )
    mover[X0], mover[Y0], mover[YAW0] = start
    mover[X], mover[Y], mover[YAW] = door_pose(start, hand, 0.0) if kind == DOOR else start
    return True


@njit(fastmath=True)
def open_door(
    mover: Array,
    edges: Array,
    of_car: Array,
    middle: Pose,
    speed_mps: float,
    time_s: float,
    hull: Hull,
    side: float,
    strength: float,
) -> bool:
    """Only a parked car's, a little way off to the side, while this one reverses slowly. The stronger, the nearer."""
    beside = compose(middle, (-hull[1] - 1.5 + 1.2 * strength, side * hull[2], side * math.pi / 2))
    gap_m, i = _first_hit(edges, beside, DOOR_GAP_M[1])
    if not (-DOOR_BELOW_MPS < speed_mps < 0 and i >= 0 and gap_m > DOOR_GAP_M[0] and of_car[i]):
        return False
    dx, dy = edges[i, 2] - edges[i, 0], edges[i, 3] - edges[i, 1]
    x, y, _ = along_arc(beside, 0.0, gap_m)
    hinge = x, y, math.atan2(dy, dx) * 1.0
    hand = math.copysign(1.0, relative(hinge, beside)[1])
    return math.hypot(dx, dy) > 3 and _launch(mover, DOOR, time_s, DOOR_S, hinge, 0.0, hand)


@njit(fastmath=True)
def warning_s(speed_mps: float, strengths: Array) -> float:
    """What a careful driver needs to notice someone and stop. With any less, it could learn only to crawl."""
    braking_mps2 = min(BRAKING_MPS2, GRAVITY_MPS2 * value(FRICTION, strengths[FRICTION]))
    late_s = NOTICED_S + BRAKE_LAG_S + value(BRAKE_DELAY, strengths[BRAKE_DELAY])
    return late_s + min(CAREFUL_MPS, abs(speed_mps)) / braking_mps2


@njit(fastmath=True)
def send_person(
    mover: Array,
    edges: Array,
    kind: int,
    middle: Pose,
    speed_mps: float,
    time_s: float,
    hull: Hull,
    side: float,
    strength: float,
    warned_s: float,
) -> bool:
    """Along a clear line across the car's way: from out of sight, or darting from behind something."""
    low, high = DARTING_MPS if kind == DARTER else WALKING_MPS
    pace_mps = low + strength * (high - low)
    for _ in range(TRIES):
        reach_m = np.random.uniform(3.0, 6.0) if kind == DARTER else SIGHT_M + hull[1]
        ahead_m = math.copysign(hull[1], speed_mps) + speed_mps * min(4.0, reach_m / pace_mps)
        back = compose(middle, (ahead_m, 0.0, side * np.random.uniform(0.2, math.pi - 0.2)))
        start, shown_m = compose(back, (reach_m, 0.0, math.pi)), hull[2] + pace_mps * warned_s
        clear_m, _ = _first_hit(edges, start, reach_m + SIGHT_M)
        if kind == DARTER:
            x, y, _ = along_arc(back, 0.0, shown_m)
            emerges = shown_m < reach_m and _in_sight(edges, middle, x, y)
            fitting = (
                emerges
                and _gap_m(middle, hull, start) > DART_ROOM_M
                and not _in_sight(edges, middle, start[0], start[1])
            )
        else:
            fitting = _gap_m(middle, hull, start) > SIGHT_M
        if fitting and clear_m > reach_m + 1:
            return _launch(mover, kind, time_s, (clear_m - 0.4) / pace_mps, start, pace_mps, 0.0)
    return False


@njit(fastmath=True)
def send_car(
    mover: Array, edges: Array, aisle_rad: float, middle: Pose, time_s: float, hull: Hull, side: float, strength: float
) -> bool:
    """Down the aisle, on a line that is clear now, of this car too."""
    size, pace_mps = SIZES_M[CAR - WALKER], DRIVING_MPS[0] + strength * (DRIVING_MPS[1] - DRIVING_MPS[0])
    turn, reach_m = middle[2] - aisle_rad, SIGHT_M + hull[1] + size[0] / 2
    least_m = abs(math.sin(turn)) * hull[1] + abs(math.cos(turn)) * hull[2] + size[1] / 2 + PASSING_ROOM_M
    past = compose(
        (middle[0], middle[1], aisle_rad), (0.0, side * (least_m + np.random.random()), math.pi * np.random.randint(2))
    )
    if clearance_at(edges, past, (0.0, reach_m + size[0] / 2, size[1] / 2), 0.1) < 0.1 or not _in_sight(
        edges, middle, past[0], past[1]
    ):
        return False
    return _launch(mover, CAR, time_s, 2 * reach_m / pace_mps, along_arc(past, 0.0, -reach_m), pace_mps, 0.0)


@njit(fastmath=True)
def outline(mover: Array, car: Pose, edges: Array) -> None:
    """Its four edges, in the car's frame."""
    pose, (length, width) = relative(car, (mover[X], mover[Y], mover[YAW])), SIZES_M[int(mover[KIND]) - WALKER]
    for k, (along, across) in enumerate(CORNERS):
        edges[k, 0], edges[k, 1], _ = compose(pose, (along * length, across * width, 0.0))
        edges[k - 1, 2], edges[k - 1, 3] = edges[k, 0], edges[k, 1]


@njit(fastmath=True)
def move(
    mover: Array,
    edges: Array,
    car: Pose,
    hull: Hull,
    bend: float,
    speeds_mps: tuple[float, float],
    time_s: float,
    dt_s: float,
) -> bool:
    """Returns whether the car, at its present or its wanted speed, must give way to it."""
    start, before = (mover[X0], mover[Y0], mover[YAW0]), (mover[X], mover[Y], mover[YAW])
    since_s, middle, size = (
        time_s - mover[BEGAN_S],
        compose(car, (hull[0], 0.0, 0.0)),
        SIZES_M[int(mover[KIND]) - WALKER],
    )
    if mover[KIND] == DOOR:
        pose = door_pose(start, mover[HAND], since_s)
    else:
        aim, stride_m = along_arc(start, 0.0, mover[SPEED] * since_s), (mover[SPEED] + CATCH_UP_MPS) * dt_s
        pose, mover[WAY] = stepped(
            before, aim, stride_m, math.hypot(size[0], size[1]), middle, hull, speeds_mps[0] == 0, mover[WAY]
        )
    mover[X], mover[Y], mover[YAW] = pose
    if mover[SEEN_S] > 0 or mover[KIND] != DARTER or _in_sight(edges, middle, pose[0], pose[1]):
        mover[SEEN_S] += dt_s
    if mover[SEEN_S] < NOTICED_S or pose == before:
        return False
    for along, across in CORNERS:
        corner = along * size[0], across * size[1], 0.0
        now, then = relative(car, compose(pose, corner)), relative(car, compose(before, corner))
        thing = now[0], now[1], (now[0] - then[0]) / dt_s, (now[1] - then[1]) / dt_s
        if must_give_way(thing, hull, bend, speeds_mps[0]) or must_give_way(thing, hull, bend, speeds_mps[1]):
            return True
    return False
