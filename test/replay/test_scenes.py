import numpy as np
import pytest
import shapely

from copark_ros.cli.main import main
from copark_ros.core.settings import PolicySettings
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import score
from copark_ros.recording.recorder import lockstep_recording
from copark_ros.replay.scenes import SURE_M
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Mover, load_scenes
from copark_ros.stack.lockstep import LockStep
from support.trial import lot


def rebuilt(scene, folder):
    settings = Conditions().settings(scene)
    with lockstep_recording(settings, folder / "run") as witness:
        run = run_scene(scene, LockStep(settings, witness), Conditions())
    assert main(["scenes", "--from-bag", str(folder / "run"), "--out", str(folder / "scenes")]) == 0
    return run, load_scenes(folder / "scenes")


def surfaces(scene):
    return shapely.MultiLineString(scene.seen_from(scene.goal).edges().reshape(-1, 2, 2).tolist())


def test_a_recording_becomes_a_scene_that_is_like_the_truth_and_parks(tmp_path):
    truth = generate(5, 0)
    (scene,) = rebuilt(truth, tmp_path)[1].values()
    assert scene.start == pytest.approx(truth.seen_from(truth.goal).start, abs=0.01)
    corners = shapely.points(shapely.get_coordinates(surfaces(scene)))
    assert np.percentile(shapely.distance(corners, surfaces(truth)), 90) < 0.2
    goal = shapely.box(-0.95, -0.95, 3.75, 0.95)
    # The nearest of many noisy points is too near, by up to the error at which a point is still used.
    assert -SURE_M < goal.distance(surfaces(scene)) - goal.distance(surfaces(truth)) < 0.05
    by_lidar = Conditions(policy=PolicySettings(sensors="lidar"))  # it is the scene that is on trial here
    assert score(scene, run_scene(scene, LockStep(by_lidar.settings(scene)), by_lidar)).verdict == "parked"


def test_a_failure_gives_a_scene_from_three_seconds_before_without_those_who_walked_by(tmp_path):
    walker = Mover(size_m=(0.4, 0.5), track=[(0, 6, 3, 0), (2, 0, 3, 0), (4, -20, 3, 0)])
    run, scenes = rebuilt(lot((13, 0, 0), movers=[walker], time_limit_s=10), tmp_path)
    assert sorted(scenes) == ["run", "run-failure-1"]
    assert scenes["run-failure-1"].start[0] == pytest.approx(run.poses[run.t_s.index(7.0)][0] - 13, abs=0.2)
    assert not scenes["run"].obstacles


def test_a_recording_without_a_goal_says_so(tmp_path, capsys):
    settings = Conditions().settings(lot((5, 0, 0)))
    with lockstep_recording(settings, tmp_path / "idle") as witness:
        LockStep(settings, witness).tick(0, {})
    assert main(["scenes", "--from-bag", str(tmp_path / "idle"), "--out", str(tmp_path)]) == 2
    assert "no goal was set" in capsys.readouterr().err
