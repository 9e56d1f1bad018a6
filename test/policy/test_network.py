import subprocess
import sys

import numpy as np
import pytest
import shapely

from copark_ros.core.files import InputError
from copark_ros.core.geometry import rectangle, transform
from copark_ros.core.models import open_model
from copark_ros.core.settings import SHIPPED_MODEL
from copark_ros.core.vehicle import surround_rig
from copark_ros.policy.interface import MEMORY_SIZE
from copark_ros.policy.network import Network
from copark_ros.sensing.resample import Resampler
from copark_ros.sim.cameras import Cameras
from copark_ros.sim.generator import generate
from copark_ros.sim.looks import Looks


@pytest.mark.parametrize("size", [(320, 180), (1280, 720)])
@pytest.mark.parametrize("index", range(3))
def test_the_shipped_network_puts_near_obstacles_where_they_are(settings, index, size):
    scene, rng = generate(11, index), np.random.default_rng(index)
    rig = surround_rig(scene.vehicle, size)
    frames = Cameras(scene.vehicle, rig, Looks(scene, rng), rng).capture(scene.goal, [])
    views = np.concatenate([Resampler(n, camera, camera.lens)(frames[n]) for n, camera in enumerate(rig.cameras)])
    answer = Network(settings)(views, target=[0] * 3, motion=[0] * 5, cache=[0] * 16, memory=[0] * MEMORY_SIZE)
    seen = shapely.points(transform(scene.goal, answer.columns[answer.columns[:, 3] > 0, :2]))
    hull = shapely.Polygon(rectangle(scene.goal, scene.vehicle.hull))
    truth = shapely.union_all([shapely.Polygon(obstacle.points).boundary for obstacle in scene.obstacles])
    assert np.quantile(truth.distance(seen[hull.distance(seen) < 1.5]), 0.9) < 0.1
    assert answer.rays.min() == pytest.approx(hull.distance(truth), abs=0.1)


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "bad.onnx").write_text("not a model")
    with pytest.raises(InputError, match=r"bad\.onnx: not a readable ONNX model"):
        open_model(tmp_path / "bad.onnx", "1")


def test_running_a_model_leaves_no_telemetry(tmp_path):
    """ONNX Runtime would keep a device id and a queue of events under the home folder."""
    code = f"from copark_ros.core.models import session_of; session_of({str(SHIPPED_MODEL)!r})"
    subprocess.run([sys.executable, "-c", code], env={"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
