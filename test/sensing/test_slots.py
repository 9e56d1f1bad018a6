"""The shipped slot finder, on pictures drawn here and through the simulated fisheyes."""

import json

import cv2
import numpy as np
import pytest

from copark_ros.cli.main import main
from copark_ros.core.geometry import rectangle
from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.sensing.birdseye import Birdseye
from copark_ros.sensing.slots import SlotFinder
from copark_ros.sim.cameras import Cameras
from copark_ros.sim.looks import Looks
from copark_ros.sim.scene import Obstacle
from support.trial import lot


def asphalt(lines, width_px=7):
    """Ten metres a side, at 2 cm."""
    picture = np.random.default_rng(0).normal(90, 6, (500, 500, 1)).repeat(3, axis=2).astype(np.uint8)
    for start, end in lines:
        cv2.line(picture, start, end, (230, 230, 230), width_px, cv2.LINE_AA)
    picture[140:360, 200:300] = 0
    return picture


def row(ys, slant_px=0):
    return [((350, ys[0]), (350, ys[-1])), *(((350, y), (600, y + slant_px)) for y in ys)]


@pytest.fixture(scope="module")
def finder():
    return SlotFinder()


@pytest.mark.parametrize(
    ("lines", "entrances"),
    [
        (row((60, 185, 310, 435)), [(60, 185), (185, 310), (310, 435)]),
        (row((90, 250, 410), slant_px=170), [(90, 250), (250, 410)]),
        ([*row((100, 400)), ((465, 100), (465, 400))], [(100, 400)]),
        (row((150, 215)), []),
        ([], []),
    ],
    ids=["perpendicular", "angled", "parallel", "too narrow", "bare"],
)
def test_each_kind_is_found_by_its_entrance(finder, lines, entrances):
    found = sorted(finder(asphalt(lines), 0.02), key=lambda slot: slot.left.imag)
    expected = [0.02 * (350.5 + 1j * (y + 0.5)) for pair in entrances for y in pair]
    assert [end for slot in found for end in slot[:2]] == pytest.approx(expected, abs=0.1)
    assert all(slot.free and slot.inward.real > 0.7 for slot in found)


def test_the_backs_of_a_far_row_are_no_entrances(finder):
    wide = cv2.copyMakeBorder(asphalt([]), 0, 0, 250, 250, cv2.BORDER_REFLECT, None)
    wide[:, :300] = wide[:, 700:] = 90
    for y in (100, 225, 350):
        cv2.line(wide, (620, y), (880, y), (230, 230, 230), 7)
    cv2.rectangle(wide, (620, 100), (880, 350), (230, 230, 230), 7)
    assert [round(slot.left.real, 1) for slot in finder(wide, 0.02)] == pytest.approx([12.4] * 2, abs=0.11)


def test_a_zebra_crossing_is_no_slot(finder):
    assert not finder(asphalt([((x, 20), (x, 120)) for x in range(30, 480, 45)], 22), 0.02)


@pytest.mark.parametrize("seed", range(3))
def test_through_the_fisheyes_a_parked_car_makes_its_slot_taken(finder, seed):
    slots = [[(x, 2.2), (x + 2.6, 2.2), (x + 2.6, 7.4), (x, 7.4)] for x in (-1.2, 1.4)]
    car = Obstacle(kind="car", points=rectangle((2.7, 4.9, 0), (0, 0.9, 2.2)).tolist())
    rng, rig = np.random.default_rng(seed), surround_rig(SALOON)
    cameras = Cameras(SALOON, rig, Looks(lot((0, 0, 0), obstacles=[car], slots=slots), rng), rng)
    picture, _ = Birdseye(SALOON, rig, 0.05).stitch(cameras.capture((0, 0, 0), []))
    assert [slot.free for slot in sorted(finder(picture, 0.05), key=lambda slot: slot.left.imag)] == [False, True]


def test_the_command_writes_pixels_of_the_file_whatever_its_scale_and_depth(tmp_path, capsys):
    (images := tmp_path / "images").mkdir()
    cv2.imwrite(images / "a b.PNG", cv2.resize(asphalt(row((185, 310))), (600, 600))[:, :590, 0].astype(np.uint16) * 16)
    (images / "notes.txt").write_text("passed over")
    assert main(["slots", str(images), "--metres-per-pixel", "1/60", "--out", str(tmp_path / "out")]) == 0
    (slot,) = json.loads((tmp_path / "out/a b.json").read_text())["slots"]
    assert (slot["free"], np.ravel(slot["entrance_px"])) == (True, pytest.approx([420, 222, 420, 372], abs=5))
    assert "1 slots, 1 of them free, in 1 images" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("other", "scale", "out", "said"),
    [
        ("b.png", "0.02", "out", "b.png: not an image"),
        ("a.jpg", "0.02", "out", "would share a result"),
        ("b.txt", "0.002", "out", "would cover 1 by 1 m"),
        ("a.json", "0.02", ".", "choose another --out"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, capsys, other, scale, out, said):
    cv2.imwrite(tmp_path / "a.png", asphalt([]))
    (tmp_path / other).write_text("mine")
    assert main(["slots", str(tmp_path), "--metres-per-pixel", scale, "--out", str(tmp_path / out)]) == 2
    assert said in capsys.readouterr().err
    assert (len(list(tmp_path.iterdir())), (tmp_path / other).read_text()) == (2, "mine")
