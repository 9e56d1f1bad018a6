"""Reads a LiDAR driver's PointCloud2, and writes the stack's own."""

import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from copark_ros.core.files import InputError
from copark_ros.core.geometry import Array

MAX_POINTS = 500_000
SHORTEST_SWEEP_S, LONGEST_SWEEP_S = 0.001, 0.25
TIME_FIELDS = ("time", "t", "offset_time", "time_stamp", "timestamp")
TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), PointField.INT8))


def table(header: Header, names: tuple[str, ...], rows: Array) -> PointCloud2:
    """A field for each column of float32 or float64 `rows`."""
    size, kind = rows.itemsize, PointField.FLOAT32 if rows.itemsize == 4 else PointField.FLOAT64
    fields = [PointField(name=name, offset=size * n, datatype=kind, count=1) for n, name in enumerate(names)]
    message = PointCloud2(header=header, height=1, width=len(rows), fields=fields, point_step=size * len(names))
    message.row_step, message.data = rows.nbytes, array.array("B", rows.tobytes())
    return message


def _fields(message: PointCloud2) -> Array:
    order = ">" if message.is_bigendian else "<"
    fields = {each.name: each for each in message.fields if each.name in ("x", "y", "z", *TIME_FIELDS)}
    if not {"x", "y", "z"} <= set(fields) or message.width * message.height > MAX_POINTS:
        raise InputError(f"a point cloud needs the fields x, y and z, and at most {MAX_POINTS} points")
    try:
        formats, offsets = zip(*((order + TYPES[each.datatype], each.offset) for each in fields.values()), strict=True)
        layout = np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": message.point_step})
        strides = message.row_step if message.height > 1 else 0, message.point_step
        return np.ndarray((message.height, message.width), layout, memoryview(message.data), strides=strides).ravel()  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError):
        raise InputError("the point cloud's fields and steps do not fit its data; correct its driver") from None


def sweep_points(message: PointCloud2, stamp_ns: int) -> Array:
    """Rows of x, y, z and seconds after the stamp. Drivers count in s or ns, from the stamp or from 1970."""
    fields = _fields(message)
    points = np.zeros((len(fields), 4), np.float32)
    points[:, 0], points[:, 1], points[:, 2] = fields["x"], fields["y"], fields["z"]
    returned = np.isfinite(points).all(axis=1) & points.any(axis=1)  # a beam with no return is NaN, or all zeros
    name = next((each for each in TIME_FIELDS if each in (field.name for field in message.fields)), None)
    if name and returned.any():
        times, readings = fields[name][returned].astype(float), [(0, 1), (stamp_ns / 1e9, 1), (0, 1e9), (stamp_ns, 1e9)]
        fitting = [(zero, unit) for zero, unit in readings if np.abs(times - zero).max() / unit < LONGEST_SWEEP_S]
        fitting = [(zero, unit) for zero, unit in fitting if not 0 < np.ptp(times) / unit < SHORTEST_SWEEP_S]
        if not fitting:
            raise InputError(
                f"the points' {name} is not within {LONGEST_SWEEP_S} s of the stamp, in s or ns; use one clock"
            )
        points[returned, 3] = (times - fitting[0][0]) / fitting[0][1]
    return points[returned]
