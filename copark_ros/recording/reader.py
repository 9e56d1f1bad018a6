"""Reads a CoPark recording back as the nodes' steps, in the order in which they ran."""

import json
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mcap import records
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.messages import SECOND, Drive
from copark_ros.recording.rosbag2 import Bag, Message
from copark_ros.recording.writer import FORMAT, REMEMBERED, STEPS_TOPIC
from copark_ros.ros import can_frames, sensors
from copark_ros.ros.convert import CONVERSIONS
from copark_ros.ros.journal import BAG_NAMES, OFF_THE_WIRE
from copark_ros.stack.graph import GRAPH, INBOX_SIZE, VALUE_TYPES

LOOK_AHEAD_NS, MOST_WAITING = 2 * SECOND, 5000  # journals reach the recorder in batches, so not in order of time
BULKY_BYTES = 50_000
ORDER = {entry.name: n for n, entry in enumerate(GRAPH)}
GRAPH_NAMES = {name: topic for topic, name in BAG_NAMES.items()}
CAR_CONVERSIONS = {
    **dict.fromkeys(topics.OPTICS, sensors.OPTICS),
    **dict.fromkeys((topics.DRIVE_OUT, topics.DRIVE_REPORT), CONVERSIONS[Drive]),
    topics.IMU: sensors.IMU,
    topics.JOY: sensors.BUTTONS,
    topics.ENGAGED: sensors.SWITCH,
}


@cache
def decoder(topic: str, kind: str, sensor: int = 0) -> Callable[[bytes], Any]:
    """From the bytes of a message of type `kind` to a value on one of the graph's topics."""
    if topic in (topics.CAN_IN, topics.CAN_OUT, topics.CAN_RIVAL):
        conversion = None
    elif topic in topics.IMAGES:
        conversion = sensors.COMPRESSED_IMAGE if kind.endswith("CompressedImage") else sensors.RAW_IMAGE
    elif topic == topics.RANGES:
        conversion = sensors.echoes(sensor, "scan" if kind.endswith("LaserScan") else "range")
    elif topic == topics.SCANS:
        conversion = sensors.sweeps(sensor, "scan" if kind.endswith("LaserScan") else "cloud")
    else:
        conversion = {**CAR_CONVERSIONS, **OFF_THE_WIRE}.get(topic) or CONVERSIONS[VALUE_TYPES[topic]]

    def decode(data: bytes) -> Any:
        try:
            if conversion is None:
                return can_frames.deserialised(data)
            return conversion.from_ros(deserialize_message(data, conversion.message))
        except (RuntimeError, IndexError, struct.error) as error:
            raise InputError(f"a {kind} message cannot be read ({error})") from None

    return decode


class Recorded:
    """One value, decoded when it is first needed."""

    def __init__(self, message: Message) -> None:
        name, self.key = message.topic, message.sequence
        stem = name.rstrip("0123456789")
        self.topic, self._source = GRAPH_NAMES.get(stem, name), (message.kind, int(name.removeprefix(stem) or 0))
        self._data: bytes | None = message.data

    @property
    def value(self) -> Any:
        if self._data is not None:
            self._value, self._data = decoder(self.topic, *self._source)(self._data), None
        return self._value


class RecordedStep(NamedTuple):
    node: str
    number: int
    now_ns: int
    inputs: list[Recorded]
    outputs: list[Recorded]


def as_mail(values: list[Recorded]) -> dict[str, list[Any]]:
    mail = defaultdict(list)
    for each in values:
        if each.topic != topics.MARKERS:
            mail[each.topic].append(each.value)
    return mail


class Recording:
    def __init__(self, bag: Bag, about: dict[str, str], files: dict[str, bytes]) -> None:
        self.bag, self.about, self._files = bag, about, files
        self.model_hash, self.raw_frames = about["model_sha256"], about["raw_frames"] == "true"

    def write_parameters(self, folder: Path) -> Path:
        """The recorded parameter file, with the files that it names beside it."""
        for name in {"profile.yaml", "kit.dbc"} & set(self._files):
            (folder / name).write_bytes(self._files[name])
        (folder / "vehicle.yaml").write_text(self.about["parameters"], encoding="utf-8")
        return folder / "vehicle.yaml"

    def _steps_as_written(self) -> Iterator[RecordedStep]:
        recent: dict[str, dict[int, Recorded]] = defaultdict(dict)
        for message in self.bag.messages():
            if message.topic != STEPS_TOPIC:
                values = recent[message.topic]
                values[message.sequence] = Recorded(message)
                if len(values) > REMEMBERED + (16 if len(message.data) > BULKY_BYTES else 2 * INBOX_SIZE):
                    del values[next(iter(values))]
                continue
            try:
                step = json.loads(deserialize_message(message.data, String).data)
                sides = [[recent[name][key] for name, key in step[side]] for side in ("inputs", "outputs")]
            except (KeyError, ValueError, RuntimeError):
                raise InputError(f"{self.bag.path}: a step lacks its values; use the bag as it was recorded") from None
            yield RecordedStep(step["node"], step["number"], message.time_ns, *sides)

    def steps(self) -> Iterator[RecordedStep]:
        """Each node's steps keep their order, even across a jump of the clock."""
        queues: dict[str, deque[RecordedStep]] = defaultdict(deque)

        def earliest() -> deque[RecordedStep]:
            return min(filter(None, queues.values()), key=lambda q: (q[0].now_ns, ORDER.get(q[0].node, 0)))

        waiting = 0
        for step in self._steps_as_written():
            queues[step.node].append(step)
            waiting += 1
            while step.now_ns - (queue := earliest())[0].now_ns > LOOK_AHEAD_NS or waiting > MOST_WAITING:
                waiting -= 1
                yield queue.popleft()
                if not waiting:
                    break
        for _ in range(waiting):
            yield earliest().popleft()


def open_recording(bag: Bag) -> Recording | None:
    """None for a bag that another tool made."""
    about, files = {}, {}
    for record in bag.preamble():
        if isinstance(record, records.Metadata) and record.name == "copark":
            about = record.metadata
        elif isinstance(record, records.Attachment):
            files[record.name] = record.data
    if about and about.get("copark_format") != FORMAT:
        raise InputError(f"{bag.path}: has recording format {about.get('copark_format')!r:.20}; use a newer CoPark")
    return Recording(bag, about, files) if about else None
