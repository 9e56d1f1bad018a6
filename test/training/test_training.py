# ruff: noqa: E402
import re
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx

from copark_ros.cli.main import main
from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.geometry import hull_ray, rectangle, transform
from copark_ros.core.models import open_model
from copark_ros.core.settings import PolicySettings
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.planning import moves
from copark_ros.policy.interface import FORMAT, HYBRID_FORMAT, MEMORY_SIZE
from copark_ros.policy.network import Network
from copark_ros.policy.swap import with_model
from copark_ros.recording.recorder import lockstep_recording
from copark_ros.sensing import slots, view
from copark_ros.sim.scene import Obstacle
from copark_ros.stack.lockstep import LockStep
from copark_ros.training import (
    driving_env,
    hybrid_env,
    learning,
    lessons,
    ppo,
    recipe,
    sac,
    seeing,
    slot_data,
    slot_finding,
    spoiling,
    vision,
    vision_data,
)
from copark_ros.training.bag_labels import labelled_views
from copark_ros.training.batch import pack
from copark_ros.training.driver import Driver
from copark_ros.training.export import export, export_hybrid
from copark_ros.training.game import Observer
from copark_ros.training.int8 import in_floats, quantise
from copark_ros.training.reopen import reopen


def restored(path, network):
    learning.load(path, network)
    return network.eval()


@torch.no_grad()
def share_parked(driver):
    scenes = pack([ppo.training_scene("test", index) for index in range(30)])
    env = driving_env.DrivingEnv(scenes, 128, 0, wander_share=1.0)
    env.slack, observer, first = 6.0, Observer(env, driver), np.zeros(128)
    for _ in range(60):
        features, _, state = observer.look()
        observer.act(driver.decide(features, state), state)
        first = np.where(first == driving_env.RUNNING, env.batch.ending, first)
    return np.mean(first == driving_env.PARKED)


@pytest.mark.slow
def test_ppo_learns(tmp_path):
    torch.manual_seed(0)
    untrained = share_parked(Driver())
    ppo.train_driver(tmp_path / "drive.pt", ppo.PpoSettings(updates=60, scenes=200, cars=512, minibatch=2048), Driver())
    assert share_parked(restored(tmp_path / "drive.pt", Driver())) > untrained + 0.1


@pytest.mark.slow
def test_vision_learns_and_resumes(tmp_path, monkeypatch):
    path, steps = tmp_path / "see.pt", []
    short = {"batch": 16, "shard_scenes": 8, "pool_shards": 5}
    seeing.train_vision(path, seeing.SeeingSettings(steps=100, **short), vision_data.wandering_poses, vision.Vision())
    step = learning.Optimiser.step
    monkeypatch.setattr(learning.Optimiser, "step", lambda *given: steps.append(step(*given)))
    seeing.train_vision(path, seeing.SeeingSettings(steps=200, **short), vision_data.wandering_poses, vision.Vision())
    assert len(steps) == 100

    scenes, network = [ppo.training_scene("unseen", n) for n in range(6)], restored(path, vision.Vision())
    views, mounting, truth = map(
        torch.from_numpy, vision_data.render(scenes, vision_data.wandering_poses(scenes, 0), 0)
    )
    error = network.decode(network(network.normalise(views), mounting))[0] - truth
    assert error[truth < 3].abs().median() < 0.3


def test_slot_labels_read_back_as_the_slots_that_they_were_made_from():
    corners = np.array([[2 + 7j, 2 + 4.5j, 7 + 5.5j, 7 + 8j], [2 + 4.5j, 2 + 2j, 7 + 3j, 7 + 5.5j]])
    labels = slot_data._labels(corners, np.array([True, False]), np.ones((2, 2), bool))
    found = sorted(slots.read_slots(labels), key=lambda slot: slot.left.imag)
    assert [end for slot in found for end in slot[:2]] == pytest.approx([2 + 2j, 2 + 4.5j, 2 + 4.5j, 2 + 7j], abs=1e-5)
    assert [slot.free for slot in found] == [True, False]
    last_hidden = slot_data._labels(corners, np.zeros(2, bool), np.array([[True, True], [True, False]]))
    assert [slot.right for slot in slots.read_slots(last_hidden)] == pytest.approx([2 + 7j], abs=1e-5)
    rng, pixels = np.random.default_rng(0), torch.zeros(1, 208, 208, 3)
    pixels[0, 89:91, 39:41] = 1  # the middle corner
    for _ in range(12):
        turned, moved = slot_finding._turned(pixels.clone(), torch.from_numpy(labels[None].copy()), rng)
        row, column = (turned[0, ..., 0].nonzero() + 0.5).mean(0).tolist()
        one, other = slots.read_slots(moved[0].contiguous().numpy())
        assert (one.left if one.left == other.right else one.right) == pytest.approx(
            0.05 * complex(column, row), abs=1e-4
        )


@pytest.mark.slow
def test_the_slot_finder_trains_and_its_export_answers_as_it_does_at_any_size(tmp_path):
    recipe.run_slots(tmp_path, 0.0002, 0)
    network = restored(tmp_path / "slots.pt", slot_finding.SlotNetwork())
    picture = np.random.default_rng(0).integers(0, 255, (48, 320, 3), np.uint8)
    cells = open_model(tmp_path / "slots.onnx", slots.FORMAT).run(None, {"picture": picture})[0]
    assert cells == pytest.approx(network(torch.from_numpy(picture)).detach().numpy(), abs=1e-3)


@pytest.mark.parametrize(
    ("near_chance", "range_m", "error_m"), [(0.7, 1, 0.3 * 4), (0.4, 1, 0.6 * 4), (0.2, 5, 0.2 * 4 + 0.1)]
)
def test_ground_that_vision_is_unsure_of_is_not_free(near_chance, range_m, error_m):
    bins, shares = vision.to_bins(torch.tensor([1.0, 5.0])), torch.tensor([near_chance, 1 - near_chance])
    chance = (-0.5 * ((torch.arange(vision.BINS) - bins[:, None]) / 0.55) ** 2).exp().T @ shares
    decoded = [float(each[64]) for each in vision.Vision.decode((chance + 1e-12).log().expand(view.COLUMNS, -1))]
    assert decoded == pytest.approx([range_m, error_m], abs=0.06)


@pytest.mark.slow
def test_the_whole_recipe_gives_a_graph_that_answers_as_the_networks_do(tmp_path, settings):
    recipe.run_all(tmp_path, share=0.0002, seed=0)
    rng = np.random.default_rng(0)
    views = rng.integers(0, 255, (256, 128, 3), np.uint8)
    sizes = {"target": 3, "motion": 5, "cache": 16, "memory": MEMORY_SIZE}
    state = {name: rng.random(size, np.float32) for name, size in sizes.items()}
    answer = Network(settings.model_copy(update={"policy": PolicySettings(model=tmp_path / "copark.onnx")}))(
        views, **state
    )

    range_m = np.hypot(*(answer.columns[:, :2] - np.repeat(view.camera_positions(settings.cameras)[:, :2], 128, 0)).T)
    shown = (answer.columns[:, 3] > 0) & view.is_credible(range_m, answer.columns[:, 2])
    rays, (ray, distance) = np.full(48, 5.0), hull_ray(*answer.columns[shown, :2].T, 1.4, 2.35, 0.95)
    np.minimum.at(rays, ray.astype(int), distance)
    assert answer.rays == pytest.approx(rays, abs=1e-4)
    driver = restored(tmp_path / "tighten.pt", Driver())
    target, motion, cache, memory = (torch.from_numpy(each)[None] for each in state.values())
    body = torch.tensor([[1.4, 2.35, 0.95, 2.8, 0.62]])
    features = driver.features(torch.from_numpy(answer.rays)[None], memory[:, 32:], target, motion, body)
    assert answer.command == pytest.approx(
        driver.decide(features, driver.remember(cache, memory[:, :32]))[0].tolist(), abs=1e-4
    )
    assert b".py" not in (tmp_path / "copark.onnx").read_bytes()[:20_000]


def test_a_model_answers_alike_in_eight_bits_in_floats_and_reopened(tmp_path, settings):
    samples = seeing.shard(seeing.SeeingSettings(shard_scenes=3), 0, vision_data.wandering_poses)
    onnx.save(in_floats(settings.policy.model), tmp_path / "floats.onnx")
    export(*reopen(settings.policy.model, samples), tmp_path / "again.onnx")
    quantise(tmp_path / "again.onnx", samples, tmp_path / "int8.onnx")
    state = {"target": (3, 1, 0.5), "motion": np.zeros(5), "cache": np.ones(16), "memory": np.ones(MEMORY_SIZE)}
    shipped, floats, again, int8 = (
        Network(with_model(settings, path))(samples.views[:4], **state)
        for path in (settings.policy.model, *(tmp_path / f"{name}.onnx" for name in ("floats", "again", "int8")))
    )
    assert (again.columns, again.command) == (
        pytest.approx(floats.columns, abs=2e-3),
        pytest.approx(floats.command, abs=2e-3),
    )
    assert [np.quantile(np.abs(each.columns - floats.columns)[:, :2], 0.75) < 0.02 for each in (shipped, int8)] == [
        True
    ] * 2
    assert (tmp_path / "int8.onnx").stat().st_size < 0.7 * (tmp_path / "again.onnx").stat().st_size


@pytest.mark.slow
def test_a_model_is_trained_further_on_a_users_scenes(tmp_path, settings, open_lot):
    own = (open_lot([Obstacle(points=[(9, 9)])], goal=(7, 1, 0)),)
    mixed = [ppo.training_scene("any", index, own) for index in range(10)]
    assert [len(scene.obstacles) == 1 for scene in mixed] == [index % 5 == 1 for index in range(10)]
    recipe.carry_on(settings.policy.model, "all", tmp_path, 0.0002, 0, own)
    assert share_parked(restored(tmp_path / "tighten.pt", Driver())) > 0.8
    assert (tmp_path / "copark.onnx").read_bytes() != settings.policy.model.read_bytes()
    with pytest.raises(InputError, match="did not begin from"):
        recipe.carry_on(tmp_path / "copark.onnx", "all", tmp_path, 0.0002, 0, own)


@pytest.mark.slow
@pytest.mark.parametrize(("stage", "half"), [("master", "vision"), ("outcome", "driver")])
def test_a_stage_trains_its_half_and_keeps_the_other(tmp_path, settings, monkeypatch, stage, half):
    monkeypatch.setitem(recipe.VISION_ALONE, "master", replace(recipe.MASTER, batch=8))
    assert main(["train", stage, "--share", "0.00003", "--out", str(tmp_path)]) == 0
    before, after = (
        {each.name: each.raw_data for each in onnx.load(path).graph.initializer}
        for path in (settings.policy.model, tmp_path / "copark.onnx")
    )
    changed = {name.split(".")[0] for name in before if ".head." in name and before[name] != after[name]}
    assert changed == {half}


@pytest.mark.parametrize("stage", ["master", "master-slots"])
def test_the_long_stages_are_refused_without_a_gpu(tmp_path, monkeypatch, capsys, stage):
    monkeypatch.setattr(learning, "DEVICE", "cpu")
    assert main(["train", stage, "--out", str(tmp_path)]) == 2
    assert ("needs a CUDA GPU" in capsys.readouterr().err, list(tmp_path.iterdir())) == (True, [])


def test_shards_that_other_processes_render_come_in_turn():
    shards = lessons._in_turn(lambda number: np.full(2, number), range(3, 9), renderers=2)
    assert [shard.tolist() for shard in shards] == [[number] * 2 for number in range(3, 9)]


def test_a_new_shard_replaces_the_oldest_in_the_pool():
    pool, rng, drawn = lessons._Pool(2), np.random.default_rng(0), []
    for first in (1, 3, 5):
        pool.add([torch.tensor([first, first + 1])])
        drawn.append(set(pool.draw(50, rng)[0].tolist()))
    assert drawn == [{1, 2}, {1, 2, 3, 4}, {3, 4, 5, 6}]


def test_training_never_replaces_the_model_that_it_starts_from(tmp_path, settings, capsys):
    (model := tmp_path / "copark.onnx").write_bytes(settings.policy.model.read_bytes())
    assert main(["train", "--from", str(model), "--out", str(tmp_path)]) == 2
    assert ("would replace" in capsys.readouterr().err, list(tmp_path.iterdir())) == (True, [model])


def test_a_stage_refuses_a_missing_unfinished_or_broken_checkpoint(tmp_path):
    with pytest.raises(InputError, match=r"drive\.pt: missing"):
        recipe.run_stage("polish", tmp_path, 0.0002, 0)
    recipe.run_stage("drive", tmp_path, 0.0002, 0)
    with pytest.raises(InputError, match=r"holds a run with --share 0\.0002 --seed 0"):
        recipe.run_stage("drive", tmp_path, 1.0, 0)
    (tmp_path / "options.txt").unlink()
    with pytest.raises(InputError, match=r"drive\.pt: .*unfinished"):
        recipe.run_stage("polish", tmp_path, 1.0, 0)
    (tmp_path / "drive.pt").write_text("broken")
    with pytest.raises(InputError, match="not a usable checkpoint"):
        recipe.run_stage("drive", tmp_path, 1.0, 0)


@pytest.mark.slow
def test_the_hybrid_policy_learns_and_its_export_answers_as_its_actor_does(tmp_path):
    settings = sac.SacSettings(updates=500, scenes=40, cars=32, batch=256, remembered=600, temperature=(0.02, 0.01))
    courses = hybrid_env.pack([ppo.driving_scene("hybrid-0", n, (), 5) for n in range(40)], 0)

    def earned(agent):
        env, reward = hybrid_env.HybridEnv(courses, 64, 0.0), 0
        for _ in range(40):
            logits = agent(torch.from_numpy(env.cars.seen)).detach().numpy()
            env.step(np.where(env.cars.mask, logits, -np.inf).argmax(1))
            reward += env.cars.reward.sum()
        return reward

    agent = sac.train_hybrid(tmp_path / "hybrid.pt", settings)
    assert earned(agent) > np.median([earned(sac.Agent()) for _ in range(5)]) + 100
    export_hybrid(agent, tmp_path / "hybrid.onnx")
    seen = torch.randn(1, moves.FEATURES)
    logits = open_model(tmp_path / "hybrid.onnx", HYBRID_FORMAT).run(None, {"features": seen.numpy()})[0]
    assert logits == pytest.approx(agent(seen).detach().numpy(), abs=1e-4)
    with pytest.raises(InputError, match="not a CoPark model of format 1"):
        open_model(tmp_path / "hybrid.onnx", FORMAT)


def recorded(scene, bag, **fitted):
    conditions = Conditions(**fitted)
    settings, truth = conditions.settings(scene), {}

    def note(_time_s, car, mail):
        for views in mail.get(topics.VIEWS, ()):
            truth.update({part.tobytes(): (n, car.pose) for n, part in enumerate(np.split(views.pixels, 4))})

    with lockstep_recording(settings, bag) as witness:
        run_scene(scene, LockStep(settings, witness), conditions, note)
    return truth


@pytest.mark.parametrize(("fitted", "least_share", "within_m"), [("lidars", 0.8, 0.05), ("ultrasonics", 0.005, 0.1)])
def test_labels_from_a_bag_are_the_true_distances(tmp_path, settings, open_lot, fitted, least_share, within_m):
    walls = [Obstacle(points=rectangle(at, (0, 0.2, 8)).tolist()) for at in ((7, 0, 0), (0, 2.5, np.pi / 2))]
    scene, cameras, errors = open_lot(walls, goal=(2, 0, 0)), view.camera_positions(settings.cameras), []
    truth = recorded(scene, tmp_path / "bag", **{fitted: True})
    for pixels, mounting, ranges in labelled_views(tmp_path / "bag", settings.policy.model):
        n, pose = truth[pixels.tobytes()]
        assert mounting == (pytest.approx(cameras[n, 2]), n < 2)
        eye, ways = transform(pose, cameras[n, :2]), view.FACING_RAD[n] + view.AZIMUTHS_RAD + pose[2]
        to_walls = [(6.8 - eye[0]) / np.cos(ways).clip(1e-6), (2.3 - eye[1]) / np.sin(ways).clip(1e-6)]
        errors.append(np.where((true := np.min(to_walls, axis=0)) < 4, ranges - true, np.inf))
    errors = np.array(errors)[~np.isinf(errors)]
    assert np.isfinite(errors).mean() > least_share
    assert np.nanmedian(np.abs(errors)) < within_m


def test_a_kerb_that_the_lidar_misses_from_afar_is_not_labelled_free(tmp_path, settings, open_lot):
    kerb = Obstacle(kind="kerb", points=rectangle((8.2, 0, 0), (0, 0.2, 8)).tolist(), height_m=0.12)
    truth = recorded(open_lot([kerb], goal=(3, 0, 0)), tmp_path / "bag", lidars=True)
    too_far_m = [
        ranges[48:80] - (8 - 3.72 - truth[pixels.tobytes()][1][0]) / np.cos(view.AZIMUTHS_RAD[48:80])
        for pixels, _, ranges in labelled_views(tmp_path / "bag", settings.policy.model)
        if truth[pixels.tobytes()][0] == 0
    ]
    assert np.isfinite(too_far_m).mean() > 0.3
    assert np.mean(np.array(too_far_m) > 0.5) < 0.03


@pytest.mark.slow
def test_vision_is_fine_tuned_on_bags_and_judged_on_another(tmp_path, settings, open_lot):
    scene, bags = open_lot([Obstacle(points=[(5.5, -5), (5.5, 5)])], goal=(1, 0, 0)), tmp_path / "bags"
    recorded(scene, bags / "a", lidars=True, seed=1)
    recorded(scene, bags / "b-cameras-only")
    with pytest.raises(InputError, match="holds 1 bags in which a LiDAR or range sensor"):
        recipe.run_on_bags(bags, settings.policy.model, tmp_path, 0.04, 0)
    recorded(open_lot([Obstacle(points=[(5.55, -5), (5.5, 5)])], goal=(1, 0, 0)), bags / "c", lidars=True, seed=1)
    report = recipe.run_on_bags(bags, settings.policy.model, tmp_path, 0.04, 0)
    before, after = map(float, re.findall(r"([\d.]+) m to 3 m", report))
    assert ("from c:" in report, before < 0.2, after < 0.7 * before) == (True, True, True)
    assert (tmp_path / "copark.onnx").read_bytes() != settings.policy.model.read_bytes()


def test_a_wet_floor_mirrors_a_wall_about_its_foot():
    """From 1 m up and 2 m away, a spot 0.5 m up the wall is at a slope of -1/4, and its image at -3/4."""
    pixels, slopes = np.zeros((view.ROWS, view.COLUMNS, 3), np.float32), np.tan(view.ELEVATIONS_RAD)
    pixels[np.abs(slopes + 0.25).argmin()] = 1
    image = spoiling.mirrored(pixels, np.full(view.COLUMNS, -0.5))
    assert slopes[image[:, 7, 0].argmax()] == pytest.approx(-0.75, abs=0.03)


def test_a_box_casts_its_shadow_away_from_the_sun():
    """With the sun 45 degrees up behind it, a metre cube that ends at x = 0 shades the ground as far as x = 1."""
    spots = np.array([[0.1, 0.9, 1.1, 0.5, 0.5, -1.5], [0.5, 0.5, 0.5, 1.2, 0.5, 0.5], [0, 0, 0, 0, 0.6, 0]])
    shaded = spoiling.shadow(spots[:, None], np.array([[-1, 0, 0], [0, 1, 1]]), np.array([-1, 1e-6, 1]))
    assert shaded.tolist() == [[True, True, False, False, False, False]]


def test_wild_scenes_keep_the_distances_of_plain_ones_but_for_rounded_corners(monkeypatch):
    monkeypatch.setattr(vision_data, "_cluttered", lambda scene, *_: scene)
    scenes = [ppo.training_scene("unseen", n) for n in range(3)]
    poses = vision_data.wandering_poses(scenes, 0)
    plain, wild = (vision_data.render(scenes, poses, 0, wild_share=share) for share in (0, 1))
    assert np.quantile(np.abs(wild.ranges - plain.ranges), 0.8) < 0.02
    assert np.abs(wild.views.astype(int) - plain.views).mean() > 20


def test_a_post_between_two_columns_is_labelled_in_one(open_lot, monkeypatch):
    monkeypatch.setattr(vision_data, "_cluttered", lambda scene, *_: scene)
    monkeypatch.setattr(vision_data, "_remounted", lambda camera, _: camera)
    between_rad = view.AZIMUTHS_RAD[60:62].mean()
    scene = open_lot([Obstacle(points=[(3.72 + 4 * np.cos(between_rad), 4 * np.sin(between_rad))])])
    front = vision_data.render([scene], [[(0, 0, 0)]], 0).ranges[0]
    assert front[front < view.FAR_M] == pytest.approx([4], abs=0.05)
    assert front.argmin() in (60, 61)


def test_the_optimisers_step_is_pytorchs_muon():
    ours, theirs = (torch.ones(8, 24) for _ in range(2))
    steppers = (
        learning._Muon([ours], 0.01, 0.03),
        torch.optim.Muon([theirs], 0.01, 0.03, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(3, 8, 24, generator=torch.Generator().manual_seed(0)):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for each in steppers:
            each.step()
    assert ours.numpy() == pytest.approx(theirs.numpy(), abs=6e-4)
