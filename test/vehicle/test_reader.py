import math

import pytest

from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, CanFrame, Drive, Switch
from copark_ros.core.vehicle import DRIVE, NEUTRAL, PARK, REVERSE
from copark_ros.vehicle.codec import Codec
from copark_ros.vehicle.reader import AckermannReader, reader
from support.kits import fitted
from support.trial import lot


class Bench:
    def __init__(self, kit):
        settings = fitted(kit).settings(lot((5, 0, 0)))
        self.reader, self.now = reader(settings), 0
        self.messages = {message.name: message for message in Codec(settings).reports.values()}

    def frames(self, *names, **values):
        return [self.messages[name].encode({"gear": DRIVE, **values}) for name in names or self.messages]

    def hear(self, frames):
        self.now += 20 * MILLISECOND
        return self.reader.step(self.now, {topics.CAN_IN: frames})[topics.CHASSIS]


def test_each_reading_is_passed_on_once_and_only_when_whole():
    bench = Bench("copark")
    first = bench.hear(bench.frames())[-1]
    values = {"steering": 0.31, "rear_left_speed": 0.5, "rear_right_speed": 0.6, "rear_left_pulses": 3}
    assert not bench.hear([*bench.frames("Report", "WheelSpeeds", **values), CanFrame(0x7FF, b"other")])
    (chassis,) = bench.hear(bench.frames("WheelPulses", **values))
    assert (chassis.steer_rad, chassis.rear_left_mps, chassis.rear_right_mps) == pytest.approx((0.31, 0.5, 0.6))
    assert (chassis.stamp_ns - first.stamp_ns, chassis.rear_left_pulses, chassis.fault) == (40 * MILLISECOND, 3, "")
    assert not bench.hear([])


@pytest.mark.parametrize(("flag", "field"), [("override", "overridden"), ("fault", "fault")])
def test_a_flag_goes_out_at_once_even_if_the_next_frame_takes_it_back(flag, field):
    bench = Bench("raptor")
    first = bench.hear(bench.frames())[-1]
    flagged, cleared = bench.hear(bench.frames("DBW_PrndReport", **{flag: True}) + bench.frames("DBW_PrndReport"))
    assert (flagged.stamp_ns, bool(getattr(flagged, field)), cleared) == (first.stamp_ns, True, first)


def test_reverse_counts_while_two_of_three_reports_say_so():
    bench, gears = Bench("copark"), {"D": DRIVE, "N": NEUTRAL, "R": REVERSE}
    heard = [bench.hear(bench.frames(gear=gears[each]))[-1].gear for each in "DRDDRRRNRDD"]
    assert heard == [gears[each] for each in "DNDDNRRRRDD"]


def test_a_bad_frame_is_passed_on_as_a_fault():
    assert "checksum" in Bench("copark").hear([CanFrame(0x200, bytes(8))])[0].fault


def test_a_report_that_stops_is_named_although_the_others_go_on():
    bench = Bench("raptor")
    bench.hear(bench.frames())
    heard = [bench.hear(bench.frames(*set(bench.messages) - {"DBW_BrakeReport"}))[-1].fault for _ in range(7)]
    assert heard == [""] * 6 + ["no DBW_BrakeReport frames arrive on the CAN bus"]


def test_one_actuator_dropping_out_is_neither_by_wire_nor_manual():
    bench = Bench("raptor")
    assert bench.hear(bench.frames(enabled=True))[-1].by_wire
    (chassis,) = bench.hear(bench.frames("DBW_PrndReport", enabled=False))
    assert (chassis.by_wire, chassis.manual) == (False, False)


@pytest.mark.parametrize(
    ("gear", "applied", "secured"), [(PARK, True, True), (PARK, False, False), (DRIVE, True, False)]
)
def test_a_kit_with_both_is_secured_by_p_and_the_parking_brake(gear, applied, secured):
    bench = Bench("cart")
    assert bench.hear(bench.frames(gear=gear, parking_brake=applied))[-1].secured == secured


def test_a_ros_driver_is_believed_only_while_current_and_finite():
    driver = AckermannReader()

    def hear(report):
        return driver.step(0, {topics.DRIVE_REPORT: [report], topics.ENGAGED: [Switch(True)]})[topics.CHASSIS][0]

    chassis = hear(Drive(0, 0.2, -0.5))
    assert (chassis.steer_rad, chassis.rear_left_mps, chassis.direction, chassis.gear) == (0.2, 0.5, -1, REVERSE)
    assert hear(Drive(1, math.nan, 0.0)) == hear(Drive(10**10, 0.0, 0.0)) == chassis


def test_a_signed_signal_gives_the_direction_only_once_it_has_been_negative():
    bench = Bench("pacmod3")
    speeds = [{"rear_left_speed": speed, "rear_right_speed": speed} for speed in (0.5, -0.5, 0.5)]
    assert [bench.hear(bench.frames(**each))[-1].direction for each in speeds] == [0, -1, 1]


def test_pulses_are_whole_numbers_from_zero():
    bench = Bench("raptor")
    counts = [bench.hear(bench.frames(rear_left_pulses=count))[-1].rear_left_pulses for count in (250, 3)]
    assert list(map(str, counts)) == ["0", "9"]


def test_a_flag_is_raised_only_by_the_values_that_the_profile_names():
    bench = Bench("pix_hooke")
    assert [bench.hear(bench.frames(override=on))[-1].overridden for on in (True, False)] == [True, False]
