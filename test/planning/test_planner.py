import json
import math

import numpy as np
import pytest

from copark_ros.cli.main import main
from copark_ros.core.geometry import compose, rectangle, relative, transform
from copark_ros.core.vehicle import SALOON
from copark_ros.planning.path import Path
from copark_ros.planning.planner import NoPathError, plan, plan_among
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Obstacle
from support.shapes import clearance, kerbside
from support.trial import lot


def ring(pose, hull):
    return rectangle(pose, hull)[[0, 1, 2, 3, 0]]


def checked(scene, least_m):
    path = plan_among(scene.vehicle, scene.start, scene.goal, scene.edges())
    poses = path.poses(0.02)
    assert [*poses[0], *relative(scene.goal, poses[-1])] == pytest.approx([*scene.start, 0, 0, 0], abs=1e-4)
    assert (
        max(abs(bend) for bend, _ in path.arcs)
        <= math.tan(scene.vehicle.max_steer_rad) / scene.vehicle.wheelbase_m + 1e-9
    )
    assert clearance(scene, poses) > least_m
    return path


@pytest.mark.parametrize("index", range(18))
def test_paths_are_drivable_and_clear(index):
    tight = index % 2 == 1
    path = checked(generate(3, index, fleet=index % 4 < 2, tight=tight), 0.009 if tight else 0.089)
    assert tight or path.gear_changes <= 4


@pytest.mark.parametrize(("spare_m", "most_changes"), [(3.4, 1), (1.2, 5), (0.7, 16), (0.5, 40)])
def test_it_shuffles_into_short_gaps_with_few_gear_changes(spare_m, most_changes):
    assert checked(kerbside(spare_m), 0.009).gear_changes <= most_changes


def test_it_finds_the_way_round_a_long_wall_and_through_a_gate():
    walls = [[(-25, 4), (20, 4)], [(22.6, 4), (60, 4)], [(-25, 4), (-60, 4)]]
    scene = lot((0, 8, math.pi), obstacles=[Obstacle(points=each, closed=False) for each in walls])
    assert 40 < checked(scene, 0.089).length_m < 62


def test_a_start_close_to_a_wall_far_from_the_origin():
    far = (9e9, -4e9, 1.0)
    wall = Obstacle(points=transform(far, [(-3, -0.97), (2, -0.97)]).tolist(), closed=False)
    scene = lot(compose(far, (9, 3, 0)), start=far, obstacles=[wall])
    path = plan(SALOON, scene.start, scene.goal, [wall.points])
    assert clearance(scene.seen_from(far), [relative(far, pose) for pose in path.poses(0.02)]) > 0.008
    assert relative(scene.goal, path.poses()[-1]) == pytest.approx((0, 0, 0), abs=1e-4)


@pytest.mark.parametrize(
    ("goal", "obstacles", "why"),
    [
        ((9, 0, 0), [[(10, 0)]], "touches an obstacle at the goal"),
        ((9, 0, 0), [[(1, -3), (1, 3)]], "touches an obstacle at the start"),
        ((12, 0, 0), [ring((12, 0, 0), (1.4, 4, 3))], "no gap as wide as the car"),
        ((0, 0, math.pi), [ring((0, 0, 0), (0, 9, 1.6))], "enough room to turn"),
        ((300, 0, 0), [], "more than 200 m"),
    ],
)
def test_no_path_is_an_error_that_says_why(goal, obstacles, why):
    with pytest.raises(NoPathError, match=why):
        plan(SALOON, (0, 0, 0), goal, obstacles)


def test_nonsense_is_refused():
    with pytest.raises(ValueError, match="finite"):
        plan(SALOON, (0, 0, 0), (5, 0, 0), [[(math.nan, 9)]])
    with pytest.raises(ValueError, match="clearances"):
        plan(SALOON, (0, 0, 0), (5, 0, 0), [], [0])


def test_a_path_splits_and_counts_its_legs():
    path = Path((1, 2, math.pi / 2)).then([(0, 1), (0, 2), (0.5, 0), (0.5, -math.pi), (0, 1)])
    assert (path.arcs, path.gear_changes) == (((0, 3), (0.5, -math.pi), (0, 1)), 2)
    assert path.end == pytest.approx((0, 3, 0))
    head, tail = path.split(4)
    assert (head.length_m, *tail.end) == pytest.approx((4, *path.end))
    assert np.hypot(*np.diff(path.poses(0.1)[:, :2], axis=0).T).max() <= 0.1


def test_the_command_writes_a_result_for_each_scene_and_keeps_names_as_text(tmp_path, capsys):
    (tmp_path / "<i>gap.json").write_text(kerbside(2).model_dump_json())
    (tmp_path / "full.json").write_text(lot((9, 0, 0), obstacles=[Obstacle(points=[(10, 0)])]).model_dump_json())
    (tmp_path / "there.json").write_text(lot((0, 0, 0)).model_dump_json())
    assert main(["plan", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    gap, full, there = (json.loads((tmp_path / f"out/{name}.json").read_text()) for name in ("<i>gap", "full", "there"))
    assert (gap["outcome"], gap["poses"][-1], gap["plan_ms"] > 0) == (
        "planned",
        pytest.approx([0, 0, 0], abs=1e-6),
        True,
    )
    assert (full["outcome"], there["poses"]) == ("no_path", [[0, 0, 0]] * 2)
    assert "full: no path: the car touches an obstacle at the goal" in capsys.readouterr().out
    assert "&lt;i&gt;gap" in (tmp_path / "out/report.html").read_text()
    assert main(["plan", str(tmp_path), "--out", str(tmp_path)]) == 2
