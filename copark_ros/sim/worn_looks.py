"""Ground as real car parks have it: paving, many styles of worn paint, and markings that are no slots."""

import math
import string
from functools import cached_property

import cv2
import numpy as np

from copark_ros.core.geometry import Array, Pose, rectangle, transform
from copark_ros.sim import paving
from copark_ros.sim.looks import GROUND_PX, GROUND_PX_PER_M, Looks

FAR_M = 21.0
NARROWEST_HALF_AISLE_M, WIDEST_HALF_AISLE_M = 1.6, 5.0
FLOORS = np.array([(1, 1, 1), (1.1, 1, 0.85), (0.55, 1.1, 0.8), (1.35, 0.8, 0.7), (0.7, 0.95, 1.3), (0.85, 1.1, 0.55)])
FLOOR_SHARES = (0.5, 0.16, 0.12, 0.08, 0.05, 0.09)
ARROW = np.array([(-1.5, 0.08), (0.4, 0.08), (0.4, 0.25), (1.5, 0), (0.4, -0.25), (0.4, -0.08), (-1.5, -0.08)])


def _tiled(tile: Array, pixels: int = GROUND_PX) -> Array:
    return cv2.repeat(tile, pixels // len(tile), pixels // len(tile))


class WornLooks(Looks):
    """For a scene whose aisle runs along the x axis."""

    def _floor_colour(self) -> Array:
        rng = self._rng
        return FLOORS[rng.choice(len(FLOORS), p=FLOOR_SHARES)] * rng.uniform(45, 150) * rng.uniform(0.93, 1.07, 3)

    def _paint_colour(self) -> Array:
        rng, kind = self._rng, self._rng.random()
        if kind < 0.96:
            return rng.uniform(195, 255) * np.array((1, 1, 1) if kind < 0.6 else (1, 0.85, rng.uniform(0.1, 0.65)))
        return self._colour(0.8, 20, 240)

    def _surface(self, laid_share: float) -> Array:
        rng, light = self._rng, self._floor_colour()
        laid = rng.random() < laid_share
        dark = light * (1 - rng.uniform(0.1, 0.75) if laid else 1 - 0.6 * rng.random() ** 2)
        dark = dark * FLOORS[-1] if rng.random() < 0.25 else dark
        tile = cv2.transform(paving.shades(rng, laid), np.column_stack([light - dark, dark]))
        return _tiled(tile.clip(0, 255).astype(np.uint8))

    def _stroke(self, image: Array, start: Array, end: Array, width_m: float, colour: Array | float) -> None:
        (dx, dy), (x, y) = end - start, (start + end) / 2
        width_m = max(0.0, width_m - 0.8 / GROUND_PX_PER_M)  # OpenCV's smoothing widens it
        self._fill(
            image, rectangle((x, y, math.atan2(dy, dx)), (0, (math.hypot(dx, dy) + width_m) / 2, width_m / 2)), colour
        )

    def _dashes(self, image: Array, start: Array, end: Array, width_m: float, dash_m: float, period_m: float) -> None:
        """There is one at each end."""
        length_m = float(np.linalg.norm(end - start))
        for middle_m in np.linspace(0, length_m, 1 + max(1, round(length_m / period_m))):
            a, b = np.clip([middle_m - dash_m / 2, middle_m + dash_m / 2], 0, length_m) / length_m
            self._stroke(image, start + a * (end - start), start + b * (end - start), width_m, 255)

    def _write(self, paint: Array, pose: Pose, height_m: float, letters: str) -> None:
        rng, word = self._rng, np.zeros((32, 96), np.uint8)
        text = "".join(rng.choice(list(letters), rng.integers(1, 5)))
        cv2.putText(word, text, (2, 27), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, int(rng.integers(2, 4)))
        place = cv2.getRotationMatrix2D((48, 16), math.degrees(pose[2]), height_m * GROUND_PX_PER_M / 22)
        x, y = (self._pixels(np.array(pose[:2])) // 16).clip(64, GROUND_PX - 64)
        place[:, 2] += 64 - 48, 64 - 16
        paint[y - 64 : y + 64, x - 64 : x + 64] |= cv2.warpAffine(word, place, (128, 128))

    def _somewhere(self, across_m: float) -> Pose:
        rng = self._rng
        yaw = rng.integers(4) * math.pi / 2 if rng.random() < 0.7 else rng.uniform(0, math.tau)
        return rng.uniform(-11, 11), rng.uniform(-across_m, across_m), yaw

    def _mark_row(self, ground: Array, paint: Array, slots: Array) -> None:
        rng = self._rng
        width_m, stub_m, dash_m = rng.uniform(0.06, 0.2), rng.uniform(0.5, 2.2), rng.uniform(0.3, 0.9)
        front = str(rng.choice(["line", "stubs", "none", "dashes"], p=(0.45, 0.37, 0.13, 0.05)))
        sides = str(rng.choice(["line", "double", "dashes"], p=(0.89, 0.07, 0.04)))
        sides = "stubs" if front == "stubs" and rng.random() < 0.5 else sides
        back, numbered, stops, runs_on, stencilled = rng.random(5) < (0.5, 0.5, 0.3, 0.1, 0.25)
        side_m, gap_m = width_m * rng.choice([1, 1, rng.uniform(0.6, 1.2)]), stencilled * rng.uniform(0.05, 0.2)
        number_at, number_m, stop_colour = rng.normal(0, 0.12), rng.uniform(0.15, 0.5), self._colour(0.5)
        lines = {"line": (9.0, 9.0), "double": (9.0, 9.0), "stubs": (stub_m, 9.0), "dashes": (dash_m, 1.6 * dash_m)}
        for a, b, c, d in slots:
            along, inward = (b - a) / np.linalg.norm(b - a), (d - a) / np.linalg.norm(d - a)
            if front != "none":
                self._dashes(paint, a, b, width_m, *lines[front])
            if back:
                self._dashes(paint, d, c, width_m, *lines[front if front != "none" else "line"])
            for near, far in ((a, d), (b, c)):
                for aside_m in (-0.08 - width_m / 2, 0.08 + width_m / 2) if sides == "double" else (0,):
                    start = near + aside_m * along + (gap_m + stencilled * width_m) * inward
                    if sides == "stubs" and not back:
                        self._stroke(paint, start, start + 0.7 * stub_m * inward, side_m, 255)
                    else:
                        self._dashes(paint, start, far + aside_m * along, side_m, *lines[sides])
            if numbered:
                x, y = (a + b) / 2 + number_at * (d - a)
                self._write(paint, (x, y, -math.atan2(along[1], along[0])), number_m, string.digits + "ABCP")
            for share in (0.15, 0.62) if stops else ():
                start = a + 0.82 * (d - a) + share * (b - a)
                self._stroke(ground, start, start + 0.55 * along, 0.14, stop_colour)
        if runs_on and front == "line" and abs(slots[0, 0, 1] - slots[0, 1, 1]) < 0.01:
            self._stroke(paint, slots[0, 0], slots[-1, 1], width_m, 255)

    def _mark_aisle(self, paint: Array, half_m: float) -> None:
        rng = self._rng
        for _ in range(rng.choice([0, 0, 1, 2])):
            y, dash_m = rng.uniform(-1, 1) * (half_m - 0.4), float(rng.choice([rng.uniform(0.5, 3), 50]))
            self._dashes(
                paint, np.array([-FAR_M, y]), np.array([FAR_M, y]), rng.uniform(0.08, 0.2), dash_m, 2 * min(dash_m, 9)
            )
        for _ in range(rng.integers(0, 4)):
            x, y, _ = self._somewhere(half_m - 0.8)
            self._fill(paint, transform((x, y, rng.integers(2) * math.pi), ARROW * rng.uniform(0.6, 1.6, 2)), 255)
        for _ in range(rng.integers(0, 3)):
            self._write(paint, self._somewhere(half_m - 0.8), rng.uniform(0.4, 1), string.ascii_uppercase)
        if rng.random() < 0.3:  # a zebra crossing
            x, stripe_m, half_length_m = rng.uniform(-9, 9), rng.uniform(0.25, 0.6), rng.uniform(0.7, 2.5)
            for y in np.arange(0.6 - half_m, half_m - 0.5, stripe_m * rng.uniform(1.8, 2.6)):
                self._fill(paint, rectangle((x, y, 0), (0, half_length_m, stripe_m / 2)), 255)
        if rng.random() < 0.25:  # a hatched box, or a stop line
            box = rectangle(
                (rng.uniform(-9, 9), 0, 0), (0, float(rng.choice([0.05, rng.uniform(0.5, 2)])), half_m - 0.6)
            )
            ends = [*zip(box, np.roll(box, 1, 0), strict=True)]
            for share in np.linspace(0.2, 1, 5):
                ends += [(box[k] + share * (box[1] - box[k]), box[k] + share * (box[3] - box[k])) for k in (0, 2)]
            for start, end in ends:
                self._stroke(paint, start, end, 0.12, 255)

    def _blemish(self, ground: Array, half_m: float) -> None:
        rng = self._rng
        usual = ground[GROUND_PX // 2, GROUND_PX // 2].astype(float)
        for _ in range(rng.integers(0, 12)):  # repairs, covers and gratings
            long_m, wide_m = np.exp(rng.uniform(-2, (0.8, 0)))
            colour = usual * rng.uniform(0.3, 1.4) if rng.random() < 0.8 else self._colour(0.4)
            self._fill(ground, rectangle(self._somewhere(half_m + 3), (0, long_m, wide_m)), colour)
        for _ in range(rng.integers(0, 10)):  # joints, cracks and drains
            start, end = rectangle(self._somewhere(half_m + 3), (0, rng.uniform(1, 15), 0))[:2]
            self._stroke(ground, start, end, float(rng.choice([0.03, 0.03, 0.05, 0.3])), usual * rng.uniform(0.3, 0.9))

    def _lit(self, half_m: float) -> Array:
        rng, half = self._rng, GROUND_PX // 2
        lit = self._shadows(self._scene, [self._somewhere(half_m + 4) for _ in range(rng.integers(0, 5))]) / np.float32(
            255
        )
        lit *= 1 - rng.uniform(0, 0.15) * (1 + _tiled(paving.mottle(rng, rng.uniform(0.5, 3), half // 2), half)).clip(
            0, 3
        )
        if rng.random() < 0.2:  # leaves
            leaves = _tiled(paving.mottle(rng, rng.uniform(0.2, 1.5), half // 2), half)
            lit *= 1 - rng.uniform(0.3, 0.7) * (rng.uniform(2, 6) * (leaves + rng.uniform(-0.7, 0.7))).clip(0, 1)
        return cv2.resize(cv2.convertScaleAbs(lit, alpha=255), (GROUND_PX, GROUND_PX))

    @cached_property
    def ground(self) -> Array:
        rng, slots = self._rng, np.array([each for each in self._scene.slots if len(each) == 4]).reshape(-1, 4, 2)
        ground = self._surface(laid_share=0.15)
        half_m = float(np.abs(slots[..., 1]).min(initial=WIDEST_HALF_AISLE_M).clip(min=NARROWEST_HALF_AISLE_M))
        rows = [row for side in (1, -1) if len(row := slots[side * slots[:, 0, 1] > 0])]
        if rng.random() < 0.45:
            own = np.zeros(ground.shape[:2], np.uint8)
            for side in (1, -1) if rng.random() < 0.5 else ():
                self._fill(
                    own, rectangle((0, side * (half_m + FAR_M + rng.uniform(-0.3, 0.1)), 0), (0, FAR_M, FAR_M)), 255
                )
            for slot in slots:
                self._fill(own, slot, 255)
            cv2.copyTo(self._surface(laid_share=0.5), own, ground)
        self._blemish(ground, half_m)
        paint = np.zeros(ground.shape[:2], np.uint8)
        for row in rows:
            self._mark_row(ground, paint, row)
        self._mark_aisle(paint, half_m)
        wear = paving.mottle(rng, np.exp(rng.uniform(-2.3, 1.4))) * rng.uniform(0, 0.4)
        left = (rng.uniform(0.3, 1.1) + wear).clip(rng.uniform(0.12, 0.4), 1)
        painted = np.flatnonzero(paint)
        cover = (paint.flat[painted] * _tiled(left).flat[painted] / 255)[:, None]
        pixels = ground.reshape(-1, 3)
        pixels[painted] = pixels[painted] * (1 - cover) + cover * self._paint_colour()
        ground = cv2.multiply(ground, cv2.merge([self._lit(half_m)] * 3), scale=1 / 255)
        return cv2.transform(ground, np.diag(self._light))
