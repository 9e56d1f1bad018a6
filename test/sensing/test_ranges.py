import math

import numpy as np
import pytest

from copark_ros.core.messages import SECOND, Echoes, Motion
from copark_ros.core.settings import RangeSensor
from copark_ros.sensing.ranges import RangeSensors

NOTHING = np.empty((0, 2))
REAR = RangeSensor(topic="/rear", position_m=(-0.95, 0), yaw_rad=math.pi)
SCAN = RangeSensor(topic="/scan", kind="scan", position_m=(3.7, 0), yaw_rad=0)


@pytest.fixture
def sensors(settings):
    return RangeSensors(settings.model_copy(update={"range_sensors": (REAR, SCAN)}))


def ping(sensors, distance_m, seen=NOTHING, pose=(0, 0, 0)):
    sensors.hear([Echoes(0, 0, np.array([distance_m]), 2.5, beam_rad=1.0)], Motion(0, *pose), np.array(seen))
    return sensors.points(pose)


def test_an_echo_that_the_cameras_cannot_explain_fills_its_arc(sensors):
    points = ping(sensors, 1.0, seen=[(-3, 0)])
    assert np.hypot(*(points - (-0.95, 0)).T) == pytest.approx(1)
    assert (points[:, 1].min(), points[:, 1].max()) == pytest.approx((-math.sin(0.5), math.sin(0.5)))


def test_an_echo_that_they_explain_takes_their_bearing_and_keeps_its_own_distance(sensors):
    seen = [(-0.95 - 1.1 * math.cos(0.4), 1.1 * math.sin(0.4))]
    assert ping(sensors, 1.0, seen) == pytest.approx(np.array([[-0.95 - math.cos(0.4), math.sin(0.4)]]))


def test_an_arc_whose_echo_is_lost_is_remembered_until_a_beam_passes_through_it(sensors):
    ping(sensors, 1.0)
    assert len(ping(sensors, math.inf, pose=(-0.7, 0, 0))) > 4
    assert not len(ping(sensors, math.inf))


def test_a_scan_is_placed_where_the_car_was_and_without_the_cars_own_body(sensors):
    scan = Echoes(0, 1, np.array([2.0, np.inf, 1.0, np.nan]), 20.0, 0.0, math.pi / 2)
    sensors.hear([scan], Motion(SECOND // 10, speed_mps=1.0), NOTHING)
    assert sensors.points((0, 0, 0)) == pytest.approx(np.array([[5.6, 0]]))


def test_a_silent_or_failing_sensor_is_named(sensors):
    sensors.hear([Echoes(0, 1, np.array([np.inf]), 20.0)], Motion(0), NOTHING)
    ping(sensors, math.nan)
    assert "/rear" in sensors.fault(0)
    ping(sensors, math.inf)
    assert (sensors.fault(0), "/rear" in sensors.fault(SECOND)) == ("", True)


@pytest.mark.parametrize(
    ("echoes_m", "seen_m", "fused_m"),
    [
        ([1.7 - 0.1 * n for n in range(8)], 1.2, 0.7 * 1.0 + 0.3 * 1.2),
        ([1.1, 1.0] * 4, 1.2, 0.2 * 1.0 + 0.8 * 1.2),
        ([1.0] * 8, 0.5, 0.5),  # a kerb below the beam
        ([1.0] * 8, 5.0, 1.0),
        ([0.0] * 8, 0.12, 0.0),
        ([math.inf] * 8, 1.2, 1.2),
    ],
)
def test_an_echo_outweighs_vision_only_while_it_is_steady(sensors, echoes_m, seen_m, fused_m):
    for echo_m in echoes_m:
        ping(sensors, echo_m, seen=[(-0.95 - min(echo_m, 9), 0)])
    assert sensors.fused_m(seen_m, -1, (0, 0, 0)) == pytest.approx(fused_m, abs=1e-3)
    assert sensors.fused_m(3.0, 1, (0, 0, 0)) == 3.0
