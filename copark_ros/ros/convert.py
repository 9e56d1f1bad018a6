"""Between the stack's plain values and standard ROS messages."""

import array
import ast
import math
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from typing import Any, NamedTuple, get_origin

import numpy as np
from ackermann_msgs.msg import AckermannDrive, AckermannDriveStamped
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from transforms3d.euler import euler2quat, quat2euler

from copark_ros.core import messages as m
from copark_ros.core.places import Place
from copark_ros.ros.point_clouds import table


class Conversion(NamedTuple):
    message: type
    to_ros: Callable[[Any], Any]
    from_ros: Callable[[Any], Any]


def time_of(stamp_ns: int) -> Time:
    return Time(sec=stamp_ns // m.SECOND, nanosec=stamp_ns % m.SECOND)


def header(stamp_ns: int, frame: str = "base_link") -> Header:
    return Header(stamp=time_of(stamp_ns), frame_id=frame)


def stamp_of(message: Any) -> int:
    return message.header.stamp.sec * m.SECOND + message.header.stamp.nanosec


def pose_of(x: float, y: float, yaw: float) -> Pose:
    w, _, _, z = euler2quat(0, 0, yaw).tolist()
    return Pose(position=Point(x=float(x), y=float(y)), orientation=Quaternion(w=w, z=z))


def _click_to_ros(click: m.Click) -> PoseStamped:
    return PoseStamped(header=header(click.stamp_ns, click.frame), pose=pose_of(*click.pose))


def _click_from_ros(message: PoseStamped) -> m.Click:
    at, turn = message.pose.position, message.pose.orientation
    parts = turn.w, turn.x, turn.y, turn.z
    # A quaternion of zeros is an unset one. Guessing a heading would park the car the wrong way.
    yaw = quat2euler(parts)[2] if math.hypot(*parts) > 0.1 else math.nan
    return m.Click(stamp_of(message), message.header.frame_id, (at.x, at.y, yaw))


def image_to_ros(image: m.Image) -> Image:
    height, width, _ = image.pixels.shape
    message = Image(header=header(image.stamp_ns), height=height, width=width, encoding="rgb8", step=3 * width)
    message.data = array.array("B", image.pixels.tobytes())
    return message


def _views_to_ros(views: m.Views) -> Image:
    """The four stamps travel in an extra last row, as a camera sensor's embedded data does."""
    row = np.array(views.stamps_ns, "<i8").tobytes().ljust(views.pixels[0].size, b"\0")
    pixels = np.concatenate([views.pixels, np.frombuffer(row, np.uint8).reshape(1, -1, 3)])
    return image_to_ros(m.Image(views.stamp_ns, pixels))


def _views_from_ros(message: Image) -> m.Views:
    pixels = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)
    return m.Views(tuple(np.frombuffer(pixels[-1].tobytes(), "<i8", 4).tolist()), pixels[:-1])


def _drive_to_ros(drive: m.Drive) -> AckermannDriveStamped:
    command = AckermannDrive(steering_angle=drive.steer_rad, speed=drive.speed_mps)
    return AckermannDriveStamped(header=header(drive.stamp_ns), drive=command)


def _drive_from_ros(message: AckermannDriveStamped) -> m.Drive:
    return m.Drive(stamp_of(message), message.drive.steering_angle, message.drive.speed)


def _cloud_to_ros(cloud: m.Cloud) -> PointCloud2:
    return table(header(cloud.stamp_ns), ("x", "y", "z", "error_m"), cloud.points.astype("<f4"))


def _cloud_from_ros(message: PointCloud2) -> m.Cloud:
    return m.Cloud(stamp_of(message), np.frombuffer(message.data, "<f4").reshape(-1, 4))


def _outline_to_ros(outline: m.Outline) -> PointCloud2:
    return table(header(outline.stamp_ns, "odom"), ("x", "y", "to_x", "to_y", "thickness_m", "error_m"), outline.edges)


def _outline_from_ros(message: PointCloud2) -> m.Outline:
    return m.Outline(stamp_of(message), np.frombuffer(message.data, "<f8").reshape(-1, 6))


def _slots_to_ros(slots: m.Slots) -> PointCloud2:
    return table(header(slots.stamp_ns, "odom"), ("x", "y", *Place._fields[2:]), slots.rows)


def _slots_from_ros(message: PointCloud2) -> m.Slots:
    return m.Slots(stamp_of(message), np.frombuffer(message.data, "<f8").reshape(-1, len(Place._fields)))


def _grid_to_ros(grid: m.Grid) -> OccupancyGrid:
    message = OccupancyGrid(header=header(grid.stamp_ns, "odom"))
    message.info.height, message.info.width = grid.cells.shape
    message.info.resolution, message.info.origin = m.CELL_M, pose_of(*grid.corner_m, 0.0)
    message.data = array.array("b", grid.cells.tobytes())
    return message


def _grid_from_ros(message: OccupancyGrid) -> m.Grid:
    corner, cells = message.info.origin.position, np.frombuffer(message.data, np.int8)
    return m.Grid(stamp_of(message), (corner.x, corner.y), cells.reshape(message.info.height, -1))


# Values that no standard type fits travel as names and values in a DiagnosticArray. Floats as text are exact.


def _named_to_ros(value: Any) -> DiagnosticArray:
    named = value.values if isinstance(value, m.Cache) else vars(value)
    pairs = [KeyValue(key=key, value=str(each)) for key, each in named.items() if key != "stamp_ns"]
    return DiagnosticArray(
        header=header(value.stamp_ns), status=[DiagnosticStatus(name=type(value).__name__, values=pairs)]
    )


def _named_from_ros(kind: Any, message: DiagnosticArray) -> Any:
    texts = {pair.key: pair.value for pair in message.status[0].values}
    if kind is m.Cache:
        return m.Cache(stamp_of(message), {key: float(text) for key, text in texts.items()})
    # A field that an older recording lacks takes its default.
    parsers = _parsers(kind)
    return kind(stamp_of(message), **{name: parsers[name](text) for name, text in texts.items() if name in parsers})


@cache
def _parsers(kind: Any) -> dict[str, Any]:
    special: Any = {bool: "True".__eq__, tuple: ast.literal_eval}
    return {each.name: special.get(get_origin(each.type) or each.type, each.type) for each in fields(kind)}


NAMED = m.Chassis, m.Motion, m.Status, m.Health, m.Cache, m.Insight, m.Correction, m.Errand, m.Route, m.Weights
CONVERSIONS: dict[type, Conversion] = {
    m.Click: Conversion(PoseStamped, _click_to_ros, _click_from_ros),
    m.Views: Conversion(Image, _views_to_ros, _views_from_ros),
    m.Drive: Conversion(AckermannDriveStamped, _drive_to_ros, _drive_from_ros),
    m.Cloud: Conversion(PointCloud2, _cloud_to_ros, _cloud_from_ros),
    m.Outline: Conversion(PointCloud2, _outline_to_ros, _outline_from_ros),
    m.Slots: Conversion(PointCloud2, _slots_to_ros, _slots_from_ros),
    m.Grid: Conversion(OccupancyGrid, _grid_to_ros, _grid_from_ros),
    **{kind: Conversion(DiagnosticArray, _named_to_ros, partial(_named_from_ros, kind)) for kind in NAMED},
}
