"""Real node processes on Fast DDS, with CAN frames over pseudo-terminals."""

import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from copark_ros.cli.main import main
from copark_ros.core import topics
from copark_ros.harness.wiring import wired
from copark_ros.ros.ports import Ports
from copark_ros.sim.scene import Obstacle
from copark_ros.stack.graph import GRAPH
from support.live import COPARK
from support.marks import slow


def running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    return False


@pytest.mark.parametrize(
    "options",
    [[], *slow(["--kit", "ackermann", "--sensors", "lidar", "--policy", "planner"])],
)
def test_the_demo_parks_exactly_as_lock_step_does(tmp_path, open_lot, options):
    scene = tmp_path / "lot.json"
    scene.write_text(open_lot([Obstacle(points=[(-3, 3), (2, 3), (2, 4)])], goal=(-4, 0.5, 0)).model_dump_json())
    subprocess.run(
        [*COPARK, "demo", "--scene", scene, "--out", tmp_path / "demo", *options, "--record"],
        check=True,
        timeout=300,
    )
    assert main(["eval", str(scene), "--out", str(tmp_path / "eval"), *options]) == 0
    assert (tmp_path / "demo/lot.json").read_bytes() == (tmp_path / "eval/lot.json").read_bytes()
    assert ('"cameras": "/9j/' in (tmp_path / "demo/report.html").read_text()) != bool(options)
    assert main(["replay", str(tmp_path / "demo/lot"), "--out", str(tmp_path / "replay")]) == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, *slow(signal.SIGKILL)])
def test_an_interrupted_demo_leaves_no_process(tmp_path, ending):
    command = ["env", "--default-signal=INT", *COPARK, "demo", "--out", tmp_path]  # a shell's background job ignores it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as demo:
        next(line for line in demo.stderr if "not ready" in line)
        nodes = [int(pid) for pid in Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()]
        assert len(nodes) == len(GRAPH)
        demo.send_signal(ending)
        said = demo.communicate(timeout=60)[1]  # ends once every node has closed the pipe
    deadline = time.monotonic() + 10
    while any(map(running, nodes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(running, nodes))
    assert ending == signal.SIGKILL or "Traceback" not in said


@pytest.mark.parametrize("command", ["car", *slow("demo")])
def test_the_simulator_keeps_away_from_a_running_stack(tmp_path, settings, command):
    with wired(settings, tmp_path / "real.yaml") as (node, _, own):
        Ports(node, own, (), (topics.STATUS,))
        refused = subprocess.run(
            [*COPARK, command, "--out", tmp_path], capture_output=True, text=True, timeout=60, check=False
        )
    assert refused.returncode == 2
    assert "another CoPark stack" in refused.stderr
