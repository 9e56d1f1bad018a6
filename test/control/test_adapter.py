import math
import re

import numpy as np
import pytest

from copark_ros.cli.main import main
from copark_ros.control.adapter import KinematicAdapter
from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, Drive, Motion, Status
from copark_ros.core.settings import AdapterSettings
from copark_ros.vehicle.reverse_maps import SHIPPED_NETWORK, steerable

DEAD_BAND_RAD = 1.5 / 450 * 0.62


def adapted(adapter, mail, steer, speed, others=()):
    out = adapter.step(0, mail({topics.POLICY_COMMAND: [Drive(7, steer, speed)], **dict(others)}))
    (command,) = out[topics.COMMAND]
    assert (command.stamp_ns, command.speed_mps) == pytest.approx((7, speed))
    return command.steer_rad


def test_it_learns_a_weak_steering_in_reverse_for_that_band_alone(settings, mail):
    adapter, turn = KinematicAdapter(settings), -0.5 * math.tan(0.85 * 0.4) / 2.8
    motions = [Motion(20 * n * MILLISECOND, speed_mps=-0.5, steer_rad=0.4, yaw_rate_radps=turn) for n in range(2000)]
    assert adapted(adapter, mail, 0.3, -0.5, {topics.MOTION: motions}) == pytest.approx(0.3 / 0.85, abs=0.006)
    assert adapted(adapter, mail, 0.3, 0.5) == 0.3
    assert adapted(adapter, mail, 0.6, -0.5) == pytest.approx(0.62)
    faster = {topics.MOTION: [Motion(0, speed_mps=-1.2)]}
    assert adapted(adapter, mail, 0.3, -1.2, faster) == pytest.approx(0.3 + DEAD_BAND_RAD, abs=0.002)


def test_steering_is_damped_as_the_car_converges(settings, mail):
    near = {topics.STATUS: [Status(0, has_goal=True)], topics.MOTION: [Motion(0, x_m=0.5, speed_mps=-0.2)]}
    assert adapted(KinematicAdapter(settings), mail, 0.1, -0.2, near) == pytest.approx(0.08 + DEAD_BAND_RAD, abs=5e-4)


def test_a_wild_command_is_not_made_to_look_sane(settings, mail):
    assert adapted(KinematicAdapter(settings), mail, 3.0, -0.5) == 3.0
    assert math.isnan(adapted(KinematicAdapter(settings), mail, math.nan, -0.5))


def with_adapter(settings, **values):
    return settings.model_copy(update={"adapter": AdapterSettings(**values)})


@pytest.mark.parametrize(("share", "commanded"), [(0.075, 0.0375), (0.325, 0.2375), (-0.5, -0.4), (1, 0.9)])
def test_a_map_joins_its_knots_by_lines(settings, mail, share, commanded):
    adapter = KinematicAdapter(with_adapter(settings, knot_gains=(0.5, 0.8, 0.9), gains=(1, 1.1, 1), dead_band_deg=0))
    assert adapted(adapter, mail, share * 0.62, -0.5) == pytest.approx(commanded * 0.62, abs=1e-6)
    faster = {topics.MOTION: [Motion(0, speed_mps=-1.2)]}
    assert adapted(adapter, mail, share * 0.62, -1.2, faster) == pytest.approx(1.1 * commanded * 0.62, abs=1e-6)


def test_the_dead_band_may_widen_towards_the_lock(settings, mail):
    adapter = KinematicAdapter(with_adapter(settings, knot_gains=(1, 1, 1), dead_band_map=[[0, 1], [1, 3]]))
    assert adapted(adapter, mail, -0.31, -0.5) == pytest.approx(-0.31 - 2 * DEAD_BAND_RAD)


def test_with_both_parts_off_it_changes_nothing(settings, mail):
    adapter = KinematicAdapter(with_adapter(settings, enabled=False, damping=False, gains=(0.8, 0.8, 0.8)))
    near = {topics.STATUS: [Status(0, has_goal=True)], topics.MOTION: [Motion(0, x_m=0.5, speed_mps=-0.2)]}
    assert adapted(adapter, mail, 0.1, -0.2, near) == pytest.approx(0.1)


def test_a_description_of_the_play_gives_a_map_that_takes_it_up(settings, mail):
    """In reverse, caster pushes the wheels out by half the play."""
    adapter = KinematicAdapter(with_adapter(settings, backlash_deg=3, dead_band_deg=0))
    for wanted_rad in (0.2, -0.31, 0.6):
        less_rad = math.copysign(math.radians(1.5), wanted_rad)
        assert adapted(adapter, mail, wanted_rad, -0.4) == pytest.approx(wanted_rad - less_rad, abs=0.002)


@pytest.mark.parametrize("values", [{"knot_gains": (1, 1.5, 0.7)}, {"dead_band_map": [[1, 1], [0, 2]]}])
def test_a_map_that_turns_back_is_refused(values):
    with pytest.raises(ValueError, match=next(iter(values))):
        AdapterSettings(**values)


def test_the_network_that_makes_the_maps_trains(tmp_path, capsys):
    assert main(["train", "adapter", "--share", "0.1", "--out", str(tmp_path)]) == 0
    trained, plain = map(float, re.findall(r"by (\d\.\d+)", capsys.readouterr().out))
    assert trained < plain / 5
    assert np.load(tmp_path / "adapter.npz")["weights"].shape == np.load(SHIPPED_NETWORK)["weights"].shape


def test_policies_plan_with_the_lock_that_is_left_in_reverse(settings, mail):
    weak = with_adapter(settings, knot_gains=(1, 1.1, 1.25), dead_band_deg=0)
    lock_rad = steerable(weak).vehicle.max_steer_rad
    assert lock_rad == pytest.approx(0.62 * (0.5 + 0.5 * 0.45 / 0.7))
    assert adapted(KinematicAdapter(weak), mail, lock_rad, -0.5) == pytest.approx(0.62)
    assert steerable(with_adapter(settings, knot_gains=(0.8, 0.8, 0.8))).vehicle == settings.vehicle
