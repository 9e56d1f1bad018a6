"""Speed limits that hold whatever a policy wants."""

import math

from copark_ros.core.geometry import LEFT_RAYS, RIGHT_RAYS, Array
from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND
from copark_ros.core.settings import PolicySettings

OLD_NS, SELDOM_NS = 105 * MILLISECOND, 125 * MILLISECOND


class Pace:
    """Whether the computer keeps up with the cameras. One late set is no verdict, and a verdict lasts a second."""

    def __init__(self) -> None:
        self._stamp_ns = self._slow_ns = NEVER_NS
        self._behind = False

    def is_slow(self, now_ns: int, stamp_ns: int) -> bool:
        behind = now_ns - stamp_ns > OLD_NS or SELDOM_NS < stamp_ns - self._stamp_ns < SECOND
        self._slow_ns = now_ns if behind and self._behind else self._slow_ns
        self._stamp_ns, self._behind = stamp_ns, behind
        return abs(now_ns - self._slow_ns) < SECOND


def speed_limit_mps(policy: PolicySettings, rays: Array, pitch_rad: float, impaired: bool = False) -> float:
    narrow = max(rays[LEFT_RAYS].min(), rays[RIGHT_RAYS].min()) < policy.narrow_m
    steep = abs(pitch_rad) > math.radians(policy.steep_deg)
    return min(policy.max_speed_mps, policy.careful_speed_mps if narrow or steep or impaired else math.inf)
