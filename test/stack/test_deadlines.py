"""Every fault, in D, in R and mid-shift, against its deadline in simulated time.

A deadline runs from when the evidence arrives, or was due, to the first frame that answers it.
"""

import math
from dataclasses import replace
from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
import pytest

from copark_ros.core import topics
from copark_ros.core.geometry import transform
from copark_ros.core.messages import SECOND, CanFrame, Health, Request, State
from copark_ros.core.vehicle import NEUTRAL, PARK
from copark_ros.harness.run import attend
from copark_ros.sim import dynamics as dyn
from copark_ros.stack.graph import CAR_OUTPUTS, GRAPH
from copark_ros.vehicle.codec import BadFrameError
from support.kits import fitted
from support.marks import slow
from support.trial import GOALS, Trial, cloned, lot, under_way

VENDORS = ["pacmod3", "pix_hooke", "raptor"]
phases = pytest.mark.parametrize("phase", GOALS)
REPEATS = ["D", "mid-shift"]
repeated_phases = pytest.mark.parametrize("phase", ["R", *slow(*REPEATS)])


def phases_with_kits(*others):
    """The project's kit in every phase. For the others, all but reverse are slow tests."""
    cases = [*product(["copark"], GOALS), *product(others, ["R"]), *slow(*product(others, REPEATS))]
    return pytest.mark.parametrize(("kit", "phase"), cases)


def brakes(orders):
    return orders["throttle"] == 0 and orders["brake"] >= 0.15


def answered_ms(trial):
    """When the stop began. From then on it must brake, with the gear held until the car stands."""
    trial.until(lambda: trial.speed_mps == 0 and trial.log[-1].stopping, seconds=20).run(2)
    first = next(n for n, tick in enumerate(trial.log) if tick.stopping and tick.frames and brakes(tick.orders))
    for before, tick in pairwise(trial.log[first:]):
        assert brakes(tick.orders)
        assert tick.orders["gear"] == before.orders["gear"] or tick.speed_mps == 0
    assert (trial.status.state, trial.speed_mps) == (State.STOPPED, 0)
    return trial.log[first].ms


class Evidence:
    """Each method brings a fault about, and returns how many ms after the log's start the stack could first know."""

    def __init__(self, trial):
        self.trial = trial

    def once(self, topic, value):
        self.trial.tick({topic: [value]})
        return 0

    def node_output(self, node, topic, change):
        """`change` maps each value to a list."""
        times = []

        def step(own, now_ns, inputs):
            out = own(now_ns, inputs)
            times.extend([now_ns] * len(out.get(topic, ())))
            return {**out, topic: [new for old in out.get(topic, ()) for new in change(old)]}

        self.trial.tamper(node, step)
        self.trial.until(lambda: times)
        return (times[0] - self.trial.began_ns) // 1_000_000

    def sensed(self, topic, change):
        heard = []
        self.trial.spoil(topic, lambda values: heard.extend(values) or [new for old in values for new in change(old)])
        return self.trial.until(lambda: heard).log[-1].ms

    def command(self, **fields):
        return self.node_output("kinematic_adapter", topics.COMMAND, lambda drive: [replace(drive, **fields)])

    def estimate(self, change):
        return self.node_output("motion_fusion", topics.MOTION, lambda motion: [replace(motion, **change(motion))])

    def frames(self, frame_id, change):
        return self.sensed(topics.CAN_IN, lambda frame: change(frame) if frame.frame_id == frame_id else [frame])

    def dead_man(self):
        self.trial.car.dead_man = False
        return self.sensed(topics.CAN_IN, lambda frame: [frame])

    def encode_error(self):
        outlet = self.trial.host.components["can_writer"]._outlet
        send, errors = outlet.send, [BadFrameError("9 does not fit the CAN signal X")]

        def fail_once(*given):
            if errors:
                raise errors.pop()
            return send(*given)

        outlet.send = fail_once
        self.trial.tick()
        return 0

    def stuck_counter(self):
        first = []
        return self.frames(0x202, lambda frame: first.append(frame) or first[:1])

    def clock_jump(self, seconds):
        self.trial.now_ns += round(seconds * SECOND)
        self.trial.restart_log().tick()
        return 0

    def hung_policy(self):
        last = []

        def repeat(own, now_ns, inputs):
            last[:] = last or own(now_ns, inputs).get(topics.POLICY_COMMAND, [])
            return {topics.POLICY_COMMAND: list(last)}

        self.trial.tamper("policy", repeat)
        return self.trial.until(lambda: last).log[-1].ms

    def frozen_image(self):
        first = []
        return self.sensed(
            topics.IMAGES[1], lambda image: first.append(image) or [replace(image, pixels=first[0].pixels)]
        )

    def mirrored_gyro(self):
        self.sensed(topics.IMU, lambda imu: [replace(imu, gyro_radps=(0, 0, -imu.gyro_radps[2]))])
        trial = self.trial.until(lambda: abs(self.trial.log[-1].yaw_rate) > 0.03 and abs(self.trial.speed_mps) > 0.15)
        return trial.log[-1].ms

    def stuck_steering(self):
        trial, angle = self.trial, self.trial.car.state[dyn.STEER]
        trial.car._steering = SimpleNamespace(append=lambda _: None, popleft=lambda: angle)
        trial.tick()
        return trial.until(lambda: abs(trial.orders["steering"] - angle) > 0.06).log[-1].ms

    def unconfirmed_gear(self):
        self.trial.car.state[[dyn.GEAR, dyn.SHIFT_S]] = NEUTRAL, 60
        self.trial.tick()
        return 0

    def blocked_wheel(self):
        self.trial.car._plant = self.trial.car._plant._replace(friction=0.0)  # no force reaches the ground
        self.trial.car.state[dyn.SPEED] = 0
        self.trial.tick()
        return self.trial.until(lambda: not brakes(self.trial.orders)).log[-1].ms


FAULTS = {
    "NaN command": (20, "out of range", lambda e: e.command(steer_rad=math.nan)),
    "steering out of range": (20, "out of range", lambda e: e.command(steer_rad=0.7)),
    "speed out of range": (20, "out of range", lambda e: e.command(speed_mps=-5.0)),
    "encode error": (20, "does not fit", Evidence.encode_error),
    "emergency stop": (20, "emergency stop", lambda e: e.once(topics.REQUESTS, Request.EMERGENCY_STOP)),
    "cancel": (20, "cancelled", lambda e: e.once(topics.REQUESTS, Request.CANCEL)),
    "dead-man released": (20, "dead-man input was released", Evidence.dead_man),
    "signal": (20, "shutting down", lambda e: e.once(topics.SHUTDOWN, Health(0, "the view node is shutting down"))),
    "second sender": (20, "another device sends", lambda e: e.once(topics.CAN_RIVAL, CanFrame(0x100, bytes(8)))),
    "position jump": (100, "pose jumped", lambda e: e.estimate(lambda m: {"y_m": m.y_m + 0.3})),
    "heading jump": (100, "pose jumped", lambda e: e.estimate(lambda m: {"yaw_rad": m.yaw_rad + 0.1})),
    "overspeed": (100, "too fast", lambda e: e.estimate(lambda m: {"speed_mps": math.copysign(1.8, m.speed_mps)})),
    "bad checksum": (100, "checksum", lambda e: e.frames(0x201, lambda f: [replace(f, data=b"\1" + f.data[:7])])),
    "bad counters": (100, "counters", Evidence.stuck_counter),
    "stale command": (
        110,
        "no drive command",
        lambda e: e.node_output("kinematic_adapter", topics.COMMAND, lambda _: []),
    ),
    "stale IMU": (110, "IMU", lambda e: e.sensed(topics.IMU, lambda _: [])),
    "stale wheel speeds": (110, "WheelSpeeds", lambda e: e.frames(0x201, lambda _: [])),
    "no reports": (110, "no reports", lambda e: e.sensed(topics.CAN_IN, lambda _: [])),
    "clock jumps on": (110, "", lambda e: e.clock_jump(0.5)),
    "clock jumps back": (110, "", lambda e: e.clock_jump(-0.05)),
    "hung policy": (300, "policy node", Evidence.hung_policy),
    "frozen image": (500, "rear camera is frozen", Evidence.frozen_image),
    "lost camera": (500, "front camera sends no", lambda e: e.sensed(topics.IMAGES[0], lambda _: [])),
    "gyro with the wrong sign": (500, "gyro disagrees", Evidence.mirrored_gyro),
    "stuck steering": (500, "steering does not follow", Evidence.stuck_steering),
    "gear not confirmed": (3000, "confirm the gear", Evidence.unconfirmed_gear),
    "wheel blocked": (3000, "wheel may be blocked", Evidence.blocked_wheel),
}


@phases
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_the_car_in_time_and_is_named(fault, phase):
    (deadline_ms, said, cause), trial = FAULTS[fault], under_way(phase)
    evidence_ms = cause(Evidence(trial))
    assert answered_ms(trial) - evidence_ms <= deadline_ms
    assert trial.status.reason
    assert said in trial.status.reason


@repeated_phases
@pytest.mark.parametrize(("kit", "period_ms"), [("pacmod3", 33), *slow(("raptor", 20), ("pix_hooke", 20))])
@pytest.mark.parametrize("fault", ["NaN command", "emergency stop", "stale IMU", "stuck steering"])
def test_a_slower_kit_adds_only_its_period(fault, kit, period_ms, phase):
    (deadline_ms, said, cause), trial = FAULTS[fault], under_way(phase, kit)
    evidence_ms = cause(Evidence(trial))
    assert answered_ms(trial) - evidence_ms <= deadline_ms + period_ms
    assert said in trial.status.reason


@repeated_phases
def test_the_joystick_stops_the_car_when_released_or_unplugged(phase):
    trial = under_way(phase, "raptor")
    trial.car.dead_man = False
    trial.tick()
    assert answered_ms(trial) <= 20 + 20
    trial = under_way(phase, "raptor")
    due_ms = Evidence(trial).sensed(topics.JOY, lambda _: [])
    assert answered_ms(trial) - due_ms <= 110 + 20
    assert "joystick" in trial.status.reason


def test_a_stop_while_reversing_only_ever_slows_the_car():
    trial = under_way("R")
    trial.tick({topics.REQUESTS: [Request.CANCEL]})
    speeds = np.array([tick.speed_mps for tick in trial.run(2).log])
    assert (speeds[0], speeds[-1]) == pytest.approx((-0.5, 0), abs=0.02)
    assert np.all(np.diff(speeds[5:]) >= 0)  # the pedals take 50 ms to cross over


def test_the_same_inputs_give_the_same_frames():
    first, again = (Trial(lot((6, 1, 0)), fitted("copark")) for _ in range(2))
    for n, mail in enumerate(first.pick().run(8).heard, 1):
        inputs = {topic: mail.get(topic, ()) for topic in (*CAR_OUTPUTS, topics.GOAL)}
        assert again.host.tick(SECOND + n * 10**7, inputs).get(topics.CAN_OUT) == mail.get(topics.CAN_OUT)
    assert first.speed_mps


def test_an_emergency_stop_brakes_harder_than_a_cancel():
    distances = []
    for request in (Request.EMERGENCY_STOP, Request.CANCEL):
        trial = under_way("D")
        trial.tick({topics.REQUESTS: [request]})
        distances.append(sum(tick.speed_mps for tick in trial.run(2).log))
        assert not trial.status.has_goal
    assert distances[0] < 0.7 * distances[1]


@phases_with_kits(*VENDORS)
def test_the_driver_gets_the_car_in_time_and_keeps_it_until_arming_again(kit, phase):
    trial = under_way(phase, kit)
    trial.car.driver_overrides = True
    reported_ms = Evidence(trial).sensed(topics.CAN_IN, lambda frame: [frame])
    trial.run(0.3).car.driver_overrides = False
    released = next(n for n, tick in enumerate(trial.run(3).log) if not tick.orders["enable"])
    assert trial.log[released].ms - reported_ms <= 20 + 33 * (kit != "copark")
    assert not any(tick.orders["enable"] for tick in trial.log[released:])
    assert not any(tick.frames for tick in trial.log[-250:])
    assert trial.status.text in ("stopped: the driver took over", "stopped: the car left by-wire mode")
    trial.car.arm_button = True
    trial.until(lambda: abs(trial.speed_mps) > 0.2, seconds=6)


@pytest.mark.parametrize(
    ("sensor", "phase"),
    [*product(["cameras", "ultrasonics"], "DR"), ("cameras", "mid-shift"), *slow(("ultrasonics", "mid-shift"))],
)
def test_an_obstacle_pauses_the_car_until_the_way_has_been_clear_for_a_second(sensor, phase):
    """A wall appears close off both ends, to that sensor alone."""
    trial, present = under_way(phase, ultrasonics=sensor == "ultrasonics"), [True]
    if sensor == "ultrasonics":
        room_m = 0.1 + 0.3 * abs(trial.speed_mps)
        trial.car._echoing = transform(
            trial.car.pose, [(x, y) for x in (3.75 + room_m, -0.95 - room_m) for y in (-1, 1)]
        )
        trial.car._echoing = trial.car._echoing.reshape(2, 4)
        evidence_ms = Evidence(trial).sensed(topics.RANGES, lambda echoes: [echoes])
    else:
        policy = trial.host.components["policy"]
        network = policy.reflex.network

        def see(*given, **state):
            answer = network(*given, **state)
            answer.columns[:20] = [(x, y, 0.01, 1) for x in (3.85, -1.05) for y in np.linspace(-1, 1, 10)]
            return answer if present else network(*given, **state)

        policy.reflex.network = see
        evidence_ms = Evidence(trial).sensed(topics.IMAGES[0], lambda image: [image])
    trial.run(2)
    assert all(brakes(tick.orders) for tick in trial.log if tick.ms >= evidence_ms + 100)
    assert len({tick.orders["gear"] for tick in trial.log}) == 1
    assert (trial.status.text, trial.speed_mps) == ("paused: something is in the way", 0)
    present.clear()
    trial.car._echoing = np.empty((0, 4))
    assert all(brakes(tick.orders) for tick in trial.restart_log().run(0.9).log)
    trial.until(lambda: abs(trial.speed_mps) > 0.1, seconds=5)


@phases_with_kits("raptor")
@pytest.mark.parametrize("outage", ["bus-off", "frozen writer"])
def test_silence_raises_an_alarm_and_recovery_stops_the_car(outage, kit, phase):
    """The project's kit brakes by itself. The other coasts, so the writer must take it back."""
    trial, down = under_way(phase, kit), [True]
    if outage == "bus-off":
        trial.spoil(topics.CAN_IN, lambda frames: [] if down else frames)
        trial.spoil(topics.BUS_ERRORS, lambda _: [Health(0, "bus-off")] * len(down))
        trial.commanded = lambda mail: {**mail, topics.CAN_OUT: []} if down else mail
    else:
        trial.tamper("can_writer", lambda own, *given: {} if down else own(*given))
    trial.run(0.11)
    assert trial.status.state == State.STOPPED
    assert not any(tick.frames for tick in trial.run(0.9).log)
    assert trial.speed_mps == 0 or kit != "copark"
    down.clear()
    assert all(brakes(tick.orders) for tick in trial.restart_log().run(4).log[3:])
    assert (trial.status.state, trial.speed_mps, trial.car.state[dyn.GEAR]) == (State.STOPPED, 0, PARK)


@repeated_phases
@pytest.mark.parametrize("entry", GRAPH, ids=lambda entry: entry.name)
def test_a_node_that_dies_stops_the_car_and_its_restart_never_arms(entry, phase):
    trial = under_way(phase)
    trial.tamper(entry.name, lambda *_: {})
    assert trial.run(2).speed_mps == 0
    trial.host.components[entry.name] = entry.build(trial.settings)
    assert not any(tick.speed_mps for tick in trial.restart_log().run(4).log)
    assert not trial.status.driving
    assert trial.status.reason


@repeated_phases
def test_a_restart_too_quick_to_miss_never_carries_on_with_the_old_goal(phase):
    for entry in (each for each in GRAPH if each.name in ("can_writer", "supervisor", "motion_fusion")):
        trial = under_way(phase)
        trial.host.components[entry.name] = entry.build(trial.settings)
        assert not any(tick.speed_mps for tick in trial.run(5).log[-300:])
        assert not trial.status.driving
        assert trial.status.has_goal == (entry.name == "can_writer")


def test_frames_that_a_driver_held_through_a_stall_do_not_move_the_car():
    """SocketCAN cannot drop its queue. The kit has timed out by then, and engages only on a rising edge."""
    trial, queued = under_way("D"), []
    trial.spoil(topics.CAN_IN, lambda frames: frames if len(queued) >= 100 else [])

    def stall(mail):
        queued.extend(mail.get(topics.CAN_OUT, ()))
        return mail if len(queued) > 100 else {**mail, topics.CAN_OUT: queued[:10] * (len(queued) == 100)}

    trial.commanded = stall
    assert trial.run(0.9).speed_mps == 0
    assert not any(tick.speed_mps for tick in trial.restart_log().run(3).log)
    assert trial.car.state[dyn.GEAR] == PARK


@pytest.mark.parametrize("kit", VENDORS)
def test_a_stop_at_any_moment_of_setting_off_ends_secured(kit):
    ready = Trial(lot((6, 0, 0)), fitted(kit)).pick()
    ready.heard = None
    ready.until(lambda: ready.status.driving).attending = False
    for delay_s in (0.05, 0.12, 0.25, 0.5, 0.9):
        trial = cloned(ready).run(delay_s)
        trial.car.dead_man = False
        trial.run(4)
        assert trial.car.state[dyn.GEAR] == PARK or trial.car.parking_brake
        assert not trial.orders["enable"]


def test_a_bag_played_at_a_live_bus_never_arms():
    """The bag holds a whole armed run: sensors, goal, joystick and every node's output."""
    recorded, live = (Trial(lot((6, 0, 0)), fitted("copark")) for _ in range(2))
    recorded.pick().until(lambda: recorded.speed_mps > 1)
    live.now_ns, live.attending = recorded.now_ns + SECOND, False
    live.run(3).car.dead_man = True
    for mail in recorded.heard:
        played = {topic: values for topic, values in mail.items() if topic.startswith("/") and topic != topics.MARKERS}
        live.sensed = lambda own, played=played: {t: [*own.get(t, ()), *played.get(t, ())] for t in {*own, *played}}
        live.tick()
    assert not any(tick.frames for tick in live.run(1).log)


def test_a_goal_is_where_it_was_after_a_stop_and_arming_again_parks():
    trial = under_way("R")
    Evidence(trial).dead_man()
    answered_ms(trial)
    attend(trial.car, trial.status)
    trial.run(0.2).car.arm_button = True
    trial.until(lambda: trial.status.state == State.PARKED)
    assert trial.car.pose == pytest.approx(GOALS["R"], abs=0.15)
