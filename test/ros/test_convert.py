import math

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import deserialize_message, serialize_message
from visualization_msgs.msg import Marker

from copark_ros.core import messages as m
from copark_ros.core import topics
from copark_ros.ros import rviz
from copark_ros.ros.convert import CONVERSIONS
from copark_ros.stack.view import View

STAMP = 1_800_000_000_123_456_789


@pytest.mark.parametrize(
    "value",
    [
        m.Chassis(STAMP, 0.1, 0.2, 3, 4, 5, -1 / 3, -1, -1, False, dead_man=True, fault="bad"),
        m.Motion(STAMP, math.pi, 1e-17, gear=2, standing=True),
        m.Status(STAMP, m.State.NOT_READY, "a reason, with ü", 3, True, 1.5, 2.5, -0.1),
        m.Cache(STAMP, {"b": 0.1, "a": 1 / 7}),
        m.Insight(STAMP, 0.3, 5.0, True),
        m.Drive(STAMP, 0.25, -0.5),
        m.Views((STAMP, STAMP - 1, STAMP + 7, 0), np.arange(96, dtype=np.uint8).reshape(2, 16, 3)),
        m.Cloud(STAMP, np.array([[1, 2, 0, np.inf]], np.float32)),
        m.Cloud(STAMP, np.empty((0, 4), np.float32)),
        m.Outline(STAMP, np.arange(12).reshape(2, 6) / 7),
        m.Grid(STAMP, (-15.1, 0.3), np.array([[0, 100, -1], [-1, 0, 0]], np.int8)),
        m.Errand(STAMP, (1 / 3, 0.0, 1e-17), (1.0, 2.0, 3.0), (0.1, -1.0), ((1.0, 2.0),), True),
        m.Route(STAMP, (1 / 3, 0.0, 0.0), ((0.25, -2.5),), "it's why"),
    ],
)
def test_values_cross_the_wire_exactly(value):
    kind, to_ros, from_ros = CONVERSIONS[type(value)]
    np.testing.assert_equal(vars(from_ros(deserialize_message(serialize_message(to_ros(value)), kind))), vars(value))


def test_a_goal_takes_its_heading_from_the_quaternion_and_never_guesses():
    message = PoseStamped()
    message.pose.orientation.z = message.pose.orientation.w = 0.5**0.5
    assert CONVERSIONS[m.Click].from_ros(message).pose[2] == pytest.approx(math.pi / 2)
    message.pose.orientation.z = message.pose.orientation.w = 0.0
    assert math.isnan(CONVERSIONS[m.Click].from_ros(message).pose[2])


def test_rviz_gets_the_car_the_free_space_the_target_and_the_status(settings, mail):
    status = m.Status(0, m.State.STOPPED, "why", has_goal=True, goal_x_m=10)
    inputs = mail({topics.STATUS: [status], topics.COLUMNS: [m.Cloud(0, np.ones((512, 4), np.float32))]})
    (drawing,) = View(settings).step(0, inputs)[topics.MARKERS]
    markers = {marker.ns: marker for marker in rviz.markers(drawing).markers}
    assert (markers["status"].type, markers["status"].text) == (Marker.TEXT_VIEW_FACING, "stopped: why")
    assert max(point.x for point in markers["target"].points) == pytest.approx(13.75)
    assert [markers[name].header.frame_id for name in ("car", "target", "free space left")] == [
        "base_link",
        "odom",
        "base_link",
    ]


def test_in_shadow_mode_rviz_shows_where_the_car_would_go(settings, mail):
    status, command = m.Status(0, m.State.READY, "arm to park", has_goal=True), m.Drive(0, math.atan(0.7), -1.0)
    out = View(settings).step(0, mail({topics.STATUS: [status], topics.COMMAND: [command]}))
    shapes = {shape.name: shape for shape in out[topics.MARKERS][0].shapes}
    assert shapes["status"].text == "shadow mode, ready: arm to park"
    assert np.hypot(*(shapes["command"].points - (0, 4)).T) == pytest.approx(math.hypot(0.95, 4))
    assert shapes["command"].points[-1, 0] < -3


def test_diagnostics_give_the_reason_and_notice_a_dead_supervisor(settings, mail):
    (stopped,) = rviz.state_diagnostics(m.Status(0, m.State.STOPPED, "why")).status
    (health,) = View(settings).step(0, mail())[topics.VIEW_HEALTH]
    (silent,) = rviz.supervisor_diagnostics(health).status
    assert [(each.level, each.message) for each in (stopped, silent)] == [
        (stopped.ERROR, "stopped: why"),
        (stopped.ERROR, "the supervisor node is silent"),
    ]
