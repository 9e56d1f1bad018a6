"""The mapping component: the cameras' columns and the LiDARs' sweeps fill one grid."""

from typing import Any

import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import Array, inverse, outside_m, rectangle, transform
from copark_ros.core.messages import (
    MILLISECOND,
    NEVER_NS,
    Cloud,
    Correction,
    Echoes,
    Grid,
    Health,
    Mail,
    Motion,
    Outline,
    Scan,
    is_stale,
    newest,
)
from copark_ros.core.settings import Settings
from copark_ros.sensing import blind_side, view
from copark_ros.sensing.coverage import Coverage
from copark_ros.sensing.fans import RANGE, Fan, camera_fans
from copark_ros.sensing.grid import OccupancyGrid
from copark_ros.sensing.lidar import RAYS, LidarFans, points_of
from copark_ros.sensing.outline import outline
from copark_ros.sensing.scan_matching import ScanMatcher

LOOK_NS, OUTLINE_NS, GRID_NS, HEALTH_NS = (ms * MILLISECOND for ms in (90, 290, 490, 90))
SILENT_NS, FROZEN_NS, NEAR_NS = (ms * MILLISECOND for ms in (250, 300, 150))
LEAST_RAYS, LEAST_ECHOES = RAYS // 6, 5
BLIND_NS = 250 * MILLISECOND
SHOWN_WITHIN_M = 6.0


class _Feed:
    """One LiDAR."""

    def __init__(self, settings: Settings, index: int) -> None:
        self._topic, self._fans = settings.lidars[index].topic, LidarFans(settings.lidars[index], settings.vehicle.hull)
        self._points, self._changed_ns, self._trouble = np.empty(0), NEVER_NS, ""
        self.end_ns = NEVER_NS

    def look(self, reading: Scan | Echoes, motion: Motion) -> Fan | None:
        points = points_of(reading)
        fan, end_ns = self._fans.fan(points, reading.stamp_ns, motion)
        if end_ns == self.end_ns or abs(end_ns - motion.stamp_ns) > NEAR_NS:
            return None
        if not np.array_equal(points, self._points):  # a live sensor's noise never repeats
            self._points, self._changed_ns = points, end_ns
        self.end_ns, self._trouble = end_ns, "is frozen" * (end_ns - self._changed_ns >= FROZEN_NS)
        echoes = len(points) if isinstance(reading, Scan) else np.isfinite(reading.distances_m).sum()
        if np.count_nonzero(fan.rays[:, RANGE]) < LEAST_RAYS or echoes < LEAST_ECHOES:
            self._trouble = "sees almost nothing; uncover it, and check its position_m and rpy_rad"
        return fan

    def fault(self, now_ns: int) -> str:
        trouble = "sends no current sweeps" if abs(now_ns - self.end_ns) > SILENT_NS else self._trouble
        return trouble and f"the LiDAR {self._topic} {trouble}"


class Mapping:
    def __init__(self, settings: Settings) -> None:
        self._hull, self._cameras = settings.vehicle.hull, view.camera_positions(settings.cameras)
        self._feeds = [_Feed(settings, index) for index in range(len(settings.lidars))]
        self._motion, self._health = Motion(NEVER_NS), Health(NEVER_NS)
        self._coverage = Coverage(self._hull) if settings.policy.sensors == "lidar" else None
        self._gap, self._covered_ns, self._range_sensors = "", NEVER_NS, settings.range_sensors
        self._forget()
        self._compile(settings)
        self._forget()

    def _forget(self) -> None:
        self._grid, self._matcher, self._unmatched = OccupancyGrid(self._hull), ScanMatcher(), dict[int, Fan]()
        self._due_ns = dict.fromkeys((topics.COLUMNS, topics.OUTLINE, topics.GRID), NEVER_NS)
        self._lost: int | None = None  # the camera

    def _compile(self, settings: Settings) -> None:
        """Now, and never during a manoeuvre."""
        nothing, origin = np.zeros((4 * view.COLUMNS, 4), np.float32), (0.0, 0.0, 0.0)
        self._grid.add(camera_fans(nothing, self._cameras, origin), origin)
        outline(self._grid.points)
        for lidar in settings.lidars[:1]:
            self._matcher.drift({0: LidarFans(lidar, self._hull).fan(nothing, 0, Motion(0))[0]}, origin)

    def _is_due(self, topic: str, now_ns: int, period_ns: int) -> bool:
        due = abs(now_ns - self._due_ns[topic]) > period_ns
        self._due_ns[topic] = now_ns if due else self._due_ns[topic]
        return due

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        before, self._motion = self._motion, newest(inputs, topics.MOTION, self._motion)
        if self._motion.origin_ns != before.origin_ns:
            self._forget()
        outputs: dict[str, Any] = {}
        if not is_stale(self._motion, now_ns, NEAR_NS) and np.isfinite(self._motion.pose).all():
            for echoes in inputs[topics.RANGES] if self._lost is not None else ():
                if not is_stale(echoes, now_ns, NEAR_NS):
                    car = self._motion.pose_at(echoes.stamp_ns)
                    self._grid.mark_seen(blind_side.beam(echoes, self._range_sensors[echoes.sensor], car))
            outputs |= {} if self._coverage else self._from_cameras(now_ns, inputs)
            outputs |= self._from_lidars(now_ns, inputs) if inputs[topics.SCANS] else {}
        fault = next(filter(None, (feed.fault(now_ns) for feed in self._feeds)), "")
        if self._gap and abs(now_ns - self._covered_ns) > BLIND_NS:
            fault = fault or f"no LiDAR sees low things close to the car {self._gap}; uncover one, or add one there"
        if fault != self._health.fault or is_stale(self._health, now_ns, HEALTH_NS):
            self._health = Health(now_ns, fault)
            outputs[topics.MAPPING_HEALTH] = [self._health]
        return outputs

    def _from_cameras(self, now_ns: int, inputs: Mail) -> Mail:
        columns: Cloud | None = newest(inputs, topics.COLUMNS, None)
        if columns is None or is_stale(columns, now_ns, NEAR_NS) or not self._is_due(topics.COLUMNS, now_ns, LOOK_NS):
            return {}
        car = self._motion.pose_at(columns.stamp_ns)
        fans, before = camera_fans(columns.points, self._cameras, car), self._lost
        self._grid.add(fans, car)
        self._lost = next((n for n, fan in enumerate(fans) if fan.rays[:, RANGE].max() < 1e-3), None)
        if before is None and self._lost is not None:
            self._grid.mark_seen(rectangle(car, self._hull))
        if self._lost is None or self._feeds:
            stand_in = {}
        else:
            points = self._grid.points
            blind = blind_side.is_blind(transform(inverse(car), points[:, :2]), self._lost, self._hull)
            stand_in = self._surroundings(columns.stamp_ns, points[blind])
        return self._maps(now_ns) | stand_in

    def _surroundings(self, stamp_ns: int, points: Array) -> dict[str, list[object]]:
        car = self._motion.pose_at(stamp_ns)
        if self._lost is not None:
            points = np.concatenate([points, blind_side.unseen_wall(self._grid, self._lost, car, self._hull)])
        places = transform(inverse(car), points[:, :2])
        near = outside_m(places, self._hull) < SHOWN_WITHIN_M
        rows = np.column_stack([places[near], np.zeros(near.sum()), points[near, 2]]).astype(np.float32)
        return {topics.SURROUNDINGS: [Cloud(stamp_ns, rows)]}

    def _from_lidars(self, now_ns: int, inputs: Mail) -> Mail:
        motion = self._motion
        # Whichever topic a host happens to deliver first, the order is the same.
        for reading in sorted(inputs[topics.SCANS], key=lambda each: (each.stamp_ns, each.sensor)):
            if fan := self._feeds[reading.sensor].look(reading, motion):
                self._grid.add([fan], motion.pose)
                self._unmatched[reading.sensor] = fan
        if len(self._unmatched) < len(self._feeds):
            return {}
        stamp_ns, points = min(feed.end_ns for feed in self._feeds), self._grid.points
        self._gap = self._coverage.gap(self._unmatched.values(), motion.pose, points) if self._coverage else ""
        self._covered_ns = self._covered_ns if self._gap else now_ns
        drift, self._unmatched = self._matcher.drift(self._unmatched, motion.pose), {}
        return {
            **self._surroundings(stamp_ns, points),
            topics.CORRECTION: [Correction(motion.stamp_ns, *drift)],
            **self._maps(now_ns),
        }

    def _maps(self, now_ns: int) -> dict[str, list[object]]:
        outputs: dict[str, list[object]] = {}
        if self._is_due(topics.OUTLINE, now_ns, OUTLINE_NS):
            outputs[topics.OUTLINE] = [Outline(now_ns, outline(self._grid.points))]
        if self._is_due(topics.GRID, now_ns, GRID_NS):
            if self._lost is not None:
                self._grid.fade(self._motion.pose)
            outputs[topics.GRID] = [Grid(now_ns, *self._grid.cells())]
        return outputs
