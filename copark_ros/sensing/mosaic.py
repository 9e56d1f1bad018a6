"""The ground from above, pieced together in odom from the views. Each spot keeps mostly its nearest looks."""

import math

import cv2
import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, compose, inverse, outside_m, relative
from copark_ros.core.kernels import kernel
from copark_ros.sensing import view
from copark_ros.sensing.slots import PIXEL_M
from copark_ros.sensing.smudges import Smudges

SIZE_PX, RECENTRE_M, REACH_M = 640, 5.0, 6.0
PICTURE_PX, SEAM_SLOPE = 208, 0.55
WIDEST_RAD = math.radians(82)
BODYWORK_M = (0.35, 0.35, 0.15, 0.15)  # the car hides the ground this near it
PAST_OBSTACLES_M = 0.1  # a line often runs along the foot of a kerb or a car
LOOKS_KEPT = 4.0
LEAST_SHARED_PX = 200

_ROWS, _COLUMNS = np.arange(view.ROWS), np.arange(view.COLUMNS)
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 10)


def places(rows: int, columns: int) -> tuple[Array, Array]:
    """The x and y of each pixel of a patch, from its middle. Columns run along x."""
    y, x = np.indices((rows, columns), np.float32)
    return (x - (columns - 1) / 2) * PIXEL_M, (y - (rows - 1) / 2) * PIXEL_M


def _warped(source: Array, source_from_patch: Pose, rows: int, columns: int) -> Array:
    """The pose relates the middles of both."""
    x, y, yaw = compose(source_from_patch, ((1 - columns) / 2 * PIXEL_M, (1 - rows) / 2 * PIXEL_M, 0.0))
    cos, sin, (height, width) = math.cos(yaw), math.sin(yaw), source.shape[:2]
    matrix = np.array([[cos, -sin, x / PIXEL_M + (width - 1) / 2], [sin, cos, y / PIXEL_M + (height - 1) / 2]])
    return cv2.warpAffine(source, matrix, (columns, rows), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _in_view(ahead: Array, left: Array, height_m: Array | float) -> tuple[Array, Array]:
    """The view's column and row for spots on the ground, given from below the camera."""
    columns = np.interp(-np.arctan2(left, ahead), -view.AZIMUTHS_RAD, _COLUMNS)
    rows = np.interp(np.arctan2(height_m, np.hypot(ahead, left)), -view.ELEVATIONS_RAD, _ROWS)
    return columns.astype(np.float32), rows.astype(np.float32)


class _Camera:
    """Its patch of ground begins below it."""

    def __init__(self, index: int, position: Array, hull: Hull) -> None:
        x, y, z = position.tolist()
        side = round(REACH_M / PIXEL_M)
        ahead, left = places(2 * side, side)
        ahead += REACH_M / 2
        self.place, self.base_from_patch = (x, y), compose((x, y, view.FACING_RAD[index]), (REACH_M / 2, 0.0, 0.0))
        self._map, self._distances = _in_view(ahead, left, z), np.hypot(ahead, left)
        self._columns = self._map[0].round().astype(np.intp)
        spots = (ahead + 1j * left).ravel() * np.exp(1j * view.FACING_RAD[index]) + complex(x, y)
        clear = outside_m(np.column_stack([spots.real, spots.imag]), hull).reshape(ahead.shape) > BODYWORK_M[index]
        usable = clear & (np.abs(np.arctan2(left, ahead)) < WIDEST_RAD) & (self._map[1] < view.ROWS - 1)
        # A pixel covers more ground with the square of the distance.
        self._sharpness = usable * (self._distances < REACH_M) / (1 + self._distances**2) ** 2

    def patch(self, pixels: Array, free_m: Array) -> Array:
        """Logarithms of the colours times the weight, and the weight. Only ground that is in plain sight has any."""
        lit = cv2.erode(cv2.bitwise_not(cv2.inRange(pixels, (0, 0, 0), (3, 3, 3))), np.ones((3, 3), np.uint8))
        flat = cv2.remap(cv2.merge([cv2.LUT(pixels, _LOGARITHM), lit / np.float32(255)]), *self._map, cv2.INTER_LINEAR)
        _weigh(flat, self._sharpness, self._distances, self._columns, free_m)
        return flat


class Mosaic:
    def __init__(self, cameras: Array, hull: Hull) -> None:
        self._cameras = [_Camera(index, position, hull) for index, position in enumerate(cameras)]
        self._middle, self._cells = (0.0, 0.0, 0.0), np.zeros((SIZE_PX, SIZE_PX, 4), np.float32)
        self._smudges = Smudges()
        right, back = places(PICTURE_PX, PICTURE_PX)
        past_end, past_side = np.abs(back) - hull[1], np.abs(right) - hull[2]
        which = np.where(past_end > np.maximum(SEAM_SLOPE * past_side, 0), back > 0, 2 + (right > 0))
        (x, y, z), facing = np.moveaxis(cameras[which], -1, 0), np.array(view.FACING_RAD)[which]
        seen = (hull[0] - back - x - 1j * (right + y)) * np.exp(-1j * facing)
        columns, rows = _in_view(seen.real, seen.imag, z)
        columns[(past_end < 0) & (past_side < 0)] = -view.COLUMNS
        self._picture_map = columns, (rows + view.ROWS * which).astype(np.float32)

    def picture(self, views: Array) -> Array:
        """This moment alone, with the car in the middle and its nose up."""
        return cv2.remap(views, *self._picture_map, cv2.INTER_LINEAR)

    def forget(self) -> None:
        self._cells[:], self._smudges = 0, Smudges()

    def add(self, views: Array, columns: Array, cars: list[Pose]) -> None:
        """`columns` are `Cloud` rows, and `cars` says where the car was for each camera."""
        if math.dist(cars[0][:2], self._middle[:2]) > RECENTRE_M:
            middle = PIXEL_M * round(cars[0][0] / PIXEL_M), PIXEL_M * round(cars[0][1] / PIXEL_M), 0.0
            self._middle, self._cells = middle, _warped(self._cells, relative(self._middle, middle), SIZE_PX, SIZE_PX)
        # Mud would be drawn out into stripes, which look like paint. Black counts as unseen.
        views = cv2.copyTo(views, (~self._smudges.look(views, cars[0])).view(np.uint8))
        for camera, pixels, ends, car in zip(
            self._cameras, np.split(views, 4), np.split(columns, 4), cars, strict=True
        ):
            patch = camera.patch(pixels, np.hypot(*(ends[:, :2] - camera.place).T))
            pose = relative(self._middle, compose(car, camera.base_from_patch))
            reach = np.abs([[math.cos(pose[2]), math.sin(pose[2])], [math.sin(pose[2]), math.cos(pose[2])]]) @ (0.5, 1)
            middle, half = np.round(np.array(pose[:2]) / PIXEL_M).astype(int), (reach * REACH_M / PIXEL_M).astype(int)
            low, high = (SIZE_PX // 2 + middle - half).clip(0), (SIZE_PX // 2 + middle + half).clip(max=SIZE_PX)
            x, y = (low + high - SIZE_PX) / 2 * PIXEL_M
            area = self._cells[low[1] : high[1], low[0] : high[0]]
            _blend(area, _warped(patch, compose(inverse(pose), (x, y, 0.0)), *area.shape[:2]))

    def around(self, pose: Pose, rows: int, columns: int) -> Array:
        """A patch as `_Camera.patch` gives it."""
        return _warped(self._cells, relative(self._middle, pose), rows, columns)


@kernel
def _weigh(flat: Array, sharpness: Array, distances: Array, columns: Array, free_m: Array) -> None:
    for row in range(len(flat)):
        for n in range(flat.shape[1]):
            in_sight = distances[row, n] < free_m[columns[row, n]] + PAST_OBSTACLES_M and flat[row, n, 3] > 0.99
            flat[row, n, 3] = 1
            for c in range(4):
                flat[row, n, c] *= sharpness[row, n] * in_sight


@kernel
def _blend(known: Array, new: Array) -> None:
    """Each camera has its own exposure, so the new colours are first matched to the known ones."""
    offset, count = np.zeros(3), 0
    for row in range(0, len(new), 2):
        for column in range(0, new.shape[1], 2):
            if known[row, column, 3] > 1e-3 and new[row, column, 3] > 1e-3:
                count += 1
                for c in range(3):
                    offset[c] += (
                        known[row, column, c] / known[row, column, 3] - new[row, column, c] / new[row, column, 3]
                    )
    offset /= max(count, LEAST_SHARED_PX // 4)
    for row in range(len(new)):
        for column in range(new.shape[1]):
            weight, before = new[row, column, 3], known[row, column, 3]
            if weight > 0:
                kept = min(1.0, max(before, LOOKS_KEPT * weight) / (before + weight))
                for c in range(3):
                    known[row, column, c] = kept * (known[row, column, c] + new[row, column, c] + weight * offset[c])
                known[row, column, 3] = kept * (before + weight)
