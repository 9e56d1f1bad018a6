"""Demonstrations in simulation. The `copark` driver says what it would do, wherever it or the student has got to."""

import math
import random
import zlib

import numpy as np
import torch

from copark_ros.control import approach
from copark_ros.core.geometry import Array, Pose, along_arc, inverse, relative, wrap
from copark_ros.planning.path import Path
from copark_ros.policy import waypoints
from copark_ros.sensing.view import camera_positions
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.scene import Scene
from copark_ros.training.batch import pack
from copark_ros.training.driver import Driver
from copark_ros.training.driving_env import DrivingEnv, seed_kernels, wander
from copark_ros.training.e2e.decoder import Decoder
from copark_ros.training.e2e.lift import Lift, in_bytes
from copark_ros.training.e2e.moments import Moments
from copark_ros.training.game import Observer
from copark_ros.training.lessons import joined
from copark_ros.training.rewards import PARKED, RUNNING
from copark_ros.training.vision_data import Studio

LOOKS, MOST_DECISIONS = 32, 80  # of each scene; of the teacher from each look
SHIELDED_M, CREEP_M = 0.08, 0.04
SWERVE, WILD_SHARE, FOUL_SHARE = 0.12, 0.1, 0.15


def _drives(env: DrivingEnv, driver: Driver, poses: Array, begins: Array, far_m: float) -> list[tuple[Array, bool]]:
    """For each scene, the poses that the teacher drives through, and whether it parks."""
    env.place(poses, begins[:, 3], begins[:, 5], begins[:, 6])
    b, observer, tracks = env.batch, Observer(env, driver), [poses]
    endings, counts, driven_m = b.ending.copy(), np.ones(len(poses), int), np.zeros(len(poses))
    while len(tracks) <= MOST_DECISIONS and (running := (endings == RUNNING) & (driven_m < far_m)).any():
        features, _, state = observer.look()
        observer.act(driver.decide(features, state), state)
        tracks.append(b.target.astype(float))
        endings[running] = b.ending[running]
        counts += running & (endings == RUNNING)
        driven_m += np.hypot(*(tracks[-1] - tracks[-2])[:, :2].T)
    drives = []
    for track, count, parked in zip(np.stack(tracks, 1), counts, endings == PARKED, strict=True):
        through = track[:count].tolist()
        through += [along_arc(through[-1], 0.0, -through[-1][0])] * bool(parked)
        drives.append((np.array([relative(through[0], each) for each in through]), parked))
    return drives


class _Car:
    """It goes exactly where it is told, as far as a shield would let it. Its pose is in the goal's frame."""

    def __init__(self, scene: Scene, body: Array, seed: int) -> None:
        self.rng, self._body, self.lock_bend = random.Random(seed), body, scene.vehicle.lock_bend
        self._scene = scene.seen_from(scene.goal)
        self._edges = self._scene.edges()
        self.studio = Studio(self._scene, np.random.default_rng(seed), self.rng, 14, WILD_SHARE, FOUL_SHARE)
        self._set_off(self._scene.start, 0.0, 0.0)

    def _set_off(self, pose: Pose, way: float, bend_share: float) -> None:
        self.pose, self.begin, self.stuck = pose, waypoints.begin_step(way, bend_share, 0.0), False

    def _restart(self) -> None:
        """Mostly near the slot, where it is hardest."""
        near = self.rng.random() < 0.7
        origin, legs = ((0.0, 0.0, 0.0), self.rng.randint(1, 5)) if near else (self._scene.start, 1)
        x, y, yaw = wander(self._edges, origin, self._body, legs, 0.12, np.empty_like(self._edges))
        self._set_off((x, y, wrap(yaw)), self.rng.choice([-1, 0, 1]), self.rng.uniform(-1, 1))

    def follow(self, tokens: Array) -> None:
        """A stride or so along the first leg, not quite as told."""
        legs, hull = waypoints.as_path(self.pose, tokens, self.lock_bend).legs(), self._scene.vehicle.hull
        if not legs or (self.stuck and self.rng.random() < 0.3):
            return self._restart()
        swerve, lock = self.rng.gauss(0, SWERVE * self.rng.random()) * self.lock_bend, self.lock_bend
        arcs = legs[0].split(self.rng.uniform(0.35, 1.0))[0].arcs
        told = Path(self.pose, tuple((min(lock, max(-lock, bend + swerve)), m) for bend, m in arcs))
        least_m, before = min(SHIELDED_M, clearance_at(self._edges, self.pose, hull, 1.0)), self.pose
        held = False
        for x, y, yaw in told.poses(CREEP_M)[1:].tolist():
            if held := clearance_at(self._edges, (x, y, yaw), hull, 1.0) < least_m:
                break
            self.pose = x, y, wrap(yaw)
        left_m, (bend, length_m) = (legs[0].length_m - told.length_m) * (not held), told.arcs[-1]
        speed_mps = min(1.2, math.sqrt(0.8 * max(0.0, left_m))) * self.rng.uniform(0.3, 1)
        self.begin = waypoints.begin_step(math.copysign(1, length_m), bend / lock, speed_mps)
        self.stuck = math.dist(before[:2], self.pose[:2]) < 2 * CREEP_M
        if (approach.lined_up(self.pose, hull[0], 1.0) and abs(self.pose[0]) < 0.1) or math.hypot(*self.pose[:2]) > 15:
            self._restart()
        return None


@torch.no_grad()
def demonstrations(
    scenes: list[Scene],
    name: str,
    driver: Driver,
    lift: Lift,
    student: Decoder | None,
    student_share: float,
    lifted: bool,
) -> Moments:
    """The student drives in that share of the scenes, and the teacher's labels correct it."""
    seed, packed, count = zlib.crc32(name.encode()), pack(scenes), lift.size.waypoints
    seed_kernels(seed)
    cars = [_Car(scene, body, seed + n) for n, (scene, body) in enumerate(zip(scenes, packed.body, strict=True))]
    env, locks = DrivingEnv(packed, len(cars), seed), np.array([car.lock_bend for car in cars])
    cameras, body = np.array([camera_positions(car.studio.rig) for car in cars]), packed.body.astype(np.float32)
    looks = []
    for _ in range(LOOKS):
        poses, begins = np.array([car.pose for car in cars]), np.array([car.begin for car in cars])
        views, ranges = map(np.array, zip(*(car.studio.look(car.pose) for car in cars), strict=True))
        drives = _drives(env, driver, poses, begins, (count + 1) * waypoints.STRIDE_M)
        taught = (
            waypoints.tokenised(*drive, car.begin, car.lock_bend, count)
            for drive, car in zip(drives, cars, strict=True)
        )
        steps, tokens = map(np.array, zip(*taught, strict=True))
        goal, own = np.array([inverse(car.pose) for car in cars], np.float32), tokens
        if lifted or student:
            grid, _ = lift(*map(torch.from_numpy, (views, cameras, body)))
            own = student.tokens(grid, torch.tensor(body), torch.tensor(goal), begins, locks, 2) if student else tokens
        looks.append(Moments(in_bytes(grid) if lifted else views, cameras, ranges, body, goal, steps, tokens))
        for n, car in enumerate(cars):
            car.follow(own[n] if n < student_share * len(cars) and not car.stuck else tokens[n])
    return joined(looks)
