"""The graph table. Every host runs this and nothing else, so what is evaluated is what drives."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from copark_ros.core import messages as m
from copark_ros.core import topics as t
from copark_ros.core.settings import Settings

CAR_OUTPUTS = (*t.IMAGES, *t.OPTICS, t.IMU, t.RANGES, t.SCANS, t.JOY, t.CAN_IN, t.DRIVE_REPORT, t.ENGAGED)
INBOX_SIZE = 256  # values on one topic that wait for a node's next step; older ones are dropped
CAR_INPUTS = (t.CAN_OUT, t.DRIVE_OUT)

HEALTHS = (t.CAMERA_HEALTH, t.MAPPING_HEALTH, t.PLANNER_HEALTH, t.WRITER_HEALTH, t.VIEW_HEALTH)

# Of the topics between the nodes.
VALUE_TYPES: dict[str, type] = {
    t.VIEWS: m.Views,
    t.GOAL: m.Click,
    t.CHASSIS: m.Chassis,
    t.MOTION: m.Motion,
    t.STATUS: m.Status,
    t.CACHE: m.Cache,
    t.INSIGHT: m.Insight,
    t.GRID: m.Grid,
    t.OUTLINE: m.Outline,
    t.SLOTS: m.Slots,
    t.CORRECTION: m.Correction,
    t.ERRAND: m.Errand,
    **dict.fromkeys((t.ROUTE, t.COURSE), m.Route),
    **dict.fromkeys((*HEALTHS, t.SHUTDOWN), m.Health),
    **dict.fromkeys((t.COLUMNS, t.OBSTACLES, t.SURROUNDINGS), m.Cloud),
    **dict.fromkeys((t.POLICY_COMMAND, t.COMMAND), m.Drive),
}


@dataclass(frozen=True)
class Entry:
    name: str
    component: str  # imported on demand, so that each process loads only what its own component needs
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    period_ms: int = 0
    triggers: tuple[str, ...] = ()
    niceness: int = 0  # above 0 if no command waits for it

    def build(self, settings: Settings) -> m.Component:
        return pkgutil.resolve_name(f"copark_ros.{self.component}")(settings)

    def is_due(self, now_ns: int, has_mail: Callable[[str], object]) -> bool:
        """For hosts that step on simulated time."""
        on_time = self.period_ms > 0 and now_ns % (self.period_ms * m.MILLISECOND) == 0
        return on_time or any(map(has_mail, self.triggers))


# In the order in which one tick of simulated time runs them.
GRAPH = (
    Entry(
        "can_reader",
        "vehicle.reader:reader",
        (t.CAN_IN, t.DRIVE_REPORT, t.ENGAGED),
        (t.CHASSIS,),
        triggers=(t.CAN_IN, t.DRIVE_REPORT, t.ENGAGED),
    ),
    Entry(
        "motion_fusion",
        "sensing.fusion:MotionFusion",
        (t.IMU, t.CHASSIS, t.CORRECTION),
        (t.MOTION,),
        triggers=(t.CHASSIS,),
    ),
    Entry(
        "camera_ingest",
        "sensing.ingest:ingest",
        (*t.IMAGES, *t.OPTICS),
        (t.VIEWS, t.CAMERA_HEALTH),
        30,
        t.IMAGES,
    ),
    Entry(
        "mapping",
        "sensing.mapping:Mapping",
        (t.SCANS, t.COLUMNS, t.RANGES, t.MOTION),
        (t.SURROUNDINGS, t.GRID, t.OUTLINE, t.CORRECTION, t.MAPPING_HEALTH),
        100,
        (t.SCANS, t.COLUMNS),
    ),
    Entry(
        "supervisor",
        "stack.supervisor:Supervisor",
        (
            *(t.GOAL, t.REQUESTS, t.JOY, t.SHUTDOWN, t.CHASSIS, t.MOTION, t.CACHE, t.INSIGHT, t.COLUMNS),
            *(t.SLOTS, t.COMMAND),
            *HEALTHS,
        ),
        (t.STATUS,),
        20,
        (t.GOAL, t.REQUESTS, t.JOY, t.CHASSIS, t.COMMAND),
    ),
    Entry("state_cache", "policy.state_cache:StateCache", (t.MOTION, t.CHASSIS, t.STATUS, t.INSIGHT), (t.CACHE,), 50),
    Entry(
        "policy",
        "policy.node:Policy",
        (t.VIEWS, t.SURROUNDINGS, t.RANGES, t.MOTION, t.CACHE, t.STATUS, t.OUTLINE, t.ROUTE, t.WEIGHTS),
        (t.POLICY_COMMAND, t.INSIGHT, t.COLUMNS, t.OBSTACLES, t.ERRAND, t.COURSE),
        triggers=(t.VIEWS, t.SURROUNDINGS, t.RANGES),
    ),
    Entry(
        "slots",
        "sensing.slot_tracker:SlotTracker",
        (t.VIEWS, t.COLUMNS, t.MOTION, t.STATUS, t.OUTLINE, t.GRID),
        (t.SLOTS,),
        100,
        niceness=5,
    ),
    Entry("planner", "planning.node:Planner", (t.ERRAND, t.OUTLINE), (t.ROUTE, t.PLANNER_HEALTH), 100, niceness=5),
    Entry(
        "kinematic_adapter",
        "control.adapter:KinematicAdapter",
        (t.POLICY_COMMAND, t.MOTION, t.STATUS),
        (t.COMMAND,),
        triggers=(t.POLICY_COMMAND,),
    ),
    Entry(
        "can_writer",
        "vehicle.writer:Writer",
        (t.COMMAND, t.MOTION, t.CHASSIS, t.STATUS, t.SHUTDOWN, t.CAN_RIVAL, t.BUS_ERRORS),
        (*CAR_INPUTS, t.WRITER_HEALTH),
        10,
    ),
    Entry(
        "view",
        "stack.view:View",
        (t.STATUS, t.COLUMNS, t.MOTION, t.COMMAND, t.SLOTS),
        (t.MARKERS, t.VIEW_HEALTH),
        200,
        niceness=5,
    ),
)
