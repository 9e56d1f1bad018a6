"""Hosts any one component of the graph table as an rclpy node, on the wall clock or on stepped time."""

import array
import gc
import os
import threading
import time
from collections import deque
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.executors import Executor
from rclpy.node import Node
from std_msgs.msg import Int64MultiArray, UInt8MultiArray
from std_srvs.srv import Trigger

from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND, Chassis, Health, Mail, Request, Weights, newest
from copark_ros.core.settings import Settings
from copark_ros.ros.journal import JOURNAL_QOS, JOURNAL_TOPIC, Journal, pack
from copark_ros.ros.node import end_with_parent, keep_freed_memory, on_ending_signal, ros_node
from copark_ros.ros.ports import LOSSLESS, Ports
from copark_ros.stack.graph import Entry

BUS_POLL_S = 0.004
NOTICE_S, LAST_BRAKING_S = 0.1, 4.0  # ros2 launch waits five seconds before it insists
WRITER_PRIORITY = 30
HEADROOM_S = 0.002  # commands leave this long after the timer is due, however long waking and stepping took
RECORDER_PATIENCE_S = 15.0
JOURNAL_NS = 100 * MILLISECOND
BULKY_BYTES = 50_000  # a batch of such steps would overrun the shared memory that Fast DDS has by default
DONE_TOPIC = "/copark/turn/done"


def turn_topic(entry: Entry) -> str:
    return f"/copark/turn/{entry.name}"


class _Host:
    """Time is the system's, whatever `use_sim_time` says, so that a bag's stamps never pass as current."""

    def __init__(self, node: Node, entry: Entry, settings: Settings, stepped: bool, raw_frames: bool) -> None:
        self._node, self._entry, self._component = node, entry, entry.build(settings)
        self.ports = Ports(node, settings, entry.inputs, entry.outputs, stepped, raw_frames)
        self._notices = Ports(
            node, settings, (), (topics.SHUTDOWN,), stepped
        )  # apart, since a signal's thread sends on it
        self._journal, self._unsent = Journal(settings, entry.name, raw_frames), list[Any]()
        self._journal_publisher = node.create_publisher(UInt8MultiArray, JOURNAL_TOPIC, JOURNAL_QOS)
        self.outputs: Mail = {}
        self.loaded = deque[Weights]()  # by another thread
        self.chassis = Chassis(NEVER_NS, manual=True)
        self._said = ""
        self._beat_s: float | None = None

    def step(self, now_ns: int) -> None:
        while self.loaded:
            self.ports.put(topics.WEIGHTS, self.loaded.popleft())
        inputs = self.ports.take()
        self.outputs = self._component.step(now_ns, inputs)
        if self._beat_s is not None:
            time.sleep(max(0.0, HEADROOM_S - (time.monotonic() - self._beat_s) % (self._entry.period_ms / 1000)))
        self.ports.send(self.outputs)
        self.chassis = newest({**inputs, **self.outputs}, topics.CHASSIS, self.chassis)
        self._unsent.append(self._journal.note(now_ns, self.ports.taken, self.ports.sent))
        bulky = any(len(parcel.data or b"") > BULKY_BYTES for parcel in (*self.ports.taken, *self.ports.sent))
        if bulky or abs(now_ns - self._unsent[0].now_ns) >= JOURNAL_NS:
            self.flush()

    def flush(self) -> None:
        """Publishing never waits for the recorder, which does all the slow work in a process of its own."""
        if self._unsent:
            message = UInt8MultiArray()
            message.data, self._unsent = array.array("B", pack(self._unsent)), []
            self._journal_publisher.publish(message)

    def run_freely(self) -> None:
        entry, node, steady = self._entry, self._node, Clock(clock_type=ClockType.STEADY_TIME)
        self.ports.on_arrival = lambda topic: self._step_aloud() if topic in entry.triggers else None
        if topics.CAN_OUT in entry.outputs:
            self._beat_s = time.monotonic()
            with suppress(PermissionError):
                os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(WRITER_PRIORITY))
        elif entry.period_ms:
            node.create_timer(entry.period_ms / 1000, self._tick, clock=steady)
        else:
            node.create_timer(2 * JOURNAL_NS / SECOND, self.flush, clock=steady)
        if topics.CAN_IN in entry.inputs:
            # The executor would fill a parameter with a TimerInfo.
            node.create_timer(BUS_POLL_S, lambda: self.ports.poll_bus(), clock=steady)  # noqa: PLW0108
        # Services, not topics: playing a bag back must never arm a car.
        for request in Request if topics.REQUESTS in entry.inputs else ():
            node.create_service(Trigger, f"/copark/{request}", partial(self._answer, request))
        os.nice(entry.niceness)

    def spin_once(self, executor: Executor) -> None:
        """The writer keeps its own beat, since the executor's timers run on a thread without real-time priority."""
        if self._beat_s is None:
            executor.spin_once(0.1)
            return
        period_s, since_s = self._entry.period_ms / 1000, time.monotonic() - self._beat_s
        if since_s < period_s:
            executor.spin_once(period_s - since_s)
        else:
            self._beat_s += since_s // period_s * period_s
            self._tick()

    def await_recorder(self, signalled: threading.Event) -> None:
        """A recording that lacks a node's first steps cannot be replayed."""
        deadline = time.monotonic() + RECORDER_PATIENCE_S
        while not self._journal_publisher.get_subscription_count() and time.monotonic() < deadline:
            if signalled.wait(0.05):
                return

    def give_notice(self) -> None:
        self._notices.send({topics.SHUTDOWN: [Health(time.time_ns(), f"the {self._entry.name} node is shutting down")]})

    def _tick(self) -> None:
        self._step_aloud()
        self.ports.poll_bus()  # afterwards, so that reading never delays a command

    def _step_aloud(self) -> None:
        self.step(time.time_ns())
        status = newest(self.outputs, topics.STATUS, None)
        if status and status.text != self._said:
            self._said = status.text
            self._node.get_logger().info(status.text)

    def _answer(self, request: Request, _: Any, response: Trigger.Response) -> Trigger.Response:
        self.ports.put(topics.REQUESTS, request)
        self._step_aloud()
        status = self.outputs[topics.STATUS][-1]
        granted = status.searching if request == Request.SEARCH else status.driving == (request == Request.ARM)
        response.success, response.message = granted, status.text
        return response


class _TurnTaker:
    """A turn names the time and how many values each input has carried by then. The step waits until all are in."""

    def __init__(self, node: Node, entry: Entry, host: _Host) -> None:
        self._entry, self._host = entry, host
        self._turn: list[int] = []
        self._done = node.create_publisher(Int64MultiArray, DONE_TOPIC, LOSSLESS)
        node.create_subscription(Int64MultiArray, turn_topic(entry), self._receive, LOSSLESS)

    def _receive(self, message: Int64MultiArray) -> None:
        self._turn = list(message.data)
        if not self._turn:  # the conductor is about to close its recording
            self._host.flush()

    def advance(self) -> bool:
        """Take the turn if it is due. Returns whether it waits for the CAN bus, which does not wake the executor."""
        if not self._turn:
            return False
        ports, (now_ns, *counts) = self._host.ports, self._turn
        missing = [
            topic for topic, count in zip(self._entry.inputs, counts, strict=True) if ports.received[topic] < count
        ]
        if topics.CAN_IN in missing:
            ports.poll_bus(wait_s=0.05)
            return True
        if not missing:
            self._turn = []
            self._host.step(now_ns)
            self._done.publish(Int64MultiArray(data=[len(self._host.outputs.get(t, ())) for t in self._entry.outputs]))
        return False


def serve(entry: Entry, settings: Settings, conductor_pid: int | None, recorded: bool, raw_frames: bool) -> None:
    """With a conductor, which must be this process's parent, the node steps on its turns and ends when it does."""
    stepped = conductor_pid is not None
    if conductor_pid is not None:
        end_with_parent(conductor_pid)
    journalled = {*(topics.IMAGES if raw_frames else ()), *([topics.SCANS] if settings.lidars else ())}
    keep_freed_memory()
    with ros_node(entry.name, busy=not stepped, bulky=not journalled.isdisjoint(entry.inputs)) as (node, executor):
        host = _Host(node, entry, settings, stepped, raw_frames)
        with closing(host.ports), ExitStack() as helpers:
            signalled = on_ending_signal(host.give_notice)
            gc.freeze()  # a full collection of everything imported would stall the node for several periods
            if stepped:
                turns = _TurnTaker(node, entry, host)
                while not signalled.is_set():
                    if not turns.advance():
                        executor.spin_once(0.1)
                return
            if topics.WEIGHTS in entry.inputs:
                from copark_ros.ros.model_loader import model_loader  # only this node loads ONNX Runtime

                helpers.enter_context(model_loader(settings, host.loaded.append))
            if recorded:
                host.await_recorder(signalled)
            host.run_freely()
            while not signalled.is_set():
                host.spin_once(executor)
            # Every node that can see the car stays until it has been braked, secured and given back.
            began = time.monotonic()
            node.create_timer(NOTICE_S / 10, host.give_notice)
            while time.monotonic() - began < (NOTICE_S if host.chassis.manual else LAST_BRAKING_S):
                host.spin_once(executor)
            host.flush()
