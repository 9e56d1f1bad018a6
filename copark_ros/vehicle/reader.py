"""What the car reports, from CAN frames or from its own ROS driver, as `Chassis` values."""

import math
from collections import Counter, deque
from dataclasses import replace
from typing import Any

from copark_ros.core import topics
from copark_ros.core.messages import (
    MILLISECOND,
    NEVER_NS,
    PULSE_VALUES,
    Chassis,
    Component,
    Mail,
    Switch,
    is_stale,
    newest,
)
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import NEUTRAL, PARK, REVERSE
from copark_ros.vehicle.codec import BadFrameError, Codec, MessageCodec, Values
from copark_ros.vehicle.profile import MEASUREMENTS, WHEEL_PULSES, WHEEL_SPEEDS

BRAKED_MPS2 = 1.0
LATE_NS = 80 * MILLISECOND
REPEAT_NS = 100 * MILLISECOND


def reader(settings: Settings) -> Component:
    return CanReader(settings) if settings.output == "can" else AckermannReader()


def _sign(value: float) -> int:
    return (value > 0) - (value < 0)


class CanReader:
    """Publishes once steering, speeds and pulses are all new, so that no reading is ever passed on twice.

    A change of any flag goes out at once, under the last reading's stamp.
    """

    def __init__(self, settings: Settings) -> None:
        codec = Codec(settings)
        self._profile, self._reports = codec.profile, codec.reports
        self._braked = BRAKED_MPS2 / settings.chassis.brake_mps2
        self._awaited = self._measuring = {each for each in codec.reports.values() if each.meanings & MEASUREMENTS}
        self._fields = {field.means: field for each in codec.reports.values() for field in each.fields}
        self._latest: dict[MessageCodec, Values] = {}
        self._heard_ns = dict.fromkeys(codec.reports.values(), NEVER_NS)
        self._signed = False
        self._gears, self._gear = deque[int](maxlen=3), NEUTRAL
        self._pulses: Counter[str] = Counter()
        self._chassis, self._published_ns = Chassis(NEVER_NS, manual=True), NEVER_NS

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        published: list[Chassis] = []
        for frame in inputs[topics.CAN_IN]:
            message = self._reports.get((frame.frame_id, frame.extended))
            try:
                values = message.decode(frame.data) if message else None
            except BadFrameError as error:
                published.append(replace(self._chassis, fault=str(error)))
                continue
            if message and values is not None:
                self._take(message, values, now_ns)
            if (
                message
                and values
                and (values.get("override") or values.get("fault"))
                and len(inputs[topics.CAN_IN]) > 1
            ):
                published += self._news(now_ns)  # a later frame of this burst must not hide it
        published += self._news(now_ns)
        self._published_ns = now_ns if published else self._published_ns
        return {topics.CHASSIS: published}

    def _take(self, message: MessageCodec, values: Values, now_ns: int) -> None:
        for name in WHEEL_PULSES:
            if name in values and message in self._latest:
                self._pulses[name] += (values[name] - self._latest[message][name]) % self._fields[name].wrap
        if "gear" in values:
            self._filter_gear(values["gear"])
        self._latest[message], self._heard_ns[message] = values, now_ns
        self._awaited = self._awaited - {message}

    def _filter_gear(self, reported: int) -> None:
        """A lever passes R on its way between P and D, so R counts only while two of three reports say so."""
        self._gears.append(reported)
        if self._gears.count(REVERSE) >= 2:
            self._gear = REVERSE
        else:
            self._gear = NEUTRAL if reported == REVERSE else reported

    def _news(self, now_ns: int) -> list[Chassis]:
        merged = {meaning: value for values in self._latest.values() for meaning, value in values.items()}
        chassis = replace(self._chassis, **self._flags(merged, now_ns))
        if not self._awaited:
            self._awaited, chassis = self._measuring, replace(chassis, stamp_ns=now_ns, **self._measured(merged))
        changed, self._chassis = chassis != self._chassis, chassis
        return [chassis] if changed or abs(now_ns - self._published_ns) >= REPEAT_NS else []

    def _measured(self, merged: Values) -> dict[str, Any]:
        names = WHEEL_SPEEDS[2:] if set(WHEEL_SPEEDS[2:]) <= set(merged) else ("speed", "speed")
        left, right = (merged[name] for name in names)
        # Some kits put magnitudes in a signed signal, so a positive speed says nothing until a negative one has come.
        self._signed |= left + right < 0
        front_left, front_right, rear_left, rear_right = (self._pulses[name] for name in WHEEL_PULSES)
        return {
            "rear_left_mps": abs(left),
            "rear_right_mps": abs(right),
            "direction": _sign(left + right) if self._signed else 0,
            "rear_left_pulses": rear_left % PULSE_VALUES,
            "rear_right_pulses": rear_right % PULSE_VALUES,
            "front_pulses": (front_left + front_right) % PULSE_VALUES,
            "counts_pulses": WHEEL_PULSES[-1] in merged,
            "steer_rad": merged["steering"],
        }

    def _flags(self, merged: Values, now_ns: int) -> dict[str, Any]:
        reports, profile = self._latest.values(), self._profile
        enabled = [each for values in reports for each in values.get("enabled", ())]
        late = [
            message.name
            for message, heard_ns in self._heard_ns.items()
            if abs(now_ns - heard_ns) > LATE_NS + 2 * message.period_ms * MILLISECOND
        ]
        faults = [f"the kit reports a fault: {values['fault']}" for values in reports if values.get("fault")]
        gear, parking_brake = self._gear, merged.get("parking_brake", False)
        secured = (gear == PARK or not profile.has_park) and (parking_brake is True or not profile.has_parking_brake)
        return {
            "gear": gear,
            "braked": gear == PARK or parking_brake is True or merged.get("brake", 0) >= self._braked,
            "parking_brake": parking_brake is not False,
            "secured": secured,
            "by_wire": bool(enabled) and all(enabled),
            "manual": not any(enabled),
            "overridden": any(values.get("override") for values in reports),
            "arm_button": merged.get("arm_button", False),
            "dead_man": merged.get("dead_man", False),
            "fault": f"no {', '.join(late)} frames arrive on the CAN bus" if late else next(iter(faults), ""),
        }


class AckermannReader:
    """The driver's word is all there is: a speed of zero is a standstill, and the way it last rolled is the gear."""

    def __init__(self) -> None:
        self._engaged, self._chassis = Switch(False), Chassis(NEVER_NS, counts_pulses=False)

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        self._engaged, report = newest(inputs, topics.ENGAGED, self._engaged), newest(inputs, topics.DRIVE_REPORT, None)
        chassis = replace(self._chassis, by_wire=self._engaged.on, manual=not self._engaged.on)
        if not is_stale(report, now_ns, REPEAT_NS) and math.isfinite(report.speed_mps + report.steer_rad):
            speed, way = abs(report.speed_mps), _sign(report.speed_mps)
            chassis = replace(chassis, stamp_ns=report.stamp_ns, rear_left_mps=speed, rear_right_mps=speed)
            chassis = replace(chassis, steer_rad=report.steer_rad, direction=way, gear=way or chassis.gear)
            chassis = replace(chassis, braked=not way, secured=not way)
        self._chassis = chassis
        return {topics.CHASSIS: [chassis]}
