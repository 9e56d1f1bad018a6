"""What calibration needs of a drive, as columns with a row every 10 ms."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from transforms3d.euler import euler2mat

from copark_ros.core import topics
from copark_ros.core.geometry import Array
from copark_ros.core.messages import NEVER_NS, SECOND, Mail, Views, newest
from copark_ros.core.settings import Settings
from copark_ros.vehicle.codec import BadFrameError, Codec

STEP_S, BLOCK_ROWS = 0.01, 400
GAP_S = 0.2  # between two readings
PAUSE_ROWS = 50  # of NaN between stretches, longer than any delay that is fitted
MOST_ROWS = 360_000
SIGHT_EVERY_M, MOST_SIGHTS = 0.35, 2000

# What each node's steps are read for.
HEARD = {
    "motion_fusion": (topics.IMU, topics.CHASSIS, topics.MOTION),
    "can_writer": (topics.CAN_OUT, topics.DRIVE_OUT),
    "policy": (topics.VIEWS, topics.COLUMNS),
}


class Sight(NamedTuple):
    rows: Array  # for each camera, with a fraction
    pixels: Array
    columns: Array  # `Cloud` rows


@dataclass(frozen=True)
class Log:
    """As the recorded parameters read the sensors. NaN is no reading."""

    wheels_mps: Array  # signed; NaN at a crawl, where they read nothing
    steer_rad: Array
    gear: Array
    gyro_radps: Array  # in base_link's axes
    accel_mps2: Array
    pose: Array  # by odometry, with the yaw unwrapped
    speed_mps: Array  # fused
    orders: Array  # steering, throttle and brake, while the car obeys them
    reference: Array  # speed and yaw rate
    stretch: Array  # the number of each run of unbroken readings
    sights: tuple[Sight, ...] = ()

    @property
    def blocks(self) -> Array:
        return np.arange(len(self.gear)) // BLOCK_ROWS

    @property
    def seconds(self) -> float:
        return STEP_S * np.isfinite(self.gear).sum()


def later(column: Array, seconds: float) -> Array:
    rows = np.arange(len(column))
    return np.interp(rows - seconds / STEP_S, rows, column, np.nan, np.nan)


def _sampled(readings: Sequence[Sequence[float]], times_s: Array, width: int, hold: bool = False) -> Array:
    """A reading is its stamp, then `width` values."""
    if len(readings) < 2:
        return np.full((len(times_s), width), np.nan)
    table = np.array(readings)
    at_s, *columns = table[np.unique(table[:, 0], return_index=True)[1]].T
    before = np.clip(np.searchsorted(at_s, times_s + 1e-6) - 1, 0, len(at_s) - 2)
    covered = (times_s >= at_s[0]) & (times_s <= at_s[-1]) & (np.diff(at_s)[before] < GAP_S)
    values = [column[before] if hold else np.interp(times_s, at_s, column) for column in columns]
    return np.where(covered[:, None], np.column_stack(values), np.nan)


class Gatherer:
    """A witness of the nodes' steps, which may come from several runs."""

    def __init__(self, settings: Settings) -> None:
        self._commands = Codec(settings).commands if settings.output == "can" else {}
        self._base_from_imu = euler2mat(*settings.imu.rpy_rad)
        self._stretches: list[Log] = []
        self._sights: list[Sight] = []
        self._rows = 0
        self._begin(NEVER_NS)

    def _begin(self, stamp_ns: int) -> None:
        self._began_ns = self._last_ns = stamp_ns
        self._readings: dict[str, list[Sequence[float]]] = defaultdict(list)
        self._orders = dict.fromkeys(("steering", "throttle", "brake"), np.nan)
        self._by_wire, self._seen_at, self._origin_ns = False, np.inf + 0j, 0

    @property
    def is_full(self) -> bool:
        return self._rows + (self._last_ns - self._began_ns) / SECOND / STEP_S > MOST_ROWS

    def note(self, kind: str, stamp_ns: int, *values: float) -> None:
        self._readings[kind].append(((stamp_ns - self._began_ns) / SECOND, *values))

    def __call__(self, node: str, now_ns: int, inputs: Mail, outputs: Mail) -> None:
        mail = defaultdict(list, {t: [*inputs.get(t, ()), *outputs.get(t, ())] for t in HEARD.get(node, ())})
        for motion in mail[topics.MOTION]:
            if abs(motion.stamp_ns - self._last_ns) > GAP_S * SECOND or motion.origin_ns != self._origin_ns:
                self.end_stretch()
                self._begin(motion.stamp_ns)
            self._last_ns, self._origin_ns = motion.stamp_ns, motion.origin_ns
            self.note("motion", motion.stamp_ns, *motion.pose, motion.speed_mps, motion.standing)
        for imu in mail[topics.IMU]:
            self.note("imu", imu.stamp_ns, *imu.gyro_radps, *imu.accel_mps2)
        for chassis in mail[topics.CHASSIS]:
            left, right, self._by_wire = chassis.rear_left_mps, chassis.rear_right_mps, chassis.by_wire
            self.note("chassis", chassis.stamp_ns, (left + right) / 2 if left and right else np.nan, chassis.steer_rad)
            self.note("gear", chassis.stamp_ns, chassis.gear)
        if mail[topics.CAN_OUT] or mail[topics.DRIVE_OUT]:
            self._hear_orders(now_ns, mail)
        if mail[topics.VIEWS] and mail[topics.VIEWS][-1].lost is None and mail[topics.COLUMNS]:
            self._see(mail[topics.VIEWS][-1], mail[topics.COLUMNS][-1].points)

    def _hear_orders(self, now_ns: int, mail: Mail) -> None:
        for frame in mail[topics.CAN_OUT]:
            with suppress(BadFrameError):
                values = self._commands[frame.frame_id, frame.extended].decode(frame.data) or {}
                self._orders |= {name: values[name] for name in self._orders if name in values}
        if drive := newest(mail, topics.DRIVE_OUT, None):
            self._orders["steering"] = drive.steer_rad
        if self._by_wire:
            self.note("orders", now_ns, *self._orders.values())

    def _see(self, views: Views, columns: Array) -> None:
        if not self._readings["motion"] or len(self._sights) >= MOST_SIGHTS:
            return
        at = complex(*self._readings["motion"][-1][1:3])
        if abs(at - self._seen_at) > SIGHT_EVERY_M:
            rows = self._rows + (np.array(views.stamps_ns) - self._began_ns) / SECOND / STEP_S
            self._seen_at = at
            self._sights.append(Sight(rows, views.pixels, columns))

    def end_stretch(self) -> None:
        readings = self._readings
        if len(readings["motion"]) > 1:
            count = round((self._last_ns - self._began_ns) / SECOND / STEP_S)
            times_s = np.concatenate([STEP_S * np.arange(count), np.full(PAUSE_ROWS, np.inf)])
            motions = np.array(readings["motion"])
            motions[:, 3] = np.unwrap(motions[:, 3])
            motion, imu = _sampled(motions.tolist(), times_s, 5), _sampled(readings["imu"], times_s, 6)
            wheels_mps, steer_rad = _sampled(readings["chassis"], times_s, 2).T
            stretch = Log(
                np.where(motion[:, 4] == 1, 0.0, np.copysign(wheels_mps, motion[:, 3])),
                steer_rad,
                _sampled(readings["gear"], times_s, 1, hold=True)[:, 0],
                imu[:, :3] @ self._base_from_imu.T,
                imu[:, 3:] @ self._base_from_imu.T,
                motion[:, :3],
                motion[:, 3],
                _sampled(readings["orders"], times_s, 3, hold=True),
                _sampled(readings["reference"], times_s, 2),
                np.full(len(times_s), len(self._stretches)),
            )
            self._stretches.append(stretch)
            self._rows += len(times_s)
        self._begin(NEVER_NS)

    def log(self) -> Log | None:
        self.end_stretch()
        if not self._stretches:
            return None
        columns = {f.name: np.concatenate([getattr(s, f.name) for s in self._stretches]) for f in fields(Log)[:-1]}
        return Log(**columns, sights=tuple(self._sights))
