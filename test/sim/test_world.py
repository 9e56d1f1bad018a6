import json

import numpy as np
import pytest
import shapely

from copark_ros.core.files import InputError
from copark_ros.core.geometry import rectangle
from copark_ros.core.vehicle import surround_rig
from copark_ros.sensing import view
from copark_ros.sensing.resample import Resampler
from copark_ros.sim.cameras import Cameras
from copark_ros.sim.generator import generate
from copark_ros.sim.looks import RED, TOP_BLUE, Looks
from copark_ros.sim.measure import cast, clearance_at
from copark_ros.sim.scene import Obstacle, load_scenes


def outlines(scene):
    return shapely.MultiLineString(scene.edges().reshape(-1, 2, 2).tolist())


def test_clearance_and_rays_agree_with_shapely():
    rng = np.random.default_rng(0)
    for index in range(12):
        scene, pose = generate(0, index, fleet=True), tuple(rng.uniform(-4, 4, 3))
        hull, lines = scene.vehicle.hull, outlines(scene)
        expected = min(2, shapely.Polygon(rectangle(pose, hull)).distance(lines))
        assert clearance_at(scene.edges(), pose, hull, 2.0) == pytest.approx(expected, abs=1e-6)
        cos, sin, ranges = view.COLUMN_COS[index % 4], view.COLUMN_SIN[index % 4], np.empty(view.COLUMNS, np.float32)
        cast(scene.edges(), *pose[:2], cos, sin, 7.0, ranges)
        rays = shapely.linestrings(
            [[pose[:2], (pose[0] + 7 * c, pose[1] + 7 * s)] for c, s in zip(cos, sin, strict=True)]
        )
        hits = shapely.distance(shapely.Point(pose[:2]), shapely.intersection(rays, lines))
        assert ranges == pytest.approx(np.nan_to_num(hits, nan=7.0), abs=2e-3)


def test_generated_scenes_repeat_and_leave_room_at_both_ends():
    for index in range(60):
        scene = generate(3, index, fleet=index % 2 == 1)
        assert scene == generate(3, index, fleet=index % 2 == 1) != generate(4, index, fleet=index % 2 == 1)
        solids = shapely.union_all([shapely.Polygon(obstacle.points) for obstacle in scene.obstacles])
        start, goal = (shapely.Polygon(rectangle(pose, scene.vehicle.hull)) for pose in (scene.start, scene.goal))
        assert min(start.distance(solids), goal.distance(solids)) > 0.19
        assert any(shapely.Polygon(slot).contains(goal) for slot in scene.slots)


@pytest.mark.parametrize("size", [(320, 180), (1280, 720)])
def test_the_foot_of_a_wall_appears_at_its_true_elevation(open_lot, size):
    scene = open_lot([Obstacle(kind="wall", points=[(-20, 2.45), (20, 2.45)], closed=False, height_m=3)])
    looks = Looks(scene, np.random.default_rng(0))
    looks.ground[:], looks.faces([])[:, RED : TOP_BLUE + 1] = 0, 200
    rig = surround_rig(scene.vehicle, size)
    frames = Cameras(scene.vehicle, rig, looks, np.random.default_rng(0)).capture((0, 0, 0), [])
    left = Resampler(2, rig.left, rig.left.lens)(frames[2])[:, 24:-24, 0]
    foot = np.interp((left > 50).sum(axis=0) - 0.5, np.arange(view.ROWS), view.ELEVATIONS_RAD)
    assert foot == pytest.approx(-np.arctan(np.cos(view.AZIMUTHS_RAD[24:-24]) / 1.5), abs=np.radians(1.5))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"goal": [1, 2]}, "goal[2]: is missing; add it"),
        ({"start": [0, 0, float("nan")]}, "start[2]: should be a finite number"),
        ({"format": 2}, "format: should be 1, not 2"),
        ({"obstacles": [{"kind": "tree", "points": [[0, 0]]}]}, "obstacles[0].kind: should be 'car'"),
        ({"obstacles": [{"points": []}]}, "obstacles[0].points: List should have at least 1 item"),
        ({"obstacles": [{"points": [[9, 9]] * 20_001}]}, "more than 20000 points"),
        ({"obstacles": [{"points": [[1, 0]]}]}, "start: the car touches obstacles[0]; move one of them"),
        (
            {"movers": [{"size_m": [1, 1], "track": [[2, 0, 0, 0], [1, 0, 0, 0]]}]},
            "movers[0].track: times go backwards",
        ),
    ],
)
def test_a_bad_scene_gets_one_line_with_file_field_and_fix(tmp_path, open_lot, change, said):
    (tmp_path / "bad.json").write_text(json.dumps(open_lot().model_dump() | change))
    with pytest.raises(InputError) as error:
        load_scenes(tmp_path)
    assert str(error.value).startswith(f"{tmp_path / 'bad.json'}: ")
    assert said in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_extra_keys_and_windows_encodings_are_fine(tmp_path, open_lot, encoding):
    content = open_lot().model_dump() | {"author": "Zoë"}
    content["vehicle"]["colour"] = "red"
    (tmp_path / "a.json").write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    assert load_scenes(tmp_path) == {"a": open_lot()}


def test_a_line_of_no_length_is_a_post():
    corners, closed = Obstacle(points=[(2, 3), (2, 3)], closed=False).outline
    assert (closed, np.ptp(corners, axis=0).tolist()) == (True, pytest.approx([0.05, 0.05]))
