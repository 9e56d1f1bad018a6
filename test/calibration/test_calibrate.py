"""A car with hidden errors parks once, and its bag gives them away."""

import math
from contextlib import closing
from dataclasses import replace

import pytest
from nav_msgs.msg import Odometry
from rclpy.serialization import serialize_message

from copark_ros.cli.main import main
from copark_ros.core import topics
from copark_ros.core.messages import Request, State
from copark_ros.core.parameter_file import load_settings
from copark_ros.harness.run import Conditions
from copark_ros.policy.network import check_models
from copark_ros.recording.reader import as_mail, open_recording
from copark_ros.recording.recorder import lockstep_recording
from copark_ros.recording.rosbag2 import Bag
from copark_ros.recording.writer import BagWriter, Description
from copark_ros.ros.convert import header
from copark_ros.ros.journal import Entry, Journal
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.generator import generate
from copark_ros.stack.lockstep import LockStep
from support.trial import Trial

SCENE = generate(51, 0)
STEERING = {"steer_gain": 0.85, "steer_offset_deg": 2, "dead_band_deg": 5, "delay_s": 0.05}
HIDDEN = Conditions(disturbances=Disturbances(**STEERING, load_kg=450, imu_delay_s=0.02, camera_tilt_deg=2))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("calibration"), HIDDEN.settings(SCENE)
    with lockstep_recording(settings, folder / "bag") as witness:
        trial = Trial(SCENE.seen_from(SCENE.start), HIDDEN)
        trial.host, trial.heard = LockStep(settings, witness), None
        trial.pick()
        for _ in range(2):  # the IMU's delay shows only in starts and stops
            trial.until(lambda: abs(trial.speed_mps) > 0.8).attending = trial.car.dead_man = False
            trial.run(2.5).attending = True
            trial.run(0.2).tick({topics.REQUESTS: [Request.ARM]})
        trial.until(lambda: trial.status.state == State.PARKED)
    (folder / "vehicle.yaml").write_text("mine")
    assert main(["calibrate", str(folder / "bag"), "--out", str(folder)]) == 0
    return folder


def test_the_hidden_errors_are_found(folder):
    found = load_settings(folder / "vehicle.yaml")
    chassis, per_degree = found.chassis, 0.85 * 0.62 / 450
    assert found.vehicle.max_steer_rad / chassis.steering_wheel_lock_deg == pytest.approx(per_degree, rel=0.02)
    assert chassis.steering_wheel_centre_deg == pytest.approx(-math.radians(2) / per_degree, abs=2)
    assert chassis.steering_wheel_lock_deg + abs(chassis.steering_wheel_centre_deg) == pytest.approx(449.9, abs=0.11)
    assert (chassis.steer_delay_s, found.imu.stamp_offset_s) == pytest.approx((0.2, -0.02), abs=0.01)
    assert found.adapter.dead_band_deg == pytest.approx(5, abs=0.3)
    assert (chassis.throttle_mps2, chassis.brake_mps2) == pytest.approx((0.8 * 3, 0.8 * 8), rel=0.05)
    pairs = zip(found.cameras.cameras, HIDDEN.settings(SCENE).cameras.cameras, strict=True)
    tilts_deg = [math.degrees(new.pitch_rad - old.pitch_rad) for new, old in pairs if new.pitch_rad != old.pitch_rad]
    assert tilts_deg
    assert tilts_deg == pytest.approx([2] * len(tilts_deg), abs=1)


def test_the_report_says_what_was_not_excited_and_the_old_file_is_kept(folder):
    assert "fast reverse gain; reverse through turns at over 2.22 m/s" in (folder / "calibration.html").read_text()
    assert (folder / "vehicle.yaml.1.bak").read_text() == "mine"


def test_once_calibrated_the_steering_reads_how_the_car_turns(folder):
    told = replace(HIDDEN, calibrated=load_settings(folder / "vehicle.yaml"))
    trial = Trial(SCENE.seen_from(SCENE.start), told).pick()
    trial.until(lambda: abs(trial.speed_mps) > 0.5).run(0.02)
    read_rad = [motion.steer_rad for mail in trial.heard[-2:] for motion in mail.get(topics.MOTION, ())][-1]
    assert read_rad == pytest.approx(math.atan(2.8 * trial.log[-1].yaw_rate / trial.speed_mps), abs=0.012)


@pytest.mark.slow
def test_refreshed_statistics_go_into_a_model_that_the_file_names(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("copark_ros.calibration.normalising.RENDERED_SCENES", 1)
    monkeypatch.setattr("copark_ros.calibration.session.calibrate", lambda *_: [])
    assert main(["calibrate", str(folder / "bag"), "--normalise", "--out", str(tmp_path)]) == 0
    policy = load_settings(tmp_path / "vehicle.yaml").policy
    assert policy.model == tmp_path / "normalised.onnx"
    assert policy.model.read_bytes() != HIDDEN.policy.model.read_bytes()
    check_models(policy)


@pytest.mark.slow
def test_a_reference_in_the_bag_gives_the_wheels_scale(folder, tmp_path):
    """The reference says that the car goes 3 % faster than its wheels do."""
    recording = open_recording(Bag(folder / "bag"))
    with closing(BagWriter(tmp_path / "bag", Description(HIDDEN.settings(SCENE)), raw_frames=False)) as writer:
        journal = Journal(HIDDEN.settings(SCENE), "motion_fusion", raw_frames=False)
        for step in (each for each in recording.steps() if each.node == "motion_fusion"):
            inputs, outputs = as_mail(step.inputs), as_mail(step.outputs)
            noted = journal.note_mail(step.now_ns, inputs, outputs)
            for motion in outputs[topics.MOTION]:
                truth = Odometry(header=header(motion.stamp_ns))
                truth.twist.twist.linear.x, truth.twist.twist.angular.z = 1.03 * motion.speed_mps, motion.yaw_rate_radps
                noted.inputs.append(Entry("/rtk", "nav_msgs/msg/Odometry", 0, serialize_message(truth)))
            writer.write(noted)
    assert main(["calibrate", str(tmp_path / "bag"), "--reference", "rtk", "--out", str(tmp_path)]) == 0
    chassis = load_settings(tmp_path / "vehicle.yaml").chassis
    assert (chassis.wheel_scale, chassis.pulse_m) == pytest.approx((1.03, 1.03 * 0.021), rel=0.002)


def test_what_is_no_bag_gets_one_line_and_writes_nothing(tmp_path, capsys):
    assert main(["calibrate", str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    assert "is no rosbag2" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
