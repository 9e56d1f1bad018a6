"""`copark node` that notes its times, for `graph_timing.py`.

    python benchmarks/timed_node.py FILE node NAME --params PARAMS

FILE gets rows of a camera set's stamp and the start and end of the step that passed it on, in nanoseconds.
The writer passes a set on when it hands frames to the CAN driver. It notes every such step, with 0 for no new set.
"""

import sys
import time

import numpy as np

from copark_ros.cli.main import main
from copark_ros.core import topics
from copark_ros.ros import host
from copark_ros.vehicle.bus import Bus

PASSED_ON = {"camera_ingest": topics.VIEWS, "policy": topics.POLICY_COMMAND, "kinematic_adapter": topics.COMMAND}


def run(file: str, *arguments: str) -> None:
    name, step, send, handed_ns = arguments[1], host._Host.step, Bus.send, [0]
    rows = np.full((2**18 if name == "can_writer" else 2**16, 3), -1)  # filled now, so that it is not taken for growth
    free = iter(range(len(rows)))

    def timed_send(bus: Bus, frames: list) -> None:
        send(bus, frames)
        handed_ns[0] = time.time_ns() if frames else 0

    def timed_step(self: host._Host, now_ns: int) -> None:
        step(self, now_ns)
        if handed_ns[0]:
            stamps_ns = [each.value.stamp_ns for each in self.ports.taken if each.topic == topics.COMMAND]
            rows[next(free, -1)] = max(stamps_ns, default=0), now_ns, handed_ns[0]
        for value in self.outputs.get(PASSED_ON.get(name), ()):
            rows[next(free, -1)] = value.stamp_ns, now_ns, time.time_ns()

    Bus.send, host._Host.step = timed_send, timed_step
    main(list(arguments))
    np.save(file, rows[rows[:, 1] > 0])


if __name__ == "__main__":
    run(*sys.argv[1:])
