"""Demonstrations from recordings. A manoeuvre is the slow drive before the car is left, and ends at its target."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from copark_ros.core.files import InputError
from copark_ros.core.geometry import relative
from copark_ros.core.messages import NEVER_NS, SECOND, Motion
from copark_ros.core.vehicle import PARK
from copark_ros.policy import interface, waypoints
from copark_ros.policy.imitator import begin_step
from copark_ros.replay.session import bags_at
from copark_ros.sensing import view
from copark_ros.training.bag_labels import replayed, sights
from copark_ros.training.e2e.moments import Moments
from copark_ros.training.lessons import HELD_BACK_EVERY, joined

log = logging.getLogger(__name__)

WITHIN_M, FASTEST_MPS, SHORTEST_M = 12.0, 3.0, 2.0
LEFT_NS, GAP_NS = 20 * SECOND, SECOND  # a car that stands this long has been left, in whatever gear
EVERY_M, MOST_KEPT, MOST_MOMENTS = 0.15, 500, 30_000

Sight = tuple[Motion, Any]


def manoeuvres(seen: Iterable[Sight]) -> Iterator[list[Sight]]:
    """Each is thinned to a sight every few centimetres, and at each change of gear. The last is at rest.

    A recording that ends with the car at rest, but not left, may have been cut at a gear change: that is no manoeuvre.
    """
    kept, before, moved_ns = deque[Sight](maxlen=MOST_KEPT), Motion(NEVER_NS), NEVER_NS
    for motion, what in seen:
        if (
            motion.origin_ns != before.origin_ns
            or motion.stamp_ns - before.stamp_ns > GAP_NS
            or abs(motion.speed_mps) > FASTEST_MPS
        ):
            kept.clear()
        moved_ns, before = moved_ns if motion.standing and kept else motion.stamp_ns, motion
        left = motion.standing and (motion.gear == PARK or motion.stamp_ns - moved_ns > LEFT_NS)
        if (
            left
            or not kept
            or motion.gear != kept[-1][0].gear
            or math.dist(kept[-1][0].pose[:2], motion.pose[:2]) > EVERY_M
        ):
            kept.append((motion, None if left else what()))
        if left:
            near = [*takewhile(lambda each: math.dist(each[0].pose[:2], before.pose[:2]) < WITHIN_M, reversed(kept))]  # noqa: B023
            if math.dist(near[0][0].pose[:2], near[-1][0].pose[:2]) > SHORTEST_M:
                yield near[::-1]
            kept.clear()
            kept.append((motion, what()))


def _moments(bag: Path, model: Path, count: int) -> Iterator[Moments]:
    """One for each manoeuvre."""
    recording, settings = replayed(bag, model)
    car, cameras = settings.vehicle, view.camera_positions(settings.cameras)
    ranged, unknown = settings.lidars or settings.range_sensors, np.full((4, view.COLUMNS), np.nan, np.float32)
    seen = (
        (motion, lambda views=views, label=label: (views, label() if ranged else unknown))
        for views, motion, label in sights(recording, settings)
    )
    for manoeuvre in manoeuvres(seen):
        rows, poses = [], [motion.pose for motion, _ in manoeuvre]
        for n, (motion, (views, ranges)) in enumerate(manoeuvre[:-1]):
            here = motion.pose_at(views.stamp_ns)
            ahead = np.array([relative(here, each) for each in (here, *poses[n + 1 :])])
            taught = waypoints.tokenised(
                ahead, True, begin_step(motion, car.wheelbase_m, car.lock_bend), car.lock_bend, count
            )
            pixels = views.pixels.reshape(4, view.ROWS, view.COLUMNS, 3)
            rows.append((pixels, cameras, ranges, np.array(interface.body(car), "f"), ahead[-1].astype("f"), *taught))
        yield Moments(*map(np.array, zip(*rows, strict=True)))


def read_demonstrations(folder: Path, model: Path, count: int) -> tuple[Moments, Moments]:
    """What to learn from, and every fifth manoeuvre to judge by. Past the limit, all are thinned out evenly."""
    found, every = list[Moments](), 1
    for bag in bags_at(folder):
        before = len(found)
        for moments in _moments(bag, model, count):
            found.append(Moments(*(part[::every].copy() for part in moments)))
            if sum(len(each.goal) for each in found) > MOST_MOMENTS:
                found, every = [Moments(*(part[::2].copy() for part in each)) for each in found], 2 * every
        log.info("%s: %d manoeuvres", bag, len(found) - before)
    if len(found) < 2:
        raise InputError(
            f"{folder}: holds {len(found)} manoeuvres, seen by cameras, that end in P or with 20 s at rest; "
            "record at least two, since one is held back"
        )
    held_back, kept = found[1::HELD_BACK_EVERY], [each for n, each in enumerate(found) if n % HELD_BACK_EVERY != 1]
    return joined(kept), joined(held_back)
