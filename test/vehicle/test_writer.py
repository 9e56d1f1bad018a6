import math
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, SECOND, CanFrame, Chassis, Drive, Health, Motion, State, Status
from copark_ros.core.vehicle import DRIVE, NEUTRAL, PARK, REVERSE
from copark_ros.vehicle.actuation import Pedals, press
from copark_ros.vehicle.codec import Codec
from copark_ros.vehicle.outlets import PERIOD_NS
from copark_ros.vehicle.writer import Writer
from support.kits import fitted
from support.trial import lot


class Bench:
    """Feeds a writer fresh values every period, unless a topic is overridden."""

    def __init__(self, kit="copark"):
        settings = fitted(kit).settings(lot((5, 0, 0)))
        self.writer, self.commands, self.now, self.fault = Writer(settings), Codec(settings).commands, 0, ""
        self.state, self.motion, self.drive = State.READY, Motion(0, gear=PARK, standing=True), Drive(0, 0.0, 0.5)
        self.chassis = Chassis(0, by_wire=True)

    def step(self, instead=(), periods=1):
        """The last period's orders, or None."""
        for _ in range(periods):
            self.now += PERIOD_NS
            speed = abs(self.motion.speed_mps)
            inputs = {
                topics.STATUS: [Status(self.now, self.state)],
                topics.MOTION: [replace(self.motion, stamp_ns=self.now)],
                topics.COMMAND: [replace(self.drive, stamp_ns=self.now)],
                topics.CHASSIS: [replace(self.chassis, stamp_ns=self.now, gear=self.motion.gear, rear_left_mps=speed)],
            }
            self.out = out = self.writer.step(self.now, defaultdict(list, inputs | dict(instead)))
            self.fault = next((health.fault for health in out[topics.WRITER_HEALTH]), self.fault)
            frames = [self.commands[f.frame_id, f.extended].decode(f.data) for f in out.get(topics.CAN_OUT, ())]
        return {key: value for values in frames for key, value in values.items()} or None

    def under_way(self, gear=DRIVE):
        self.step()
        self.state, self.drive = State.DRIVING, Drive(0, 0.0, 1.0 * gear)
        self.motion = Motion(0, gear=gear, speed_mps=0.5 * gear)
        orders = self.step(periods=51)
        assert orders.get("throttle") or orders["speed"]
        return self


@pytest.fixture
def bench():
    return Bench()


def brakes_in(gear, orders):
    return orders["throttle"] == 0 and orders["brake"] >= 0.15 and orders["gear"] == gear and orders["enable"]


def test_nothing_is_sent_until_armed(bench):
    assert [bench.step() for _ in range(50)] == [None] * 50


def test_a_writer_that_starts_during_a_manoeuvre_stays_silent(bench):
    bench.state = State.DRIVING
    assert bench.step() is None
    assert "restarted" in bench.fault


def test_a_kit_gets_its_handshake_and_its_own_period():
    bench = Bench("pacmod3")
    bench.step()
    bench.state = State.DRIVING
    sent = [(n, orders) for n in range(100) if (orders := bench.step())]
    assert [(each["enable"], each["clear_override"]) for _, each in sent] == [(False, True)] * 6 + [(True, False)] * 25
    assert set(np.diff([n for n, _ in sent])) == {3, 4}
    assert all(each["counter"] + each["counter_complement"] == 15 for _, each in sent)


def test_a_car_that_does_not_engage_is_given_up_and_never_given_throttle(bench):
    bench.step()
    bench.state, bench.chassis, bench.motion = (
        State.DRIVING,
        Chassis(0, manual=True),
        Motion(0, gear=DRIVE, standing=True),
    )
    sent = [bench.step() for _ in range(60)]
    assert not any(orders["throttle"] for orders in sent if orders)
    assert (sent[-1], bench.fault) == (None, "the car does not accept commands")


def test_a_reversal_brakes_shifts_at_rest_and_waits_for_the_wheel(bench):
    bench.under_way().drive = Drive(0, 0.6, -1.0)
    assert brakes_in(DRIVE, bench.step())
    bench.motion = Motion(0, gear=DRIVE, standing=False)  # creeping too slowly for the wheel speeds
    assert brakes_in(DRIVE, bench.step())
    for gear in (DRIVE, NEUTRAL, REVERSE):
        bench.motion = Motion(0, gear=gear, standing=True)
        assert brakes_in(REVERSE, bench.step())
    for angle in np.arange(-0.6, 0.53, 0.005):  # lock to lock, at the actuator's own pace
        bench.motion = Motion(0, gear=REVERSE, standing=True, steer_rad=angle)
        assert brakes_in(REVERSE, bench.step())
    bench.motion = Motion(0, gear=REVERSE, standing=True, steer_rad=0.58)
    orders = bench.step()
    assert (orders["brake"], orders["steering"]) == pytest.approx((0, 0.6), abs=1e-3)


@pytest.mark.parametrize("gear", [DRIVE, REVERSE])
@pytest.mark.parametrize(("steer", "speed"), [(math.nan, 1), (0, math.nan), (0.7, 1), (0, 1.3), (0, -math.inf)])
def test_a_wild_command_brakes_at_once_and_stays_braked_even_if_a_sane_one_follows(bench, gear, steer, speed):
    bench.under_way(gear)
    assert brakes_in(gear, bench.step({topics.COMMAND: [Drive(bench.now, steer, speed), Drive(bench.now, 0, gear)]}))
    assert brakes_in(gear, bench.step())
    assert "out of range" in bench.fault


@pytest.mark.parametrize(
    ("instead", "periods", "said"),
    [
        ({topics.COMMAND: []}, 12, "no drive command"),
        ({topics.COMMAND: [Drive(52 * PERIOD_NS, 0, 1)]}, 30, "old images"),
        ({topics.MOTION: []}, 11, "motion estimate is stale"),
        ({topics.STATUS: []}, 16, "supervisor"),
        ({topics.MOTION: [Motion(53 * PERIOD_NS, speed_mps=math.nan)]}, 11, "motion estimate is stale"),
        ({topics.MOTION: [Motion(53 * PERIOD_NS, speed_mps=1.8, gear=DRIVE)]}, 1, "too fast"),
        ({topics.MOTION: [Motion(53 * PERIOD_NS, speed_mps=-0.4, gear=DRIVE)]}, 1, "against its gear"),
        ({topics.CHASSIS: [Chassis(53 * PERIOD_NS)]}, 1, "actuators has disengaged"),
        ({topics.SHUTDOWN: [Health(0, "going")]}, 1, "going"),
        ({topics.BUS_ERRORS: [Health(0, "bus-off")]}, 1, "bus-off"),
        ({topics.CAN_RIVAL: [CanFrame(0x100, b"")]}, 1, "another device sends our command 0x100"),
    ],
)
def test_a_missing_or_bad_input_brakes_with_the_gear_held(bench, instead, periods, said):
    assert brakes_in(DRIVE, bench.under_way().step(instead, periods))
    assert said in bench.fault


@pytest.mark.parametrize("jump_ms", [-20, 90])
def test_a_jump_of_the_clock_brakes_although_every_stamp_jumps_with_it(bench, jump_ms):
    bench.under_way().now += jump_ms * MILLISECOND
    assert brakes_in(DRIVE, bench.step())
    assert "clock jumped" in bench.fault


def test_an_alarm_outlasts_its_cause_by_a_second_even_unarmed(bench):
    bench.step({topics.CAN_RIVAL: [CanFrame(0x100, b"")]})
    bench.step(periods=95)
    assert "another device" in bench.fault
    bench.step(periods=10)
    assert not bench.fault


def test_an_order_that_cannot_be_encoded_becomes_braking_at_the_last_good_angle(bench):
    bench.under_way().drive = Drive(0, 0.5, 1.0)
    next(field for field in bench.writer._outlet._fields if field.means == "steering").high = 100
    orders = bench.step()
    assert (brakes_in(DRIVE, orders), orders["steering"], "does not fit" in bench.fault) == (True, 0, True)


@pytest.mark.parametrize(
    ("drive", "motion", "periods", "said"),
    [
        (Drive(0, 0.3, 1.0), {}, 45, "steering does not follow"),
        (Drive(0, 0.0, -1.0), {"standing": True, "speed_mps": 0}, 285, "confirm the gear"),
        (Drive(0, 0.0, 1.0), {"standing": True, "speed_mps": 0}, 285, "wheel may be blocked"),
    ],
)
def test_a_car_that_does_not_respond_is_stopped_but_not_too_soon(bench, drive, motion, periods, said):
    bench.under_way()
    bench.drive, bench.motion = drive, replace(bench.motion, **motion)
    bench.step(periods=periods - 10)
    assert not bench.fault
    bench.step(periods=10)
    assert said in bench.fault


def test_steering_that_runs_the_wrong_way_is_stopped(bench):
    bench.under_way().drive = Drive(0, 0.3, 1.0)
    for angle in np.arange(0, -0.25, -0.005):
        bench.motion = replace(bench.motion, steer_rad=angle)
        bench.step()
    assert "steering does not follow" in bench.fault


@pytest.mark.parametrize("seed", range(10))
def test_healthy_steering_is_never_blamed_however_the_command_dithers(bench, seed):
    rng, delayed = np.random.default_rng(seed), [0.0] * 25
    bench.under_way()
    for _ in range(60):
        bench.drive = Drive(0, float(np.clip(bench.motion.steer_rad + rng.normal(0, 0.15), -0.6, 0.6)), 1.0)
        for _ in range(rng.choice([3, 10, 10, 50])):
            delayed.append(bench.drive.steer_rad)
            change = np.clip(delayed.pop(0) - bench.motion.steer_rad, -0.005, 0.005)
            bench.motion = replace(bench.motion, steer_rad=bench.motion.steer_rad + change)
            bench.step()
    assert not bench.fault


def test_after_a_stop_the_brake_is_held_until_p_is_confirmed(bench):
    bench.under_way().state = State.STOPPED
    assert brakes_in(DRIVE, bench.step())
    bench.motion = Motion(0, gear=DRIVE, standing=True)
    assert brakes_in(PARK, bench.step(periods=1000))
    bench.motion, bench.chassis = Motion(0, gear=PARK, standing=True), Chassis(0, by_wire=True, secured=True)
    assert not bench.step()["enable"]
    assert bench.step(periods=5) is None


def test_a_kit_that_holds_speed_is_not_driven_against_its_parking_brake():
    bench = Bench("cart").under_way()
    bench.chassis, bench.motion = Chassis(0, by_wire=True, parking_brake=True), Motion(0, gear=DRIVE, standing=True)
    orders = bench.step(periods=2)
    assert (orders["speed"], orders["parking_brake"]) == (0, False)
    bench.step(periods=285)
    assert "parking brake does not release" in bench.fault


@pytest.mark.parametrize("chassis", [Chassis(0, by_wire=True, overridden=True), Chassis(0, manual=True)])
def test_the_driver_gets_the_car_at_once_and_keeps_it(bench, chassis):
    bench.under_way().chassis = chassis
    assert not bench.step()["enable"]
    bench.chassis = Chassis(0, by_wire=True)
    assert bench.step(periods=5) is None


@pytest.mark.parametrize(("frozen_s", "speed", "retaken"), [(1, 1.0, True), (5, 1.0, False), (1, 4.0, False)])
def test_a_kit_that_timed_out_is_taken_back_to_brake_unless_a_person_may_be_driving(bench, frozen_s, speed, retaken):
    bench.under_way().now += frozen_s * SECOND
    bench.chassis, bench.motion = Chassis(0, manual=True), Motion(0, gear=DRIVE, speed_mps=speed)
    assert not bench.step()["enable"]
    orders = bench.step(periods=10)
    assert brakes_in(DRIVE, orders) if retaken else orders is None


def test_a_stop_never_uses_the_throttle_and_the_pedals_never_overlap():
    for target, speed, pitch, trim in np.random.default_rng(0).uniform(-1, 1, (500, 4)) * (1.2, 2, 0.2, 0.5):
        throttle, brake, _ = press(Pedals(), target, speed, pitch, trim, 0.01)
        assert min(throttle, brake) == 0
        assert max(throttle, brake) <= 1
        throttle, brake, _ = press(Pedals(), 0.0, speed, pitch, trim, 0.01)
        assert throttle == 0
        assert 8 * brake > 9.81 * abs(math.sin(pitch)) + 0.55


def test_the_writers_process_loads_no_heavy_library():
    modules = "copark_ros.ros.host, copark_ros.vehicle.writer, copark_ros.core.parameter_file"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"cv2", "numba", "onnxruntime", "scipy", "torch"} & set(loaded)


def test_an_emergency_stop_brakes_hard(bench):
    bench.under_way()
    assert bench.step({topics.STATUS: [Status(bench.now, State.STOPPED, emergency=True)]})["brake"] == 5 / 8


def test_a_stop_just_after_arming_does_not_trust_the_old_report_of_p(bench):
    bench.step()
    bench.state, bench.chassis = State.DRIVING, Chassis(0, by_wire=True, secured=True)
    assert bench.step(periods=6)["gear"] == DRIVE
    bench.state = State.STOPPED
    assert brakes_in(PARK, bench.step(periods=190))
    assert bench.step(periods=20) is None


def test_without_an_estimate_the_wheels_alone_let_the_car_be_secured(bench):
    bench.under_way()
    assert brakes_in(DRIVE, bench.step({topics.MOTION: []}, periods=300))
    bench.motion = replace(bench.motion, speed_mps=0)
    assert brakes_in(DRIVE, bench.step({topics.MOTION: []}, periods=90))
    assert brakes_in(PARK, bench.step({topics.MOTION: []}, periods=20))


def test_a_kit_that_is_switched_off_long_after_a_glitch_is_left_alone(bench):
    bench.under_way().step({topics.CHASSIS: [], topics.MOTION: []}, periods=15)
    bench.step(periods=100)
    bench.chassis = Chassis(0, manual=True)
    assert bench.step(periods=10) is None


def test_a_gear_that_the_kit_reports_but_cannot_be_asked_for_is_not_asked_for():
    bench = Bench("pix_hooke")
    bench.step()
    bench.state = State.DRIVING
    assert bench.step()["gear"] == NEUTRAL


def test_a_ros_driver_gets_speed_and_steering_and_keeps_getting_zero_after_a_stop():
    bench = Bench("ackermann")
    bench.step()
    assert not bench.out.get(topics.DRIVE_OUT)
    bench.state, bench.drive, bench.motion = State.DRIVING, Drive(0, 0.03125, -0.5), Motion(0, standing=True)
    bench.step(periods=5)
    assert bench.out[topics.DRIVE_OUT] == [Drive(bench.now, 0.03125, -0.5)]
    bench.state, bench.chassis = State.STOPPED, Chassis(0, by_wire=True, secured=True)
    bench.step(periods=500)
    assert bench.out[topics.DRIVE_OUT] == [Drive(bench.now, 0.03125, 0)]


def test_the_writers_heartbeat_comes_every_40_ms(bench):
    assert [bench.step() or len(bench.out[topics.WRITER_HEALTH]) for _ in range(8)] == [1, 0, 0, 0] * 2


@pytest.mark.parametrize(("reported_mps", "sent_mps"), [(0.0, -0.2), (-0.1, -0.125)])
def test_a_crawl_too_slow_for_the_cars_driver_to_report_is_hurried(reported_mps, sent_mps):
    bench = Bench("ackermann")
    bench.step()
    bench.state, bench.drive, bench.motion = State.DRIVING, Drive(0, 0.0, -0.125), Motion(0, standing=True)
    bench.step(periods=5)
    bench.motion = Motion(0, speed_mps=reported_mps)
    bench.step()
    assert bench.out[topics.DRIVE_OUT][0].speed_mps == pytest.approx(sent_mps)


def test_a_car_that_is_seen_to_secure_itself_is_let_go_without_waiting(bench):
    bench.under_way().state = State.STOPPED
    bench.motion = Motion(0, gear=DRIVE, standing=True)
    assert bench.step(periods=10)["gear"] == PARK
    bench.chassis = Chassis(0, by_wire=True, secured=True)
    assert bench.step(periods=10) is None
