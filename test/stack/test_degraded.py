"""What the car carries on with, and how soon it says so."""

from dataclasses import replace

import numpy as np
import pytest

from copark_ros.core import topics
from copark_ros.core.geometry import rectangle
from copark_ros.core.messages import State
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import score
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.scene import Mover, Obstacle
from copark_ros.stack.lockstep import LockStep
from support.kits import fitted
from support.marks import slow
from support.trial import Trial, lot, under_way


def frozen():
    first = []
    return lambda images: first.extend(images) or [replace(each, pixels=first[0].pixels) for each in images]


LOSSES = {
    "is black": lambda: lambda images: [replace(each, pixels=0 * each.pixels) for each in images],
    "is frozen": frozen,
    "sends no current images": lambda: lambda _: [],
}


def scored(scene, seed=0, **disturbances):
    conditions = Conditions(seed, Disturbances(**disturbances))
    return score(scene, run_scene(scene, LockStep(conditions.settings(scene)), conditions))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("camera", "name"), [(1, "rear"), (3, "right")])
def test_a_lost_camera_is_shown_in_time_and_the_car_carries_on(loss, camera, name):
    trial, seen = under_way("R", ultrasonics=name == "rear"), []
    whole = trial.sensed = lambda mail: seen.extend(mail.get(topics.IMAGES[camera], ())) or mail
    trial.spoil(topics.IMAGES[camera], LOSSES[loss]())
    due_ms = trial.until(lambda: seen).log[-1].ms + 100 * (loss == "is frozen")  # its first repeat
    assert trial.until(lambda: trial.status.degraded, seconds=1).log[-1].ms - due_ms <= 200
    assert trial.run(1.5).status.text == f"driving (degraded: the {name} camera {loss})"
    assert -0.9 < trial.speed_mps < 0
    trial.sensed = whole
    assert trial.run(0.4).status.text == "driving"


@pytest.mark.parametrize(("cameras", "said"), [([0], "no range sensor covers that end"), ([2, 3], "cameras are black")])
def test_it_never_drives_blind(cameras, said):
    trial = under_way("D")
    for camera in cameras:
        trial.spoil(topics.IMAGES[camera], LOSSES["is black"]())
    assert trial.run(0.2).status.state == State.STOPPED
    assert said in trial.status.reason


@pytest.mark.parametrize("way", [1, *slow(-1)])
def test_it_keeps_off_a_flank_that_no_sensor_has_seen(way):
    post = Obstacle(kind="pillar", points=rectangle((1.4, 1.35, 0), (0, 1.2, 0.15)).tolist())
    result = scored(lot((1.4 * (1 - way) + 7 * way, 4, 0.9 * way), obstacles=[post]), seed=2, camera_black="left")
    assert result.verdict == "parked"


@pytest.mark.parametrize("kit", ["copark", *slow("pacmod3")])
@pytest.mark.parametrize("delay_s", [0.0, 0.05])
def test_added_delay_is_shown_once_the_wheel_is_overdue(kit, delay_s):
    conditions = replace(fitted(kit), seed=1, disturbances=Disturbances(delay_s=delay_s))  # a lot that it sees well
    trial = Trial(lot((0, 2.5, 0)), conditions).pick()
    trial.until(lambda: abs(trial.speed_mps) > 0.3).until(lambda: trial.speed_mps == 0 or trial.status.degraded)
    for _ in range(600):
        trial.tick()
        assert delay_s or not trial.status.degraded
    assert trial.status.late_s == pytest.approx(delay_s, abs=0.03)
    assert ("ms late" in trial.status.text) == bool(delay_s)


def test_a_slow_computer_is_shown_in_time_and_slows_the_car():
    trial = under_way("D")
    trial.car._computing.extend([{}] * 12)
    assert trial.until(lambda: trial.status.degraded, seconds=1).log[-1].ms <= 100 + 120 + 200
    assert "the computer is slow" in trial.run(2).status.text
    assert 0 < trial.speed_mps < 0.9


def test_with_muddy_lenses_the_car_is_slow_and_says_why():
    trial = Trial(lot((12, 0, 0)), Conditions(0, Disturbances(dirt=0.3))).pick()
    trial.until(lambda: trial.speed_mps > 0.3).run(3)
    assert "the cameras see poorly" in trial.status.text
    assert max(tick.speed_mps for tick in trial.log) < 0.6


def test_people_who_keep_passing_do_not_end_the_manoeuvre():
    trial = under_way("D")

    def among_people(own, now_ns, inputs):
        out = dict(own(now_ns, inputs))
        out[topics.INSIGHT] = [replace(each, paused=True, traffic=True) for each in out.get(topics.INSIGHT, ())]
        out[topics.POLICY_COMMAND] = [replace(each, speed_mps=0.0) for each in out.get(topics.POLICY_COMMAND, ())]
        return out

    trial.tamper("policy", among_people)
    assert trial.run(18).status.state == State.PAUSED


@pytest.mark.parametrize(("speed_mps", "at_s"), [(2.4, 3.5), *slow((1.4, 1.0))])
def test_it_gives_way_to_someone_who_walks_into_its_flank(speed_mps, at_s):
    track = [(at_s, 6, -6, np.pi / 2), (at_s + 16 / speed_mps, 6, 10, np.pi / 2)]
    trial = Trial(lot((12, 0, 0), movers=[Mover(size_m=(0.4, 0.5), track=track)]), fitted("copark")).pick()
    paused = False
    while trial.status.state != State.PARKED and len(trial.log) < 4000:
        trial.tick()
        x, y, _ = trial.car.walkers[0].pose
        paused |= trial.status.state == State.PAUSED
        assert trial.speed_mps == 0 or abs(x - trial.car.state[dyn.X] - 1.4) > 2.7 or abs(y) > 1.3
    assert (paused, trial.status.state) == (True, State.PARKED)
