"""Time from four 1280x720 frames to a CAN command on one core, over whole simulated manoeuvres.

    python benchmarks/latency.py [name=parking_e2e] [model=FILE]

Each sample is one lock-step tick in which frames arrive, so it covers every component but not DDS.
"""

import os
import sys
import time
from typing import Any

import cv2
import numpy as np

from copark_ros.core import topics
from copark_ros.core.messages import Mail
from copark_ros.core.settings import PolicySettings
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


def measured(**policy: Any) -> str:
    cv2.setNumThreads(1)
    conditions, samples_ms = Conditions(image_size=(1280, 720), policy=PolicySettings(**policy)), list[float]()
    for index in range(len(KINDS)):
        scene = generate(0, index)
        run_scene(scene, Timed(LockStep(conditions.settings(scene)), samples_ms), conditions)
    median, tail, worst = np.percentile(samples_ms, [50, 99, 100])
    return f"Median {median:.1f} ms, 99th percentile {tail:.1f} ms, worst {worst:.1f} ms of {len(samples_ms)}"


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(measured(**dict(each.split("=", 1) for each in sys.argv[1:])))
