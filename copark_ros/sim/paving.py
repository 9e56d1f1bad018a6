"""Tiles of what the ground is made of, as shades from 0 to 1."""

import cv2
import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.sim.looks import GROUND_PX, GROUND_PX_PER_M

TILE_PX = GROUND_PX // 4


def mottle(rng: np.random.Generator, size_m: float, pixels: int = TILE_PX) -> Array:
    """Blotches of about that size and smaller ones, with about unit spread."""
    field, weight, roughness = np.zeros((pixels, pixels), np.float32), 1.0, rng.uniform(0.3, 0.8)
    for octave in range(3):
        cells = min(pixels, 2 + int(pixels * 3**octave / (size_m * GROUND_PX_PER_M)))
        noise = rng.standard_normal((cells, cells), np.float32)
        field += weight * cv2.resize(noise, (pixels, pixels), interpolation=cv2.INTER_CUBIC)
        weight *= roughness
    return field


def _lattice(rng: np.random.Generator, length_m: float, width_m: float) -> tuple[Array, Array]:
    """Each pixel's place, counted in stones."""
    v, u = np.indices((TILE_PX, TILE_PX), np.float32) / GROUND_PX_PER_M
    u, v = ((u, v), (u, v), (v, u), (v, u), (0.707 * (u + v), 0.707 * (u - v)))[rng.integers(5)]
    v = v / width_m
    return u / length_m + rng.choice([0, 0.5]) * np.floor(v), v


def _stones(rng: np.random.Generator) -> Array:
    width_m = np.exp(rng.uniform(np.log(0.1), np.log(0.9)))
    length_m = width_m * rng.choice([1, 2])
    u, v = _lattice(rng, length_m, width_m)
    shades = rng.normal(0.7, rng.uniform(0, 0.2), (64, 64))[np.floor(u).astype(int) % 64, np.floor(v).astype(int) % 64]
    to_joint_m = np.minimum(np.abs(u - u.round()) * length_m, np.abs(v - v.round()) * width_m)
    return shades * (to_joint_m / rng.uniform(0.02, 0.05)).clip(max=1)


def _grass_pavers(rng: np.random.Generator) -> Array:
    size_m, power = rng.uniform(0.16, 0.5), rng.choice([1, 2, 4])
    u, v = _lattice(rng, size_m * rng.choice([1, 1, 1.6]), size_m)
    from_hole = (np.abs(u - u.round()) ** power + np.abs(v - v.round()) ** power) ** (1 / power)
    overgrown = rng.uniform(0, 0.12) * mottle(rng, 1.0)
    return 0.5 + (from_hole - rng.uniform(0.2, 0.4) - overgrown) * size_m * GROUND_PX_PER_M


def shades(rng: np.random.Generator, laid: bool) -> Array:
    """Of laid stones, or of something poured or grown."""
    if laid:
        tile = (_stones if rng.random() < 0.55 else _grass_pavers)(rng)
    else:
        tile = 0.5 + 0.2 * mottle(rng, np.exp(rng.uniform(np.log(0.05), np.log(2))))
    return tile.clip(0, 1).astype(np.float32)
