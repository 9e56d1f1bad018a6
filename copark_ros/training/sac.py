"""Soft actor-critic over the hybrid policy's moves. They are few, so every expectation over them is exact."""

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from copark_ros.planning.moves import ACTIONS, FEATURES
from copark_ros.sim.scene import Scene
from copark_ros.training import learning
from copark_ros.training.curves import Curves
from copark_ros.training.driving_env import seed_kernels
from copark_ros.training.hybrid_env import FINISHED, RUNNING, TIMEOUT, HybridEnv, pack
from copark_ros.training.ppo import driving_scene

WIDTH, MASKED = 256, -1e4


@dataclass(frozen=True)
class SacSettings:
    name: str = "hybrid"
    updates: int = 26_000
    scenes: int = 8000
    cars: int = 256  # each makes one move for each update
    batch: int = 1024
    remembered: int = 3000  # moves of each car
    rate: float = 8e-4
    gamma: float = 0.985
    temperature: tuple[float, float] = (0.02, 0.004)  # at the start and at the end
    target_rate: float = 0.02
    from_start_share: float = 0.35
    seed: int = 0
    own_scenes: tuple[Scene, ...] = ()


class Agent(nn.Module):
    """The actor and the two critics are heads on one trunk."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = nn.Linear(FEATURES, WIDTH)
        self.hidden = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.head = nn.Linear(WIDTH, 3 * (ACTIONS + 1))
        nn.init.normal_(self.head.weight, std=0.002)

    def heads(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The actor's logits, and each critic's value of each move."""
        x = nn.functional.silu(self.entry(features))
        for layer in self.hidden:
            x = x + nn.functional.silu(layer(x))
        with torch.autocast("cpu", enabled=False):
            out = self.head(x.float()).unflatten(1, (3, -1))
        return 4 * out[:, 0, 1:], out[:, 1:, :1] + out[:, 1:, 1:]

    def forward(self, features: Tensor) -> Tensor:
        return self.heads(features)[0]


def _evaluated(agent: Agent, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    with learning.mixed_precision():
        logits, values = agent.heads(features)
    return logits.masked_fill(~mask, MASKED).log_softmax(-1), values


class Replay:
    """Indexed by time and car, so that a move's successor is the next row."""

    def __init__(self, settings: SacSettings) -> None:
        shape, self.steps = (settings.remembered, settings.cars), 0
        self.seen, self.mask = torch.empty(*shape, FEATURES), torch.empty(*shape, ACTIONS, dtype=torch.bool)
        self.action, self.ending = torch.empty(2, *shape, dtype=torch.long)
        self.reward = torch.empty(shape)

    @torch.no_grad()
    def play(self, env: HybridEnv, agent: Agent) -> None:
        row, cars = self.steps % len(self.seen), env.cars
        self.seen[row], self.mask[row] = torch.from_numpy(cars.seen), torch.from_numpy(cars.mask)
        log_p = _evaluated(agent, self.seen[row], self.mask[row])[0]
        self.action[row] = (log_p - torch.empty_like(log_p).exponential_().log()).argmax(-1)
        env.step(self.action[row].numpy())
        self.reward[row], self.ending[row] = torch.from_numpy(cars.reward), torch.from_numpy(cars.ending)
        self.steps += 1

    def loss(self, agent: Agent, target: Agent, settings: SacSettings, temperature: float) -> Tensor:
        rows, cars = self.reward.shape
        steps = torch.randint(max(0, self.steps - rows), self.steps - 1, (settings.batch,))
        at = steps % rows * cars + torch.randint(cars, (settings.batch,))
        onward = (at + cars) % (rows * cars)
        seen, mask, ending = self.seen.flatten(0, 1), self.mask.flatten(0, 1), self.ending.flatten()[at]
        with torch.no_grad():
            log_p, values = _evaluated(target, seen.index_select(0, onward), mask.index_select(0, onward))
            soft_value = (log_p.exp() * (values.amin(1) - temperature * log_p)).sum(-1)
            wanted = self.reward.flatten()[at] + settings.gamma * soft_value * (ending == RUNNING)
        log_p, values = _evaluated(agent, seen.index_select(0, at), mask.index_select(0, at))
        taken = values.gather(2, self.action.flatten()[at, None, None].expand(-1, 2, 1))[..., 0]
        # What follows a timeout was never seen.
        critic = (
            nn.functional.huber_loss(taken, wanted[:, None].expand(-1, 2), "none", 0.3) * (ending != TIMEOUT)[:, None]
        ).mean()
        # The best policy for given values is their softmax. Aiming at it revives moves that the actor has given up.
        best = (values.detach().amin(1) / temperature).masked_fill(~mask.index_select(0, at), MASKED).softmax(-1)
        return 20 * critic - 0.03 * (best * log_p).sum(-1).mean()


def train_hybrid(checkpoint: Path, settings: SacSettings) -> Agent:
    torch.manual_seed(settings.seed)
    agent = Agent()
    hidden = [agent.entry.weight, *(each for each in agent.hidden.parameters() if each.dim() == 2)]
    optimiser = learning.Optimiser(agent, hidden, settings.rate, decay=0.01)
    done = learning.load(checkpoint, agent, optimiser)["update"] if checkpoint.exists() else 0
    if done >= settings.updates:
        return agent
    name = f"{settings.name}-{settings.seed}"
    courses = pack([driving_scene(name, n, settings.own_scenes, 5) for n in range(settings.scenes)], settings.seed)
    seed_kernels(settings.seed + done)
    env, replay, target = (
        HybridEnv(courses, settings.cars, settings.from_start_share),
        Replay(settings),
        copy.deepcopy(agent),
    )
    for _ in range(min(settings.updates + 1, 200)):
        replay.play(env, agent)
    ended, curves = [np.empty((0, 2))], Curves(checkpoint, done)
    for update in range(done + 1, settings.updates + 1):
        elapsed = update / settings.updates
        replay.play(env, agent)
        ended.append(np.column_stack([env.cars.ending, env.cars.from_start])[env.cars.ending != RUNNING])
        temperature = float(np.interp(elapsed, (0, 0.7), settings.temperature))
        optimiser.step(replay.loss(agent, target, settings, temperature), min(update / 100, 1.03 - elapsed))
        with torch.no_grad():
            torch._foreach_lerp_(list(target.parameters()), list(agent.parameters()), settings.target_rate)
        if update % 1000 == 0 or update == settings.updates:
            learning.save(checkpoint, agent, optimiser, update=update)
            endings, from_start = np.concatenate(ended).T
            parts = {"finished from the start": from_start == 1, "finished from part way": from_start == 0}
            shares = {name: np.sum(endings[part] == FINISHED) / max(1, part.sum()) for name, part in parts.items()}
            curves.note(update, settings.updates, shares)
            ended.clear()
    return agent
