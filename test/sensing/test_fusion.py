import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, Chassis, Correction, Imu
from copark_ros.core.settings import ChassisSettings, ImuSettings
from copark_ros.core.vehicle import DRIVE, REVERSE
from copark_ros.sensing.fusion import MotionFusion
from copark_ros.sensing.plausibility import Plausibility

UPRIGHT = np.eye(3)


def fuse(
    settings, speeds, gear, curvature=0.0, gyro_bias=0.0, pitch=0.0, mount=UPRIGHT, gyro_gain=1, shake=0.0, **chassis
):
    """Sensor readings for a speed every 10 ms, written out here rather than taken from the simulator.

    The columns of `mount` are the IMU's axes.
    """
    fusion, motions, travel = MotionFusion(settings), [], 0.0
    rng = np.random.default_rng(0)
    for tick, (speed, accel) in enumerate(zip(speeds, np.diff(speeds, prepend=speeds[0]) / 0.01, strict=True)):
        now, travel = tick * 10 * MILLISECOND, travel + abs(speed) * 0.01
        forces = np.array([accel - 9.81 * math.sin(pitch), speed**2 * curvature, 9.81]) @ mount + rng.normal(
            0, shake, 3
        )
        rates = np.array([0, gyro_bias / 2, gyro_gain * speed * curvature + gyro_bias]) @ mount
        reading = abs(speed) * (abs(speed) >= 0.1)
        pulses = int(travel / 0.021) % 256 * chassis.get("counts_pulses", True)
        report = Chassis(now, reading, reading, pulses, pulses, pulses, math.atan(2.8 * curvature), gear, **chassis)
        reports = [replace(report, braked=speed == 0)] * (tick % 2 == 0)
        motions += fusion.step(now, {topics.IMU: [Imu(now, rates, forces)], topics.CHASSIS: reports})[topics.MOTION]
    return motions


def trip(speed, seconds):
    """Rest, then reach `speed` in half a second, hold it, and stop: `speed * seconds` metres in all."""
    return np.interp(np.arange(0, seconds + 5, 0.01), [3, 3.5, 3 + seconds, 3.5 + seconds], [0, speed, speed, 0])


def test_unsigned_speed_in_reverse_counts_backwards(settings):
    assert fuse(settings, np.full(201, -0.5), REVERSE)[-1].x_m == pytest.approx(-1, abs=0.03)


def test_rolling_backwards_in_drive_counts_backwards(settings):
    last = fuse(settings, trip(-0.5, 2), DRIVE)[-1]
    assert last.x_m == pytest.approx(-1, abs=0.03)
    assert last.standing


def test_a_quarter_circle_with_a_biased_gyro(settings):
    last = fuse(settings, trip(1.0, 2.5 * math.pi), DRIVE, curvature=0.2, gyro_bias=0.01)[-1]
    assert (last.x_m, last.y_m) == pytest.approx((5, 5), abs=0.03)
    assert last.yaw_rad == pytest.approx(math.pi / 2, abs=0.003)


@pytest.mark.parametrize("seed", range(5))
def test_the_imu_may_be_mounted_any_way_up(settings, seed):
    mount = Rotation.random(rng=seed)
    settings = settings.model_copy(update={"imu": ImuSettings(rpy_rad=mount.as_euler("xyz").tolist())})
    last = fuse(settings, trip(-1.0, 2.5 * math.pi), REVERSE, 0.2, 0.01, mount=mount.as_matrix())[-1]
    assert (*last.pose, last.fault) == pytest.approx((-5, 5, -math.pi / 2, ""), abs=0.03)


def test_an_imu_that_is_not_mounted_as_described_is_a_fault(settings):
    assert "imu.rpy_rad" in fuse(settings, np.zeros(100), DRIVE, mount=np.diag([1, -1, -1]))[-1].fault


@pytest.mark.parametrize(("gain", "fault"), [(1, False), (0.85, False), (-1, True), (0, True), (57.3, True)])
def test_a_gyro_that_disagrees_with_the_steering_stays_a_fault_after_the_stop(settings, gain, fault):
    assert ("gyro disagrees" in fuse(settings, trip(0.5, 3), DRIVE, 0.2, gyro_gain=gain)[-1].fault) == fault


def test_the_gyros_bias_is_learnt_on_the_move(settings):
    speeds = 14 + 5 * np.sin(np.arange(3000) / 400)
    motions = fuse(settings, speeds, DRIVE, curvature=0.0005, gyro_bias=0.07, counts_pulses=False)
    assert motions[-1].yaw_rad - motions[2000].yaw_rad == pytest.approx(speeds[2000:].sum() * 0.01 * 0.0005, abs=0.003)


def test_without_pulses_the_speeds_carry_the_odometry_and_only_the_brake_shows_a_standstill(settings):
    last = fuse(settings, trip(0.6, 10), DRIVE, counts_pulses=False)[-1]
    assert (last.x_m, last.standing) == pytest.approx((6, True), abs=0.02)
    assert not any(each.standing for each in fuse(settings, trip(0.05, 20), DRIVE, counts_pulses=False)[400:2300])


def test_signed_wheel_speeds_overrule_the_gear(settings):
    assert fuse(settings, np.full(201, -0.5), DRIVE, direction=-1)[-1].x_m == pytest.approx(-1, abs=0.03)


def test_a_gap_in_the_reports_breaks_the_odometry_unless_the_car_is_secured(settings):
    for secured in (False, True):
        fusion, motions = MotionFusion(settings), []
        for now in range(0, 4000 * MILLISECOND, 10 * MILLISECOND):
            after = now > 3000 * MILLISECOND
            reports = [Chassis(now, rear_left_pulses=99 * after, secured=secured)] * (after or now < 2000 * MILLISECOND)
            motions += fusion.step(now, {topics.IMU: [Imu(now, (0, 0, 0), (0, 0, 9.81))], topics.CHASSIS: reports})[
                topics.MOTION
            ]
        assert (motions[-1].origin_ns == motions[0].origin_ns, motions[-1].x_m) == (secured, 0)


def test_a_creep_below_the_wheel_speeds_is_neither_rest_nor_gyro_bias(settings):
    motions = fuse(settings, trip(0.05, 20), DRIVE, curvature=0.25)
    assert not any(motion.standing for motion in motions[400:2300])
    assert motions[-1].yaw_rad == pytest.approx(0.25, abs=0.25 * 0.03)  # the turn before the first pulse is lost


@pytest.mark.parametrize("pulses", [True, False])
def test_a_shaking_car_is_still_seen_to_rest(settings, pulses):
    motions = fuse(settings, np.zeros(1000), DRIVE, shake=0.4, counts_pulses=pulses)
    assert motions[-1].gyro_settled
    assert all(each.standing for each in motions[500:])


@pytest.mark.parametrize("pulses", [True, False])
def test_a_slope_is_read_as_pitch_and_not_as_motion(settings, pulses):
    last = fuse(settings, np.zeros(500), DRIVE, pitch=0.14, counts_pulses=pulses)[-1]
    assert (last.pitch_rad, last.x_m) == pytest.approx((0.14, 0), abs=0.005 if pulses else 0.01)
    assert last.standing
    assert last.gyro_settled


def test_the_estimate_ages_when_the_imu_gives_nothing_usable(settings):
    fusion = MotionFusion(settings)
    fusion.step(0, {topics.IMU: [Imu(0, (0, 0, 0), (0, 0, 9.81))], topics.CHASSIS: []})
    out = fusion.step(500, {topics.IMU: [Imu(500, (0, 0, math.nan), (0, 0, 9.81))], topics.CHASSIS: [Chassis(500)]})
    assert (out[topics.MOTION][0].stamp_ns, out[topics.MOTION][0].yaw_rad) == (0, 0)


def test_an_imu_on_another_clock_is_not_believed(settings):
    ahead = Imu(37_000 * MILLISECOND, (0, 0, 0), (0, 0, 9.81))
    assert not MotionFusion(settings).step(0, {topics.IMU: [ahead], topics.CHASSIS: [Chassis(0)]})


@pytest.mark.parametrize(("pulse_m", "fault"), [(0.021, False), (0.0212, False), (0.022, True), (0.02, True)])
def test_a_wrong_pulse_length_is_a_fault(settings, pulse_m, fault):
    wrong = settings.model_copy(update={"chassis": settings.chassis.model_copy(update={"pulse_m": pulse_m})})
    assert ("pulse_m" in fuse(wrong, trip(1.0, 8), DRIVE)[-1].fault) == fault


def judged(checks, gyro_radps, speed_mps, steer_rad):
    checks.steered(speed_mps, steer_rad, 0.02)
    checks.turned(gyro_radps, speed_mps, 0.02)
    return bool(checks.fault)


def test_only_contrary_evidence_clears_the_gyro_and_only_parking_speeds_blame_it(settings):
    checks = Plausibility(settings)

    def drive(gyro_radps, speed_mps, steer_rad):
        return [judged(checks, gyro_radps, speed_mps, steer_rad) for _ in range(50)][-1]

    assert [drive(0.1, 20, 0.1), drive(-0.1, 1, 0.27), drive(0, 1, 0), drive(0.1, 1, 0.27)] == [
        False,
        True,
        True,
        False,
    ]


def test_a_long_good_drive_does_not_hide_a_later_error_of_scale(settings):
    checks = Plausibility(settings)
    for counted_m in [0.1] * 10_000 + [0.11] * 100:
        checks.rolled(counted_m, 1.0, 0.1)
    assert "pulse_m" in checks.fault


@pytest.mark.parametrize(("speed_mps", "most_m"), [(0.0, 0.0), (1.0, 0.04)])
def test_scan_matching_cannot_drag_the_pose_by_more_than_a_share_of_the_drive(settings, mail, speed_mps, most_m):
    ends = []
    for correction in (Correction(0, 0.0, 0.0), Correction(0, 5.0, 0.0), Correction(0, math.nan, 0.0)):
        fusion = MotionFusion(settings)
        for now_ns in range(10**9, 3 * 10**9, 20 * 10**6):
            chassis = Chassis(
                now_ns, speed_mps, speed_mps, gear=1, direction=1, counts_pulses=False, braked=not speed_mps
            )
            readings = {topics.IMU: [Imu(now_ns, (0, 0, 0), (0, 0, 9.81))], topics.CHASSIS: [chassis]}
            (motion,) = fusion.step(now_ns, mail({**readings, topics.CORRECTION: [correction]}))[topics.MOTION]
        ends.append(motion.x_m)
    assert (ends[1] - ends[0], ends[2]) == (pytest.approx(most_m, abs=0.003), ends[0])


def test_a_body_that_rocks_on_its_tyres_is_no_fault_of_the_gyro(settings):
    checks = Plausibility(settings)
    for time_s in np.arange(0, 3, 0.02):
        assert not judged(checks, 0.04 * math.sin(math.tau * 3 * time_s), -1.0, 0.0)


def lock_to_lock(lag_m, speed_mps):
    """Three moves of 3 m, with the wheel turned at rest before each. The gyro and the steering, each 20 ms."""
    tyre_rad = 0.0
    for steer_rad in (-0.6, 0.6, -0.6):
        angles = steer_rad + (tyre_rad - steer_rad) * np.exp(-np.arange(1e-3, 3, 0.02 * speed_mps) / lag_m)
        yield [(speed_mps * math.tan(each) / 2.8, speed_mps, steer_rad) for each in angles]
        tyre_rad = angles[-1]


@pytest.mark.parametrize("speed_mps", [0.3, 1.0])
@pytest.mark.parametrize(("lag_m", "told_m"), [(1e-6, 0), (0.15, 0), (0.3, 0), (0.45, 0), (0.4, 0.4)])
def test_tyres_that_trail_the_steering_are_no_fault_of_the_gyro(settings, lag_m, told_m, speed_mps):
    checks = Plausibility(settings.model_copy(update={"chassis": ChassisSettings(tyre_lag_m=told_m)}))
    assert not any(judged(checks, *each) for move in lock_to_lock(lag_m, speed_mps) for each in move)


@pytest.mark.parametrize("speed_mps", [0.3, 1.0])
@pytest.mark.parametrize(("good_moves", "gain"), [(0, -1), (1, -1), (1, 0), (2, -1)])
def test_a_bad_gyro_does_not_pass_for_trailing_tyres(settings, good_moves, gain, speed_mps):
    checks, moves = Plausibility(settings), list(lock_to_lock(1e-6, speed_mps))
    assert not any(judged(checks, *each) for move in moves[:good_moves] for each in move)
    assert any(judged(checks, gain * gyro, *rest) for gyro, *rest in moves[good_moves][:25])


def test_a_mirrored_gyro_is_blamed_although_the_tyres_trail(settings):
    checks = Plausibility(settings.model_copy(update={"chassis": ChassisSettings(tyre_lag_m=0.4)}))
    assert any(judged(checks, -gyro, *rest) for gyro, *rest in next(lock_to_lock(0.4, 0.5)))
