"""Time to 95 % success of CoPark's PPO and of Stable-Baselines3's, on one core.

    uv run --extra train --with stable-baselines3 python benchmarks/learners.py

The whole task takes most of an hour to learn, so both learn angled bays alone. They share the environment with its 1024
cars, the rewards, the curriculum, the rollout's length, the discount, and networks of the same width and depth.
Success is that of the likeliest action in other scenes, at the true tolerances. Measuring it is not timed.
"""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from copark_ros.sim.generator import generate
from copark_ros.training.driver import WIDTH, Driver
from copark_ros.training.driving_env import DrivingEnv
from copark_ros.training.game import Game, Observer
from copark_ros.training.gym_env import ParkingBatch
from copark_ros.training.ppo import Arena, Learner, narrowed
from copark_ros.training.stages import DRIVE

WANTED, TRIALS, CHECK_EVERY, PEERS_TIME = 0.95, 400, 10, 2.5
SETTINGS = replace(DRIVE, scenes=1)

Policy = Callable[[np.ndarray], np.ndarray]
Progress = Iterator[Callable[[ParkingBatch], Policy]]  # after each update, a maker of the policy as it stands


def angled(cars: int, name: str, wander_share: float = 0.0) -> ParkingBatch:
    return ParkingBatch(cars, [generate(name, n, "angled") for n in range(500)], wander_share)


def success(make_policy: Callable[[ParkingBatch], Policy], trials: ParkingBatch) -> float:
    seen, parked, ended = trials.reset(seed=0)[0], np.zeros(TRIALS, bool), np.zeros(TRIALS, bool)
    policy = make_policy(trials)
    while np.sum(ended & ~parked) <= TRIALS // 2 and not ended.all():
        seen, _, over, cut, info = trials.step(policy(seen))
        parked |= info["is_success"] & ~ended
        ended |= over | cut
    return float(parked.mean())


def ours(env: DrivingEnv) -> Progress:
    driver = Driver()
    learner, arena = Learner(driver, SETTINGS, SETTINGS.rate), Arena(SETTINGS, driver, 0)
    arena.games, env.lingers = [Game(env, driver)], False

    def make_policy(trials: ParkingBatch) -> Policy:
        observer = Observer(trials.cars, driver)

        @torch.no_grad()
        def act(_: np.ndarray) -> np.ndarray:
            features, _, state = observer.look()
            observer.follow(state)
            return driver.decide(features, state).numpy() / (1, driver.speeds.max().item())

        return act

    for update in range(1, SETTINGS.updates):
        rollout, episodes = arena.roll_out()
        learner.learn(rollout, SETTINGS.entropy[0], min(update / 5, 1))
        env.slack = narrowed(env.slack, episodes[:, 0])
        yield make_policy


class Adapted(VecEnv):
    def __init__(self, batch: ParkingBatch) -> None:
        self.batch, self.endings, batch.cars.lingers = batch, [], False
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)

    def reset(self) -> np.ndarray:
        return self.batch.reset()[0]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple:
        seen, rewards, over, cut, _ = self.batch.step(self._actions)
        self.endings.append(self.batch.cars.batch.ending[over | cut])
        return seen, rewards, over | cut, [{}] * self.num_envs

    def get_attr(self, *_: object, **__: object) -> list:
        return [None]

    close = env_is_wrapped = env_method = set_attr = get_attr


def theirs(batch: ParkingBatch) -> Progress:
    adapted, shape = Adapted(batch), {"net_arch": [WIDTH] * 4, "activation_fn": torch.nn.SiLU}
    env = VecNormalize(adapted, norm_reward=False)
    pace = {"n_steps": SETTINGS.horizon, "batch_size": SETTINGS.minibatch, "n_epochs": 1, "learning_rate": 1e-3}
    model = PPO("MlpPolicy", env, gamma=SETTINGS.gamma, gae_lambda=SETTINGS.gae_lambda, policy_kwargs=shape, **pace)
    while True:
        model.learn(SETTINGS.horizon * SETTINGS.cars, reset_num_timesteps=False)
        batch.cars.slack, adapted.endings = narrowed(batch.cars.slack, np.concatenate(adapted.endings)), []
        yield lambda _: lambda seen: model.predict(env.normalize_obs(seen), deterministic=True)[0]


def race(learn: Callable[[ParkingBatch], Progress], limit_s: float) -> tuple[float, float]:
    """The processor's seconds that it took or was given, and its best success."""
    torch.manual_seed(0)
    batch, trials = angled(SETTINGS.cars, "learners", SETTINGS.first_wander_share / 2), angled(TRIALS, "trials")
    batch.cars.slack, took_s, best = SETTINGS.first_slack, 0.0, 0.0
    progress = learn(batch)
    while best < WANTED and took_s < limit_s:
        began = time.process_time()
        for _ in range(CHECK_EVERY):
            make_policy = next(progress)
        took_s += time.process_time() - began
        best = max(best, success(make_policy, trials))
    return took_s, best


def measured() -> str:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    own_s, own = race(lambda batch: ours(batch.cars), 1800)
    peer_s, peer = race(theirs, PEERS_TIME * own_s)
    return f"{own:.0%} after {own_s:.0f} s; Stable-Baselines3's PPO {peer:.0%} after {peer_s:.0f} s"


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(measured())
