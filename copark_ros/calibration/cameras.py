"""A camera's angles and time offset, from how marks on the ground pass through its views."""

import math

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from transforms3d.euler import euler2mat

from copark_ros.calibration.fitting import Fit, Unknown, fit
from copark_ros.calibration.log import BLOCK_ROWS, STEP_S, Log
from copark_ros.core.geometry import Array
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import CAMERAS
from copark_ros.sensing import fisheye, view

MOST_PAIRS, MARKS = 250, 60  # marks in each pair of views
FARTHEST_M, SHORT_M = 3.5, 0.3
LONGEST_STRIDE_M, LEAST_CONTRAST = 0.8, 0.03
MOST_OFFSET_S = 0.2
TOLERANCE_RAD = math.radians(0.25)


def _shades(pixels: Array) -> Array:
    """Logarithms, which exposure does not stretch."""
    return cv2.GaussianBlur(np.log(pixels.astype(np.float32).mean(-1) + 10), (0, 0), 1.0)


def _contrast(shades: Array) -> Array:
    return np.hypot(*np.gradient(shades, axis=(-2, -1)))


def _place(rays: Array, index: int) -> tuple[Array, Array]:
    """Rows and columns of the view."""
    ahead = (rays[:, 0] + 1j * rays[:, 1]) * np.exp(-1j * view.FACING_RAD[index])
    row = np.interp(-np.arctan2(rays[:, 2], np.abs(ahead)), -view.ELEVATIONS_RAD, np.arange(view.ROWS))
    return row, np.interp(-np.angle(ahead), -view.AZIMUTHS_RAD, np.arange(view.COLUMNS))


class _Marks:
    """Pixels of free ground that have contrast, each with the next view, in which it must look the same."""

    def __init__(self, log: Log, settings: Settings, index: int) -> None:
        self._log, self._index, self._camera = log, index, settings.cameras.cameras[index]
        x, y, height_m = self._camera.position_m
        rays = fisheye.directions(view.FACING_RAD[index] + view.AZIMUTHS_RAD, view.ELEVATIONS_RAD)
        ground_m = height_m / np.tan(np.maximum(-view.ELEVATIONS_RAD, 1e-3))[:, None]
        self._shades = np.array([_shades(np.split(each.pixels, 4)[index]) for each in log.sights])
        self._rows = np.array([each.rows[index] for each in log.sights])
        # The car's own body stays where it is, so its edges survive in the mean.
        body = (_contrast(self._shades.mean(0)) > LEAST_CONTRAST).astype(np.uint8)
        self._clear = cv2.dilate(body, np.ones((5, 5)), borderType=cv2.BORDER_CONSTANT, borderValue=1) == 0
        before, after = (np.column_stack(self._poses(offset_s)) for offset_s in (-MOST_OFFSET_S, MOST_OFFSET_S))
        placed, stretch = np.isfinite(before + after).all(1), np.take(log.stretch, self._rows.astype(int), mode="clip")
        near = np.abs(np.diff(before[:, 0])) < LONGEST_STRIDE_M
        pairs = np.flatnonzero(placed[:-1] & placed[1:] & near & (np.diff(stretch) == 0))
        picked = [np.empty((0, 3), int)]
        for n in pairs[:: 1 + len(pairs) // MOST_PAIRS]:
            free_m = np.hypot(*(np.split(log.sights[n].columns, 4)[index][:, :2] - (x, y)).T)
            free_m = cv2.erode(free_m[None].astype(np.float32), np.ones((1, 7)))
            contrast = _contrast(self._shades[n]) * self._clear * (ground_m < np.minimum(FARTHEST_M, free_m - SHORT_M))
            found = np.argwhere(contrast > LEAST_CONTRAST)
            picked.append(np.insert(found[:: 1 + len(found) // MARKS], 0, n, axis=1))
        self._first, row, column = np.concatenate(picked).T
        self._rays, self._looks = rays[row, column], self._shades[self._first, row, column]
        self.blocks = (self._rows[self._first] // BLOCK_ROWS).astype(int)

    def _poses(self, offset_s: float) -> tuple[Array, Array]:
        """Of each view, as complex places and headings."""
        rows, pose = self._rows + (offset_s - self._camera.stamp_offset_s) / STEP_S, self._log.pose
        x, y, yaw = (np.interp(rows, np.arange(len(pose)), column, np.nan, np.nan) for column in pose.T)
        return x + 1j * y, np.exp(1j * yaw)

    def landing(self, roll: float, pitch: float, yaw: float, offset_s: float, scale: float) -> tuple[Array, Array]:
        """Where in the next view each mark would be, had the camera these angles."""
        turn, (x, y, height_m) = (
            euler2mat(roll, pitch, yaw) @ fisheye.base_from_camera(self._camera).T,
            self._camera.position_m,
        )
        rays, (place, heading), first = self._rays @ turn.T, self._poses(offset_s), self._first
        spot = complex(x, y) + (rays[:, 0] + 1j * rays[:, 1]) * height_m / -rays[:, 2]
        spot = (spot * heading[first] + scale * (place[first] - place[first + 1])) / heading[first + 1] - complex(x, y)
        return _place(np.column_stack([spot.real, spot.imag, np.full(len(spot), -height_m)]) @ turn, self._index)

    def stay_in_sight(self, *mounting: float) -> Array:
        row, column = (np.nan_to_num(each).round().astype(int) for each in self.landing(*mounting))
        return self._clear[row, column]

    def errors(self, *mounting: float) -> Array:
        place = [self._first + 1, *(np.nan_to_num(each) for each in self.landing(*mounting))]
        return map_coordinates(self._shades, place, order=1) - self._looks


def mounting(log: Log, settings: Settings, index: int, scale: float) -> Fit:
    """Its errors are in the logarithm of brightness."""
    camera, name, advice = settings.cameras.cameras[index], CAMERAS[index], "drive past painted lines on level ground"
    unknowns = [
        *(
            Unknown(f"{name} camera's {angle}", getattr(camera, f"{angle}_rad"), 0.03, TOLERANCE_RAD, advice)
            for angle in ("roll", "pitch", "yaw")
        ),
        Unknown(f"{name} camera's time offset", camera.stamp_offset_s, 0.03, 0.01, f"{advice}, starting and stopping"),
        Unknown("scale", scale, 0.02, most=0.1),  # it takes up an error in the camera's height
    ]
    if len(log.sights) < 2:
        return fit(lambda *_: np.empty(0), unknowns, 1.0, np.empty(0, int))
    marks = _Marks(log, settings, index)
    kept = np.where(marks.stay_in_sight(*(each.value for each in unknowns)), 0.0, np.nan)
    return fit(lambda *values: marks.errors(*values) + kept, unknowns, 0.02, marks.blocks)
