"""Supervised training on a pool of rendered shards. New ones replace the oldest, so nothing is stored on disk."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from copark_ros.core.cluster import cluster
from copark_ros.sim.scene import Scene
from copark_ros.training import learning
from copark_ros.training.curves import Curves

HELD_BACK = -1  # the number of the shard that is never trained on
HELD_BACK_EVERY = 5  # of a user's bags or manoeuvres
OWN_PER_RENDERED = 1.5  # the rendered samples keep a network from forgetting what the bags do not show
MOST_HEAD_START, SAVE_EVERY_S = 30, 60
# One renderer keeps up with a processor, and a GPU needs every other core.
RENDERERS = min(1 if learning.DEVICE == "cpu" else 32, len(os.sched_getaffinity(0)) - 1)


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


def joined[Shard: tuple](parts: Sequence[Shard]) -> Shard:
    """Named tuples of arrays, one below the other."""
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


class _Shards(Dataset):
    def __init__(self, render: Callable[[int], Any]) -> None:
        self._render = render

    def __getitem__(self, number: int) -> Any:
        return self._render(number)


def _in_turn(render: Callable[[int], Any], numbers: range, renderers: int) -> Iterator[Any]:
    """As tensors. Forked renderers inherit the compiled kernels."""
    if afar := cluster():
        return ([torch.tensor(part) for part in shard] for shard in afar.in_turn(render, numbers))
    apart = {"multiprocessing_context": "fork", "worker_init_fn": lambda _: os.nice(10)} if renderers else {}
    return iter(DataLoader(_Shards(render), None, sampler=numbers, num_workers=renderers, **apart))


class _Pool:
    """Shards of equal length, on the device. A new one replaces the oldest."""

    def __init__(self, shards: int) -> None:
        self._shards, self._added, self._filled, self._parts = shards, 0, 0, list[Tensor]()

    def add(self, shard: Sequence[Tensor]) -> None:
        self._parts = self._parts or [part.new_empty((self._shards, *part.shape)) for part in shard]
        for pooled, part in zip(self._parts, shard, strict=True):
            pooled[self._added % self._shards] = part
        self._added += 1
        self._filled = min(self._added, self._shards) * len(shard[0])

    def draw(self, count: int, rng: np.random.Generator) -> list[Tensor]:
        picks = learning.on_device(rng.integers(self._filled, size=count))
        return [pooled.flatten(0, 1)[picks] for pooled in self._parts]


def study(
    checkpoint: Path,
    network: nn.Module,
    lessons: Lessons,
    shard: Callable[[int], Any],
    loss: Callable[[Any, list[Tensor], np.random.Generator], Tensor],
    measure: Callable[[Any, Any], dict[str, float]],
    sift: Callable[[list[Tensor], np.random.Generator], list[Tensor]] = lambda parts, _: parts,
    hidden: list[Tensor] | None = None,
) -> None:
    """A shard is a tuple of arrays, with a sample in each row. It resumes from the checkpoint, if there is one.

    `hidden` are the weights for Muon, if not the convolutions'.
    """
    torch.backends.cudnn.benchmark = True
    network.to(learning.DEVICE)
    kernels = (each for each in network.modules() if isinstance(each, nn.Conv2d) and each is not network.head)
    optimiser = learning.Optimiser(network, hidden or [each.weight for each in kernels], lessons.rate, decay=0.03)
    done = learning.load(checkpoint, network, optimiser)["step"] if checkpoint.exists() else 0
    if done < lessons.steps:
        rng, pool = np.random.default_rng((lessons.seed, done)), _Pool(lessons.pool_shards)
        held_back, head_start = shard(HELD_BACK), 1 + min(lessons.pool_shards // 5, MOST_HEAD_START)
        first, last = (step // lessons.steps_per_shard for step in (done, lessons.steps))
        shards = _in_turn(shard, range(first, last + head_start), RENDERERS)
        kept = (sift([learning.on_device(part) for part in each], rng) for each in shards)
        for each in islice(kept, head_start):
            pool.add(each)
        curves, saved = Curves(checkpoint, done), time.monotonic()
        for step in range(done + 1, lessons.steps + 1):
            if step % lessons.steps_per_shard == 0:
                pool.add(next(kept))
            share_of_rate = min(step / 100, 1 - (1 - lessons.last_rate_share) * step / lessons.steps)
            optimiser.step(loss(network, pool.draw(lessons.batch, rng), rng), share_of_rate)
            if time.monotonic() > saved + SAVE_EVERY_S or step == lessons.steps:
                learning.save(checkpoint, network, optimiser, step=step)
                saved = time.monotonic()
                curves.note(step, lessons.steps, measure(network, held_back))
    network.cpu()
