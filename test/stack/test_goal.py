"""What a click or a search means, given the slots."""

import math

import numpy as np
import pytest

from copark_ros.core.messages import Click, Cloud, Motion
from copark_ros.core.places import Place, Use
from copark_ros.core.settings import SlotSettings
from copark_ros.core.vehicle import SALOON
from copark_ros.stack import choice
from copark_ros.stack.goal import Goal

BAY = Place(5, 0, 0, 2.65, 1.3, parallel=False, marked=True, use=Use.FREE)
GAP = Place(5, 0, 0, 3.1, 1.2, parallel=True, marked=False, use=Use.FREE)


@pytest.mark.parametrize(
    ("place", "click", "goal", "refusal"),
    [
        (BAY, (5.4, 0.3, 0.2), (5, 0, 0), ""),
        (BAY, (3, -1, 3), (5, 0, -math.pi), ""),
        (BAY, (5, 1.4, 0), (5, 1.4, 0), ""),
        (BAY, (5, 0.3, 1.5), (5, 0.3, 1.5), ""),
        (BAY._replace(use=Use.TAKEN), (5, 0, 0), (5, 0, 0), "occupied"),
        (BAY._replace(half_width_m=0.9), (5, 0, 0), (5, 0, 0), "too small: 5.3 by 1.8 m, for a car of 4.7 by 1.9 m"),
        (BAY._replace(half_length_m=2.1), (5, 0, 0), (5, 0, 0), "too small"),
        (BAY._replace(marked=False), (5.4, 0.3, 0), (5.4, 0.3, 0), ""),
        (BAY._replace(marked=False), (5.4, 0.6, 0), (5.4, 0, 0), ""),
        (GAP, (5.6, 0.2, 0), (5.6, 0.2, 0), ""),
        (GAP, (5.1, 0.4, 0), (5, 0, 0), ""),
        (GAP, (6.2, 0.1, 0), (5, 0, 0), ""),
    ],
)
def test_what_a_click_means(place, click, goal, refusal):
    snapped, reason = choice.snapped([place], click, SALOON.hull)
    assert (snapped, refusal in reason, bool(reason)) == (pytest.approx(goal), True, bool(refusal))


def test_a_search_takes_only_what_is_surely_free_and_large_enough():
    beside = BAY._replace(y_m=-5, yaw_rad=math.pi / 2)
    changes = {"use": Use.UNSURE}, {"use": Use.TAKEN}, {"half_width_m": 1.1}, {"x_m": -6}
    unfit = [beside._replace(**change) for change in changes]
    assert choice.first_fitting(unfit, (0, 0, 0), SALOON.hull) is None
    for yaw_rad, nose_rad in ((-math.pi / 2, math.pi / 2), (math.pi - 0.8, -0.8), (0.8, 0.8)):
        found = choice.first_fitting([*unfit, beside._replace(yaw_rad=yaw_rad)], (0, 0, 0), SALOON.hull)
        assert found == pytest.approx((5, -5, nose_rad))
    kerbside = GAP._replace(y_m=-3, half_width_m=1.1)
    assert choice.first_fitting([kerbside], (0, 0, 0), SALOON.hull) == pytest.approx((5, -3, 0))
    assert choice.first_fitting([kerbside._replace(half_length_m=2.8)], (0, 0, 0), SALOON.hull) is None


def test_once_armed_the_goal_is_refined_but_never_led_away(settings):
    goal = Goal(settings)
    goal.track(Motion(0), armed=False)
    goal.take(Click(0, "odom", (6.5, 0, 0)))
    goal.snap([], armed=False)
    goal.snap([BAY._replace(x_m=6.0)], armed=True)
    assert (goal.pose, goal.fault(armed=True)) == (pytest.approx((4.6, 0, 0)), "")
    goal.track(Motion(4 * 10**9), armed=True)
    goal.snap([BAY._replace(x_m=6.0, half_width_m=0.9)], armed=True)
    assert "too small" in goal.fault(armed=True)
    goal.snap([BAY._replace(x_m=6.0, use=Use.TAKEN)], armed=True)
    assert (goal.fault(armed=True), goal.fault(armed=False)) == ("", choice.OCCUPIED)
    goal.track(Motion(8 * 10**9), armed=True)
    goal.snap([BAY], armed=True)
    assert "not where the goal was set" in goal.fault(armed=True)


def test_a_goal_that_jumps_or_swings_must_be_seen_first_and_a_lost_slot_keeps_it(settings):
    goal = Goal(settings)
    goal.track(Motion(10**9), armed=False)
    goal.take(Click(0, "odom", (7, 0, 0)))
    goal.snap([BAY], armed=False)
    assert "just moved" in goal.fault(armed=False)
    goal.track(Motion(2 * 10**9), armed=False)
    assert goal.fault(armed=False) == ""
    goal.track(Motion(6 * 10**9), armed=True)
    goal.snap([], armed=True)
    assert (goal.pose, goal.fault(armed=True)) == (pytest.approx((3.6, 0, 0)), "")
    goal.track(Motion(10 * 10**9), armed=True)
    goal.snap([BAY._replace(yaw_rad=0.5)], armed=True)
    assert "not where the goal was set" in goal.fault(armed=True)


def test_a_passing_misfit_neither_moves_the_goal_nor_stops_the_car(settings):
    goal, far = Goal(settings), BAY._replace(x_m=7.0)
    goal.track(Motion(0), armed=False)
    goal.take(Click(0, "odom", (5, 0, 0)))
    for seconds, place, stops in ((1, BAY, False), (2, far, False), (3, BAY, False), (5, far, False), (7, far, True)):
        goal.track(Motion(seconds * 10**9), armed=True)
        goal.snap([place], armed=True)
        assert (goal.pose[0], bool(goal.fault(armed=True))) == (pytest.approx(5.6 if stops else 3.6), stops)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("from_m", "jump_m", "moved_m"), [(1, 0.35, 0.1), (1, -0.35, -0.1), (1, 0.08, 0.08), (3, 0.35, 0.35)]
)
def test_a_late_fit_moves_the_goal_only_a_little_along_the_slot_but_fully_across(
    settings, way, from_m, jump_m, moved_m
):
    """The car drives in from 6 m, and then stands. The fit changes when it has `from_m` to go."""
    goal = Goal(settings)
    goal.track(Motion(0, x_m=3.6 - 6 * way), armed=False)
    goal.take(Click(0, "odom", (5.3, 0, 0)))
    for n, to_go_m in enumerate([*np.arange(6, 0, -0.2), *[0] * 30]):
        goal.track(Motion(n * 10**9, x_m=3.6 - way * to_go_m, speed_mps=0.2), armed=True)
        goal.snap([BAY._replace(x_m=5 + jump_m, y_m=0.2) if to_go_m < from_m else BAY], armed=True)
    assert (goal.pose, goal.fault(armed=True)) == (pytest.approx((3.6 + moved_m, 0.2, 0)), "")


def test_a_search_goes_the_way_that_the_car_points_at_arming(settings):
    goal = Goal(settings)
    goal.track(Motion(0), armed=False)
    goal.search()
    goal.track(Motion(10**9, yaw_rad=0.4, yaw_rate_radps=0.5), armed=False)
    goal.track(Motion(2 * 10**9, yaw_rad=0.6, yaw_rate_radps=0.5), armed=True)
    assert goal.pose[2] == pytest.approx(0.4)


@pytest.mark.parametrize(("away_m", "snap", "refused"), [(7, True, False), (3, True, True), (7, False, True)])
def test_a_click_a_little_over_the_kerb_is_refused_only_once_no_slot_can_mend_it(settings, away_m, snap, refused):
    goal = Goal(settings.model_copy(update={"slots": SlotSettings(snap=snap)}))
    goal.track(Motion(0), armed=False)
    goal.take(Click(0, "odom", (away_m, -1, 0)))
    columns = np.tile([20.0, 0, 0, np.inf], (512, 1))
    columns[440:446] = [(away_m + n / 10, -1.8, 0, 0.03) for n in range(6)]
    for n in range(30):
        goal.look(Cloud(n * 10**8, columns))
    assert (goal.fault(armed=True) == choice.OCCUPIED) == refused


def test_with_snapping_off_the_click_stands(settings):
    goal = Goal(settings.model_copy(update={"slots": SlotSettings(snap=False)}))
    goal.take(Click(0, "odom", (5.4, 0.3, 0)))
    goal.snap([BAY], armed=False)
    assert goal.pose == pytest.approx((4, 0.3, 0))


def test_a_search_gives_up_and_slots_go_with_the_odometry_that_placed_them(settings):
    goal = Goal(settings)
    goal.track(Motion(0), armed=False)
    goal.search()
    for n in range(1, 32):
        assert (goal.fault(armed=True), goal.find()) == ("", False)
        goal.track(Motion(n * 10**9, x_m=n, speed_mps=1), armed=True)
    assert goal.fault(armed=True) == "no free slot that fits was found within 30 m"
    goal.snap([BAY], armed=False)
    for origin_ns, pose in ((Motion(0).origin_ns, (3.6, 0, 0)), (1, (4, 0.3, 0))):
        goal.track(Motion(0, origin_ns=origin_ns), armed=False)
        goal.take(Click(0, "odom", (5.4, 0.3, 0)))
        assert goal.pose == pytest.approx(pose)


def test_a_search_heeds_neither_slots_nor_obstacles_at_its_far_end(settings):
    goal = Goal(settings)
    goal.track(Motion(0), armed=False)
    goal.search()
    goal.snap([BAY._replace(x_m=0.0, use=Use.TAKEN)], armed=True)
    assert (goal.pose, goal.fault(armed=False)) == (pytest.approx((45, 0, 0)), "")
