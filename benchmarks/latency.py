"""Time from four 1280x720 frames to a CAN command on one core, over whole simulated manoeuvres.

    python benchmarks/latency.py [MODEL]

Each sample is one lock-step tick in which frames arrive, so it covers every component but not DDS.
"""

import os
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from copark_ros.core import topics
from copark_ros.core.messages import Mail
from copark_ros.core.settings import SHIPPED_MODEL, PolicySettings
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.sim.generator import KINDS, generate
from copark_ros.stack.lockstep import LockStep


class Timed:
    def __init__(self, host: LockStep, samples_ms: list[float]) -> None:
        self._host, self._samples_ms = host, samples_ms

    def tick(self, now_ns: int, inputs: Mail) -> Mail:
        started = time.perf_counter()
        outputs = self._host.tick(now_ns, inputs)
        if outputs.get(topics.COMMAND) and outputs.get(topics.CAN_OUT):
            self._samples_ms.append(1e3 * (time.perf_counter() - started))
        return outputs


def main() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)
    model = Path(sys.argv[1]) if sys.argv[1:] else SHIPPED_MODEL
    conditions = Conditions(image_size=(1280, 720), policy=PolicySettings(model=model))
    samples_ms: list[float] = []
    for index in range(len(KINDS)):
        scene = generate(0, index)
        run_scene(scene, Timed(LockStep(conditions.settings(scene)), samples_ms), conditions)
    median, tail = np.percentile(samples_ms, [50, 99])
    print(f"{len(samples_ms)} camera sets: median {median:.1f} ms, 99th percentile {tail:.1f} ms")


if __name__ == "__main__":
    main()
