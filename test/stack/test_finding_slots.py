"""Slots, the search and the preview, through the whole stack."""

import math

import numpy as np
import pytest
import shapely

from copark_ros.core import topics
from copark_ros.core.geometry import compose, rectangle
from copark_ros.core.messages import Click, Motion, Request, State
from copark_ros.core.places import Place, Use, places_of
from copark_ros.core.settings import PolicySettings, SlotSettings
from copark_ros.core.vehicle import SALOON
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import score
from copark_ros.planning.path import Path
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Obstacle
from copark_ros.stack import choice
from copark_ros.stack.goal import Goal
from copark_ros.stack.lockstep import LockStep
from support.shapes import clearance
from support.trial import Trial, lot

ROW_Y, PITCH = -5.2, 2.7


def row(taken, painted=True):
    """Five bays to the right of the car, and a wall behind them."""
    middles = [(2 + PITCH * n, ROW_Y, -math.pi / 2) for n in range(5)]
    cars = [Obstacle(kind="car", points=rectangle(middles[n], (0, 2.25, 0.9)).tolist()) for n in taken]
    wall = Obstacle(kind="wall", points=rectangle((6, ROW_Y - 3.1, 0), (0, 15, 0.1)).tolist())
    slots = [np.roll(rectangle(each, (0, 2.65, PITCH / 2)), 1, axis=0).tolist() for each in middles]
    return lot((0, 0, 0), obstacles=[*cars, wall], slots=slots if painted else [])


def known_places(trial):
    return places_of(next(mail[topics.SLOTS][0] for mail in reversed(trial.heard) if mail.get(topics.SLOTS)))


def drawn(trial):
    drawing = next(mail[topics.MARKERS][0] for mail in reversed(trial.heard) if mail.get(topics.MARKERS))
    return {shape.name: shape for shape in drawing.shapes}


@pytest.mark.parametrize(("index", "policy"), [(0, "auto"), (1, "auto"), (2, "planner")])
def test_a_careless_click_parks_in_the_middle_of_the_slot(index, policy):
    scene, conditions = (
        generate(5, index),
        Conditions(0, Disturbances(goal_error_m=0.4), policy=PolicySettings(name=policy)),
    )
    result = score(scene, run_scene(scene, LockStep(conditions.settings(scene)), conditions))
    assert (result.verdict, result.position_m < 0.12) == ("parked", True)


def test_a_search_offers_the_first_free_slot_and_waits():
    trial = Trial(row(taken=(0, 1, 2, 4)), Conditions()).run(0.1)
    trial.tick({topics.REQUESTS: [Request.SEARCH]})
    trial.until(lambda: trial.status.state == State.DRIVING)
    trial.attending = False
    trial.until(lambda: not trial.status.searching).run(3)
    assert (trial.status.text, trial.speed_mps) == ("ready: arm to park", 0)
    assert max(tick.speed_mps for tick in trial.log) < 0.9
    assert compose(trial.status.goal, (1.4, 0, 0)) == pytest.approx((2 + 3 * PITCH, ROW_Y, math.pi / 2), abs=0.3)
    uses = {round((each.x_m - 2) / PITCH): each.use for each in known_places(trial) if each.marked}
    assert [n for n, use in uses.items() if use == Use.FREE] == [3]
    assert uses[2] == Use.TAKEN
    assert sum(name.startswith("slot ") for name in drawn(trial)) >= 3


def test_a_search_may_take_an_unmarked_gap_without_stopping(monkeypatch):
    usual = Conditions.settings
    taking = {"slots": SlotSettings(search="take")}
    monkeypatch.setattr(Conditions, "settings", lambda *given: usual(*given).model_copy(update=taking))
    scene, poses = row(taken=(0, 1, 3, 4), painted=False), []
    trial = Trial(scene, Conditions(policy=PolicySettings(sensors="lidar"))).run(0.1)
    trial.tick({topics.REQUESTS: [Request.SEARCH]})
    trial.until(lambda: trial.status.state == State.DRIVING)
    trial.attending, trial.heard = False, None
    trial.until(lambda: poses.append(trial.car.pose) or trial.status.state == State.PARKED)
    gap = shapely.box(2 + PITCH + 0.9, ROW_Y - 3, 2 + 3 * PITCH - 0.9, ROW_Y + 2.8)
    assert gap.contains(shapely.Polygon(rectangle(trial.car.pose, SALOON.hull)))
    assert clearance(scene, poses[::10]) > 0.1


def test_a_click_in_a_taken_slot_is_refused_before_the_car_moves():
    trial = Trial(row(taken=(0,)), Conditions())
    trial.click = (2.3, ROW_Y + 1, math.pi / 2)
    assert trial.pick().run(5).status.text == f"not ready: {choice.OCCUPIED}"
    assert not any(tick.frames for tick in trial.log)


def test_the_preview_is_the_manoeuvre_that_the_car_then_makes():
    scene, poses, texts = generate(5, 0), [], set()
    trial = Trial(scene.seen_from(scene.start), Conditions())
    trial.attending = False
    route = [each for mail in trial.pick().run(5).heard for each in mail.get(topics.COURSE, ())][-1]
    preview = Path(route.start, route.arcs)
    assert not any(tick.frames for tick in trial.log)
    assert preview.end == pytest.approx(trial.status.goal, abs=0.15)
    trial.attending = True
    while trial.status.state != State.PARKED and len(poses) < 300:
        poses.append(trial.run(0.2).car.pose)
        texts.add(drawn(trial)["status"].text)
    assert shapely.LineString(preview.poses()[:, :2]).hausdorff_distance(shapely.LineString(np.array(poses)[:, :2])) < 1
    assert {"driving: entering", "driving: adjusting"} <= texts


BAY = Place(5, 0, 0, 2.65, 1.3, parallel=False, marked=True, use=Use.FREE)


@pytest.mark.parametrize(
    ("place", "click", "goal", "refusal"),
    [
        (BAY, (5.4, 0.3, 0.2), (5, 0, 0), ""),
        (BAY, (3, -1, 3), (5, 0, -math.pi), ""),
        (BAY, (5, 1.4, 0), (5, 1.4, 0), ""),
        (BAY, (5, 0.3, 1.5), (5, 0.3, 1.5), ""),
        (BAY._replace(use=Use.TAKEN), (5, 0, 0), (5, 0, 0), "occupied"),
        (BAY._replace(half_width_m=0.9), (5, 0, 0), (5, 0, 0), "too small: 5.3 by 1.8 m, for a car of 4.7 by 1.9 m"),
        (BAY._replace(half_length_m=2.1), (5, 0, 0), (5, 0, 0), "too small"),
        (BAY._replace(marked=False), (5.4, 0.3, 0), (5.4, 0.3, 0), ""),
        (BAY._replace(marked=False), (5.4, 0.6, 0), (5.4, 0, 0), ""),
    ],
)
def test_what_a_click_means(place, click, goal, refusal):
    snapped, reason = choice.snapped([place], click, SALOON.hull)
    assert (snapped, refusal in reason, bool(reason)) == (pytest.approx(goal), True, bool(refusal))


def test_a_search_takes_only_what_is_surely_free_and_large_enough():
    beside = BAY._replace(y_m=-5, yaw_rad=math.pi / 2)
    changes = {"use": Use.UNSURE}, {"use": Use.TAKEN}, {"half_width_m": 1.1}, {"x_m": -6}
    unfit = [beside._replace(**change) for change in changes]
    assert choice.first_fitting(unfit, (0, 0, 0), SALOON.hull) is None
    for yaw_rad, nose_rad in ((-math.pi / 2, math.pi / 2), (math.pi - 0.8, -0.8), (0.8, 0.8)):
        found = choice.first_fitting([*unfit, beside._replace(yaw_rad=yaw_rad)], (0, 0, 0), SALOON.hull)
        assert found == pytest.approx((5, -5, nose_rad))


def test_once_armed_the_goal_is_refined_but_never_led_away(settings):
    goal = Goal(settings)
    goal.take(Click(0, "odom", (6.5, 0, 0)))
    goal.snap([], armed=False)
    goal.snap([BAY._replace(x_m=6.0)], armed=True)
    assert (goal.pose, goal.fault(armed=True)) == (pytest.approx((4.6, 0, 0)), "")
    goal.snap([BAY._replace(x_m=6.0, half_width_m=0.9)], armed=True)
    assert "too small" in goal.fault(armed=True)
    goal.snap([BAY._replace(x_m=6.0, use=Use.TAKEN)], armed=True)
    assert (goal.fault(armed=True), goal.fault(armed=False)) == ("", choice.OCCUPIED)
    goal.snap([BAY], armed=True)
    assert "not where the goal was set" in goal.fault(armed=True)


def test_a_goal_that_jumps_or_swings_must_be_seen_first_and_a_lost_slot_keeps_it(settings):
    goal = Goal(settings)
    goal.track(Motion(10**9), armed=False)
    goal.take(Click(0, "odom", (7, 0, 0)))
    goal.snap([BAY], armed=False)
    assert "just moved" in goal.fault(armed=False)
    goal.track(Motion(2 * 10**9), armed=False)
    assert goal.fault(armed=False) == ""
    goal.snap([], armed=True)
    assert (goal.pose, goal.fault(armed=True)) == (pytest.approx((3.6, 0, 0)), "")
    goal.snap([BAY._replace(yaw_rad=0.5)], armed=True)
    assert "not where the goal was set" in goal.fault(armed=True)


def test_a_search_goes_the_way_that_the_car_points_at_arming(settings):
    goal = Goal(settings)
    goal.track(Motion(0), armed=False)
    goal.search()
    goal.track(Motion(10**9, yaw_rad=0.4, yaw_rate_radps=0.5), armed=False)
    goal.track(Motion(2 * 10**9, yaw_rad=0.6, yaw_rate_radps=0.5), armed=True)
    assert goal.pose[2] == pytest.approx(0.4)


def test_with_snapping_off_the_click_stands(settings):
    goal = Goal(settings.model_copy(update={"slots": SlotSettings(snap=False)}))
    goal.take(Click(0, "odom", (5.4, 0.3, 0)))
    goal.snap([BAY], armed=False)
    assert goal.pose == pytest.approx((4, 0.3, 0))


def test_a_search_gives_up_and_slots_go_with_the_odometry_that_placed_them(settings):
    goal = Goal(settings)
    goal.track(Motion(0), armed=False)
    goal.search()
    for n in range(1, 32):
        assert (goal.fault(armed=True), goal.find()) == ("", False)
        goal.track(Motion(n * 10**9, x_m=n, speed_mps=1), armed=True)
    assert goal.fault(armed=True) == "no free slot that fits was found within 30 m"
    goal.snap([BAY], armed=False)
    goal.track(Motion(0, origin_ns=1), armed=False)
    goal.take(Click(0, "odom", (5.4, 0.3, 0)))
    assert goal.pose == pytest.approx((4, 0.3, 0))
