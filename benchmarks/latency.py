"""Time from four 1280x720 frames to a CAN command on one core, over whole simulated manoeuvres.

    python benchmarks/latency.py [name=parking_e2e] [model=FILE]

Each sample is one lock-step tick in which frames arrive, so it leaves DDS out.
"""

import os
import sys
import time
from typing import Any

import cv2
import numpy as np

from copark_ros.core import topics
from copark_ros.core.messages import Mail
from copark_ros.core.settings import PolicySettings, Settings
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.sim.generator import KINDS, generate
from copark_ros.stack.lockstep import LockStep

CHAIN = ("camera_ingest", "policy", "kinematic_adapter", "can_writer")


class Timed:
    """A host. For each camera set, it notes the milliseconds of the chain's steps, and of the whole tick."""

    def __init__(self, settings: Settings, samples_ms: list[tuple[float, float]]) -> None:
        self._host, self._samples_ms = LockStep(settings, self._note), samples_ms
        self._chain_s = self._stepped_s = 0.0

    def _note(self, name: str, *_: object) -> None:
        before_s, self._stepped_s = self._stepped_s, time.perf_counter()
        self._chain_s += (self._stepped_s - before_s) * (name in CHAIN)

    def tick(self, now_ns: int, inputs: Mail) -> Mail:
        self._chain_s, self._stepped_s = 0.0, (began_s := time.perf_counter())
        outputs = self._host.tick(now_ns, inputs)
        if outputs.get(topics.COMMAND) and outputs.get(topics.CAN_OUT):
            self._samples_ms.append((1e3 * self._chain_s, 1e3 * (time.perf_counter() - began_s)))
        return outputs


def measured(**policy: Any) -> str:
    cv2.setNumThreads(1)
    conditions, samples_ms = Conditions(image_size=(1280, 720), policy=PolicySettings(**policy)), []
    for index in range(len(KINDS)):
        scene = generate(0, index)
        run_scene(scene, Timed(conditions.settings(scene), samples_ms), conditions)
    (median, whole_median), (tail, whole_tail), (worst, _) = np.percentile(samples_ms, [50, 99, 100], axis=0)
    return (
        f"Median {median:.1f} ms, 99th percentile {tail:.1f} ms, worst {worst:.1f} ms of {len(samples_ms)}. "
        f"With every other node on that core too, {whole_median:.1f} and {whole_tail:.1f} ms"
    )


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(measured(**dict(each.split("=", 1) for each in sys.argv[1:])))
