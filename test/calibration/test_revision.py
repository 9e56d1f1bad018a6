import shutil

import pytest

from copark_ros.calibration.revision import Revision, keep
from copark_ros.core.files import shipped
from copark_ros.core.parameter_file import load_settings

EXAMPLE = shipped("params/vehicle.yaml").read_text()
KALIBR = """cam0:  # level, 3.72 m ahead of the IMU and 0.7 m above it
  T_cam_imu: [[0, -1, 0, 0], [0, 0, -1, 0.7], [1, 0, 0, -3.72], [0, 0, 0, 1]]
  camera_model: pinhole
  distortion_model: equidistant
  distortion_coeffs: [0, 0, 0, 0]
  intrinsics: [386, 386, 639.5, 359.5]
  resolution: [1280, 720]
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_only_the_changed_values_differ_and_comments_stay(tmp_path, encoding, newline):
    (file := tmp_path / "car.yaml").write_text(EXAMPLE, encoding, newline=newline)
    before, revision = load_settings(file).model_dump(), Revision(file, tmp_path)
    assert revision.change({"cameras.rear.roll_rad": 1.234567e-5, "adapter.gains": [0.9, 1, 1]}) == ""
    file.write_text(revision.text)
    before["cameras"]["rear"]["roll_rad"], before["adapter"]["gains"] = 1.2346e-5, (0.9, 1, 1)
    assert load_settings(file).model_dump() == before
    assert all(line[line.index("#") :] in revision.text for line in EXAMPLE.splitlines() if "#" in line)


def test_a_value_past_its_limit_is_refused_with_those_that_belong_to_it():
    revision = Revision(shipped("params/vehicle.yaml"), shipped("params"))
    text = revision.text
    assert "chassis.steer_delay_s" in revision.change({"adapter.dead_band_deg": 3, "chassis.steer_delay_s": 0.4})
    assert revision.text == text


def test_named_files_are_still_found_from_another_folder(tmp_path):
    shutil.copy(shipped("dbc/copark.dbc"), tmp_path / "mine.dbc")
    (file := tmp_path / "car.yaml").write_text(EXAMPLE.replace("# dbc: my_car.dbc", "dbc: mine.dbc"))
    (tmp_path / "out").mkdir()
    (moved := tmp_path / "out/car.yaml").write_text(Revision(file, moved.parent).text)
    assert load_settings(moved) == load_settings(file)


def test_a_camera_that_kalibr_placed_stays_where_it_was(tmp_path):
    (tmp_path / "chain.yaml").write_text(KALIBR)
    front = next(line for line in EXAMPLE.splitlines() if line.startswith("  front:"))
    (file := tmp_path / "car.yaml").write_text(EXAMPLE.replace(front, "  front: {calibration: chain.yaml}"))
    revision = Revision(file, tmp_path)
    assert revision.change({"cameras.front.pitch_rad": 0.5}) == ""
    file.write_text(revision.text)
    camera = load_settings(file).cameras.front
    assert (*camera.position_m, camera.yaw_rad, camera.pitch_rad) == pytest.approx((3.72, 0, 0.7, 0, 0.5))


def test_every_earlier_content_is_kept(tmp_path):
    backups = [keep(tmp_path / "car.yaml", content) for content in (b"one", b"two", b"two", b"three")]
    assert [each and each.read_bytes() for each in backups] == [None, b"one", None, b"two"]
    assert (tmp_path / "car.yaml").read_bytes() == b"three"
