"""PPO for the driver."""

import logging
import random
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from copark_ros.core.geometry import HULL_RAYS, Array, wrap
from copark_ros.policy.cache_values import VALUES
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Scene
from copark_ros.training import learning
from copark_ros.training.driver import Driver
from copark_ros.training.driving_env import DrivingEnv, pack
from copark_ros.training.rewards import CONTACT, PARKED, RUNNING, TIMEOUT, USUAL, Stakes

log = logging.getLogger(__name__)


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


class Observer:
    """Turns the environment's arrays into the network's inputs, and keeps each car's memory."""

    def __init__(self, env: DrivingEnv, driver: Driver) -> None:
        self.env, self.driver = env, driver
        self.state = torch.zeros(len(env.batch.rays), driver.state_size)
        self.earlier_rays = torch.zeros(len(env.batch.rays), HULL_RAYS)

    def look(self) -> tuple[Tensor, Tensor, Tensor]:
        """The features, the cache's values and the GRU's new state."""
        b = self.env.batch
        rays, target, motion, body = map(torch.from_numpy, (b.rays, b.target, b.motion, b.body))
        cache = torch.from_numpy(b.cache[:, :VALUES]).float()
        features = self.driver.features(rays, self.earlier_rays, target, motion, body)
        return features, cache, self.driver.remember(cache, self.state)

    def act(self, actions: Tensor, state: Tensor) -> Tensor:
        """Step the environment. Returns which episodes go on."""
        rays = torch.from_numpy(self.env.batch.rays).clone()
        self.env.step(actions.numpy())
        running = torch.from_numpy(self.env.batch.ending == RUNNING)
        self.state, self.earlier_rays = state * running[:, None], rays * running[:, None]
        return running


def _likelihood(forward: Tensor, steer: Tensor, speed: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
    """Log probability and entropy of choices (direction, steering index, speed index)."""
    rows = torch.arange(len(choice))
    heads = (torch.stack([-forward / 2, forward / 2]), steer[rows, choice[:, 0]].T, speed[rows, choice[:, 0]].T)
    logs = [head.contiguous().log_softmax(0) for head in heads]
    chosen = sum(each.gather(0, choice[None, :, n])[0] for n, each in enumerate(logs))
    return chosen, -sum((each.exp() * each).sum(0) for each in logs)  # type: ignore[return-value]


def _sample(logits: Tensor) -> Tensor:
    below = logits.T.contiguous().softmax(0).cumsum(0) < torch.rand(len(logits))
    return below.sum(0).clamp(max=logits.shape[1] - 1)


@torch.no_grad()
def _roll_out(observer: Observer, settings: PpoSettings, ended: list[Array]) -> dict[str, Tensor]:
    driver, batch = observer.driver, observer.env.batch
    steps: list[dict[str, Tensor]] = []
    for _ in range(settings.horizon + 1):
        features, cache, state = observer.look()
        with learning.mixed_precision():
            value, forward, steer, speed = driver(features, state)
        if len(steps) == settings.horizon:
            break
        way = (torch.rand(len(forward)) < forward.sigmoid()).long()
        rows = torch.arange(len(way))
        choice = torch.stack([way, _sample(steer[rows, way]), _sample(speed[rows, way])], -1)
        step = {"features": features, "cache": cache, "state": observer.state, "choice": choice, "value": value}
        step["log_p"] = _likelihood(forward, steer, speed, choice)[0]
        actions = torch.stack([driver.steers[choice[:, 1]], driver.speeds[choice[:, 2]] * (2 * way - 1)], -1)
        step["running"] = observer.act(actions, state).float()
        # Running out of time says nothing about the state, so its value stands in for the rest of the episode.
        step["reward"] = torch.from_numpy(batch.reward) + settings.gamma * value * torch.from_numpy(
            batch.ending == TIMEOUT
        )
        ended.append(np.column_stack([batch.ending, batch.summary])[batch.ending != RUNNING])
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
    }


def _loss(driver: Driver, part: dict[str, Tensor], clip: float, entropy_weight: float) -> Tensor:
    state, summaries = part["state"][0], []
    for cache, running in zip(part["cache"], part["running"], strict=True):
        summaries.append(driver.remember(cache, state))
        state = summaries[-1] * running[:, None]
    flat = {key: each.flatten(0, 1) for key, each in part.items()}
    with learning.mixed_precision():
        value, *logits = driver(flat["features"], torch.cat(summaries))
    log_p, entropy = _likelihood(logits[0], logits[1], logits[2], flat["choice"])
    advantage = (flat["advantage"] - flat["advantage"].mean()) / (flat["advantage"].std() + 1e-6)
    ratio = (log_p - flat["log_p"]).exp()
    gain = torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()
    return 2 * (value - flat["value"] - flat["advantage"]).square().mean() - gain - entropy_weight * entropy.mean()


def describe(ended: Array) -> str:
    """Episodes that began at their scene's start, in one line."""
    runs = ended[ended[:, 1] == 1]
    parked = runs[runs[:, 0] == PARKED]
    if not len(parked):
        return f"none of {len(runs)} parked"
    seconds, shifts, metres, radians = parked[:, 2:6].mean(0)
    return (
        f"parked {len(parked) / len(runs):.1%}, contact {np.mean(runs[:, 0] == CONTACT):.2%}, {seconds:.1f} s, "
        f"{shifts:.2f} gear changes, {metres:.3f} m, {np.degrees(radians):.2f} deg"
    )


def train_driver(
    checkpoint: Path, settings: PpoSettings, start_from: Path | None = None, kind: type[Driver] = Driver
) -> None:
    torch.manual_seed(settings.seed)
    driver = kind()
    hidden = [driver.entry.weight, *(each for each in driver.hidden.parameters() if each.dim() == 2)]
    optimiser = learning.Optimiser(driver, hidden, settings.rate, decay=0.01)
    if start_from:
        learning.load(start_from, driver)
    progress = learning.load(checkpoint, driver, optimiser) if checkpoint.exists() else {}
    done = progress.get("update", 0)
    if done >= settings.updates:
        return
    torch.manual_seed(settings.seed + done)
    scenes = pack(
        [
            driving_scene(f"{settings.name}-{settings.seed}", index, settings.own_scenes, settings.tight_sevenths)
            for index in range(settings.scenes)
        ]
    )
    env = DrivingEnv(scenes, settings.cars, settings.seed + done, 0.5, settings.stakes)
    env.slack, env.error_span_m = progress.get("slack", settings.first_slack), settings.error_span_m
    observer, ended, started = Observer(env, driver), [np.empty((0, 7))], time.monotonic()
    for update in range(done + 1, settings.updates + 1):
        elapsed = update / settings.updates
        env.wander_share = max(0.25, settings.first_wander_share - 2 * elapsed)
        rollout = _roll_out(observer, settings, ended)
        entropy_weight = float(np.interp(elapsed, (0, 0.8), settings.entropy))
        for chunks in torch.randperm(rollout["value"].shape[1]).split(settings.minibatch // settings.chunk):
            part = {key: each.index_select(1, chunks) for key, each in rollout.items()}
            optimiser.step(_loss(driver, part, settings.clip, entropy_weight), min(update / 5, 1.02 - elapsed))
        if np.mean(np.concatenate([[RUNNING], *(each[:, 0] for each in ended[-settings.horizon :])]) == PARKED) > 0.75:
            env.slack = max(1.0, env.slack * 0.99)
        if update % 50 == 0 or update == settings.updates:
            learning.save(checkpoint, driver, optimiser, update=update, slack=env.slack)
            rate = (update - done) * settings.cars * settings.horizon / (time.monotonic() - started)
            summary = describe(np.concatenate(ended))
            log.info(
                "%s %d/%d, %.0f steps/s, tolerance x%.1f: %s",
                settings.name,
                update,
                settings.updates,
                rate,
                env.slack,
                summary,
            )
            ended.clear()
