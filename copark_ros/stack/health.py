"""Whether every part of the stack is alive and well, and which to blame if not."""

from typing import Any, NamedTuple

from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, NEVER_NS, Chassis, Health, Insight, Mail, Motion, is_stale, newest

# For each input: how old it may be, and what to say when it is older. Causes come before their symptoms.
FRESHNESS = {
    topics.CHASSIS: (100 * MILLISECOND, "no reports arrive from the car"),
    topics.MOTION: (100 * MILLISECOND, "no motion estimate: the IMU or the motion_fusion node is silent"),
    topics.CAMERA_HEALTH: (300 * MILLISECOND, "the camera_ingest node is silent"),
    topics.MAPPING_HEALTH: (300 * MILLISECOND, "the mapping node is silent"),
    topics.CACHE: (200 * MILLISECOND, "the state_cache node is silent"),
    topics.INSIGHT: (400 * MILLISECOND, "the policy node is silent"),
    topics.WRITER_HEALTH: (100 * MILLISECOND, "the can_writer node is silent"),
    topics.PLANNER_HEALTH: (700 * MILLISECOND, "the planner node is silent"),
    topics.SLOTS: (700 * MILLISECOND, "the slots node is silent"),
    topics.VIEW_HEALTH: (700 * MILLISECOND, "the view node is silent, so RViz shows nothing"),
}


class Fault(NamedTuple):
    rank: int  # the lower, the nearer to the cause
    reason: str


class Watch:
    def __init__(self) -> None:
        self._latest: dict[str, Any] = dict.fromkeys(FRESHNESS, Health(NEVER_NS))
        self._latest |= {
            topics.CHASSIS: Chassis(NEVER_NS),
            topics.MOTION: Motion(NEVER_NS),
            topics.INSIGHT: Insight(NEVER_NS, 0.0, 0.0),
        }

    @property
    def chassis(self) -> Chassis:
        return self._latest[topics.CHASSIS]

    @property
    def motion(self) -> Motion:
        return self._latest[topics.MOTION]

    @property
    def cameras(self) -> Health:
        return self._latest[topics.CAMERA_HEALTH]

    @property
    def insight(self) -> Insight:
        return self._latest[topics.INSIGHT]

    def take(self, now_ns: int, inputs: Mail) -> Fault | None:
        self._latest = {topic: newest(inputs, topic, old) for topic, old in self._latest.items()}
        if inputs[topics.SHUTDOWN]:
            return Fault(0, inputs[topics.SHUTDOWN][0].fault)
        for rank, (topic, (limit_ns, complaint)) in enumerate(FRESHNESS.items(), 1):
            for value in (*inputs[topic], self._latest[topic]):
                if reason := getattr(value, "fault", ""):
                    return Fault(2 * rank, reason)
            if is_stale(self._latest[topic], now_ns, limit_ns):
                return Fault(2 * rank + 1, complaint)
        return None
