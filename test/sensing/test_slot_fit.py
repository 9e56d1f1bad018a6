import cv2
import numpy as np
import pytest

from copark_ros.core.geometry import rectangle
from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.sensing import slot_fit, view
from copark_ros.sensing.mosaic import Mosaic, places
from copark_ros.sensing.slot_fit import COLUMNS, ROWS, Shape

BAY = Shape((3.6, 5.2, 6.6, 3.0), (1.6, 2.5, 3.8, 1.5), walled=False)
NO_EDGES = np.empty((0, 6))


def painted(corners, sides, paint, rng):
    """Drawn at a centimetre a pixel."""
    fine = np.full((5 * ROWS, 5 * COLUMNS, 3), 110, np.uint8)
    pixels = np.round(16 * (100 * corners + (np.array([5 * COLUMNS, 5 * ROWS]) - 1) / 2)).astype(int).tolist()
    for n in sides:
        cv2.line(fine, pixels[n - 1], pixels[n], paint, 11, cv2.LINE_AA, 4)
    fine[:, :400] //= 2  # a shadow
    colours = np.log(cv2.resize(fine, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA) + 10.0)
    return np.insert(colours + rng.normal(0, 0.03, (ROWS, COLUMNS, 1)), 3, 1, 2).astype(np.float32)


@pytest.mark.parametrize("seed", range(12))
def test_a_painted_rectangle_is_found_to_centimetres_with_or_without_its_entrance(seed):
    rng = np.random.default_rng(seed)
    pose, hull = rng.uniform(-1, 1, 3) * (0.45, 0.45, 0.02), (0, rng.uniform(2.45, 2.8), rng.uniform(1.1, 1.5))
    paint, is_open = [(200, 200, 200), (130, 120, 50), (60, 60, 60)][seed % 3], seed % 2
    patch = painted(rectangle(pose, hull), range(is_open, 4), paint, rng)
    fit = slot_fit.fit(patch, NO_EDGES, (0, 0, 0), BAY._replace(dark=seed % 3 == 2))
    assert (fit.pose[0], fit.half_length_m) == pytest.approx((pose[0], hull[1]), abs=0.06 if is_open else 0.02)
    assert (fit.pose[1], fit.half_width_m) == pytest.approx((pose[1], hull[2]), abs=0.015)
    assert fit.pose[2] == pytest.approx(pose[2], abs=0.005)


@pytest.mark.parametrize("way", [-1, 1])
def test_a_line_that_cannot_be_seen_is_not_put_behind_the_neighbour(way):
    patch = painted(rectangle((0, 0, 0), (0, 2.6, 1.1)) * (1, way), (0, 1, 2), (200,) * 3, np.random.default_rng(0))
    patch[ROWS // 2 + way * np.arange(18, 53)] = 0
    neighbour = way * np.array([[-2.3, 1.3, 2.3, 1.3, 0, 0]])
    assert slot_fit.fit(patch, neighbour, (0, 0, 0), BAY).pose[1] == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize(("line_m", "middle_m"), [(1.6, 0.4), (2.15, 0), (-2.15, 0)])
def test_one_line_alone_moves_a_slot_no_farther_than_a_click_may_be_off(line_m, middle_m):
    kerbside = Shape((4.2, 6.3, 8.6, 0.4), (1.6, 2.4, 3.2, 2.0), walled=True)
    patch = painted(rectangle((0, line_m, 0), (0, 5, 0)), (1,), (200,) * 3, np.random.default_rng(0))
    cars = np.array([[x, -0.9, x, 0.9, 0, 0] for x in (-3.1, 3.1)])
    assert slot_fit.fit(patch, cars, (0, 0, 0), kerbside).pose[1] == pytest.approx(middle_m, abs=0.1)


@pytest.mark.parametrize("way", [-1, 1])
def test_the_top_of_a_kerb_is_not_the_end_of_a_bay(way):
    rng = np.random.default_rng(0)
    patch = painted(rectangle((0, 0, 0), (0, 2.5, 1.3)), range(4), (150,) * 3, rng)
    patch[:, COLUMNS // 2 + way * np.arange(58, 61), :3] += 0.8
    kerb = np.array([[way * 2.8, -3, way * 2.8, 3, 0, 0]])
    fit = slot_fit.fit(patch, kerb, (0, 0, 0), BAY._replace(lengths=(3.6, 5.3, 6.6, 3.0)))
    assert (fit.pose[0], fit.half_length_m) == pytest.approx((0, 2.5), abs=0.03)


def test_bare_ground_is_no_slot():
    patch = painted(np.zeros((4, 2)), (), 0, np.random.default_rng(0))
    assert slot_fit.fit(patch, NO_EDGES, (0, 0, 0), BAY).score < 0


def test_the_mosaic_puts_a_spot_where_it_is_and_nothing_behind_an_obstacle():
    cameras, car = view.camera_positions(surround_rig(SALOON)), (40.0, -7.0, 0.7)
    views, columns = np.full((4, view.ROWS, view.COLUMNS, 3), 100, np.uint8), np.zeros((4, view.COLUMNS, 4))
    columns[..., 0], columns[..., 1] = cameras[:, :1] + 3 * view.COLUMN_COS, cameras[:, 1:2] + 3 * view.COLUMN_SIN
    views[2, 40, 30] = 250
    away_m, bearing = cameras[2, 2] / np.tan(-view.ELEVATIONS_RAD[40]), np.pi / 2 + view.AZIMUTHS_RAD[30]
    mosaic = Mosaic(cameras, SALOON.hull)
    mosaic.add(views.reshape(-1, view.COLUMNS, 3), columns.reshape(-1, 4), [car] * 4)
    patch, (x, y) = mosaic.around(car, 241, 241), places(241, 241)
    brightest = np.argmax(patch[..., 0] / (patch[..., 3] + 1e-9))
    spot = cameras[2, :2] + away_m * np.array([np.cos(bearing), np.sin(bearing)])
    assert (x.flat[brightest], y.flat[brightest]) == pytest.approx(spot, abs=0.05)
    assert patch[(np.abs(y) > 4.2), 3].max() == 0
