"""Self-play. The driver and the Disturber take turns to learn, each against a frozen copy of the other."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import torch

from copark_ros.core.geometry import Array
from copark_ros.sim.weather import Weather
from copark_ros.training import learning, seeing, upsets
from copark_ros.training.curves import Curves
from copark_ros.training.disturber import Disturber
from copark_ros.training.driver import Driver
from copark_ros.training.ppo import CALM, UPSETS, Arena, Learner, PpoSettings, measures, training_scene
from copark_ros.training.rewards import PARKED
from copark_ros.training.vision import Vision
from copark_ros.training.vision_data import PoseSource, render

DRIVER_MARK, DISTURBER_MARK, LEAST_COST = 0.85, 0.6, 0.15
JUDGED_UPDATES = 8
EPISODES, EASY_ABOVE, HARD_BELOW, HARDER, EASIER, FAINTEST = 100, 0.8, 0.4, 1.1, 0.95, 0.1


@dataclass(frozen=True)
class PlaySettings(PpoSettings):
    """`updates` is the driver's share of all rounds. It goes on for up to twice as long while it is below its mark."""

    rounds: int = 6
    disturber_share: float = 0.3  # at most, of the driver's updates
    fresh_turns: int = 4  # a new Disturber takes this much longer to find anything
    disturber_rate: float = 1e-3
    disturber_entropy: float = 0.01
    calm_share: float = 0.4  # of the cars, which keep the driver from crawling and show what the Disturber costs
    first_magnitude: float = 0.5


def measured_sight(vision: Vision, poses: PoseSource, scenes: int, seed: int) -> Array:
    """`DrivingEnv.sight`, from this network's errors on really disturbed pictures."""
    lots = [training_scene(f"sight-{seed}", index) for index in range(scenes)]
    at, rows = poses(lots, seed), []
    for weather in (Weather(), *(Weather(**{kind: bound}) for kind, (_, bound) in upsets.SENSOR.items())):
        found = seeing.measure(vision, render(lots, at, seed, weather=weather, frames=vision.frames))
        rows.append((found["error to 3 m"], found["views with a phantom"]))
    return np.array(rows) / (rows[0][0], 1)


class Magnitudes:
    """Each kind grows while the driver copes with it, and shrinks while it does not."""

    def __init__(self, first: list[float]) -> None:
        self.values, self._parked = np.array(first), [list[bool]() for _ in first]

    def note(self, ended: Array) -> None:
        for kind, parked in enumerate(self._parked):
            parked.extend(ended[ended[:, UPSETS][:, kind] > 0, 0] == PARKED)
            while len(parked) >= EPISODES:
                share, parked[:] = np.mean(parked[:EPISODES]), parked[EPISODES:]
                self.values[kind] *= HARDER if share > EASY_ABOVE else EASIER if share < HARD_BELOW else 1
                self.values[kind] = self.values[kind].clip(FAINTEST, 1)


class Match:
    def __init__(self, settings: PlaySettings, driver: Driver, sight: Array, seed: int) -> None:
        torch.manual_seed(seed)
        self._settings, self.disturber = settings, Disturber()
        self.arena = Arena(settings, driver, seed, self.disturber)
        self.driving, self.magnitudes = Learner(driver, settings, settings.rate), Magnitudes([1.0] * len(upsets.KINDS))
        self.reset_disturber()
        for game in self.arena.games:
            game.env.sight, game.env.wander_share = sight, settings.first_wander_share
            game.calm[: round(settings.calm_share * len(game.calm))] = True

    def reset_disturber(self) -> None:
        self.disturber.load_state_dict(Disturber().state_dict())
        self.disturbing, self.fresh = Learner(self.disturber, self._settings, self._settings.disturber_rate), True

    def update(self, learner: Learner, entropy: float, share_of_rate: float) -> Array:
        """Returns the episodes that ended."""
        for game in self.arena.games:
            game.magnitudes = self.magnitudes.values
            game.learner = game.disturbing if game.disturbing and learner is self.disturbing else game.driving
        rollout, ended = self.arena.roll_out()
        learner.learn(rollout, entropy, share_of_rate)
        self.magnitudes.note(ended)
        return ended


def standing(ended: list[Array]) -> dict[str, float]:
    """Over the last few updates."""
    recent = np.concatenate(ended[-JUDGED_UPDATES:])
    calm = {f"calm {name}": each for name, each in measures(recent[recent[:, CALM] == 1]).items()}
    return measures(recent[recent[:, CALM] == 0]) | calm


def _drivers_turn(match: Match, settings: PlaySettings, number: int) -> list[Array]:
    due, ended = max(1, settings.updates // settings.rounds), []
    for update in count(1):
        elapsed = (number + min(1.0, update / due)) / settings.rounds
        entropy = float(np.interp(elapsed, (0, 0.8), settings.entropy))
        ended.append(match.update(match.driving, entropy, min(update / 5, 1.02 - elapsed)))
        if update >= 2 * due or (update >= due and standing(ended)["parked"] >= DRIVER_MARK):
            break
    return ended


def disturbers_turn(match: Match, settings: PlaySettings, updates: int, mark: float = DISTURBER_MARK) -> list[Array]:
    ended = list[Array]()
    while len(ended) < updates and not (len(ended) >= JUDGED_UPDATES and standing(ended)["parked"] < mark):
        ended.append(match.update(match.disturbing, settings.disturber_entropy, 1.0))
    return ended


def play(checkpoint: Path, settings: PlaySettings, driver: Driver, sight: Array) -> Driver:
    """Each round ends with the driver's turn, and with a checkpoint from which it resumes."""
    rival = checkpoint.with_name(f"{checkpoint.stem}-disturber.pt")
    progress = learning.load(checkpoint, driver) if checkpoint.exists() else {}
    if (done := progress.get("round", 0)) >= settings.rounds:
        return driver
    match, curves = Match(settings, driver, sight, settings.seed + done), Curves(checkpoint, done)
    match.driving.resume(checkpoint)
    match.fresh = match.disturbing.resume(rival).get("fresh", True)
    match.magnitudes = Magnitudes(progress.get("magnitudes", [settings.first_magnitude] * len(upsets.KINDS)))
    updates = int(np.ceil(settings.disturber_share * settings.updates / settings.rounds))
    for number in range(done, settings.rounds):
        turn, match.fresh = updates * (settings.fresh_turns if match.fresh else 1), False
        attacked = standing(disturbers_turn(match, settings, turn)) if turn else {}
        found = standing(_drivers_turn(match, settings, number))
        if attacked and attacked["calm parked"] - attacked["parked"] < LEAST_COST:
            match.reset_disturber()
        learning.save(rival, match.disturbing.model, match.disturbing.optimiser, fresh=match.fresh)
        magnitudes = match.magnitudes.values.tolist()
        learning.save(checkpoint, match.driving.model, match.driving.optimiser, round=number + 1, magnitudes=magnitudes)
        found |= {f"attacked {name}": attacked[name] for name in ("parked", "contact") if attacked}
        sizes = {f"magnitude of {kind}": each for kind, each in zip(upsets.KINDS[1:], magnitudes[1:], strict=True)}
        curves.note(number + 1, settings.rounds, found | sizes)
    return driver
