"""`copark eval`: the stack in lock-step over many scenes, on all cores."""

import multiprocessing
import signal
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from tqdm import tqdm

from copark_ros.core.cluster import cluster
from copark_ros.core.files import InputError
from copark_ros.core.settings import PolicySettings
from copark_ros.harness import report
from copark_ros.harness.film import Film
from copark_ros.harness.open_loop import Onlooker, Pair, mean_differences
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import Score, score
from copark_ros.policy.network import check_models
from copark_ros.sim.scene import Scene
from copark_ros.stack.lockstep import LockStep

OPEN_LOOP_EVERY = 10  # of the scenes


class Evaluation(NamedTuple):
    scores: dict[str, Score]
    metrics: dict[str, str]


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


def _run_afar(
    name: str, scene: Scene, conditions: Conditions, model: bytes, *options: Any
) -> tuple[Score, dict[Path, bytes]]:
    """On a machine that may share no folder with this one. Also returns the files that it wrote."""
    with tempfile.TemporaryDirectory(prefix="copark-") as scratch:
        (path := Path(scratch, "model.onnx")).write_bytes(model)
        (out := Path(scratch, "out")).mkdir()
        policy = conditions.policy.model_copy(update={"model": path})
        result = _run(name, scene, replace(conditions, policy=policy), out, *options)
        return result, {each.relative_to(out): each.read_bytes() for each in out.rglob("*") if each.is_file()}


def _look_on(scene: Scene, conditions: Conditions) -> list[Pair]:
    """The shipped `copark` demonstrates."""
    onlooker, shown = Onlooker(conditions.settings(scene)), replace(conditions, policy=PolicySettings(name="copark"))
    return onlooker.pairs(run_scene(scene, LockStep(shown.settings(scene)), shown, onlooker).outcome == "parked")


def _unpacked(name: str, out: Path, result: Score, files: dict[Path, bytes]) -> Score:
    report.replay_path(out, name).unlink(missing_ok=True)
    for path, content in files.items():
        (out / path).parent.mkdir(exist_ok=True)
        (out / path).write_bytes(content)
    return result


def evaluate(
    scenes: dict[str, Scene], out: Path, conditions: Conditions, jobs: int, recording: Any = None
) -> Evaluation:
    """`recording` makes a context from settings and a bag's path, which gives a witness for `LockStep`."""
    from copark_ros.harness.metrics import closed_loop  # SciPy's statistics would slow every worker's start

    check_models(conditions.policy)
    conditions.settings(next(iter(scenes.values())))  # a bad kit gets its one line before any work
    if (afar := cluster()) and recording:
        raise InputError("--ray cannot record; run those scenes on this machine")
    report.prepare_folder(out, list(scenes))
    pool = afar or ProcessPoolExecutor(min(jobs, len(scenes)), multiprocessing.get_context("spawn"), _start_worker)
    task, place = (_run_afar, afar.share(conditions.policy.model.read_bytes())) if afar else (_run, out)
    try:
        runs = {
            pool.submit(task, name, scene, conditions, place, len(scenes) == 1, recording): name
            for name, scene in scenes.items()
        }
        demonstrated = list(scenes.values())[::OPEN_LOOP_EVERY] if conditions.policy.name == "parking_e2e" else []
        looks, done = [pool.submit(_look_on, scene, conditions) for scene in demonstrated], dict[str, Score]()
        with tqdm(as_completed(runs), total=len(runs), unit="scene", disable=None) as bar:
            for run in bar:
                result: Any = run.result()
                done[runs[run]] = _unpacked(runs[run], out, *result) if afar else result
                bar.set_postfix(failures=sum(each.verdict != "parked" for each in done.values()), refresh=False)
        open_loop = mean_differences(pair for look in looks for pair in look.result())
    finally:
        pool.shutdown(cancel_futures=True)
    scores = {name: done[name] for name in scenes}
    disturbed = ", ".join(f"{k}={v}" for k, v in conditions.disturbances.model_dump(exclude_defaults=True).items())
    policy = conditions.policy
    sensors = "{}x{} cameras".format(*conditions.image_size) if policy.sensors == "camera" else "LiDAR"
    described = f"Policy {policy.name}, seed {conditions.seed}, {sensors}, {disturbed or 'undisturbed'}"
    described += ", in MuJoCo" * (conditions.simulator == "mujoco")
    metrics = closed_loop(list(scores.values()))
    metrics |= {f"open-loop {name}, metres": f"{each:.3f}" for name, each in open_loop.items()}
    report.write_summary(out, scores, metrics, described)
    return Evaluation(scores, metrics)
