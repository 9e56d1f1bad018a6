"""Views from a recording, with the distances that its LiDARs or range sensors measured. The rest are NaN."""

import math
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import Array, Pose, compose, inverse, moved_m, transform
from copark_ros.core.messages import CELL_M, MILLISECOND, NEVER_NS, Echoes, Motion, Views, is_stale, newest
from copark_ros.core.settings import Settings
from copark_ros.doctor.vision import NO_STATE, beams
from copark_ros.policy.network import Network
from copark_ros.recording.reader import Recording, as_mail
from copark_ros.replay.parameters import replay_settings
from copark_ros.replay.session import recording_of
from copark_ros.sensing import view
from copark_ros.sensing.fans import GROUND_CELL_M, column_ranges
from copark_ros.sensing.grid import UNKNOWN, OccupancyGrid
from copark_ros.sensing.lidar import LidarFans, points_of
from copark_ros.sensing.ranges import AGREE_M, AGREE_SHARE, polar

STRIDE_M, FRESH_NS = 0.08, 120 * MILLISECOND
UNSEEN_M = 0.3  # at either end of a ray, where the grid may be unknown: the sensors' blind zone, and the obstacle
RAY_STEPS_M = np.arange(UNSEEN_M, view.RANGE_M, CELL_M)
ECHO_WITHIN_M, BEHIND_M = 3.0, 1.0
SWEEPS_KEPT, BARE_BEHIND_M = 60, 0.15

_WAYS = np.stack([view.COLUMN_COS, view.COLUMN_SIN], -1)


def _cells(spots: Array) -> Array:
    """One number for each cell of the ground."""
    return (spots // CELL_M).astype(np.int64) @ (1, 1 << 12)


class _Labeller:
    """A level beam passes over kerbs, so it may only bring a distance nearer. A LiDAR also says what is free."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._cameras = settings, view.camera_positions(settings.cameras)
        self._fans = [LidarFans(each, settings.vehicle.hull) for each in settings.lidars]
        self._network = Network(settings)
        self.forget()

    def forget(self) -> None:
        self._grid, self._swept_ns = OccupancyGrid(self._settings.vehicle.hull), NEVER_NS
        self._echoes, self._bare = dict[int, tuple[Echoes, Pose]](), deque[Array](maxlen=SWEEPS_KEPT)

    def sense(self, mail: dict[str, list], motion: Motion) -> None:
        for reading in mail[topics.SCANS]:
            fan, end_ns = self._fans[reading.sensor].fan(points_of(reading), reading.stamp_ns, motion)
            if not is_stale(motion, end_ns, FRESH_NS):
                self._grid.add([fan], motion.pose)
                self._swept_ns, (rays, steps) = end_ns, np.nonzero(fan.ground)
                spots = (steps + 0.5) * GROUND_CELL_M * np.exp(1j * fan.bearings[rays])
                self._bare.append(_cells(transform(fan.eye, np.column_stack([spots.real, spots.imag]))))
        for echoes in mail[topics.RANGES]:
            mount = self._settings.range_sensors[echoes.sensor]
            sensor = compose(motion.pose_at(echoes.stamp_ns), (*mount.position_m, mount.yaw_rad))
            self._echoes[echoes.sensor] = echoes, sensor

    def label(self, views: Views, motion: Motion) -> Array:
        ranges, cars = np.full((4, view.COLUMNS), np.nan, np.float32), list(map(motion.pose_at, views.stamps_ns))
        ends = (
            self._network(views.pixels, views.stamp_ns, list(map(motion.shift, views.stamps_ns)), **NO_STATE)
            .columns[:, :2]
            .reshape(4, -1, 2)
        )
        guessed = np.linalg.norm(ends - self._cameras[:, None, :2], axis=-1)
        explained_m = guessed * (1 + AGREE_SHARE) + AGREE_M
        if abs(self._swept_ns - views.stamp_ns) < FRESH_NS:
            ranges[:] = [self._from_grid(index, car) for index, car in enumerate(cars)]
            if any(each.kind == "cloud" for each in self._settings.lidars):
                return np.where((ranges < explained_m) | self._is_bare(guessed, cars), ranges, np.nan)
        for echoes, sensor in self._echoes.values():
            if not is_stale(echoes, views.stamp_ns, FRESH_NS):
                self._from_echoes(echoes, sensor, cars, guessed, ranges)
        return np.where(ranges < np.minimum(view.FAR_M, explained_m), np.minimum(ranges, guessed), np.nan)

    def _is_bare(self, guessed: Array, cars: list[Pose]) -> Array:
        """Beams can pass over a kerb. So what vision sees is a phantom only if they met the ground just behind it."""
        behind = self._cameras[:, None, :2] + (guessed[..., None] + BARE_BEHIND_M) * _WAYS
        cells = [_cells(transform(car, spots)) for car, spots in zip(cars, behind, strict=True)]
        return np.isin(cells, np.concatenate(self._bare))

    def _from_grid(self, index: int, car: Pose) -> Array:
        points = self._grid.points
        rows = np.insert(np.column_stack([transform(inverse(car), points[:, :2]), points[:, 2]]), 2, 0, 1)
        ranges = column_ranges(rows.astype(np.float32), self._cameras)[0][index]
        corner, cells = self._grid.cells()
        passed = transform(car, self._cameras[index, :2] + RAY_STEPS_M[:, None, None] * _WAYS[index])
        x, y = np.moveaxis((passed - corner) // CELL_M, -1, 0).astype(int)
        unseen = (cells[y, x] == UNKNOWN) & (RAY_STEPS_M[:, None] < ranges - UNSEEN_M)
        return np.where(unseen.any(axis=0), np.nan, ranges)

    def _from_echoes(self, echoes: Echoes, sensor: Pose, cars: list[Pose], guessed: Array, ranges: Array) -> None:
        """An echo has no bearing, so it labels the column of the facing camera that comes nearest to explaining it."""
        for bearing, half_rad, distance_m in beams(echoes):
            beam = compose(sensor, (0.0, 0.0, bearing))
            index = int(np.argmax(np.cos(beam[2] - cars[0][2] - np.array(view.FACING_RAD))))
            if not 0 < distance_m < ECHO_WITHIN_M:
                continue
            arc = distance_m * np.exp(1j * np.linspace(-half_rad, half_rad, 15))
            x, y, _ = self._cameras[index].tolist()
            eye = compose(cars[index], (x, y, view.FACING_RAD[index]))
            away_m, azimuths = polar(eye, transform(beam, np.column_stack([arc.real, arc.imag])))
            columns = np.abs(view.AZIMUTHS_RAD - azimuths[:, None]).argmin(axis=1)
            too_far_m = np.where(np.abs(azimuths) < math.pi / 2, guessed[index, columns] - away_m, np.inf)
            if too_far_m[best := too_far_m.argmin()] < BEHIND_M:
                ranges[index, columns[best]] = away_m[best]


def replayed(bag: Path, model: Path) -> tuple[Recording, Settings]:
    recording = recording_of(bag)
    with tempfile.TemporaryDirectory(prefix="copark-") as scratch:
        return recording, replay_settings(recording.write_parameters(Path(scratch)), str(bag), [], model, {})


def sights(recording: Recording, settings: Settings) -> Iterator[tuple[Views, Motion, Callable[[], Array]]]:
    """Every set of views, with a way to label it before the next is taken."""
    if settings.policy.sensors != "camera" or recording.about.get("excerpt"):  # that repeats the end of another bag
        return
    labeller, motion = _Labeller(settings), Motion(NEVER_NS)
    wanted = {"mapping": (topics.MOTION, topics.SCANS), "policy": (topics.MOTION, topics.RANGES, topics.VIEWS)}
    for step in (each for each in recording.steps() if each.node in wanted):
        mail = as_mail([each for each in step.inputs if each.topic in wanted[step.node]])
        before, motion = motion, newest(mail, topics.MOTION, motion)
        if motion.origin_ns != before.origin_ns:
            labeller.forget()
        if is_stale(motion, step.now_ns, FRESH_NS) or not math.isfinite(sum(motion.pose)):
            continue
        labeller.sense(mail, motion)
        if views := newest(mail, topics.VIEWS, None):
            yield views, motion, partial(labeller.label, views, motion)


def labelled_views(bag: Path, model: Path) -> Iterator[tuple[Array, tuple[float, bool], Array]]:
    """Rows of `Samples`. A standing car shows nothing new, so they are a few centimetres apart."""
    (recording, settings), last = replayed(bag, model), (math.inf, 0.0, 0.0)
    for views, motion, label in sights(recording, settings) if settings.lidars or settings.range_sensors else ():
        if views.lost is None and moved_m(last, motion.pose) > STRIDE_M:
            last, labels = motion.pose, label()
            for index, (pixels, camera) in enumerate(
                zip(np.split(views.pixels, 4), settings.cameras.cameras, strict=True)
            ):
                if np.isfinite(labels[index]).any():
                    yield pixels, (camera.position_m[2], index < 2), labels[index]
