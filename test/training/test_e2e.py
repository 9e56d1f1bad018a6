# ruff: noqa: E402
import json
import re
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from copark_ros.cli.main import main
from copark_ros.core.geometry import relative
from copark_ros.core.messages import SECOND, Motion, Views
from copark_ros.core.settings import SHIPPED_MODEL, PolicySettings
from copark_ros.core.vehicle import PARK
from copark_ros.harness.run import Conditions, make_car
from copark_ros.policy import waypoints
from copark_ros.policy.imitator import Waypointer
from copark_ros.recording.recorder import lockstep_recording
from copark_ros.sensing import view
from copark_ros.sim.car import DT_NS
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.scene import Obstacle
from copark_ros.stack.lockstep import LockStep
from copark_ros.training import learning, recipe
from copark_ros.training.e2e import imitation, teaching
from copark_ros.training.e2e.lift import SIZES, Size
from copark_ros.training.e2e.manoeuvres import manoeuvres, read_demonstrations
from support.shapes import kerbside

WALL = Obstacle(kind="wall", points=[(-9, 2.5), (9, 2.5)], closed=False)


@pytest.fixture(scope="module")
def shipped():
    return recipe.reopened(SHIPPED_MODEL, 0)


def taught(scene, shipped, monkeypatch, looks, **given):
    monkeypatch.setattr(teaching, "LOOKS", looks)
    network = imitation.Network(Size(), shipped[0]).eval()
    options = {"student": None, "student_share": 0, "lifted": False} | given
    return teaching.demonstrations([scene], "test", shipped[1], network.lift, **options)


def test_a_wall_is_lifted_to_its_place_on_the_grid(open_lot, shipped, monkeypatch):
    (grid,) = taught(open_lot([WALL]), shipped, monkeypatch, 1, lifted=True).views
    beside = grid[0, :, 44:68].sum(1)
    assert (beside.argmax() + 0.5 - 56) * 0.125 == pytest.approx(2.5, abs=0.13)
    assert beside[:70].sum() < 0.05 * beside.sum()


def test_the_teacher_labels_the_students_own_states_with_clear_ways_to_the_goal(shipped, monkeypatch):
    class Reversing:
        def tokens(self, *_):
            return np.array([[[-1, 0.6, 0], [0, 0, 0]]])

    scene = kerbside(2.5, start=(7.5, 2.7, 0))
    moments = taught(scene, shipped, monkeypatch, 4, student=Reversing(), student_share=1)
    assert (np.diff(moments.goal[:, 0]) > 0.3).all()
    assert np.abs(moments.goal[:, 2]).max() < 0.1
    edges, lock = scene.seen_from(scene.goal).edges(), scene.vehicle.lock_bend
    for goal, tokens in zip(moments.goal.tolist(), moments.tokens, strict=True):
        path = waypoints.as_path(relative(goal, (0, 0, 0)), tokens, lock)
        assert min(clearance_at(edges, tuple(each), scene.vehicle.hull, 1.0) for each in path.poses().tolist()) > 0
        assert abs(path.end[1]) < 0.7


@pytest.mark.parametrize(
    "size", [replace(SIZES["small"], target_query=False), SIZES["published"]], ids=["concatenating", "published"]
)
@pytest.mark.slow
def test_a_size_learns_from_a_step_and_its_export_answers_as_it_does(tmp_path, settings, open_lot, size, monkeypatch):
    torch.manual_seed(0)
    vision, driver = recipe.reopened(SHIPPED_MODEL, 0)
    network = imitation.Network(size, vision)
    monkeypatch.setattr(teaching, "LOOKS", 1)
    moments = teaching.demonstrations([open_lot([WALL])], "test", driver, network.eval().lift, None, 0, False)
    batch, optimiser = (
        list(map(torch.from_numpy, moments)),
        learning.Optimiser(network, imitation.hidden(network), 1e-4, 0),
    )
    optimiser.step(before := imitation.loss(network.train(), batch, None), 1.0)
    assert imitation.loss(network, batch, None) < before

    imitation.export(network, tmp_path / "e2e.onnx")
    exported = Waypointer(settings.model_copy(update={"policy": PolicySettings(e2e_model=tmp_path / "e2e.onnx")}))
    views, _, _, body, goal, steps, _ = batch
    with torch.no_grad():
        grid, _ = network.lift(views, torch.from_numpy(view.camera_positions(settings.cameras))[None], body)
        expected = network.decoder.tokens(grid, body, goal, steps[:, 0].numpy(), [settings.vehicle.lock_bend])
    found = exported.tokens(Views((0,) * 4, moments.views), Motion(0), goal[0].tolist())
    assert found[:2] == pytest.approx(expected[0, :2], abs=0.02)


def test_a_drive_is_cut_into_the_slow_parts_that_end_with_the_car_left():
    def drive():
        stamp_ns, x_m = SECOND, 0.0
        stretches = [(5, 8.0, 1), (20, 1.0, 1), (5, 0, 1), (3, -1.0, -1), (1, 0, PARK), (1, 1.0, 1), (1, 0, PARK)]
        for seconds, speed_mps, gear in [*stretches, (1, 6.0, 1), (4, 1.0, 1), (30, 0, 1), (5, 1.0, 1), (3, 0, 1)]:
            for _ in range(10 * seconds):
                stamp_ns, x_m = stamp_ns + SECOND // 10, x_m + speed_mps / 10
                yield Motion(stamp_ns, x_m, speed_mps=speed_mps, gear=gear, standing=not speed_mps), lambda: "seen"

    ends = [(each[0][0].x_m, each[-1][0].x_m) for each in manoeuvres(drive())]
    assert ends == [pytest.approx((45, 57), abs=0.21), pytest.approx((64, 68), abs=0.21)]


def park_by_hand(scene, bag, steer_rad):
    """Forwards, then back on that steering, then P. Returns where the car ends."""
    conditions = Conditions(lidars=steer_rad > 0)
    (car, _), settings = make_car(scene, conditions), conditions.settings(scene)
    script = [
        (1, 0, PARK, 0),
        (2.5, 0.8, 1, 0),
        (1, 0, 1, 0),
        (6.5, 1.0, -1, steer_rad),
        (1, 0, -1, 0),
        (1, 0, PARK, 0),
    ]
    orders = [
        {"speed": v, "gear": gear, "steering": steer} for s, v, gear, steer in script for _ in range(int(100 * s))
    ]
    with lockstep_recording(settings, bag) as witness:
        host, outputs = LockStep(settings, witness), {}
        for tick, car.by_hand in enumerate(orders):
            outputs = host.tick(SECOND + tick * DT_NS, car.step(SECOND + tick * DT_NS, outputs))
    return car.pose


@pytest.mark.slow
def test_bags_of_manual_parking_become_a_model_that_drives(tmp_path, open_lot, monkeypatch, capsys):
    bags, out, scene = tmp_path / "bags", tmp_path / "out", open_lot([WALL], goal=(-3, 0, 0), time_limit_s=9)
    command = ["train", "parking_e2e", "--from-bags", str(bags), "--share", "0.008", "--out", str(out)]
    end = park_by_hand(scene, bags / "a", 0.1)
    assert main(command) == 2
    assert "holds 1 manoeuvres" in capsys.readouterr().err
    park_by_hand(scene, bags / "b", -0.1)
    kept, held_back = read_demonstrations(bags, SHIPPED_MODEL, 16)
    assert kept.goal[0] == pytest.approx(end, abs=0.05)
    assert waypoints.as_path((0, 0, 0), kept.tokens[0], scene.vehicle.lock_bend).end == pytest.approx(end, abs=0.1)
    assert (np.isfinite(kept.ranges).any(), np.isfinite(held_back.ranges).any()) == (True, False)

    monkeypatch.setattr(teaching, "LOOKS", 6)
    assert main(command) == 0
    assert float(re.search(r"held back: L2 ([\d.]+) m", capsys.readouterr().out)[1]) < 1.0
    (file := tmp_path / "lot.json").write_text(scene.model_dump_json())
    driving = ["--policy", "parking_e2e", "--e2e-model", str(out / "parking_e2e.onnx")]
    assert main(["eval", str(file), "--out", str(out), *driving]) == 0
    assert "open-loop Hausdorff" in capsys.readouterr().out
    assert abs(json.loads((out / "lot.json").read_text())["poses"][-1][0]) > 0.1
