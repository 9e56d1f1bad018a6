"""What a scene looks like under one seed: light, ground, paint, shadows, and each obstacle as coloured prisms."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from copark_ros.core.geometry import Array, Pose, rectangle
from copark_ros.sim.scene import Obstacle, Scene, edges_of

GROUND_PX, GROUND_PX_PER_M = 1152, 28.0
GRAIN_PX = 256
FLAT_M = 0.001  # a prism this low is paint
# Columns of a face: an upright quad, or with CAP the rim of a prism whose top can be seen.
(X0, Y0, X1, Y1, BOTTOM, TOP, RED, GREEN, BLUE, TOP_RED, TOP_GREEN, TOP_BLUE, PRISM, PATTERN, PERIOD, CAP) = range(16)


@dataclass(frozen=True)
class Prism:
    corners: Array
    bottom_m: float
    top_m: float
    colour: Array
    pattern: float = 0.0  # how strongly panels, joints or stripes show
    period_m: float = 1.0
    closed: bool = True


@cache
def grain() -> Array:
    """A tile of noise at several scales, with unit spread."""
    rng = np.random.default_rng(0)
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(GRAIN_PX)] * 2))
    tile = np.fft.ifft2(np.fft.fft2(rng.standard_normal((GRAIN_PX, GRAIN_PX))) / (frequency + 0.02)).real
    return ((tile - tile.mean()) / tile.std()).astype(np.float32)


def _area(corners: Array) -> float:
    edges = edges_of(corners, closed=True)
    return float(np.sum(edges[:, 0] * edges[:, 3] - edges[:, 1] * edges[:, 2]) / 2)


class Looks:
    """Any colour can be ground or obstacle, so none of them means either."""

    CONTACT_LIGHT = (50, 150), (110, 230)  # of 255, on the ground under cars and at the foot of other things

    gloss = 0.0  # of the ground, when it is wet
    camouflage = 0.0  # how far the lower half of each mover has the ground's colour, from 0 to 1

    def __init__(self, scene: Scene, rng: np.random.Generator, most_patches: int = 7) -> None:
        self._rng, self._most_patches = rng, most_patches
        sun_bearing, self._sun_reach = rng.uniform(0, math.tau), rng.uniform(0.3, 1.8)
        self._sun = np.array([math.cos(sun_bearing), math.sin(sun_bearing)])
        self._sunlight = rng.uniform(0.15, 0.6) * (rng.random() < 0.65)
        self._light = rng.uniform(0.65, 1.15) * rng.uniform(0.88, 1.12, 3)
        self.sky = (self._colour(0.4) * 0.6 + rng.uniform(0, 110)) * self._light
        self.roughness = rng.uniform(0.01, 0.09)
        self.body = self._colour(0.5) * self._light
        self.prisms = [prism for obstacle in scene.obstacles for prism in self._dress(obstacle)]
        self._mover_colours = [(self._colour(0.7), self._colour(0.7)) for _ in scene.movers]
        self._mover_shapes = [(mover.size_m, mover.kind) for mover in scene.movers]
        middle = (np.array(scene.start[:2]) + scene.goal[:2]) / 2
        self.origin = middle - GROUND_PX / GROUND_PX_PER_M / 2
        self._scene = scene
        self._still_faces = self._faces(self.prisms, 0)

    @property
    def edges(self) -> Array:
        """Of all that stands up from the ground."""
        return self._still_faces[self._still_faces[:, TOP] > FLAT_M, :4].copy()

    def faces(self, movers: list[Pose]) -> Array:
        prisms = []
        for pose, (size, kind), colours in zip(movers, self._mover_shapes, self._mover_colours, strict=True):
            outline, height = rectangle(pose, (0, size[0] / 2, size[1] / 2)), 1.7 if kind == "person" else 1.5
            prisms += [Prism(outline, 0, height / 2, colours[0]), Prism(outline, height / 2, height, colours[1])]
        if not prisms:
            return self._still_faces
        moving = self._faces(prisms, len(self.prisms))
        if self.camouflage:
            lower = moving[:, BOTTOM] == 0, slice(RED, BLUE + 1)
            moving[lower] += self.camouflage * (self._ground_colour - moving[lower])
        return np.concatenate([self._still_faces, moving])

    @cached_property
    def _ground_colour(self) -> Array:
        middle = slice(GROUND_PX // 2 - 150, GROUND_PX // 2 + 150, 5)
        return np.median(self.ground[middle, middle], axis=(0, 1))

    def _colour(self, vivid_share: float, darkest: float = 25, brightest: float = 235) -> Array:
        rng = self._rng
        spread = 0.8 if rng.random() < vivid_share else 0.08
        return np.clip(rng.uniform(darkest, brightest) * (1 + rng.uniform(-spread, spread, 3)), 8, 250)

    def _dress(self, obstacle: Obstacle) -> list[Prism]:
        rng, height = self._rng, obstacle.height_m
        corners, closed = obstacle.outline
        if closed and _area(corners) < 0:
            corners = corners[::-1]
        if obstacle.kind == "car" and closed and len(corners) == 4 and height > 1:
            return self._car(corners, height)
        colour = self._colour(0.8 if obstacle.kind in ("cone", "unknown") else 0.25)
        pattern, period = rng.uniform(0, 0.35) * (rng.random() < 0.7), rng.uniform(0.3, 2.0)
        if obstacle.kind == "cone" and closed:
            middle, stripe = corners.mean(axis=0), self._colour(0.3)
            steps = (
                (1.0, 0.0, 0.08, colour),
                (0.8, 0.08, 0.4, colour),
                (0.55, 0.4, 0.7, stripe),
                (0.3, 0.7, 1.0, colour),
            )
            return [Prism(middle + (corners - middle) * size, a * height, b * height, c) for size, a, b, c in steps]
        if height > 0.5 and rng.random() < 0.5:
            band = rng.uniform(0.1, min(height - 0.1, 1.2))
            return [
                Prism(corners, 0, band, self._colour(0.6), rng.uniform(0, 0.5), rng.uniform(0.15, 1.0), closed),
                Prism(corners, band, height, colour, pattern, period, closed),
            ]
        return [Prism(corners, 0, height, colour, pattern, period, closed)]

    def _car(self, corners: Array, height: float) -> list[Prism]:
        rng = self._rng
        if np.linalg.norm(corners[1] - corners[0]) < np.linalg.norm(corners[2] - corners[1]):
            corners = np.roll(corners, 1, axis=0)
        corners = np.roll(corners, 2 * rng.integers(2), axis=0)

        def part(back: float, front: float, right: float, left: float) -> Array:
            u, v = np.array([[back, front, front, back], [right, right, left, left]])[:, :, None]
            return (1 - v) * ((1 - u) * corners[0] + u * corners[1]) + v * ((1 - u) * corners[3] + u * corners[2])

        paint, tyre, glass = self._colour(0.55), self._colour(0, 12, 45), self._colour(0.2, 15, 90)
        sill, waist = rng.uniform(0.14, 0.3), height * rng.uniform(0.55, 0.66)
        bumper, trim = sill + rng.uniform(0.1, 0.3), paint if rng.random() < 0.5 else self._colour(0.1, 15, 150)
        cabin = part(rng.uniform(0.03, 0.25), rng.uniform(0.65, 0.75), 0.06, 0.94)
        prisms = [
            Prism(corners, sill, bumper, trim),
            Prism(corners, bumper, waist, paint, rng.uniform(0, 0.2), rng.uniform(0.5, 1.3)),
            Prism(cabin, waist, height - 0.08, glass, 0.3, 0.9),
            Prism(cabin, height - 0.08, height, paint),
        ]
        for axle in (rng.uniform(0.17, 0.22), rng.uniform(0.78, 0.83)):
            for right, left in ((-0.001, 0.12), (0.88, 1.001)):
                prisms.append(Prism(part(axle - 0.045, axle + 0.045, right, left), 0, 0.1, tyre))
                prisms.append(Prism(part(axle - 0.07, axle + 0.07, right, left), 0.1, 0.6, tyre, 0.5, 0.22))
        return prisms

    def _faces(self, prisms: list[Prism], first: int) -> Array:
        if not prisms:
            return np.empty((0, CAP + 1))
        edges = [edges_of(prism.corners, prism.closed) for prism in prisms]
        rows = [
            (p.bottom_m, p.top_m, *p.colour, *p.colour, n, p.pattern, p.period_m, p.closed)
            for n, p in enumerate(prisms, first)
        ]
        faces = np.hstack([np.concatenate(edges), np.repeat(rows, list(map(len, edges)), axis=0)])
        normals = np.column_stack([faces[:, Y1] - faces[:, Y0], faces[:, X0] - faces[:, X1]])
        facing = normals @ self._sun / np.maximum(np.linalg.norm(normals, axis=1), 1e-9)
        shade = 0.8 * (1 - self._sunlight) + 0.12 * facing + 1.1 * self._sunlight * np.maximum(facing, 0)
        faces[:, RED : BLUE + 1] *= shade[:, None] * self._light
        faces[:, TOP_RED : TOP_BLUE + 1] *= self._light
        return faces

    def _pixels(self, points: Array, scale: float = 1.0) -> Array:
        """Fixed-point ground pixels for OpenCV's drawing calls with shift=4."""
        return (
            np.clip(((points - self.origin) * GROUND_PX_PER_M * scale - 0.5) * 16, -1e6, 1e6).round().astype(np.int32)
        )

    def _fill(self, image: Array, points: Array, colour: Array | float) -> None:
        pixels = self._pixels(points, len(image) / GROUND_PX)
        cv2.fillPoly(image, [pixels], np.broadcast_to(colour, 3).tolist(), cv2.LINE_AA, 4)

    def _line(self, ground: Array, edge: Array, width_m: float, colour: Array) -> None:
        start, end = self._pixels(edge.reshape(2, 2)).tolist()
        cv2.line(ground, start, end, colour.tolist(), max(1, round(width_m * GROUND_PX_PER_M) - 1), cv2.LINE_AA, 4)

    @cached_property
    def ground(self) -> Array:
        scene, rng, span = self._scene, self._rng, GROUND_PX / GROUND_PX_PER_M
        base = self._colour(0.2, 55, 190)
        cells = int(rng.integers(12, 90))
        blotches = base * (1 + rng.uniform(0.01, 0.1) * rng.standard_normal((cells, cells, 1)))
        ground = cv2.resize(blotches.clip(0, 255).astype(np.uint8), (GROUND_PX, GROUND_PX))
        paint = self._colour(0.35, 170, 250)

        def somewhere() -> Pose:
            x, y = self.origin + span / 2 + rng.uniform(-11, 11, 2)
            return x, y, rng.uniform(0, math.tau)

        for _ in range(rng.integers(0, self._most_patches + 1)):  # repairs, covers and painted patches
            colour = base * rng.uniform(0.6, 1.3) if rng.random() < 0.75 else self._colour(0.6)
            self._fill(ground, rectangle(somewhere(), (0, rng.uniform(0.2, 3), rng.uniform(0.2, 1.5))), colour)
        for _ in range(rng.integers(0, self._most_patches + 1)):  # joints, cracks and stray markings
            edge = rectangle(somewhere(), (0, rng.uniform(0.5, 12), 0))[:2]
            if rng.random() < 0.6:
                self._line(ground, edge, 0.04, base * rng.uniform(0.4, 0.9))
            else:
                self._line(ground, edge, rng.uniform(0.08, 0.18), paint)
        wear, width, entrance = rng.uniform(0, 0.6), rng.uniform(0.08, 0.16), rng.random() < 0.7
        for slot in scene.slots:
            if rng.random() < 0.06:
                self._fill(ground, np.array(slot), (base + self._colour(0.9)) / 2)
            for edge in edges_of(np.array(slot), closed=True)[0 if entrance else 1 :]:
                self._line(ground, edge, width, paint + (base - paint) * wear * rng.random())

        overhead = [somewhere() for _ in range(rng.integers(0, self._most_patches // 2 + 1))]
        lit = cv2.resize(self._shadows(scene, overhead), (GROUND_PX, GROUND_PX))
        ground = cv2.multiply(ground, cv2.merge([lit] * 3), scale=1 / 255)
        return cv2.transform(ground, np.diag(self._light))

    def _shadows(self, scene: Scene, overhead: list[Pose]) -> Array:
        """How much light reaches the ground, at half its resolution. `overhead` are unseen things such as trees."""
        rng = self._rng
        sun, sky = (np.full((GROUND_PX // 2, GROUND_PX // 2), 255, np.uint8) for _ in range(2))
        shaded, (under_cars, at_foot) = 255 * (1 - self._sunlight), (rng.uniform(*each) for each in self.CONTACT_LIGHT)
        for pose in overhead:
            self._fill(sun, rectangle(pose, (0, rng.uniform(0.2, 6), rng.uniform(0.1, 3))), shaded)
        for obstacle in scene.obstacles:
            corners, closed = obstacle.outline
            offset = -self._sun * self._sun_reach * obstacle.height_m
            for edge in edges_of(corners, closed).reshape(-1, 2, 2) if self._sunlight else ():
                self._fill(sun, np.concatenate([edge, edge[::-1] + offset]), shaded)
            if closed:
                self._fill(sky, corners, under_cars if obstacle.kind == "car" else at_foot)
        soft_sun = cv2.GaussianBlur(sun, (0, 0), rng.uniform(0.4, 2))
        return cv2.multiply(soft_sun, cv2.GaussianBlur(sky, (0, 0), rng.uniform(0.8, 2.5)), scale=1 / 255)
