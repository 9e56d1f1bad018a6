"""What a car in training sees: true distances, spoilt as the vision network spoils them."""

import numpy as np
from numba.extending import register_jitable
from scipy.ndimage import gaussian_filter1d

from copark_ros.core import geometry
from copark_ros.core.geometry import FRONT_RAYS, RAY_RANGE_M, REAR_RAYS, Array, Hull
from copark_ros.core.kernels import lean_part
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


@lean_part
def sense(
    b: Batch, n: int, cameras: Array, local: Array, hull: Hull, noise: Array, sight: Array, change: float, work: Array
) -> None:
    """Cast the cameras' columns, spoil them as the vision network does, and reduce them to rays round the hull.

    `change` is the chance that a camera's errors are drawn anew. Each loop does one thing, so that it is vectorised.
    """
    episode, rays, xs, ys, errors = b.episode[n], b.rays[n], b.points[n, 0], b.points[n, 1], b.points[n, 2]
    ranges, x, y, expected = work[0, :COLUMNS], work[1], work[2], work[3]
    centre, half_length, half_width = f32(hull[0]), f32(hull[1]), f32(hull[2])
    worse, phantoms = sight[0, SPREAD], sight[0, PHANTOMS]
    for kind in range(up.FIRST_SENSOR, up.FRICTION):
        worse += b.upsets[n, kind] * (sight[kind, SPREAD] - sight[0, SPREAD])
        phantoms += b.upsets[n, kind] * (sight[kind, PHANTOMS] - sight[0, PHANTOMS])
    level, count = f32(episode[NOISE] * worse), np.uint64(0)  # an unsigned index needs no check for wrapping round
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
            if phantoms and np.random.random() < phantoms:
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
            counts = view.is_obstacle(ranges[k], x[k], c < 2, centre, half_length)
            expected[k] = f32(counts) * (f32(0.01) + f32(0.012) * ranges[k]) * (level + abs(fresh[k]))
        for k in range(COLUMNS):
            xs[count], ys[count], errors[count] = x[k], y[k], expected[k]
            count += np.uint64(expected[k] > 0)
    ray, distance = work[1], work[2]
    for i in range(count):
        ray[i], distance[i] = geometry.hull_ray(xs[i], ys[i], centre, half_length, half_width)
    rays[:] = RAY_RANGE_M
    for i in range(count):
        rays[np.uint32(ray[i])] = min(rays[np.uint32(ray[i])], distance[i])
    b.point_count[n] = count
    cache, state = b.cache[n], b.state[n]
    cache[cv.REAR_M] = cache[cv.FRONT_M] = RAY_RANGE_M
    for k in range(len(REAR_RAYS)):
        cache[cv.REAR_M] = min(cache[cv.REAR_M], rays[REAR_RAYS[k]])
        cache[cv.FRONT_M] = min(cache[cv.FRONT_M], rays[FRONT_RAYS[k]])
    cache[cv.PITCH] = state[dyn.PITCH]
    b.target[n, 0], b.target[n, 1], b.target[n, 2] = state[dyn.X], state[dyn.Y], geometry.wrap(state[dyn.YAW])
    b.motion[n, 0], b.motion[n, 1] = state[dyn.SPEED] + 0.01 * np.random.randn(), state[dyn.STEER] / b.body[n, 4]
