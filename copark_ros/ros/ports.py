"""A node's connections: the graph's topics on ROS, and its CAN topics on the bus."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message, serialize_message

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.messages import Health, Mail
from copark_ros.core.settings import Settings
from copark_ros.ros import rviz
from copark_ros.ros.journal import Parcel
from copark_ros.ros.wires import Wire, wires
from copark_ros.stack.graph import CAR_OUTPUTS, INBOX_SIZE
from copark_ros.vehicle.bus_error import BusError

if TYPE_CHECKING:
    from copark_ros.vehicle.bus import Bus

LOG_EVERY_S = 2.0

# On stepped time nothing may be lost, not even what was sent before two nodes had found each other.
LOSSLESS = QoSProfile(depth=32, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def _qos(topic: str, listening: bool) -> QoSProfile:
    if topic == topics.SCENE:
        return QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    # Sensors often publish best effort, which a reliable subscriber would never hear.
    lenient = listening and topic in CAR_OUTPUTS and topic != topics.ENGAGED  # that one may be sent only once
    only_newest = (topics.VIEWS, topics.DRIVE_OUT, topics.SURROUNDINGS, topics.GRID, topics.OUTLINE)
    depth = 2 if topic in (*topics.IMAGES, topics.SCANS) else 1 if topic in only_newest else 20
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT if lenient else ReliabilityPolicy.RELIABLE)


def _open_bus(settings: Settings, inputs: Collection[str], outputs: Collection[str]) -> "Bus | None":
    if settings.output != "can" or not {topics.CAN_IN, topics.CAN_OUT, topics.CAN_RIVAL} & {*inputs, *outputs}:
        return None
    from copark_ros.vehicle.bus import Bus  # their libraries would cost every other node a fifth of its start
    from copark_ros.vehicle.codec import Codec

    codec, can = Codec(settings), settings.can
    wanted = {*(codec.reports if topics.CAN_IN in inputs else ())}
    wanted |= {*(codec.commands if {topics.CAN_OUT, topics.CAN_RIVAL} & {*inputs} else ())}
    if topics.CAN_OUT in outputs:
        return Bus(can, can.send_channel or can.channel, wanted, codec.profile.frame_gap_us)
    return Bus(can, can.channel, wanted)


class Ports:
    """`taken` and `sent` hold the last mail each way, with the bytes that it travelled as."""

    def __init__(
        self,
        node: Node,
        settings: Settings,
        inputs: Collection[str],
        outputs: Collection[str],
        stepped: bool = False,
        raw_frames: bool = False,
    ) -> None:
        self._node, self._bus = node, _open_bus(settings, inputs, outputs)
        self._inbox: dict[str, deque[Parcel]] = {topic: deque(maxlen=INBOX_SIZE) for topic in inputs}
        self._can_input = next((t for t in (topics.CAN_IN, topics.CAN_OUT, topics.CAN_RIVAL) if t in inputs), "")
        self.received: Counter[str] = Counter()
        self.on_arrival: Callable[[str], None] = lambda _: None
        self.on_error: Callable[[str], None] = self._log
        self.taken: list[Parcel] = []
        self.sent: list[Parcel] = []
        wired = wires(settings)

        def publisher(topic: str, name: str, kind: type) -> Any:
            return node.create_publisher(kind, name, LOSSLESS if stepped else _qos(topic, listening=False))

        for topic in inputs:
            for wire in wired.get(topic, ()):
                qos = LOSSLESS if stepped else _qos(topic, listening=True)
                hear, raw = partial(self._hear, topic, wire), raw_frames or topic not in topics.IMAGES
                node.create_subscription(wire.conversion.message, wire.name, hear, qos, raw=raw)
        self._publishers = {
            topic: [(publisher(topic, name, each.message), each.to_ros) for name, each in wired.get(topic, ())]
            + [(publisher(topic, name, kind), convert) for name, kind, convert in rviz.FOR_TOOLS.get(topic, ())]
            for topic in outputs
        }

    def close(self) -> None:
        if self._bus:
            self._bus.close()

    def _log(self, text: str) -> None:
        self._node.get_logger().error(text, throttle_duration_sec=LOG_EVERY_S)

    def _bus_failed(self, error: BusError) -> None:
        self.on_error(str(error))
        if topics.BUS_ERRORS in self._inbox:
            self.put(topics.BUS_ERRORS, Health(time.time_ns(), str(error)))

    def _hear(self, topic: str, wire: Wire, message: Any) -> None:
        data = message if isinstance(message, bytes) else None
        try:
            value = wire.conversion.from_ros(deserialize_message(data, wire.conversion.message) if data else message)
        except InputError as error:
            self.on_error(f"{wire.name}: {error}")  # dropping is safe: the stack stops for want of it
        else:
            self.put(topic, value, data)
            self.on_arrival(topic)

    def put(self, topic: str, value: Any, data: bytes | None = None) -> None:
        self._inbox[topic].append(Parcel(topic, value, data))
        self.received[topic] += 1

    def poll_bus(self, wait_s: float = 0.0) -> None:
        if self._bus is None:
            return
        try:
            while frame := self._bus.receive(wait_s):
                self.put(self._can_input, frame)
                wait_s = 0.0
        except BusError as error:
            self._bus_failed(error)
        if self._inbox[self._can_input]:
            self.on_arrival(self._can_input)

    def take(self) -> Mail:
        self.taken = [parcel for parcels in self._inbox.values() for parcel in parcels]
        mail = {topic: [parcel.value for parcel in parcels] for topic, parcels in self._inbox.items()}
        for values in self._inbox.values():
            values.clear()
        return mail

    def send(self, mail: Mail) -> None:
        try:
            if self._bus:
                self._bus.send([*mail.get(topics.CAN_OUT, ()), *mail.get(topics.CAN_IN, ())])
        except BusError as error:
            self._bus_failed(error)
        self.sent = [self._publish(topic, value) for topic, values in mail.items() for value in values]

    def _publish(self, topic: str, value: Any) -> Parcel:
        publishers, forms = self._publishers[topic], []
        for publisher, convert in [publishers[value.sensor]] if topic in topics.NUMBERED else publishers:
            forms.append(serialize_message(convert(value)))
            publisher.publish(forms[-1])
        return Parcel(topic, value, forms[0] if forms else None)
