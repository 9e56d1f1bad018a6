import math
from dataclasses import replace

import numpy as np
import pytest

from copark_ros.core.settings import PolicySettings
from copark_ros.harness.run import Conditions, Run, run_scene
from copark_ros.harness.score import discomfort_mps2, score
from copark_ros.sim.disturbances import Disturbances
from copark_ros.stack.lockstep import LockStep

SLOT = [(4, -1.05), (4, 1.05), (9, 1.05), (9, -1.05)]


@pytest.mark.parametrize(
    ("final", "claim", "clearance", "verdict"),
    [
        ((5, 0.05, 0), "parked", 0.3, "parked"),
        ((5, 0.05, 0), "parked", 0.0, "contact"),
        ((5, 0.05, 0), "stopped", 0.3, "stopped"),
        ((5.21, 0, 0), "parked", 0.3, "missed"),
        ((5, -0.08, 0.056), "parked", 0.3, "missed"),
        ((5, 0.15, 0), "parked", 0.3, "over_line"),
    ],
)
def test_verdicts(open_lot, final, claim, clearance, verdict):
    run = Run(claim, "", [0, 1], [(0, 0, 0), final], clearance_m=clearance)
    assert score(open_lot(slots=[SLOT]), run).verdict == verdict


def test_gear_changes_ignore_twitches(open_lot):
    xs = [0, 1, 2, 1.99, 3, 3, 2, 1, 1, 5]
    assert score(open_lot(), Run("parked", "", list(range(10)), [(x, 0, 0) for x in xs])).gear_changes == 2


@pytest.mark.parametrize(("hz", "weight"), [(0.25, 0.365), (1, 1.011), (2, 0.890)])
def test_discomfort_weighs_a_sway_as_the_standards_table_does(hz, weight):
    t_s = np.arange(4002) / 100
    run = Run(t_s=list(t_s), poses=[(0, 0.1 * math.sin(math.tau * hz * t), 0) for t in t_s])
    assert discomfort_mps2(run, 1.4) == pytest.approx(weight * 0.1 * (math.tau * hz) ** 2 / math.sqrt(2), rel=0.01)


def test_rollback_is_how_far_a_car_slides_against_its_gear(open_lot):
    """On ice no brake holds, and the car stands in P."""
    scene, conditions = open_lot(time_limit_s=1), Conditions(disturbances=Disturbances(friction=0.05, slope_deg=20))
    conditions = replace(conditions, policy=PolicySettings(name="copark", sensors="lidar"))
    run = run_scene(scene, LockStep(conditions.settings(scene)), conditions)
    assert run.rollback_m == pytest.approx(abs(run.poses[-1][0]), rel=0.02)
    assert run.rollback_m > 1
