"""Odometry on a real drive: the error at the end of every 10 s window, as a share of the distance travelled.

    python benchmarks/real_drive.py SEGMENT

SEGMENT is a folder of comma.ai's comma2k19 data set (Schafer et al., 2018), recorded in a Toyota RAV4. Fusion gets the
uncalibrated gyro and no standstill. Each window starts from the reference position and course.

It then calibrates on the first half, with the reference's speed and yaw rate, and gives the errors on the second.
"""

import sys
from pathlib import Path

import numpy as np
from transforms3d.quaternions import quat2mat

from copark_ros.calibration.findings import calibrate
from copark_ros.calibration.log import Gatherer
from copark_ros.core import topics
from copark_ros.core.geometry import relative
from copark_ros.core.messages import SECOND, Chassis, Imu
from copark_ros.core.settings import ChassisSettings, ImuSettings, Settings
from copark_ros.core.vehicle import DRIVE, Vehicle, surround_rig
from copark_ros.sensing.fusion import MotionFusion

WARM_UP_S, WINDOW_S = 20, 10
RAV4 = Vehicle(wheelbase_m=2.66, front_overhang_m=0.93, rear_overhang_m=1.01, width_m=1.85, max_steer_rad=0.6)
CHASSIS = ChassisSettings(steering_wheel_lock_deg=15 * np.degrees(RAV4.max_steer_rad))
# The device's axes are forward, right and down, and it looks 3.8 degrees down.
MOUNTING = ImuSettings(position_m=(1.6, 0.0, 1.3), rpy_rad=(np.pi, np.radians(3.8), 0.0))
SETTINGS = Settings(vehicle=RAV4, cameras=surround_rig(RAV4), imu=MOUNTING, chassis=CHASSIS)


def fused(log: Path, settings: Settings, witness=lambda *_: None) -> np.ndarray:
    """Rows of time, x, y, yaw, speed, yaw rate and steering."""

    def series(name: str) -> tuple[np.ndarray, np.ndarray]:
        return (np.load(log / name / "t") * SECOND).astype(np.int64), np.load(log / name / "value")

    (imu_ns, gyro), (_, accel) = series("IMU/gyro_uncalibrated"), series("IMU/accelerometer")
    (wheel_ns, wheels), steering = series("CAN/wheel_speed"), series("CAN/steering_angle")
    chassis = settings.chassis
    steer_rad = np.interp(wheel_ns, *steering) - chassis.steering_wheel_centre_deg
    steer_rad *= settings.vehicle.max_steer_rad / chassis.steering_wheel_lock_deg
    wheels = wheels * chassis.wheel_scale
    readings = [(topics.IMU, Imu(int(t), tuple(g), tuple(a))) for t, g, a in zip(imu_ns, gyro, accel, strict=True)]
    readings += [
        (topics.CHASSIS, Chassis(int(t), *speeds[2:], steer_rad=angle, gear=DRIVE, counts_pulses=False))
        for t, speeds, angle in zip(wheel_ns, wheels, steer_rad, strict=True)
    ]
    fusion, rows = MotionFusion(settings), []
    for topic, reading in sorted(readings, key=lambda each: each[1].stamp_ns):
        inputs = {topics.IMU: [], topics.CHASSIS: [], topic: [reading]}
        out = fusion.step(reading.stamp_ns, inputs)
        witness("motion_fusion", reading.stamp_ns, inputs, out)
        for m in out.get(topics.MOTION, ()) if topic == topics.IMU else ():
            rows.append((reading.stamp_ns / SECOND, *m.pose, m.speed_mps, m.yaw_rate_radps, m.steer_rad))
    return np.array(rows)


def reference(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Times, and poses in the plane that touches the earth at the start. The yaw is the body's, aligned with travel."""
    time_s, at, velocity, turns = (
        np.load(folder / f"frame_{name}") for name in ("times", "positions", "velocities", "orientations")
    )
    up = at[0] / np.linalg.norm(at[0])
    east = np.cross((0, 0, 1), up) / np.hypot(*up[:2])
    plane = np.column_stack([east, np.cross(up, east)])
    course, nose = (
        np.unwrap(np.arctan2(*(each @ plane).T[::-1]))
        for each in (velocity, np.array([quat2mat(q)[:, 0] for q in turns]))
    )
    return time_s, np.column_stack([(at - at[0]) @ plane, nose + np.mean(course - nose)])


def calibration(segment: Path, time_s: np.ndarray, truth: np.ndarray) -> None:
    log, gatherer, half_s = segment / "processed_log", Gatherer(SETTINGS), time_s.mean()
    speed_mps = np.linalg.norm(np.load(segment / "global_pose/frame_velocities"), axis=1)
    fused(
        log, SETTINGS, lambda node, now_ns, *mail: gatherer(node, now_ns, *mail) if now_ns < half_s * SECOND else None
    )
    turn_radps = np.gradient(truth[:, 2], time_s)
    for at_s, *moving in zip(time_s[time_s < half_s], speed_mps, turn_radps, strict=False):
        gatherer.note("reference", round(at_s * SECOND), *moving)
    content = SETTINGS.model_dump()
    for key, value in (change for each in calibrate(gatherer.log(), SETTINGS) for change in each.changes.items()):
        print(f"{key}: {np.round(value, 4)}")
        content[key.split(".")[0]][key.split(".")[1]] = value
    late = (time_s > half_s) & (time_s < time_s[-1] - 1)
    for name, settings in (("before", SETTINGS), ("after", Settings.model_validate(content))):
        rows = fused(log, settings)
        speed, turn, steer = (np.interp(time_s, rows[:, 0], column) for column in rows.T[4:])
        errors = speed - speed_mps, turn - turn_radps, speed * np.tan(steer) / RAV4.wheelbase_m - turn_radps
        sizes = (np.sqrt(np.mean(each[late] ** 2)) for each in errors)
        print(name, "RMS: speed {:.4f} m/s, yaw rate {:.5f} rad/s, or {:.5f} by the steering".format(*sizes))


def main(segment: Path) -> None:
    rows, (time_s, truth) = fused(segment / "processed_log", SETTINGS), reference(segment / "global_pose")
    rows[:, 3] = np.unwrap(rows[:, 3])
    estimate = np.column_stack([np.interp(time_s, rows[:, 0], column) for column in rows.T[1:4]])
    travelled = np.cumsum([0, *np.linalg.norm(np.diff(truth[:, :2], axis=0), axis=1)])
    errors = []
    for start in np.flatnonzero(
        (time_s >= time_s[0] + WARM_UP_S) & (time_s <= min(rows[-1, 0], time_s[-1]) - WINDOW_S)
    ):
        end = np.searchsorted(time_s, time_s[start] + WINDOW_S)
        error = np.subtract(relative(estimate[start], estimate[end]), relative(truth[start], truth[end]))
        errors.append(np.hypot(*error[:2]) / (travelled[end] - travelled[start]))
    print(f"{len(errors)} windows: median error {np.median(errors):.2%}, worst {max(errors):.2%}")
    calibration(segment, time_s, truth)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
