"""Supervised training on a pool of rendered shards. New ones replace the oldest, so nothing is stored on disk."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from copark_ros.sim.scene import Scene
from copark_ros.training import learning

log = logging.getLogger(__name__)

HELD_BACK = -1  # the number of the shard that is never trained on


@dataclass(frozen=True)
class Lessons:
    name: str = "see"
    steps: int = 30_000
    batch: int = 64
    rate: float = 2e-3
    last_rate_share: float = 0.3
    shard_scenes: int = 50
    pool_shards: int = 80
    steps_per_shard: int = 125
    seed: int = 0
    own_scenes: tuple[Scene, ...] = ()


def study(
    checkpoint: Path,
    network: nn.Module,
    lessons: Lessons,
    shard: Callable[[int, np.random.Generator], Any],
    loss: Callable[[Any, list[Tensor], np.random.Generator], Tensor],
    describe: Callable[[Any, Any], str],
) -> None:
    """A shard is a tuple of arrays, with a sample in each row. It resumes from the checkpoint, if there is one."""
    kernels = (each for each in network.modules() if isinstance(each, nn.Conv2d) and each is not network.head)
    optimiser = learning.Optimiser(network, [each.weight for each in kernels], lessons.rate, decay=0.03)
    done = learning.load(checkpoint, network, optimiser)["step"] if checkpoint.exists() else 0
    if done >= lessons.steps:
        return
    rng, head_start = np.random.default_rng((lessons.seed, done)), lessons.pool_shards // 5
    held_back, made = shard(HELD_BACK, rng), head_start + done // lessons.steps_per_shard
    pool = [shard(number, rng) for number in range(made - head_start, made + 1)]
    started = time.monotonic()
    for step in range(done + 1, lessons.steps + 1):
        if step % lessons.steps_per_shard == 0:
            pool = [*pool, shard(head_start + step // lessons.steps_per_shard, rng)][-lessons.pool_shards :]
        picks = [(pool[n], rng.integers(len(pool[n][0]))) for n in rng.integers(len(pool), size=lessons.batch)]
        batch = [torch.from_numpy(np.array([each[k][at] for each, at in picks])) for k in range(len(held_back))]
        share_of_rate = min(step / 100, 1 - (1 - lessons.last_rate_share) * step / lessons.steps)
        optimiser.step(loss(network, batch, rng), share_of_rate)
        if step % 1000 == 0 or step == lessons.steps:
            learning.save(checkpoint, network, optimiser, step=step)
            rate = (step - done) * lessons.batch / (time.monotonic() - started)
            log.info(
                "%s %d/%d, %.0f pictures/s: %s", lessons.name, step, lessons.steps, rate, describe(network, held_back)
            )
