"""`copark car`: the simulated car on the wall clock, standing in for a real one at the end of a CAN link."""

import gc
import math
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from rclpy.executors import Executor
from rclpy.node import Node

from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND, Drawing, Mail, Shape, Status, newest
from copark_ros.core.settings import Settings
from copark_ros.harness.run import Conditions, attend, make_car
from copark_ros.harness.wiring import wired
from copark_ros.ros.dds import profile_environment
from copark_ros.ros.node import refuse_other_stacks
from copark_ros.ros.ports import Ports
from copark_ros.sim.car import DT_NS, SimulatedCar
from copark_ros.sim.scene import Scene
from copark_ros.stack.graph import CAR_INPUTS, CAR_OUTPUTS

DISCOVERY_S = 4.5  # with the shared-memory profile, Fast DDS takes two seconds to find what already runs
GREY, PAINT = (0.6, 0.6, 0.65), (0.85, 0.85, 0.6)


def _drawing(scene: Scene) -> Drawing:
    """The true layout, for a person to click in. Nothing in the stack subscribes to it."""
    outlines = [(*each.outline, GREY) for each in scene.obstacles] + [
        (np.array(each), True, PAINT) for each in scene.slots
    ]
    shapes = (
        Shape(f"scene {n}", "odom", np.concatenate([corners, corners[: int(closed)]]), colour)
        for n, (corners, closed, colour) in enumerate(outlines)
    )
    return Drawing(0, tuple(shapes), lasting=True)


class LiveCar:
    """Each `tick` waits for its 10 ms to come round. `status` is the stack's newest."""

    def __init__(self, car: SimulatedCar, ports: Ports, executor: Executor) -> None:
        self.car, self.ports, self._executor = car, ports, executor
        self.status, self.now_ns = Status(NEVER_NS), time.time_ns()

    def tick(self) -> Mail:
        """Returns what the car has heard."""
        self.now_ns += DT_NS
        if self.now_ns < time.time_ns():  # a car that has fallen behind must still hear the stack
            self._executor.spin_once(0)
        while (wait_ns := self.now_ns - time.time_ns()) > MILLISECOND:
            self._executor.spin_once(wait_ns / SECOND)
        time.sleep(max(0, wait_ns) / SECOND)
        self.ports.poll_bus()
        heard = self.ports.take()
        self.status = newest(heard, topics.STATUS, self.status)
        self.ports.send(self.car.step(self.now_ns, heard))
        return heard


@contextmanager
def live_car(car: SimulatedCar, settings: Settings, params: Path, *watched: str) -> Iterator[tuple[LiveCar, Node]]:
    """The file `params` is for the stack at the other end."""
    car.step(0, {})  # compiles before the clock matters
    os.environ.update(profile_environment())
    with wired(settings, params, busy=True) as (node, executor, own):
        time.sleep(DISCOVERY_S)
        refuse_other_stacks(node, own=0)
        with closing(Ports(node, own, (*CAR_INPUTS, topics.STATUS, *watched), (*CAR_OUTPUTS, topics.SCENE))) as ports:
            gc.freeze()
            yield LiveCar(car, ports, executor), node


def drive_live(name: str, scene: Scene, out: Path, conditions: Conditions, arm: bool) -> None:
    local, params = scene.seen_from(scene.start), out / "vehicle.yaml"
    car, (x, y, yaw) = make_car(local, conditions)
    with live_car(car, conditions.settings(scene), params) as (live, _):
        live.ports.send({topics.SCENE: [_drawing(local)]})
        turn = f"{{z: {math.sin(yaw / 2):.6f}, w: {math.cos(yaw / 2):.6f}}}"
        goal = f"{{header: {{frame_id: odom}}, pose: {{position: {{x: {x:.4f}, y: {y:.4f}}}, orientation: {turn}}}}}"
        print(
            f"The simulated car stands in scene {name}, with its parameters in {params}. To send the scene's goal:\n"
            f"ros2 topic pub --once /goal_pose geometry_msgs/msg/PoseStamped '{goal}'",
            flush=True,
        )
        while True:
            attend(car, live.status, arm)
            live.tick()
