"""A scene as MuJoCo draws it: textured ground and walls, paint, and cars made of meshes."""

import math
from itertools import product
from typing import Any

import cv2
import mujoco
import numpy as np
from transforms3d.euler import euler2quat

from copark_ros.core.geometry import Array, Pose, compose
from copark_ros.sim.scene import Obstacle, Scene, edges_of

BOX, CYLINDER, MESH = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CYLINDER, mujoco.mjtGeom.mjGEOM_MESH
TEXTURE_PX, SHEET_M = 256, 0.02
CAR_PAINTS = (
    (0.9, 0.9, 0.9),
    (0.6, 0.62, 0.65),
    (0.08, 0.08, 0.09),
    (0.6, 0.07, 0.07),
    (0.1, 0.2, 0.5),
    (0.3, 0.3, 0.32),
)
RUBBER, GLASS, ALLOY, ORANGE = (0.07, 0.07, 0.07), (0.08, 0.11, 0.14), (0.65, 0.65, 0.68), (1.0, 0.35, 0.05)


def _speckled(rng: np.random.Generator, grit: float, stains: float) -> Array:
    """A tile that repeats without a seam."""
    noise = rng.standard_normal((2, TEXTURE_PX, TEXTURE_PX)).astype(np.float32)
    blurred = cv2.GaussianBlur(np.tile(noise[1], (3, 3)), (0, 0), 9)[TEXTURE_PX:-TEXTURE_PX, TEXTURE_PX:-TEXTURE_PX]
    return 0.8 * (1 + grit * noise[0] + stains * blurred / blurred.std())


def _bricks(rng: np.random.Generator) -> Array:
    row, column = np.indices((TEXTURE_PX, TEXTURE_PX))
    column = (column + 32 * (row // 32 % 2)) % TEXTURE_PX
    shades = rng.uniform(0.75, 1.05, (8, 4))[row // 32, column // 64]
    return _speckled(rng, 0.05, 0.03) * np.where((row % 32 < 3) | (column % 64 < 3), 1.2, shades)


class Scenery:
    """Nothing here collides: contact is judged by the scene's outlines, as in the other simulator."""

    def __init__(self, spec: Any, scene: Scene, rng: np.random.Generator) -> None:
        self._spec, self._rng = spec, rng
        self._light(scene)
        self._material("ground", _speckled(rng, rng.uniform(0.05, 0.15), rng.uniform(0.02, 0.07)), rng.uniform(2, 5))
        self._material("concrete", _speckled(rng, 0.04, 0.06), 2.0)
        self._material("brick", _bricks(rng), 1.2)
        spec.add_material(name="gloss", specular=0.8, shininess=0.7)
        floor = rng.uniform(0.3, 0.75) * rng.uniform(0.93, 1.07, 3)
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_PLANE, size=(80, 80, 40), material="ground", rgba=(*floor, 1)
        )
        paint, width_m = (0.95, 0.95, 0.92) if rng.random() < 0.7 else (0.95, 0.78, 0.15), rng.uniform(0.1, 0.15)
        for slot in scene.slots:
            for edge in edges_of(np.array(slot), closed=True):
                self._strip(edge, width_m, 0.002, paint)
        for obstacle in scene.obstacles:
            self._obstacle(obstacle)
        for mover in scene.movers:
            body, (length, width) = spec.worldbody.add_body(mocap=True), np.divide(mover.size_m, 2)
            for z in (0.42, 1.27):
                self.solid(body, BOX, (0, 0, 0), z, (length, width, 0.42), rng.uniform(0.05, 0.7, 3))

    def _light(self, scene: Scene) -> None:
        rng, spec, sun = self._rng, self._spec, self._rng.uniform(0.25, 0.6)
        bearing, slant = rng.uniform(0, math.tau), rng.uniform(0.3, 1.2)
        way, middle = np.array([slant * math.cos(bearing), slant * math.sin(bearing), -1]), (*scene.goal[:2], 0)
        spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [1.05 - sun] * 3, [0] * 3
        spec.visual.headlight.specular = [0] * 3
        directional = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        spec.worldbody.add_light(type=directional, pos=middle - 10 * way, dir=way, diffuse=[sun] * 3, castshadow=True)
        sky = mujoco.mjtTexture.mjTEXTURE_SKYBOX, mujoco.mjtBuiltin.mjBUILTIN_GRADIENT
        spec.add_texture(
            name="sky", type=sky[0], builtin=sky[1], rgb1=(0.4, 0.6, 0.9), rgb2=(1, 1, 1), width=32, height=32
        )

    def _material(self, name: str, shades: Array, tile_m: float) -> None:
        kind = mujoco.mjtTexture.mjTEXTURE_2D
        texture = self._spec.add_texture(name=name, type=kind, width=TEXTURE_PX, height=TEXTURE_PX, nchannel=3)
        texture.data = np.repeat(255 * shades.clip(0, 1), 3).astype(np.uint8).tobytes()
        material = self._spec.add_material(name=name, texuniform=True, texrepeat=[2 / tile_m] * 2, specular=0.05)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name

    @staticmethod
    def solid(body: Any, kind: Any, at: Pose, z: float, size: Any, colour: Any, roll: float = 0.0, **rest: Any) -> None:
        place = {"pos": (*at[:2], z), "quat": euler2quat(roll, 0, at[2])}
        body.add_geom(type=kind, size=size, rgba=(*colour, 1), contype=0, conaffinity=0, mass=0, **place, **rest)

    def _hull(self, body: Any, at: Pose, points: Any, colour: Any) -> None:
        name = f"mesh {len(self._spec.meshes)}"
        self._spec.add_mesh(name=name, uservert=np.ravel(points))
        self.solid(body, MESH, at, 0, (0, 0, 0), colour, meshname=name, material="gloss")

    def _strip(self, edge: Array, width_m: float, height_m: float, colour: Any, **rest: Any) -> None:
        (x, y), (dx, dy) = (edge[:2] + edge[2:]) / 2, edge[2:] - edge[:2]
        self._block((x, y, math.atan2(dy, dx)), math.hypot(dx, dy) + width_m, width_m, height_m, colour, **rest)

    def _block(self, at: Pose, length: float, width: float, height: float, colour: Any, **rest: Any) -> None:
        """It lies on its side, since a texture goes on the faces across z."""
        self.solid(
            self._spec.worldbody, BOX, at, height / 2, (length / 2, height / 2, width / 2), colour, math.pi / 2, **rest
        )

    def _obstacle(self, obstacle: Obstacle) -> None:
        rng, world, height, (corners, closed) = self._rng, self._spec.worldbody, obstacle.height_m, obstacle.outline
        (x, y), sides, degrees = cv2.minAreaRect(corners.astype(np.float32))
        at, (length, width) = (x, y, math.radians(degrees + 90 * (sides[0] < sides[1]))), sorted(sides, reverse=True)
        is_box = closed and cv2.contourArea(corners.astype(np.float32)) > 0.97 * length * width > 0
        brick = obstacle.kind == "wall" and rng.random() < 0.4
        colour = (0.75, 0.42, 0.32) if brick else rng.uniform(0.6, 1) * rng.uniform(0.94, 1, 3)
        material = "brick" if brick else "concrete"
        if not is_box:
            for edge in edges_of(corners, closed):
                self._strip(edge, SHEET_M, height, colour, material=material)
        elif obstacle.kind == "car" and height > 1:
            self.car(world, compose(at, (0, 0, math.pi * rng.integers(2))), length, width, height)
        elif obstacle.kind == "cone":
            ring = [(width * 0.42 * math.cos(a), width * 0.42 * math.sin(a), 0) for a in np.arange(12) * math.tau / 12]
            self._hull(world, at, [*ring, *(np.multiply(ring, 0.15) + np.array([0, 0, height]))], ORANGE)
            self.solid(world, BOX, at, 0.02, (length / 2, width / 2, 0.02), ORANGE)
        else:
            self._block(at, length, width, height, colour, material=material)
            for n in range(4 * (obstacle.kind == "pillar")):
                stripe = RUBBER if n % 2 else (0.95, 0.8, 0.1)
                self.solid(world, BOX, at, 0.3 + 0.2 * n, (length / 2 + 0.002, width / 2 + 0.002, 0.1), stripe)

    def shell(self, body: Any, at: Pose, length: float, width: float, height: float) -> None:
        """A car without its wheels."""
        paint, waist, ends = CAR_PAINTS[self._rng.integers(len(CAR_PAINTS))], 0.6 * height, length / 2

        def ring(z: float, back: float, front: float, inset: float, chamfer: float) -> list[tuple[float, float, float]]:
            corners = (back, chamfer), (back + chamfer, 0), (front - chamfer, 0), (front, chamfer)
            return [(x, way * (width / 2 - inset - y), z) for (x, y), way in product(corners, (1, -1))]

        lower = ring(0.2, 0.15 - ends, ends - 0.15, 0.05, 0.2), ring(0.33, -ends, ends, 0, 0.16)
        upper = ring(0.6, -ends, ends, 0, 0.16), ring(waist, 0.12 - ends, ends - 0.3, 0.06, 0.25)
        roof = ring(height - 0.05, -0.6 * ends, 0.15 * ends, 0.25, 0.1)
        self._hull(body, at, [*lower, *upper], paint)
        self._hull(body, at, [ring(waist, -0.85 * ends, 0.5 * ends, 0.08, 0.1), roof], GLASS)
        self._hull(body, at, [roof, ring(height, -0.55 * ends, 0.1 * ends, 0.3, 0.1)], paint)
        for way, lamp in ((1, (0.95, 0.95, 0.85)), (-1, (0.7, 0.03, 0.03))):
            self.solid(body, BOX, compose(at, (way * ends, 0, 0)), 0.45, (0.002, 0.26, 0.055), (0.9, 0.9, 0.85))
            self.solid(body, BOX, compose(at, (way * (ends - 0.05), 0, 0)), 0.62, (0.04, 0.38 * width, 0.04), lamp)

    def car(self, body: Any, at: Pose, length: float, width: float, height: float) -> None:
        self.shell(body, at, length, width, height)
        for ahead, left in product((-0.3 * length, 0.3 * length), (0.11 - width / 2, width / 2 - 0.11)):
            hub = compose(at, (ahead, left, 0))
            self.solid(body, CYLINDER, hub, 0.32, (0.32, 0.111, 0), RUBBER, math.pi / 2)
            self.solid(body, CYLINDER, hub, 0.32, (0.2, 0.114, 0), ALLOY, math.pi / 2)
