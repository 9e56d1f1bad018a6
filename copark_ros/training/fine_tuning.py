"""Vision trained further on a user's recordings, and judged on those of them that it has not met."""

import logging
from pathlib import Path

import numpy as np

from copark_ros.core.files import InputError
from copark_ros.replay.session import find_bags
from copark_ros.training import seeing
from copark_ros.training.bag_labels import labelled_views
from copark_ros.training.lessons import HELD_BACK, HELD_BACK_EVERY, OWN_PER_RENDERED, joined, study
from copark_ros.training.seeing import SeeingSettings
from copark_ros.training.vision import Vision
from copark_ros.training.vision_data import Samples, wandering_poses

log = logging.getLogger(__name__)

MOST_VIEWS = 60_000


def read_bags(folder: Path, model: Path) -> tuple[Samples, Samples, list[Path]]:
    """What to learn from, what to judge by, and the bags of the latter. Long bags are thinned out evenly."""
    folder.stat()
    paths, bags = list(find_bags(folder)), dict[Path, Samples]()
    for path in paths:
        rows, every = [], 1
        for n, row in enumerate(labelled_views(path, model)):
            rows += [row] * (n % every == 0)
            if len(rows) > max(1, MOST_VIEWS // len(paths)):
                rows, every = rows[::3], 3 * every  # an odd stride meets all four cameras
        log.info("%s: %d labelled views", path, len(rows))
        if rows:
            views, mounting, ranges = zip(*rows, strict=True)
            bags[path] = Samples(np.array(views), np.array(mounting, np.float32), np.array(ranges, np.float32))
    if len(bags) < 2:
        raise InputError(
            f"{folder}: holds {len(bags)} bags in which a LiDAR or range sensor measures what the cameras see; "
            "record at least two, since one is held back"
        )
    held_back = list(bags)[1::HELD_BACK_EVERY]
    kept, held = ([bags[path] for path in bags if (path in held_back) == side] for side in (False, True))
    return joined(kept), joined(held), held_back


def fine_tune(checkpoint: Path, vision: Vision, settings: SeeingSettings, own: Samples, held_back: Samples) -> None:
    def shard(number: int) -> Samples:
        if number == HELD_BACK:
            return held_back
        rendered = seeing.shard(settings, number, wandering_poses)
        rng = np.random.default_rng((settings.seed, number))
        picks = rng.integers(len(own.views), size=round(OWN_PER_RENDERED * len(rendered.views)))
        return joined([rendered, Samples(*(part[picks] for part in own))])

    study(checkpoint, vision, settings, shard, seeing.loss, seeing.measure)
