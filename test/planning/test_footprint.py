import subprocess
import sys

import numpy as np
import pytest
import shapely

from copark_ros.core.geometry import along_arc, rectangle
from copark_ros.core.vehicle import SALOON
from copark_ros.planning.footprint import gaps, make_field, sweep

HULL = SALOON.hull


def apart(edges, pose):
    return shapely.distance(shapely.Polygon(rectangle(pose, HULL)), shapely.linestrings(edges[:, :4].reshape(-1, 2, 2)))


def random_edges(rng, count):
    starts = rng.uniform(-9, 9, (count, 2))
    return np.column_stack(
        [starts, starts + rng.normal(0, 1, (count, 2)) * rng.choice([0, 0.3, 5], (count, 1)), np.zeros(count)]
    )


def test_distances_are_exact():
    rng = np.random.default_rng(0)
    for pose in rng.uniform(-4, 4, (20, 3)):
        edges = random_edges(rng, 200)
        assert gaps(edges, tuple(pose), HULL) == pytest.approx(apart(edges, pose), abs=2e-5)


def test_a_sweep_stops_at_the_first_thing_and_not_before():
    rng, stopped = np.random.default_rng(1), 0
    for _ in range(150):
        edges, bend, length_m = random_edges(rng, 12), rng.uniform(-0.3, 0.3), rng.choice([-8.0, 8.0])
        edges = edges[apart(edges, (0, 0, 0)) > 0.11]
        free_m = sweep(make_field(edges, HULL, 0.1), (0.0, 0.0, 0.0), bend, length_m)[0]
        least = [
            apart(edges, along_arc((0, 0, 0), bend, s * np.sign(length_m))).min() for s in np.linspace(0, free_m, 80)
        ]
        assert min(least) > 0.089
        assert free_m == 8 or least[-1] < 0.125
        stopped += free_m < 8
    assert 40 < stopped < 150


def test_a_kernel_is_compiled_anew_when_one_that_it_calls_has_changed(tmp_path):
    head = "from copark_ros.core.kernels import kernel\n"
    (tmp_path / "outer.py").write_text(head + "from inner import f\n@kernel\ndef g(): return f()\nprint(g())")
    for answer in ("1", "2"):
        (tmp_path / "inner.py").write_text(f"{head}@kernel\ndef f(): return {answer}")
        assert subprocess.check_output([sys.executable, "-B", "outer.py"], cwd=tmp_path, text=True).strip() == answer
