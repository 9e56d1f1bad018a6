"""Drive commands to the car's actuators, every 10 ms."""

import math
from enum import Enum, auto

from copark_ros.core import topics
from copark_ros.core.messages import (
    MILLISECOND,
    NEVER_NS,
    SECOND,
    Chassis,
    Drive,
    Health,
    Mail,
    Motion,
    Status,
    is_stale,
    newest,
)
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import DRIVE, NEUTRAL, PARK, REVERSE
from copark_ros.vehicle.actuation import Pedals, interlock, press
from copark_ros.vehicle.codec import BadFrameError
from copark_ros.vehicle.outlets import PERIOD_NS, Orders, outlet
from copark_ros.vehicle.watchdog import OVERSPEED_MPS, REPORT_AGE_NS, Alarms, InputChecks, ResponseChecks, Standstill

HEALTH_PERIOD_NS = 30 * MILLISECOND
ENABLE_NS = 400 * MILLISECOND
LAST_WORDS_NS = 30 * MILLISECOND
RETAKE_NS, RECOVERY_NS = 3 * SECOND, 300 * MILLISECOND
SLOWEST_SHIFT_NS = 2 * SECOND
EMERGENCY_MPS2, READABLE_MPS = 5.0, 0.2
TAKEOVER = "the driver took over"


class Phase(Enum):
    SILENT = auto()
    HANDSHAKE = auto()  # orders go out disabled, since kits engage only on a rising edge
    ENABLING = auto()
    ENGAGED = auto()
    RELEASING = auto()


class Writer:
    """Silent until armed. Afterwards it brakes, secures the car at a standstill, and lets go once that is confirmed."""

    def __init__(self, settings: Settings) -> None:
        chassis = settings.chassis
        self._outlet, self._alarms, self._inputs = outlet(settings), Alarms(), InputChecks(settings)
        self._response = ResponseChecks(0)
        self._pedals = Pedals(chassis.throttle_mps2, chassis.brake_mps2, chassis.creep_mps2, chassis.creep_mps)
        self._max_steer_rad, self._max_speed_mps = settings.vehicle.max_steer_rad, settings.policy.max_speed_mps
        self._commands = [Drive(NEVER_NS, 0.0, 0.0)]
        self._motion, self._chassis, self._status = Motion(NEVER_NS), Chassis(NEVER_NS), Status(NEVER_NS)
        self._health, self._fault, self._seen_idle = Health(NEVER_NS), "", False
        self._phase, self._phase_ns = Phase.SILENT, 0
        self._engaged_ns = self._link_lost_ns = self._unsecuring_ns = NEVER_NS
        self._standstill = Standstill()
        self._gear, self._parking_brake = NEUTRAL, False
        self._steer_rad = self._trim = 0.0

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        self._take(now_ns, inputs)
        if inputs[topics.STATUS] and not self._status.driving:
            self._fault, self._seen_idle = "", True
        faults = [self._alarms.check(now_ns, inputs), *(notice.fault for notice in inputs[topics.SHUTDOWN])]
        if self._status.driving and not self._seen_idle:
            faults.append("the CAN writer restarted during a manoeuvre")
        if self._status.driving:
            faults.append(self._inputs.check(now_ns, self._status, self._motion, self._commands))
        self._fault = next(filter(None, (self._fault, *faults)), "")
        self._advance(now_ns, inputs)
        sent: Mail = {}
        if self._phase != Phase.SILENT:
            steer_rad = self._steer_rad
            try:
                sent = self._outlet.send(now_ns, self._orders(now_ns))
            except BadFrameError as error:
                self._fault, self._steer_rad = str(error), steer_rad
                sent = self._outlet.send(now_ns, self._orders(now_ns))
        return {**sent, topics.WRITER_HEALTH: self._report(now_ns)}

    def _take(self, now_ns: int, inputs: Mail) -> None:
        self._inputs.note(now_ns, list(inputs[topics.COMMAND]))
        self._commands = list(inputs[topics.COMMAND]) or self._commands[-1:]
        # An estimate that is not a number counts as none, and so goes stale.
        usable = [m for m in inputs[topics.MOTION] if math.isfinite(m.speed_mps + m.pitch_rad + m.steer_rad)]
        self._motion = usable[-1] if usable else self._motion
        self._chassis = newest(inputs, topics.CHASSIS, self._chassis)
        self._status = newest(inputs, topics.STATUS, self._status)
        self._standstill.note(now_ns, self._chassis, braking=not self._may_drive)

    @property
    def _may_drive(self) -> bool:
        return self._status.driving and not self._fault

    def _stands(self, now_ns: int) -> bool:
        """With the estimate gone, the wheels alone must do, or the car could never be secured."""
        if is_stale(self._motion, now_ns, REPORT_AGE_NS):
            return self._standstill.has_lasted(now_ns)
        return self._motion.standing

    def _enter(self, phase: Phase, now_ns: int, fault: str = "") -> None:
        self._phase, self._phase_ns, self._fault = phase, now_ns, fault or self._fault

    def _advance(self, now_ns: int, inputs: Mail) -> None:
        """Take, keep or give back control."""
        chassis, phase, lasted_ns = self._chassis, self._phase, abs(now_ns - self._phase_ns)
        current = not is_stale(chassis, now_ns, REPORT_AGE_NS)
        if self._alarms.fell_silent or not current:
            self._link_lost_ns = now_ns
        if phase in (Phase.SILENT, Phase.RELEASING) and self._may_drive:
            self._steer_rad = min(self._max_steer_rad, max(-self._max_steer_rad, self._motion.steer_rad))
            self._gear = (self._outlet.secured_gear or NEUTRAL) if chassis.gear == PARK else chassis.gear
            self._parking_brake = chassis.parking_brake
            self._enter(Phase.HANDSHAKE, now_ns)
        elif phase == Phase.RELEASING and lasted_ns >= max(self._outlet.handshake_ns, LAST_WORDS_NS):
            self._enter(Phase.SILENT, now_ns)
        elif phase == Phase.HANDSHAKE and lasted_ns >= self._outlet.handshake_ns:
            self._enter(Phase.ENABLING, now_ns)
        elif phase in (Phase.ENABLING, Phase.ENGAGED) and any(c.overridden for c in (chassis, *inputs[topics.CHASSIS])):
            self._enter(Phase.RELEASING, now_ns, TAKEOVER)
        elif phase == Phase.ENABLING and (chassis.by_wire or (lasted_ns > ENABLE_NS and not chassis.manual)):
            self._enter(Phase.ENGAGED, now_ns)
        elif phase == Phase.ENABLING and lasted_ns > ENABLE_NS:
            self._enter(Phase.RELEASING, now_ns, "the car does not accept commands")
        elif phase == Phase.ENGAGED and current:
            self._keep_control(now_ns)

    def _keep_control(self, now_ns: int) -> None:
        chassis = self._chassis
        if chassis.manual:
            self._lose_control(now_ns)
            return
        self._engaged_ns = now_ns
        if not chassis.by_wire:
            self._fault = self._fault or "one of the kit's actuators has disengaged"
        # Just after setting off, "secured" may be the report of a car that has yet to carry out the shift.
        if self._may_drive:
            self._unsecuring_ns = now_ns
        elif not chassis.secured:
            self._unsecuring_ns = NEVER_NS
        settled = abs(now_ns - self._unsecuring_ns) > SLOWEST_SHIFT_NS
        if settled and chassis.secured and self._stands(now_ns) and self._outlet.secured_gear is not None:
            self._enter(Phase.RELEASING, now_ns)

    def _lose_control(self, now_ns: int) -> None:
        """A kit that gave up waiting may be coasting, so it is taken back. Later or faster, a person may be driving."""
        timed_out = abs(now_ns - self._link_lost_ns) < RECOVERY_NS and abs(now_ns - self._engaged_ns) < RETAKE_NS
        if timed_out and self._chassis.rear_left_mps < self._max_speed_mps + 2 * OVERSPEED_MPS:
            self._link_lost_ns = NEVER_NS
            self._enter(Phase.HANDSHAKE, now_ns, self._fault or "the kit stopped hearing commands")
        else:
            self._enter(Phase.RELEASING, now_ns, "the car left by-wire mode")

    def _orders(self, now_ns: int) -> Orders:
        motion, engaged = self._motion, self._phase == Phase.ENGAGED
        if engaged and self._may_drive:
            target_mps = self._drive(now_ns)
        else:
            target_mps, self._response = 0.0, ResponseChecks(now_ns)
        if engaged and not self._may_drive and self._stands(now_ns) and self._outlet.secured_gear is not None:
            self._gear, self._parking_brake = self._outlet.secured_gear, True
        # Without a trustworthy estimate, brake as if at full speed.
        fresh = not is_stale(motion, now_ns, REPORT_AGE_NS)
        speed, pitch = (motion.speed_mps, motion.pitch_rad) if fresh else (self._max_speed_mps, 0.0)
        throttle, brake, self._trim = press(self._pedals, target_mps, speed, pitch, self._trim, PERIOD_NS / SECOND)
        if self._status.emergency:
            brake = max(brake, min(1.0, EMERGENCY_MPS2 / self._pedals.brake_mps2))
        enable, clearing = engaged or self._phase == Phase.ENABLING, self._phase == Phase.HANDSHAKE and self._may_drive
        return Orders(enable, clearing, self._steer_rad, target_mps, throttle, brake, self._gear, self._parking_brake)

    def _drive(self, now_ns: int) -> float:
        """Set the steering, gear and parking brake, and return the speed that may be driven now."""
        command, motion, chassis = self._commands[-1], self._motion, self._chassis
        self._steer_rad = min(self._max_steer_rad, max(-self._max_steer_rad, command.steer_rad))
        gear = self._gear if self._outlet.secured_gear is None else motion.gear
        target_mps, self._gear = interlock(
            command.speed_mps, self._steer_rad - motion.steer_rad, self._stands(now_ns), gear, self._gear
        )
        self._parking_brake &= self._gear not in (DRIVE, REVERSE)
        target_mps = 0.0 if chassis.parking_brake else target_mps
        # A driver that reports no crawl would let the car creep on unmeasured, so ask for more until it shows.
        if target_mps and self._outlet.secured_gear is None and not chassis.rear_left_mps:
            target_mps = math.copysign(max(abs(target_mps), READABLE_MPS), target_mps)
        held = chassis.parking_brake and not self._parking_brake
        self._fault = (
            self._response.steering(now_ns, self._steer_rad, motion.steer_rad)
            or self._response.shifting(now_ns, gear == self._gear, held)
            or self._response.rolling(now_ns, target_mps, motion.speed_mps, chassis)
        )
        return 0.0 if self._fault else target_mps

    def _report(self, now_ns: int) -> list[Health]:
        if self._health.fault == self._fault and not is_stale(self._health, now_ns, HEALTH_PERIOD_NS):
            return []
        self._health = Health(now_ns, self._fault)
        return [self._health]
