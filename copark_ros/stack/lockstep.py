"""The host that runs the whole graph in one process, on simulated time."""

from collections.abc import Callable
from typing import Any, Protocol

from copark_ros.core.messages import Mail
from copark_ros.core.settings import Settings
from copark_ros.stack.graph import GRAPH, INBOX_SIZE

Witness = Callable[
    [str, int, Mail, Mail], None
]  # is told of every step: the node, the time, its inputs and its outputs


class SteppedHost(Protocol):
    def tick(self, now_ns: int, inputs: Mail) -> Mail:
        """Deliver the sensors' values, run each component that is due, and return what they published."""


class LockStep:
    def __init__(self, settings: Settings, witness: Witness | None = None) -> None:
        self._witness = witness
        self.components = {entry.name: entry.build(settings) for entry in GRAPH}
        self._inboxes: dict[str, dict[str, list[Any]]] = {e.name: {topic: [] for topic in e.inputs} for e in GRAPH}

    def _deliver(self, mail: Mail) -> None:
        for topic, values in mail.items():
            for inbox in self._inboxes.values() if values else ():
                if topic in inbox:
                    inbox[topic].extend(values)
                    del inbox[topic][:-INBOX_SIZE]

    def tick(self, now_ns: int, inputs: Mail) -> Mail:
        published: dict[str, Any] = {}
        self._deliver(inputs)
        for entry in GRAPH:
            inbox = self._inboxes[entry.name]
            if entry.is_due(now_ns, inbox.get):
                self._inboxes[entry.name] = {topic: [] for topic in entry.inputs}
                outputs = self.components[entry.name].step(now_ns, inbox)
                if self._witness:
                    self._witness(entry.name, now_ns, inbox, outputs)
                self._deliver(outputs)
                published.update(outputs)
        return published
