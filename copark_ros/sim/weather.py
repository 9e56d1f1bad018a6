"""What darkness, failing lamps, shake, dirt and rain do to a camera's frames. The wet ground is the renderer's."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from copark_ros.core.geometry import Array

SMEAR_OF_WIDTH = 0.05  # at a blur of 1
RAINS = {"light": 0.05, "moderate": 0.2}  # the share of a lens that drops cover
DROP_RADII_OF_WIDTH, DROP_FIELD = (0.008, 0.03), 3.0  # a drop shows, upside down, so many times what it covers
DROP_FRAMES = 30  # how long a drop stays, on average
DIMMEST, SWITCH_FRAMES = 0.15, 15  # the share of the light that a flicker of 1 leaves, and how often it switches
STREAKS = 300  # in a frame, for each share of the lens


class Weather(NamedTuple):
    gamma: float = 1.0
    blur: float = 0.0
    dirt: float = 0.0  # the share of each lens, as is the rain
    rain: float = 0.0
    flicker: float = 0.0

    @property
    def gloss(self) -> float:
        """How much the ground mirrors at a grazing angle."""
        return min(0.7, 0.35 + 1.5 * self.rain) if self.rain else 0.0


def _smear(length_px: float, angle_rad: float) -> Array:
    """A line through the middle of a kernel."""
    reach = math.ceil(length_px / 2)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    offset = (x + 1j * y) * np.exp(-1j * angle_rad)
    kernel = (length_px / 2 + 0.5 - np.abs(offset.real)).clip(0, 1) * (1 - np.abs(offset.imag)).clip(0, 1)
    return (kernel / kernel.sum()).astype(np.float32)


def _splashes(size: tuple[int, int], share: float, rng: np.random.Generator) -> Array:
    """How opaque each pixel is. Dirt is out of focus, so its edges are soft."""
    thickness = sum(
        weight * cv2.resize(rng.standard_normal((9 * n, 16 * n), np.float32), size, interpolation=cv2.INTER_CUBIC)
        for n, weight in ((1, 1.0), (3, 0.4))
    )
    return (0.5 + 4 * (thickness - np.quantile(thickness, 1 - share))).clip(0, 1).astype(np.float32)


@njit(cache=True)
def _refracted(which: Array, drops: Array) -> Array:
    """Where each pixel's light comes from. `which` is the drop that covers it, or -1."""
    sources = np.empty((*which.shape, 2), np.float32)
    for (y, x), n in np.ndenumerate(which):
        for axis, at in enumerate((x, y)):
            sources[y, x, axis] = at if n < 0 else (1 + DROP_FIELD) * drops[n, axis] - DROP_FIELD * at
    return sources


class _Drops:
    """Each is a small lens. Now and then one runs off, and another lands."""

    def __init__(self, size: tuple[int, int], share: float, rng: np.random.Generator) -> None:
        self._size, self._rng = size, rng
        low, high = (size[0] * each for each in DROP_RADII_OF_WIDTH)
        mean_area = math.pi * (low**2 + low * high + high**2) / 3
        self._bounds = (0, 0, low), (*size, high)
        self._drops = rng.uniform(*self._bounds, (math.ceil(-math.log(1 - share) * math.prod(size) / mean_area), 3))

    def __call__(self, frame: Array) -> Array:
        gone = self._rng.random(len(self._drops)) < 1 / DROP_FRAMES
        self._drops[gone] = self._rng.uniform(*self._bounds, (gone.sum(), 3))
        which = np.full(frame.shape[:2], -1, np.int32)
        for n, (x, y, radius) in enumerate(self._drops.round().astype(int).tolist()):
            cv2.circle(which, (x, y), radius, n, -1)
        sources = _refracted(which, self._drops)
        bent = cv2.remap(frame, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)  # type: ignore[call-overload]
        return cv2.copyTo(cv2.GaussianBlur(bent, (0, 0), self._size[0] / 320), (which >= 0).view(np.uint8), bent)


class WeatheredLens:
    def __init__(self, weather: Weather, size: tuple[int, int], rng: np.random.Generator) -> None:
        self._weather, self._size, self._rng = weather, size, rng
        self._frames = int(rng.integers(2 * SWITCH_FRAMES)) if weather.flicker else 0
        if weather.blur:
            self._smear = _smear(weather.blur * SMEAR_OF_WIDTH * size[0], rng.uniform(0, math.pi))
        if weather.dirt:
            self._opaque = _splashes(size, weather.dirt, rng)
            self._mud = np.full((size[1], size[0], 3), rng.uniform(20, 110) * rng.uniform((0.9, 0.7, 0.5), 1), np.uint8)
        if weather.rain:
            self._drops = _Drops(size, weather.rain, rng)

    def _streaked(self, frame: Array) -> Array:
        width, streaks = self._size[0], np.zeros_like(frame)
        tops = self._rng.uniform(0, self._size, (round(STREAKS * self._weather.rain), 2))
        ends = np.stack([tops, tops + width * self._rng.uniform((0, 0.03), (0.015, 0.1), tops.shape)], 1)
        cv2.polylines(streaks, list(ends.astype(np.int32)), False, (35, 35, 35), round(width / 320), cv2.LINE_AA)
        return cv2.add(frame, streaks)

    def __call__(self, frame: Array) -> Array:
        gamma, blur, dirt, rain, flicker = self._weather
        self._frames += 1
        if flicker and self._frames // SWITCH_FRAMES % 2:
            frame = cv2.convertScaleAbs(frame, alpha=DIMMEST**flicker)
        if rain:
            frame = self._drops(self._streaked(frame))
        if blur:
            frame = cv2.filter2D(frame, -1, self._smear)
        if dirt:
            frame = cv2.blendLinear(self._mud, frame, self._opaque, 1 - self._opaque)
        if gamma != 1:
            frame = cv2.LUT(frame, (255 * np.linspace(0, 1, 256) ** (1 / gamma)).round().astype(np.uint8))
        return frame
