"""What a car in training sees: true distances, spoilt as the vision network spoils them."""

import numpy as np
from numba import njit
from numba.extending import register_jitable
from scipy.ndimage import gaussian_filter1d

from copark_ros.core import geometry
from copark_ros.core.geometry import FRONT_RAYS, RAY_RANGE_M, REAR_RAYS, Array, Hull
from copark_ros.policy import cache_values as cv
from copark_ros.sensing import view
from copark_ros.sensing.view import COLUMN_COS, COLUMN_SIN, COLUMNS, RANGE_M
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.measure import cast
from copark_ros.training import upsets as up
from copark_ros.training.batch import (
    FACTOR,
    FIRST,
    FRESH_AT,
    LENGTH,
    NOISE,
    NOISE_AT,
    PHANTOM_M,
    TILT,
    Batch,
)

register_jitable(fastmath=True, error_model="numpy")(view.is_obstacle)

NOISE_SAMPLES = 1 << 16
f32 = np.float32
# Columns of `DrivingEnv.sight`: vision's errors over its usual ones, and the share of its views with a phantom.
SPREAD, PHANTOMS = range(2)


def noise_table(seed: int) -> Array:
    rng = np.random.default_rng(seed)
    smooth = gaussian_filter1d(rng.standard_normal(NOISE_SAMPLES), 6)
    return (smooth / smooth.std() + 0.25 * rng.standard_normal(NOISE_SAMPLES)).astype(f32)


@njit(fastmath=True, error_model="numpy")
def sense(
    b: Batch, n: int, cameras: Array, local: Array, hull: Hull, noise: Array, sight: Array, change: float, work: Array
) -> None:
    """Cast the cameras' columns, spoil them as the vision network does, and reduce them to rays round the hull.

    `change` is the chance that a camera's errors are drawn anew.
    """
    episode, rays, xs, ys = b.episode[n], b.rays[n], b.points[n, 0], b.points[n, 1]
    ranges, x, y, ray, distance = work[0], work[1], work[2], work[3], work[4]
    centre, half_length, half_width = f32(hull[0]), f32(hull[1]), f32(hull[2])
    seeing = sight[0].copy()
    for kind in range(up.FIRST_SENSOR, up.FRICTION):
        seeing += b.upsets[n, kind] * (sight[kind] - sight[0])
    level, count = f32(episode[NOISE] * seeing[SPREAD]), 0
    rays[:] = RAY_RANGE_M
    for c in range(4):
        cos, sin = COLUMN_COS[c], COLUMN_SIN[c]
        camera_x, camera_y, height = cameras[c, 0], cameras[c, 1], cameras[c, 2]
        cast(local, camera_x, camera_y, cos, sin, RANGE_M, ranges)
        error = b.errors[n, c]
        if np.random.random() < change:
            error[FRESH_AT], error[FIRST] = np.random.randint(NOISE_SAMPLES - COLUMNS), np.random.randint(COLUMNS)
            error[LENGTH] = np.random.randint(1, 6) * (np.random.random() < 0.03 * level)
            error[FACTOR] = np.random.uniform(0.65, 1.4)
            error[PHANTOM_M] = 2 * RANGE_M
            if seeing[PHANTOMS] and np.random.random() < seeing[PHANTOMS]:
                error[LENGTH], error[FACTOR], error[PHANTOM_M] = np.random.randint(1, 6), 1, np.random.uniform(0.3, 1.5)
        for k in range(int(error[FIRST]), min(COLUMNS, int(error[FIRST] + error[LENGTH]))):
            ranges[k] = min(error[PHANTOM_M], ranges[k] * error[FACTOR])
        lasting, fresh = noise[int(episode[NOISE_AT]) + c * COLUMNS :], noise[int(error[FRESH_AT]) :]
        tilt = f32(episode[TILT + c]) / height
        for k in range(COLUMNS):
            r = ranges[k]
            spread = level * (f32(0.007) + r * (f32(0.008) + f32(0.003) * r))
            r += tilt * (r * r + height * height) + spread * (lasting[k] + fresh[k])
            ranges[k] = r if ranges[k] < f32(view.FAR_M) else f32(RANGE_M)
        for k in range(COLUMNS):
            x[k], y[k] = camera_x + ranges[k] * cos[k], camera_y + ranges[k] * sin[k]
        for k in range(COLUMNS):
            ray[k], distance[k] = geometry.hull_ray(x[k], y[k], centre, half_length, half_width)
        for k in range(COLUMNS):
            if view.is_obstacle(ranges[k], x[k], c < 2, centre, half_length):
                rays[int(ray[k])] = min(rays[int(ray[k])], distance[k])
                xs[count], ys[count] = x[k], y[k]
                b.points[n, 2, count] = (0.01 + 0.012 * ranges[k]) * (level + abs(fresh[k]))  # the error it expects
                count += 1
    b.point_count[n] = count
    cache, state = b.cache[n], b.state[n]
    cache[cv.REAR_M] = cache[cv.FRONT_M] = RAY_RANGE_M
    for k in range(len(REAR_RAYS)):
        cache[cv.REAR_M] = min(cache[cv.REAR_M], rays[REAR_RAYS[k]])
        cache[cv.FRONT_M] = min(cache[cv.FRONT_M], rays[FRONT_RAYS[k]])
    cache[cv.PITCH] = state[dyn.PITCH]
    b.target[n, 0], b.target[n, 1], b.target[n, 2] = state[dyn.X], state[dyn.Y], geometry.wrap(state[dyn.YAW])
    b.motion[n, 0], b.motion[n, 1] = state[dyn.SPEED] + 0.01 * np.random.randn(), state[dyn.STEER] / b.body[n, 4]
