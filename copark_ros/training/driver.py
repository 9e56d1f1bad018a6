"""The driving network: rays, target, motion and the state cache in, steering and speed out."""

from typing import Any

import torch
from torch import Tensor, nn

from copark_ros.core.geometry import HULL_RAYS
from copark_ros.policy import cache_values
from copark_ros.policy.interface import BODY_SIZE, GRU_UNITS, MOTION_SIZE

STEERS = (-1.0, -0.75, -0.5, -0.3, -0.15, -0.05, 0.0, 0.05, 0.15, 0.3, 0.5, 0.75, 1.0)
SPEEDS_MPS = (0.12, 0.3, 0.6, 1.2)
LENGTH_SCALES_M = (0.15, 0.6, 2.5, 10.0)
ANGLE_SCALES_RAD = (0.03, 0.15, 0.7)
TARGET_FEATURES = 5 * len(LENGTH_SCALES_M) + len(ANGLE_SCALES_RAD) + 2
FEATURES = 2 * HULL_RAYS + TARGET_FEATURES + MOTION_SIZE + BODY_SIZE
TYPICAL_BODY, BODY_SPREAD = (1.4, 2.3, 0.93, 2.75, 0.62), (0.2, 0.4, 0.1, 0.4, 0.08)
WIDTH = 256


def _drawn(logits: Tensor) -> Tensor:
    below = logits.T.contiguous().softmax(0).cumsum(0) < torch.rand(len(logits))
    return below.sum(0).clamp(max=logits.shape[1] - 1)


def target_features(target: Tensor, body: Tensor) -> Tensor:
    """The goal error in the goal's frame and in the car's, each at several saturating scales."""
    x, y, yaw = target.unbind(-1)
    cos, sin = yaw.cos(), yaw.sin()
    lengths = torch.stack([x, y, y + body[:, 0] * sin, cos * x + sin * y, cos * y - sin * x], -1)
    scaled = (
        (lengths[:, :, None] / target.new_tensor(LENGTH_SCALES_M)).flatten(1),
        yaw[:, None] / target.new_tensor(ANGLE_SCALES_RAD),
    )
    return 1.5 * torch.cat([torch.cat(scaled, -1).tanh(), torch.stack([cos, sin], -1)], -1)


def body_features(body: Tensor) -> Tensor:
    return (body - body.new_tensor(TYPICAL_BODY)) / body.new_tensor(BODY_SPREAD) / 2


class Agent(nn.Module):
    """What PPO trains. A choice is one of two ways, then one from each of that way's own two heads."""

    state_size = GRU_UNITS

    def __init__(self, features: int, firsts: int, seconds: int, width: int, layers: int) -> None:
        super().__init__()
        self._firsts = firsts
        self.scales = nn.Buffer(torch.tensor(list(cache_values.SCALES.values())), persistent=False)
        self.gru = nn.GRUCell(cache_values.VALUES, GRU_UNITS)
        self.entry = nn.Linear(features + GRU_UNITS, width)
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.head = nn.Linear(width, 2 + 2 * (firsts + seconds))
        nn.init.normal_(self.head.weight, std=0.002)
        nn.init.zeros_(self.head.bias)

    @staticmethod
    def features(rays: Tensor, earlier_rays: Tensor, target: Tensor, motion: Tensor, body: Tensor) -> Tensor:
        """`earlier_rays` of zero mean that there are none."""
        closeness = (rays + 0.15).log()
        closing = (closeness - (earlier_rays + 0.15).log()).clamp(-0.5, 0.5) * (earlier_rays > 0)
        return torch.cat(
            [0.7 * closeness, closing, target_features(target, body), body_features(body), 1.5 * motion], -1
        )

    def widened(self, features: Tensor, batch: Any) -> Tensor:
        """With what else this agent may know."""
        return features

    def remember(self, cache: Tensor, state: Tensor) -> Tensor:
        return self.gru((cache / self.scales).tanh(), state)

    def forward(self, features: Tensor, summary: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The value, the logit of the second way, and each head's logits for both ways."""
        x = nn.functional.silu(self.entry(torch.cat([features, summary], -1)))
        for layer in self.hidden:
            x = x + nn.functional.silu(layer(x))
        with torch.autocast(x.device.type, enabled=False):
            out = self.head(x.float())
        heads = out[:, 2:].unflatten(1, (2, -1))
        return out[:, 0], out[:, 1], heads[..., : self._firsts], heads[..., self._firsts :]

    @staticmethod
    def sample(way: Tensor, firsts: Tensor, seconds: Tensor) -> Tensor:
        ways, rows = (torch.rand(len(way)) < way.sigmoid()).long(), torch.arange(len(way))
        return torch.stack([ways, _drawn(firsts[rows, ways]), _drawn(seconds[rows, ways])], -1)


class Driver(Agent):
    """The ways are reverse and forward, and the heads steering and speed."""

    def __init__(self) -> None:
        super().__init__(FEATURES, len(STEERS), len(SPEEDS_MPS), WIDTH, layers=3)
        self.steers = nn.Buffer(torch.tensor(STEERS), persistent=False)
        self.speeds = nn.Buffer(torch.tensor(SPEEDS_MPS), persistent=False)

    def forward(self, features: Tensor, summary: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        value, forward, steer, speed = super().forward(features, summary)
        # Starting from "carry on the same way" makes early exploration go somewhere.
        return value, forward + 1.5 * features[:, -2], steer, speed

    def actions(self, choice: Tensor) -> Tensor:
        return torch.stack([self.steers[choice[:, 1]], self.speeds[choice[:, 2]] * (2 * choice[:, 0] - 1)], -1)

    def decide(self, features: Tensor, summary: Tensor) -> Tensor:
        """The likelier direction with its mean steering (as a share of full lock) and speed."""
        _, forward, steer, speed = self(features, summary)
        steer, speed = steer.softmax(-1) @ self.steers, speed.softmax(-1) @ self.speeds
        return torch.where(
            forward[:, None] > 0,
            torch.stack([steer[:, 1], speed[:, 1]], -1),
            torch.stack([steer[:, 0], -speed[:, 0]], -1),
        )
