"""Each node's account of its own steps: when it ran, exactly what it consumed, and what it gave.

An account carries the values themselves, so it is complete even if their sender dies or a recorder never heard them.
"""

import hashlib
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgpack
import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from copark_ros.core import topics
from copark_ros.core.messages import CanFrame, Health, Mail, Request, Scan, Weights
from copark_ros.core.settings import Settings
from copark_ros.ros import can_frames, rviz
from copark_ros.ros.convert import CONVERSIONS, Conversion
from copark_ros.ros.wires import wires
from copark_ros.stack.graph import VALUE_TYPES

JOURNAL_TOPIC = "/copark/journal"
# Deep enough for a recorder that starts, or stalls, some seconds behind the nodes.
JOURNAL_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

# Names in a bag, where they differ from the graph's. Playing a bag must never reach a car's own driver.
BAG_NAMES = {
    topics.CAN_IN: "/copark/can/received",
    topics.CAN_OUT: "/copark/can/sent",
    topics.CAN_RIVAL: "/copark/can/rival",
    topics.BUS_ERRORS: "/copark/can/errors",
    topics.DRIVE_OUT: "/copark/ackermann_sent",
    topics.REQUESTS: "/copark/requests",
    topics.WEIGHTS: "/copark/weights",
    topics.RANGES: "/copark/range/sensor_",  # and the sensor's number
    topics.SCANS: "/copark/lidar/sensor_",
}
OFF_THE_WIRE = {
    topics.BUS_ERRORS: CONVERSIONS[Health],
    topics.WEIGHTS: CONVERSIONS[Weights],
    topics.REQUESTS: Conversion(String, lambda request: String(data=str(request)), lambda text: Request(text.data)),
    topics.MARKERS: Conversion(MarkerArray, rviz.markers, lambda _: None),
}


class Parcel(NamedTuple):
    topic: str
    value: Any
    data: bytes | None = None


class Entry(NamedTuple):
    """One value. If it passes between nodes, its sender and all who consume it give it the same `key`."""

    name: str
    kind: str
    key: int
    data: bytes


class Step(NamedTuple):
    node: str
    number: int  # 0 when the node has just started
    now_ns: int
    inputs: list[Entry]
    outputs: list[Entry]


def type_name(message: type) -> str:
    return f"{message.__module__.partition('.')[0]}/msg/{message.__name__}"


def _key(value: Any) -> int:
    """From the content, as it reads on both sides of the wire."""
    parts = vars(value).values()
    return int.from_bytes(hashlib.blake2b("|".join(map(_spelt, parts)).encode(), digest_size=8).digest())


def _spelt(part: Any) -> str:
    if isinstance(part, np.ndarray):
        return str(zlib.crc32(part[: 1 if part.ndim == 3 else 512].tobytes()))  # beside a stamp, that is enough
    is_number = isinstance(part, np.number) or (type(part) is int and abs(part) < 2**53)
    return str(float(part) if is_number else part)


class Journal:
    def __init__(self, settings: Settings, node: str, raw_frames: bool) -> None:
        self._node, self._number, self._skipped = node, -1, () if raw_frames else topics.IMAGES
        self._conversions = {topic: [wire.conversion for wire in each] for topic, each in wires(settings).items()}
        self._conversions |= {topic: [conversion] for topic, conversion in OFF_THE_WIRE.items()}

    def note(self, now_ns: int, inputs: Iterable[Parcel], outputs: Iterable[Parcel]) -> Step:
        self._number += 1
        sides = (
            [self._entry(now_ns, *each) for each in side if each.topic not in self._skipped]
            for side in (inputs, outputs)
        )
        return Step(self._node, self._number, now_ns, *sides)

    def note_mail(self, now_ns: int, *sides: Mail) -> Step:
        return self.note(now_ns, *([Parcel(t, v) for t, values in side.items() for v in values] for side in sides))

    def _entry(self, now_ns: int, topic: str, value: Any, data: bytes | None) -> Entry:
        name, sensor = BAG_NAMES.get(topic, topic), getattr(value, "sensor", 0)
        if isinstance(value, CanFrame):
            return Entry(name, can_frames.TYPE, 0, can_frames.serialised(value, now_ns))
        conversion = self._conversions[topic][sensor]
        name, key = f"{name}{sensor}" if topic in topics.NUMBERED else name, _key(value) if topic in VALUE_TYPES else 0
        data = None if isinstance(value, Scan) else data  # a driver's cloud has many more fields than are used
        return Entry(name, type_name(conversion.message), key, data or serialize_message(conversion.to_ros(value)))


def pack(steps: list[Step]) -> bytes:
    return msgpack.packb(steps)


def unpack(data: bytes) -> list[Step]:
    return [
        Step(node, number, now_ns, [Entry(*each) for each in inputs], [Entry(*each) for each in outputs])
        for node, number, now_ns, inputs, outputs in msgpack.unpackb(data)
    ]
