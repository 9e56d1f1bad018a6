"""The doctor listens to the simulated car while something else drives it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from copark_ros.cli.main import main
from copark_ros.core import topics
from copark_ros.core.files import shipped
from copark_ros.core.messages import SECOND, CanFrame, State
from copark_ros.core.settings import ImuSettings
from copark_ros.doctor.examination import Examination
from copark_ros.doctor.vision import VisionCheck
from copark_ros.sim.generator import generate
from copark_ros.stack.graph import CAR_OUTPUTS
from copark_ros.stack.preflight import vision_fingerprint
from support.kits import fitted
from support.trial import Trial, lot


@cache
def drive():
    trial = Trial(lot((7, 3, 0.7)), fitted("raptor", ultrasonics=True)).pick()
    return trial.until(lambda: trial.status.state == State.PARKED).run(0.2)


def failures(change=lambda topic, values: values, advertised=None, **settings):
    examination = Examination(drive().settings.model_copy(update=settings), vision=False)
    for tick, mail in enumerate(drive().heard, 1):
        heard = {topic: change(topic, list(mail.get(topic, ()))) for topic in CAR_OUTPUTS}
        examination.take(SECOND + tick * SECOND // 100, heard)
    return [str(each) for each in examination.findings(advertised or {}) if each.verdict != "ok"]


def only(wanted, change):
    return lambda topic, values: [new for old in values for new in change(old)] if topic == wanted else values


def test_a_sound_car_passes_every_check():
    assert failures() == []


@pytest.mark.parametrize(
    ("topic", "change", "said"),
    [
        (
            topics.IMAGES[0],
            lambda each: [each] * (each.stamp_ns // 10**8 % 2),
            "front/image_raw: arrives at 5.0 Hz; raise",
        ),
        (topics.IMAGES[1], lambda each: [replace(each, pixels=0 * each.pixels)], "the rear camera is black"),
        (topics.IMU, lambda each: [replace(each, stamp_ns=each.stamp_ns + 37 * SECOND)], "-37.000 s old"),
        (topics.IMU, lambda each: [replace(each, accel_mps2=np.divide(each.accel_mps2, 9.81))], "must give m/s2"),
        (
            topics.IMU,
            lambda each: [replace(each, gyro_radps=np.negative(each.gyro_radps))],
            "the gyro turns the wrong way",
        ),
        (topics.IMU, lambda each: [replace(each, gyro_radps=np.degrees(each.gyro_radps))], "radians a second"),
        (topics.RANGES, lambda each: [replace(each, distances_m=np.array([np.nan]))], "every reading is an error"),
        (topics.JOY, lambda each: [replace(each, down=())], "skip  dead-man"),
        (topics.CAN_IN, lambda each: [], "none of the profile's reports arrives"),
        (topics.CAN_IN, lambda each: [each] * (each.frame_id != 0x108), "DBW_PrndReport: arrives at 0 Hz"),
        (topics.CAN_IN, lambda each: [each, CanFrame(0x101, bytes(8))], "something already sends AKit_BrakeRequest"),
    ],
)
def test_a_fault_of_the_car_is_found_with_its_fix(topic, change, said):
    assert any(said in line for line in failures(only(topic, change)))


def test_a_missing_topic_gets_the_candidates():
    advertised = {"/xsens/imu": ["sensor_msgs/msg/Imu"], "/joy": ["sensor_msgs/msg/Joy"]}
    assert failures(only(topics.IMU, lambda _: []), advertised)[0].endswith("topics of that type: /xsens/imu")


@pytest.mark.parametrize(
    ("rpy", "said"), [((3.14, 0, 0), "set imu.rpy_rad to [0.00, 0.00"), ((0, 0, 3.14), "correct the yaw")]
)
def test_a_wrong_imu_mounting_is_found(rpy, said):
    assert any(said in line.replace("-0.00", "0.00") for line in failures(imu=ImuSettings(rpy_rad=rpy)))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("steering, unit: deg}", "steering, unit: deg, sign: -1}", "the steering's sign is wrong"),
        ("unit: rad/s}", "unit: rad/s, sign: -1}", "negative in D"),
    ],
)
def test_a_wrong_sign_in_the_profile_is_found(tmp_path, old, new, said):
    can = drive().settings.can
    (tmp_path / "kit.yaml").write_text(can.profile.read_text().replace(old, new))
    assert any(said in line for line in failures(can=can.model_copy(update={"profile": tmp_path / "kit.yaml"})))


def test_a_wrong_steering_lock_is_found():
    chassis = drive().settings.chassis.model_copy(update={"steering_wheel_lock_deg": 675})
    assert any("turns 1.5" in line for line in failures(chassis=chassis))


def test_vision_passes_against_the_range_sensors_and_fails_when_it_sees_nothing():
    scenes = [generate(5, n).seen_from(generate(5, n).start) for n in (0, 1, 4)]
    settings = fitted("copark", ultrasonics=True).settings(scenes[0])
    sound, blind, bare_ground = VisionCheck(settings), VisionCheck(settings), drive().heard[400:]
    bare = next(mail[topics.VIEWS][0].pixels for mail in bare_ground if mail.get(topics.VIEWS))
    for scene in scenes:
        trial = Trial(scene, fitted("copark", ultrasonics=True)).pick()
        for mail in trial.until(lambda trial=trial: trial.status.state == State.PARKED or len(trial.log) > 3000).heard:
            for views in mail.get(topics.VIEWS, ()):
                sound.take(views, mail[topics.MOTION][0], mail[topics.RANGES])
                blind.take(replace(views, pixels=bare), mail[topics.MOTION][0], mail[topics.RANGES])
    assert str(sound.findings()[-1]).endswith(f"vision_checked: {vision_fingerprint(settings)}")
    assert [(each.verdict, "missed" in each.text) for each in blind.findings()] == [("FAIL", True)] * 4
    assert all("comparisons needed" in each.text for each in VisionCheck(settings).findings())


def test_the_example_file_may_run_in_shadow_mode_but_not_arm(capsys):
    assert main(["doctor", "--params", str(shipped("params/vehicle.yaml")), "--seconds", "0"]) == 1
    (failure,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("FAIL"))
    assert failure.startswith("FAIL  arming: vision is unchecked on this car; add range_sensors")
