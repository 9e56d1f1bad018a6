from contextlib import closing

import can
import pytest

from copark_ros.core.files import InputError
from copark_ros.core.messages import CanFrame
from copark_ros.core.settings import CanSettings
from copark_ros.sim.link import virtual_bus
from copark_ros.vehicle.bus import Bus
from copark_ros.vehicle.bus_error import BusError

SLCAN = CanSettings(interface="slcan")


class Adapter:
    """A driver with a short queue, which a stalled bus does not drain."""

    def __init__(self, *_, **__):
        self.queue, self.wire, self.stalled, self.incoming = [], [], False, []

    def send(self, message, timeout):
        assert timeout == 0
        if len(self.queue) == 10:
            raise can.CanOperationError("Transmit buffer full")
        self.queue.append(message.data[0])
        if not self.stalled:
            self.wire, self.queue = self.wire + self.queue, []

    def flush_tx_buffer(self):
        self.queue = []

    def recv(self, _):
        return self.incoming.pop() if self.incoming else None


@pytest.fixture
def bus(monkeypatch):
    monkeypatch.setattr(can, "Bus", Adapter)
    return Bus(CanSettings(), "mock", [])


def test_after_a_stall_of_a_second_no_stale_frame_is_sent(bus):
    errors = 0
    for tick in range(120):
        bus._bus.stalled = 5 <= tick < 105
        try:
            bus.send([CanFrame(1, bytes([tick]))])
        except BusError:
            errors += 1
    assert errors
    assert not set(bus._bus.wire) & set(range(5, 95))
    assert bus._bus.wire[-15:] == list(range(105, 120))


def test_bus_off_is_an_error_and_other_error_frames_are_not(bus):
    bus._bus.incoming = [can.Message(arbitration_id=n, is_error_frame=True) for n in (0x40, 0x88)]
    with pytest.raises(BusError, match="bus-off"):
        bus.receive()
    assert not bus._bus.incoming


def test_a_port_hears_the_ids_that_it_wants_from_others_and_never_itself():
    frames = [CanFrame(0x100, b"a", True), CanFrame(0x101, b"b"), CanFrame(0x100, b"c")]
    with virtual_bus(2) as channels:
        one, other = (Bus(SLCAN, channel, [(0x100, False)]) for channel in channels)
        with closing(one), closing(other):
            one.send(frames)
            assert (other.receive(2), one.receive(0.05)) == (frames[2], None)


def test_a_port_that_does_not_open_is_explained(tmp_path):
    with pytest.raises(InputError, match=r"can\.channel: cannot open"):
        Bus(SLCAN, str(tmp_path / "none"), [])
