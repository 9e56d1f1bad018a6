"""The 16 values of the dynamic state cache. Plain arithmetic on one array, which training compiles too."""

import math

from copark_ros.core.geometry import Array, Pose
from copark_ros.core.vehicle import DRIVE, REVERSE

# Each name with its typical size, by which the network divides it.
SCALES = {
    "target_distance_m": 5.0,
    "heading_error_rad": 1.0,
    "lateral_error_m": 2.0,
    "peak_lateral_error_m": 2.0,
    "steering_integral_rad_s": 1.0,
    "time_in_gear_s": 5.0,
    "travel_in_gear_m": 3.0,
    "gear_changes": 4.0,
    "direction": 1.0,
    "speed_mps": 1.0,
    "stalled_s": 2.0,
    "recent_takeover": 1.0,
    "pitch_rad": 0.2,
    "rear_distance_m": 2.0,
    "front_distance_m": 2.0,
    "turning_radius_m": 5.0,
}
VALUES = len(SCALES)
(DISTANCE, HEADING, LATERAL, PEAK_LATERAL, STEER_INTEGRAL, GEAR_S, GEAR_M, SHIFTS) = range(8)
(DIRECTION, SPEED, STALLED_S, TAKEOVER, PITCH, REAR_M, FRONT_M, RADIUS_M) = range(8, VALUES)

# After the values come a clock and the peak lateral error of each recent half second.
CLOCK_S, PEAKS, PEAK_COUNT, PEAK_S = VALUES, VALUES + 1, 6, 0.5
SIZE = PEAKS + PEAK_COUNT
STEER_MEMORY_S, TAKEOVER_MEMORY_S = 3.0, 10.0


def refresh(cache: Array, goal_from_base: Pose, speed_mps: float, steer_rad: float, gear: int, dt_s: float) -> None:
    """Update the values that follow the motion. The caller writes the pitch, distances, radius and a takeover."""
    along, lateral, heading = goal_from_base
    cache[DISTANCE], cache[HEADING], cache[LATERAL] = math.sqrt(along * along + lateral * lateral), heading, lateral

    earlier = int(cache[CLOCK_S] / PEAK_S)
    cache[CLOCK_S] += dt_s
    now = int(cache[CLOCK_S] / PEAK_S)
    slot = PEAKS + now % PEAK_COUNT
    cache[slot] = max(abs(lateral), cache[slot] if now == earlier else 0.0)
    cache[PEAK_LATERAL] = 0.0
    for each in range(PEAKS, SIZE):
        cache[PEAK_LATERAL] = max(cache[PEAK_LATERAL], cache[each])

    if gear in (DRIVE, REVERSE) and gear != cache[DIRECTION]:
        cache[SHIFTS] += abs(cache[DIRECTION])
        cache[DIRECTION], cache[GEAR_S], cache[GEAR_M] = gear, 0.0, 0.0
    cache[GEAR_S] += dt_s
    cache[GEAR_M] += abs(speed_mps) * dt_s
    cache[SPEED] = speed_mps
    cache[STALLED_S] = cache[STALLED_S] + dt_s if abs(speed_mps) < 0.02 else 0.0
    cache[STEER_INTEGRAL] += (steer_rad - cache[STEER_INTEGRAL] / STEER_MEMORY_S) * dt_s
    cache[TAKEOVER] *= 1 - dt_s / TAKEOVER_MEMORY_S
