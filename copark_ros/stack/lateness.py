"""How much later than its parameter says the steering answers. It is timed whenever the wheel sets off from rest."""

from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND, Chassis
from copark_ros.core.settings import Settings

ASKED_RAD, DEMAND_RAD, STIRRED_RAD = 0.008, 0.04, 0.003  # only a demand is sure to pass any dead band
RESTED_NS = 300 * MILLISECOND
SLACK_S, MOST_S = 0.025, 0.3  # the slack is what the way through the writer and back may take


class Lateness:
    def __init__(self, settings: Settings) -> None:
        self._usual_s = settings.chassis.steer_delay_s
        self._rest_rad, self._busy_ns, self._asked_ns = 0.0, NEVER_NS, NEVER_NS
        self._waited_s = self._extra_s = 0.0

    @property
    def extra_s(self) -> float:
        """It rises as soon as the wheel is overdue, and falls when the wheel next answers in time."""
        return round(min(MOST_S, self._extra_s), 2) * (self._extra_s > SLACK_S)

    def note(self, now_ns: int, chassis: Chassis, wanted_rad: float, driving: bool) -> None:
        stirred = abs(chassis.steer_rad - self._rest_rad) > STIRRED_RAD
        apart_rad, timing = abs(wanted_rad - chassis.steer_rad), self._asked_ns != NEVER_NS
        # A wheel that stirs too soon answers an earlier, smaller command.
        if timing and stirred and apart_rad > DEMAND_RAD and self._waited_s > self._usual_s - SLACK_S:
            self._extra_s = self._waited_s - self._usual_s
        if stirred or not (driving and chassis.by_wire):
            self._rest_rad, self._busy_ns, self._asked_ns = chassis.steer_rad, now_ns, NEVER_NS
        elif apart_rad < ASKED_RAD:
            self._busy_ns, self._asked_ns = now_ns if timing else self._busy_ns, NEVER_NS
        elif timing:
            self._waited_s = (chassis.stamp_ns - self._asked_ns) / SECOND
            if apart_rad > DEMAND_RAD and self._waited_s < self._usual_s + MOST_S:
                self._extra_s = max(self._extra_s, self._waited_s - self._usual_s)
        elif now_ns - self._busy_ns > RESTED_NS:
            self._asked_ns, self._waited_s = now_ns, 0.0
        else:
            self._busy_ns = now_ns
