"""`copark scenes --from-bag`: a recorded manoeuvre as a scene, so that it can be driven again in closed loop."""

import math
import tempfile
from collections import deque
from pathlib import Path

import cv2
import numpy as np
import shapely

from copark_ros.core import topics
from copark_ros.core.files import InputError, read_yaml, validate
from copark_ros.core.geometry import Array, Pose, moved_m, rectangle, relative, transform
from copark_ros.core.messages import NEVER_NS, SECOND, Motion, State, Status, newest
from copark_ros.core.vehicle import Rig, Vehicle
from copark_ros.recording.reader import as_mail
from copark_ros.replay.session import recording_of
from copark_ros.sensing.view import camera_positions
from copark_ros.sim.scene import Obstacle, Scene

CELL_M, HALF_MAP_M = 0.05, 25.0
CELLS = round(2 * HALF_MAP_M / CELL_M)
SURE_M, NEAR_M, SEEN_THROUGH_M = 0.15, 4.0, 0.2
LEAST_HITS, LEAST_HIT_SHARE = 2, 0.2
BRIDGE_M, SKIN_M, SMALLEST_M2 = 0.2, 0.02, 0.003
HEIGHT_M = 1.0
REFINED_M = 1.8  # a goal that moves less is still in the same slot
USED = (topics.MOTION, topics.STATUS, topics.COLUMNS)
BEFORE_FAILURE_NS = 3 * SECOND


class _Manoeuvre:
    """What the cameras saw on the way to one goal, in that goal's frame. What they later saw through has moved."""

    def __init__(self, goal: Pose, vehicle: Vehicle, cameras: Array) -> None:
        self.goal, self._vehicle, self._cameras = goal, vehicle, cameras
        self._hits, self._clears = np.zeros((2, CELLS, CELLS), np.float32)
        self._driven = np.zeros((CELLS, CELLS), np.uint8)
        self._recent: deque[tuple[int, Pose]] = deque()
        self.start: Pose | None = None
        self.latest_goal = goal
        self.before_failures: list[Pose] = []

    @staticmethod
    def _cells(points: Array) -> Array:
        return np.floor((points + HALF_MAP_M) / CELL_M).astype(np.int32)

    def see(self, motion: Motion, columns: Array) -> None:
        pose, fans = relative(self.goal, motion.pose), columns.reshape(len(self._cameras), -1, 4)
        rays = fans[..., :2] - self._cameras[:, None]
        ranges = np.linalg.norm(rays, axis=-1, keepdims=True)
        clear, ends = (
            np.zeros_like(self._driven),
            self._cameras[:, None] + rays / ranges * (ranges - SEEN_THROUGH_M).clip(0, NEAR_M),
        )
        for camera, fan in zip(self._cameras, ends, strict=True):
            cv2.fillPoly(clear, [self._cells(transform(pose, [camera, *fan]))], (1,))
        self._clears += clear
        x, y = self._cells(transform(pose, fans[(fans[..., 3] < SURE_M) & (ranges[..., 0] < NEAR_M), :2])).T
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < CELLS)
        self._hits[y[inside], x[inside]] += 1
        cv2.fillPoly(self._driven, [self._cells(rectangle(pose, self._vehicle.hull))], (1,))

    def follow(self, motion: Motion, status: Status) -> None:
        if status.driving:
            self._recent.append((motion.stamp_ns, relative(self.goal, motion.pose)))
            while motion.stamp_ns - self._recent[0][0] > BEFORE_FAILURE_NS:
                self._recent.popleft()
        elif self._recent and status.state != State.SECURING:
            self.before_failures += [self._recent[0][1]] * (status.state == State.STOPPED)
            self._recent.clear()

    def scenes(self, name: str) -> list[Scene]:
        if self.start is None:
            return []
        solid = (self._hits >= np.maximum(LEAST_HITS, LEAST_HIT_SHARE * self._clears)) & (self._driven == 0)
        points = (np.argwhere(solid)[:, ::-1] + 0.5) * CELL_M - HALF_MAP_M
        # Growing and shrinking joins the points of one surface.
        joined = shapely.union_all(shapely.buffer(shapely.points(points.reshape(-1, 2)), BRIDGE_M, quad_segs=4))
        solids = joined.buffer(SKIN_M - BRIDGE_M).simplify(SKIN_M / 2)
        starts = {name: self.start} | {f"{name}-failure-{n}": pose for n, pose in enumerate(self.before_failures, 1)}
        return [self._scene(title, start, solids) for title, start in starts.items()]

    def _scene(self, name: str, start: Pose, solids: shapely.Geometry) -> Scene:
        room = shapely.Polygon(rectangle(start, self._vehicle.hull)).buffer(2 * SKIN_M)
        parts = [part for part in shapely.get_parts(solids.difference(room)) if part.area > SMALLEST_M2]
        obstacles = [
            # A ring of surfaces round the car is a fence, not a block.
            Obstacle(
                points=np.round(ring.coords, 3)[: None if fence else -1].tolist(), height_m=HEIGHT_M, closed=not fence
            )
            for part in parts
            for fence in [bool(part.interiors)]
            for ring in (part.exterior, *part.interiors)
        ]
        goal = relative(self.goal, self.latest_goal)
        return Scene(name=name, vehicle=self._vehicle, start=start, goal=goal, obstacles=obstacles)


def scenes_from_bag(path: Path) -> list[Scene]:
    """A scene for each goal, and one that begins three seconds before each stop."""
    recording = recording_of(path)
    with tempfile.TemporaryDirectory(prefix="copark-") as scratch:
        recorded = read_yaml(recording.write_parameters(Path(scratch)))
    vehicle = validate(Vehicle, recorded["vehicle"], str(path))
    cameras = camera_positions(validate(Rig, recorded["cameras"], str(path)))[:, :2]
    motion, status, manoeuvre = Motion(NEVER_NS), Status(NEVER_NS), None
    scenes: list[Scene] = []
    goals = 0

    def close() -> list[Scene]:
        return manoeuvre.scenes(path.resolve().name + f"-{goals}" * (goals > 1)) if manoeuvre else []

    for step in recording.steps():
        if step.node not in ("policy", "view"):  # the view node goes on hearing the status when the cameras have failed
            continue
        mail = as_mail([each for each in (*step.inputs, *step.outputs) if each.topic in USED])
        motion, status = newest(mail, topics.MOTION, motion), newest(mail, topics.STATUS, status)
        has_goal = status.has_goal and not status.searching
        if has_goal and (manoeuvre is None or moved_m(status.goal, manoeuvre.latest_goal) > REFINED_M):
            scenes += close()
            manoeuvre, goals = _Manoeuvre(status.goal, vehicle, cameras), goals + 1
        if manoeuvre and motion.stamp_ns != NEVER_NS and math.isfinite(sum(motion.pose)):
            manoeuvre.follow(motion, status)
            if has_goal:
                manoeuvre.latest_goal = status.goal
                manoeuvre.start = manoeuvre.start or relative(manoeuvre.goal, motion.pose)
                for columns in mail[topics.COLUMNS] if step.node == "policy" else ():
                    manoeuvre.see(motion, columns.points)
    if not (scenes := scenes + close()):
        raise InputError(f"{path}: no goal was set during this recording, so it holds no manoeuvre")
    return scenes
