"""The simulated fisheye cameras, each mounted a little off from where the stack believes it is."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Protocol

import cv2
import numpy as np
from transforms3d.axangles import axangle2mat

from copark_ros.core.geometry import Array, Pose, compose
from copark_ros.core.lens import Lens
from copark_ros.core.vehicle import Camera, Rig, Vehicle
from copark_ros.sensing import fisheye
from copark_ros.sim import panorama
from copark_ros.sim.looks import Looks, grain

DEFAULT_SIZE = (320, 180)
MOUNTING_ERROR_RAD = math.radians(0.5)
HALF_FIELD_RAD = math.radians(95)
NOISE_ROWS = 64


def _own_body(vehicle: Vehicle) -> list[tuple[Array, Array]]:
    """The car as boxes, each by its lowest and highest corner: the shell and a bumper at either end."""
    tail, nose, side = -vehicle.rear_overhang_m, vehicle.wheelbase_m + vehicle.front_overhang_m, vehicle.width_m / 2
    return [
        (np.array([tail + 0.09, -side + 0.05, 0.2]), np.array([nose - 0.06, side - 0.05, 0.95])),
        (np.array([tail + 0.09, -side + 0.15, 0.95]), np.array([0.8 * vehicle.wheelbase_m, side - 0.15, 1.45])),
        (np.array([tail, -0.65 * side, 0.25]), np.array([nose, 0.65 * side, 0.5])),
    ]


def lens_of(camera: Camera) -> Lens:
    assert camera.lens, "a simulated camera needs a lens"
    return camera.lens


@lru_cache(maxsize=8)
def _lens(camera: Camera, vehicle: Vehicle) -> tuple[Array, Array, Array]:
    """Each pixel's direction in base_link, how bright the lens leaves it, and the shade of any bodywork in it."""
    local = fisheye.unproject(lens_of(camera)).astype(np.float32)
    rays = local @ fisheye.base_from_camera(camera).T.astype(np.float32)
    brightness = (0.8 + 0.2 * local[..., 0]) * (local[..., 0] > math.cos(HALF_FIELD_RAD))
    inverse = np.moveaxis(1 / np.where(np.abs(rays) < 1e-6, 1e-6, rays), -1, 0).copy()
    bodywork = np.zeros(brightness.shape, np.float32)
    for corners in _own_body(vehicle):
        low, high = (inverse * (corner - camera.position_m).astype(np.float32)[:, None, None] for corner in corners)
        enter, leave = np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)
        bodywork = np.where((enter < leave) & (enter > 0), 0.45 + 0.5 / (1 + np.abs(enter)), bodywork)
    return rays, brightness, bodywork


class _Fisheye:
    def __init__(self, camera: Camera, vehicle: Vehicle, looks: Looks, rng: np.random.Generator):
        rays, brightness, bodywork = _lens(camera, vehicle)
        askew = axangle2mat(rng.standard_normal(3), rng.uniform(0, MOUNTING_ERROR_RAD))
        ahead, left, up = cv2.split(cv2.transform(rays, axangle2mat((0, 0, 1), -camera.yaw_rad) @ askew))
        columns, rows = round(1.15 * lens_of(camera).width), round(0.62 * lens_of(camera).width)
        self.noise_row = 0
        self.frame: Array = np.empty(0)
        self.drawn: object = None  # the view of which `frame` is the picture without noise
        self.camera, self.panorama = camera, np.empty((columns, rows, 3), np.uint8)
        elevation, span = np.arctan2(up, cv2.magnitude(ahead, left)), panorama.HIGHEST_RAD - panorama.LOWEST_RAD
        self.map = cv2.convertMaps(
            (panorama.HIGHEST_RAD - elevation) * (rows / span) - 0.5,
            (1 - np.arctan2(left, ahead) / panorama.HALF_SPAN_RAD) * (columns / 2) - 0.5,
            cv2.CV_16SC2,
        )
        exposure = brightness * np.float32(rng.uniform(0.85, 1.2))
        sources = self.map[0][exposure * (bodywork == 0) > 0].clip(0, (rows - 1, columns - 1))
        shown = np.zeros((columns, rows), np.uint8)
        shown[sources[:, 1], sources[:, 0]] = 1
        self.wanted = cv2.dilate(shown, np.ones((3, 3), np.uint8))  # the part of the panorama that the frame needs
        self.gain = cv2.merge([cv2.convertScaleAbs(exposure * (bodywork == 0), alpha=128)] * 3)
        self.bodywork = cv2.merge([cv2.convertScaleAbs(exposure * bodywork, alpha=tint) for tint in looks.body])


class Photographer(Protocol):
    def capture(self, pose: Pose, movers: list[Pose], which: Iterable[int] = range(4)) -> list[Array]:
        """RGB frames."""


class Cameras:
    def __init__(self, vehicle: Vehicle, rig: Rig, looks: Looks, rng: np.random.Generator):
        self._looks, self._rng = looks, rng
        self._fisheyes = [_Fisheye(camera, vehicle, looks, rng) for camera in rig.cameras]
        lens = lens_of(rig.front)  # all four have the same size
        noise = rng.standard_normal((lens.height + NOISE_ROWS, lens.width, 3), np.float32) * rng.uniform(0.7, 3.0)
        self._noise = noise.round().astype(np.int8)

    def capture(self, pose: Pose, movers: list[Pose], which: Iterable[int] = range(4)) -> list[Array]:
        looks, faces, frames = self._looks, self._looks.faces(movers), []
        for each in (self._fisheyes[n] for n in which):
            x, y, z = each.camera.position_m
            x, y, yaw = compose(pose, (x, y, each.camera.yaw_rad))
            eye = (x, y, z, yaw)
            if each.drawn != (eye, movers):  # a parking car often stands
                ground = looks.ground, looks.origin, grain(), looks.roughness
                panorama.draw(faces, *ground, looks.sky, eye, each.panorama, each.wanted, looks.gloss)
                frame = cv2.remap(each.panorama, *each.map, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                each.frame = cv2.add(cv2.multiply(frame, each.gain, scale=1 / 128), each.bodywork)
                each.drawn = eye, list(movers)
            each.noise_row = (each.noise_row + int(self._rng.integers(1, NOISE_ROWS))) % NOISE_ROWS
            noise = self._noise[each.noise_row :][: len(each.frame)]
            frames.append(cv2.add(each.frame, noise, dtype=cv2.CV_8U))
        return frames
