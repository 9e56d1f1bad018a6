"""The simulated LiDARs into the mapping component, with the odometry given."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import shapely

from copark_ros.core import topics
from copark_ros.core.geometry import along_arc, rectangle, transform
from copark_ros.core.messages import Cloud, Echoes, Motion, Scan
from copark_ros.core.settings import Lidar, PolicySettings
from copark_ros.core.vehicle import SALOON
from copark_ros.harness.run import Conditions
from copark_ros.sensing import grid, view
from copark_ros.sensing.fans import as_columns
from copark_ros.sensing.mapping import Mapping
from copark_ros.sensing.outline import outline
from copark_ros.sim.lidars import SpinningLidar
from copark_ros.sim.looks import Looks, Prism
from copark_ros.sim.measure import cast, into_frame
from copark_ros.sim.scene import Mover, Obstacle
from support.trial import lot

LIDAR = Conditions(policy=PolicySettings(sensors="lidar"))
TENTH = 10**8


def box(x, y, length, width, height_m=1.5):
    return Obstacle(points=rectangle((x, y, 0), (0, length / 2, width / 2)).tolist(), height_m=height_m)


class Drive:
    def __init__(self, *obstacles, movers=()):
        self.scene, rng = lot((5, 0, 0), obstacles=list(obstacles), movers=list(movers)), np.random.default_rng(0)
        self.settings, self.looks = LIDAR.settings(self.scene), Looks(self.scene, rng)
        self.lidars = [SpinningLidar(n, each, SALOON, rng) for n, each in enumerate(self.settings.lidars)]
        self.mapping, self.pose, self.now_ns, self.latest = Mapping(self.settings), (0, 0, 0), 10 * TENTH, {}

    def go(self, seconds, speed=0.0, bend=0.0, movers=(), slip_m=0.0, spoil=lambda scans: scans):
        for _ in range(round(10 * seconds)):
            poses = np.array([along_arc(self.pose, bend, speed * n / 100) for n in range(11)])
            self.pose, self.now_ns = tuple(poses[-1]), self.now_ns + TENTH
            scans = [each.sweep(self.now_ns, poses, self.looks.faces(list(movers))) for each in self.lidars]
            motion = Motion(self.now_ns, *along_arc(self.pose, 0, slip_m), 0, speed, speed * bend)
            outputs = self.mapping.step(
                self.now_ns, defaultdict(list, {topics.SCANS: spoil(scans), topics.MOTION: [motion]})
            )
            self.latest |= {topic: values[-1] for topic, values in outputs.items()}
        return self

    @property
    def points(self):
        return shapely.points(transform(self.pose, self.latest[topics.SURROUNDINGS].points[:, :2]))

    def cell(self, x, y):
        grid = self.latest[topics.GRID]
        return grid.cells[int((y - grid.corner_m[1]) / 0.1), int((x - grid.corner_m[0]) / 0.1)]


def test_walls_are_placed_to_centimetres_from_a_turning_car():
    walls = box(10.05, 0, 0.4, 20), box(0, -2.25, 19, 0.4)
    drive = Drive(*walls).go(0.1, 1.2, 0.2)
    faces = shapely.union_all([shapely.Polygon(each.points).exterior for each in walls])
    assert np.percentile(faces.distance(drive.points), 95) < 0.035  # skewed, they would be 0.12 m and more off
    assert np.percentile(faces.distance(drive.go(2.5, 1.2, 0.2).points), 95) < 0.035
    assert drive.latest[topics.GRID].cells.shape == (300, 300)
    assert [drive.cell(*at) for at in ((9.85, 1), (7, 1), (11, 1), (0, -4))] == [100, 0, -1, -1]


def test_a_kerb_is_kept_while_beams_pass_over_it_and_a_thin_post_between_beams():
    drive = Drive(box(5, 2, 1, 0.2, height_m=0.12), Obstacle(points=[(2, -2)]), box(0, 5, 30, 0.3)).go(1)
    for _ in range(7):
        drive.go(0.5, -1.2)
    for thing in shapely.points([(4.6, 1.9), (5, 1.9), (5.4, 1.9), (2, -2)]):
        assert thing.distance(drive.points).min() < 0.06


def test_what_has_moved_is_forgotten_and_what_is_hidden_is_not():
    person = Mover(size_m=(0.5, 0.5), track=[(0, 0, 0, 0)])
    drive = Drive(box(8.1, 0.95, 0.2, 0.2), movers=[person]).go(1, movers=[(5, 4, 0)])
    assert shapely.Point(5, 4).distance(drive.points).min() < 0.3
    drive.go(2, movers=[(5, 0.95, 0)])
    assert shapely.Point(5, 4).distance(drive.points).min() > 2
    assert shapely.Point(8, 0.95).distance(drive.points).min() < 0.06


def test_a_sheet_beside_the_car_is_kept_while_it_is_seen_edge_on():
    sheet = Obstacle(points=[(4.6, -1.1), (4.8, -1.11)], closed=False)
    drive = Drive(sheet).go(0.5).go(2, 0.6).go(3)
    assert shapely.Point(4.6, -1.1).distance(drive.points).min() < 0.05


def test_a_cones_foot_counts_though_it_is_too_flat_to_see():
    cone = box(5, 0, 0.3, 0.3, height_m=0.7).model_copy(update={"kind": "cone"})
    assert shapely.get_coordinates(Drive(cone).go(1).points)[:, 0].min() == pytest.approx(4.83, abs=0.03)


def test_a_barrier_arm_is_kept_when_the_beams_pass_under_it():
    drive = Drive(box(12, 0, 0.3, 20, height_m=3))
    drive.looks.prisms.append(Prism(rectangle((6.5, 1, 0), (0, 0.05, 1.5)), 1.0, 1.2, np.zeros(3)))
    drive.looks._still_faces = drive.looks._faces(drive.looks.prisms, 0)
    assert shapely.Point(6.45, 1).distance(drive.go(2, 1.0).go(2).points).min() < 0.06


def test_a_wire_that_most_sweeps_miss_is_kept_until_the_car_is_there():
    drive, met = Drive(Obstacle(points=[(8, 0.4), (8, 0.403)], closed=False)), False
    for _ in range(38):
        known = shapely.Point(8, 0.4).distance(drive.go(0.1, 1.0).points).min(initial=9) < 0.06
        assert known or not met
        met |= known
    assert met


def test_a_full_grid_still_takes_what_is_near(monkeypatch):
    monkeypatch.setattr(grid, "MOST_POINTS", 2500)
    drive = Drive(box(0, 9, 28, 0.3), box(0, -9, 28, 0.3), movers=[Mover(size_m=(0.5, 0.5), track=[(0, 0, 0, 0)])])
    drive.mapping._grid._points[:], drive.mapping._grid._count = (0, 0, 0.01, 0, 2, 4), 2500
    drive.mapping._grid._points[:, :2] = np.random.default_rng(0).uniform((-14, 10), (14, 14), (2500, 2))
    assert shapely.Point(5, 2).distance(drive.go(0.1, movers=[(5, 2, 0)]).points).min() < 0.3


def test_lidars_that_leave_a_side_unseen_may_not_drive():
    def hooded(scans):
        return [scans[0], Scan(scans[1].stamp_ns, 1, scans[1].points[scans[1].points[:, 1] > 0])]

    def shallow(scans):
        return [
            Scan(s.stamp_ns, s.sensor, s.points[s.points[:, 2] > -0.14 * np.hypot(*s.points[:, :2].T)]) for s in scans
        ]

    assert "close to the car behind" in Drive().go(0.5).go(0.4, spoil=hooded).latest[topics.MAPPING_HEALTH].fault
    assert "no LiDAR sees low things" in Drive().go(0.1, spoil=shallow).latest[topics.MAPPING_HEALTH].fault
    beside_a_wall = Drive(box(0, 1.13, 20, 0.3)).go(1)
    assert not beside_a_wall.latest[topics.MAPPING_HEALTH].fault
    assert "close to the car behind" in beside_a_wall.go(0.4, spoil=hooded).latest[topics.MAPPING_HEALTH].fault


def test_scan_matching_finds_how_far_the_odometry_is_off():
    drive = Drive(box(9, 0, 0.4, 20), box(-6, 0, 0.4, 20), box(0, -3, 11, 0.4)).go(0.5, 0.5)
    correction = drive.go(0.1, 0.5, slip_m=0.02).latest[topics.CORRECTION]
    assert (correction.travel_m, correction.turn_rad) == (pytest.approx(-0.02, abs=0.005), pytest.approx(0, abs=0.001))


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda scans, first: scans[:1], "/lidar/rear_right/points sends no current sweeps"),
        (lambda scans, first: [Scan(s.stamp_ns, s.sensor, s.points[:50]) for s in scans], "sees almost nothing"),
        (
            lambda scans, first: [Scan(s.stamp_ns, s.sensor, first.setdefault(s.sensor, s.points)) for s in scans],
            "is frozen",
        ),
        (lambda scans, first: [Scan(s.stamp_ns - 9 * TENTH, s.sensor, s.points) for s in scans], "no current sweeps"),
    ],
)
def test_a_failing_lidar_is_named(spoil, complaint):
    drive, first = Drive().go(0.5), {}
    assert not drive.latest[topics.MAPPING_HEALTH].fault
    assert complaint in drive.go(0.4, spoil=lambda scans: spoil(scans, first)).latest[topics.MAPPING_HEALTH].fault


def test_a_level_scanner_mounted_upside_down_fills_the_grid(settings, mail):
    scanner = Lidar(topic="/scan", kind="scan", position_m=(3.8, 0, 0.3), rpy_rad=(math.pi, 0, 0))
    mapping, bearings = Mapping(settings.model_copy(update={"lidars": (scanner,)})), np.radians(np.arange(-90, 91))
    distances = np.where((bearings > 0.5) & (bearings < 0.6), 2, np.inf).astype(np.float32)
    scan = Echoes(TENTH, 0, distances, 20, bearings[0], math.radians(1))
    outputs = mapping.step(TENTH, mail({topics.SCANS: [scan], topics.MOTION: [Motion(TENTH)]}))
    assert outputs[topics.SURROUNDINGS][0].points[:, :2].mean(0) == pytest.approx((3.8 + 1.705, -1.045), abs=0.03)
    assert not outputs[topics.MAPPING_HEALTH][0].fault
    covered = replace(scan, stamp_ns=2 * TENTH, distances_m=distances + np.inf)
    outputs = mapping.step(2 * TENTH, mail({topics.SCANS: [covered], topics.MOTION: [Motion(2 * TENTH)]}))
    assert "sees almost nothing" in outputs[topics.MAPPING_HEALTH][0].fault


def columns_of(scene, settings, pose):
    edges, rows = into_frame(scene.edges(), pose, scene.edges()), []
    for (x, y, _), cos, sin in zip(
        view.camera_positions(settings.cameras), view.COLUMN_COS, view.COLUMN_SIN, strict=True
    ):
        cast(edges, x, y, cos, sin, 7.0, ranges := np.empty(view.COLUMNS, np.float32))
        rows.append(
            np.column_stack([x + ranges * cos, y + ranges * sin, 0 * cos, np.where(ranges < 6.5, 0.03, np.inf)])
        )
    return np.concatenate(rows, dtype=np.float32)


def test_camera_columns_fill_the_same_grid_but_a_flicker_does_not(settings, mail):
    mapping, real, flicker = Mapping(settings), box(6.25, 0, 0.4, 3), box(1, 2.5, 1, 0.2)
    for step in range(1, 17):
        seen = columns_of(lot((0, 0, 0), obstacles=[real, flicker][: 1 + (step == 16)]), settings, (0.0, 0.0, 0.0))
        now_ns = step * TENTH
        outputs = mapping.step(now_ns, mail({topics.COLUMNS: [Cloud(now_ns, seen)], topics.MOTION: [Motion(now_ns)]}))
    edges, grid = outputs[topics.OUTLINE][0].edges, outputs[topics.GRID][0]
    assert edges[:, [0, 2]] == pytest.approx(6.05, abs=0.01)
    assert (np.ptp(edges[:, [1, 3]]), np.count_nonzero(grid.cells == 100)) == (
        pytest.approx(3, abs=0.15),
        pytest.approx(30, abs=2),
    )


def test_lidar_points_give_the_columns_that_cameras_would(settings):
    drive = Drive(box(6, 0, 0.4, 3), box(1, -2, 3, 0.3)).go(1)
    columns, rays = as_columns(
        drive.latest[topics.SURROUNDINGS].points, view.camera_positions(settings.cameras), SALOON.hull
    )
    truth = columns_of(drive.scene, settings, (0.0, 0.0, 0.0))
    assert np.mean(np.hypot(*(columns - truth)[:, :2].T) < 0.1) > 0.93
    assert (rays[23], rays[36], rays[12]) == pytest.approx((2.05, 0.9, 5), abs=0.04)


def test_an_outline_holds_every_point_in_far_fewer_edges():
    rng = np.random.default_rng(0)
    wall = np.column_stack([np.arange(0, 10, 0.05), rng.normal(3.3, 0.005, 200)])
    points = np.pad(np.concatenate([wall, rng.uniform(-9, 0, (30, 2))]), ((0, 0), (0, 1)))
    edges = outline(points)
    apart = shapely.distance(
        shapely.points(points[:, :2])[:, None], shapely.linestrings(edges[:, :4].reshape(-1, 2, 2))
    )
    assert ((apart - edges[:, 4]).min(axis=1) < 1e-6).all()
    assert (len(edges) < 50, edges[:, 4].max() < 0.016, len(outline(points[:0]))) == (True, True, 0)


def test_a_round_needs_a_new_and_current_sweep_from_every_lidar():
    drive, first = Drive(box(6, 0, 0.4, 3)), {}
    assert topics.SURROUNDINGS not in drive.go(0.1, spoil=lambda scans: scans[:1]).latest
    stamp_ns = drive.go(0.1, spoil=lambda scans: first.setdefault("scans", scans)).latest[topics.SURROUNDINGS].stamp_ns
    drive.latest.clear()
    assert topics.SURROUNDINGS not in drive.go(0.1, spoil=lambda _: first["scans"]).latest
    assert drive.go(0.1).latest[topics.SURROUNDINGS].stamp_ns == stamp_ns + 2 * TENTH


def test_the_grid_is_dropped_with_the_odometry_and_shown_twice_a_second(settings, mail):
    mapping, occupied = Mapping(settings), []
    for step in range(1, 22):
        seen = columns_of(
            lot((0, 0, 0), obstacles=[box(6.25 + 9 * (step // 21), 0, 0.4, 3)]), settings, (0.0, 0.0, 0.0)
        )

        inputs = {
            topics.COLUMNS: [Cloud(step * TENTH, seen)],
            topics.MOTION: [Motion(step * TENTH, origin_ns=step // 21)],
        }
        occupied += [
            (each.cells == 100).any() for each in mapping.step(step * TENTH, mail(inputs)).get(topics.GRID, ())
        ]
    assert occupied == [True, True, True, True, False]  # one look alone would not have cleared it


def test_columns_that_were_made_from_the_grid_do_not_go_back_into_it(mail):
    drive = Drive().go(0.1)
    for step in range(1, 8):
        now_ns = drive.now_ns + step * TENTH
        seen = columns_of(lot((0, 0, 0), obstacles=[box(6, 0, 0.4, 3)]), drive.settings, (0.0, 0.0, 0.0))
        drive.mapping.step(now_ns, mail({topics.COLUMNS: [Cloud(now_ns, seen)], topics.MOTION: [Motion(now_ns)]}))
    drive.now_ns = now_ns
    assert not len(drive.go(0.1).points)
