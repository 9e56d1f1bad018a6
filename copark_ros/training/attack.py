"""`copark attack`: a fresh Disturber learns to trouble a frozen model, and what it finds becomes scenes."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from copark_ros.core.geometry import Array, along_arc
from copark_ros.sim.scene import Mover, Scene
from copark_ros.sim.templates import door
from copark_ros.sim.weather import RAINS
from copark_ros.training import learning
from copark_ros.training import upsets as up
from copark_ros.training.batch import pack
from copark_ros.training.curves import Curves
from copark_ros.training.disturber import Disturber
from copark_ros.training.driver import Driver
from copark_ros.training.driving_env import DrivingEnv
from copark_ros.training.game import Game
from copark_ros.training.ppo import training_scene
from copark_ros.training.rewards import CONTACT, PARKED, RUNNING
from copark_ros.training.self_play import Match, PlaySettings, disturbers_turn, standing

SAVE_EVERY, LIMIT_S = 20, 120.0
ARMING_S = 1.5  # in a run of the whole stack, before the car may move
OFF_STAGE_M = 60.0


class Trial(NamedTuple):
    """A row for each episode."""

    endings: Array
    scenes: Array
    upsets: Array
    movers: Array

    def __str__(self) -> str:
        failed, contacts = np.sum(self.endings != PARKED), np.sum(self.endings == CONTACT)
        return f"{failed} of {len(self.endings)} failed, {contacts} by contact"


def train_disturber(checkpoint: Path, settings: PlaySettings, driver: Driver, sight: Array) -> Disturber:
    match = Match(settings, driver, sight, settings.seed)
    done = match.disturbing.resume(checkpoint).get("update", 0)
    curves = Curves(checkpoint, done)
    while done < settings.updates:
        ended = disturbers_turn(match, settings, min(SAVE_EVERY, settings.updates - done), mark=0)
        done += len(ended)
        learning.save(checkpoint, match.disturbing.model, match.disturbing.optimiser, update=done)
        curves.note(done, settings.updates, standing(ended))
    return match.disturber


@torch.no_grad()
def tried(
    scenes: list[Scene], settings: PlaySettings, driver: Driver, disturber: Disturber | None, sight: Array
) -> Trial:
    """As many episodes as scenes, each from its scene's start."""
    torch.manual_seed(settings.seed)
    env = DrivingEnv(pack(scenes), len(scenes), settings.seed, stakes=settings.stakes._replace(limit_s=LIMIT_S))
    env.error_span_m, env.sight = settings.error_span_m, sight
    game, b = Game(env, driver, disturber), env.batch
    latest = b.ending, b.summary[:, -1], b.past_upsets, b.past_movers
    trial = Trial(*map(np.zeros_like, latest))
    while (running := trial.endings == RUNNING).any():
        game.play()
        for kept, new in zip(trial, latest, strict=True):
            kept[running] = new[running]
    return trial


def _mover(row: Array) -> Mover:
    kind, began_s, ends_s, x, y, yaw, speed_mps, hand = row[: up.HAND + 1].tolist()
    if kind == up.DOOR:
        return door((x, y, yaw), hand, ARMING_S + began_s)
    start, end = (x, y, yaw), along_arc((x, y, yaw), 0.0, speed_mps * (ends_s - began_s))
    away = x + OFF_STAGE_M, y, yaw
    track = [(began_s - 0.02, *away), (began_s, *start), (ends_s, *end), (ends_s + 0.02, *away)]
    return Mover(
        kind="car" if kind == up.CAR else "person",
        size_m=tuple(up.SIZES_M[int(kind) - up.WALKER]),
        track=[(ARMING_S + t, x, y, yaw) for t, x, y, yaw in track],
    )


def as_scene(scene: Scene, name: str, strengths: Array, movers: Array) -> Scene:
    """What befell the sensors and the dynamics holds from the start. People and cars come and go out of sight."""
    values: dict[str, Any] = {
        up.KINDS[kind]: round(up.value(kind, strengths[kind]), 3)
        for kind in np.flatnonzero(strengths[: up.WALKER]).tolist()
    }
    if "rain" in values:
        values["rain"] = min(RAINS, key=lambda each: abs(math.log(RAINS[each] / values["rain"])))
    changes = {"name": name, "disturbances": values, "movers": [_mover(row) for row in movers if row[up.KIND]]}
    return scene.seen_from(scene.goal).model_copy(update=changes | {"time_limit_s": LIMIT_S})


def attack(
    checkpoint: Path, settings: PlaySettings, driver: Driver, sight: Array, episodes: int
) -> tuple[list[str], list[Scene]]:
    """The report, and the disturbed episodes that failed, contacts first."""
    rivals = {"Undisturbed": None, "Disturbed at random": Disturber()}
    rivals["Against the Disturber"] = train_disturber(checkpoint, settings, driver, sight)
    own = settings.own_scenes
    scenes = [own[n % len(own)] if own else training_scene(f"attacked-{settings.seed}", n) for n in range(episodes)]
    trials = {name: tried(scenes, settings, driver, rival, sight) for name, rival in rivals.items()}
    endings, which, upsets, movers = trials["Against the Disturber"]
    failed = sorted(np.flatnonzero((endings != PARKED) & upsets.any(1)), key=lambda n: endings[n] != CONTACT)
    found = [as_scene(scenes[int(which[n])], f"failure-{k:03d}", upsets[n], movers[n]) for k, n in enumerate(failed)]
    return [f"{name}: {trial}" for name, trial in trials.items()], found
