"""Bags as `ros2 bag record` lays them out, written here without CoPark's writer."""

import sqlite3
from contextlib import closing
from functools import cache

import pytest
import yaml
import zstandard
from mcap.writer import CompressionType, Writer
from rclpy.serialization import serialize_message

from copark_ros.cli.main import main
from copark_ros.core.files import shipped
from copark_ros.core.lens import ideal_fisheye
from copark_ros.core.messages import Optics
from copark_ros.recording.rosbag2 import Bag
from copark_ros.ros import sensors
from support.bags import recorded

THEIRS = {
    "/camera/front/image_raw": "/svs/Front/image",
    "/camera/rear/image_raw": "/svs/back/image",
    "/camera/left/image_raw": "/svs/left/image",
    "/camera/right/image_raw": "/svs/right/image",
    "/imu/data": "xsens/imu",
    "/copark/can/received": "/from_can_bus",
    "/goal_pose": "/goal_pose",
}


@cache
def messages():
    """Rows of topic, type, time and bytes, from the first four seconds of a run."""
    own = Bag(recorded(raw_frames=True, time_limit_s=4)[0]).messages()
    rows = [(THEIRS[each.topic], each.kind, each.time_ns, each.data) for each in own if each.topic in THEIRS]
    info = serialize_message(sensors.OPTICS.to_ros(Optics(0, ideal_fisheye(320, 180))))
    lenses = [
        (name.replace("image", "camera_info"), "sensor_msgs/msg/CameraInfo") for name in list(THEIRS.values())[:4]
    ]
    others = [*lenses, ("/chatter", "unknown_msgs/msg/Thing")]
    return [(name, kind, rows[0][2], info) for name, kind in others] + [row for row in rows if row[2] < 5 * 10**9]


def write_sqlite(path, rows):
    ids = {key: n for n, key in enumerate(dict.fromkeys(row[:2] for row in rows))}
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format)")
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        database.executemany("INSERT INTO topics VALUES (?, ?, ?, 'cdr')", [(n, *key) for key, n in ids.items()])
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", [(ids[r[:2]], *r[2:]) for r in rows])


def write_mcap(path, rows):
    with path.open("wb") as stream:
        writer, channels = Writer(stream, compression=CompressionType.LZ4), {}
        writer.start("ros2")
        for name, kind, time_ns, data in rows:
            if name not in channels:
                channels[name] = writer.register_channel(name, "cdr", writer.register_schema(kind, "ros2msg", b""))
            writer.add_message(channels[name], time_ns, data, time_ns)
        writer.finish()


def foreign_bag(folder, suffix="db3", files=1, mode="", version=5, rows=None):
    rows, names = rows or messages(), []
    packed = [(*row[:3], zstandard.compress(row[3])) for row in rows] if mode == "message" else rows
    folder.mkdir(parents=True)
    for n in range(files):
        path = folder / f"day_{n}.{suffix}"
        (write_sqlite if suffix == "db3" else write_mcap)(
            path, packed[n * len(rows) // files : (n + 1) * len(rows) // files]
        )
        if mode == "FILE":
            path.with_name(f"{path.name}.zstd").write_bytes(zstandard.compress(path.read_bytes()))
            path.unlink()
        names.append(f"{folder.name}/" * (version < 4) + path.name + ".zstd" * (mode == "FILE"))
    listed = [
        {"topic_metadata": {"name": n, "type": t}, "message_count": 1} for n, t in dict.fromkeys(r[:2] for r in rows)
    ]
    listed.append({"topic_metadata": {"name": "/unused/imu", "type": "sensor_msgs/msg/Imu"}, "message_count": 0})
    about = {
        "version": version,
        "relative_file_paths": names,
        "message_count": len(rows),
        "topics_with_message_count": listed,
    }
    about |= {"compression_format": "zstd" * bool(mode), "compression_mode": mode} if version >= 3 else {}
    if version:
        (folder / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": about}))
    return folder


@pytest.fixture
def replay(tmp_path, capsys):
    def run(bag, *options):
        status = main(["replay", str(bag), "--out", str(tmp_path / "out"), *options])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    "layout",
    [("db3", 1, "", 2), ("db3", 3, "FILE", 4), ("db3", 1, "message", 9), ("mcap", 12, "", 0), ("mcap", 2, "FILE", 9)],
)
def test_every_layout_gives_the_same_messages_and_is_left_as_it_was(tmp_path, layout):
    folder = foreign_bag(tmp_path / "day", *layout)
    before = sorted(folder.iterdir())
    assert [each[:4] for each in Bag(folder).messages()] == [("/" + r[0].lstrip("/"), *r[1:]) for r in messages()]
    assert sorted(folder.iterdir()) == before


def test_the_first_replay_becomes_the_baseline_for_later_ones(replay, tmp_path):
    bag = foreign_bag(tmp_path / "bags/day")
    status, said = replay(bag)
    assert (status, "nothing to compare with" in said, "reading /imu/data from /xsens/imu" in said) == (0, True, True)
    assert replay(tmp_path / "bags")[0] == 2
    assert "Saved as the baseline" in replay(bag, "--save-baseline")[1]
    status, said = replay(tmp_path / "bags")
    assert (status, said.count(": identical: "), "no CAN frames" in said) == (0, 1, False)
    assert "first in camera_ingest" in replay(bag, "--set", "cameras.rear.pitch_rad=0.56")[1]
    assert "first in can_writer" in replay(bag, "--set", "chassis.brake_mps2=8.08")[1]
    assert replay(bag, "--set", "cameras.rear.topic=/other", "--node", "can_writer")[0] == 0
    assert replay(bag, "--save-baseline")[0] == 2
    assert replay(tmp_path / "bags/day.baseline")[0] == 0


def test_a_bag_without_the_sensors_is_told_what_it_has_and_lacks(replay, tmp_path):
    status, said = replay(foreign_bag(tmp_path / "day", rows=[row for row in messages() if "imu" not in row[0]]))
    assert (status, said.count("\n")) == (2, 1)
    assert (
        "is missing /imu/data (sensor_msgs/msg/Imu). It has /svs/Front/camera_info (sensor_msgs/msg/CameraInfo)" in said
    )


def test_two_topics_that_fit_are_not_guessed_between(replay, tmp_path):
    rows = [each for row in messages() for each in [row] + [("/zed/imu", *row[1:])] * ("imu" in row[0])]
    bag = foreign_bag(tmp_path / "day", rows=rows)
    assert "it could be /xsens/imu or /zed/imu" in replay(bag)[1]
    assert replay(bag, "--remap", "/imu/data:=/zed/imu", "--save-baseline")[0] == 0
    assert replay(bag)[0] == 0


def test_a_bag_without_a_goal_says_so_and_can_be_given_one(replay, tmp_path):
    bag = foreign_bag(tmp_path / "day", rows=[row for row in messages() if row[0] != "/goal_pose"])
    assert "only vision and odometry are tested" in replay(bag)[1]
    assert replay(bag, "--goal", "-5", "0.3", "0", "--save-baseline")[0] == 0
    assert [replay(bag, *more)[0] for more in ((), ("--set", "policy.max_speed_mps=0.3"))] == [0, 1]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda rows: rows + rows, "its time goes back by 4.0 s"),
        (
            lambda rows: [(*row[:3], row[3][:10]) if "can" in row[0] else row for row in rows],
            "Frame message cannot be read",
        ),
    ],
)
def test_a_bag_that_cannot_be_followed_is_refused(replay, tmp_path, spoil, said):
    assert said in replay(foreign_bag(tmp_path / "day", "mcap", rows=spoil(messages())))[1]


def test_a_missing_file_or_message_is_an_error(replay, tmp_path):
    bag = foreign_bag(tmp_path / "day", files=2)
    with closing(sqlite3.connect(bag / "day_1.db3")) as database, database:
        database.execute("DELETE FROM messages WHERE id > 5")
    assert f"of its {len(messages())} messages" in replay(bag)[1]
    (bag / "day_1.db3").unlink()
    assert "day_1.db3: is missing" in replay(bag)[1]


def test_calibration_reads_it_too_and_says_what_so_short_a_drive_lacks(tmp_path, capsys):
    command = ["calibrate", str(foreign_bag(tmp_path / "bag")), "--out", str(tmp_path)]
    assert main(command) == 2
    assert "describe its car with --params" in capsys.readouterr().err
    assert main([*command, "--params", str(shipped("params/vehicle.yaml"))]) == 0
    said = capsys.readouterr().out
    assert ("From 4 s" in said, "steering delay, dead band; record some manoeuvres" in said) == (True, True)
