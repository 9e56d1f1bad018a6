import errno
import hashlib
import shutil
from collections import Counter

import pytest
import yaml
from mcap.reader import make_reader
from rclpy.serialization import deserialize_message

from copark_ros.cli.main import main
from copark_ros.core import topics
from copark_ros.core.messages import SECOND, Request
from copark_ros.core.settings import SHIPPED_MODEL
from copark_ros.recording import recorder
from copark_ros.recording.definitions import message_class
from copark_ros.recording.reader import open_recording
from copark_ros.recording.rosbag2 import Bag
from copark_ros.ros.journal import Journal, pack, unpack
from copark_ros.stack.graph import GRAPH
from support.bags import recorded
from support.kits import fitted
from support.marks import slow
from support.trial import Trial, lot


@pytest.mark.parametrize("kit", ["cart", "ackermann"])
def test_other_readers_accept_every_message(kit):
    """mcap's own reader decodes by the embedded definitions, and rclpy by its compiled types."""
    (bag, frames), counts, sent = recorded(kit), Counter(), []
    information = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    with (bag / information["relative_file_paths"][0]).open("rb") as stream:
        reader = make_reader(
            stream, validate_crcs=True, decoder_factories=[pytest.importorskip("mcap_ros2.decoder").DecoderFactory()]
        )
        for schema, channel, message, decoded in reader.iter_decoded_messages():
            counts[channel.topic] += 1
            if channel.topic == "/copark/can/sent":
                sent.append((decoded.id, bytes(decoded.data)[: decoded.dlc], decoded.is_extended))
            elif schema.name != "can_msgs/msg/Frame":
                own = deserialize_message(message.data, message_class(schema.name))
                assert not hasattr(own, "header") or own.header.stamp.nanosec == decoded.header.stamp.nanosec
        (about,) = reader.iter_metadata()
    listed = {
        each["topic_metadata"]["name"]: each["message_count"] for each in information["topics_with_message_count"]
    }
    assert (counts, sent) == (listed, [(frame.frame_id, frame.data, frame.extended) for frame in frames])
    outputs = {topic for entry in GRAPH for topic in entry.outputs if topic.startswith("/copark/")}
    outputs -= {topics.ERRAND, topics.ROUTE, topics.COURSE, topics.SURROUNDINGS, topics.CORRECTION}  # not in this run
    assert {*outputs, topics.IMU, topics.GOAL} <= set(counts)
    assert not {*topics.IMAGES, topics.DRIVE_OUT} & set(counts)
    assert about.metadata["model_sha256"] == hashlib.sha256(SHIPPED_MODEL.read_bytes()).hexdigest()
    assert yaml.safe_load(about.metadata["parameters"])["vehicle"]["wheelbase_m"] == 2.8


def journalled(settings, trial, keeper):
    """Pass the trial's steps to `keeper` as the nodes do."""
    journals = {entry.name: Journal(settings, entry.name, False) for entry in GRAPH}
    trial.host._witness = lambda node, *step: keeper.take(*unpack(pack([journals[node].note_mail(*step)])))
    trial.heard = None
    return trial


@pytest.fixture
def drive(tmp_path):
    def start(bag=None):
        trial = Trial(lot((14, 0, 0)), fitted("copark"))
        keeper = recorder.Recorder(trial.settings, tmp_path, bag, raw_frames=False)
        return journalled(trial.settings, trial, keeper).pick(), keeper

    return start


@pytest.mark.parametrize("ending", ["takeover", *slow("dead supervisor", "cancel")])
def test_the_last_ten_seconds_are_saved_on_a_fault_or_takeover(drive, tmp_path, ending, capsys):
    trial, _ = drive()
    trial.run(14).attending = False
    fault_ns, trial.car.driver_overrides = trial.now_ns, ending == "takeover"
    if ending == "dead supervisor":
        trial.tamper("supervisor", lambda *_: {})
    trial.tick({topics.REQUESTS: [Request.CANCEL] * (ending == "cancel")})
    trial.run(3)
    saved = list(tmp_path.iterdir())
    assert len(saved) == (ending != "cancel")
    for bag in saved:
        times = [(step.now_ns - fault_ns) / SECOND for step in open_recording(Bag(bag)).steps()]
        assert (-12 < times[0] < -10, 1 <= times[-1] < 1.5, sorted(times)) == (True, True, times)
        assert main(["replay", str(bag), "--out", str(tmp_path / "out")]) == 2
        assert "begins in the middle of a run" in capsys.readouterr().err
        assert main(["scenes", "--from-bag", str(bag), "--out", str(tmp_path / "scenes")]) == 0


@pytest.mark.parametrize("ending", ["killed", "disk full"])
def test_a_recorder_that_is_cut_off_loses_only_its_last_moments(drive, tmp_path, monkeypatch, ending, capsys):
    trial, keeper = drive(tmp_path / "run")
    monkeypatch.setattr(recorder.time, "monotonic", lambda: 10**6 + trial.now_ns / SECOND)
    cut_ns, stream = trial.run(5).now_ns, keeper._bag._stream

    class Full:
        tell = stream.tell

        def write(self, data):
            stream.write(data[: len(data) // 2])
            stream.flush()
            if len(data) > 1000:
                raise OSError(errno.ENOSPC, "No space left on device")
            stream.write(data[len(data) // 2 :])

    if ending == "disk full":
        keeper._bag._mcap._Writer__stream = Full()
        assert trial.run(2).status.driving
        assert "No space left on device; the recording ends here" in capsys.readouterr().err
    shutil.copytree(tmp_path / "run", tmp_path / "left")
    assert cut_ns - [step.now_ns for step in open_recording(Bag(tmp_path / "left")).steps()][-1] < SECOND
    assert main(["replay", str(tmp_path / "left"), "--out", str(tmp_path / "out")]) == 0


def test_a_recorder_keeps_up_with_a_disk_that_takes_seconds_to_sync(drive, tmp_path, monkeypatch):
    trial, _ = drive(tmp_path / "run")
    waits_s = []
    monkeypatch.setattr(recorder.time, "monotonic", lambda: 10**6 + trial.now_ns / SECOND + sum(waits_s))
    monkeypatch.setattr(recorder.os, "fsync", lambda _: waits_s.append(2.0))
    trial.run(2)
    assert 4 <= len(waits_s) <= 6


def test_a_second_recording_never_overwrites_the_first(tmp_path):
    (tmp_path / "lot.json").write_text(lot((3, 0, 0), time_limit_s=0.5).model_dump_json())
    for _ in range(2):
        assert main(["eval", str(tmp_path / "lot.json"), "--out", str(tmp_path / "out"), "--record"]) == 0
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/metadata.yaml")) == ["lot", "lot.2"]
