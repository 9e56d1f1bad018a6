"""When the car must stop for something that moves. Plain arithmetic, which training compiles too."""

import math

from copark_ros.core.geometry import Hull, along_arc, relative

AHEAD_S, STEPS = 2.0, 10  # time to notice, and to come to rest
BERTH_M, DOUBT = 0.55, 0.15  # the berth widens by this share of the way that the thing has yet to come


def must_give_way(
    thing: tuple[float, float, float, float], hull: Hull, bend: float, speed_mps: float, ahead_s: float = AHEAD_S
) -> bool:
    """Whether a thing at x and y in base_link, with that velocity, would come too near a car that keeps to its arc."""
    x, y, along_mps, across_mps = thing
    for step in range(STEPS + 1):
        t = ahead_s * step / STEPS
        car = along_arc((0.0, 0.0, 0.0), bend, speed_mps * t)
        along, across, _ = relative(car, (x + along_mps * t, y + across_mps * t, 0.0))
        gap_m = math.hypot(max(0.0, abs(along - hull[0]) - hull[1]), max(0.0, abs(across) - hull[2]))
        if gap_m < BERTH_M + DOUBT * t * math.hypot(along_mps, across_mps):
            return True
    return False
