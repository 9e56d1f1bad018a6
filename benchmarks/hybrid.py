"""The hybrid policy with LiDAR, beside each of its halves alone, and the time of its decisions.

    python benchmarks/hybrid.py SCENES --out DIR [--seeds 1] [--halves both curves learned]

Results go to DIR/HALVES/SEED, for a referee. A decision is the policy's own work at one round of the LiDARs.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from copark_ros.core.settings import PolicySettings
from copark_ros.harness.report import write_result
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import score, summarise
from copark_ros.policy.hybrid import Chooser, Hybrid
from copark_ros.sim.scene import Scene, load_scenes
from copark_ros.stack.lockstep import LockStep

HALVES = {"both": (True, True), "curves": (True, False), "learned": (False, True)}


def run(scene: Scene, halves: str, seed: int, result: Path):
    conditions, times_ms = Conditions(seed, policy=PolicySettings(name="hybrid", sensors="lidar")), []
    settings = conditions.settings(scene)

    class Timed(Hybrid):
        def decide(self, situation):
            began, wish = time.perf_counter(), super().decide(situation)
            times_ms.append(1000 * (time.perf_counter() - began))
            return wish

    host = LockStep(settings)
    host.components["policy"].pilot = Timed(settings, Chooser(settings, *HALVES[halves]))
    result.parent.mkdir(parents=True, exist_ok=True)
    write_result(result, driven := run_scene(scene, host, conditions))
    return score(scene, driven), times_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--halves", nargs="+", choices=HALVES, default=list(HALVES))
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs) as pool:
        for halves in args.halves:
            jobs = [
                pool.submit(run, scene, halves, seed, args.out / halves / str(seed) / f"{name}.json")
                for seed in range(args.seeds)
                for name, scene in load_scenes(args.scenes).items()
            ]
            scores, times_ms = zip(*(job.result() for job in jobs), strict=True)
            median_ms, tail_ms = np.percentile(np.concatenate(times_ms), [50, 99])
            print(
                halves,
                summarise(list(scores)),
                f"decisions: median {median_ms:.2f} ms, 99 % {tail_ms:.2f} ms",
                flush=True,
            )


if __name__ == "__main__":
    main()
