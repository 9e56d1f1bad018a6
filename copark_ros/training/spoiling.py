"""What real floors, lenses and image processors do to a camera's view."""

import cv2
import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.sensing.view import AZIMUTHS_RAD, COLUMNS, ELEVATIONS_RAD, ROWS

_SLOPES = np.tan(ELEVATIONS_RAD)
_ROW, _COLUMN = np.indices((ROWS, COLUMNS), np.float32)


def _smooth_noise(rng: np.random.Generator, rows: int, columns: int) -> Array:
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC)


def mirrored(pixels: Array, foot: Array) -> Array:
    """What a perfect mirror on the floor would show. `foot` is the slope down to each column's obstacle."""
    rows = np.interp(_SLOPES[:, None] - 2 * foot, -_SLOPES, np.arange(ROWS)).astype(np.float32)
    return cv2.remap(pixels, _COLUMN, rows, cv2.INTER_LINEAR)


def shadow(spots: Array, box: Array, sun: Array) -> Array:
    """Which `spots` (axis, row, column) the box hides from the sun. It is given by two opposite corners."""
    one, other = (box[..., None, None] - spots) / sun[:, None, None]
    return np.minimum(one, other).max(axis=0).clip(min=0) < np.maximum(one, other).min(axis=0)


def _shadows(ranges_m: Array, height_m: float, rng: np.random.Generator) -> Array:
    """The car's own, and those of things overhead. They climb up obstacles."""
    reach_m = np.minimum(height_m / (-_SLOPES[:, None]).clip(min=0.01), ranges_m)
    above_m = height_m + reach_m * _SLOPES[:, None]
    spots = np.array([reach_m * np.cos(AZIMUTHS_RAD), reach_m * np.sin(AZIMUTHS_RAD), above_m], "f")
    bearing, half_m, at_end = rng.uniform(-2, 2), rng.uniform(0.8, 1), rng.random() < 0.5
    slant = rng.uniform(0.1, 2)
    sun = np.array([-slant * np.cos(bearing), -slant * np.sin(bearing), 1], "f")
    aside_m = (-half_m, half_m) if at_end else rng.permutation([rng.uniform(1.2, 2.2), rng.uniform(2.4, 3.4)]) * (-1, 1)
    back_m, cabin_m = (-4.5, rng.uniform(0.3, 1.5)) if at_end else (-1.9, 0.15)
    boxes = [
        ((back_m, aside_m[0], 0.2), (0, aside_m[1], rng.uniform(0.7, 1))),
        ((back_m, 0.75 * aside_m[0], 0.2), (-cabin_m, 0.75 * aside_m[1], rng.uniform(1.3, 1.9))),
    ]
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        middle, half = 3 * sun + (rng.uniform(0, 3), rng.uniform(-3, 3), 0), np.exp(rng.uniform(-3, (1, 1, 0)))
        boxes.append((middle - half, middle + half))
    shaded = np.any([shadow(spots, np.array(box, "f"), sun) for box in boxes], axis=0)
    return cv2.GaussianBlur(shaded.astype(np.float32), (0, 0), rng.uniform(0.3, 0.9))


def _glare(rng: np.random.Generator) -> Array:
    """Lamps and the sun, and their streaks on the floor."""
    glare = np.zeros((ROWS, COLUMNS), np.float32)
    for _ in range(rng.integers(1, 5)):
        at = rng.uniform(0, COLUMNS), ROWS * rng.random() ** 2
        cv2.ellipse(glare, (at, (rng.uniform(1, 9), rng.uniform(2, 25)), rng.normal(0, 8)), rng.uniform(40, 260), -1)
    return cv2.GaussianBlur(glare, (0, 0), rng.uniform(0.6, 3.5))


def _bodywork(pixels: Array, rng: np.random.Generator) -> None:
    """Another car's bumper or door, which hides the nearest ground and the very edges."""
    across = np.abs(_COLUMN / (COLUMNS / 2) - 1)
    edge = ROWS * (rng.uniform(0.82, 1) - rng.uniform(0.1, 0.7) * across ** rng.uniform(6, 16))
    hidden = edge < _ROW
    shine = np.exp(rng.uniform(0, 0.5) * _smooth_noise(rng, 4, 16))[hidden, None]
    pixels[hidden] = shine * rng.uniform(5, 200) * rng.uniform(0.7, 1.3, 3)


def spoil(view: Array, ranges_m: Array, height_m: float, rng: np.random.Generator) -> Array:
    """Nothing moves, so the distances still hold."""
    pixels: Array = view.astype(np.float32)
    sunny, wet, glaring, masked, filtered, compressed = rng.random(6) < (0.6, 0.2, 0.2, 0.4, 0.5, 0.25)
    foot = -height_m / ranges_m.clip(min=0.01)
    floor = _SLOPES[:, None] < foot
    if sunny:
        pixels *= 1 - (rng.uniform(0.15, 0.7) * _shadows(ranges_m, height_m, rng))[..., None]
    if wet:
        puddles = (rng.uniform(0.05, 0.45) * (1 + rng.random() * _smooth_noise(rng, 8, 6))).clip(0, 0.6)
        # A floor mirrors most at a grazing angle.
        share = floor * puddles * (1 - 0.7 * _ROW / ROWS)
        pixels += share[..., None] * (cv2.GaussianBlur(mirrored(pixels, foot), (0, 0), rng.uniform(0.3, 2)) - pixels)
    if masked:
        _bodywork(pixels, rng)
    pixels *= np.exp(rng.uniform(0, 0.3) * _smooth_noise(rng, 3, 5))[..., None]
    pixels *= np.float32(np.exp(rng.uniform(np.log(35), np.log(170))) / (pixels.mean() + 1))
    if glaring:
        pixels += _glare(rng)[..., None]
    saturation = rng.uniform(0.2, 1.2)
    pixels = cv2.transform(pixels, saturation * np.eye(3) + (1 - saturation) / 3).clip(0, 255)
    pixels = 255 * cv2.pow(pixels / 255, float(np.exp(rng.normal(0, 0.2)))) + np.float32(25 * rng.random() ** 3)
    if filtered:
        sharpening = rng.uniform(-1, 0.8)
        pixels = cv2.addWeighted(pixels, 1 + sharpening, cv2.GaussianBlur(pixels, (0, 0), 0.8), -sharpening, 0)
    pixels = pixels + np.float32(6 * rng.random() ** 3) * rng.standard_normal(pixels.shape, np.float32)
    spoilt = pixels.clip(0, 255).astype(np.uint8)
    if compressed:
        packed = cv2.imencode(".jpg", spoilt, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))])[1]
        return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return spoilt
