"""The manoeuvre that the network expects to make: it drives an imagined car among the obstacles known so far."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from copark_ros.control import approach
from copark_ros.control.shield import Shield
from copark_ros.control.sweep import STEER_RATE_RADPS
from copark_ros.core.geometry import (
    FRONT_RAYS,
    REAR_RAYS,
    Array,
    along_arc,
    inverse,
    moved_m,
    relative,
    transform,
)
from copark_ros.core.messages import NEVER_NS, SECOND, Cache, Motion
from copark_ros.core.settings import Settings
from copark_ros.planning.path import Path
from copark_ros.policy import cache_values as cv
from copark_ros.policy.interface import DECISION_S
from copark_ros.policy.network import RayNetwork
from copark_ros.policy.pilot import Situation
from copark_ros.policy.reflex import Reflex

MOST_DECISIONS, DECISIONS_A_STEP = 400, 12
SPACING_M, CHANGED_M, RENEW_NS = 0.08, 0.1, 3 * SECOND
ACCELERATION_MPS2 = 0.8


def _dotted(edges: Array) -> Array:
    """An outline as `Cloud` rows."""
    counts = 2 + (np.hypot(*(edges[:, 2:4] - edges[:, :2]).T) / SPACING_M).astype(int)
    rows = np.repeat(edges, counts, axis=0)
    shares = (np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)) / np.repeat(counts - 1, counts)
    return np.column_stack([rows[:, :2] + shares[:, None] * (rows[:, 2:4] - rows[:, :2]), 0 * shares, rows[:, 5]])


class Preview:
    """It works a little at each sight, so that the policy node never falls behind."""

    def __init__(self, settings: Settings, network: RayNetwork) -> None:
        self._settings, self.reflex = settings, Reflex(settings, network)
        self.forget()

    def forget(self) -> None:
        self._path: Path | None = None
        self._imagining: Iterator[Path | None] | None = None
        self._begun_ns, self._ends = NEVER_NS, ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0))

    def path(self, situation: Situation) -> Path | None:
        ends = situation.motion.pose, situation.goal
        stale = abs(situation.now_ns - self._begun_ns) > RENEW_NS or max(map(moved_m, self._ends, ends)) > CHANGED_M
        if stale and not self._imagining:
            self._imagining, self._begun_ns, self._ends = self._imagine(situation), situation.now_ns, ends
        if self._imagining and (path := next(self._imagining)):
            self._path, self._imagining = path, None
        return self._path

    def _imagine(self, situation: Situation) -> Iterator[Path | None]:
        """Gives None until it has the path."""
        vehicle, top_mps, known = (
            self._settings.vehicle,
            self._settings.policy.max_speed_mps,
            _dotted(situation.outline.edges),
        )
        motion, path, blocked = replace(situation.motion, speed_mps=0.0), Path(situation.motion.pose), False
        cache, shield, points = np.zeros(cv.SIZE), Shield(self._settings), known.astype(np.float32)
        cache[cv.RADIUS_M] = 1 / vehicle.lock_bend
        self.reflex.forget()
        for decision in range(MOST_DECISIONS):
            target, now_ns = relative(situation.goal, motion.pose), round(decision * DECISION_S * SECOND)
            lined_up = approach.lined_up(target, vehicle.hull[0], 1.0)
            if lined_up and abs(target[0]) < approach.ALONG_M:
                break
            points[:, :2] = transform(inverse(motion.pose), known[:, :2])
            cv.refresh(cache, target, motion.speed_mps, motion.steer_rad, motion.gear, DECISION_S)
            values = Cache(now_ns, dict(zip(cv.SCALES, cache.tolist(), strict=False)))
            rays = self.reflex.look(points, now_ns, motion, target, values, blocked).rays
            cache[cv.FRONT_M], cache[cv.REAR_M] = (rays[list(end)].min() for end in (FRONT_RAYS, REAR_RAYS))
            shield.add(points[:, [0, 1, 3]], motion.pose)
            wish = self.reflex.wish
            # Each decision has its own second, since an imagined car need not pause.
            steer_rad, speed_mps, blocked, _ = shield.limit(
                2 * decision * SECOND, wish.steer_rad, min(top_mps, max(-top_mps, wish.speed_mps)), motion
            )
            speed_mps = approach.arrival_speed(speed_mps, target[0]) if lined_up and speed_mps else speed_mps
            before_rad, motion = motion.steer_rad, _obeyed(motion, steer_rad, speed_mps)
            arc = math.tan((before_rad + motion.steer_rad) / 2) / vehicle.wheelbase_m, motion.speed_mps * DECISION_S
            x, y, yaw = along_arc(motion.pose, *arc)
            motion, path = replace(motion, x_m=x, y_m=y, yaw_rad=yaw), path.then([arc])
            if decision % DECISIONS_A_STEP == DECISIONS_A_STEP - 1:
                yield None
        yield path


def _obeyed(motion: Motion, steer_rad: float, speed_mps: float) -> Motion:
    """A car stops before it changes gear, and turns its wheel before it sets off."""
    gear = int(np.sign(speed_mps)) or motion.gear
    if not motion.speed_mps and (gear != motion.gear or steer_rad != motion.steer_rad):
        return replace(motion, steer_rad=steer_rad, gear=gear)
    turn, gain = STEER_RATE_RADPS * DECISION_S, ACCELERATION_MPS2 * DECISION_S
    wanted_mps = speed_mps * (gear == motion.gear)
    return replace(
        motion,
        steer_rad=motion.steer_rad + min(turn, max(-turn, steer_rad - motion.steer_rad)),
        speed_mps=math.copysign(min(abs(wanted_mps), abs(motion.speed_mps) + gain), wanted_mps),
    )
