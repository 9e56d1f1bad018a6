"""The CAN port, through python-can."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import can

from copark_ros.core.files import InputError
from copark_ros.core.messages import CanFrame
from copark_ros.core.settings import CanSettings
from copark_ros.vehicle.bus_error import BusError

BUS_OFF = 0x40  # in the id of a SocketCAN error frame


class Bus:
    """Receives only frames whose (id, extended) is `wanted`, and never its own."""

    def __init__(
        self, settings: CanSettings, channel: str, wanted: Collection[tuple[int, bool]], gap_us: int = 0
    ) -> None:
        self._wanted, self._gap_s, self._socketcan = wanted, gap_us / 1e6, settings.interface == "socketcan"
        extra: dict[str, Any] = {}
        if settings.interface == "slcan":
            extra["sleep_after_open"] = 0.05  # left to itself, it sleeps two seconds
        if self._socketcan:  # the kernel filters for free
            extra["can_filters"] = [{"can_id": n, "can_mask": 0x1FFFFFFF, "extended": long} for n, long in wanted]
        try:
            self._bus = can.Bus(channel, settings.interface, ignore_config=True, bitrate=settings.bitrate, **extra)
        except Exception as error:  # a vendor's missing library shows as anything, even a NameError
            raise InputError(
                f"can.channel: cannot open {channel} through {settings.interface} ({error}); "
                "bring the interface up, or correct can.interface and can.channel"
            ) from None

    def send(self, frames: Iterable[CanFrame]) -> None:
        """Never waits and never retries: a late command is worse than none. A failure drops the queue,
        where the driver can.
        """
        for n, frame in enumerate(frames):
            if n and self._gap_s:
                time.sleep(self._gap_s)
            try:
                message = can.Message(arbitration_id=frame.frame_id, data=frame.data, is_extended_id=frame.extended)
                self._bus.send(message, timeout=0)
            except (can.CanError, OSError) as error:
                with suppress(NotImplementedError, can.CanError):
                    self._bus.flush_tx_buffer()
                raise BusError(f"cannot send on the CAN bus: {error}") from None

    def receive(self, timeout_s: float = 0.0) -> CanFrame | None:
        try:
            while (message := self._bus.recv(timeout_s)) is not None:
                if message.is_error_frame and self._socketcan and message.arbitration_id & BUS_OFF:
                    raise BusError("the CAN controller has gone bus-off")
                is_data = not (message.is_error_frame or message.is_remote_frame)
                if is_data and (message.arbitration_id, message.is_extended_id) in self._wanted:
                    return CanFrame(message.arbitration_id, bytes(message.data), message.is_extended_id)
        except (
            can.CanError,
            OSError,
            ValueError,
            IndexError,
        ) as error:  # slcan lets the last two out on a garbled line
            raise BusError(f"cannot read the CAN bus: {error}") from None
        return None

    def close(self) -> None:
        with suppress(can.CanError, OSError):
            self._bus.shutdown()
