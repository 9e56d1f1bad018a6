"""A driver, and perhaps a Disturber, at play in the training environment. One learns, and the other is frozen."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from copark_ros.core.geometry import HULL_RAYS, Array
from copark_ros.policy.cache_values import VALUES
from copark_ros.training import learning
from copark_ros.training.disturber import STRENGTHS, Disturber
from copark_ros.training.driver import Driver
from copark_ros.training.driving_env import DrivingEnv
from copark_ros.training.rewards import RUNNING
from copark_ros.training.upsets import KINDS


class Observer:
    """Turns the environment's arrays into an agent's inputs, and keeps each car's memory."""

    def __init__(self, env: DrivingEnv, agent: Any) -> None:
        self.env, self.agent = env, agent
        self.state = torch.zeros(len(env.batch.rays), agent.state_size)
        self.earlier_rays = torch.zeros(len(env.batch.rays), HULL_RAYS)

    def look(self) -> tuple[Tensor, Tensor, Tensor]:
        """The features, the cache's values and the GRU's new state."""
        b = self.env.batch
        rays, target, motion, body = map(torch.from_numpy, (b.rays, b.target, b.motion, b.body))
        cache, self._rays = torch.from_numpy(b.cache[:, :VALUES]).float(), rays.clone()
        features = self.agent.widened(self.agent.features(rays, self.earlier_rays, target, motion, body), b)
        return features, cache, self.agent.remember(cache, self.state)

    def follow(self, state: Tensor) -> Tensor:
        """After a step of the environment. Returns which episodes go on."""
        running = torch.from_numpy(self.env.batch.ending == RUNNING)
        self.state, self.earlier_rays = state * running[:, None], self._rays * running[:, None]
        return running

    def act(self, actions: Tensor, state: Tensor) -> Tensor:
        self.env.step(actions.numpy())
        return self.follow(state)


class Game:
    def __init__(self, env: DrivingEnv, driver: Driver, disturber: Disturber | None = None) -> None:
        self.env, self.driving = env, Observer(env, driver)
        self.disturbing = Observer(env, disturber) if disturber else None
        self.magnitudes = np.ones(len(KINDS))
        self.calm = np.zeros(len(env.batch.rays), bool)  # the cars that are left alone
        self.learner = self.driving

    def with_agents(self, driver: Driver, disturber: Disturber | None) -> "Game":
        """In place of the copies that it brings back from another process."""
        self.driving.agent = driver
        if self.disturbing:
            self.disturbing.agent = disturber
        return self

    def _disturb(self, choice: Array) -> None:
        side, kind, level = choice.T
        self.env.disturb(np.where(self.calm, 0, kind), 2.0 * side - 1, STRENGTHS[level] * self.magnitudes[kind])

    def play(self, choice: Tensor | None = None, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """One step, with the learner's choice if there is one. Returns its reward, and which episodes go on."""
        moves = {}
        for seat in filter(None, (self.disturbing, self.driving)):
            if choice is not None and seat is self.learner:
                moves[seat] = seat.agent.actions(choice), state
            else:
                features, _, remembered = seat.look()
                with learning.mixed_precision():
                    moves[seat] = seat.agent.decide(features, remembered), remembered
        if self.disturbing:
            self._disturb(moves[self.disturbing][0].numpy())
        self.env.step(moves[self.driving][0].numpy())
        running = [seat.follow(remembered) for seat, (_, remembered) in moves.items()]
        return torch.from_numpy(self.env.batch.reward) * (1 if self.learner is self.driving else -1), running[0]
