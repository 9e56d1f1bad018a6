import pytest

from copark_ros.core.messages import Status
from copark_ros.sensing.slot_fit import Fit
from copark_ros.sensing.slot_tracker import SlotTracker, _Track


@pytest.mark.parametrize(("bay_score", "parallel"), [(7.0, True), (14.0, False)])
def test_only_a_better_fit_makes_a_bay_of_a_parallel_goal(settings, bay_score, parallel):
    tracker, middle = SlotTracker(settings), (settings.vehicle.hull[0], -3.0, 0.0)

    def track(parallel, half_length_m, score):
        fit = Fit(middle, half_length_m, 1.2, score, (5, 5, 2, 2), (5, 5, 2, 2))
        return _Track(middle, tracker._bay, parallel, [], fit=fit, fitted_at=(middle[0], 0, 0), sure=True)

    tracker._aimed, tracker._tracks = [track(True, 3.4, 13.0)], [track(False, 2.8, bay_score)]
    tracker._status = Status(0, has_goal=True, goal_y_m=-3.0)
    tracker._aim((middle[0], 0.0, 0.0))
    assert tracker._aimed[0].parallel == parallel
