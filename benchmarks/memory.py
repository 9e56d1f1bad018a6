"""What the state cache is worth, against no memory and against a window of frames; and what the outcome reward is.

    python benchmarks/memory.py --out DIR [--updates 200] [--only NAME]

Each driver starts from the shipped one and trains equally long. It is then scored in the training environment, on
noisy distances and not on pictures, in 4,096 episodes drawn from new scenes, of which three sevenths are tight.
"""

import argparse
import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from copark_ros.core.geometry import HULL_RAYS
from copark_ros.core.settings import SHIPPED_MODEL
from copark_ros.harness import intervals
from copark_ros.policy import cache_values as cv
from copark_ros.policy.interface import DECISION_S, GRU_UNITS
from copark_ros.training import recipe, stages
from copark_ros.training.batch import pack
from copark_ros.training.driver import Driver
from copark_ros.training.driving_env import DrivingEnv
from copark_ros.training.game import Observer
from copark_ros.training.ppo import train_driver, training_scene
from copark_ros.training.rewards import CONTACT, OUTCOME, PARKED, RUNNING

EPISODES, FRAMES = 4096, round(8 / DECISION_S)
PRESENT = [cv.DISTANCE, cv.HEADING, cv.LATERAL, cv.DIRECTION, cv.SPEED, cv.PITCH, cv.REAR_M, cv.FRONT_M]


class Forgetful(Driver):
    @staticmethod
    def features(rays: Tensor, earlier_rays: Tensor, target: Tensor, motion: Tensor, body: Tensor) -> Tensor:
        return Driver.features(rays, torch.zeros(len(rays), HULL_RAYS), target, motion, body)

    def remember(self, cache: Tensor, state: Tensor) -> Tensor:
        return state


class Windowed(Driver):
    """It reads the last 8 s of those of the cache's values that sum up no past."""

    state_size = FRAMES * len(PRESENT)

    def __init__(self) -> None:
        super().__init__()
        self.window = nn.Linear(self.state_size, GRU_UNITS)

    def remember(self, cache: Tensor, state: Tensor) -> Tensor:
        frame = (cache / torch.tensor(list(cv.SCALES.values()))).tanh()[:, PRESENT]
        return torch.cat([frame, state[:, : -len(PRESENT)]], -1)

    def forward(self, features: Tensor, summary: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return super().forward(features, self.window(summary).tanh())


KINDS = {"cache": Driver, "none": Forgetful, "window": Windowed, "outcome": Driver}


@torch.no_grad()
def scored(driver: Driver) -> str:
    scenes = pack([training_scene("memory", index, tight_sevenths=3) for index in range(EPISODES)])
    env = DrivingEnv(scenes, EPISODES, 0, stakes=stages.TIGHTEN.stakes._replace(limit_s=90.0))
    env.error_span_m, observer = stages.POLISH.error_span_m, Observer(env, driver)
    endings, summaries = np.full(EPISODES, RUNNING), np.zeros_like(env.batch.summary)
    while (running := endings == RUNNING).any():
        features, _, state = observer.look()
        observer.act(driver.decide(features, state), state)
        endings[running], summaries[running] = env.batch.ending[running], env.batch.summary[running]
    parked = endings == PARKED
    return (
        f"parked {intervals.rate(parked.sum(), EPISODES)}, {(endings == CONTACT).sum()} contacts, "
        f"{intervals.mean(summaries[parked, 1], 1)} s, {intervals.mean(summaries[parked, 2], 2)} gear changes"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--updates", type=int, default=200)
    parser.add_argument("--only", choices=KINDS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(level=logging.INFO)
    torch.set_num_threads(1)
    settings = replace(stages.TIGHTEN, updates=args.updates, scenes=6000, entropy=(0.002, 0.001), rate=3e-4)
    _, shipped = recipe.reopened(SHIPPED_MODEL, 0)
    for name in [args.only] if args.only else KINDS:
        driver, began = KINDS[name](), time.process_time()
        driver.load_state_dict(shipped.state_dict(), strict=False)
        train_driver(
            args.out / f"{name}.pt", replace(settings, stakes=OUTCOME) if name == "outcome" else settings, driver
        )
        print(f"{name}: trained for {time.process_time() - began:.0f} s; {scored(driver)}", flush=True)


if __name__ == "__main__":
    main()
