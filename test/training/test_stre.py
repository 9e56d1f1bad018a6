# ruff: noqa: E402
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from copark_ros.cli.main import main
from copark_ros.core.messages import MILLISECOND
from copark_ros.core.settings import PolicySettings
from copark_ros.policy.interface import MEMORY_SIZE
from copark_ros.policy.network import Network
from copark_ros.sensing import view
from copark_ros.training import recipe, seeing, stages, stre, vision_data

STATE = {"target": (3, 1, 0.5), "motion": np.zeros(5), "cache": np.ones(16), "memory": np.zeros(MEMORY_SIZE)}


def test_the_flow_is_the_shift_of_the_picture():
    y, x = np.indices((32, 64), np.float32)
    before, now = (np.sin((x - right) / 2) + np.cos((y - down) / 2) for right, down in ((0, 0), (0.5, -0.25)))
    flow = stre.optical_flow(*(torch.from_numpy(each)[None, None] for each in (now, before)))
    assert flow.flatten(2).median(2).values[0].tolist() == pytest.approx([0.5, -0.25], abs=0.05)


@torch.no_grad()
def test_a_deformable_tap_reads_between_columns():
    layer, x = stre.Deformable(), torch.arange(64.0).expand(1, 128, 1, 64)
    layer.offsets.weight[2, 0], layer.mix.weight[0, 2] = 0.125, 1
    assert layer(x)[0, 0, 0, :50].tolist() == pytest.approx(1.125 * np.arange(50) + 2)


@pytest.mark.slow
def test_the_graph_that_takes_a_frame_at_a_time_answers_as_the_network_does_on_five(tmp_path, settings, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setitem(stages.VISION_ALONE, "weather", replace(stages.WEATHER, batch=4, rate=0.5))
    assert main(["train", "weather", "--encoder", "stre", "--share", "0.0003", "--out", str(tmp_path)]) == 0
    settings = settings.model_copy(update={"policy": PolicySettings(model=tmp_path / "copark.onnx")})
    clips = seeing.shard(seeing.SeeingSettings(shard_scenes=1, frames=5), 0, vision_data.wandering_poses).views
    clips = max(
        np.split(clips, len(clips) // 4), key=lambda four: np.std(four[..., :3] * 1.0 - four[..., -3:])
    )  # moving
    network, cameras = Network(settings), view.camera_positions(settings.cameras)
    for n, frame in enumerate(np.split(clips, 5, axis=3)[::-1]):
        for more_ms in (0, 33, 66)[: 1 if n == 4 else 3]:  # faster cameras change nothing
            columns = network(frame.copy(), (100 * n + more_ms) * MILLISECOND, **STATE).columns
    vision, _ = recipe.reopened(settings.policy.model, 0)
    mounting = torch.tensor([(z, float(n < 2)) for n, z in enumerate(cameras[:, 2].tolist())])
    with torch.no_grad():
        ranges = vision.decode(vision(vision.normalise(torch.from_numpy(clips)), mounting))[0].numpy()
    streamed = np.linalg.norm(columns[:, :2].reshape(4, -1, 2) - cameras[:, None, :2], axis=2)
    assert streamed == pytest.approx(ranges, abs=5e-3)
    assert np.abs(network(clips[..., :3].copy(), **STATE).columns - columns).max() > 0.02
