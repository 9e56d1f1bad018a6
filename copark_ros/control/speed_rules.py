"""Speed limits that hold whatever a policy wants."""

import math

import numpy as np

from copark_ros.core.geometry import LEFT_RAYS, RIGHT_RAYS, Array
from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND
from copark_ros.core.settings import PolicySettings
from copark_ros.sensing import view

OLD_NS, SELDOM_NS = 105 * MILLISECOND, 125 * MILLISECOND
GUESS_M, ASIDE_COLUMNS, DOUBT_S = 0.5, 20, 2.0
DOUBTS, DOUBTFUL_MPS = (0.07, 0.2), (1.2, 0.5)  # shares of columns that are guesses, and the speeds that they allow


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


class Doubt:
    """How much the end cameras have had to guess lately. Behind mud or drops, a person may show only a metre away."""

    def __init__(self) -> None:
        self._shares, self._stamp_ns = np.zeros(2), NEVER_NS
        self.is_grave = False  # it outlasts the doubt a little, so that the status does not flicker

    def note(self, stamp_ns: int, errors: Array) -> None:
        """`errors` are those that the network expects of its columns."""
        shares = (errors.reshape(4, view.COLUMNS)[:2, ASIDE_COLUMNS:-ASIDE_COLUMNS] > GUESS_M).mean(1)
        self._shares += (shares - self._shares) * min(1.0, abs(stamp_ns - self._stamp_ns) / SECOND / DOUBT_S)
        self._stamp_ns = stamp_ns
        self.is_grave = bool(self._shares.max() > (sum(DOUBTS) / 2 if self.is_grave else DOUBTS[1]))

    def limit_mps(self, wanted_mps: float) -> float:
        return float(np.interp(self._shares[0 if wanted_mps > 0 else 1], DOUBTS, DOUBTFUL_MPS))


def speed_limit_mps(policy: PolicySettings, rays: Array, pitch_rad: float, impaired: bool = False) -> float:
    narrow = max(rays[LEFT_RAYS].min(), rays[RIGHT_RAYS].min()) < policy.narrow_m
    steep = abs(pitch_rad) > math.radians(policy.steep_deg)
    return min(policy.max_speed_mps, policy.careful_speed_mps if narrow or steep or impaired else math.inf)
