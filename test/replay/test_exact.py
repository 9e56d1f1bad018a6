import io
import re
import shutil
import tracemalloc
from dataclasses import replace
from xml.etree import ElementTree

import can
import pytest
from mcap.reader import make_reader

from copark_ros.cli.main import main
from copark_ros.core.settings import SHIPPED_MODEL
from copark_ros.recording import writer
from copark_ros.recording.reader import open_recording
from copark_ros.recording.rosbag2 import Bag
from copark_ros.replay import compare
from copark_ros.vehicle import actuation
from support.bags import recorded
from support.marks import slow

ONE_PERCENT = "--set", "adapter.gains=[1.01, 1.01, 1.01]"


@pytest.fixture
def replay(tmp_path, capsys, monkeypatch):
    """Gives the exit status and all that was printed. Opening a CAN interface would raise."""
    monkeypatch.delattr(can, "Bus")

    def run(bag, *options):
        status = main(["replay", str(bag), "--out", str(tmp_path / "out"), *map(str, options)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("kit", ["copark", "cart", "ackermann", *slow("pacmod3")])
def test_with_nothing_changed_every_byte_is_the_same(replay, kit):
    bag, frames = recorded(kit)
    status, said = replay(bag)
    assert (status, said.startswith("run: identical: "), "open loop" in said) == (0, True, True)
    assert f"{len(frames)} of {len(frames)} CAN frames identical" in said or kit == "ackermann"


@pytest.mark.parametrize(
    ("change", "node", "signal"),
    [
        (ONE_PERCENT[1], "kinematic_adapter", "command.steer_rad"),
        ("adapter.dead_band_deg=1.515", "kinematic_adapter", "command.steer_rad"),
        # The adapter's dead band depends on it too, but not while the wheel is at full lock.
        ("chassis.steering_wheel_lock_deg=454.5", "(kinematic_adapter|can_writer)", "(command.steer_rad|can.*Wheel)"),
        ("chassis.creep_mps2=0.4545", "can_writer", "can.Command."),
        ("chassis.brake_mps2=8.08", "can_writer", "can.Command.Brake"),
        ("chassis.pulse_m=0.02121", "motion_fusion", "motion."),
        ("policy.max_speed_mps=0.5", "policy", "(policy_command.speed_mps|course.arcs)"),  # or its preview
    ],
)
def test_a_small_change_is_blamed_on_the_first_node_that_it_reaches(replay, tmp_path, change, node, signal):
    status, said = replay(recorded()[0], "--set", change)
    assert status == 1
    assert re.search(rf"first in {node} at \d+\.\d+ s: {signal}.*\n  changed: {change.partition('=')[0]}", said)
    page = (tmp_path / "out/report.html").read_text()
    assert ("<polyline" in page, "<td>can_writer</td>" in page) == (True, True)  # the change has travelled to the bus


def test_changed_code_is_caught(replay, monkeypatch):
    bag = recorded()[0]
    monkeypatch.setattr(actuation, "SPEED_GAIN_HZ", 3.03)
    assert "first in can_writer" in replay(bag)[1]


def test_another_model_is_caught_and_named(replay, tmp_path):
    weights = bytearray(SHIPPED_MODEL.read_bytes())
    at = weights.index(b"vision.head.biasJ") + 20
    weights[at : at + 64] = bytes(64)
    (tmp_path / "other.onnx").write_bytes(weights)
    status, said = replay(recorded()[0], "--model", tmp_path / "other.onnx")
    assert (status, "first in policy" in said, "the model's SHA-256" in said) == (1, True, True)


def test_tolerances_excuse_only_what_they_name(replay):
    bag, steering = recorded()[0], ("--tolerance", "command.steer_rad=0.01")
    assert "first in can_writer" in replay(bag, *ONE_PERCENT, *steering)[1]
    status, said = replay(bag, *ONE_PERCENT, *steering, "--tolerance", "can.*=inf")
    assert (status, "within tolerance" in said) == (0, True)
    assert replay(bag, *ONE_PERCENT, "--tolerance", "1e-6")[0] == 1


def test_one_node_runs_alone_on_its_recorded_inputs(replay):
    statuses = [replay(recorded()[0], *ONE_PERCENT, "--node", node)[0] for node in ("kinematic_adapter", "can_writer")]
    assert statuses == [1, 0]


def test_a_change_to_the_cameras_needs_raw_frames(replay):
    tilted = "--set", "cameras.rear.pitch_rad=0.56"
    status, said = replay(recorded()[0], *tilted)
    assert (status, "has no raw frames, so it cannot test cameras.rear.pitch_rad" in said) == (2, True)
    raw = recorded(raw_frames=True, time_limit_s=4)[0]
    assert (replay(raw)[0], "first in camera_ingest at 0.000 s: views.pixels" in replay(raw, *tilted)[1]) == (0, True)


def test_a_folder_gives_a_verdict_for_each_bag_as_junit(replay, tmp_path):
    for name, bag in (
        ("a/<b>moving", recorded()[0]),
        ("standing", recorded(time_limit_s=1)[0]),
        ("torn", recorded()[0]),
    ):
        shutil.copytree(bag, tmp_path / "bags" / name)
    with (tmp_path / "bags/torn/run_0.mcap").open("r+b") as file:
        file.truncate(1_000_000)
    assert replay(tmp_path / "bags", "--set", "chassis.brake_mps2=8.08", "--junit", tmp_path / "junit.xml")[0] == 1
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [(case.get("name"), [each.tag for each in case]) for case in suite] == [
        ("a/<b>moving", ["failure"]),
        ("standing", []),
        ("torn", ["error"]),
    ]
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("3", "1", "1")
    assert "<b>" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--node", "polcy"], "choose from can_reader"),
        (["--tolerance", "steer=-1"], "a number of at least 0"),
        (["--tolerance", "comand.*=1"], "matches no signal"),
        (["--set", "adapter.gain=1"], "did you mean gains?"),
        (["--set", "adapter"], "write KEY=VALUE"),
        (["--model", "gone.onnx"], "there is no file"),
        (["--set", "can.channel=can1"], "opens no CAN port"),
    ],
)
def test_a_bad_option_gets_one_line(replay, options, said):
    status, printed = replay(recorded(time_limit_s=1)[0], *options)
    assert (status, said in printed, printed.count("\n")) == (2, True, 1)


def test_a_damaged_or_newer_bag_is_never_called_identical(replay, tmp_path):
    content = (recorded()[0] / "run_0.mcap").read_bytes()
    middle = make_reader(io.BytesIO(content)).get_summary().chunk_indexes[1].chunk_start_offset + 1000
    for said, spoilt in (
        ("is damaged", content[:middle] + bytes(200) + content[middle + 200 :]),
        ("use a newer CoPark", content.replace(b"copark_format\1\0\0\0001", b"copark_format\1\0\0\0009")),
    ):
        (tmp_path / "one.mcap").write_bytes(spoilt)
        status, printed = replay(tmp_path / "one.mcap")
        assert (status, said in printed) == (2, True)


def test_reading_holds_only_a_window_of_the_bag():
    tracemalloc.start()
    held = [tracemalloc.get_traced_memory()[0] for _ in open_recording(Bag(recorded()[0])).steps()]
    tracemalloc.stop()
    assert max(held[len(held) * 3 // 4 :]) < 1.3 * max(held[: len(held) * 2 // 3])


def test_a_trace_thins_out_but_keeps_the_largest_gap():
    trace = compare.Trace()
    for n in range(100_000):
        trace.add(n / 100, 0.0, float(n == 54_321))
    assert (len(trace.rows) <= compare.MOST_POINTS, (543.21, 0, 1) in trace.rows) == (True, True)


def test_what_was_not_tested_is_said_and_a_changed_graph_is_caught(replay, monkeypatch):
    bag = recorded(time_limit_s=1)[0]
    assert "not tested: camera_ingest" in replay(bag)[1]
    monkeypatch.setattr(writer, "GRAPH", [replace(e, period_ms=100) if e.period_ms == 10 else e for e in writer.GRAPH])
    assert "first in can_writer at 0.000 s: graph.can_writer was" in replay(bag)[1]


def test_code_that_raises_fails_its_bag_and_leaves_no_old_success(replay, tmp_path, monkeypatch):
    bag, junit = recorded()[0], tmp_path / "junit.xml"
    junit.write_text("all passed")
    monkeypatch.delattr(actuation, "SPEED_GAIN_HZ")
    status, said = replay(bag, "--junit", junit)
    assert (status, "can_writer fails at" in said, 'errors="1"' in junit.read_text()) == (2, True, True)


def test_loose_files_are_bags_of_their_own_and_hide_no_others(replay, tmp_path):
    bag = recorded(time_limit_s=1)[0]
    shutil.copytree(bag, tmp_path / "bags/month/run")
    for name in ("park_0.mcap", "park_1.mcap"):
        shutil.copy(bag / "run_0.mcap", tmp_path / "bags" / name)
    assert replay(tmp_path / "bags")[1].count(": identical: ") == 3
