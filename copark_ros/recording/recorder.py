"""Keeps the nodes' journals: all of them on request, and always the last seconds, which a fault saves."""

import gc
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import UInt8MultiArray

from copark_ros.core import topics
from copark_ros.core.messages import SECOND, Mail, State
from copark_ros.core.settings import Settings
from copark_ros.recording.reader import decoder
from copark_ros.recording.writer import BagWriter, Description
from copark_ros.ros.host import LAST_BRAKING_S
from copark_ros.ros.journal import BAG_NAMES, JOURNAL_QOS, JOURNAL_TOPIC, Journal, Step, unpack
from copark_ros.ros.node import allow_last_moment, on_ending_signal, ros_node
from copark_ros.stack.graph import GRAPH
from copark_ros.stack.lockstep import Witness
from copark_ros.stack.supervisor import CANCELLED

BEFORE_NS, AFTER_NS = 10 * SECOND, SECOND
# Messages that may wait for the recorder. Fast DDS holds at most 5000, and raw frames would fill the memory.
BACKLOG, RAW_BACKLOG = 5000, 1200
# Inputs that a fault does not save. The views are saved all the same, as an output.
BULKY = (*topics.IMAGES, BAG_NAMES[topics.SCANS], topics.VIEWS)


def _named_by_time(folder: Path, what: str) -> Path:
    return folder / f"{what}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"[:-3]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Recorder:
    """A disk that fails ends the recording, and nothing else."""

    def __init__(self, settings: Settings, faults: Path, bag: Path | None, raw_frames: bool) -> None:
        self._description, self._faults, self._path = Description(settings), faults, bag
        self._bag: BagWriter | None = None
        try:
            self._bag = BagWriter(bag, self._description, raw_frames) if bag else None
        except OSError as error:
            _say(f"{bag}: {error.strerror}; this run is not recorded")
        self._recent: deque[Step] = deque()
        self._armed, self.steps = False, 0
        self._fault_ns: int | None = None

    def take(self, step: Step) -> None:
        self.steps += 1
        self._on_disk(lambda bag: bag.write(step))
        self._recent.append(step._replace(inputs=[each for each in step.inputs if not each.name.startswith(BULKY)]))
        while abs(step.now_ns - self._recent[0].now_ns) > BEFORE_NS + 2 * AFTER_NS:
            self._recent.popleft()
        if self._is_fault(step) and self._fault_ns is None:
            self._fault_ns = step.now_ns
        if self._fault_ns is not None and abs(step.now_ns - self._fault_ns) > AFTER_NS:
            self._save_recent()
        self.tend()

    def tend(self) -> None:
        self._on_disk(BagWriter.tend)

    def _is_fault(self, step: Step) -> bool:
        """The writer's word counts too, since the supervisor may be what has failed."""
        was_armed, fault = self._armed, False
        for entry in step.outputs:
            if entry.name == topics.STATUS or (entry.name == topics.WRITER_HEALTH and was_armed):
                value = decoder(entry.name, entry.kind)(entry.data)
                if entry.name == topics.STATUS:
                    self._armed = value.driving or value.state == State.SECURING
                    fault |= value.state == State.STOPPED and value.reason != CANCELLED
                elif value.fault:
                    self._armed, fault = False, True
        return was_armed and fault

    def _on_disk(self, act: Callable[[BagWriter], None]) -> None:
        try:
            if self._bag:
                act(self._bag)
        except OSError as error:
            self._bag = None
            _say(f"{self._path}: {error.strerror}; the recording ends here")

    def _save_recent(self) -> None:
        path, self._fault_ns = _named_by_time(self._faults, "fault"), None
        try:
            with closing(BagWriter(path, self._description, raw_frames=False, excerpt="true")) as bag:
                for step in self._recent:
                    bag.write(step)
        except OSError as error:
            _say(f"{path}: {error.strerror}; the seconds before the fault are not saved")
        else:
            _say(f"The seconds before the fault are in {path}")

    def close(self) -> None:
        if self._fault_ns is not None:
            self._save_recent()
        self._on_disk(BagWriter.close)


def listen(node: Node, recorder: Recorder, raw_frames: bool) -> None:
    def hear(message: UInt8MultiArray) -> None:
        for step in unpack(memoryview(message.data)):  # type: ignore[arg-type]
            recorder.take(step)

    qos = QoSProfile(depth=RAW_BACKLOG if raw_frames else BACKLOG, durability=JOURNAL_QOS.durability)
    node.create_subscription(UInt8MultiArray, JOURNAL_TOPIC, hear, qos)


def serve(settings: Settings, folder: Path, record: bool, raw_frames: bool) -> None:
    bag = _named_by_time(folder, "run") if record else None
    with (
        ros_node("recorder", busy=True, bulky=False) as (node, executor),
        closing(Recorder(settings, folder, bag, raw_frames)) as recorder,
    ):
        signalled = on_ending_signal(lambda: None)
        listen(node, recorder, raw_frames)
        _say(f"Recording to {bag}" if bag else f"Faults will be saved in {folder}")
        with suppress(PermissionError):
            os.nice(5)
        gc.freeze()
        while not signalled.is_set():
            executor.spin_once(0.1)
            recorder.tend()
        # The nodes' last braking belongs to the run.
        deadline, heard, steps = time.monotonic() + LAST_BRAKING_S + 0.3, time.monotonic(), recorder.steps
        while time.monotonic() < min(deadline, heard + 0.5):
            executor.spin_once(0.1)
            heard, steps = time.monotonic() if recorder.steps > steps else heard, recorder.steps
        for _ in range(BACKLOG):  # so does all that still waits for the recorder
            allow_last_moment()
            executor.spin_once(0.001)
            if recorder.steps == steps:
                break
            steps = recorder.steps


@contextmanager
def lockstep_recording(settings: Settings, bag: Path, raw_frames: bool = False, **notes: str) -> Iterator[Witness]:
    """Gives a witness for `LockStep`."""
    journals = {entry.name: Journal(settings, entry.name, raw_frames) for entry in GRAPH}
    with closing(BagWriter(bag, Description(settings), raw_frames, **notes)) as writer:

        def witness(node: str, now_ns: int, inputs: Mail, outputs: Mail) -> None:
            writer.write(journals[node].note_mail(now_ns, inputs, outputs))
            writer.tend()

        yield witness
