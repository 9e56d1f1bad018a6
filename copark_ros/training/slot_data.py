"""Labelled pictures from above, stitched from four cameras as any car's are, and as badly."""

import math
import zlib
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from copark_ros.core.geometry import Array, Pose, compose, inverse, transform
from copark_ros.sensing import slots, view
from copark_ros.sensing.slots import CELL_M, CELL_PX, PIXEL_M
from copark_ros.sim import panorama
from copark_ros.sim.car_parks import car_park
from copark_ros.sim.generator import generate
from copark_ros.sim.looks import Looks, grain
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.scene import Scene
from copark_ros.sim.worn_looks import WornLooks

SIZE_PX, POSES_PER_SCENE = 208, 8
HALF_M, CELLS = SIZE_PX * PIXEL_M / 2, SIZE_PX // CELL_PX
CORNER_M, ENTRANCE_M, UNLABELLED = 0.45, 0.3, -1
BODY = (0.0, 2.2, 0.9)

# Of each pixel, from the car's middle.
_LEFT, _AHEAD = np.meshgrid(*[HALF_M - (np.arange(SIZE_PX, dtype=np.float32) + 0.5) * PIXEL_M] * 2)


class Pictures(NamedTuple):
    pixels: Array
    labels: Array  # as the network's answer, with UNLABELLED where TAKEN means nothing


class _Stitcher:
    """One car's cameras, with the faults of its calibration and exposure."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.half_length, self.half_width = rng.uniform(1.9, 2.6), rng.uniform(0.85, 1.15)
        nose, side, mirror = self.half_length - 0.1, self.half_width - 0.05, rng.uniform(0.3, 0.9)
        heights = rng.uniform((0.5, 0.6, 0.85), (0.9, 1.2, 1.25))[[0, 1, 2, 2]]
        self.eyes = np.column_stack([(nose, -nose, mirror, mirror), (0, 0, side, -side), heights])
        past_end, past_side = np.abs(_AHEAD) - self.half_length, np.abs(_LEFT) - self.half_width
        at_end = past_end > np.maximum(past_side * math.tan(rng.uniform(0.15, 1.0)), 0)
        self.camera = np.where(at_end, _AHEAD < 0, 2 + (_LEFT < 0))
        self.body = (past_end < 0) & (past_side < 0)
        sharpness = rng.uniform(0.4, 1)
        self._panoramas = np.empty((4, round(480 * sharpness), round(300 * sharpness), 3), np.uint8)
        _, columns, rows, _ = self._panoramas.shape
        x, y, z = self.eyes.T.astype(np.float32)[:, self.camera]
        askew, tilt = rng.normal(0, rng.uniform(0, 0.008), (2, 4)).astype(np.float32)[:, self.camera]
        bearing = np.arctan2(_LEFT - y, _AHEAD - x) - np.array(view.FACING_RAD, np.float32)[self.camera] + askew
        bearing = (bearing + math.pi) % math.tau - math.pi
        below = panorama.HIGHEST_RAD + np.arctan2(z, np.hypot(_AHEAD - x, _LEFT - y)) + tilt
        self._map = (
            below * (rows / (panorama.HIGHEST_RAD - panorama.LOWEST_RAD)) - 0.5,
            ((1 - bearing / panorama.HALF_SPAN_RAD + 2 * self.camera) * columns / 2 - 0.5).astype(np.float32),
        )

    def picture(self, looks: Looks, pose: Pose) -> Array:
        for (ahead, left, z), facing, out in zip(self.eyes, view.FACING_RAD, self._panoramas, strict=True):
            x, y, yaw = compose(pose, (ahead, left, facing))
            ground, everywhere = (
                (looks.ground, looks.origin, grain(), looks.roughness),
                np.ones(out.shape[:2], np.uint8),
            )
            panorama.draw(looks.faces([]), *ground, looks.sky, (x, y, z, yaw), out, everywhere, 0.0)
        stacked = self._panoramas.reshape(-1, *self._panoramas.shape[2:])
        return cv2.remap(stacked, *self._map, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _glare(rng: np.random.Generator) -> Array:
    """Lamps mirrored in a polished or wet floor. Most are streaks that point at the car."""
    glare = np.zeros((SIZE_PX, SIZE_PX), np.uint8)
    for _ in range(rng.integers(1, 9)):
        x, y = rng.uniform(0, SIZE_PX, 2)
        angle = (
            math.degrees(math.atan2(y - SIZE_PX / 2, x - SIZE_PX / 2)) if rng.random() < 0.6 else rng.uniform(0, 180)
        )
        cv2.ellipse(glare, ((x, y), (rng.uniform(4, 50), rng.uniform(2, 12)), angle), int(rng.integers(60, 256)), -1)
    halo = cv2.resize(cv2.GaussianBlur(glare[::4, ::4], (0, 0), rng.uniform(1, 4)), glare.shape)
    return cv2.GaussianBlur(glare, (0, 0), rng.uniform(0.7, 3)) * rng.uniform(0, 1) + halo * rng.uniform(0, 2)


def _spoilt(picture: Array, stitcher: _Stitcher, rng: np.random.Generator) -> Array:
    exposure = np.exp(rng.normal(0, rng.uniform(0, 0.25), (4, 1)) + rng.normal(0, 0.04, (4, 3))).astype(np.float32)
    light = cv2.resize(np.exp(rng.normal(0, rng.uniform(0, 0.4), (4, 4))).astype(np.float32), (SIZE_PX, SIZE_PX))
    if rng.random() < 0.4:  # the car's own shadow
        x, y = rng.uniform(-1.3, 1.3, 2)
        shadow = (np.abs(_AHEAD - x) < stitcher.half_length) & (np.abs(_LEFT - y) < stitcher.half_width)
        light *= 1 - rng.uniform(0.2, 0.7) * cv2.GaussianBlur(shadow.astype(np.float32), (0, 0), rng.uniform(0.5, 4))
    saturation = rng.uniform(0.3, 1.05)
    pixels: Array = cv2.transform(picture * exposure[stitcher.camera], saturation * np.eye(3) + (1 - saturation) / 3)
    pixels *= light[..., None]
    pixels *= np.float32(rng.uniform(50, 150) / (pixels[::8, ::8].mean() + 1))
    if rng.random() < 0.35:
        pixels += _glare(rng)[..., None]
    sharpening = rng.uniform(-0.7, 0.8)
    pixels = cv2.addWeighted(
        pixels, 1 + sharpening, cv2.GaussianBlur(pixels, (5, 5), 0), -sharpening, rng.uniform(-20, 30)
    )
    pixels = pixels + rng.standard_normal((SIZE_PX, SIZE_PX, 1), np.float32) * np.float32(rng.uniform(0, 4))
    pixels[stitcher.body] = rng.uniform(0, 255, 3) * rng.choice([0, 0, 0.1, 1])
    if rng.random() < 0.3:  # a drawing of the car
        shape = (
            (SIZE_PX / 2, SIZE_PX / 2),
            (1.8 * stitcher.half_width / PIXEL_M, 1.9 * stitcher.half_length / PIXEL_M),
            0,
        )
        cv2.ellipse(pixels, shape, rng.uniform(0, 255, 3).tolist(), -1)
    return pixels.clip(0, 255).astype(np.uint8)


def _in_picture(points: Array) -> Array:
    """From the car's middle to a `Corner`'s coordinates."""
    return HALF_M - points[..., 1] + 1j * (HALF_M - points[..., 0])


def _is_visible(corners: Array, pose: Pose, stitcher: _Stitcher, blocking: shapely.Geometry) -> Array:
    at = _in_picture(corners) / PIXEL_M
    row, column = (part.astype(int).clip(0, SIZE_PX - 1) for part in (at.imag, at.real))
    sights = np.stack([stitcher.eyes[stitcher.camera[row, column], :2], corners], axis=1)
    hidden = shapely.intersects(blocking, shapely.linestrings(transform(pose, sights)))
    return ~hidden & ~stitcher.body[row, column] & (np.abs(corners).max(axis=1) < HALF_M)


def _labels(outlines: Array, taken: Array, visible: Array) -> Array:
    """`outlines` are the slots' four corners in the picture, and `visible` says which of the first two can be seen."""
    cells, labels = slots.cell_centres(CELLS, CELLS)[..., None], np.zeros((slots.CHANNELS, CELLS, CELLS), np.float32)
    first, second, _, last = outlines.T
    inward = (last - first) / np.abs(last - first)
    if visible.any():
        corners, inwards = outlines[:, :2][visible], np.column_stack([inward, inward])[visible]
        nearest = np.abs(corners - cells).argmin(-1)
        way = (corners[nearest] - cells[..., 0]) / CELL_M
        near = np.abs(way) < CORNER_M / CELL_M
        labels[: slots.INWARD_Y + 1] = near * np.array(
            [near, way.real, way.imag, inwards[nearest].real, inwards[nearest].imag]
        )
    on_entrance = (cells - first) / (second - first)
    off_m = np.abs((on_entrance - on_entrance.real.clip(0, 1)) * (second - first))
    labels[slots.ENTRANCE] = (off_m < ENTRANCE_M).any(-1)
    across = ((cells - first) / inward).imag / ((second - first) / inward).imag
    deep = on_entrance.imag / ((last - first) / (second - first)).imag
    inside = (np.abs(across - 0.5) < 0.42) & (deep > 0) & (deep < 1)
    labels[slots.TAKEN] = np.where(inside.any(-1), (inside & taken).any(-1), UNLABELLED)
    return labels


def _pose(scene: Scene, edges: Array, rng: np.random.Generator) -> Pose:
    """Of the car's middle: mostly along the aisle, and sometimes on its way into a slot."""
    half_m, middle = np.abs(np.array(scene.slots)[..., 1]).min(), compose(scene.start, (scene.vehicle.hull[0], 0, 0))
    for _ in range(50):
        x, aside_m, yaw = rng.uniform(-6, 6), rng.uniform(-1, 1), rng.integers(2) * math.pi + rng.normal(0, 0.08)
        pose: Pose = x, middle[1] + aside_m * max(1.0, half_m - 0.9), yaw
        if rng.random() < 0.35:
            slot = np.array(scene.slots[rng.integers(len(scene.slots))])
            x, y = slot[:2].mean(axis=0) + rng.uniform(-0.6, 0.4) * (slot[3] - slot[0]) + rng.normal(0, 0.8, 2)
            pose = x, y, rng.uniform(0, math.tau)
        if abs(pose[0]) < 9 and clearance_at(edges, pose, BODY, 1.0) > 0.1:
            return pose
    return middle


def render(name: str, count: int) -> Pictures:
    """A tenth of the scenes are the simulator's usual ones, as it usually draws them."""
    rng, pixels, labels = np.random.default_rng(zlib.crc32(name.encode())), [], []
    for index in range(count):
        plain = index % 10 == 9
        scene = generate(name, int(rng.integers(3_000)), fleet=True) if plain else car_park(f"{name}/{index}")
        looks, stitcher, edges = (Looks if plain else WornLooks)(scene, rng), _Stitcher(rng), scene.edges()
        things = [shapely.Polygon(each.points) for each in scene.obstacles if each.height_m > 0.3]
        blocking, outlines = shapely.union_all(things), np.array(scene.slots)
        taken = shapely.intersects(shapely.buffer(shapely.polygons(outlines), -0.4)[:, None], things).any(axis=1)
        for _ in range(POSES_PER_SCENE):
            pose = _pose(scene, edges, rng)
            local = transform(inverse(pose), outlines)
            visible = _is_visible(local[:, :2].reshape(-1, 2), pose, stitcher, blocking).reshape(-1, 2)
            pixels.append(_spoilt(stitcher.picture(looks, pose), stitcher, rng))
            labels.append(_labels(_in_picture(local), taken, visible))
    return Pictures(np.array(pixels), np.array(labels))
