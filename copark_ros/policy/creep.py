"""The search stage: along the aisle at walking pace, in the middle of what room there is."""

import math

import numpy as np

from copark_ros.core.geometry import relative
from copark_ros.core.vehicle import Vehicle
from copark_ros.policy.follower import SEARCH_MPS, Stage
from copark_ros.policy.pilot import Situation, Wish

BEARINGS_RAD = np.linspace(-0.3, 0.3, 25)
AHEAD_M, ROOM_M, PURSUIT_M = 7.0, 1.0, 3.0
TURN_COST = 1.5  # a square radian, against a square metre of room


def creep(situation: Situation, vehicle: Vehicle) -> Wish:
    """The goal only says which way the aisle runs."""
    bearings = relative(situation.motion.pose, situation.goal)[2] + BEARINGS_RAD
    seen = situation.points[:, :2] @ (1, 1j) * np.exp(-1j * bearings)[:, None]
    in_the_way = (seen.real > vehicle.wheelbase_m) & (seen.real < vehicle.wheelbase_m + AHEAD_M)
    lack_m = in_the_way * (vehicle.hull[2] + ROOM_M - np.abs(seen.imag))
    bearing = bearings[np.argmin(lack_m.max(axis=1, initial=0) ** 2 + TURN_COST * BEARINGS_RAD**2)]
    steer_rad = math.atan(2 * vehicle.wheelbase_m * math.sin(bearing) / (vehicle.wheelbase_m + PURSUIT_M))
    return Wish(min(vehicle.max_steer_rad, max(-vehicle.max_steer_rad, steer_rad)), SEARCH_MPS, Stage.SEARCH)
