"""The manual's example of a policy of one's own, installed as it says."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from copark_ros.sim.scene import Obstacle

MANUAL = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")


@pytest.fixture
def copark(tmp_path):
    """With the working directory on the path, as if the example had been installed there."""
    (tmp_path / "straight.py").write_text(re.search(r"```python\n(# straight.py.*?)```", MANUAL, re.DOTALL)[1])
    (about := tmp_path / "straight-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: straight\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[copark.policies]\nstraight = straight:Straight\n")
    command = sys.executable, "-m", "copark_ros.cli.main"
    return lambda *given: subprocess.run([*command, *given], cwd=tmp_path, capture_output=True, text=True, check=False)


def test_it_gets_the_shield_evaluation_and_replay(tmp_path, copark, open_lot):
    (tmp_path / "scenes").mkdir()
    wall = Obstacle(kind="wall", points=[(5, -9), (5, 9)], closed=False)
    for name, scene in {
        "free": open_lot(goal=(2, 0, 0)),
        "walled": open_lot([wall], (9, 0, 0), time_limit_s=9),
    }.items():
        (tmp_path / f"scenes/{name}.json").write_text(scene.model_dump_json())
    said = copark("eval", "scenes", "--policy", "straight", "--record", "--out", "out", "--jobs", "1").stdout
    assert re.search(r"PSR, parked +50.0%", said)
    assert 0.8 < json.loads((tmp_path / "out/walled.json").read_text())["poses"][-1][0] < 1.2
    assert copark("replay", "out/free").returncode == 0
    assert "parking_e2e, straight" in copark("eval", "scenes", "--policy", "strait", "--out", "out").stderr
