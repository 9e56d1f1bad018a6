import array

import numpy as np
import pytest
from sensor_msgs.msg import PointCloud2, PointField

from copark_ros.core.files import InputError
from copark_ros.ros.point_clouds import sweep_points

STAMP_NS = 1_800_000_000 * 10**9
KINDS = {"f4": PointField.FLOAT32, "f8": PointField.FLOAT64, "u4": PointField.UINT32}
PLACES, TIMES_S = [(1, 2, 3), (np.nan, 0, 0), (0, 0, 0), (4, 5, -1)], np.array([0.0, 0.02, 0.05, 0.09])


def cloud(name="time", kind="f4", times=TIMES_S, order="<", height=1, padding=0):
    layout = {"names": ["x", "y", "z", name], "offsets": [0, 4, 8, 18], "itemsize": 32}
    rows = np.zeros(4, np.dtype({**layout, "formats": [order + each for each in ("f4", "f4", "f4", kind)]}))
    (rows["x"], rows["y"], rows["z"]), rows[name] = np.transpose(PLACES), times
    fields = [
        PointField(name=each, offset=offset, datatype=KINDS[kind if each == name else "f4"], count=1)
        for each, offset in zip(layout["names"], layout["offsets"], strict=True)
    ]
    data = b"".join(row.tobytes() + bytes(padding) for row in rows.reshape(height, -1))
    message = PointCloud2(height=height, width=4 // height, fields=fields, point_step=32, is_bigendian=order == ">")
    message.row_step, message.data = len(data) // height, array.array("B", data)
    return message


@pytest.mark.parametrize(
    "message",
    [
        cloud(),
        cloud("t", "u4", TIMES_S * 1e9, height=2, padding=8),
        cloud("timestamp", "f8", STAMP_NS / 1e9 + TIMES_S, order=">"),
        cloud("timestamp", "f8", STAMP_NS + TIMES_S * 1e9),
    ],
)
def test_each_way_of_timing_points_gives_the_same_sweep(message):
    assert sweep_points(message, STAMP_NS) == pytest.approx(np.array([(1, 2, 3, 0), (4, 5, -1, 0.09)]), abs=1e-6)


def test_points_without_times_count_as_taken_at_the_stamp():
    assert not sweep_points(cloud("intensity"), STAMP_NS)[:, 3].any()
    assert sweep_points(PointCloud2(height=1, fields=cloud().fields, point_step=32), STAMP_NS).shape == (0, 4)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"width": 5}, "do not fit"),
        ({"point_step": 8}, "do not fit"),
        ({"fields": []}, "x, y and z"),
        ({"width": 10**6}, "at most"),
    ],
)
def test_a_broken_cloud_is_refused(change, complaint):
    message = cloud()
    for key, value in change.items():
        setattr(message, key, value)
    with pytest.raises(InputError, match=complaint):
        sweep_points(message, STAMP_NS)


def test_times_from_another_clock_are_refused():
    with pytest.raises(InputError, match="use one clock"):
        sweep_points(cloud("timestamp", "f8", STAMP_NS / 1e9 - 37 + TIMES_S), STAMP_NS)
