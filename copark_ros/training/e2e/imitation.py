"""`copark train parking_e2e`. The decoder first learns on a frozen encoder, which is quick; then all of it learns."""

from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from copark_ros.harness.open_loop import Pair, mean_differences
from copark_ros.policy import interface, waypoints
from copark_ros.sensing import view
from copark_ros.training import learning
from copark_ros.training.driver import Driver
from copark_ros.training.e2e.decoder import Decoder
from copark_ros.training.e2e.lift import Lift, Size, efficient_net, in_bytes, mounting_of
from copark_ros.training.e2e.moments import Moments
from copark_ros.training.e2e.teaching import demonstrations
from copark_ros.training.export import write
from copark_ros.training.lessons import HELD_BACK, OWN_PER_RENDERED, Lessons, joined, study
from copark_ros.training.ppo import training_scene
from copark_ros.training.seeing import depth_loss
from copark_ros.training.vision import Vision

STUDENT_SHARES = (0.0, 0.75)  # of the scenes: at first, and from a third of the way on
AT_ONCE = 32

FROZEN = Lessons("waypoints", 8000, 64, 2.5e-3, 0.02, shard_scenes=16, pool_shards=90, steps_per_shard=65)
JOINT = Lessons("end-to-end", 200, 12, 3e-5, 0.1, shard_scenes=8, pool_shards=20, steps_per_shard=50)
FROM_NOTHING = replace(JOINT, steps=400_000, rate=5e-4, last_rate_share=0.01, pool_shards=100)


class Network(nn.Module):
    def __init__(self, size: Size, vision: Vision) -> None:
        super().__init__()
        if size.efficient_net:
            vision = Vision()
            vision.image = efficient_net()
        self.lift, self.decoder = Lift(size, vision), Decoder(size)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, views: Tensor, cameras: Tensor, body: Tensor, goal: Tensor, steps: Tensor) -> tuple[Tensor, ...]:
        ground, memory = self.decoder.survey(self.lift(views, cameras, body)[0], body, goal)
        return ground, memory, self.decoder.answers(*self.decoder(ground, memory, body, goal, steps))

    def grid(self, views: Tensor, cameras: Tensor, body: Tensor) -> tuple[Tensor, Tensor | None]:
        """And the logits of depth, unless `views` were lifted beforehand."""
        return self.lift(views, cameras, body) if views.dim() == 5 else (views / 255, None)


def export(network: Network, path: Path) -> None:
    inputs = {
        "views": torch.zeros(1, 4, view.ROWS, view.COLUMNS, 3, dtype=torch.uint8),
        "cameras": torch.ones(1, 4, 3),
        "body": torch.ones(1, interface.BODY_SIZE),
        "goal": torch.zeros(1, 3),
        "steps": torch.zeros(1, network.lift.size.waypoints, waypoints.STEP_SIZE),
    }
    write(network.eval(), inputs, ("ground", "memory", "answers"), interface.E2E_FORMAT, path)


def loss(network: Network, batch: list[Tensor], _: np.random.Generator) -> Tensor:
    views, cameras, ranges, body, goal, steps, tokens = batch
    with learning.mixed_precision(views.device.type):
        grid, depths = network.grid(views, cameras, body)
        ways, bins = network.decoder(*network.decoder.survey(grid, body, goal), body, goal, steps)
    total = network.decoder.loss(ways, bins, tokens)
    return total if depths is None else total + depth_loss(depths, mounting_of(cameras), ranges.flatten(0, 1))


@torch.no_grad()
def measure(network: Network, moments: Moments) -> dict[str, float]:
    """Open loop, in metres."""
    pairs, device = list[Pair](), network.decoder.order.device
    locks, was_training = np.tan(moments.body[:, 4]) / moments.body[:, 3], network.training
    network.eval()
    for first in range(0, len(locks), AT_ONCE):
        some, lock = Moments(*(part[first : first + AT_ONCE] for part in moments)), locks[first : first + AT_ONCE]
        views, cameras, _, body, goal, *_ = (torch.from_numpy(part).to(device) for part in some)
        tokens = network.decoder.tokens(network.grid(views, cameras, body)[0], body, goal, some.steps[:, 0], lock)
        pairs += zip(tokens, some.tokens, lock.tolist(), strict=True)
    network.train(was_training)
    return mean_differences(pairs)


@dataclass(frozen=True)
class _Supply:
    """Makes shards in another process, which learns of the student's progress from its checkpoint."""

    lessons: Lessons
    checkpoint: Path
    network: Network  # a copy that stays on the processor
    teacher: Driver
    own: tuple[Moments, Moments] | None  # to learn from, and held back
    lifted: bool

    def _own(self, moments: Moments, count: int, number: int) -> Moments:
        picks = np.random.default_rng((self.lessons.seed, number + 1)).integers(len(moments.goal), size=count)
        some = Moments(*(part[picks] for part in moments))
        if not self.lifted:
            return some
        parts = zip(
            *(torch.from_numpy(part).split(AT_ONCE) for part in (some.views, some.cameras, some.body)), strict=True
        )
        with torch.no_grad():
            return some._replace(views=np.concatenate([in_bytes(self.network.lift(*each)[0]) for each in parts]))

    def __call__(self, number: int) -> Moments:
        lessons, name = self.lessons, f"{self.lessons.name}-{self.lessons.seed}-{number}"
        learnt = number != HELD_BACK and self.checkpoint.exists()
        done = learning.load(self.checkpoint, self.network)["step"] / lessons.steps if learnt else 0.0
        share = float(np.interp(done, (0, 1 / 3), STUDENT_SHARES))
        scenes = [
            training_scene(name, index + 16 * number, lessons.own_scenes) for index in range(lessons.shard_scenes)
        ]
        student = self.network.decoder if share else None
        simulated = demonstrations(scenes, name, self.teacher, self.network.eval().lift, student, share, self.lifted)
        if not self.own:
            return simulated
        own = self._own(self.own[number == HELD_BACK], round(OWN_PER_RENDERED * len(simulated.goal)), number)
        return own if number == HELD_BACK else joined([simulated, own])


def hidden(network: nn.Module) -> list[Tensor]:
    """The weights that Muon takes."""
    named = network.named_parameters()
    return [each for name, each in named if each.dim() > 1 and name.endswith("weight") and ".head." not in name]


def imitate(
    folder: Path, network: Network, teacher: Driver, stages: list[Lessons], own: tuple[Moments, Moments] | None
) -> None:
    for lessons in stages:
        checkpoint, frozen = folder / f"{lessons.name}.pt", lessons.name == FROZEN.name
        supply = _Supply(lessons, checkpoint, deepcopy(network), teacher, own, frozen)
        matrices = hidden(nn.ModuleDict({"decoder": network.decoder}) if frozen else network)
        study(checkpoint, network.train(), lessons, supply, loss, measure, hidden=matrices)
