"""Supervised training of the vision network."""

import math
import zlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from copark_ros.sensing.view import AZIMUTHS_RAD, is_credible
from copark_ros.training import learning
from copark_ros.training.learning import on_device
from copark_ros.training.lessons import Lessons, study
from copark_ros.training.ppo import training_scene
from copark_ros.training.vision import BINS, Vision, to_bins, to_metres
from copark_ros.training.vision_data import PoseSource, Samples, render

LABEL_SPREAD_BINS = 0.55


@dataclass(frozen=True)
class SeeingSettings(Lessons):
    most_patches: int = 7  # painted on the ground of a scene, with as many cracks and half as many shadows
    wild_share: float = 0.0  # of the scenes
    foul_share: float = 0.0  # of the other scenes
    crowd_share: float = 0.0  # of the scenes
    kept_share: float = 1.0  # of each shard: mostly the views that the network gets most wrong
    frames: int = 1  # in each view


def shard(settings: SeeingSettings, number: int, poses: PoseSource) -> Samples:
    name = f"{settings.name}-{settings.seed}-{number}"
    seed = zlib.crc32(name.encode())
    scenes = [training_scene(name, index, settings.own_scenes) for index in range(settings.shard_scenes)]
    looks = settings.most_patches, settings.wild_share, settings.foul_share, settings.crowd_share
    return render(scenes, poses(scenes, seed), seed, *looks, frames=settings.frames)


def _from_body_m(ranges: Tensor, mounting: Tensor) -> Tensor:
    """Roughly. What is near the body decides whether the car touches it, and a mirror's outer columns run along it."""
    azimuths = on_device(AZIMUTHS_RAD).float()
    half_side_m = torch.where(mounting[:, 1:] > 0, 0.9, 2.4)
    return torch.hypot(ranges * azimuths.cos(), (ranges * azimuths.sin().abs() - half_side_m).relu())


def loss(vision: Vision, batch: list[Tensor], rng: np.random.Generator) -> Tensor:
    views, mounting, ranges = batch
    half = len(views) // 2
    views[:half], ranges[:half] = views[:half].flip(2), ranges[:half].flip(1)
    images = Vision.normalise(views) * on_device(rng.uniform(0.75, 1.3, (len(views), 1, 1, 1))).float()
    with learning.mixed_precision(views.device.type):
        logits = vision(images, mounting)
    return depth_loss(logits, mounting, ranges)


def depth_loss(logits: Tensor, mounting: Tensor, ranges: Tensor) -> Tensor:
    """Columns whose distance is NaN do not count."""
    known, ranges = ranges.isfinite(), ranges.nan_to_num()
    label = (
        -0.5 * ((torch.arange(BINS, device=logits.device) - to_bins(ranges)[..., None]) / LABEL_SPREAD_BINS).square()
    ).softmax(-1)
    nearer = torch.minimum(ranges, to_metres(logits.detach().argmax(-1)))
    weight = 0.3 + 1.5 / (1 + _from_body_m(nearer, mounting).square() / 2)
    return -(known * weight * (label * logits.log_softmax(-1)).sum(-1)).sum() / known.sum().clamp(min=1)


@torch.no_grad()
def _errors(vision: Vision, views: Tensor, mounting: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """How much too far each column reads, and whether the driver is shown it."""
    vision.eval()
    at_once = 2048 if views.is_cuda else 64
    with learning.mixed_precision(views.device.type):
        parts = zip(views.split(at_once), mounting.split(at_once), strict=True)
        logits = torch.cat([vision(vision.normalise(v), m) for v, m in parts])
    vision.train()
    range_m, expected_m = vision.decode(logits)
    return range_m - truth, is_credible(range_m, expected_m)


def _hardest(vision: Vision, share: float, samples: list[Tensor], rng: np.random.Generator) -> list[Tensor]:
    """Views are drawn by their gross errors, which stop a car or let it touch. Near ones count most."""
    if share == 1:
        return samples
    (error, _), (_, mounting, truth) = _errors(vision, *samples), samples
    nearer = torch.minimum(truth, truth + error)
    wrong = ((error.abs() > 0.08 + 0.08 * nearer) / (1 + _from_body_m(nearer, mounting).square() / 4)).sum(1)
    chance = (0.5 + wrong.cpu().numpy().astype(float).clip(max=8)) ** 1.5
    kept = on_device(rng.choice(len(wrong), round(share * len(wrong)), replace=False, p=chance / chance.sum()))
    return [part[kept] for part in samples]


def measure(vision: Vision, samples: Samples) -> dict[str, float]:
    views, mounting, truth = (torch.from_numpy(part).to(vision.place.device) for part in samples)
    error, credible = _errors(vision, views, mounting, truth)
    near, middle = truth < 1, (truth >= 1) & (truth < 3)
    phantoms = (error < -0.3) & (error + truth < 1.5)
    thin = (truth < 2) & (torch.minimum(truth.roll(4, 1), truth.roll(-4, 1)) > truth + 0.4)
    nearest = -torch.max_pool1d(-(error + truth).nan_to_num(math.inf), 5, 1, 2)
    found = {
        "error within 1 m": error[near].abs().median(),
        "error to 3 m": error[middle].abs().median(),
        "too far": (error[near] > 0.1).float().mean(),
        "phantoms": phantoms[truth.isfinite()].float().mean(),
        "posts missed": (nearest > 1.1 * truth + 0.15)[thin].float().mean(),
        "views with a phantom": (phantoms & credible & (error < -0.5)).any(1).float().mean(),
    }
    return {name: float(each) for name, each in found.items()}


def describe(vision: Vision, samples: Samples) -> str:
    text = "median error {:.3f} m within 1 m, {:.3f} m to 3 m; over 0.1 m too far {:.2%}, phantoms {:.3%}"
    return text.format(*measure(vision, samples).values())


def train_vision(checkpoint: Path, settings: SeeingSettings, poses: PoseSource, vision: Vision) -> Vision:
    """Carries `vision` on, from the checkpoint if there is one."""
    scenes = math.ceil(settings.shard_scenes / vision.frames)  # clips take as long to render as so many more views
    fresh = partial(shard, replace(settings, frames=vision.frames, shard_scenes=scenes), poses=poses)
    sift = partial(_hardest, vision, settings.kept_share)
    study(checkpoint, vision.train(), settings, fresh, loss, measure, sift)
    return vision
