"""The second agent of self-play. It never drives; it picks what goes wrong, and when."""

import numpy as np
import torch
from torch import Tensor

from copark_ros.training import upsets
from copark_ros.training.batch import TIME_S, Batch
from copark_ros.training.driver import FEATURES, Agent

STRENGTHS = np.array([0.25, 0.5, 0.75, 1.0])  # as shares of the kind's present magnitude
RETICENCE = 5.0  # untrained, it tries something about every fourth second, which makes it the random disturber


class Disturber(Agent):
    """A choice is a side, a kind and a strength. It sees what the driver sees, and what it has done so far."""

    def __init__(self) -> None:
        super().__init__(FEATURES + len(upsets.KINDS) + 3, len(upsets.KINDS), len(STRENGTHS), width=128, layers=2)
        with torch.no_grad():
            self.head.bias[2:].view(2, -1)[:, 0] = RETICENCE

    def widened(self, features: Tensor, batch: Batch) -> Tensor:
        time_s, began_s = batch.episode[:, TIME_S], batch.movers[:, :, upsets.BEGAN_S].max(1)
        sent = (batch.movers[:, :, upsets.KIND] > 0).sum(1)
        done = [batch.upsets, np.tanh(time_s / 20), np.tanh((time_s - began_s) / upsets.APART_S), sent / 2]
        return torch.cat([features, torch.from_numpy(np.column_stack(done)).float()], -1)

    def actions(self, choice: Tensor) -> Tensor:
        return choice

    def decide(self, features: Tensor, summary: Tensor) -> Tensor:
        """Frozen, it still draws its choices: the likeliest one is nearly always to wait."""
        return self.sample(*self(features, summary)[1:])
