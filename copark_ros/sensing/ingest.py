"""Gathers the four cameras' frames into sets, checks them and publishes the network's small view of them."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import Array
from copark_ros.core.lens import Lens
from copark_ros.core.messages import (
    MILLISECOND,
    NEVER_NS,
    SECOND,
    Component,
    Health,
    Mail,
    Views,
    is_stale,
    newest,
)
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import CAMERAS, Camera
from copark_ros.sensing import rig
from copark_ros.sensing.resample import Resampler
from copark_ros.sensing.view import COLUMNS, FACING_RAD, ROWS

SLOWEST_PERIOD_NS = 110 * MILLISECOND
SPREAD_OF_PERIOD = 0.8  # four free-running cameras always offer a set within three quarters of a period
WAITING_FRAMES = 4
SILENT_NS = 250 * MILLISECOND
OVERDUE_NS = 50 * MILLISECOND  # a camera that can be spared is dropped before the writer misses its command
FROZEN_NS = 190 * MILLISECOND
BLACK_LEVEL = 8
NO_VIEW = np.zeros((ROWS, COLUMNS, 3), np.uint8)
LOSSES = ("silent", "black", "frozen")
COMPLAINTS = {
    "silent": ("sends no current images", "send no current images"),
    "uncalibrated": ("has no lens: give a calibration, or publish its CameraInfo", "have no lens or CameraInfo"),
    "black": ("is black", "are black"),
    "frozen": ("is frozen", "are frozen"),
}


def _about(names: list[str], one: str, several: str) -> str:
    if len(names) < 2:
        return "".join(f"the {name} camera {one}" for name in names)
    return f"the {', '.join(names[:-1])} and {names[-1]} cameras {several}"


def _can_spare(settings: Settings, camera: int) -> bool:
    """A flank follows ground that the end cameras have seen. An end needs a sensor of its own."""
    facing = (math.cos(each.yaw_rad - FACING_RAD[camera]) > 0.7 for each in settings.range_sensors)
    return camera >= 2 or bool(settings.lidars) or any(facing)


class _Frame(NamedTuple):
    stamp_ns: int
    view: Array
    trouble: str


class _Feed:
    """One camera. `trouble` is a key of COMPLAINTS, or a whole sentence."""

    def __init__(self, index: int, camera: Camera) -> None:
        self._index, self._camera = index, camera
        self._resample: Resampler | None = None
        self._lens_fault = ""
        self.view, self.newest_ns, self.arrived_ns = np.empty(0), NEVER_NS, NEVER_NS
        self.waiting = deque[_Frame](maxlen=WAITING_FRAMES)
        self.period_ns, self._changed_ns = SLOWEST_PERIOD_NS, NEVER_NS
        self.trouble = ""
        if camera.lens:
            self._fit(camera.lens)

    def _fit(self, lens: Lens) -> None:
        self._resample = Resampler(self._index, self._camera, lens)
        self._lens_fault = rig.lens_fault(self._index, self._camera, lens)

    def take(self, now_ns: int, inputs: Mail) -> None:
        optics = newest(inputs, topics.OPTICS[self._index], None)
        if optics and not self._camera.lens and not (self._resample and self._resample.lens == optics.lens):
            self._fit(optics.lens)
        for frame in inputs[topics.IMAGES[self._index]][-WAITING_FRAMES:]:
            stamp_ns = frame.stamp_ns + round(self._camera.stamp_offset_s * SECOND)
            if stamp_ns > self.newest_ns:
                self.period_ns = min(SLOWEST_PERIOD_NS, stamp_ns - self.newest_ns)
            if stamp_ns != self.newest_ns:
                self.waiting.append(self._resampled(stamp_ns, frame.pixels))
                self.arrived_ns = now_ns
            self.newest_ns = stamp_ns

    def _resampled(self, stamp_ns: int, pixels: Array) -> _Frame:
        """At once, while the other cameras' frames are still on their way."""
        if self._resample is None:
            return _Frame(stamp_ns, NO_VIEW, "uncalibrated")
        height, width, _ = pixels.shape
        trouble = self._lens_fault or rig.image_fault(self._index, self._resample.lens, width, height)
        return _Frame(stamp_ns, NO_VIEW if trouble else self._resample(pixels), trouble)

    def look(self, frame: _Frame) -> None:
        while self.waiting.popleft() is not frame:
            pass
        self.trouble = frame.trouble or self._judge(frame.view, frame.stamp_ns)

    def _judge(self, view: Array, stamp_ns: int) -> str:
        # A live sensor's noise never repeats a picture exactly.
        if not np.array_equal(view, self.view):
            self.view, self._changed_ns = view, stamp_ns
        if cv2.resize(view, (16, 8), interpolation=cv2.INTER_AREA).max() < BLACK_LEVEL:
            return "black"
        return "frozen" if stamp_ns - self._changed_ns >= FROZEN_NS else ""


def ingest(settings: Settings) -> Component:
    return CameraIngest(settings) if settings.policy.sensors == "camera" else NoCameras()


class NoCameras:
    def step(self, now_ns: int, inputs: Mail) -> Mail:
        return {topics.CAMERA_HEALTH: [Health(now_ns)]}


class CameraIngest:
    """The cameras need not be triggered together: a set keeps each one's stamp."""

    def __init__(self, settings: Settings) -> None:
        self._feeds = [_Feed(index, camera) for index, camera in enumerate(settings.cameras.cameras)]
        self._spare = [_can_spare(settings, index) for index in range(len(self._feeds))]
        self._health, self._set_ns = Health(NEVER_NS), NEVER_NS

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        for feed in self._feeds:
            feed.take(now_ns, inputs)
        feeds = self._punctual(now_ns)
        frames = dict(zip(feeds, _set(feeds), strict=False))
        for feed, frame in frames.items():
            self._set_ns = now_ns
            feed.look(frame)
        health, lost = self._diagnose(now_ns, feeds)
        changed = (health.fault, health.degraded) != (self._health.fault, self._health.degraded)
        news = changed or is_stale(self._health, now_ns, 80 * MILLISECOND)
        self._health, views = health if news else self._health, []
        if frames and not health.fault:
            latest_ns = max(frame.stamp_ns for feed, frame in frames.items() if feed is not lost)
            stamps_ns = tuple(latest_ns if feed is lost else frames[feed].stamp_ns for feed in self._feeds)
            views.append(
                Views(stamps_ns, np.concatenate([NO_VIEW if each is lost else each.view for each in self._feeds]))
            )
        return {topics.VIEWS: views, topics.CAMERA_HEALTH: [health] * news}

    def _punctual(self, now_ns: int) -> list[_Feed]:
        """All the cameras, unless just one is overdue and can be spared."""
        late = [
            n
            for n, feed in enumerate(self._feeds)
            if abs(now_ns - feed.arrived_ns) > feed.period_ns + OVERDUE_NS or abs(now_ns - feed.newest_ns) > SILENT_NS
        ]
        return [feed for n, feed in enumerate(self._feeds) if not (late == [n] and self._spare[n])]

    def _diagnose(self, now_ns: int, punctual: list[_Feed]) -> tuple[Health, _Feed | None]:
        """Also the camera that is lost, if the car can carry on without it."""
        troubles = [
            "silent" if feed not in punctual or abs(now_ns - feed.newest_ns) > SILENT_NS else feed.trouble
            for feed in self._feeds
        ]
        said = [
            _about([name for name, each in zip(CAMERAS, troubles, strict=True) if each == kind], *wording)
            for kind, wording in COMPLAINTS.items()
            if kind in troubles
        ]
        others = [each for each in troubles if each and each not in COMPLAINTS]
        if abs(now_ns - self._set_ns) > SILENT_NS:
            others.append("the cameras' stamps are more than a frame apart; stamp them from one clock")
        troubled = [n for n, each in enumerate(troubles) if each]
        if len(troubled) != 1 or troubles[troubled[0]] not in LOSSES:
            return Health(now_ns, next(iter(said + others), "")), None
        if not self._spare[troubled[0]]:
            return Health(now_ns, f"{said[0]}, and no range sensor covers that end"), None
        return Health(now_ns, next(iter(others), ""), said[0]), self._feeds[troubled[0]]


def _set(feeds: list[_Feed]) -> list[_Frame]:
    """The newest frames, unless one camera's next is about to arrive or its frames always arrive late."""
    if not all(feed.waiting for feed in feeds):
        return []
    stamps = [feed.newest_ns for feed in feeds]
    if all(feed.newest_ns > max(stamps) - SPREAD_OF_PERIOD * feed.period_ns for feed in feeds):
        return [feed.waiting[-1] for feed in feeds]
    frames = [min(feed.waiting, key=lambda frame: abs(frame.stamp_ns - min(stamps))) for feed in feeds]
    together = np.ptp([frame.stamp_ns for frame in frames]) < SPREAD_OF_PERIOD * min(f.period_ns for f in feeds)
    return frames if together else []
