"""The adapter's maps, from the steering that a policy wants in reverse to the steering that gives that turn."""

import math
from bisect import bisect
from pathlib import Path

import numpy as np

from copark_ros.core.geometry import Array
from copark_ros.core.settings import KNOTS, Settings
from copark_ros.vehicle.actuation import trailing

SHIPPED_NETWORK = Path(__file__).with_name("adapter.npz")
# What the network is told, with the least and the most that it has learnt from.
RANGES = {
    "wheelbase_m": (1.0, 5.0),
    "max_steer_rad": (0.3, 0.9),
    "load_kg": (0.0, 1500.0),
    "tyre_pressure": (0.5, 1.3),
    "backlash_deg": (0.0, 4.0),
    "speed_mps": (0.0, 2.5),
    "share_of_lock": (0.1, 1.0),
}
LOW, HIGH = np.transpose(list(RANGES.values()))
UNITS = 16
WEIGHTS = UNITS * (len(RANGES) + 2) + 1


def predicted_gains(weights: Array, rows: Array) -> Array:
    """Each row has the values of RANGES."""
    hidden, (bias, out) = np.split(weights[1:].reshape(-1, UNITS), [len(RANGES)])
    return np.exp(weights[0] + np.tanh((2 * (rows.clip(LOW, HIGH) - LOW) / (HIGH - LOW) - 1) @ hidden + bias) @ out)


def gains_of(settings: Settings) -> Array:
    """A row for each speed band, with the gain at each knot. Without `knot_gains`, a network makes those."""
    car, adapter = settings.vehicle, settings.adapter
    if adapter.knot_gains:
        return np.outer(adapter.gains, adapter.knot_gains)
    described = car.wheelbase_m, car.max_steer_rad, adapter.load_kg, adapter.tyre_pressure, adapter.backlash_deg
    slow, fast = adapter.band_edges_mps
    rows = [(*described, speed_mps, knot) for speed_mps in (slow / 2, (slow + fast) / 2, fast) for knot in KNOTS]
    with np.load(SHIPPED_NETWORK) as stored:
        made = predicted_gains(stored["weights"], np.array(rows)).reshape(-1, len(KNOTS))
    return made.round(3) * np.vstack(adapter.gains)  # rounded, so that a bag replays alike on another processor


def steerable(settings: Settings) -> Settings:
    """With no more lock than the car has both ways, for whatever chooses its path."""
    lock_rad, adapter = settings.vehicle.max_steer_rad, settings.adapter
    if not (adapter.enabled and adapter.knot_gains):
        return settings
    wanted, commanded = corners(np.array(adapter.knot_gains), lock_rad)
    reversing_rad = float(np.interp(lock_rad, commanded, wanted))
    vehicle = settings.vehicle.model_copy(update={"max_steer_rad": min(lock_rad, reversing_rad)})
    return settings.model_copy(update={"vehicle": vehicle})


def corners(gains: Array, lock_rad: float) -> tuple[Array, Array]:
    """One band's map, as wanted and commanded angles. It is alike on both sides, and runs on past the lock."""
    wanted = lock_rad * np.array([*KNOTS, 3.0])
    both = np.array([wanted, wanted * np.append(gains, gains[-1])])
    wanted, commanded = np.hstack([-both[:, ::-1], both])
    return wanted, commanded


class Tyres:
    """Where the front tyres point, going by the steering's reading."""

    def __init__(self, settings: Settings) -> None:
        self.maps = [corners(gains, settings.vehicle.max_steer_rad) for gains in gains_of(settings)]
        self._edges_mps, self._lag_m = settings.adapter.band_edges_mps, settings.chassis.tyre_lag_m
        self.angle_rad = 0.0

    def band(self, speed_mps: float) -> int:
        return bisect(self._edges_mps, abs(speed_mps))

    def roll(self, steer_rad: float, speed_mps: float, dt_s: float) -> None:
        if speed_mps < 0:
            wanted, commanded = self.maps[self.band(speed_mps)]
            steer_rad = float(np.interp(steer_rad, commanded, wanted))
        if math.isfinite(steer_rad + speed_mps * dt_s):
            self.angle_rad = trailing(self.angle_rad, steer_rad, speed_mps * dt_s, self._lag_m)
