"""Each policy and each sensor through the whole stack, in lock-step."""

import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from copark_ros.core import topics
from copark_ros.core.geometry import compose, relative
from copark_ros.core.messages import Click, Request, State
from copark_ros.core.settings import PolicySettings
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import score, summarise
from copark_ros.policy.imitator import Waypointer
from copark_ros.policy.pilot import Wish
from copark_ros.policy.reflex import Reflex
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Mover, Obstacle
from copark_ros.stack.lockstep import LockStep
from support.marks import slow
from support.shapes import clearance, kerbside
from support.trial import Trial, lot


def using(name, sensors="lidar", **rest):
    return Conditions(policy=PolicySettings(name=name, sensors=sensors, **rest))


def drive(scene, conditions):
    """The run's score, and the stages that it went through."""
    stages = []

    def note(_time, _car, mail):
        stages.extend(each.stage for each in mail.get(topics.STATUS, ()) if each.stage not in ("", *stages))

    run = run_scene(scene, LockStep(conditions.settings(scene)), conditions, note)
    assert not scene.obstacles or clearance(scene, run.poses) > 0.03
    return score(scene, run), stages


@pytest.mark.parametrize(
    ("tracker", "sensors", "spare_m", "from_m"),
    [("rear_wheel", "lidar", 1.5, -8), *slow(("pure_pursuit", "lidar", 1.5, -8), ("rear_wheel", "camera", 3.0, 9))],
)
def test_the_planner_parks_at_the_kerb_in_five_stages(tracker, sensors, spare_m, from_m):
    result, stages = drive(kerbside(spare_m, start=(from_m, 2.7, 0)), using("planner", sensors, tracker=tracker))
    assert (result.verdict, result.assisted) == ("parked", False)
    # The arrival rule allows 0.06 m. With cameras the goal is the middle of the gap as seen, which adds 0.05 m.
    assert (result.position_m < {"lidar": 0.07, "camera": 0.11}[sensors], result.heading_deg < 1.5) == (True, True)
    assert {"searching", "planning", "entering", "straightening"} <= set(stages)


@pytest.mark.parametrize("name", ["hybrid", *slow("copark")])
def test_a_policy_that_drives_from_rays_parks_in_a_short_gap_by_lidar(name):
    assert drive(kerbside(1.15), using(name))[0].verdict == "parked"


@pytest.mark.parametrize("wish", [Wish(0.0, 0.0), Wish(0.0, 1.0)], ids=["standing", "driving at a wall"])
def test_auto_hands_over_when_the_network_stalls_and_says_so(monkeypatch, wish):
    monkeypatch.setattr(Reflex, "wish", wish)
    scene = lot((-6, 2, 0), obstacles=[Obstacle(points=[(5, -9), (5, 9)], closed=False)])
    result, _ = drive(scene, using("auto"))
    assert (result.verdict, result.assisted) == ("parked", True)
    assert [summarise([result])[key] for key in ("parked", "unassisted")] == ["100.0%", "0.0%"]


def test_the_planner_goes_round_what_steps_into_its_path():
    person = Mover(size_m=(0.5, 0.5), track=[(0, 8, 9, 0), (3.5, 8, 9, 0), (4.5, 8, 0, 0)])
    result, _ = drive(lot((13, 0, 0), movers=[person]), using("planner"))
    assert (result.verdict, result.clearance_m > 0.06) == ("parked", True)


def test_without_a_path_it_says_why_before_arming_and_never_moves():
    pen = Obstacle(points=[(-3, -2.5), (6, -2.5), (6, 2.5), (-3, 2.5), (-3, -2.5)], closed=False)
    trial = Trial(lot((0, 6, 0), obstacles=[pen]), using("planner")).pick()
    trial.until(lambda: trial.status.state == State.READY)
    assert trial.status.reason == "no path: no gap as wide as the car leads to the goal"
    trial.until(lambda: trial.status.state == State.STOPPED)
    assert ("no path: no gap" in trial.status.reason, trial.car.pose) == (True, (0, 0, 0))


def test_a_goal_in_the_aisle_takes_the_car_out_after_an_aborted_attempt():
    scene = (whole := kerbside(1.3)).seen_from(whole.start)
    trial = Trial(scene, using("auto")).pick()
    trial.heard = None
    trial.until(lambda: abs(relative(scene.goal, trial.car.pose)[1]) < 0.3).tick({topics.REQUESTS: [Request.CANCEL]})
    aisle, poses = compose(scene.goal, (8, 2.8, 0)), []
    trial.run(4).tick({topics.GOAL: [Click(trial.now_ns, "odom", compose(aisle, (1.4, 0, 0)))]})
    trial.until(lambda: poses.append(trial.car.pose) or trial.status.state == State.PARKED, seconds=90)
    assert (math.dist(trial.car.pose[:2], aisle[:2]) < 0.15, clearance(scene, poses[::10]) > 0.03) == (True, True)


def test_scan_matching_makes_up_for_worn_tyres():
    pillars = [Obstacle(points=[(x, 2), (x, 4), (x + 1, 4), (x + 1, 2)]) for x in (-4, 3, 9, 15)]
    errors, scene = [], lot((9, 0, 0), obstacles=pillars)
    for matching in (True, False):
        trial = Trial(scene, using("planner"))
        trial.car._tyres[:] = 1.012
        if not matching:
            trial.tamper("mapping", lambda step, *given: {**step(*given), topics.CORRECTION: []})
        trial.pick().until(lambda trial=trial: trial.status.state == State.PARKED)
        errors.append(abs(trial.car.pose[0] - 9))
    assert (errors[0] < 0.04, errors[1] > 0.08) == (True, True)


def test_a_silent_lidar_stops_the_car():
    trial = Trial(lot((9, 0, 0)), using("auto")).pick()
    trial.until(lambda: trial.speed_mps > 0.5).restart_log()
    trial.spoil(topics.SCANS, lambda scans: [replace(each, sensor=0) for each in scans[:1]])
    trial.run(2)
    assert next(tick.ms for tick in trial.log if tick.stopping) <= 210
    assert (trial.speed_mps, trial.status.reason) == (0, "the LiDAR /lidar/rear_right/points sends no current sweeps")


def test_a_policy_that_answers_nan_stops_the_car():
    trial = Trial(lot((9, 0, 0)), using("copark")).pick()
    trial.until(lambda: trial.speed_mps > 0.5)
    trial.host.components["policy"].pilot.decide = lambda _: Wish(0.0, math.nan)
    trial.run(2)
    assert (trial.speed_mps, trial.status.state, min(tick.speed_mps for tick in trial.log)) == (0, State.STOPPED, 0)


def test_parking_e2e_shows_its_waypoints_before_arming_and_parks_through_gear_changes():
    scene = (whole := generate(77, 4)).seen_from(whole.start)
    trial = Trial(scene, using("parking_e2e", "camera")).pick()
    trial.until(lambda: trial.status.state == State.READY)
    assert any(route.arcs for mail in trial.heard for route in mail.get(topics.COURSE, ()))
    trial.heard = None
    trial.until(lambda: trial.status.state == State.PARKED, seconds=80)
    speeds = [tick.speed_mps for tick in trial.log]
    assert (min(speeds) < -0.3, max(speeds) > 0.3, math.dist(trial.car.pose[:2], scene.goal[:2]) < 0.2) == (True,) * 3


def test_parking_e2e_retreats_farther_each_time_that_it_is_held_in_one_place(monkeypatch):
    monkeypatch.setattr(Waypointer, "tokens", lambda *_: np.array([(1, 0.6, 0)] * 8))
    wall = Obstacle(kind="wall", points=[(4.5, -9), (4.5, 9)], closed=False)
    trial, xs = Trial(lot((0, 8, 0), obstacles=[wall]), using("parking_e2e", "camera")).pick(), []
    trial.heard = None
    trial.until(lambda: xs.append(trial.car.pose[0]) or max(xs) - xs[-1] > 0.8, seconds=30)
    turns = [x for x, _ in groupby(round(max(xs[: n + 1]) - xs[n], 1) >= 0.2 for n in range(0, len(xs), 10))]
    assert turns == [False, True, False, True]
