"""The real graph on the wall clock, a process for each node, with the simulated car at the other end."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from std_srvs.srv import Trigger

from copark_ros.core import topics
from copark_ros.core.messages import Click, State
from copark_ros.harness.live_car import live_car
from copark_ros.harness.run import attend, make_car
from copark_ros.ros.ports import Ports
from copark_ros.sim import dynamics as dyn
from copark_ros.stack.graph import GRAPH

COPARK = [sys.executable, "-m", "copark_ros.cli.main"]


class Graph:
    def __init__(self, live, node, settings, params):
        self.live, self.node, self.car, self.params = live, node, live.car, params
        self.goals, self.processes, self.frames = Ports(node, settings, (), (topics.GOAL,)), {}, 0
        self.services = {name: node.create_client(Trigger, f"/copark/{name}") for name in ("arm", "cancel")}
        self.watch, self.litter = lambda: None, []

    @property
    def speed_mps(self):
        return self.car.state[dyn.SPEED]

    def start(self, name):
        """The simulated car comes first, since a real one does not fall behind when the computer is busy."""
        job = ["recorder", "--out", self.params.parent] if name == "recorder" else ["node", name]
        niceness = "2" if name == "recorder" else "7"  # it adds five itself, and a full computer would then starve it
        self.processes[name] = subprocess.Popen(
            ["nice", "-n", niceness, *COPARK, *job, "--record", "--params", self.params]
        )

    def kill(self, name):
        """A killed process leaves its DDS shared memory behind."""
        process = self.processes[name]
        if process.poll() is None:
            mapped = Path(f"/proc/{process.pid}/fd").iterdir()
            locks = [
                path for fd in mapped if re.fullmatch(r"/dev/shm/fast\w+_[0-9a-f]{16}_el", path := os.path.realpath(fd))
            ]
            process.kill()
            self.litter += [*locks, *(lock.removesuffix("_el") for lock in locks)]
        process.wait()

    def until(self, reached, seconds=90):
        deadline = time.monotonic() + seconds
        while not reached():
            assert time.monotonic() < deadline, f"not reached; the status is {self.live.status.text}"
            attend(self.car, self.live.status, arm=False)
            self.frames += len(self.live.tick()[topics.CAN_OUT])
            self.watch()

    def run(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def call(self, service):
        """A request is lost if the supervisor that it was sent to has died."""
        for _ in range(60):
            self.until(self.services[service].service_is_ready)
            answer, deadline = self.services[service].call_async(Trigger.Request()), time.monotonic() + 1
            self.until(lambda answer=answer, deadline=deadline: answer.done() or time.monotonic() > deadline)
            if answer.done():
                return answer.result()
        raise AssertionError(f"{service} is not answered")

    def set_off(self, pose_of):
        """Pick a goal near the odometry's origin and arm, again if a loaded machine trips a watchdog."""
        for _ in range(300):
            self.goals.send({topics.GOAL: [Click(0, "odom", pose_of())]})
            self.run(0.5)
            if self.live.status.state == State.READY and self.call("arm").success:
                self.run(0.1)
                self.until(lambda: abs(self.speed_mps) > 0.3 or not self.live.status.driving)
                if self.live.status.driving:
                    return
        raise AssertionError(f"it does not set off: {self.live.status.text}")


@contextmanager
def running_graph(scene, conditions, folder):
    settings, params = conditions.settings(scene), folder / "vehicle.yaml"
    with live_car(make_car(scene, conditions)[0], settings, params) as (live, node):
        graph = Graph(live, node, settings, params)
        try:
            for name in ("recorder", *(entry.name for entry in GRAPH)):
                graph.start(name)
            yield graph
        finally:
            for name in graph.processes:
                graph.kill(name)
            for path in graph.litter:
                Path(path).unlink(missing_ok=True)
