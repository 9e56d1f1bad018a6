"""Decides whether the car may move, and says why when it may not."""

from dataclasses import replace

from copark_ros.core import topics
from copark_ros.core.geometry import Pose, moved_m
from copark_ros.core.messages import (
    MILLISECOND,
    NEVER_NS,
    SECOND,
    Drive,
    Mail,
    Request,
    State,
    Status,
    is_stale,
    newest,
)
from copark_ros.core.places import places_of
from copark_ros.core.settings import Settings
from copark_ros.stack.controls import HOLD_IT, Controls
from copark_ros.stack.goal import NO_GOAL, Goal
from copark_ros.stack.health import Fault, Watch
from copark_ros.stack.lateness import Lateness
from copark_ros.stack.preflight import arming_bar, rig_fault
from copark_ros.vehicle.profile import load_profile

STATUS_PERIOD_NS = 35 * MILLISECOND
SECURING_NS = 3 * SECOND
STALL_NS, STALL_M = 15 * SECOND, 0.1
YIELDING_NS = 45 * SECOND  # more, while people pass
MANOEUVRE_NS = 240 * SECOND
BLAME_NS = 600 * MILLISECOND  # a symptom stops the car first, and its cause may show this much later
CANCELLED = "a person cancelled it"
NOT_SECURED = "the car is not secured: apply the parking brake"


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._watch, self._controls, self._goal = Watch(), Controls(settings), Goal(settings)
        self._bar, self._secures = rig_fault(settings) or arming_bar(settings), settings.output == "can"
        # A latched override lasts until the writer's handshake clears it, so it says nothing before arming.
        self._override_is_live = self._secures and load_profile(settings.can.profile).override == "live"
        self._state, self._reason, self._manoeuvre, self._emergency = State.NOT_READY, "", 0, False
        self._since_ns = self._progress_ns = self._paused_ns = self._traffic_ns = self._rank = 0
        self._progress_at: Pose = (0.0, 0.0, 0.0)
        self._status, self._hindered, self._hindered_ns = Status(NEVER_NS), "", 0
        self._takes_slots = settings.slots.search == "take"
        self._assisted_in = -1  # the last manoeuvre in which the planner took over
        self._lateness, self._command = Lateness(settings), Drive(NEVER_NS, 0.0, 0.0)

    @property
    def _armed(self) -> bool:
        return self._state in (State.DRIVING, State.SECURING)

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        fault = self._watch.take(now_ns, inputs)
        self._controls.take(now_ns, inputs)
        self._command = newest(inputs, topics.COMMAND, self._command)
        self._lateness.note(now_ns, self._watch.chassis, self._command.steer_rad, self._state == State.DRIVING)
        for motion in inputs[topics.MOTION]:
            self._goal.track(motion, self._armed)
        # Someone who crosses the goal does not occupy it. The shield waits for them.
        for columns in () if self._watch.insight.traffic else inputs[topics.COLUMNS]:
            self._goal.look(columns)
        for slots in inputs[topics.SLOTS] if self._state != State.SECURING else ():
            self._goal.snap(places_of(slots), self._armed)
        requests = self._controls.requests
        if requests - {Request.ARM, Request.SEARCH}:
            self._halt(now_ns, Request.EMERGENCY_STOP in requests)
        elif inputs[topics.GOAL] or Request.SEARCH in requests:
            # A person arms for a goal that they have seen, not for one that arrives with it.
            if inputs[topics.GOAL]:
                self._goal.take(inputs[topics.GOAL][-1])
            else:
                self._goal.search()
            self._manoeuvre += 1
            if self._armed:
                self._enter(State.STOPPED, "the goal changed; arm again to drive to the new one", now_ns)
            else:
                self._wait(now_ns, fault, asked=False, anew=True)
        elif self._armed:
            self._follow(now_ns, fault)
            if self._state == State.DRIVING and self._goal.find():
                self._manoeuvre += 1
                if not self._takes_slots:
                    self._wait(now_ns, fault, asked=False, anew=True)
        else:
            self._wait(now_ns, fault, Request.ARM in requests)
        return {topics.STATUS: self._report(now_ns, answering=bool(inputs[topics.REQUESTS]))}

    def _enter(self, state: State, reason: str, now_ns: int, rank: int = 0) -> None:
        self._state, self._reason, self._since_ns, self._rank = state, reason, now_ns, rank

    def _halt(self, now_ns: int, emergency: bool) -> None:
        self._goal.drop(NO_GOAL)
        self._emergency |= emergency
        self._enter(State.STOPPED, "emergency stop" if self._emergency else CANCELLED, now_ns)

    def _hindrance(self) -> str:
        motion = self._watch.motion
        if self._override_is_live and self._watch.chassis.overridden:
            return "the driver is steering or pressing a pedal"
        if not motion.standing:
            return "the car must stand still"
        if not motion.gyro_settled:
            return "learning the gyro's bias; keep the car still"
        return self._goal.fault(armed=False) or self._bar or self._controls.dead_man_fault

    def _wait(self, now_ns: int, fault: Fault | None, asked: bool, anew: bool = False) -> None:
        hindrance = fault.reason if fault else self._hindrance()
        if asked and not hindrance:
            self._enter(State.DRIVING, "", now_ns)
            self._manoeuvre, self._emergency = self._manoeuvre + 1, False
            self._progress_ns, self._progress_at = now_ns, self._watch.motion.pose
        elif asked or anew or self._state in (State.NOT_READY, State.READY):
            invitation = "arm to search for a slot" if self._goal.searching else "arm to park"
            # An outcome stays on show until a person asks for something new.
            self._enter(State.NOT_READY if hindrance else State.READY, hindrance or invitation, now_ns)
        elif fault and fault.rank < self._rank and now_ns - self._since_ns < BLAME_NS:
            self._rank, self._reason = fault

    def _follow(self, now_ns: int, fault: Fault | None) -> None:
        motion = self._watch.motion
        if moved_m(self._progress_at, motion.pose) > STALL_M:
            self._progress_ns, self._progress_at = now_ns, motion.pose
        if self._watch.insight.paused and self._watch.insight.traffic:
            self._traffic_ns = now_ns
        if self._watch.insight.paused:
            self._paused_ns = now_ns
        if self._watch.insight.hindrance:
            self._hindered, self._hindered_ns = self._watch.insight.hindrance, now_ns
        dead_man = self._controls.dead_man_fault.replace(HOLD_IT, "the dead-man input was released")
        if fault:
            self._enter(State.STOPPED, fault.reason, now_ns, fault.rank)
        elif reason := dead_man or self._goal.fault(armed=True) or self._overdue(now_ns):
            self._enter(State.STOPPED, reason, now_ns)
        elif self._state == State.DRIVING:
            if self._watch.insight.arrived and motion.standing and self._goal.reached:
                self._enter(State.SECURING, "", now_ns)
        elif not self._goal.reached:
            self._enter(State.STOPPED, "the car rolled off the goal", now_ns)
        elif motion.standing and self._watch.chassis.secured:
            self._enter(State.PARKED, "" if self._secures else NOT_SECURED, now_ns)
            self._goal.drop(NO_GOAL)

    def _overdue(self, now_ns: int) -> str:
        elapsed_ns = now_ns - self._since_ns
        if self._state == State.SECURING:
            return "the car does not confirm that it is secured; it is held on the brake" * (elapsed_ns > SECURING_NS)
        if now_ns - min(max(self._progress_ns, self._traffic_ns), self._progress_ns + YIELDING_NS) > STALL_NS:
            stalled = "the way is blocked" if self._paused_ns > self._progress_ns else "the car makes no progress"
            return f"{stalled}; {self._hindered}" if self._hindered_ns > self._progress_ns else stalled
        return f"not parked after {MANOEUVRE_NS // SECOND} s" if elapsed_ns > MANOEUVRE_NS else ""

    def _degraded(self) -> str:
        late = f"the actuators answer {1000 * self._lateness.extra_s:.0f} ms late" * bool(self._lateness.extra_s)
        slow = "the computer is slow, so the car may park 15 cm off" * self._watch.insight.slow
        unsure = "the cameras see poorly, so the car is slow and may notice people late" * self._watch.insight.unsure
        return "; ".join(filter(None, (self._watch.cameras.degraded, late, slow, unsure)))

    def _report(self, now_ns: int, answering: bool) -> list[Status]:
        state, reason, goal = self._state, self._reason, self._goal.pose
        insight, before = self._watch.insight, self._status
        stage = insight.stage if state == State.DRIVING else ""
        # An insight from before the arming belongs to the last manoeuvre.
        if state == State.DRIVING and insight.assisted and insight.stamp_ns > self._since_ns:
            self._assisted_in = self._manoeuvre
        if state == State.DRIVING and (insight.paused or insight.hindrance):
            state, reason = State.PAUSED, insight.hindrance or "something is in the way"
        elif state == State.READY and insight.hindrance:
            reason = insight.hindrance
        x, y, yaw = goal or (0.0, 0.0, 0.0)
        notes = self._emergency, stage, self._assisted_in == self._manoeuvre, self._goal.searching
        status = Status(
            before.stamp_ns,
            state,
            reason,
            self._manoeuvre,
            bool(goal),
            x,
            y,
            yaw,
            *notes,
            self._degraded(),
            self._lateness.extra_s,
        )
        if status == before and not answering and not is_stale(before, now_ns, STATUS_PERIOD_NS):
            return []
        self._status = replace(status, stamp_ns=now_ns)
        return [self._status]
