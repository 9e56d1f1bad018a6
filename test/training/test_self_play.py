# ruff: noqa: E402
import math
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from tensorboardX.proto.event_pb2 import Event

from copark_ros.cli.main import main
from copark_ros.core.geometry import rectangle
from copark_ros.core.settings import SHIPPED_MODEL
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.scene import Obstacle, load_scenes
from copark_ros.training import ppo, recipe, self_play, stages, vision_data
from copark_ros.training import upsets as up
from copark_ros.training.batch import TYRE_LAG_M, pack
from copark_ros.training.driving_env import DrivingEnv
from copark_ros.training.rewards import CONTACT, PARKED


def standing(scene, cars=1):
    env = DrivingEnv(pack([scene]), cars, 0)
    env.batch.state[:, dyn.STEER] = env.batch.steer_queue[:] = 0
    return env


def cause(env, kind, side=1.0):
    count = len(env.batch.state)
    env.disturb(np.full(count, up.KINDS.index(kind)), np.full(count, side), np.ones(count))
    return env.batch.upsets[:, up.KINDS.index(kind)] > 0


@pytest.mark.parametrize(
    ("gap_m", "speed_mps", "kind", "opens"),
    [
        (1.0, -0.5, "car", True),
        (0.7, -0.5, "car", False),
        (1.6, -0.5, "car", False),
        (1.0, -0.9, "car", False),
        (1.0, 0.5, "car", False),
        (1.0, -0.5, "wall", False),
    ],
)
def test_a_door_opens_only_on_its_preconditions(open_lot, gap_m, speed_mps, kind, opens):
    env = standing(open_lot([Obstacle(kind=kind, points=rectangle((-1, 1.85 + gap_m, 0), (0, 2.3, 0.9)).tolist())]))
    env.batch.state[:, dyn.SPEED] = speed_mps
    assert cause(env, "door")[0] == opens


def test_someone_darts_out_only_from_behind_something(open_lot):
    van = Obstacle(kind="car", points=rectangle((2.5, 4.5, 0), (0, 2, 0.3)).tolist())
    assert not cause(standing(open_lot(), 50), "darter").any()
    assert cause(standing(open_lot([van]), 50), "darter").any()


def test_an_episode_gets_one_disturbance_of_each_family_at_a_time(open_lot):
    env = standing(open_lot())
    happened = [cause(env, kind)[0] for kind in ("dirt", "blur", "steer_gain", "brake_delay_s", "car", "walker")]
    assert happened == [True, False, True, False, True, False]


@pytest.mark.parametrize("noticed", [True, False])
def test_the_car_in_training_gives_way_to_a_walker_that_it_notices(open_lot, noticed):
    env, endings = standing(open_lot(goal=(14, 0, 0)), 64), set()
    for step in range(45):
        env.step(np.tile((0.0, 1.2), (64, 1)))
        if step == 2:
            assert cause(env, "walker").any()
            env.batch.movers[:, :, up.SEEN_S] = 0 if noticed else -math.inf
            env.batch.rays[:] = 5
        endings |= set(env.batch.ending.tolist())
    assert (CONTACT in endings) != noticed


def test_a_magnitude_follows_the_drivers_success_within_its_bounds():
    magnitudes = self_play.Magnitudes([0.5, 0.5, 0.5, 0.95, 0.5])
    for kind, (parked, failed) in enumerate([(170, 0), (30, 70), (60, 40), (100, 0), (99, 0)]):
        ended = np.zeros((parked + failed, ppo.UPSETS.start + 5))
        ended[:, 0], ended[:, ppo.UPSETS.start + kind] = [PARKED] * parked + [CONTACT] * failed, 1
        magnitudes.note(ended)
    assert magnitudes.values == pytest.approx([0.55, 0.475, 0.5, 1, 0.5])


@pytest.mark.slow
def test_the_disturber_learns_what_hurts_and_leaves_the_driver_frozen():
    _, driver = recipe.reopened(SHIPPED_MODEL, 0)
    before, sight = driver.head.weight.clone(), np.tile((1.0, 0.0), (up.FRICTION, 1))
    sight[dirt := up.KINDS.index("dirt")] = 8, 1
    settings = replace(stages.ATTACK, scenes=100, cars=256, minibatch=1024, disturber_rate=4e-3)
    match = self_play.Match(settings, driver, sight, 0)
    self_play.disturbers_turn(match, settings, 14, mark=0)
    chosen = (match.arena.games[0].env.batch.upsets[:, up.FIRST_SENSOR : up.FRICTION] > 0).sum(0)
    assert chosen[dirt - up.FIRST_SENSOR] > 0.5 * chosen.sum()
    assert torch.equal(driver.head.weight, before)


@pytest.mark.slow
def test_self_play_resumes_and_leaves_curves(tmp_path, monkeypatch):
    monkeypatch.setitem(stages.DRIVER_ALONE, "self-play", replace(stages.SELF_PLAY, rounds=2, cars=128))
    for _ in range(2):
        assert main(["train", "self-play", "--share", "0.001", "--out", str(tmp_path)]) == 0
    steps = []
    for data in (path.read_bytes() for path in (tmp_path / "curves" / "self-play").iterdir()):
        at = 0
        while at < len(data):  # a record is its length, a checksum, its content and another checksum
            length = int.from_bytes(data[at : at + 8], "little")
            event, at = Event.FromString(data[at + 12 : at + 12 + length]), at + 16 + length
            steps += [event.step for each in event.summary.value if each.tag == "calm_parked"]
    assert sorted(steps) == [1, 2]
    assert (tmp_path / "copark.onnx").read_bytes() != SHIPPED_MODEL.read_bytes()


def test_an_attack_writes_its_failures_as_scenes_and_runs_them_again(tmp_path, open_lot, capsys, monkeypatch):
    monkeypatch.setattr(recipe, "ATTACK", replace(stages.ATTACK, cars=128))
    (own := tmp_path / "shut.json").write_text(
        open_lot([Obstacle(points=rectangle((8, 0, 0), (1.4, 2, 0.8)).tolist())], goal=(8, 0, 0)).model_dump_json()
    )
    assert (
        main(["attack", "--scenes", str(own), "--share", "0.001", "--check", "1", "--out", str(tmp_path / "out")]) == 0
    )
    assert "1 of the first 1 fail too" in capsys.readouterr().out
    found = load_scenes(tmp_path / "out" / "scenes").values()
    assert all(each.disturbances or each.movers for each in found)
    assert {tuple(np.round(each.start)) for each in found} == {(-8, 0, 0)}
    assert any(each.movers for each in found)


def test_a_crowd_is_in_the_labels_of_the_views_that_show_it(open_lot):
    views, _, ranges = vision_data.render([open_lot()] * 3, [[(0, 0, 0)] * 2] * 3, 1, crowd_share=1)
    assert np.isfinite(ranges).all()
    assert (ranges[:4] != ranges[4:8]).any()  # nothing else differs between two views from one pose
    changed = np.abs(views[:4].astype(int) - views[4:8]).max(axis=(1, 3)) > 25
    assert changed[np.abs(ranges[:4] - ranges[4:8]) > 0.5].mean() > 0.9


def test_tyres_that_trail_cost_a_car_that_sets_off_at_full_lock_some_of_its_turn(open_lot):
    env = DrivingEnv(pack([open_lot(goal=(-9, 0, 0))] * 2), 2, 0)
    env.place(np.array([(9.0, 0, 0)] * 2), np.ones(2), np.zeros(2), np.zeros(2))
    env.batch.episode[1, TYRE_LAG_M] = 0.3
    for _ in range(20):
        env.step(np.array([(1.0, 0.6)] * 2))
    prompt_rad, trailing_rad = env.batch.state[:, dyn.YAW]
    # The angle closes as 1 - exp(-s / lag), which costs about one lag of the way at full lock.
    assert prompt_rad - trailing_rad == pytest.approx(0.3 * math.tan(0.62) / 2.8, rel=0.2)
