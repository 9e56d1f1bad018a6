import pytest

from copark_ros.core import topics
from copark_ros.core.files import InputError, shipped
from copark_ros.core.parameter_file import load_settings
from copark_ros.core.settings import CanSettings
from copark_ros.ros.wires import wires
from copark_ros.stack.preflight import arming_bar, refuse_unfit

EXAMPLE = shipped("params/vehicle.yaml").read_text()
LENS = "lens: {width: 1280, height: 720, fx: 386, fy: 386, cx: 639.5, cy: 359.5}"


def test_the_example_shows_the_defaults(settings):
    example = load_settings(shipped("params/vehicle.yaml"))
    assert example.model_dump(exclude={"cameras"}) == settings.model_dump(exclude={"cameras"}) | {
        "can": CanSettings().model_dump()
    }
    for given, simulated in zip(example.cameras.cameras, settings.cameras.cameras, strict=True):
        assert given.position_m == pytest.approx(simulated.position_m)
        assert (given.yaw_rad, given.pitch_rad) == pytest.approx((simulated.yaw_rad, simulated.pitch_rad), abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("wheelbase_m", "wheelbase", "vehicle: unknown key 'wheelbase'; did you mean wheelbase_m?"),
        ("  width_m: 1.9", "", "vehicle.width_m: is missing; add it"),
        ("width_m: 1.9", "width_m: 1900", "vehicle.width_m: should be less than or equal to 3, not 1900"),
        ("width_m: 1.9", "width_m: 1,9", "vehicle.width_m: should be a valid number"),
        ("width_m: 1.9", "width_m: .nan", "vehicle.width_m: should be a finite number"),
        ("width_m: 1.9", "width_m: yes", "vehicle.width_m: should be a number"),
        ("width_m: 1.9", "width_m: 1.9\n  width_m: 2.1", "width_m is given twice"),
        ("  width_m", "\twidth_m", "fix the YAML"),
        ("wheelbase_m: 2.8", "wheelbase_m: 3.4", "cameras.front.position_m: x should be within"),
        ("0.0, 0.7]", "0.0, 1.8]", "cameras.front.position_m: the model needs this camera 0.55 to 1.1 m"),
        ("yaw_rad: 1.5708", f"{LENS}, yaw_rad: -1.5708", "cameras.left: sees only"),
        ("yaw_rad: 1.5708", f"{LENS.replace('386', '800')}, yaw_rad: 1.5708", "cameras.left: sees only"),
        ("yaw_rad: 1.5708", "calibration: gone.yaml, yaw_rad: 1.5708", "cameras.left.calibration: there is no file"),
        ("profile: copark", "profile: pacmod", "can.profile: there is no file"),
        ("topic: /imu/data", "topic: /imu data", "imu.topic: '/imu data' is not a ROS topic name"),
        ("topic: /imu/data", "topic: joy", "the topic /joy is given twice"),
        ("# arm_button: 0", "arm_button: 0\n  dead_man_button: 0", "joystick: one button has two jobs"),
        ("# dead_man_button", "deadman_button", "did you mean dead_man_button?"),
        ("# model: run/copark.onnx", "model: gone.onnx", "policy.model: there is no file"),
        ("name: auto", "name: planer", "policy.name: should be one of auto, copark, planner, hybrid, parking_e2e"),
        ("sensors: camera", "sensors: lidar", "policy.sensors is lidar, but none is listed"),
        (
            "# - {topic: /scan_rear, kind: scan, position_m: [-0.95, -0.95, 0.3]",
            "- {topic: /s, position_m: [0, 0]",
            "lidars[0].position_m[2]: is missing",
        ),
        ("[0.83, 2.22]", "[2.22, 0.83]", "adapter: band_edges_mps must rise"),
    ],
)
def test_a_bad_file_gets_one_line_with_file_field_and_fix(tmp_path, old, new, said):
    path = tmp_path / "car.yaml"
    path.write_text(EXAMPLE.replace(old, new))
    with pytest.raises(InputError) as error:
        refuse_unfit(load_settings(path), str(path))
    assert str(error.value).startswith(f"{path}: ")
    assert said in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "car.yaml"
    path.write_text(EXAMPLE, encoding=encoding, newline="\r\n")
    assert load_settings(path) == load_settings(shipped("params/vehicle.yaml"))


def test_a_section_with_every_key_commented_out_keeps_its_defaults(tmp_path):
    path = tmp_path / "car.yaml"
    path.write_text(EXAMPLE.replace("  max_speed_mps", "  # max_speed_mps"))
    assert load_settings(path).policy.max_speed_mps == 1.2


def test_paths_count_from_the_files_folder(tmp_path):
    (tmp_path / "mine.dbc").touch()
    path = tmp_path / "car.yaml"
    path.write_text(EXAMPLE.replace("# dbc: my_car.dbc", "dbc: mine.dbc"))
    assert load_settings(path).can.dbc == tmp_path / "mine.dbc"


def test_a_profile_without_its_dbc_is_refused(tmp_path):
    path = tmp_path / "car.yaml"
    path.write_text(EXAMPLE.replace("profile: copark", "profile: pacmod3"))
    with pytest.raises(InputError, match=r"has no GLOBAL_CMD; is can\.dbc this kit's DBC"):
        refuse_unfit(load_settings(path), str(path))


def test_a_car_with_lidars_needs_no_cameras(tmp_path):
    lidar = "lidars: [{topic: /points, position_m: [3.8, 0, 0.4], rpy_rad: [0, 0, 0]}]\npolicy: {sensors: lidar}"
    (tmp_path / "car.yaml").write_text(EXAMPLE[: EXAMPLE.index("# Fisheyes")] + lidar)
    settings = load_settings(tmp_path / "car.yaml")
    refuse_unfit(settings, "car.yaml")
    assert ({*topics.IMAGES} & {*wires(settings)}, wires(settings)[topics.SCANS][0].name) == (set(), "/points")
    assert not arming_bar(settings)
