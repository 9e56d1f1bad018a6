import math
from dataclasses import replace

import numpy as np
import pytest

from copark_ros.core import topics
from copark_ros.core.messages import (
    MILLISECOND,
    Buttons,
    Chassis,
    Click,
    Cloud,
    Health,
    Insight,
    Motion,
    Request,
    Slots,
    State,
)
from copark_ros.core.places import Place, Use
from copark_ros.core.settings import CanSettings, JoystickSettings, PolicySettings, SlotSettings
from copark_ros.core.vehicle import DRIVE
from copark_ros.sim.ultrasonics import bumper_sensors
from copark_ros.stack.graph import HEALTHS
from copark_ros.stack.preflight import vision_fingerprint
from copark_ros.stack.supervisor import Supervisor
from support.kits import fitted
from support.trial import lot

ARM = {topics.REQUESTS: [Request.ARM]}
CLICK = {topics.GOAL: [Click(0, "odom", (6.4, 0, 0))]}


class Bench:
    """Everything is well, and the dead-man input is held from the second step on."""

    def __init__(self, settings, mail):
        self.supervisor, self.mail, self.now = Supervisor(settings), mail, 0
        self.steady = {
            topics.CHASSIS: Chassis(0, by_wire=True),
            topics.MOTION: Motion(0, gear=DRIVE, standing=True, gyro_settled=True),
            topics.INSIGHT: Insight(0, 5, 5),
            topics.JOY: Buttons(0, ()),
            topics.SLOTS: Slots(0, np.empty(0)),
            **dict.fromkeys((*HEALTHS, topics.CACHE), Health(0)),
        }
        self.step()
        self.change(topics.CHASSIS, dead_man=True)

    def change(self, topic, **fields):
        self.steady[topic] = replace(self.steady[topic], **fields)

    def step(self, instead=(), seconds=0.05):
        for _ in range(round(seconds * 20)):
            self.now += 50 * MILLISECOND
            fresh = {topic: [replace(value, stamp_ns=self.now)] for topic, value in self.steady.items()}
            (status,) = self.supervisor.step(self.now, self.mail({**fresh, **dict(instead)}))[topics.STATUS]
        return status

    def armed(self):
        self.step(CLICK)
        assert self.step(ARM).state == State.DRIVING
        return self

    def drive_to(self, x_m, y_m=0.0, yaw_rad=0.0):
        self.change(topics.MOTION, speed_mps=1e3, yaw_rate_radps=1e3)
        self.step()
        self.change(topics.MOTION, x_m=x_m, y_m=y_m, yaw_rad=yaw_rad, speed_mps=0, yaw_rate_radps=0)
        return self.step()


@pytest.fixture
def bench(settings, mail):
    return Bench(settings, mail)


def test_a_click_is_the_slots_centre_and_never_drives_by_itself(bench):
    assert bench.step(CLICK).goal == pytest.approx((5, 0, 0))
    assert bench.step(seconds=5).state == State.READY


def test_a_refused_request_is_not_kept_for_later(bench):
    assert bench.step(ARM).text == "not ready: waiting for a goal"
    assert bench.step(CLICK).state == State.READY


def test_a_request_that_arrives_with_a_goal_is_not_for_that_goal(bench):
    assert bench.step({**CLICK, **ARM}).state != State.DRIVING


def test_a_button_arms_only_as_it_is_pressed(bench):
    bench.change(topics.CHASSIS, arm_button=True)
    bench.step(CLICK)
    assert bench.step().state == State.READY
    bench.change(topics.CHASSIS, arm_button=False)
    bench.step()
    bench.change(topics.CHASSIS, arm_button=True)
    assert bench.step().state == State.DRIVING


@pytest.mark.parametrize(
    ("click", "motion", "said"),
    [
        (Click(0, "map", (5, 0, 0)), {}, "Fixed Frame"),
        (Click(0, "odom", (5, 0, math.nan)), {}, "not a valid pose"),
        (Click(0, "odom", (40, 0, 0)), {}, "more than 15 m away"),
        (Click(0, "odom", (5, 0, 0)), {"standing": False}, "stand still"),
        (Click(0, "odom", (5, 0, 0)), {"gyro_settled": False}, "gyro"),
    ],
)
def test_arming_is_refused_with_a_reason(bench, click, motion, said):
    bench.change(topics.MOTION, **motion)
    bench.step({topics.GOAL: [click]})
    status = bench.step(ARM)
    assert status.state == State.NOT_READY
    assert said in status.reason


@pytest.mark.parametrize(
    ("instead", "seconds", "said"),
    [
        (CLICK, 0.05, "goal changed"),
        ({topics.CHASSIS: []}, 0.15, "no reports"),
        ({topics.CHASSIS: [Chassis(200 * MILLISECOND)]}, 0.05, "dead-man input was released"),
        ({topics.SHUTDOWN: [Health(0, "going")]}, 0.05, "going"),
        ({topics.CACHE: []}, 0.25, "state_cache"),
        ({topics.VIEW_HEALTH: []}, 0.75, "view node"),
        ({topics.CAMERA_HEALTH: []}, 0.35, "camera_ingest"),
        ({topics.MOTION: []}, 0.15, "IMU"),
        ({topics.INSIGHT: []}, 0.45, "policy"),
        ({topics.WRITER_HEALTH: []}, 0.45, "can_writer"),
        ({topics.CAMERA_HEALTH: [Health(200 * MILLISECOND, "fog"), Health(200 * MILLISECOND)]}, 0.05, "fog"),
        ({}, 15.1, "no progress"),
    ],
)
def test_a_stop_has_a_reason_and_lasts_until_armed_again(bench, instead, seconds, said):
    assert said in bench.armed().step(instead, seconds).reason
    assert bench.step(seconds=2).state == State.STOPPED
    assert bench.step(ARM).state == State.DRIVING


@pytest.mark.parametrize(("yaw", "state"), [(0.01, State.PARKED), (0.05, State.DRIVING), (math.pi, State.DRIVING)])
def test_parked_needs_the_heading_and_a_secured_car(bench, yaw, state):
    bench.armed().drive_to(6.4 - 1.4 * math.cos(yaw), -1.4 * math.sin(yaw), yaw)
    bench.change(topics.INSIGHT, arrived=True)
    assert bench.step(seconds=1).state != State.PARKED
    bench.change(topics.CHASSIS, secured=True)
    assert bench.step().state == state


def test_a_car_that_rolls_off_or_is_not_secured_is_not_parked(settings, mail):
    one, other = (Bench(settings, mail).armed() for _ in range(2))
    for bench in (one, other):
        bench.change(topics.INSIGHT, arrived=True)
        assert bench.drive_to(5).state == State.SECURING
    assert one.drive_to(5.3).text == "stopped: the car rolled off the goal"
    assert "does not confirm that it is secured" in other.step(seconds=3.1).reason


@pytest.mark.parametrize(("y", "error", "occupied"), [(0.5, 0.05, True), (1.2, 0.05, False), (0.5, 0.5, False)])
def test_sure_points_in_the_goal_stop_the_car_but_a_flicker_does_not(bench, y, error, occupied):
    points = np.array([[6, y, 0, error]] * 5 + [[0, 0, 0, np.inf]] * 507)
    bench.armed()
    statuses = [bench.step({topics.COLUMNS: [Cloud(bench.now, points)]}) for _ in range(30)]
    assert statuses[10].state == State.DRIVING
    assert ("occupied" in statuses[-1].reason) == occupied


def test_a_recorded_button_press_does_not_arm(bench):
    bench.step(CLICK)
    old_then_live = [Chassis(-(10**12), arm_button=True), Chassis(bench.now, dead_man=True)]
    assert bench.step({topics.CHASSIS: old_then_live}).state == State.READY


def test_a_goal_is_forgotten_once_the_car_is_driven_away_and_back(bench):
    bench.step(CLICK)
    for x in (2, 0):
        bench.drive_to(x)
    assert "pick the slot again" in bench.step(ARM).reason


@pytest.mark.parametrize("change", [{"x_m": 0.2}, {"yaw_rad": 0.05}, {"x_m": math.nan}, {"origin_ns": 7}])
def test_a_break_in_the_odometry_stops_the_car_and_drops_the_goal(bench, change):
    bench.armed().change(topics.MOTION, **change)
    status = bench.step()
    assert (status.state, status.has_goal, "pick the slot again" in status.reason) == (State.STOPPED, False, True)


def test_a_car_that_wanders_off_is_stopped(bench):
    assert bench.armed().drive_to(-14).state == State.DRIVING
    assert bench.drive_to(-16).text == "stopped: the car has strayed from the goal"


def test_a_goal_is_not_trusted_after_a_long_drive(bench):
    bench.armed()
    statuses = [bench.drive_to(n % 2) for n in range(1, 72)]
    assert (statuses[-3].state, "driven too far" in statuses[-1].text) == (State.DRIVING, True)


def test_scan_matching_allows_a_farther_goal(settings, mail):
    far, lidar = {topics.GOAL: [Click(0, "odom", (21, 0, 0))]}, PolicySettings(sensors="lidar")
    assert Bench(settings.model_copy(update={"policy": lidar}), mail).step(far).state == State.READY
    assert "more than 15 m" in Bench(settings, mail).step(far).reason


def test_a_manoeuvre_does_not_last_for_ever(bench):
    bench.armed()
    statuses = [bench.drive_to(0.2 * (n // 50 % 2)) for n in range(2420)]
    assert (statuses[2380].state, statuses[-1].text) == (State.DRIVING, "stopped: not parked after 240 s")


@pytest.mark.parametrize(("request_", "emergency"), [(Request.CANCEL, False), (Request.EMERGENCY_STOP, True)])
def test_a_requested_stop_drops_the_goal_and_beats_arming(bench, request_, emergency):
    status = bench.armed().step({topics.REQUESTS: [request_, Request.ARM]})
    assert (status.state, status.has_goal, status.emergency) == (State.STOPPED, False, emergency)
    assert not bench.armed().step().emergency


def test_the_cause_replaces_a_symptom_that_showed_first(bench):
    bench.armed().step({topics.WRITER_HEALTH: [Health(bench.now, "no command")]})
    bench.change(topics.CAMERA_HEALTH, fault="no camera")
    assert bench.step().text == "stopped: no camera"
    bench.step(seconds=1)
    bench.change(topics.CHASSIS, fault="something later")
    assert bench.step().text == "stopped: no camera"


def test_a_pause_is_shown_and_becomes_a_stop_if_it_lasts(bench):
    bench.armed().change(topics.INSIGHT, paused=True)
    assert bench.step(seconds=14).text == "paused: something is in the way"
    assert bench.step(seconds=2).text == "stopped: the way is blocked"


def test_having_no_path_is_shown_before_arming_and_given_as_the_reason_to_stop(bench):
    bench.change(topics.INSIGHT, hindrance="no path")
    assert bench.step(CLICK).text == "ready: no path"
    assert bench.step(ARM).text == "paused: no path"
    assert bench.step(seconds=15.1).text == "stopped: the car makes no progress; no path"


def test_a_takeover_is_remembered_for_that_manoeuvre_alone(bench):
    bench.armed().change(topics.INSIGHT, stage="entering", assisted=True)
    assert (bench.step().text, bench.step().assisted) == ("driving: entering", True)
    stopped = bench.step({topics.REQUESTS: [Request.CANCEL]})
    assert (stopped.stage, stopped.assisted) == ("", True)
    assert not bench.step(CLICK).assisted
    assert not bench.step(ARM).assisted


def test_arming_needs_the_dead_man_held_and_the_controls_left_alone(bench):
    bench.step(CLICK)
    bench.change(topics.CHASSIS, dead_man=False)
    assert bench.step(ARM).text == "not ready: hold the dead-man input"
    bench.change(topics.CHASSIS, dead_man=True, overridden=True)
    assert "the driver is steering" in bench.step(ARM).reason


def test_a_dead_man_input_that_was_never_seen_released_may_be_jammed(bench, settings):
    bench.supervisor = Supervisor(settings)
    bench.step(CLICK)
    assert "release the dead-man input" in bench.step(ARM).reason


def test_a_joystick_holds_arms_and_stops(settings, mail):
    joystick = JoystickSettings(dead_man_button=4, arm_button=0, emergency_stop_button=1)
    bench = Bench(settings.model_copy(update={"joystick": joystick}), mail)
    assert bench.step(CLICK).text == "not ready: hold the dead-man input"  # the car's own signal no longer counts
    assert not bench.step({topics.JOY: [Buttons(-(10**12), (0, 4))]}).driving
    bench.change(topics.JOY, down=(0, 4))
    assert bench.step().driving
    assert "no current messages from the joystick" in bench.step({topics.JOY: []}, 0.2).reason
    bench.change(topics.JOY, down=(1, 4))
    assert bench.step().text == "stopped: emergency stop"


def test_a_kit_without_a_dead_man_signal_needs_a_joystick(mail):
    settings = fitted("raptor").settings(lot((5, 0, 0))).model_copy(update={"joystick": JoystickSettings()})
    assert "there is no dead-man input" in Bench(settings, mail).step(CLICK).reason


def test_a_rig_that_the_model_cannot_serve_never_arms(settings, mail):
    van = settings.vehicle.model_copy(update={"wheelbase_m": 3.6})
    assert "cameras.front" in Bench(settings.model_copy(update={"vehicle": van}), mail).step(CLICK).reason


def test_a_real_bus_needs_a_range_sensor_or_vision_checked_on_this_very_rig(settings, mail):
    def reason(**changes):
        return Bench(settings.model_copy(update={"can": CanSettings(), **changes}), mail).step(CLICK).reason

    checked = PolicySettings(vision_checked=vision_fingerprint(settings))
    moved = settings.cameras.model_copy(update={"rear": settings.cameras.rear.model_copy(update={"pitch_rad": 0.6})})
    assert "vision is unchecked" in reason()
    assert reason(range_sensors=bumper_sensors(settings.vehicle)) == reason(policy=checked) == "arm to park"
    assert "have changed since vision was checked" in reason(policy=checked, cameras=moved)
    assert reason(can=CanSettings(channel="vcan0")) == "arm to park"


def test_a_fault_refuses_arming(bench):
    bench.step(CLICK)
    bench.change(topics.CAMERA_HEALTH, fault="fog")
    assert bench.step(ARM).text == "not ready: fog"


def test_an_unchanged_status_is_not_repeated_at_once(bench, mail):
    bench.step()
    assert not bench.supervisor.step(bench.now + MILLISECOND, mail())[topics.STATUS]


def test_without_a_goal_nothing_that_is_sensed_changes_the_reason(bench):
    bench.change(topics.MOTION, x_m=50, origin_ns=3)
    assert bench.step({topics.COLUMNS: [Cloud(0, np.zeros((512, 4)))]}).reason == "waiting for a goal"


def test_parked_by_can_needs_no_further_word(bench):
    bench.armed().change(topics.INSIGHT, arrived=True)
    bench.change(topics.CHASSIS, secured=True)
    bench.drive_to(5)
    assert bench.step().text == "parked"


@pytest.mark.parametrize(("search", "state"), [("offer", State.READY), ("take", State.DRIVING)])
def test_a_search_needs_arming_and_ends_at_a_free_slot(settings, mail, search, state):
    bench = Bench(settings.model_copy(update={"slots": SlotSettings(search=search)}), mail)
    status = bench.step({topics.REQUESTS: [Request.SEARCH, Request.ARM]})
    assert (status.text, status.searching) == ("ready: arm to search for a slot", True)
    assert bench.step(ARM).state == State.DRIVING
    bench.change(topics.SLOTS, rows=np.array([Place(5, -3, 0, 3.5, 1.2, True, True, Use.FREE)]))
    status = bench.step()
    assert (status.state, status.searching, status.goal) == (state, False, pytest.approx((3.6, -3, 0)))
