"""Replays a bag that another tool recorded, from its sensors alone, on the lock-step host."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.geometry import Pose
from copark_ros.core.messages import MILLISECOND, SECOND, Click, Mail
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import CAMERAS
from copark_ros.recording.reader import ORDER, RecordedStep, as_mail, decoder
from copark_ros.recording.rosbag2 import Bag
from copark_ros.replay.compare import Comparison
from copark_ros.ros import can_frames
from copark_ros.ros.journal import BAG_NAMES, type_name
from copark_ros.ros.wires import COMPRESSED, wires
from copark_ros.stack.graph import CAR_OUTPUTS
from copark_ros.stack.lockstep import LockStep, Witness

TICK_NS, LONGEST_SILENCE_NS = 10 * MILLISECOND, 5 * SECOND
IMAGE_KINDS = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
WORDS = {name: name for name in CAMERAS} | {"rear": "rear|back"}
OPTIONAL = (topics.GOAL, topics.JOY)


class Need(NamedTuple):
    topic: str
    sensor: int
    name: str
    kinds: tuple[str, ...]
    word: str = ""  # which a topic of another name must contain


def _needs(settings: Settings) -> Iterator[Need]:
    wired = wires(settings)
    for topic in (*CAR_OUTPUTS, topics.GOAL):
        for sensor, wire in enumerate(wired.get(topic, ())):
            kinds = IMAGE_KINDS if topic in topics.IMAGES else (type_name(wire.conversion.message),)
            word = WORDS[topic.split("/")[2]] if topic.startswith("/camera/") else ""
            word = {topics.GOAL: "goal", topics.DRIVE_REPORT: "report|feedback|state"}.get(topic, word)
            word = "$^" if topic in topics.NUMBERED else word  # each has its own mounting, so none is guessed
            yield Need(topic, sensor, wire.name, kinds, word)
    if settings.output == "can":
        yield Need(topics.CAN_IN, 0, BAG_NAMES[topics.CAN_IN], (can_frames.TYPE,))


def match_topics(bag: Bag, settings: Settings, remaps: list[str]) -> dict[str, Need]:
    """By the bag's topic. A name is guessed only where exactly one topic fits."""
    held, needs = bag.topics(), list(_needs(settings))
    renamed = {ours: topics.absolute(theirs) for ours, _, theirs in (each.partition(":=") for each in remaps)}
    for ours in set(renamed) - {need.name for need in needs}:
        raise InputError(f"--remap {ours}: write OURS:=THEIRS, where OURS is one of {', '.join(n.name for n in needs)}")
    found, missing = {}, []
    for need in needs:
        fitting = [name for name, kind in held.items() if kind in need.kinds]
        named = renamed.get(need.name, need.name)
        guesses = [] if need.name in renamed else [n for n in fitting if re.search(need.word, n, re.IGNORECASE)]
        guesses = (
            [named]
            if named in fitting
            else [n for n in guesses if n.removesuffix(COMPRESSED) not in set(guesses) - {n}]
        )
        if len(guesses) == 1 and guesses[0] not in found:
            found[guesses[0]] = need
        elif guesses or need.topic not in OPTIONAL or need.name in renamed:
            doubt = f"; it could be {' or '.join(guesses)}" if guesses else ""
            missing.append(f"{named} ({need.kinds[0]}{doubt})")
    if missing:
        has = ", ".join(f"{name} ({kind})" for name, kind in list(held.items())[:60]) or "no messages"
        raise InputError(
            f"{bag.path}: is missing {', '.join(missing)}. It has {has}. Name other topics with --remap or --params"
        )
    return found


def run_sensors(bag: Bag, matched: dict[str, Need], settings: Settings, goal: Pose | None, witness: Witness) -> None:
    """A message reaches the stack at the first 10 ms tick after it was recorded.

    `goal` is clicked anew each second, since the stack drops a goal when the car is driven by hand.
    """
    host, now_ns = LockStep(settings, witness), None
    mail: dict[str, list[Any]] = defaultdict(list)
    for message in (each for each in bag.messages() if each.topic in matched):
        due_ns = -message.time_ns // TICK_NS * -TICK_NS
        silent_ns = 0
        while now_ns is not None and now_ns < due_ns and silent_ns < LONGEST_SILENCE_NS:
            mail[topics.GOAL] += [Click(now_ns, "odom", goal)] if goal and now_ns % SECOND == 0 else []
            host.tick(now_ns, mail)
            mail, now_ns, silent_ns = defaultdict(list), now_ns + TICK_NS, silent_ns + TICK_NS
        if now_ns is not None and now_ns - due_ns > SECOND:
            raise InputError(f"{bag.path}: its time goes back by {(now_ns - due_ns) / SECOND:.1f} s; split it there")
        now_ns = max(due_ns, now_ns or 0)
        need = matched[message.topic]
        try:
            value = decoder(need.topic, message.kind, need.sensor)(message.data)
        except InputError as error:
            raise InputError(f"{bag.path}: {message.topic}: {error}") from None
        mail[need.topic] += [value] * (value is not None)
    if now_ns is not None:
        host.tick(now_ns, mail)


class AgainstBaseline:
    """A witness that compares each step with the baseline's step of the same node and time."""

    def __init__(self, baseline: Iterator[RecordedStep], only: str | None, comparison: Comparison) -> None:
        self._steps, self._only, self._comparison = (s for s in baseline if only in (None, s.node)), only, comparison
        self._next = next(self._steps, None)

    def __call__(self, node: str, now_ns: int, _inputs: Mail, outputs: Mail) -> None:
        if self._only not in (None, node):
            return
        self.finish(before=(now_ns, ORDER[node]))
        recorded: Mail = {}
        if self._next and (self._next.now_ns, self._next.node) == (now_ns, node):
            recorded, self._next = as_mail(self._next.outputs), next(self._steps, None)
        self._comparison.take(node, now_ns, recorded, outputs)

    def finish(self, before: tuple[float, int] = (float("inf"), 0)) -> None:
        """Steps that only the baseline has."""
        while self._next and (self._next.now_ns, ORDER.get(self._next.node, 0)) < before:
            self._comparison.take(self._next.node, self._next.now_ns, as_mail(self._next.outputs), {})
            self._next = next(self._steps, None)


class Outcome:
    """A witness that sums a run up, and passes each step on."""

    def __init__(self, onward: Witness | None) -> None:
        self._onward, self.commands, self._frames, self.reason = onward, 0, 0, ""
        self.had_goal = False

    def __call__(self, node: str, now_ns: int, inputs: Mail, outputs: Mail) -> None:
        self.commands += len(outputs.get(topics.COMMAND, ()))
        self._frames += len(outputs.get(topics.CAN_OUT, ()))
        for status in outputs.get(topics.STATUS, ()):
            self.reason, self.had_goal = status.text, self.had_goal or status.has_goal
        if self._onward:
            self._onward(node, now_ns, inputs, outputs)

    def __str__(self) -> str:
        return f"{self.commands} commands and {self._frames} CAN frames, ending {self.reason!r}"
