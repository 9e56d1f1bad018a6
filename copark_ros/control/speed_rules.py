"""Speed limits that hold whatever a policy wants."""

import math

from copark_ros.core.geometry import LEFT_RAYS, RIGHT_RAYS, Array
from copark_ros.core.settings import PolicySettings


def speed_limit_mps(policy: PolicySettings, rays: Array, pitch_rad: float) -> float:
    narrow = max(rays[LEFT_RAYS].min(), rays[RIGHT_RAYS].min()) < policy.narrow_m
    steep = abs(pitch_rad) > math.radians(policy.steep_deg)
    return min(policy.max_speed_mps, policy.careful_speed_mps if narrow or steep else math.inf)
