"""Slots, the search and the preview, through the whole stack."""

import math

import numpy as np
import pytest
import shapely

from copark_ros.core import topics
from copark_ros.core.geometry import compose, rectangle
from copark_ros.core.messages import Request, State
from copark_ros.core.places import Use, places_of
from copark_ros.core.settings import PolicySettings, SlotSettings
from copark_ros.core.vehicle import SALOON
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import score
from copark_ros.planning.path import Path
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Obstacle
from copark_ros.stack import choice
from copark_ros.stack.lockstep import LockStep
from support.marks import slow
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


@pytest.mark.parametrize(("index", "policy"), [(0, "auto"), *slow((1, "auto"), (2, "planner"))])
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
