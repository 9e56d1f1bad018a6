import math

import numpy as np
import pytest

from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.sensing import view
from copark_ros.sensing.resample import Resampler
from copark_ros.sim.cameras import Cameras
from copark_ros.sim.looks import Looks
from copark_ros.sim.scene import Mover
from copark_ros.sim.weather import RAINS, Weather, WeatheredLens

SIZES = [(320, 180), (1280, 720)]


def through(frame, seed=0, **weather):
    return WeatheredLens(Weather(**weather), frame.shape[1::-1], np.random.default_rng(seed))(frame)


@pytest.mark.parametrize(("width", "height"), SIZES)
def test_a_blur_of_one_smears_a_spot_over_a_twentieth_of_the_width(width, height):
    frame = np.zeros((height, width, 3), np.float32)
    frame[height // 2, width // 2] = 1
    smear = through(frame, blur=1)[..., 0]
    lit = np.argwhere(smear > smear.max() / 3)
    assert math.hypot(*np.ptp(lit, axis=0)) == pytest.approx(width / 20, abs=2)
    assert smear.sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.8])
def test_dirt_hides_its_share_of_the_lens(share):
    dark, light = (through(np.full((180, 320, 3), grey, np.uint8), dirt=share).astype(int) for grey in (0, 255))
    assert np.mean(light - dark < 128) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize(("width", "height"), SIZES)
@pytest.mark.parametrize("share", RAINS.values())
def test_drops_bend_their_share_of_the_lens(width, height, share):
    frame = np.random.default_rng(0).integers(0, 200, (height, width, 3), np.uint8)
    bent = [np.mean((through(frame, seed, rain=share) < frame).any(-1)) for seed in range(3)]
    # A blurred pixel is darker than a random one in some colour seven times in eight; streaks only lighten.
    assert np.mean(bent) / (7 / 8) == pytest.approx(share, rel=0.2)


def test_wet_ground_mirrors_a_wall_as_far_down_as_it_stands_high(open_lot):
    wall = {"kind": "wall", "points": [[6.7, -9], [7, -9], [7, 9], [6.7, 9]], "height_m": 1.0}
    rig, columns = surround_rig(SALOON), []
    for sky in (0, 255):
        looks = Looks(open_lot([wall], goal=(1, 0, 0)), np.random.default_rng(0))
        looks.gloss, looks.sky = 0.6, np.full_like(looks.sky, sky)
        (frame,) = Cameras(SALOON, rig, looks, np.random.default_rng(0)).capture((0, 0, 0), [], [0])
        columns.append(Resampler(0, rig.front, rig.front.lens)(frame)[:, view.COLUMNS // 2].mean(-1))
    x, _, z = rig.front.position_m
    first_of_the_sky = view.ELEVATIONS_RAD[(columns[1] - columns[0] > 40) & (view.ELEVATIONS_RAD < 0)][0]
    assert first_of_the_sky == pytest.approx(-math.atan((z + 1) / (6.7 - x)), abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_camouflage_gives_a_persons_legs_the_colour_of_the_ground(open_lot, seed):
    scene, rig = open_lot(movers=[Mover(size_m=(0.4, 0.5), track=[(0, 0, 0, 0)])]), surround_rig(SALOON)

    def legs(camouflage, place):
        looks = Looks(scene, np.random.default_rng(seed), most_patches=0)
        looks.camouflage = camouflage
        (frame,) = Cameras(SALOON, rig, looks, np.random.default_rng(0)).capture((0, 0, 0), [place], [0])
        rows = (view.ELEVATIONS_RAD < -0.15) & (view.ELEVATIONS_RAD > -0.4)
        return Resampler(0, rig.front, rig.front.lens)(frame)[rows, 62:66].mean((0, 1))

    ground = legs(0, (-50, 0, 0))
    plain, half, hidden = (legs(each, (5, 0, 0)) for each in (0, 0.5, 1))
    assert hidden == pytest.approx(ground, rel=0.12)
    assert plain != pytest.approx(ground, rel=0.12)
    assert half == pytest.approx((plain + hidden) / 2, abs=2)
