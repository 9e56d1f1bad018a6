"""Collects what a replay page shows: five frames a second of pictures, sensed points, speed and steering."""

import base64
from typing import Any

import cv2
import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import Array
from copark_ros.core.messages import Mail
from copark_ros.policy.cache_values import SCALES
from copark_ros.sim import dynamics
from copark_ros.sim.cameras import DEFAULT_SIZE
from copark_ros.sim.car import SimulatedCar

EVERY_NTH_CAMERA_SET = 2
MOST_POINTS = 800
SHOWN = (topics.VIEWS, topics.OBSTACLES, topics.STATUS, topics.COMMAND, topics.CACHE)


def _mosaic(four: list[Array]) -> str:
    grid = cv2.cvtColor(np.vstack([np.hstack(four[:2]), np.hstack(four[2:])]), cv2.COLOR_RGB2BGR)
    return base64.b64encode(cv2.imencode(".jpg", grid, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()).decode()


class Film:
    """A watcher for `run_scene`. Poses are in the frame of the scene's start."""

    def __init__(self) -> None:
        self.frames: list[dict[str, Any]] = []
        self._latest: dict[str, Any] = {}
        self._camera_sets = 0

    def __call__(self, time_s: float, car: SimulatedCar, mail: Mail) -> None:
        self._latest.update({topic: mail[topic][-1] for topic in (*SHOWN, *topics.IMAGES) if mail.get(topic)})
        if topics.IMAGES[-1] not in mail and topics.SCANS not in mail:
            return
        self._camera_sets += 1
        if self._camera_sets % EVERY_NTH_CAMERA_SET == 0:
            return
        views, obstacles, status, command, cache = map(self._latest.get, SHOWN)
        pictures = [
            cv2.resize(self._latest[topic].pixels, DEFAULT_SIZE, interpolation=cv2.INTER_AREA)
            for topic in topics.IMAGES
            if topic in self._latest
        ]
        self.frames.append(
            {
                "t": time_s,
                "pose": car.pose,
                "movers": [walker.pose for walker in car.walkers],
                "speed": [float(car.state[dynamics.SPEED]), command.speed_mps if command else 0],
                "steer": [float(car.state[dynamics.STEER]), command.steer_rad if command else 0],
                "cache": [round(value, 3) for value in cache.values.values()] if cache else [0] * len(SCALES),
                "status": status.text if status else "",
                "points_cm": (100 * obstacles.points[:: 1 + len(obstacles.points) // MOST_POINTS, :2])
                .round()
                .astype(int)
                .tolist()
                if obstacles
                else [],
                "cameras": _mosaic(pictures) if len(pictures) == len(topics.IMAGES) else "",
                "views": _mosaic(np.split(views.pixels, 4)) if views else "",
            }
        )
