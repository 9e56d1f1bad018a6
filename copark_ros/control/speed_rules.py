"""Speed limits that hold whatever a policy wants."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from copark_ros.core.geometry import LEFT_RAYS, RIGHT_RAYS, Array
from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND
from copark_ros.core.settings import PolicySettings
from copark_ros.sensing import view

OLD_NS, SELDOM_NS = 105 * MILLISECOND, 125 * MILLISECOND
GUESS_M, ASIDE_COLUMNS, DOUBT_S = 0.5, 20, 2.0
DOUBTS, DOUBTFUL_MPS = (0.07, 0.2), (1.2, 0.5)  # shares of columns that are guesses, and the speeds that they allow
AHEAD, HAZY_COLUMNS, HAZY_FROM_M = slice(44, 84), 5, 5.0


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
        self._hazy_ns = np.full(2, NEVER_NS)
        self.is_grave = False  # it outlasts the doubt a little, so that the status does not flicker

    def note(self, stamp_ns: int, ranges_m: Array, errors: Array) -> None:
        """Of the network's columns. Someone in the ground's colour may show only as doubt that the way is free."""
        guesses, far = (each.reshape(4, view.COLUMNS)[:2] for each in (errors > GUESS_M, ranges_m > HAZY_FROM_M))
        hazy = sliding_window_view((guesses & far)[:, AHEAD], HAZY_COLUMNS, axis=1).all(2).any(1)
        self._hazy_ns[hazy] = stamp_ns
        shares = guesses[:, ASIDE_COLUMNS:-ASIDE_COLUMNS].mean(1)
        self._shares += (shares - self._shares) * min(1.0, abs(stamp_ns - self._stamp_ns) / SECOND / DOUBT_S)
        self._stamp_ns = stamp_ns
        self.is_grave = bool(self._shares.max() > (sum(DOUBTS) / 2 if self.is_grave else DOUBTS[1]))

    def limit_mps(self, wanted_mps: float) -> float:
        end = 0 if wanted_mps > 0 else 1
        if abs(self._stamp_ns - int(self._hazy_ns[end])) < SECOND:
            return DOUBTFUL_MPS[1]
        return float(np.interp(self._shares[end], DOUBTS, DOUBTFUL_MPS))


def speed_limit_mps(policy: PolicySettings, rays: Array, pitch_rad: float, impaired: bool = False) -> float:
    narrow = max(rays[LEFT_RAYS].min(), rays[RIGHT_RAYS].min()) < policy.narrow_m
    steep = abs(pitch_rad) > math.radians(policy.steep_deg)
    return min(policy.max_speed_mps, policy.careful_speed_mps if narrow or steep or impaired else math.inf)
