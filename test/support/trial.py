"""The whole stack and the simulated car, a tick at a time, with ways to break either."""

import copy
from functools import cache
from typing import NamedTuple

from copark_ros.core import topics
from copark_ros.core.messages import NEVER_NS, SECOND, Click, State, Status, newest
from copark_ros.core.vehicle import NEUTRAL, SALOON
from copark_ros.harness.run import attend, make_car
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.car import DT_NS
from copark_ros.sim.scene import Scene
from copark_ros.stack.lockstep import LockStep
from copark_ros.vehicle.codec import BadFrameError, Codec
from support.kits import fitted

GOALS = {"D": (10, 2, 0), "R": (-10, 2, 0), "mid-shift": (0, 2.5, 0)}


class Tick(NamedTuple):
    ms: int
    orders: dict  # what the car has last been told
    frames: int
    stopping: bool  # the writer has a reason to stop, or has been given one
    speed_mps: float
    yaw_rate: float


class Tampered:
    """A component whose step is replaced by `step(own step, now_ns, inputs)`."""

    def __init__(self, component, step):
        self.step = lambda now_ns, inputs: step(component.step, now_ns, inputs)


class Trial:
    def __init__(self, scene, conditions):
        self.settings = conditions.settings(scene)
        (self.car, self.click), self.host = make_car(scene, conditions), LockStep(self.settings)
        self.commands = Codec(self.settings).commands
        self.now_ns, self.status, self.outputs, self.orders, self.fault = SECOND, Status(NEVER_NS), {}, {}, ""
        self.sensed = self.commanded = lambda mail: mail  # what passes between the car and the stack
        self.attending, self.log, self.began_ns, self.heard = True, [], SECOND, []

    @property
    def speed_mps(self):
        return float(self.car.state[dyn.SPEED])

    def tamper(self, name, step):
        self.host.components[name] = Tampered(self.host.components[name], step)

    def spoil(self, topic, change):
        """From now on, `change` maps the list of values that the car gives on that topic."""
        earlier = self.sensed
        self.sensed = lambda mail: {**(mail := earlier(mail)), topic: change(list(mail.get(topic, ())))}

    def tick(self, extra=None):
        self.now_ns += DT_NS
        if self.attending:
            attend(self.car, self.status)
        inputs = {**self.sensed(self.car.step(self.now_ns, self.outputs)), **(extra or {})}
        self.outputs = self.commanded(self.host.tick(self.now_ns, inputs))
        if self.heard is not None:
            self.heard.append({**inputs, **self.outputs})
        self.status = newest(self.outputs, topics.STATUS, self.status)
        for health in self.outputs.get(topics.WRITER_HEALTH, ()):
            self.fault = health.fault
        frames = self.outputs.get(topics.CAN_OUT, ())
        for frame in frames:
            try:
                self.orders = self.orders | (self.commands[frame.frame_id, frame.extended].decode(frame.data) or {})
            except BadFrameError:
                assert self.fault or not self.status.driving
        stopping, ms = bool(self.fault) or not self.status.driving, (self.now_ns - self.began_ns) // 1_000_000
        self.log.append(Tick(ms, self.orders, len(frames), stopping, self.speed_mps, self.car.state[dyn.YAW_RATE]))

    def run(self, seconds, extra=None):
        for _ in range(round(100 * seconds)):
            self.tick(extra)
        return self

    def until(self, reached, seconds=60):
        for _ in range(100 * seconds):
            if reached():
                return self
            self.tick()
        raise AssertionError(f"not reached; the status is {self.status.text}")

    def pick(self):
        self.run(0.1).tick({topics.GOAL: [Click(self.now_ns, "odom", self.click)]})
        return self

    def restart_log(self):
        """The next tick is 0 ms."""
        self.log, self.began_ns = [], self.now_ns + DT_NS
        return self


def lot(goal, **rest):
    return Scene(**{"vehicle": SALOON, "start": (0, 0, 0), "goal": goal, "obstacles": [], **rest})


@cache
def _reached(phase, kit, ultrasonics):
    trial = Trial(lot(GOALS[phase]), fitted(kit, ultrasonics=ultrasonics)).pick()
    trial.heard = None
    trial.until(lambda: abs(trial.speed_mps) > 0.5)
    if phase == "mid-shift":
        trial.until(lambda: trial.car.state[dyn.GEAR] == NEUTRAL).run(0.1)
    else:
        assert (trial.speed_mps > 0) == (phase == "D")
    assert trial.status.state == State.DRIVING
    trial.attending = False
    return trial.restart_log()


def under_way(phase, kit="copark", ultrasonics=False):
    """A fresh copy of a run that has just reached `phase`. Nobody arms it again."""
    return cloned(_reached(phase, kit, ultrasonics))


def cloned(trial):
    nodes = trial.host.components
    networks = nodes["policy"].reflex.network, nodes["policy"].preview.reflex.network, nodes["slots"].finder
    return copy.deepcopy(trial, {id(each): each for each in networks})
