"""Twenty cars with hidden errors: what those cost, and what calibration, the adapter and its damping win back.

    python benchmarks/cars.py REFEREE SCENES --out DIR [--cars 20] [--runs 5] [--ablated 2]

Each car tries three generated scenes as it is, and is driven by hand for 130 s. It is calibrated from up to five
minutes of those recordings, and takes its turn in SCENES, whose car must be the generator's. The first scenes of that
turn are repeated with parts switched off. What DIR already holds is not run again.
"""

import argparse
import json
import math
import re
import runpy
import shutil
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import chauffeur
import cv2
import numpy as np
from scipy import stats

from copark_ros.calibration.session import calibrate_bags
from copark_ros.core import topics
from copark_ros.core.geometry import along_arc
from copark_ros.core.messages import Mail
from copark_ros.core.parameter_file import load_settings
from copark_ros.core.settings import Settings
from copark_ros.harness import intervals
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.recording.recorder import lockstep_recording
from copark_ros.sim import dynamics
from copark_ros.sim.car import DT_S, SimulatedCar
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Scene, load_scenes
from copark_ros.stack.lockstep import LockStep

DRIVE_S, HAND_DRIVES, BY_HAND_S, TRIES, LEG_M = 300, 2, 65.0, 3, 2.0
ABLATIONS = {"calibrated": {}, "no adapter": {"enabled": False}, "no damping": {"damping": False}}


def hidden_errors(car: int) -> Disturbances:
    rng = np.random.default_rng(car)

    def either_way(least: float, most: float) -> float:
        return rng.choice([-1, 1]) * rng.uniform(least, most)

    return Disturbances(
        steer_gain=rng.uniform(0.85, 1.0),
        steer_offset_deg=either_way(1.5, 3.5),
        reverse_steer_gain=rng.uniform(0.9, 1.25),
        backlash_deg=rng.uniform(0, 2),
        dead_band_deg=rng.uniform(1, 8),
        delay_s=rng.uniform(0, 0.08),
        load_kg=rng.uniform(0, 600),
        tyre_pressure=rng.uniform(0.7, 1.1),
        tyre_slip=rng.uniform(0, 0.4),
        imu_delay_s=rng.uniform(0, 0.03),
        camera_delay_s=rng.uniform(0, 0.05),
        camera_tilt_deg=either_way(1.5, 4),
    )


class Reversing:
    """A watcher. After each 2 m in reverse, how far the car is from where the policy's wishes would have put it.

    That is with the same servo, but with no dead band, and with wheels that go where they point.
    """

    def __init__(self, settings: Settings, steer_gain: float) -> None:
        self._gain, self._wished_rad, self._servo = steer_gain, 0.0, np.zeros(dynamics.STATE_SIZE)
        self._plant = dynamics.Plant(settings.vehicle.wheelbase_m, max_steer_rad=1.0, dead_band_of_lock=0.0)
        self._wishes = [0.0] * round(settings.chassis.steer_delay_s / DT_S)
        self._pose, self._driven_m, self.asides_m = (0.0, 0.0, 0.0), 0.0, []

    def __call__(self, _time_s: float, car: SimulatedCar, mail: Mail) -> None:
        self._wishes.append(self._wished_rad / self._gain)
        dynamics.actuate(self._servo, self._plant, self._wishes.pop(0), 0.0, 0.0, 0, DT_S)
        for command in mail.get(topics.POLICY_COMMAND, ()):
            self._wished_rad = command.steer_rad
        bend = math.tan(self._gain * self._servo[dynamics.STEER]) / self._plant.wheelbase_m
        step_m = car.state[dynamics.SPEED] * DT_S
        self._pose, self._driven_m = along_arc(self._pose, bend, step_m), self._driven_m - step_m
        if self._driven_m > LEG_M:
            apart = complex(*car.pose[:2]) - complex(*self._pose[:2])
            self.asides_m.append((apart * np.exp(-1j * self._pose[2])).imag)
        if not 0 < self._driven_m <= LEG_M or step_m > 0:
            self._pose, self._driven_m = car.pose, 0.0


def attempt(result: Path, scene: Scene, conditions: Conditions, bag: Path | None = None) -> float:
    """Returns the seconds that it lasted."""
    if not result.exists():
        settings, times_s = conditions.settings(scene), []
        with lockstep_recording(settings, bag) if bag else nullcontext() as witness:
            host, reversing = LockStep(settings, witness), Reversing(settings, conditions.disturbances.steer_gain)
            adapter = host.components["kinematic_adapter"]
            step = adapter.step

            def timed(now_ns: int, inputs: Mail) -> Mail:
                began, outputs = time.perf_counter(), step(now_ns, inputs)
                times_s.append(time.perf_counter() - began)
                return outputs

            adapter.step = timed
            run = run_scene(scene, host, conditions, reversing)
        result.parent.mkdir(parents=True, exist_ok=True)
        extra = {"asides_m": reversing.asides_m, "adapter_s": float(np.median(times_s or math.nan))}
        result.write_text(json.dumps(run.to_json() | extra))
    return json.loads(result.read_text())["t_s"][-1]


def try_car(args: argparse.Namespace, car: int) -> None:
    cv2.setNumThreads(1)
    folder, conditions, spent_s = (
        args.out / f"car-{car:02d}",
        Conditions(car, hidden_errors(car)),
        HAND_DRIVES * BY_HAND_S,
    )
    (folder / "lot").mkdir(parents=True, exist_ok=True)
    if not (folder / "report.txt").exists():
        for scene in (generate(700 + car, index) for index in range(TRIES)):
            (folder / "lot" / f"{scene.name}.json").write_text(scene.model_dump_json())
            bag = folder / "bags" / scene.name
            spent_s += attempt(folder / "uncalibrated" / f"{scene.name}.json", scene, conditions, bag)
            if spent_s > DRIVE_S:
                shutil.rmtree(bag)
        for index in range(HAND_DRIVES):
            if not (bag := folder / "bags" / f"hand-{index}").exists():
                chauffeur.drive(generate(800 + car, 2 * index), conditions, BY_HAND_S, bag)
        (folder / "report.txt").write_text("\n".join(calibrate_bags(folder / "bags", folder, None, [], None)))
    found, scenes = load_settings(folder / "vehicle.yaml"), list(load_scenes(args.scenes).items())
    for name, changes in ABLATIONS.items():
        told = found.model_copy(update={"adapter": found.adapter.model_copy(update=changes)})
        for turn in range(args.ablated if changes else args.runs):
            key, scene = scenes[(car + 31 * turn) % len(scenes)]
            attempt(folder / name / f"{key}.json", scene, replace(conditions, calibrated=told))


def judged(args: argparse.Namespace, name: str, like: str) -> list[list[tuple[Any, dict]]]:
    """For each car, the verdicts and results under `name`, in the scenes that `like` has."""
    judge, cars = runpy.run_path(args.referee)["judge_folder"], []
    for folder in (args.out / f"car-{car:02d}" for car in range(args.cars)):
        verdicts = judge(folder / "lot" if name == "uncalibrated" else args.scenes, folder / name)
        results = [folder / name / each.name for each in sorted((folder / like).glob("*.json"))]
        cars.append([(verdicts[each.stem], json.loads(each.read_text())) for each in results])
    return cars


def describe(cars: list[list[tuple[Any, dict]]]) -> str:
    verdicts = [verdict for car in cars for verdict, _ in car]
    parked = [each for each in verdicts if each.verdict == "parked"]
    others = Counter(each.verdict + " but claimed" * each.false_claim for each in verdicts if each.verdict != "parked")
    return f"parked {intervals.rate(len(parked), len(verdicts))}; {dict(others)}\n    " + ", ".join(
        f"{field} {intervals.mean([getattr(each, field) for each in parked])}"
        for field in ("lateral_m", "heading_deg", "gear_changes", "duration_s")
    )


def spread_m(squares: np.ndarray, counts: np.ndarray) -> float:
    return math.sqrt(squares.sum() / counts.sum())


def report(args: argparse.Namespace) -> None:
    for name in ("uncalibrated", "calibrated"):
        print(f"{name}: {describe(judged(args, name, name))}")
    paired = {name: judged(args, name, "no adapter") for name in ABLATIONS}
    sums = {}
    for name, cars in paired.items():
        asides = [[aside for _, result in car for aside in result["asides_m"]] for car in cars]
        sums[name] = np.array([np.square(each).sum() for each in asides]), np.array(list(map(len, asides)))
        print(f"{name}, in the same scenes: {describe(cars)}, spread {spread_m(*sums[name]):.4f} m")

    def cut(*sides: np.ndarray) -> float:
        return 1 - spread_m(*sides[:2]) / spread_m(*sides[2:])

    sides = (*sums["calibrated"], *sums["no adapter"])
    low, high = stats.bootstrap(sides, cut, paired=True, rng=0).confidence_interval
    step_s = np.nanmedian([result["adapter_s"] for car in paired["calibrated"] for _, result in car])
    print(f"The adapter cuts that by {cut(*sides):.0%} ({low:.0%} to {high:.0%}), in {1000 * step_s:.3f} ms a step")
    reports = "".join((args.out / f"car-{car:02d}" / "report.txt").read_text() for car in range(args.cars))
    errors_deg = np.array(re.findall(r"Steering wheel from its orders: (\S+) to (\S+)", reports), float)
    for name, each in zip(("before", "after"), errors_deg.T, strict=True):
        pooled = np.sqrt(np.mean(each**2))
        print(f"Steering wheel {name}, in {len(each)} cars: {pooled:.2f} deg; {np.sort(each).round(2).tolist()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("referee")
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--cars", type=int, default=20)
    parser.add_argument("--runs", type=int, default=5, help="for each calibrated car")
    parser.add_argument("--ablated", type=int, default=2, help="how many of those are repeated")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs) as pool:
        list(pool.map(partial(try_car, args), range(args.cars)))
    report(args)


if __name__ == "__main__":
    main()
