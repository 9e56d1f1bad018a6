"""Between the stack's quantities and CAN frames, by a profile and a DBC. Both ends of the link use it.

Steering is the road wheel's angle, pedals run from 0 to 1, and speeds are in metres a second.
"""

import difflib
import math
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import cantools

from copark_ros.core.files import MAX_FILE_BYTES, InputError
from copark_ros.core.messages import CanFrame
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import NEUTRAL
from copark_ros.vehicle import profile as p
from copark_ros.vehicle.checksums import CHECKSUMS

BAD_COUNTER_RUN = 3

Values = dict[str, Any]


class BadFrameError(Exception):
    pass


@lru_cache(maxsize=8)
def _parsed(content: bytes) -> dict[str, Any]:
    """Only the ASCII of a DBC matters here, so its comments may be in any encoding."""
    database: Any = cantools.database.load_string(content.decode("utf-8-sig", "replace"), "dbc")
    return {message.name: message for message in database.messages}


def _read_dbc(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB; is it the right file?")
    try:
        return _parsed(path.read_bytes())
    except cantools.database.UnsupportedDatabaseFormatError as error:
        raise InputError(
            f"{path}: not a valid DBC file in UTF-8 or cp1252: {str(error).splitlines()[0]!r:.150}"
        ) from None


def _named(found: dict[str, Any], name: str, where: str, dbc: Path) -> Any:
    if name not in found:
        close = difflib.get_close_matches(name, found, n=1, cutoff=0.8)
        fix = f"did you mean {close[0]}?" if close else "is can.dbc this kit's DBC?"
        raise InputError(f"{where}: {dbc} has no {name}; {fix}")
    return found[name]


class _Field:
    """One signal: what it means, and how the DBC lays it out."""

    def __init__(self, signal: p.Signal, layout: Any, settings: Settings, where: str) -> None:
        self.signal, self.name, self.means, self.layout = signal, layout.name, signal.means, layout
        raw = (
            (-(2 ** (layout.length - 1)), 2 ** (layout.length - 1) - 1)
            if layout.is_signed
            else (0, 2**layout.length - 1)
        )
        fits = sorted(layout.offset + layout.scale * n for n in raw) if not layout.is_float else (-math.inf, math.inf)
        self.low = fits[0] if layout.minimum is None else max(fits[0], layout.minimum)
        self.high = fits[1] if layout.maximum is None else min(fits[1], layout.maximum)
        self.wrap = round(self.high) + 1 if self.means in (*p.FRAMING, *p.WHEEL_PULSES) else 0
        self.names = {value: name for name, value in signal.values.items()}
        self.scale = signal.sign * p.UNITS[self.means][signal.unit] if signal.unit else 1.0
        self.zero = 0.0
        if self.means == "steering":
            self.zero = math.radians(settings.chassis.steering_wheel_centre_deg) / self.scale
            self.scale *= settings.vehicle.max_steer_rad / math.radians(settings.chassis.steering_wheel_lock_deg)
        if self.means.endswith("speed"):
            self.scale *= settings.chassis.wheel_scale
        if signal.unit in p.TURNING_UNITS:
            if settings.chassis.wheel_radius_m is None:
                raise InputError(f"{where}: is in {signal.unit}, so the parameter file needs chassis.wheel_radius_m")
            self.scale *= settings.chassis.wheel_radius_m
        if self.means in CHECKSUMS and (layout.length, layout.start % 8) != (
            8,
            7 * (layout.byte_order == "big_endian"),
        ):
            raise InputError(f"{where}: a checksum must fill one whole byte")

        lock, top = settings.vehicle.max_steer_rad / self.scale, 1 / self.scale
        ends = self.zero - lock, self.zero + lock
        needed = {"steering": ends, "throttle": (0, top), "brake": (0, top), "constant": (signal.value,)}
        for value in (*needed.get(self.means, ()), *signal.values.values()):
            if not self.holds(value):
                fix = "check chassis.steering_wheel_lock_deg and the unit" if self.means == "steering" else "correct it"
                raise InputError(f"{where}: needs {value:g}, but holds only {self.low:g} to {self.high:g}; {fix}")

    def holds(self, value: float) -> bool:
        slack = 0 if self.layout.is_float else abs(self.layout.scale) / 4
        return self.low - slack <= value <= self.high + slack

    def written(self, values: Mapping[str, Any]) -> float:
        value, named = values.get(self.means, 0), self.signal.values
        if self.means == "constant":
            return self.signal.value
        if self.means == "gear":
            return named[next(name for name, gear in p.GEARS.items() if gear == value)]
        if self.means == "parking_brake":
            return named["applied" if value else "released"]
        if self.means in p.REPORT_FLAGS and self.signal.when:
            return self.signal.when[0] if value else min({*range(len(self.signal.when) + 1)} - {*self.signal.when})
        if self.wrap:
            return value % self.wrap
        # On an unsigned signal, the gear gives the direction.
        value = value / self.scale + self.zero
        value = abs(value) if self.means.endswith("speed") and self.low >= 0 else value
        if not self.holds(value):
            raise BadFrameError(f"{value:.4g} does not fit the CAN signal {self.name}")
        return value

    def read(self, value: float) -> Any:
        """A gear that the profile does not name counts as N, and a parking brake that is neither way as None."""
        if self.means == "gear":
            return p.GEARS.get(self.names.get(round(value), ""), NEUTRAL)
        if self.means == "parking_brake":
            return {"applied": True, "released": False}.get(self.names.get(round(value), ""))
        if self.means in (*p.REPORT_FLAGS, *p.COMMAND_FLAGS):
            return value in self.signal.when if self.signal.when else value != 0
        if not (self.holds(value) or self.means in CHECKSUMS):
            raise BadFrameError(f"the CAN signal {self.name} holds no valid value")
        return round(value) if self.wrap else (value - self.zero) * self.scale


class MessageCodec:
    def __init__(self, message: p.Message, layout: Any, settings: Settings, where: str) -> None:
        self.name, self.key, self._layout = layout.name, (layout.frame_id, layout.is_extended_frame), layout
        self.period_ms, self.meanings = message.period_ms, message.meanings
        if layout.length > 8:
            raise InputError(f"{where}: is a CAN FD message, and only classic CAN is supported")
        signals = {each.name: each for each in layout.signals}
        self.fields = [
            _Field(each, _named(signals, name, where, settings.can.dbc), settings, f"{where}.{name}")
            for name, each in message.signals.items()
        ]
        self._blank = {each.name: each.offset for each in layout.signals}
        for field in self.fields:
            selector = message.signals.get(field.layout.multiplexer_signal)
            if field.layout.multiplexer_ids and not (selector and selector.value in field.layout.multiplexer_ids):
                fix = f"add {field.layout.multiplexer_signal}: {field.layout.multiplexer_ids[0]}"
                raise InputError(f"{where}.{field.name}: is multiplexed; {fix}")
        self._checksum = next((field for field in self.fields if field.means in CHECKSUMS), None)
        self._counter = next((field for field in self.fields if field.means == "counter"), None)
        self._sent, self._heard, self._bad_counters = 0, -1, 0

    def _sealed(self, data: bytes) -> bytes:
        if self._checksum is None:
            return data
        at = self._checksum.layout.start // 8
        checksum = CHECKSUMS[self._checksum.means](self.key[0], data[:at] + data[at + 1 :])
        return data[:at] + bytes([checksum]) + data[at + 1 :]

    def encode(self, values: Mapping[str, Any]) -> CanFrame:
        """Unmapped signals go as zero bits. cantools' range check is off, since vendors' ranges have errors."""
        values = {**values, "counter": self._sent, "counter_complement": ~self._sent}
        data = self._layout.encode({**self._blank, **{f.name: f.written(values) for f in self.fields}}, strict=False)
        self._sent += 1
        return CanFrame(self.key[0], self._sealed(data), self.key[1])

    def decode(self, data: bytes) -> Values | None:
        """None for a repeat. `fault` is the name of the signal that reports one; `enabled` lists each such signal."""
        if len(data) < self._layout.length:
            raise BadFrameError(f"a {self.name} frame on the CAN bus is too short; is can.dbc this kit's DBC?")
        if (data := data[: self._layout.length]) != self._sealed(data):
            raise BadFrameError(f"a {self.name} frame on the CAN bus has a bad checksum")
        try:
            signals = self._layout.decode(data, decode_choices=False)
        except cantools.database.DecodeError:
            raise BadFrameError(f"a {self.name} frame on the CAN bus does not match the DBC") from None
        if self._counter and not self._advances(round(signals[self._counter.name]), self._counter.wrap):
            return None
        values: Values = {}
        for field in self.fields:
            if field.name in signals:
                value = field.read(signals[field.name])
                if field.means == "enabled":
                    value = (*values.get("enabled", ()), value)
                elif field.means in ("fault", "override"):
                    value = values.get(field.means) or (f"{self.name}.{field.name}" if value else "")
                values[field.means] = value
        return values

    def signals(self, data: bytes) -> Values:
        """Every signal but the checksum, unchecked and in the DBC's units. What is no quantity comes as text."""
        signals = self._layout.decode(data, decode_choices=False)
        plain = {field.name for field in self.fields if field.signal.unit}
        skipped = self._checksum.name if self._checksum else ""
        return {key: float(each) if key in plain else str(each) for key, each in signals.items() if key != skipped}

    def _advances(self, counter: int, wrap: int) -> bool:
        advance, self._heard = (counter - self._heard) % wrap if self._heard >= 0 else 1, counter
        self._bad_counters = 0 if advance == 1 else self._bad_counters + 1
        if self._bad_counters >= BAD_COUNTER_RUN:
            raise BadFrameError(f"{self.name} frames on the CAN bus have bad counters")
        return advance > 0


class Codec:
    """`commands` and `reports` are keyed by a frame's id and whether that is extended."""

    def __init__(self, settings: Settings) -> None:
        self.profile, found = p.load_profile(settings.can.profile), _read_dbc(settings.can.dbc)

        def bound(part: str) -> dict[tuple[int, bool], MessageCodec]:
            where = f"{settings.can.profile}: {part}"
            codecs = (
                MessageCodec(each, _named(found, name, where, settings.can.dbc), settings, f"{where}.{name}")
                for name, each in getattr(self.profile, part).items()
            )
            return {codec.key: codec for codec in codecs}

        self.commands, self.reports = bound("commands"), bound("reports")
