"""What a decision earns: rewards shaped all the way in, those in layers, or rewards for the outcome alone."""

import math
from typing import NamedTuple

from numba import njit

from copark_ros.control.approach import HEADING_RAD, LATERAL_M

RUNNING, PARKED, CONTACT, TIMEOUT = range(4)
SHAPED, LAYERED, FOR_OUTCOME = range(3)
RISK_M = 0.5
POINT = 0.001  # the outcome reward counts in these
PAR_S = 40.0


class Stakes(NamedTuple):
    """The rewards that decide whether a long manoeuvre close to things is worth making."""

    parked: float = 2.5
    contact: float = -2.5
    gear_change: float = -0.13
    nearness: float = -0.1  # for each decision, fading to nothing at `near_m`
    near_m: float = 0.5
    limit_s: float = 80.0
    contact_m: float = 0.02
    form: int = SHAPED


USUAL = Stakes()
OUTCOME = Stakes(near_m=0.3, contact_m=0.1, form=FOR_OUTCOME)


class Step(NamedTuple):
    """What came of a decision."""

    ending: int
    time_s: float  # since the episode began
    took_s: float
    progress: float
    room_m: float  # up to three times RISK_M
    lateral_m: float  # this and the heading error, over the curriculum's slack
    heading_rad: float
    shifted: bool
    steered: float  # as a share of full lock
    blocked: float
    reversing_mps2: tuple[float, float]  # along and across; nothing going forwards
    rolled_m: float  # against its gear, on a slope
    entered: float = 0.0  # the gain in the share of the car that is in the slot
    moved_m: float = 0.0
    harsh_s: float = 0.0  # rolling with the wheel turning at over 150 deg/s, plus that with a jerk of over 0.3 g/s


@njit(fastmath=True)
def _shaped(step: Step, stakes: Stakes) -> float:
    earned = step.progress - 0.012 * step.took_s + stakes.gear_change * step.shifted - 0.003 * step.steered
    earned += stakes.nearness * max(0.0, 1 - step.room_m / stakes.near_m) ** 3 - 0.015 * step.blocked
    if step.ending == PARKED:
        return earned + stakes.parked - 0.4 * (abs(step.lateral_m) / LATERAL_M + abs(step.heading_rad) / HEADING_RAD)
    return earned + stakes.contact * (step.ending == CONTACT)


@njit(fastmath=True)
def _layers(step: Step) -> float:
    """On top of the shaped reward. Risk is charged by the metre, or it would pay to wait outside the slot."""
    immediate = -0.002 * step.took_s * (math.tanh(abs(step.lateral_m)) + math.tanh(abs(step.heading_rad)))
    safety = -0.02 * step.moved_m * math.exp(-step.room_m / RISK_M)
    return immediate + 0.2 * step.entered + safety - 0.005 * step.harsh_s


@njit(fastmath=True)
def _outcome(step: Step, stakes: Stakes) -> float:
    along, across = step.reversing_mps2
    points = -1000 * max(0.0, stakes.near_m - step.room_m) ** 2 - 0.1 * abs(along) - 0.05 * abs(across)
    points -= 200 * (step.rolled_m > 0.1) + 5000 * (step.ending == CONTACT)
    if step.ending == PARKED and abs(step.heading_rad) < math.radians(5):
        points += 1000 + 50 * max(0.0, PAR_S - step.time_s) / 0.5
    return POINT * points


@njit(fastmath=True)
def reward(step: Step, stakes: Stakes) -> float:
    if stakes.form == FOR_OUTCOME:
        return _outcome(step, stakes)
    return _shaped(step, stakes) + (_layers(step) if stakes.form == LAYERED else 0.0)
