"""Obstacles as varied as real ones, on worn ground: rounded glossy cars, stripes, signs, and a busy horizon."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from copark_ros.core.geometry import Array, compose, rectangle
from copark_ros.sim.looks import Prism
from copark_ros.sim.scene import Obstacle, Scene
from copark_ros.sim.worn_looks import WornLooks

PROUD_M = 0.004  # a sign stands off the face that it is on


def _rounded(corners: Array, radius_m: float) -> Array:
    """Each corner becomes three."""
    before, after = (np.roll(corners, way, axis=0) - corners for way in (1, -1))
    before, after = (each * np.minimum(0.45, radius_m / np.hypot(*each.T))[:, None] for each in (before, after))
    return np.stack([corners + before, corners + 0.29 * (before + after), corners + after], axis=1).reshape(-1, 2)


class WildLooks(WornLooks):
    """What is drawn may be smaller than the scene's outlines, so distances must be taken from `faces`."""

    CONTACT_LIGHT = (30, 330), (110, 300)  # often there is no such shadow

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        super().__init__(scene, rng)
        self.roughness = float(np.exp(rng.uniform(math.log(0.005), math.log(0.25))))
        self.sky = self._colour(0.4, 5, 250)
        for bearing in rng.uniform(0, math.tau, rng.choice([0, 10, 25])):
            x, y = rng.uniform(22, 28) * np.array([math.cos(bearing), math.sin(bearing)])
            outline = rectangle((x, y, bearing), (0, 0.5, rng.uniform(0.2, 4)))
            self.prisms.append(Prism(outline, 0, rng.uniform(1, 6), self._colour(0.5), rng.uniform(0, 0.6)))
        self._still_faces = self._faces(self.prisms, 0)

    def _blemish(self, ground: Array, half_m: float) -> None:
        """Also tiles and panels of strong colours, where the car drives."""
        super()._blemish(ground, half_m)
        rng = self._rng
        for _ in range(rng.choice([0, 0, 1, 3])):
            around = self._scene.goal if rng.random() < 0.6 else self._scene.start
            corner = compose(around, (rng.uniform(-5, 5), rng.uniform(-5, 5), rng.uniform(0, math.tau)))
            size_m, colours = rng.uniform(0.25, 1.2), (self._colour(0.2, 15, 110), self._colour(0.3, 130, 250))
            for row, column in np.ndindex(*rng.integers(1, 8, 2)):
                tile = compose(corner, (row * size_m, column * size_m, 0.0))
                self._fill(ground, rectangle(tile, (0, size_m / 2, size_m / 2)), colours[(row + column) % 2])

    def _dress(self, obstacle: Obstacle) -> list[Prism]:
        rng, prisms = self._rng, super()._dress(obstacle)
        if obstacle.kind == "car" and len(prisms) > 4:
            radius_m, hub = rng.uniform(0.02, 0.5), self._colour(0.05, 20, 200)
            hull = [replace(each, corners=_rounded(each.corners, radius_m)) for each in prisms[:4]]
            hubs = [replace(each, bottom_m=0.16, top_m=0.48, colour=hub, pattern=0.6) for each in prisms[5::2]]
            hubs = [replace(each, corners=self._swollen(each.corners)) for each in hubs[: rng.choice([0, 4])]]
            return [*self._banded(hull[0], 0.4), *self._banded(hull[1], 0.4), *hull[2:], *prisms[4:], *hubs] + [
                sign for each in hull[:2] for sign in self._signs(each)
            ]
        if obstacle.kind in ("pillar", "unknown") and prisms[0].closed and rng.random() < 0.3:
            prisms = [replace(each, corners=_rounded(each.corners, 0.3)) for each in prisms]
        prisms = [replace(each, pattern=rng.uniform(0, 0.7)) if rng.random() < 0.3 else each for each in prisms]
        return [part for each in prisms for part in (*self._banded(each, 0.6), *self._signs(each))]

    @staticmethod
    def _swollen(corners: Array) -> Array:
        return corners + PROUD_M * np.sign(corners - corners.mean(axis=0))

    def _banded(self, prism: Prism, contrast: float) -> list[Prism]:
        """Courses of brick, warning stripes, or the horizon mirrored in paint."""
        rng = self._rng
        cuts = np.sort(rng.uniform(prism.bottom_m, min(prism.top_m, prism.bottom_m + 1.2), rng.choice([0, 0, 1, 2, 4])))
        return [
            replace(prism, bottom_m=low, top_m=high, colour=prism.colour * np.exp(contrast * rng.uniform(-1, 1)))
            for low, high in pairwise([prism.bottom_m, *cuts, prism.top_m])
        ]

    def _signs(self, prism: Prism) -> list[Prism]:
        """Lamps, plates, posters and stains."""
        rng, signs = self._rng, []
        for n in rng.integers(len(prism.corners), size=rng.choice([0, 2, 6]) * prism.closed):
            start, along = prism.corners[n - 1], prism.corners[n] - prism.corners[n - 1]
            if (length_m := math.hypot(*along)) > 0.3:
                first, low_m = rng.random(), rng.uniform(prism.bottom_m, min(prism.top_m, prism.bottom_m + 1))
                ends = start + np.outer([first, min(1, first + rng.uniform(0.1, 1.5) / length_m)], along)
                ends += PROUD_M / length_m * np.array([along[1], -along[0]])
                high_m = min(prism.top_m, low_m + rng.uniform(0.05, 0.6))
                signs.append(Prism(ends, low_m, high_m, self._colour(0.5, 10, 250), closed=False))
        return signs
