"""The policy component: at each sight the chosen policy decides, then the shield and the arrival rule cap its speed."""

import math
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import entry_points

import numpy as np

from copark_ros.control import approach
from copark_ros.control.shield import Shield
from copark_ros.control.speed_rules import Doubt, Pace, speed_limit_mps
from copark_ros.control.sweep import CRAWL_MPS
from copark_ros.core import topics
from copark_ros.core.geometry import FRONT_RAYS, REAR_RAYS, Array, Pose, inverse, relative, transform
from copark_ros.core.messages import (
    MILLISECOND,
    NEVER_NS,
    SECOND,
    Cache,
    Cloud,
    Drive,
    Insight,
    Mail,
    Motion,
    Outline,
    Route,
    State,
    Status,
    Views,
    is_stale,
    newest,
)
from copark_ros.core.settings import POLICY_PLUGS, Settings
from copark_ros.planning.path import Path
from copark_ros.policy import course, swap
from copark_ros.policy.creep import creep
from copark_ros.policy.eyes import Eyes
from copark_ros.policy.follower import Follower
from copark_ros.policy.handover import Handover
from copark_ros.policy.hybrid import Hybrid
from copark_ros.policy.imitator import Imitator
from copark_ros.policy.network import Network, RayNetwork
from copark_ros.policy.pilot import Pilot, Situation, Wish
from copark_ros.policy.preview import Preview
from copark_ros.policy.reactive import Reactive
from copark_ros.policy.reflex import Reflex
from copark_ros.sensing.ranges import ECHO_ERROR_M, RangeSensors
from copark_ros.sensing.vetting import Vetting, as_cloud
from copark_ros.sensing.view import camera_positions, ranges_of
from copark_ros.vehicle.reverse_maps import steerable

STATE_AGE_NS = 250 * MILLISECOND
SETTLING_SLACK, SETTLING_M = 1.4, 0.1  # a car that has arrived may end up this many tolerances off as it stops
SLOW_SLACK = 1.3  # with the settling, that comes to 15 cm
BLOCKED_SHORT_M = 0.08  # a wall at the end of the slot may keep the car this far from the mark

PILOTS: dict[str, Callable[[Settings], Pilot]] = {
    "auto": Handover,
    "planner": Follower,
    "hybrid": Hybrid,
    "parking_e2e": Imitator,
}


def _pilot(settings: Settings) -> Pilot:
    if (name := settings.policy.name) == "copark":
        return Reactive(settings)
    course.load_kernels()
    return (PILOTS.get(name) or entry_points(group=POLICY_PLUGS)[name].load())(settings)


def _not_a_number(stamp_ns: int, whose: str) -> Mail:
    """Passed on for the writer to refuse. The shield's comparisons would mean nothing."""
    insight = Insight(stamp_ns, 0.0, 0.0, fault=f"the {whose}'s answer is not a number")
    return {topics.POLICY_COMMAND: [Drive(stamp_ns, math.nan, math.nan)], topics.INSIGHT: [insight]}


class Policy:
    def __init__(self, settings: Settings) -> None:
        settings = steerable(settings)
        self._vehicle, self._limit_mps = settings.vehicle, settings.policy.max_speed_mps
        self._sight_topic = topics.VIEWS if settings.policy.sensors == "camera" else topics.SURROUNDINGS
        on_rays = RayNetwork(settings)
        self.reflex = Reflex(
            settings, Eyes(settings, Network(settings), on_rays) if settings.policy.sensors == "camera" else on_rays
        )
        self.pilot, self._shield, self.preview = _pilot(settings), Shield(settings), Preview(settings, on_rays)
        self._ranges = RangeSensors(settings) if settings.range_sensors else None
        self._motion, self._status, self._cache = Motion(NEVER_NS), Status(NEVER_NS), Cache(NEVER_NS, {})
        self._outline, self._routes = Outline(NEVER_NS, np.empty((0, 6))), list[Route]()
        self._scanned = np.empty((0, 4))  # `Cloud` rows in odom: the LiDARs', or the stand-in for a lost camera
        self._cameras = camera_positions(settings.cameras)
        self._vetting = Vetting(self._cameras, self._vehicle.hull, self._shield.moving)
        self._sent = Drive(NEVER_NS, 0.0, 0.0)
        self._settings = settings
        self._waiting: tuple[Network, RayNetwork] | None = None
        self._shown: Path | None = None
        self._wish = Wish(0.0, 0.0)
        self._blocked = self._paused = self._arrived = self._slow = False
        self._pace, self._doubt = Pace(), Doubt()
        self._shield.limit(0, 0.0, 1.0, self._motion)  # compiles now, never during a manoeuvre

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        self._take(inputs)
        motion = self._motion
        if is_stale(motion, now_ns, STATE_AGE_NS) or is_stale(self._cache, now_ns, STATE_AGE_NS):
            return {}
        # Late actuators will act where the car is by then.
        predicted = motion.pose_at(motion.stamp_ns + round(self._status.late_s * SECOND))
        target = relative(self._status.goal, predicted) if self._status.has_goal else (0.0, 0.0, 0.0)
        sight = newest(inputs, self._sight_topic, None)
        if cloud := newest(inputs, topics.SURROUNDINGS, None):
            self._scanned = cloud.points.astype(float)
            self._scanned[:, :2] = transform(motion.pose_at(cloud.stamp_ns), cloud.points[:, :2])
        if isinstance(sight, Views) and sight.lost is None and not self._settings.lidars:
            self._scanned = self._scanned[:0]
        scanned = self._scanned.astype(np.float32)
        scanned[:, :2] = transform(inverse(motion.pose), self._scanned[:, :2])
        if sight is None:
            self._listen(inputs, scanned)
            return self._brake_early(now_ns, target)
        views = sight if isinstance(sight, Views) else None
        self._slow = bool(views) and self._pace.is_slow(now_ns, max(sight.stamps_ns))
        answer = self.reflex.look(scanned, sight.stamp_ns, motion, target, self._cache, self._blocked, views)
        if not answer.is_finite:
            return _not_a_number(sight.stamp_ns, "network")
        if views:
            columns, heeded = self._vetting.look(sight.stamp_ns / SECOND, answer.columns, motion.pose)
            self._shield.observe(heeded, motion.pose)
            self._shield.oncoming.look(sight.stamp_ns / SECOND, as_cloud(answer.columns), motion.pose)
            self._doubt.note(sight.stamp_ns, ranges_of(answer.columns, self._cameras), answer.columns[:, 2])
        else:
            columns = as_cloud(answer.columns)
        self._shield.moving.look(sight.stamp_ns / SECOND, columns, motion.pose)
        self._listen(inputs, scanned)
        wish = self._decide(now_ns, views)
        if not math.isfinite(wish.steer_rad + wish.speed_mps):
            self._wish = Wish(motion.steer_rad, 0.0)
            return _not_a_number(sight.stamp_ns, "policy")
        impaired = self._slow or (views is not None and views.lost is not None)
        self._limit_mps = speed_limit_mps(self._settings.policy, answer.rays, motion.pitch_rad, impaired)
        self._limit_mps = min(self._limit_mps, self._doubt.limit_mps(wish.speed_mps))
        self._sent = Drive(sight.stamp_ns, *self._limited(now_ns, target)).rounded()

        front_m, rear_m = (self._room_m(answer.rays, way) for way in (1, -1))
        flags, fault = (self._blocked, self._arrived, self._paused), self._ranges.fault(now_ns) if self._ranges else ""
        insight = Insight(
            sight.stamp_ns, front_m, rear_m, *flags, fault, str(wish.stage), wish.hindrance, wish.assisted
        )
        traffic = self._shield.moving.stirred(now_ns / SECOND)
        insight = replace(insight, slow=self._slow, traffic=traffic, unsure=self._doubt.is_grave)
        return {
            topics.POLICY_COMMAND: [self._sent],
            topics.INSIGHT: [insight],
            topics.COLUMNS: [Cloud(motion.stamp_ns, columns)],
            topics.OBSTACLES: [Cloud(motion.stamp_ns, self._shield.points)],
            topics.ERRAND: [wish.errand] if wish.errand else [],
            topics.COURSE: self._show(now_ns, wish.path),
        }

    def _take(self, inputs: Mail) -> None:
        self._motion = newest(inputs, topics.MOTION, self._motion)
        self._cache = newest(inputs, topics.CACHE, self._cache)
        self._outline = newest(inputs, topics.OUTLINE, self._outline)
        self._routes = [*self._routes, *inputs[topics.ROUTE]][-4:]
        before, self._status = self._status, newest(inputs, topics.STATUS, self._status)
        if self._status.manoeuvre != before.manoeuvre:
            self.pilot.forget()
            self.preview.forget()
            self._vetting.forget()
            if self._ranges:
                self._ranges.forget()
        if self._status.manoeuvre != before.manoeuvre or not self._status.driving:
            self.reflex.forget()
            self._blocked = self._paused = self._arrived = False
        if weights := newest(inputs, topics.WEIGHTS, None):
            self._waiting = swap.networks(self._settings, weights)
        if self._waiting and not self._status.driving:
            (on_views, on_rays), self._waiting = self._waiting, None
            self.reflex.network = (
                Eyes(self._settings, on_views, on_rays) if self._sight_topic == topics.VIEWS else on_rays
            )
            self.preview.reflex.network = on_rays
            self.preview.forget()

    def _listen(self, inputs: Mail, scanned: Array) -> None:
        pose, ranged = self._motion.pose, scanned[:, [0, 1, 3]]
        if self._ranges:
            known = np.vstack([self._shield.seen_in_odom(), self._scanned[:, :2]])
            self._ranges.hear(inputs[topics.RANGES], self._motion, known)
            ranged = np.concatenate([ranged, np.insert(self._ranges.points(pose), 2, ECHO_ERROR_M, 1)])
        self._shield.add(ranged, pose)

    def _room_m(self, rays: Array, way: int) -> float:
        seen_m = float(rays[list(FRONT_RAYS if way > 0 else REAR_RAYS)].min())
        return self._ranges.fused_m(seen_m, way, self._motion.pose) if self._ranges else seen_m

    def _decide(self, now_ns: int, views: Views | None) -> Wish:
        status, before, routes, self._routes = self._status, self._wish, self._routes, []
        self._wish = Wish(self._motion.steer_rad, 0.0)
        if status.has_goal:
            traffic = self._shield.gives_way(now_ns)
            sensed = self._blocked or self._paused, self._shield.points, self._outline, routes, traffic, views
            situation = Situation(now_ns, self._motion, status.goal, status.driving, self.reflex.wish, *sensed)
            self._wish = creep(situation, self._vehicle) if status.searching else self.pilot.decide(situation)
            if status.state in (State.NOT_READY, State.READY, State.STOPPED) and not self._wish.stage:
                self._wish = self._wish._replace(path=self.preview.path(situation))
        if before.stage and not self._wish.stage:  # what the network remembers is not how the car got here
            self.reflex.forget()
        return self._wish

    def _show(self, now_ns: int, path: Path | None) -> list[Route]:
        changed, self._shown = path is not self._shown, path
        return [Route(now_ns, path.start, path.arcs) if path else Route(now_ns)] * changed

    def _brake_early(self, now_ns: int, target: Pose) -> Mail:
        """An echo does not wait for the next pictures."""
        if not (self._sent.speed_mps and self._status.driving):
            return {}
        command = Drive(self._sent.stamp_ns, *self._limited(now_ns, target)).rounded()
        if not self._paused:
            return {}
        self._sent = command
        return {topics.POLICY_COMMAND: [command]}

    def _limited(self, now_ns: int, target: Pose) -> tuple[float, float]:
        along, centre_m, wish, motion = target[0], self._vehicle.hull[0], self._wish, self._motion
        if not self._status.has_goal:
            return motion.steer_rad, 0.0
        self._arrived |= wish.settled
        if self._arrived and approach.lined_up(target, centre_m, SETTLING_SLACK) and abs(along) < SETTLING_M:
            self._paused = False
            return 0.0, 0.0
        wanted_mps = min(self._limit_mps, max(-self._limit_mps, wish.speed_mps))
        if wanted_mps:
            steer_rad, speed_mps, self._blocked, self._paused = self._shield.limit(
                now_ns, wish.steer_rad, wanted_mps, motion, self._status.late_s
            )
        else:  # the shield has checked the last steering, so the car brakes along that
            steer_rad = wish.steer_rad if abs(motion.speed_mps) < 2 * CRAWL_MPS else self._sent.steer_rad
            speed_mps, self._blocked, self._paused = 0.0, False, False
        self._arrived = False
        if approach.lined_up(target, centre_m, SLOW_SLACK if self._slow else 1.0):
            on_the_mark = abs(along) < approach.ALONG_M and approach.arrival_speed(wanted_mps, along) == 0
            self._arrived = on_the_mark or (self._blocked and abs(along) < BLOCKED_SHORT_M)
            speed_mps = approach.arrival_speed(speed_mps, along) if speed_mps else 0.0
        self._paused &= not self._arrived
        return steer_rad, speed_mps
