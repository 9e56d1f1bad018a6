"""Obstacles as varied as real ones, on worn ground: rounded glossy cars, stripes, signs, and a busy horizon."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from copark_ros.core.geometry import Array, Pose, compose, rectangle
from copark_ros.sim.looks import FLAT_M, Prism
from copark_ros.sim.scene import Obstacle, Scene, edges_of
from copark_ros.sim.worn_looks import WornLooks

WHEEL_M = 0.31
PROUD_M = 0.004  # a sign stands off the face that it is on


def _rounded(corners: Array, radius_m: float) -> Array:
    """Each corner becomes three."""
    before, after = (np.roll(corners, way, axis=0) - corners for way in (1, -1))
    before, after = (each * np.minimum(0.45, radius_m / np.hypot(*each.T))[:, None] for each in (before, after))
    return np.stack([corners + before, corners + 0.29 * (before + after), corners + after], axis=1).reshape(-1, 2)


def _scaled(corners: Array, share: float) -> Array:
    return corners * share + corners.mean(axis=0) * (1 - share)


class WildLooks(WornLooks):
    """What is drawn may be smaller than the scene's outlines, so distances must be taken from `edges`."""

    CONTACT_LIGHT = (30, 330), (110, 300)  # often there is no such shadow

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        super().__init__(scene, rng)
        self.roughness = float(np.exp(rng.uniform(math.log(0.005), math.log(0.25))))
        self.sky = self._colour(0.4, 5, 250)
        for bearing in rng.uniform(0, math.tau, rng.choice([0, 10, 25])):
            x, y = rng.uniform(22, 28) * np.array([math.cos(bearing), math.sin(bearing)])
            outline = rectangle((x, y, bearing), (0, 0.5, rng.uniform(0.2, 4)))
            self.prisms.append(Prism(outline, 0, rng.uniform(1, 6), self._colour(0.5), rng.uniform(0, 0.6)))
        self._crisp_lines = rng.random() < 0.55
        self.prisms += self._crisp_paint(scene)
        self._still_faces = self._faces(self.prisms, 0)

    def _crisp_paint(self, scene: Scene) -> list[Prism]:
        """The ground's picture is coarse, so without these only obstacles would have sharp edges."""
        rng, paint, marks = self._rng, self._paint_colour(), list[tuple[Array, Array]]()
        half_width_m, first_edge = rng.uniform(0.03, 0.1), int(rng.random() < 0.3)
        for slot in scene.slots if self._crisp_lines else ():
            for x0, y0, x1, y1 in edges_of(np.array(slot), closed=True)[first_edge:]:
                middle = (x0 + x1) / 2, (y0 + y1) / 2, math.atan2(y1 - y0, x1 - x0)
                half_length_m = math.hypot(x1 - x0, y1 - y0) / 2 + half_width_m
                marks.append((rectangle(middle, (0, half_length_m, half_width_m)), paint))
        for _ in range(rng.choice([0, 0, 3, 10])):
            is_line = rng.random() < 0.6
            half_length_m, half_width_m = rng.uniform((0.3, 0.01), (5, 0.15)) if is_line else rng.uniform(0.05, 0.8, 2)
            colour = paint if rng.random() < 0.5 else self._colour(0.3)
            marks.append((rectangle(self._where_it_drives(), (0, half_length_m, half_width_m)), colour))
        return [Prism(corners, 0, FLAT_M, colour) for corners, colour in marks]

    def _mark_row(self, ground: Array, paint: Array, slots: Array) -> None:
        if not self._crisp_lines:
            super()._mark_row(ground, paint, slots)

    def _where_it_drives(self) -> Pose:
        rng = self._rng
        around = self._scene.goal if rng.random() < 0.6 else self._scene.start
        return compose(around, (rng.uniform(-5, 5), rng.uniform(-5, 5), rng.uniform(0, math.tau)))

    def _blemish(self, ground: Array, half_m: float) -> None:
        """Also tiles and panels of strong colours, where the car drives."""
        super()._blemish(ground, half_m)
        rng = self._rng
        for _ in range(rng.choice([0, 0, 1, 3])):
            corner = self._where_it_drives()
            size_m, colours = rng.uniform(0.25, 1.2), (self._colour(0.2, 15, 110), self._colour(0.3, 130, 250))
            for row, column in np.ndindex(*rng.integers(1, 8, 2)):
                tile = compose(corner, (row * size_m, column * size_m, 0.0))
                self._fill(ground, rectangle(tile, (0, size_m / 2, size_m / 2)), colours[(row + column) % 2])

    def _dress(self, obstacle: Obstacle) -> list[Prism]:
        rng, prisms = self._rng, super()._dress(obstacle)
        if obstacle.kind == "car" and len(prisms) > 4:
            radius_m, hub = rng.uniform(0.02, 0.5), self._colour(0.05, 20, 200)
            hull = [replace(each, corners=_rounded(each.corners, radius_m)) for each in prisms[:4]]
            wheels = prisms[4:] if rng.random() < 0.3 else self._wheels(prisms[5::2], hub)
            skirt, bumper, door, bonnet = self._tapered(*hull[:2])
            panels = [*skirt, *self._banded(bumper, 0.4), *self._banded(door, 0.4), *bonnet]
            return [*panels, *hull[2:], *wheels, *self._signs(bumper), *self._signs(door)]
        if obstacle.kind in ("pillar", "unknown") and prisms[0].closed and rng.random() < 0.3:
            prisms = [replace(each, corners=_rounded(each.corners, 0.3)) for each in prisms]
        prisms = [replace(each, pattern=rng.uniform(0, 0.7)) if rng.random() < 0.3 else each for each in prisms]
        return [part for each in prisms for part in (*self._banded(each, 0.6), *self._signs(each))]

    def _tapered(self, bumper: Prism, door: Prism) -> tuple[list[Prism], Prism, Prism, list[Prism]]:
        """A body is widest at the bumper, and falls away below and above. Plain paint often covers it all."""
        rng = self._rng
        under_m, over_m, lean = rng.uniform(0, 0.15), rng.uniform(0, 0.25), rng.uniform(0, 0.08)
        low_m, high_m, shade = bumper.bottom_m + under_m * 0.6, door.top_m - over_m, rng.uniform(0.5, 1)
        if rng.random() < 0.3:
            bumper, door = replace(bumper, colour=door.colour), replace(door, pattern=0.0)
        skirt = [
            Prism(_scaled(bumper.corners, 1 - lean * n), low_m - under_m * n, low_m, bumper.colour * shade)
            for n in (0.5, 1)
        ]
        high_m = max(high_m, door.bottom_m + 0.05)
        bonnet = [replace(door, corners=_scaled(door.corners, 1 - rng.uniform(0, 0.12)), bottom_m=high_m)]
        return skirt, replace(bumper, bottom_m=low_m), replace(door, top_m=high_m), bonnet

    def _wheels(self, boxes: list[Prism], hub: Array) -> list[Prism]:
        """Round, in slices."""
        rng, wheels = self._rng, []
        hub_share, pattern = rng.uniform(0.5, 0.8), rng.uniform(0, 0.6) * (rng.random() < 0.5)
        for box in boxes:
            middle, along = box.corners.mean(axis=0), box.corners[1] - box.corners[0]
            lengthwise = np.outer((box.corners - middle) @ along, along) / (along @ along)
            for size, colour, proud in ((1.0, box.colour, 0), (hub_share, hub, PROUD_M)):
                for width, height in ((0.35, 1.0), (0.7, 0.85), (1.0, 0.5)):
                    corners = box.corners - (1 - size * width) * lengthwise
                    corners = corners + proud * np.sign(corners - middle)
                    low_m, high_m = WHEEL_M * (1 - size * height), WHEEL_M * (1 + size * height)
                    wheels.append(Prism(corners, low_m, high_m, colour, pattern))
        return wheels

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
