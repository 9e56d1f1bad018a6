"""Replays a CoPark recording: every node takes its recorded steps, at their times, on what it consumed then."""

import json
from collections import defaultdict
from typing import Any

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.messages import Component, Mail
from copark_ros.core.settings import Settings
from copark_ros.recording.reader import Recorded, RecordedStep, Recording, as_mail
from copark_ros.recording.writer import wiring
from copark_ros.replay.compare import Comparison
from copark_ros.stack.graph import GRAPH, VALUE_TYPES

REMEMBERED = 300


class ExcerptError(InputError):
    """The last seconds before a fault."""


class _Successors:
    """For each recorded value, what its node has now given in its place. That is how a change travels downstream."""

    def __init__(self) -> None:
        self._by_key: dict[str, dict[int, list[Any]]] = defaultdict(dict)
        self._surplus: dict[str, list[Any]] = defaultdict(list)

    def note(self, recorded: list[Recorded], replayed: Mail) -> None:
        for topic in {*replayed, *(each.topic for each in recorded)} & set(VALUE_TYPES):
            keys, known = [each.key for each in recorded if each.topic == topic], self._by_key[topic]
            # Values that the recording has no place for travel with the next that it has.
            values = [*self._surplus[topic], *replayed.get(topic, ())][-REMEMBERED:]
            self._surplus[topic] = [] if keys else values
            for n, key in enumerate(keys):
                known.pop(key, None)
                known[key] = values[n:] if n == len(keys) - 1 else values[n : n + 1]
                if len(known) > (REMEMBERED // 6 if topic == topics.VIEWS else REMEMBERED):
                    del known[next(iter(known))]

    def of(self, recorded: Recorded) -> list[Any]:
        successors = self._by_key[recorded.topic].get(recorded.key)
        return [recorded.value] if successors is None else successors


def replay_exactly(recording: Recording, settings: Settings, only: str | None, comparison: Comparison) -> None:
    """Without raw frames camera_ingest cannot run, and its recorded outputs stand."""
    runs = {
        e.name: e for e in GRAPH if only in (None, e.name) and (recording.raw_frames or topics.VIEWS not in e.outputs)
    }
    components: dict[str, Component] = {}
    expected: dict[str, int] = {}
    successors = _Successors()
    recorded_graph = json.loads(recording.about["graph"])
    for node, wired in recorded_graph.items():
        if only in (None, node):
            comparison.signal(node, f"graph.{node}", 0.0, wired, wiring().get(node, "absent"))
    for step in (each for each in recording.steps() if each.node in runs):
        _check_continuity(recording, step, expected.get(step.node))
        expected[step.node] = step.number + 1
        if step.number == 0:
            components[step.node] = runs[step.node].build(settings)
        inputs: dict[str, list[Any]] = {topic: [] for topic in runs[step.node].inputs}
        for recorded in step.inputs:
            inputs.setdefault(recorded.topic, []).extend(successors.of(recorded))
        try:
            outputs = components[step.node].step(step.now_ns, inputs)
        except Exception as error:  # the code under test has changed, and other bags still await their verdicts
            raise InputError(
                f"{recording.bag.path}: {step.node} fails at {comparison.seconds:.3f} s: {error!r}"
            ) from None
        successors.note(step.outputs, outputs)
        comparison.take(step.node, step.now_ns, as_mail(step.outputs), outputs)
    for entry in runs.values():
        if entry.period_ms and entry.name in recorded_graph and entry.name not in expected:
            raise InputError(f"{recording.bag.path}: holds no step of {entry.name}; record with every node running")
    comparison.not_run = [entry.name for entry in GRAPH if entry.name not in expected and not only]


def _check_continuity(recording: Recording, step: RecordedStep, expected: int | None) -> None:
    if step.number and expected is None:
        raise (ExcerptError if recording.about.get("excerpt") else InputError)(
            f"{recording.bag.path}: begins in the middle of a run, when the nodes' state is unknown; "
            "turn it into a scene with `copark scenes --from-bag`"
        )
    if step.number not in (0, expected):
        raise InputError(
            f"{recording.bag.path}: {step.node}'s steps {expected} to {step.number - 1} were lost while recording; "
            "record to a faster disk, or without raw frames"
        )
