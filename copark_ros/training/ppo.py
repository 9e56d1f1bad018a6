"""PPO, for the driver and for the Disturber."""

import math
import pickle
import random
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from copark_ros.core.cluster import cluster
from copark_ros.core.geometry import Array, wrap
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Scene
from copark_ros.training import learning
from copark_ros.training.batch import Scenes, pack
from copark_ros.training.curves import Curves
from copark_ros.training.disturber import Disturber
from copark_ros.training.driver import Agent, Driver
from copark_ros.training.driving_env import DrivingEnv, seed_kernels
from copark_ros.training.game import Game
from copark_ros.training.rewards import CONTACT, PARKED, RUNNING, TIMEOUT, USUAL, Stakes

LEAST_CARS = 32  # for a core of a cluster
FROM_START, CALM, UPSETS = 1, 7, slice(8, None)  # columns of an episode that has ended


@dataclass(frozen=True)
class PpoSettings:
    name: str = "drive"
    updates: int = 3500
    scenes: int = 24_000
    cars: int = 1024
    horizon: int = 32
    chunk: int = 4  # steps through which the GRU is unrolled
    minibatch: int = 4096
    rate: float = 8e-4
    gamma: float = 0.993
    gae_lambda: float = 0.92
    clip: float = 0.2
    entropy: tuple[float, float] = (0.01, 0.001)  # at the start and at the end
    first_slack: float = 6.0  # times the parking tolerances; it shrinks to 1 as success rises
    first_wander_share: float = 0.6  # of episodes that start part of the way in; it falls to a quarter
    error_span_m: float = 0.0
    tyre_lag_m: float = 0.0
    tight_sevenths: int = 1  # of the scenes
    stakes: Stakes = USUAL
    seed: int = 0
    own_scenes: tuple[Scene, ...] = ()


def training_scene(seed: str, index: int, own: tuple[Scene, ...] = (), tight_sevenths: int = 1) -> Scene:
    """Every fifth is one of the user's `own`, if there are any."""
    if own and index % 5 == 1:
        scene = random.Random(f"{seed}/{index}").choice(own)
        return scene.seen_from(scene.goal)
    tight = index % 7 < tight_sevenths
    # Angled slots are never hard to enter, so most tight scenes are of the other kinds.
    kind = ("bay", "parallel")[index // 6 % 2] if tight and index % 11 else ""
    return generate(seed, index, kind, fleet=index % 2 == 0, tight=tight)


def driving_scene(seed: str, index: int, own: tuple[Scene, ...], tight_sevenths: int) -> Scene:
    """Now and then the car leaves its slot, or the lot is empty and the car points anywhere."""
    scene = training_scene(seed, index, own, tight_sevenths)
    if index % 25 == 12:
        return scene.model_copy(update={"start": scene.goal, "goal": scene.start})
    if index % 25:
        return scene
    return scene.model_copy(update={"obstacles": [], "start": (*scene.start[:2], wrap(index))})


def _likelihood(way: Tensor, firsts: Tensor, seconds: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
    """The log probability and the entropy of choices."""
    rows = torch.arange(len(choice), device=choice.device)
    heads = (torch.stack([-way / 2, way / 2]), firsts[rows, choice[:, 0]].T, seconds[rows, choice[:, 0]].T)
    logs = [head.contiguous().log_softmax(0) for head in heads]
    chosen = sum(each.gather(0, choice[None, :, n])[0] for n, each in enumerate(logs))
    return chosen, -sum((each.exp() * each).sum(0) for each in logs)  # type: ignore[return-value]


@torch.no_grad()
def _roll_out(game: Game, settings: PpoSettings) -> tuple[dict[str, Tensor], Array]:
    """Also a row for each episode that ended: its ending, its summary, whether it was calm, and its upsets."""
    observer, batch, ended = game.learner, game.env.batch, []
    steps: list[dict[str, Tensor]] = []
    for _ in range(settings.horizon + 1):
        features, cache, state = observer.look()
        with learning.mixed_precision():
            value, *logits = observer.agent(features, state)
        if len(steps) == settings.horizon:
            break
        choice = Agent.sample(*logits)
        step = {"features": features, "cache": cache, "state": observer.state, "choice": choice, "value": value}
        step["log_p"] = _likelihood(logits[0], logits[1], logits[2], choice)[0]
        reward, running = game.play(choice, state)
        # Running out of time says nothing about the state, so its value stands in for the rest of the episode.
        step["reward"] = reward + settings.gamma * value * torch.from_numpy(batch.ending == TIMEOUT)
        step["running"] = running.float()
        ended.append(
            np.column_stack([batch.ending, batch.summary, game.calm, batch.past_upsets])[batch.ending != RUNNING]
        )
        steps.append(step)
    advantage = torch.zeros_like(value)
    for step in reversed(steps):
        onward = settings.gamma * step["running"]
        advantage = step["reward"] + onward * value - step["value"] + onward * settings.gae_lambda * advantage
        step["advantage"], value = advantage, step["value"]
    # Each tensor becomes (step in chunk, chunk, ...).
    return {
        key: torch.stack([torch.cat([s[key] for s in steps[n :: settings.chunk]]) for n in range(settings.chunk)])
        for key in steps[0]
    }, np.concatenate(ended)


def _roll_out_afar(packed: bytes, scenes: Scenes, settings: PpoSettings, seed: int) -> bytes:
    """A game travels pickled, since Ray's own arrays are read-only."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    seed_kernels(seed)
    game = pickle.loads(packed)
    game.env.scenes = Scenes(*map(np.array, scenes))
    rolled = _roll_out(game, settings)
    game.env.scenes = None
    return pickle.dumps((game, *rolled))


class Arena:
    """The cars of one training run: a game here, or one for each core of the cluster."""

    def __init__(self, settings: PpoSettings, driver: Driver, seed: int, disturber: Disturber | None = None) -> None:
        name, self._settings, self._cluster = f"{settings.name}-{settings.seed}", settings, cluster()
        scenes = pack(
            [driving_scene(name, n, settings.own_scenes, settings.tight_sevenths) for n in range(settings.scenes)]
        )
        parts = min(self._cluster.cores, max(1, settings.cars // LEAST_CARS)) if self._cluster else 1
        self._rng, self._agents = np.random.default_rng(seed), (driver, disturber)
        self._shared = self._cluster.share(scenes) if self._cluster else None
        envs = [
            DrivingEnv(scenes, settings.cars // parts, seed * parts + n, 0.5, settings.stakes) for n in range(parts)
        ]
        self.games = [Game(env, driver, disturber) for env in envs]
        for env in envs:
            env.slack, env.error_span_m = settings.first_slack, settings.error_span_m
            env.tyre_lag_m = settings.tyre_lag_m

    def roll_out(self) -> tuple[dict[str, Tensor], Array]:
        if not self._cluster:
            return _roll_out(self.games[0], self._settings)
        tasks = []
        for game in self.games:
            game.env.scenes = None  # type: ignore[assignment]
            given = self._shared, replace(self._settings, own_scenes=()), int(self._rng.integers(2**31))
            tasks.append(self._cluster.submit(_roll_out_afar, pickle.dumps(game), *given))
        games, rollouts, ended = zip(*(pickle.loads(task.result()) for task in tasks), strict=True)
        self.games = [game.with_agents(*self._agents) for game in games]
        return {key: torch.cat([each[key] for each in rollouts], 1) for key in rollouts[0]}, np.concatenate(ended)


def _loss(agent: Agent, part: dict[str, Tensor], clip: float, entropy_weight: float) -> Tensor:
    state, summaries = part["state"][0], []
    for cache, running in zip(part["cache"], part["running"], strict=True):
        summaries.append(agent.remember(cache, state))
        state = summaries[-1] * running[:, None]
    flat = {key: each.flatten(0, 1) for key, each in part.items()}
    with learning.mixed_precision(state.device.type):
        value, *logits = agent(flat["features"], torch.cat(summaries))
    log_p, entropy = _likelihood(logits[0], logits[1], logits[2], flat["choice"])
    advantage = (flat["advantage"] - flat["advantage"].mean()) / (flat["advantage"].std() + 1e-6)
    ratio = (log_p - flat["log_p"]).exp()
    gain = torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()
    return 2 * (value - flat["value"] - flat["advantage"]).square().mean() - gain - entropy_weight * entropy.mean()


class Learner:
    """It learns on the GPU if there is one. The agent that plays stays on the processor, with the environment."""

    def __init__(self, agent: Agent, settings: PpoSettings, rate: float) -> None:
        self._agent, self._settings = agent, settings
        self.model = agent if learning.DEVICE == "cpu" else deepcopy(agent).to(learning.DEVICE)
        hidden = [self.model.entry.weight, *(each for each in self.model.hidden.parameters() if each.dim() == 2)]
        self.optimiser = learning.Optimiser(self.model, hidden, rate, decay=0.01)

    def resume(self, checkpoint: Path) -> dict[str, Any]:
        progress = learning.load(checkpoint, self.model, self.optimiser) if checkpoint.exists() else {}
        self._agent.load_state_dict(self.model.state_dict())
        return progress

    def learn(self, rollout: dict[str, Tensor], entropy_weight: float, share_of_rate: float) -> None:
        rollout, settings = {key: learning.on_device(each) for key, each in rollout.items()}, self._settings
        for chunks in learning.on_device(torch.randperm(rollout["value"].shape[1])).split(
            settings.minibatch // settings.chunk
        ):
            part = {key: each.index_select(1, chunks) for key, each in rollout.items()}
            self.optimiser.step(_loss(self.model, part, settings.clip, entropy_weight), share_of_rate)
        self._agent.load_state_dict(self.model.state_dict())


def measures(ended: Array) -> dict[str, float]:
    """Of the episodes that began at their scene's start."""
    runs = ended[ended[:, FROM_START] == 1]
    shares = {
        name: np.sum(runs[:, 0] == each) / max(1, len(runs))
        for name, each in (("parked", PARKED), ("contact", CONTACT))
    }
    parked = runs[runs[:, 0] == PARKED]
    means = parked[:, 2:6].sum(0) / max(1, len(parked)) * (1, 1, 1, math.degrees(1))
    return shares | dict(zip(("seconds", "gear changes", "metres off", "degrees off"), means, strict=True))


def narrowed(slack: float, endings: Array) -> float:
    """The curriculum: the tolerances shrink after each rollout in which most episodes parked."""
    return max(1.0, slack * 0.99) if np.sum(endings == PARKED) > 0.75 * (len(endings) + 1) else slack


def train_driver(checkpoint: Path, settings: PpoSettings, driver: Driver) -> Driver:
    """Carries `driver` on, from the checkpoint if there is one."""
    learner = Learner(driver, settings, settings.rate)
    progress = learner.resume(checkpoint)
    done, slack = progress.get("update", 0), progress.get("slack", settings.first_slack)
    if done >= settings.updates:
        return driver
    torch.manual_seed(settings.seed + done)
    arena, ended, curves = Arena(settings, driver, settings.seed + done), [], Curves(checkpoint, done)
    for update in range(done + 1, settings.updates + 1):
        elapsed = update / settings.updates
        for game in arena.games:
            game.env.slack, game.env.wander_share = slack, max(0.25, settings.first_wander_share - 2 * elapsed)
        rollout, episodes = arena.roll_out()
        ended.append(episodes)
        learner.learn(rollout, float(np.interp(elapsed, (0, 0.8), settings.entropy)), min(update / 5, 1.02 - elapsed))
        slack = narrowed(slack, episodes[:, 0])
        if update % 50 == 0 or update == settings.updates:
            learning.save(checkpoint, learner.model, learner.optimiser, update=update, slack=slack)
            curves.note(update, settings.updates, {"tolerance": slack} | measures(np.concatenate(ended)))
            ended.clear()
    return driver
