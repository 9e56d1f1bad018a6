"""Fisheye frames from MuJoCo's pinhole renderer: each is remapped from two pictures, one turned to either side."""

import atexit
import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import cv2
import mujoco
import numpy as np
from transforms3d.axangles import axangle2mat
from transforms3d.quaternions import mat2quat

from copark_ros.core.geometry import Array, Pose
from copark_ros.core.vehicle import Camera, Rig
from copark_ros.sensing import fisheye
from copark_ros.sim.cameras import HALF_FIELD_RAD, MOUNTING_ERROR_RAD, lens_of

TURN_RAD = math.radians(48)
HALF_WIDTH, HALF_HEIGHT = 1.15, 2.05  # of each picture, in focal lengths
NOISE = 3
_BODY_FROM_OPENGL = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])
_TURNS = [axangle2mat((0, 0, 1), way * TURN_RAD) for way in (1, -1)]


def _size(camera: Camera) -> tuple[int, int]:
    focal = lens_of(camera).fx
    return 2 * round(focal * HALF_WIDTH), 2 * round(focal * HALF_HEIGHT)


def mount(spec: Any, body: Any, rig: Rig, rng: np.random.Generator) -> None:
    width, height = _size(rig.front)
    spec.visual.global_.offwidth, spec.visual.global_.offheight = 2 * width, height
    spec.visual.quality.shadowsize, spec.visual.quality.offsamples = 512, 0
    # With one stack, a cylinder has no ends.
    spec.visual.quality.numslices, spec.visual.quality.numstacks, spec.visual.quality.numquads = 14, 2, 1
    spec.stat.extent, spec.visual.map.znear, spec.visual.map.zfar, spec.visual.map.shadowclip = 10, 0.003, 8, 1.0
    for camera in rig.cameras:
        askew = axangle2mat(rng.standard_normal(3), rng.uniform(0, MOUNTING_ERROR_RAD))
        for turn in _TURNS:
            quat = mat2quat(askew @ fisheye.base_from_camera(camera) @ turn @ _BODY_FROM_OPENGL)
            body.add_camera(pos=camera.position_m, quat=quat, fovy=math.degrees(2 * math.atan(HALF_HEIGHT)))


def _map(camera: Camera) -> tuple[Array, Array]:
    """From a frame's pixels to the two pictures, which lie side by side and upside down."""
    rays, (width, height) = fisheye.unproject(lens_of(camera)), _size(camera)
    on_right, focal = rays[..., 1] < 0, height / 2 / HALF_HEIGHT
    ahead, left, up = np.moveaxis(np.where(on_right[..., None], rays @ _TURNS[1], rays @ _TURNS[0]), -1, 0)
    columns, rows = width * (0.5 + on_right) - focal * left / ahead - 0.5, height / 2 + focal * up / ahead - 0.5
    columns[rays[..., 0] < math.cos(HALF_FIELD_RAD)] = fisheye.OUTSIDE
    return columns.astype(np.float32), rows.astype(np.float32)


@cache
def _opengl() -> Any:
    """One for the process. Pictures go to each `MjrContext`'s own buffer."""
    context = mujoco.GLContext(1, 1)
    context.make_current()
    atexit.register(context.free)
    return context


class MujocoCameras:
    def __init__(self, model: Any, data: Any, rig: Rig, rng: np.random.Generator) -> None:
        _opengl()
        self._model, self._data, self._rng = model, data, rng
        self._context, self._scene = mujoco.MjrContext(model, 50), mujoco.MjvScene(model, model.ngeom + 10)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._size, self._maps = _size(rig.front), [_map(camera) for camera in rig.cameras]
        self._exposures, self._frames = rng.uniform(0.85, 1.15, 4), dict[int, tuple[Array, Array]]()

    def _draw(self, index: int) -> Array:
        (width, height), eye = self._size, mujoco.MjvCamera()
        for side in range(2):
            eye.type, eye.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 2 * index + side
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(self._model, self._data, mujoco.MjvOption(), None, eye, everything, self._scene)
            self._scene.geoms[0].category = mujoco.mjtCatBit.mjCAT_DECOR  # or the ground would shade itself
            mujoco.mjr_render(mujoco.MjrRect(side * width, 0, width, height), self._scene, self._context)
        pair = np.empty((height, 2 * width, 3), np.uint8)
        mujoco.mjr_readPixels(pair, None, mujoco.MjrRect(0, 0, 2 * width, height), self._context)
        return cv2.convertScaleAbs(cv2.remap(pair, *self._maps[index], cv2.INTER_LINEAR), alpha=self._exposures[index])

    def capture(self, pose: Pose, movers: list[Pose], which: Iterable[int] = range(4)) -> list[Array]:
        """The car's pose is the physics' own, which also has it pitch and roll."""
        for n, (x, y, yaw) in enumerate(movers):
            self._data.mocap_pos[n], self._data.mocap_quat[n] = (x, y, 0), (math.cos(yaw / 2), 0, 0, math.sin(yaw / 2))
        mujoco.mj_kinematics(self._model, self._data)
        state, frames = np.concatenate([self._data.qpos[:7], np.ravel(movers)]), []
        for index in which:
            if index not in self._frames or np.abs(self._frames[index][0] - state).max() > 3e-4:
                self._frames[index] = state, self._draw(index)
            frame = self._frames[index][1]
            noise = self._rng.integers(-NOISE, NOISE + 1, frame.shape, np.int8)
            frames.append(cv2.add(frame, noise, dtype=cv2.CV_8U))
        return frames
