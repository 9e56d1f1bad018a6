"""Trains the network that makes the adapter's maps from a car's description."""

import math
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from copark_ros.core.geometry import Array
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.running_gear import RunningGear
from copark_ros.vehicle.reverse_maps import HIGH, LOW, WEIGHTS, predicted_gains

CARS, EVALUATIONS, SETTLING_S = 3000, 150, 1e3


def reversing_cars(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows of RANGES, and the gain that each needs, from simulated cars that reverse round a circle."""
    rows, gains = rng.uniform(LOW, HIGH, (count, len(LOW))), []
    for wheelbase_m, lock_rad, load_kg, pressure, backlash_deg, speed_mps, share in rows:
        faults = Disturbances(load_kg=load_kg, tyre_pressure=pressure, backlash_deg=backlash_deg, tyre_slip=1)
        readings = np.linspace(0, share * lock_rad, 12)
        gear = RunningGear(wheelbase_m, faults)
        turned = [each + gear.stray_rad(each, -speed_mps, SETTLING_S) for each in readings]
        gains.append(np.interp(readings[-1], turned, readings) / readings[-1])
    return rows, np.array(gains)


def train_adapter(path: Path, share: float, seed: int) -> str:
    """Returns the report."""
    rng = np.random.default_rng(seed)
    (rows, gains), (held_back, truth) = reversing_cars(CARS, rng), reversing_cars(CARS // 5, rng)

    def errors(weights: Array) -> Array:
        return np.append(predicted_gains(weights, rows) - gains, 1e-3 * weights)

    weights = least_squares(errors, rng.normal(0, 0.1, WEIGHTS), max_nfev=math.ceil(EVALUATIONS * share)).x
    np.savez(path, weights=weights)
    before, after = (np.sqrt(np.mean((each - truth) ** 2)) for each in (1, predicted_gains(weights, held_back)))
    return f"On other cars its gains are off by {after:.4f}, and gains of 1 by {before:.4f}.\nWrote {path}"
