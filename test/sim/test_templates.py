import json

import numpy as np
import pytest
import shapely

from copark_ros.cli.main import main
from copark_ros.core.files import InputError
from copark_ros.core.geometry import compose, rectangle
from copark_ros.harness.run import Conditions, make_car
from copark_ros.sim.disturbances import parse_disturbances
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import load_scene, load_scenes
from copark_ros.sim.templates import TEMPLATES, door_pose, with_traffic


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_template_and_a_seed_give_the_same_scenes_again(tmp_path, template):
    for _ in range(2):  # other content would be refused
        assert main(["scenes", "--template", template, "--count", "6", "--out", str(tmp_path)]) == 0
    scenes = load_scenes(tmp_path).values()
    assert all({"gamma", "friction"} <= set(each.disturbances) for each in scenes)
    assert any(each.movers for each in scenes)


@pytest.mark.parametrize("kind", ["walker", "darter", "car"])
def test_traffic_goes_round_what_stands(kind):
    scenes = [with_traffic(generate(2, index), str(index), [kind]) for index in range(9)]
    busy = [scene for scene in scenes if scene.movers]
    assert len(busy) >= 3
    for scene in busy:
        (mover,) = scene.movers
        track = np.array(mover.track)
        things = shapely.MultiPolygon([shapely.Polygon(each.points) for each in scene.obstacles])
        for time_s in np.arange(track[0, 0], track[-1, 0], 0.2):
            pose = [np.interp(time_s, track[:, 0], column) for column in track.T[1:]]
            assert things.distance(shapely.Polygon(rectangle(pose, (0, *np.divide(mover.size_m, 2))))) > 0


def test_a_door_swings_about_its_hinge_at_its_speed_and_shuts():
    def ends(since_s):
        return [compose(door_pose((2, 1, 0), -1, since_s), (along, 0, 0))[:2] for along in (-0.5, 0.5)]

    assert np.array(ends(0.5)) == pytest.approx(np.array([(2, 1), (2 + np.cos(0.6), 1 - np.sin(0.6))]))
    assert np.array(ends(6)) == pytest.approx(np.array([(2, 1), (3, 1)]))
    assert any(with_traffic(generate(2, index), "", ["door"]).movers for index in range(30))


def test_the_command_line_overrides_a_scenes_disturbances(open_lot):
    scene = open_lot(disturbances={"friction": 0.3, "steer_gain": 0.8})
    car, _ = make_car(scene, Conditions(disturbances=parse_disturbances(["friction=0.9"])))
    assert (car._plant.friction, car._plant.steer_gain) == (0.9, 0.8)


def test_a_scene_with_an_unknown_disturbance_is_refused(tmp_path, open_lot):
    (path := tmp_path / "a.json").write_text(json.dumps(open_lot().model_dump() | {"disturbances": {"fog": 1}}))
    with pytest.raises(InputError, match="fog"):
        load_scene(path)
