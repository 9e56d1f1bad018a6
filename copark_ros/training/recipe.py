"""The recipe behind the shipped weights. The stages run in pairs, one for vision and one for the driver."""

import hashlib
import logging
import multiprocessing
import signal
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from copark_ros.core.files import InputError
from copark_ros.core.geometry import Array, Pose, compose
from copark_ros.sim.scene import Scene
from copark_ros.training import learning
from copark_ros.training.attack import attack
from copark_ros.training.batch import SCENE, pack
from copark_ros.training.driver import Driver
from copark_ros.training.driving_env import DrivingEnv
from copark_ros.training.export import export, export_hybrid, export_slots
from copark_ros.training.game import Observer
from copark_ros.training.int8 import quantise
from copark_ros.training.ppo import PpoSettings, train_driver
from copark_ros.training.reopen import reopen
from copark_ros.training.sac import SacSettings, train_hybrid
from copark_ros.training.seeing import SeeingSettings, describe, shard, train_vision
from copark_ros.training.self_play import PlaySettings, measured_sight, play
from copark_ros.training.slot_finding import SLOTS, train_slots
from copark_ros.training.stages import (
    ATTACK,
    CROWD,
    DRIVE,
    DRIVER_ALONE,
    HARDEN,
    JOIN,
    MASTER,
    MASTER_SLOTS,
    POLISH,
    SEE,
    SELF_PLAY,
    SETTLE,
    SHARPEN,
    TIGHTEN,
    TUNE,
    VISION_ALONE,
    WEATHER,
)
from copark_ros.training.stre import Stre
from copark_ros.training.upsets import KINDS
from copark_ros.training.vision import Vision
from copark_ros.training.vision_data import POSES_PER_SCENE, Samples, wandering_poses

log = logging.getLogger(__name__)

MOST_SHARE_WITHOUT_GPU = 0.01
PAIRS = (("see", "drive"), ("join", "polish"), ("sharpen", "tighten"))
LAST = ("harden", "tighten")  # the stages that are exported
MODEL_NAME = "copark.onnx"
LEAST_SCENES = 4  # in a shard
SIGHT_SCENES = 30

Scenes = tuple[Scene, ...]


@torch.no_grad()
def driven_poses(driver: Driver, scenes: list[Scene], seed: int) -> list[list[Pose]]:
    """Poses that the driver really visits, with some wandering ones so that vision does not forget the rest."""
    poses, env = wandering_poses(scenes, seed), DrivingEnv(pack(scenes), 2 * len(scenes), seed)
    observer, visits = Observer(env, driver), []
    for _ in range(100):
        features, _, state = observer.look()
        observer.act(driver.decide(features, state), state)
        visits.append(np.column_stack([env.batch.episode[:, SCENE], env.batch.target]))
    visited = np.random.default_rng(seed).permutation(np.concatenate(visits))
    for n, scene in enumerate(scenes):
        for slot, (_, x, y, yaw) in enumerate(visited[visited[:, 0] == n][: 2 * POSES_PER_SCENE // 3]):
            poses[n][slot] = compose(scene.goal, (x, y, yaw))
    return poses


def scaled(settings: Any, share: float, seed: int, own: Scenes = ()) -> Any:
    """Short runs also get less data, so that a trial starts quickly."""
    data_share = min(1, 4 * share)
    if isinstance(settings, PpoSettings | SacSettings):
        updates, scenes = max(1, round(settings.updates * share)), max(50, round(settings.scenes * data_share))
        return replace(settings, updates=updates, scenes=scenes, seed=seed, own_scenes=own)
    steps, shards = max(1, round(settings.steps * share)), max(1, round(settings.pool_shards * data_share))
    scenes = max(LEAST_SCENES, round(settings.shard_scenes * min(1, 25 * share)))
    return replace(settings, steps=steps, pool_shards=shards, shard_scenes=scenes, seed=seed, own_scenes=own)


def _finished[N: torch.nn.Module](folder: Path, settings: PpoSettings | SeeingSettings, network: N) -> N:
    """Load a stage's checkpoint into `network`."""
    path, fix = folder / f"{settings.name}.pt", f"run `copark train {settings.name} --out {folder}` first"
    if not path.exists():
        raise InputError(f"{path}: missing; {fix}")
    key, length = ("update", settings.updates) if isinstance(settings, PpoSettings) else ("step", settings.steps)
    if learning.load(path, network)[key] < length:
        raise InputError(f"{path}: that stage is unfinished; {fix}")
    return network


def _claim(folder: Path, share: float, seed: int, own: Scenes) -> None:
    """Checkpoints of two different runs would mix without a sign, so a folder remembers its own."""
    note, options = folder / "options.txt", f"--share {share:g} --seed {seed}"
    if own:
        options += f" and the --scenes whose checksum is {zlib.crc32(repr(own).encode()):08x}"
    if not note.exists():
        note.write_text(options, encoding="utf-8")
    if (earlier := note.read_text(encoding="utf-8").strip()) != options:
        raise InputError(f"{folder}: holds a run with {earlier}; resume it with those, or choose another --out folder")


def begin(folder: Path, share: float, seed: int, own: Scenes) -> None:
    _claim(folder, share, seed, own)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("copark_ros").setLevel(logging.INFO)
    for exporter in ("torch.onnx", "onnxscript"):
        logging.getLogger(exporter).setLevel(logging.ERROR)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)


def run_hybrid(folder: Path, share: float, seed: int, own: Scenes = ()) -> None:
    """The hybrid policy's network, which shares nothing with the other."""
    begin(folder, share, seed, own)
    export_hybrid(train_hybrid(folder / "hybrid.pt", scaled(SacSettings(), share, seed, own)), folder / "hybrid.onnx")
    log.info("wrote %s", folder / "hybrid.onnx")


def need_gpu(stage: str, share: float) -> None:
    if learning.DEVICE == "cpu" and share > MOST_SHARE_WITHOUT_GPU:
        raise InputError(f"{stage} needs a CUDA GPU with bfloat16, and PyTorch finds none; it would take days without")


def run_slots(folder: Path, share: float, seed: int, master: bool = False) -> None:
    """The slot finder, which stands alone too."""
    lessons = MASTER_SLOTS if master else SLOTS
    if master:
        need_gpu(lessons.name, share)
    begin(folder, share, seed, ())
    export_slots(train_slots(folder / f"{lessons.name}.pt", scaled(lessons, share, seed)), folder / "slots.onnx")
    log.info("wrote %s", folder / "slots.onnx")


def _resume_from(model: Path, stage: str, folder: Path, share: float, seed: int, own: Scenes) -> tuple[Vision, Driver]:
    begin(folder, share, seed, own)
    claim_start(folder, model.read_bytes() + stage.encode(), f"{model} with the stage {stage}")
    return reopened(model, seed)


def _ship(vision: Vision, driver: Driver, folder: Path) -> None:
    export(vision, driver, folder / MODEL_NAME)
    log.info("wrote %s", folder / MODEL_NAME)


def retrain_vision(
    model: Path, stage: str, folder: Path, share: float, seed: int, own: Scenes = (), stre: bool = False
) -> None:
    """The model's driver is kept. With `stre`, vision gains the spatio-temporal encoder."""
    if stage == MASTER.name:
        need_gpu(stage, share)
    vision, driver = _resume_from(model, stage + " --encoder stre" * stre, folder, share, seed, own)
    if stre:
        weights, vision = vision.state_dict(), Stre()
        vision.load_state_dict(weights, strict=False)
    lessons = scaled(VISION_ALONE[stage], share, seed, own)
    _ship(train_vision(folder / f"{stage}.pt", lessons, partial(driven_poses, driver), vision), driver, folder)


def retrain_driver(model: Path, stage: str, folder: Path, share: float, seed: int, own: Scenes = ()) -> None:
    """The model's vision is kept, except that in self-play it learns on the other core."""
    vision, driver = _resume_from(model, stage, folder, share, seed, own)
    settings, checkpoint = scaled(DRIVER_ALONE[stage], share, seed, own), folder / f"{stage}.pt"
    if stage == SELF_PLAY.name:
        with _beside(_meet_the_crowd, model, folder, share, seed, own):
            play(checkpoint, settings, driver, _sight(vision, driver, settings))
        _finished(folder, scaled(CROWD, share, seed, own), vision)
    elif isinstance(settings, PlaySettings):
        play(checkpoint, settings, driver, _sight(vision, driver, settings))
    else:
        train_driver(checkpoint, settings, driver)
    _ship(vision, driver, folder)


def all_weathers(share: float, seed: int) -> Samples:
    return shard(scaled(WEATHER, share, seed), -1, wandering_poses)


def run_int8(model: Path, folder: Path, share: float, seed: int) -> None:
    begin(folder, share, seed, ())
    claim_start(folder, model.read_bytes() + b"int8", f"{model} with the stage int8")
    export(*single_framed(model, seed), folder / "floats.onnx")
    quantise(folder / "floats.onnx", all_weathers(share, seed), folder / MODEL_NAME)
    log.info("wrote %s", folder / MODEL_NAME)


def _meet_the_crowd(model: Path, folder: Path, share: float, seed: int, own: Scenes) -> None:
    vision, driver = _resume_from(model, SELF_PLAY.name, folder, share, seed, own)
    train_vision(folder / "crowd.pt", scaled(CROWD, share, seed, own), partial(driven_poses, driver), vision)


def _sight(vision: Vision, driver: Driver, settings: PlaySettings) -> Array:
    scenes = max(LEAST_SCENES, min(SIGHT_SCENES, settings.scenes // 50))
    sight = measured_sight(vision, partial(driven_poses, driver), scenes, settings.seed)
    for kind, (spread, phantoms) in zip(KINDS, sight, strict=False):
        log.info("vision under %s: errors x%.1f, a phantom in %.1f %% of views", kind, spread, 100 * phantoms)
    return sight


def run_attack(model: Path, folder: Path, share: float, seed: int, own: Scenes) -> tuple[list[str], list[Scene]]:
    vision, driver = _resume_from(model, ATTACK.name, folder, share, seed, own)
    settings = scaled(ATTACK, share, seed, own)
    return attack(folder / "attack.pt", settings, driver, _sight(vision, driver, settings), settings.scenes // 2)


def run_on_bags(bags: Path, model: Path, folder: Path, share: float, seed: int) -> str:
    """Returns the report."""
    from copark_ros.training import fine_tuning  # it needs rclpy, which the other stages do not

    begin(folder, share, seed, ())
    own, held_back, held_bags = fine_tuning.read_bags(bags, model.absolute())
    claim_start(folder, model.read_bytes() + own.ranges.tobytes(), f"{model} and {bags}")
    vision, driver = single_framed(model, seed)
    before = describe(vision, held_back)
    fine_tuning.fine_tune(folder / "tune.pt", vision, scaled(TUNE, share, seed), own, held_back)
    export(vision, driver, folder / MODEL_NAME)
    return (
        f"Learnt from {len(own.views)} views. Held back {len(held_back.views)}, "
        f"from {', '.join(bag.name for bag in held_bags)}:\n"
        f"  before: {before}\n  after:  {describe(vision, held_back)}\nWrote {folder / MODEL_NAME}"
    )


def run_stage(stage: str, folder: Path, share: float, seed: int, own: Scenes = ()) -> None:
    """`share` scales the length of training. A stage resumes from its checkpoint, and does nothing once finished."""
    begin(folder, share, seed, own)
    torch.manual_seed(seed)
    driver, vision = Driver(), Vision()
    see, drive, join, polish, sharpen, tighten, harden, settle = (
        scaled(each, share, seed, own) for each in (SEE, DRIVE, JOIN, POLISH, SHARPEN, TIGHTEN, HARDEN, SETTLE)
    )
    checkpoint = folder / f"{stage}.pt"
    if stage == "see":
        train_vision(checkpoint, see, wandering_poses, vision)
    elif stage == "drive":
        train_driver(checkpoint, drive, driver)
    elif stage == "join":
        _finished(folder, drive, driver)
        train_vision(checkpoint, join, partial(driven_poses, driver), _finished(folder, see, vision))
    elif stage == "polish":
        train_driver(checkpoint, polish, _finished(folder, drive, driver))
    elif stage == "sharpen":
        _finished(folder, polish, driver)
        train_vision(checkpoint, sharpen, partial(driven_poses, driver), _finished(folder, join, vision))
    elif stage == "tighten":
        train_driver(checkpoint, tighten, _finished(folder, polish, driver))
    elif stage == "harden":
        _finished(folder, polish, driver)
        train_vision(checkpoint, harden, partial(driven_poses, driver), _finished(folder, sharpen, vision))
        train_vision(folder / "settle.pt", settle, partial(driven_poses, driver), vision)
    else:
        _ship(_finished(folder, settle, vision), _finished(folder, tighten, driver), folder)


def _run_beside(work: Callable[..., None], *given: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    work(*given)


@contextmanager
def _beside(work: Callable[..., None], *given: Any) -> Iterator[None]:
    """In another process. If that dies, the next stage refuses its unfinished checkpoint."""
    process = multiprocessing.get_context("spawn").Process(target=_run_beside, args=(work, *given))
    process.start()
    try:
        yield
        process.join()
    finally:
        process.terminate()


def claim_start(folder: Path, content: bytes, source: object) -> None:
    note, digest = folder / "from.txt", hashlib.sha256(content).hexdigest()
    if not note.exists() and not any(folder.glob("*.pt")):
        note.write_text(digest, encoding="utf-8")
    if not note.exists() or note.read_text(encoding="utf-8") != digest:
        raise InputError(f"{folder}: holds a run that did not begin from {source}; choose another --out folder")


def reopened(model: Path, seed: int) -> tuple[Vision, Driver]:
    return reopen(model, shard(replace(HARDEN, shard_scenes=20, seed=seed), -1, wandering_poses))


def single_framed(model: Path, seed: int) -> tuple[Vision, Driver]:
    vision, driver = reopened(model, seed)
    if vision.frames > 1:
        raise InputError(f"{model}: has the spatio-temporal encoder, which only {' and '.join(VISION_ALONE)} train")
    return vision, driver


def _start_from(model: Path, stages: tuple[str, ...], folder: Path, share: float, seed: int) -> None:
    """Let an exported model stand in for every stage but these."""
    claim_start(folder, model.read_bytes(), model)
    vision, driver = single_framed(model, seed)
    made = POLISH, SHARPEN, *(() if "tighten" in stages else (TIGHTEN,)), *(() if "harden" in stages else (SETTLE,))
    for each in (scaled(each, share, seed) for each in made):
        if (path := folder / f"{each.name}.pt").exists():
            continue
        if isinstance(each, PpoSettings):
            learning.save(path, driver, update=each.updates)
        else:
            learning.save(path, vision, step=each.steps)


def _run_pair(seeing: str, driving: str, *options: Any) -> None:
    with _beside(run_stage, driving, *options):
        run_stage(seeing, *options)


def run_all(folder: Path, share: float, seed: int, own: Scenes = ()) -> None:
    _claim(folder, share, seed, own)
    for pair in PAIRS:
        _run_pair(*pair, folder, share, seed, own)
    run_stage("harden", folder, share, seed, own)
    run_stage("export", folder, share, seed, own)


def carry_on(model: Path, stage: str, folder: Path, share: float, seed: int, own: Scenes = ()) -> None:
    """Run one of the last stages on an exported model. `all` retrains the driver only for new scenes."""
    if stage not in ("all", *LAST):
        raise InputError(f"--from goes with {', '.join([*LAST, *VISION_ALONE, *DRIVER_ALONE])}, or with no stage")
    stages = (stage,) if stage != "all" else LAST if own else LAST[:1]
    _claim(folder, share, seed, own)
    _start_from(model, stages, folder, share, seed)
    if len(stages) > 1:
        _run_pair(*LAST, folder, share, seed, own)
    else:
        run_stage(stages[0], folder, share, seed, own)
    run_stage("export", folder, share, seed, own)
