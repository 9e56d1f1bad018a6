"""`copark eval`: the stack in lock-step over many scenes, on all cores."""

import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from copark_ros.harness import report
from copark_ros.harness.film import Film
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import Score, score
from copark_ros.policy.network import check_models
from copark_ros.sim.scene import Scene
from copark_ros.stack.lockstep import LockStep


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, without a traceback
    cv2.setNumThreads(1)


def _run(name: str, scene: Scene, conditions: Conditions, out: Path, always_replay: bool, recording: Any) -> Score:
    film, settings = Film(), conditions.settings(scene)
    with recording(settings, report.bag_path(out, name)) if recording else nullcontext() as witness:
        run = run_scene(scene, LockStep(settings, witness), conditions, film)
    result, replay = score(scene, run), report.replay_path(out, name)
    report.write_result(out / f"{name}.json", run)
    if always_replay or result.verdict != "parked":
        replay.parent.mkdir(exist_ok=True)
        report.write_replay(replay, name, scene, result, film)
    else:
        replay.unlink(missing_ok=True)  # it would show an earlier evaluation's failure
    return result


def evaluate(
    scenes: dict[str, Scene], out: Path, conditions: Conditions, jobs: int, recording: Any = None
) -> dict[str, Score]:
    """`recording` makes a context from settings and a bag's path, which gives a witness for `LockStep`."""
    check_models(conditions.policy)
    conditions.settings(next(iter(scenes.values())))  # a bad kit gets its one line before any work
    report.prepare_folder(out, list(scenes))
    pool = ProcessPoolExecutor(min(jobs, len(scenes)), multiprocessing.get_context("spawn"), _start_worker)
    try:
        runs = {
            name: pool.submit(_run, name, scene, conditions, out, len(scenes) == 1, recording)
            for name, scene in scenes.items()
        }
        failures = 0
        with tqdm(as_completed(runs.values()), total=len(runs), unit="scene", disable=None) as bar:
            for done in bar:
                failures += done.result().verdict != "parked"
                bar.set_postfix(failures=failures, refresh=False)
    finally:
        pool.shutdown(cancel_futures=True)
    scores = {name: run.result() for name, run in runs.items()}
    disturbed = ", ".join(f"{k}={v}" for k, v in conditions.disturbances.model_dump(exclude_defaults=True).items())
    policy = conditions.policy
    sensors = "{}x{} cameras".format(*conditions.image_size) if policy.sensors == "camera" else "LiDAR"
    described = f"Policy {policy.name}, seed {conditions.seed}, {sensors}, {disturbed or 'undisturbed'}"
    described += ", in MuJoCo" * (conditions.simulator == "mujoco")
    report.write_summary(out, scores, described)
    return scores
