"""A batch of cars for PPO: the simulator's dynamics, the writer's pedal law and the shield, on noisy rays.

One step holds a decision for DECISION_S of motion. Braking, shifting and turning the wheel before the car moves belong
to that step, as they do in the policy node.
"""

import math

import numpy as np
from numba import njit
from numba.extending import register_jitable

from copark_ros.control import approach, sweep
from copark_ros.control.shield import CLEAR_NS
from copark_ros.core import geometry
from copark_ros.core.geometry import Array, Pose
from copark_ros.core.kernels import wide_kernel
from copark_ros.core.messages import SECOND
from copark_ros.core.vehicle import DRIVE, PARK, REVERSE
from copark_ros.policy import cache_values as cv
from copark_ros.policy.interface import DECISION_S
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.measure import clearance, into_frame
from copark_ros.training import mishaps
from copark_ros.training import upsets as up
from copark_ros.training.batch import (
    DELAY,
    DELAY_SLOTS,
    DOWNHILL,
    DT_S,
    FROM_START,
    GAVE_WAY_S,
    HARSH_S,
    LIMIT_S,
    NOISE,
    NOISE_AT,
    PEDAL_GAIN,
    POINTS,
    POTENTIAL,
    REQUEST,
    ROLLED_M,
    SCENE,
    SLOPE,
    STEER_GAIN,
    TICK,
    TILT,
    TIME_S,
    TRIM,
    TYRE_LAG_M,
    TYRE_RAD,
    Batch,
    Scenes,
    empty_batch,
)
from copark_ros.training.noisy_sight import NOISE_SAMPLES, noise_table, sense
from copark_ros.training.rewards import CONTACT, LAYERED, PARKED, RISK_M, RUNNING, TIMEOUT, USUAL, Stakes, Step, reward
from copark_ros.vehicle import actuation

for _plain in (
    cv.refresh,
    actuation.trailing,
    *(approach.lined_up, approach.arrival_speed, approach.damping, actuation.interlock, actuation.press),
):
    register_jitable(fastmath=True, error_model="numpy")(_plain)

MAX_STEP_S = 6.0
CLEAR_S = CLEAR_NS / SECOND
STEEP_RAD = math.radians(2)
BRISK_LOCKS_A_SECOND, JERKY_MPS3 = 150 / dyn.WHEEL_LOCK_DEG, 0.3 * actuation.GRAVITY_MPS2
PEDALS = actuation.Pedals()
f32 = np.float32


@njit(fastmath=True)
def _potential(pose: Pose) -> float:
    return -0.5 * math.log(0.3 + math.hypot(0.7 * pose[0], 1.3 * pose[1]) + 2.5 * abs(geometry.wrap(pose[2])))


@njit(fastmath=True)
def _inside(pose: Pose, car: Array) -> float:
    """Roughly, the share of the car that is in the slot."""
    return max(0.0, 1 - abs(pose[0]) / (2 * car[1])) * max(0.0, 1 - abs(pose[1]) / (2 * car[2]))


@wide_kernel
def wander(edges: Array, pose: Pose, car: Array, legs: int, margin_m: float, scratch: Array) -> Pose:
    """Where a car ends up after random arcs, each cut short before it touches."""
    x, y, yaw = pose
    way = 1.0 if np.random.random() < 0.5 else -1.0
    for _ in range(legs):
        bend = (
            min(1.0, max(-1.0, np.random.uniform(-1.5, 1.5))) * math.tan(car[4]) / car[3] * (np.random.random() > 0.2)
        )
        for _ in range(np.random.randint(1, 25)):
            turn = 0.15 * way * bend
            ahead = x + 0.15 * way * math.cos(yaw + turn / 2), y + 0.15 * way * math.sin(yaw + turn / 2), yaw + turn
            if clearance(into_frame(edges, ahead, scratch), (car[0], car[1], car[2]), 0.3) < margin_m:
                way = -way
                break
            x, y, yaw = ahead
        if np.random.random() < 0.2:
            way = -way
    return x, y, yaw


@njit(fastmath=True)
def _restart(
    b: Batch, n: int, scenes: Scenes, wander_share: float, lag_m: float, limit_s: float, scratch: Array
) -> None:
    episode, state = b.episode[n], b.state[n]
    scene = np.random.randint(len(scenes.start))
    car, edges = scenes.body[scene], scenes.edges[scenes.first_edge[scene] : scenes.first_edge[scene + 1]]
    episode[:], state[:], b.cache[n], b.motion[n], b.body[n] = 0, 0, 0, 0, car
    pose = (scenes.start[scene, 0], scenes.start[scene, 1], scenes.start[scene, 2])
    if np.random.random() < wander_share:
        pose = wander(edges, (0.0, 0.0, 0.0), car, np.random.randint(2, 12), 0.1, scratch)
    elif np.random.random() < 0.3 * wander_share:
        pose = wander(edges, pose, car, 2, 0.15, scratch)
    else:
        episode[FROM_START] = 1
    state[dyn.X], state[dyn.Y], state[dyn.YAW] = pose
    state[dyn.GEAR] = state[dyn.NEXT_GEAR] = episode[REQUEST] = (PARK, PARK, DRIVE, REVERSE)[np.random.randint(4)]
    state[dyn.STEER] = np.random.uniform(-1, 1) * car[4] * (np.random.random() < 0.3)
    b.steer_queue[n], b.brake_queue[n], b.upsets[n], b.movers[n] = state[dyn.STEER], 0.3, 0, 0
    episode[GAVE_WAY_S] = -CLEAR_S
    episode[SCENE], episode[POTENTIAL], episode[LIMIT_S] = scene, _potential(pose), limit_s
    episode[DELAY] = round(dyn.STEER_DELAY_S / DT_S) + np.random.randint(-1, 3)
    episode[STEER_GAIN], episode[PEDAL_GAIN] = min(1.02, np.random.uniform(0.9, 1.15)), np.random.uniform(0.85, 1.15)
    episode[SLOPE] = np.random.uniform(0, 0.14) * (np.random.random() < 0.2)
    episode[DOWNHILL] = np.random.uniform(0, math.tau)
    episode[NOISE], episode[NOISE_AT] = np.random.uniform(0.3, 1.6), np.random.randint(NOISE_SAMPLES - POINTS)
    episode[TILT:] = np.random.uniform(-0.007, 0.007, 4)
    if lag_m and np.random.random() < 0.5:
        episode[TYRE_LAG_M], episode[TYRE_RAD] = lag_m * np.random.random(), state[dyn.STEER]
    b.cache[n, cv.RADIUS_M] = car[3] / math.tan(car[4])
    b.cache[n, cv.TAKEOVER] = np.random.random() * (np.random.random() < 0.1)
    cv.refresh(
        b.cache[n], (pose[0], pose[1], geometry.wrap(pose[2])), 0.0, state[dyn.STEER], int(state[dyn.GEAR]), DT_S
    )


@njit(fastmath=True, error_model="numpy")
def _drive(b: Batch, n: int, edges: Array, car: Array, share_of_lock: float, wanted_mps: float, slack: float) -> int:
    """Carry out one decision. Returns PARKED, CONTACT with a mover, or RUNNING."""
    episode, state, cache, queue = b.episode[n], b.state[n], b.cache[n], b.steer_queue[n]
    hull, wanted_rad = (car[0], car[1], car[2]), share_of_lock * car[4]
    steer_gain, friction = episode[STEER_GAIN], up.value(up.FRICTION, b.upsets[n, up.FRICTION])
    steer_gain = (
        min(steer_gain, up.value(up.STEER_GAIN, b.upsets[n, up.STEER_GAIN]))
        if b.upsets[n, up.STEER_GAIN]
        else steer_gain
    )
    pedal_gain, brake_ticks = episode[PEDAL_GAIN], round(up.value(up.BRAKE_DELAY, b.upsets[n, up.BRAKE_DELAY]) / DT_S)
    slope_rad, downhill_rad = episode[SLOPE], episode[DOWNHILL]
    count = b.point_count[n]
    xs, ys, errors = b.points[n, 0, :count], b.points[n, 1, :count], b.points[n, 2, :count]
    steer_rad, free_m = sweep.sweep(
        xs, ys, errors, hull, car[3], state[dyn.SPEED], state[dyn.STEER], (wanted_rad, wanted_mps)
    )
    way, moving_s, target_mps, blocked, arrived = math.copysign(1.0, wanted_mps), 0.0, 0.0, False, False
    episode[ROLLED_M] = episode[HARSH_S] = 0
    turning_back = state[dyn.SPEED] * way < 0
    for tick in range(int(MAX_STEP_S / DT_S)):
        speed, pose = state[dyn.SPEED], (state[dyn.X], state[dyn.Y], geometry.wrap(state[dyn.YAW]))
        if tick % 2 == 0:
            if turning_back and abs(speed) < 2 * sweep.CRAWL_MPS:
                steer_rad = wanted_rad
            target_mps = sweep.capped_speed(wanted_mps, free_m)
            blocked, arrived = target_mps == 0, False
            if approach.lined_up(pose, car[0], slack):
                arrived = abs(pose[0]) < slack * approach.ALONG_M and approach.arrival_speed(wanted_mps, pose[0]) == 0
                target_mps = approach.arrival_speed(target_mps, pose[0]) if target_mps else 0.0
            if arrived and abs(speed) < 0.3 * slack:
                return PARKED
            target_mps *= episode[TIME_S] - episode[GAVE_WAY_S] >= CLEAR_S
        command_rad = steer_rad * (
            approach.damping(speed, pose[1]) if way < 0 and abs(pose[0]) < approach.DAMPING_ZONE_M else 1.0
        )
        now = int(episode[TICK])
        queue[now % DELAY_SLOTS] = command_rad
        gear = int(state[dyn.GEAR])
        allowed, request = actuation.interlock(
            target_mps, command_rad - state[dyn.STEER], speed == 0, gear, int(episode[REQUEST])
        )
        throttle, brake, episode[TRIM] = actuation.press(PEDALS, allowed, speed, state[dyn.PITCH], episode[TRIM], DT_S)
        b.brake_queue[n, now % DELAY_SLOTS], steer_before, accel_before = brake, state[dyn.STEER], state[dyn.ACCEL]
        brake = b.brake_queue[n, (now - brake_ticks) % DELAY_SLOTS]
        episode[TYRE_RAD] = actuation.trailing(episode[TYRE_RAD], steer_before, speed * DT_S, episode[TYRE_LAG_M])
        stray_rad = steer_gain * (episode[TYRE_RAD] - steer_before)
        plant = dyn.Plant(  # Numba fills in no defaults
            car[3], car[4], steer_gain, pedal_gain, friction, slope_rad, downhill_rad, dyn.DEAD_BAND_OF_LOCK, stray_rad
        )
        dyn.advance(state, plant, queue[(now - int(episode[DELAY])) % DELAY_SLOTS], throttle, brake, request, DT_S)
        brisk = speed != 0 and abs(state[dyn.STEER] - steer_before) > BRISK_LOCKS_A_SECOND * car[4] * DT_S
        episode[HARSH_S] += DT_S * brisk + DT_S * (abs(state[dyn.ACCEL] - accel_before) > JERKY_MPS3 * DT_S)
        cv.refresh(cache, pose, speed, state[dyn.STEER], gear, DT_S)
        episode[REQUEST], episode[TICK], episode[TIME_S] = request, now + 1, episode[TIME_S] + DT_S
        episode[ROLLED_M] += max(0.0, -state[dyn.GEAR] * state[dyn.SPEED]) * DT_S * (episode[SLOPE] > STEEP_RAD)
        if b.movers[n, 0, up.KIND] and mishaps.mind_movers(
            b, n, edges, car, (steer_rad, sweep.capped_speed(wanted_mps, free_m))
        ):
            return CONTACT
        free_m -= way * state[dyn.SPEED] * DT_S
        if target_mps == 0 or way * state[dyn.SPEED] > sweep.STANDING_MPS:
            moving_s += DT_S
        if moving_s > DECISION_S - 1e-6:
            break
    b.motion[n, 2], b.motion[n, 3], b.motion[n, 4] = share_of_lock, way, blocked
    return RUNNING


@wide_kernel
def _step(
    b: Batch,
    scenes: Scenes,
    actions: Array,
    slack: float,
    wander_share: float,
    tyre_lag_m: float,
    error_span_m: float,
    noise: Array,
    sight: Array,
    stakes: Stakes,
    lingers: bool,
) -> None:
    scratch, work = (
        np.empty((np.diff(scenes.first_edge).max() + 4 * up.MOST_MOVERS, 4), f32),
        np.empty((4, POINTS), f32),
    )
    for n in range(len(actions)):
        episode, state = b.episode[n], b.state[n]
        scene, ending = int(episode[SCENE]), TIMEOUT
        car, edges = scenes.body[scene], scenes.edges[scenes.first_edge[scene] : scenes.first_edge[scene + 1]]
        local, change, before_x, before_y = scratch[:0], 1.0, state[dyn.X], state[dyn.Y]
        if episode[LIMIT_S] > 0:
            before_s, last_steer, last_way = episode[TIME_S], b.motion[n, 2], b.motion[n, 3]
            driven = _drive(b, n, edges, car, actions[n, 0], actions[n, 1], slack)
            pose = (state[dyn.X], state[dyn.Y], geometry.wrap(state[dyn.YAW]))
            local, moved_m = (
                mishaps.with_movers(b, n, edges, pose, scratch),
                math.hypot(pose[0] - before_x, pose[1] - before_y),
            )
            room = clearance(
                local[: len(edges)], (car[0], car[1], car[2]), 3 * RISK_M if stakes.form == LAYERED else stakes.near_m
            )
            lateral_m, potential = pose[1] + car[0] * math.sin(pose[2]), _potential(pose)
            if room < stakes.contact_m:
                ending = CONTACT
            elif driven != RUNNING:
                ending = driven
            elif episode[TIME_S] < episode[LIMIT_S] and math.hypot(pose[0], pose[1]) < 18:
                ending = RUNNING
            backing = state[dyn.GEAR] == REVERSE
            step = Step(
                ending,
                episode[TIME_S],
                episode[TIME_S] - before_s,
                potential - episode[POTENTIAL],
                min(room, clearance(local[len(edges) :], (car[0], car[1], car[2]), 3 * RISK_M)) if moved_m else room,
                lateral_m / slack,
                pose[2] / slack,
                last_way * b.motion[n, 3] < 0,
                abs(actions[n, 0] - last_steer),
                b.motion[n, 4],
                (backing * state[dyn.ACCEL], backing * state[dyn.SPEED] * state[dyn.YAW_RATE]),
                episode[ROLLED_M],
                _inside(pose, car) - _inside((before_x, before_y, 0.0), car),
                moved_m,
                episode[HARSH_S],
            )
            b.reward[n], b.ending[n], episode[POTENTIAL] = reward(step, stakes), ending, potential
            if error_span_m and ending == RUNNING:
                change = 0.02 + moved_m / error_span_m
            if ending != RUNNING:
                b.summary[n] = (
                    episode[FROM_START],
                    episode[TIME_S],
                    b.cache[n, cv.SHIFTS],
                    math.hypot(pose[0], lateral_m),
                    abs(pose[2]),
                    scene * 1.0,
                )
                b.past_upsets[n], b.past_movers[n] = b.upsets[n], b.movers[n]
        if ending != RUNNING and lingers and episode[LIMIT_S] > 0:
            episode[LIMIT_S] = 0
        elif ending != RUNNING:
            _restart(b, n, scenes, wander_share, tyre_lag_m, stakes.limit_s, scratch)
            scene = int(episode[SCENE])
            car, edges = scenes.body[scene], scenes.edges[scenes.first_edge[scene] : scenes.first_edge[scene + 1]]
            local = into_frame(edges, (state[dyn.X], state[dyn.Y], state[dyn.YAW]), scratch)
        sense(b, n, scenes.cameras[scene], local, (car[0], car[1], car[2]), noise, sight, change, work)


@njit
def seed_kernels(seed: int) -> None:
    np.random.seed(seed)


class DrivingEnv:
    """`batch` holds the observations and is updated in place. An episode that ends restarts in the same step."""

    def __init__(self, scenes: Scenes, size: int, seed: int, wander_share: float = 0.0, stakes: Stakes = USUAL) -> None:
        self.scenes, self.wander_share, self._stakes = scenes, wander_share, stakes
        self.slack = 1.0  # times the parking tolerances
        self.tyre_lag_m = 0.0  # in half the episodes, the tyres trail the steering by up to this
        self.error_span_m = 0.0  # how far the car must move for vision's errors to change; at 0 they always do
        self.sight = np.tile((1.0, 0.0), (up.FRICTION, 1))  # undisturbed, and at the bound of each kind for the sensors
        self.lingers = False  # an episode that ends is still observed, and restarts in the next step
        self._noise = noise_table(seed)
        self.batch = empty_batch(size)
        seed_kernels(seed)
        self.step(np.zeros((size, 2)))

    def step(self, actions: Array) -> None:
        """Each row of `actions` is a steering angle as a share of full lock, and a signed speed."""
        _step(
            self.batch,
            self.scenes,
            actions.astype(np.float64),
            self.slack,
            self.wander_share,
            self.tyre_lag_m,
            self.error_span_m,
            self._noise,
            self.sight,
            self._stakes,
            self.lingers,
        )

    def place(self, poses: Array, ways: Array, bend_shares: Array, speeds_mps: Array) -> None:
        """Start car n in scene n, at that pose and in that motion: a flawless car on level ground, that sees well."""
        b, body = self.batch, self.scenes.body
        b.episode[:], b.state[:], b.cache[:], b.body[:] = 0, 0, 0, body
        b.episode[:, [LIMIT_S, GAVE_WAY_S, STEER_GAIN, PEDAL_GAIN, NOISE]] = self._stakes.limit_s, -CLEAR_S, 1, 1, 0.3
        b.episode[:, SCENE], b.episode[:, DELAY] = np.arange(len(poses)), round(dyn.STEER_DELAY_S / DT_S)
        steers = np.arctan(bend_shares * np.tan(body[:, 4]))
        b.state[:, : dyn.YAW + 1], b.state[:, dyn.STEER], b.steer_queue[:] = poses, steers, steers[:, None]
        b.state[:, dyn.GEAR] = b.state[:, dyn.NEXT_GEAR] = b.episode[:, REQUEST] = np.where(ways, ways, PARK)
        b.state[:, dyn.BRAKE], b.brake_queue[:], b.point_count[:] = 0.3, 0.3, 0
        b.cache[:, cv.RADIUS_M] = body[:, 3] / np.tan(body[:, 4])
        self.step(np.column_stack([steers / body[:, 4], np.zeros(len(poses))]))  # it stands, and looks
        b.state[:, dyn.SPEED] = b.motion[:, 0] = ways * speeds_mps
        b.state[:, dyn.BRAKE], b.motion[:, 3], b.motion[:, 4], b.cache[:, cv.STALLED_S] = 0, ways, 0, 0

    def disturb(self, kinds: Array, sides: Array, strengths: Array) -> None:
        """What its preconditions rule out does not happen."""
        mishaps.disturb(self.batch, self.scenes, kinds, sides, strengths)
