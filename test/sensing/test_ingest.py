import numpy as np
import pytest

from copark_ros.core import topics
from copark_ros.core.lens import ideal_fisheye
from copark_ros.core.messages import MILLISECOND, Image, Optics, newest
from copark_ros.sensing.ingest import CameraIngest
from copark_ros.sensing.ingest import ingest as chosen_ingest


def noise(tick, camera):
    return np.random.default_rng((tick, camera)).integers(0, 255, (90, 160, 3), np.uint8)


def run(settings, picture=noise, late_ms=(0, 0, 0, 0), more=None, period_ms=100):
    """Over half a second. Returns the last fault and the last step's views."""
    node, health = chosen_ingest(settings), None
    for tick in range(600 // period_ms):
        now = (1000 + period_ms * tick) * MILLISECOND
        pictures = [picture(tick, n) for n in range(4)]
        frames = [
            [] if p is None else [Image(now - ms * MILLISECOND, p)] for p, ms in zip(pictures, late_ms, strict=True)
        ]
        out = node.step(now, dict(zip(topics.IMAGES, frames, strict=True)) | (more or {}))
        health = newest(out, topics.CAMERA_HEALTH, health)
    return health.fault, out[topics.VIEWS]


def test_a_set_is_published_small_with_its_oldest_stamp(settings):
    fault, (views,) = run(settings, late_ms=(0, 20, 5, 0))
    assert (fault, views.pixels.shape, views.stamp_ns) == ("", (256, 128, 3), 1480 * MILLISECOND)
    assert views.stamps_ns == tuple(ms * MILLISECOND for ms in (1500, 1480, 1495, 1500))


@pytest.mark.parametrize(
    ("picture", "said"),
    [
        (lambda t, n: noise(t, n) // (60 if n == 1 else 1), "the rear camera is black"),
        (lambda t, n: noise(t, n) * 0, "the front, rear, left and right cameras are black"),
        (lambda t, n: noise(t * (n != 0), n), "the front camera is frozen"),
        (lambda t, n: None if n == 1 and t else noise(t, n), "the rear camera sends no current images"),
        (lambda t, n: noise(t, n)[:, :64], "the front camera sends 64x90 images, but was calibrated at 320x180"),
        (lambda t, n: noise(t, n)[::2, ::2], "80x45 images, which are too coarse"),
    ],
)
def test_a_bad_camera_is_named_and_nothing_is_passed_on(settings, picture, said):
    fault, views = run(settings, picture)
    assert said in fault
    assert not views


def test_frames_from_different_moments_are_not_a_set(settings):
    fault, views = run(settings, late_ms=(0, 0, 200, 0), period_ms=30)
    assert "more than a frame apart" in fault
    assert not views


@pytest.mark.parametrize("seed", range(20))
def test_free_running_cameras_give_a_set_each_period_in_their_tightest_order(settings, seed):
    rng, ingest, sets = np.random.default_rng(seed), CameraIngest(settings), []
    phases_ms = rng.integers(0, 100, 4) if seed else np.array([1, 2, 3, 0])
    arrivals = sorted((1000 + 100 * tick + int(phases_ms[n]), n, tick) for n in range(4) for tick in range(12))
    for ms, n, tick in arrivals[1:]:  # the first frame is lost, which tempts a greedy pairing into the wrong order
        mail = {topic: [] for topic in topics.IMAGES} | {topics.IMAGES[n]: [Image(ms * MILLISECOND, noise(tick, n))]}
        sets += ingest.step(ms * MILLISECOND, mail)[topics.VIEWS]
    assert len(sets) >= 10
    assert all(np.ptp(each.stamps_ns) < 80 * MILLISECOND for each in sets[2:])


def test_a_camera_without_a_lens_waits_for_its_camera_info(settings):
    rear = settings.cameras.rear.model_copy(update={"lens": None})
    settings = settings.model_copy(update={"cameras": settings.cameras.model_copy(update={"rear": rear})})
    assert "the rear camera has no lens" in run(settings)[0]
    lens = ideal_fisheye(640, 360)
    assert run(settings, more={topics.OPTICS[1]: [Optics(0, lens)]})[0] == ""
    narrow = lens.model_copy(update={"model": "plumb_bob"})
    assert "cameras.rear: sees only" in run(settings, more={topics.OPTICS[1]: [Optics(0, narrow)]})[0]


@pytest.mark.parametrize("late_ms", [20, 50, 90])
def test_a_camera_whose_frames_arrive_late_is_still_paired_by_its_stamps(settings, late_ms):
    ingest, sets = CameraIngest(settings), []
    for ms, n, tick in sorted((33 * tick + late_ms * (n == 1), n, tick) for n in range(4) for tick in range(20)):
        image = Image(33 * tick * MILLISECOND, noise(tick, n))
        sets += ingest.step(ms * MILLISECOND, {t: [] for t in topics.IMAGES} | {topics.IMAGES[n]: [image]})[
            topics.VIEWS
        ]
    assert len(sets) >= 20 - late_ms // 33
    assert all(len(set(each.stamps_ns)) == 1 for each in sets[2:])


def test_free_running_cameras_give_their_newest_frames(settings):
    stamps_ms = [(1000, 1100), *[(1070, 1170)] * 3]
    frames = [[Image(ms * MILLISECOND, noise(ms, n)) for ms in each] for n, each in enumerate(stamps_ms)]
    (views,) = chosen_ingest(settings).step(1170 * MILLISECOND, dict(zip(topics.IMAGES, frames, strict=True)))[
        topics.VIEWS
    ]
    assert views.stamps_ns == tuple(each[-1] * MILLISECOND for each in stamps_ms)
