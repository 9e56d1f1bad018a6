"""The whole stack with the shipped weights, from pixels to CAN frames, in lock-step."""

import numpy as np
import pytest

from copark_ros.core import topics
from copark_ros.core.geometry import rectangle, transform
from copark_ros.core.messages import State
from copark_ros.core.settings import PolicySettings
from copark_ros.core.vehicle import PARK
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import score
from copark_ros.policy.network import Network
from copark_ros.sim import dynamics
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Obstacle
from copark_ros.stack.lockstep import LockStep
from support.kits import fitted
from support.marks import slow
from support.shapes import clearance
from support.trial import Trial


def drive(scene, *watchers, **disturbances):
    conditions = Conditions(disturbances=Disturbances(**disturbances))
    return run_scene(scene, LockStep(conditions.settings(scene)), conditions, *watchers)


@pytest.mark.parametrize(("index", "fleet"), [(3, True), *slow((0, False), (1, False), (2, False))])
def test_it_parks(index, fleet):
    scene = generate(5, index, fleet=fleet)
    run = drive(scene)
    assert score(scene, run).verdict == "parked"
    assert run.poses[-1][:2] == pytest.approx(scene.goal[:2], abs=0.15)
    assert run.poses[-1] == run.poses[-11]
    assert clearance(scene, run.poses) == pytest.approx(run.clearance_m, abs=0.02)


@pytest.mark.parametrize("kit", ["ackermann", *slow("pix_hooke", "pacmod3", "raptor", "cart")])
def test_it_parks_through_other_kits_and_lets_go_only_once_the_car_is_secured(kit):
    scene = generate(5, 0)
    trial = Trial(scene.seen_from(scene.start), fitted(kit)).pick()
    trial.heard = None
    trial.until(lambda: trial.status.state == State.PARKED).run(1)
    assert trial.car.pose == pytest.approx(scene.seen_from(scene.start).goal, abs=0.15)
    secured = trial.car.state[dynamics.GEAR] == PARK, trial.car.parking_brake
    assert secured == {"pix_hooke": (False, True), "cart": (True, True), "ackermann": (False, False)}.get(
        kit, (True, False)
    )
    if kit == "ackermann":
        assert trial.outputs[topics.DRIVE_OUT][0].speed_mps == 0
        assert "apply the parking brake" in trial.status.reason
    else:
        assert not any(tick.frames for tick in trial.log[-50:])
        assert not trial.orders["enable"]


@pytest.mark.slow
@pytest.mark.parametrize("more", [{"disturbances": Disturbances(camera_skew_s=0.02)}, {"ultrasonics": True}])
def test_it_parks_with_other_sensors(more):
    scene, conditions = generate(5, 0), Conditions(**more)
    assert score(scene, run_scene(scene, LockStep(conditions.settings(scene)), conditions)).verdict == "parked"


def test_late_cameras_see_a_wall_where_it_is_now(open_lot):
    """The front picture is 60 ms older than the set's newest, which at this speed is 7 cm."""
    scene, errors = open_lot([Obstacle(kind="wall", points=[(13, -9), (13, 9)])], goal=(8.5, 0, 0)), {0: [], 0.02: []}
    for skew_s, found in errors.items():

        def watch(_time_s, car, mail, found=found):
            if mail.get(topics.COLUMNS) and car.state[dynamics.SPEED] > 1.1 and car.pose[0] > 6:
                found.append(np.median(transform(car.pose, mail[topics.COLUMNS][0].points[54:74, :2])[:, 0]) - 13)

        drive(scene, watch, camera_skew_s=skew_s)
    assert np.mean(errors[0.02]) == pytest.approx(np.mean(errors[0]), abs=0.025)


@pytest.mark.parametrize(
    ("offset", "policy"),
    [(0.9, "copark"), *slow((0.0, "copark"), (0.5, "auto"))],
)
def test_ultrasonics_keep_the_car_off_a_post_that_the_cameras_miss(open_lot, offset, policy):
    conditions, unseen = (
        Conditions(policy=PolicySettings(name=policy), ultrasonics=True),
        open_lot([Obstacle(points=[(9, offset)])]),
    )
    trial, poses = Trial(open_lot(goal=(9, 0, 0)), conditions).pick(), []
    trial.car._echoing, trial.heard = unseen.edges(), None
    trial.until(
        lambda: (
            poses.append(trial.car.pose)
            or trial.status.state == State.STOPPED
            or len(poses) == (4000 if policy == "auto" else 8000)
        ),
        90,
    )
    assert 0.05 < clearance(unseen, poses[::5]) < 0.6
    assert trial.status.state != State.PARKED
    assert policy == "auto" or trial.status.reason == "the way is blocked"  # `auto` goes on looking for a way round


@pytest.mark.parametrize("spoil", [lambda pixels: np.roll(pixels, 1, axis=2) // 64 * 80, *slow(np.invert)])
def test_in_a_garage_unlike_the_training_set_it_parks_or_stops_but_never_touches(spoil):
    scene = generate(5, 0).model_copy(update={"time_limit_s": 40})

    def repaint(_time_s, car, _mail):
        car._lenses = [spoil] * 4

    assert score(scene, drive(scene, repaint)).verdict in ("parked", "stopped", "timeout")


def test_far_away_coordinates_change_nothing(open_lot):
    scene = open_lot(goal=(-6, 2, 0)).seen_from((9e9, -4e9, 2.0))
    assert score(scene, drive(scene)).verdict == "parked"


def test_with_black_cameras_no_frame_is_sent():
    frames = []
    run = drive(generate(5, 0), lambda _t, _car, mail: frames.extend(mail.get(topics.CAN_OUT, ())), camera_black="all")
    assert (run.outcome, run.reason) == ("stopped", "the front, rear, left and right cameras are black")
    assert not frames
    assert len(set(run.poses)) == 1


@pytest.mark.parametrize("index", [0, *slow(1, 2)])
def test_a_goal_inside_a_parked_car_is_given_up_well_short(index):
    free = generate(5, index)
    parked = Obstacle(kind="car", points=rectangle(free.goal, (1.4, 2.25, 0.9)).tolist())
    scene = free.model_copy(update={"obstacles": [*free.obstacles, parked]})
    run = drive(scene)
    assert (run.outcome, "occupied" in run.reason) == ("stopped", True)
    assert clearance(scene, run.poses) > 0.2
    assert run.t_s[-1] < 20


@pytest.mark.parametrize(("offset", "height_m"), [(-0.5, 0.45), *slow((0.8, 1.5), (0.0, 1.5))])
def test_a_thin_post_in_a_corridor_stops_the_car(open_lot, offset, height_m):
    walls = [Obstacle(kind="wall", points=rectangle((5, y, 0), (0, 20, 0.1)).tolist()) for y in (-1.6, 1.6)]
    scene = open_lot([*walls, Obstacle(points=[(7, offset)], height_m=height_m)], goal=(10, 0, 0), time_limit_s=20)
    run = drive(scene)
    assert run.outcome != "parked"
    assert np.array(run.poses)[:, 0].max() > 1
    assert clearance(scene, run.poses) > 0.03


@pytest.mark.parametrize(("seed", "disturbances"), [(3, {}), (1, {"gamma": 0.4})])
def test_a_knee_high_post_in_the_aisle_is_not_touched(seed, disturbances):
    """It is lower than the cameras, and so looks much like a painted line."""
    scene = generate(501, 19).model_copy(update={"time_limit_s": 9})
    conditions = Conditions(seed, Disturbances(**disturbances))
    run = run_scene(scene, LockStep(conditions.settings(scene)), conditions)
    assert 0.03 < clearance(scene, run.poses) < 1


def test_a_network_that_answers_nan_stops_the_car(open_lot, monkeypatch):
    healthy = Network.__call__

    def diverge(time_s, _car, _mail):
        if time_s == 5:
            broken = {"command": np.array([np.nan, np.nan])}
            monkeypatch.setattr(Network, "__call__", lambda *a, **k: healthy(*a, **k)._replace(**broken))

    run = drive(open_lot(goal=(10, 0, 0)), diverge)
    assert (run.outcome, run.reason) == ("stopped", "the network's answer is not a number")
    assert run.t_s[-1] < 7


def test_a_run_ends_even_if_the_car_slides_for_ever(open_lot):
    run = drive(open_lot(time_limit_s=1), friction=0.05, slope_deg=20)
    assert run.poses[-1] != run.poses[-2]
    assert run.t_s[-1] < 7
