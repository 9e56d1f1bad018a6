"""Between the messages of a car's own drivers and the stack's values."""

import array
import math
from functools import partial

import numpy as np
from geometry_msgs.msg import Vector3
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, Joy, LaserScan, PointCloud2, Range
from std_msgs.msg import Bool

from copark_ros.core import messages as m
from copark_ros.core.calibration_files import lens_from_matrix
from copark_ros.core.files import InputError
from copark_ros.ros.convert import Conversion, header, image_to_ros, stamp_of
from copark_ros.ros.images import decompressed_pixels, raw_pixels
from copark_ros.ros.point_clouds import LONGEST_SWEEP_S, sweep_points, table

MAX_BEAMS = 20_000


def _image_to_jpeg(image: m.Image) -> CompressedImage:
    import cv2

    data = array.array("B", cv2.imencode(".jpg", image.pixels[..., ::-1])[1].tobytes())
    return CompressedImage(header=header(image.stamp_ns), format="jpeg", data=data)


def _optics_to_ros(optics: m.Optics) -> CameraInfo:
    lens = optics.lens
    message = CameraInfo(header=header(optics.stamp_ns), width=lens.width, height=lens.height, d=lens.distortion)
    message.distortion_model, message.k = lens.model, [lens.fx, 0.0, lens.cx, 0.0, lens.fy, lens.cy, 0.0, 0.0, 1.0]
    return message


def _optics_from_ros(message: CameraInfo) -> m.Optics:
    size, crop = (message.width, message.height), message.roi
    if crop.width and (crop.x_offset, crop.y_offset, crop.width, crop.height) != (0, 0, *size):
        raise InputError("the camera crops its picture; switch its region of interest off")
    lens = lens_from_matrix(message.distortion_model, size, list(map(float, message.k)), list(message.d), "CameraInfo")
    return m.Optics(stamp_of(message), lens)


def _imu_to_ros(imu: m.Imu) -> Imu:
    gyro, accel = (Vector3(x=x, y=y, z=z) for x, y, z in (imu.gyro_radps, imu.accel_mps2))
    message = Imu(header=header(imu.stamp_ns), angular_velocity=gyro, linear_acceleration=accel)
    message.orientation_covariance[0] = -1
    return message


def _imu_from_ros(message: Imu) -> m.Imu:
    if -1 in (message.angular_velocity_covariance[0], message.linear_acceleration_covariance[0]):
        raise InputError("the IMU marks its turn rate or its acceleration as absent; both are needed")
    gyro, accel = message.angular_velocity, message.linear_acceleration
    return m.Imu(stamp_of(message), (gyro.x, gyro.y, gyro.z), (accel.x, accel.y, accel.z))


def _buttons_to_ros(buttons: m.Buttons) -> Joy:
    return Joy(
        header=header(buttons.stamp_ns), buttons=[int(n in buttons.down) for n in range(max((0, *buttons.down)) + 1)]
    )


def _buttons_from_ros(message: Joy) -> m.Buttons:
    return m.Buttons(stamp_of(message), tuple(n for n, down in enumerate(message.buttons) if down))


def _echo_to_ros(echoes: m.Echoes) -> Range:
    distance_m = float(echoes.distances_m[0]) or -math.inf
    return Range(
        header=header(echoes.stamp_ns), field_of_view=echoes.beam_rad, max_range=echoes.reach_m, range=distance_m
    )


def _echo_from_ros(sensor: int, message: Range) -> m.Echoes:
    """Many drivers give the limits themselves where the standard has infinities."""
    if not (0 <= message.field_of_view <= math.pi and message.min_range < message.max_range):
        raise InputError("field_of_view, min_range or max_range is not set; correct the sensor's driver")
    distance_m = math.inf if message.range >= message.max_range else message.range
    distance_m = 0.0 if distance_m < max(0.0, message.min_range) else distance_m
    distances = np.array([distance_m], np.float32)
    return m.Echoes(stamp_of(message), sensor, distances, message.max_range, beam_rad=message.field_of_view)


def _scan_to_ros(echoes: m.Echoes) -> LaserScan:
    message = LaserScan(header=header(echoes.stamp_ns), angle_min=echoes.first_rad, angle_increment=echoes.step_rad)
    message.range_max, message.ranges = echoes.reach_m, echoes.distances_m.tolist()
    message.time_increment = echoes.step_s
    return message


def _scan_from_ros(sensor: int, message: LaserScan) -> m.Echoes:
    """Scanners give 0, or anything below their minimum, for a beam that did not come back."""
    if len(message.ranges) > MAX_BEAMS or not math.isfinite(message.angle_min + message.angle_increment):
        raise InputError(f"a scan needs finite angles and at most {MAX_BEAMS} beams")
    if not abs(message.time_increment) * len(message.ranges) < LONGEST_SWEEP_S:
        raise InputError(f"a scan must take less than {LONGEST_SWEEP_S} s; correct its time_increment")
    given = np.array(message.ranges, np.float32)
    distances = np.where((given < message.range_min) | (given <= 0), np.float32(np.nan), given)
    distances[given > message.range_max] = np.inf
    distances[given == -np.inf] = message.range_min
    angles = message.angle_min, message.angle_increment
    return m.Echoes(stamp_of(message), sensor, distances, message.range_max, *angles, step_s=message.time_increment)


RAW_IMAGE = Conversion(Image, image_to_ros, lambda message: m.Image(stamp_of(message), raw_pixels(message)))
COMPRESSED_IMAGE = Conversion(
    CompressedImage, _image_to_jpeg, lambda message: m.Image(stamp_of(message), decompressed_pixels(message))
)
OPTICS = Conversion(CameraInfo, _optics_to_ros, _optics_from_ros)
IMU = Conversion(Imu, _imu_to_ros, _imu_from_ros)
BUTTONS = Conversion(Joy, _buttons_to_ros, _buttons_from_ros)
SWITCH = Conversion(Bool, lambda switch: Bool(data=switch.on), lambda message: m.Switch(message.data))


def sweeps(sensor: int, kind: str) -> Conversion:
    if kind == "scan":
        return echoes(sensor, kind)
    return Conversion(
        PointCloud2,
        lambda scan: table(header(scan.stamp_ns, f"lidar_{sensor}"), ("x", "y", "z", "time"), scan.points),
        lambda message: m.Scan(stamp_of(message), sensor, sweep_points(message, stamp_of(message))),
    )


def echoes(sensor: int, kind: str) -> Conversion:
    if kind == "scan":
        return Conversion(LaserScan, _scan_to_ros, partial(_scan_from_ros, sensor))
    return Conversion(Range, _echo_to_ros, partial(_echo_from_ros, sensor))
