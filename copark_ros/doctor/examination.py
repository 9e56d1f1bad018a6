"""Watches what the car sends, through the stack's own components, and says what is wrong with it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from transforms3d.euler import euler2mat

from copark_ros.core import topics
from copark_ros.core.messages import NEVER_NS, SECOND, Chassis, Echoes, Mail, Motion, newest
from copark_ros.core.settings import Settings
from copark_ros.doctor.finding import Finding, judged
from copark_ros.doctor.signs import Signs
from copark_ros.doctor.vision import VisionCheck
from copark_ros.ros.wires import Wire, wires
from copark_ros.sensing.fusion import MotionFusion
from copark_ros.sensing.ingest import ingest
from copark_ros.sensing.mapping import Mapping as Mapper
from copark_ros.stack.graph import CAR_OUTPUTS
from copark_ros.vehicle.actuation import GRAVITY_MPS2
from copark_ros.vehicle.codec import Codec
from copark_ros.vehicle.reader import reader

WARM_UP_NS, RESTED_NS = SECOND, 8 * SECOND
# For each input: the least rate in Hz, and how many seconds old a message may be when it arrives.
NEEDS = {
    **dict.fromkeys(topics.IMAGES, (9.5, 0.1)),
    topics.IMU: (45, 0.04),
    topics.RANGES: (5, 0.1),
    topics.SCANS: (9.5, 0.2),
    topics.JOY: (15, 0.05),
    topics.DRIVE_REPORT: (19, 0.04),
}


class Examination:
    def __init__(self, settings: Settings, vision: bool) -> None:
        self._settings, self._wires = settings, wires(settings)
        self._codec = Codec(settings) if settings.output == "can" else None
        self._reader, self._fusion, self._ingest = reader(settings), MotionFusion(settings), ingest(settings)
        self._signs, self._vision = Signs(settings), VisionCheck(settings) if vision else None
        self._mapper = Mapper(settings) if settings.lidars else None
        self._base_from_imu = euler2mat(*settings.imu.rpy_rad)
        self._heard: dict[Any, list[tuple[int, int]]] = defaultdict(list)  # arrivals and stamps, by wire or by CAN id
        self._forces: list[np.ndarray] = []
        self._rates = np.zeros(3)
        self._echoes: dict[int, Echoes] = {}
        self._chassis, self._motion, self._began_ns = Chassis(NEVER_NS), Motion(NEVER_NS), NEVER_NS
        self._faults: dict[str, str] = {}
        self._dead_man: set[bool] = set()
        self._rolled = False
        self.errors: list[str] = []

    def take(self, now_ns: int, mail: Mail) -> None:
        inputs: Any = defaultdict(list, mail)
        self._began_ns = now_ns if self._began_ns == NEVER_NS else self._began_ns
        self._note(now_ns, inputs)
        inputs |= self._reader.step(now_ns, inputs) if inputs[topics.CAN_IN] or inputs[topics.DRIVE_REPORT] else {}
        inputs |= self._fusion.step(now_ns, inputs)
        inputs |= self._ingest.step(now_ns, inputs)
        inputs |= self._mapper.step(now_ns, inputs) if self._mapper else {}
        self._motion = newest(inputs, topics.MOTION, self._motion)
        for chassis in inputs[topics.CHASSIS]:
            if chassis.stamp_ns > self._chassis.stamp_ns and self._forces:
                self._signs.take(chassis, self._rates, self._forces[-1])
            self._chassis, self._rolled = chassis, self._rolled or chassis.rear_left_mps > 0
        button = self._settings.joystick.dead_man_button
        self._dead_man |= {each.dead_man for each in inputs[topics.CHASSIS] if button is None}
        self._dead_man |= {button in each.down for each in inputs[topics.JOY] if button is not None}
        if now_ns - self._began_ns > WARM_UP_NS:
            for topic in (topics.CHASSIS, topics.MOTION, topics.CAMERA_HEALTH, topics.MAPPING_HEALTH):
                troubles = (each.fault or getattr(each, "degraded", "") for each in inputs[topic])
                self._faults.update((topic, each) for each in troubles if each)
        whole = [each for each in inputs[topics.VIEWS] if each.lost is None]
        for views in whole if self._vision and self._motion.stamp_ns != NEVER_NS else ():
            assert self._vision
            self._vision.take(views, self._motion, list(self._echoes.values()))

    def _note(self, now_ns: int, inputs: Mail) -> None:
        for topic in CAR_OUTPUTS:
            for value in inputs[topic]:
                if topic == topics.CAN_IN:
                    self._heard[value.frame_id, value.extended].append((now_ns, now_ns))
                elif topic in self._wires:
                    name = self._wires[topic][getattr(value, "sensor", 0)].name
                    self._heard[name].append((now_ns, getattr(value, "stamp_ns", now_ns)))
        for imu in inputs[topics.IMU]:
            self._rates = self._base_from_imu @ imu.gyro_radps
            self._forces.append(self._base_from_imu @ imu.accel_mps2)
        self._echoes |= {each.sensor: each for each in inputs[topics.RANGES] if not np.isnan(each.distances_m).all()}

    def findings(self, advertised: Mapping[str, list[str]]) -> list[Finding]:
        """`advertised` gives the types of every topic in the ROS graph."""
        found = [Finding("FAIL", "input", error) for error in dict.fromkeys(self.errors)]
        found += [self._topic(t, wire, advertised) for t in CAR_OUTPUTS for wire in self._wires.get(t, ())]
        found += self._bus() if self._codec else []
        if self._settings.policy.sensors == "camera":
            found.append(judged("cameras", self._faults.get(topics.CAMERA_HEALTH, ""), "their pictures suit the model"))
        if self._mapper:
            found.append(judged("LiDARs", self._faults.get(topics.MAPPING_HEALTH, ""), "their sweeps fill the grid"))
        found += [self._gravity()] if self._forces else []
        found += [Finding("FAIL", "odometry", fault)] if (fault := self._faults.get(topics.MOTION)) else []
        if self._motion.stamp_ns - self._began_ns > RESTED_NS and not (self._rolled or self._motion.gyro_settled):
            fix = "put the car in P, and mount the IMU where it shakes less"
            found.append(Finding("FAIL", "rest", f"the wheels stand, but the car is not seen to be at rest; {fix}"))
        if len(self._dead_man) < 2:
            found.append(Finding("skip", "dead-man", "not checked: press and release it while this listens"))
        else:
            found.append(Finding("ok", "dead-man", "seen both held and released"))
        return found + self._signs.findings() + (self._vision.findings() if self._vision else [])

    def _rate_hz(self, key: object) -> float:
        heard = self._heard[key]
        return (len(heard) - 1) * SECOND / max(1, heard[-1][0] - heard[0][0]) if heard else 0.0

    def _topic(self, topic: str, wire: Wire, advertised: Mapping[str, list[str]]) -> Finding:
        name, kind = wire.name, wire.conversion.message.__name__
        if topic == topics.ENGAGED and not self._heard[name] and name in advertised:
            return Finding("skip", name, "not checked: disengage and engage the car's driver while this listens")
        if not self._heard[name]:
            others = [other for other, kinds in advertised.items() if other != name and kinds[0].endswith(f"/{kind}")]
            unused = [other for other in others if not self._heard[other] and not other.startswith("/copark/")]
            hint = f"; topics of that type: {', '.join(unused[:8])}" if unused else ""
            return Finding("FAIL", name, f"no usable {kind} arrives; start its driver, or correct the topic{hint}")
        arrivals, stamps = np.array(self._heard[name]).T
        rate_hz, age_s = self._rate_hz(name), float(np.median(arrivals - stamps)) / SECOND
        least_hz, oldest_s = NEEDS.get(topic, (0, np.inf))
        fault = ""
        if topic in NEEDS and not -0.01 < age_s < oldest_s:
            fault = (
                f"its stamps are {age_s:.3f} s old on arrival; stamp it from this computer's clock, within {oldest_s} s"
            )
        elif rate_hz < least_hz:
            fix = ", and give its driver params/fastdds.xml" if topic in topics.IMAGES else ""
            fault = f"arrives at {rate_hz:.1f} Hz; raise that to {np.ceil(least_hz):.0f} Hz or more{fix}"
        elif topic == topics.RANGES and self._wires[topic].index(wire) not in self._echoes:
            fault = "every reading is an error; check the sensor"
        return judged(name, fault, f"{rate_hz:.0f} Hz" + f", {1000 * age_s:.0f} ms old" * (topic in NEEDS))

    def _bus(self) -> list[Finding]:
        assert self._codec
        if not any(self._heard[key] for key in self._codec.reports):
            fix = "check the ignition, the wiring, can.channel, can.bitrate and can.profile"
            return [Finding("FAIL", "CAN", f"none of the profile's reports arrives; {fix}")]
        found = []
        for key, message in self._codec.reports.items():
            rate_hz, fault = self._rate_hz(key), ""
            if rate_hz < 0.8 * 1000 / message.period_ms:
                fault = f"arrives at {rate_hz:.0f} Hz, not every {message.period_ms} ms; correct the profile or the kit"
            found.append(judged(message.name, fault, f"{rate_hz:.0f} Hz"))
        rivals = ", ".join(message.name for key, message in self._codec.commands.items() if self._heard[key])
        found.append(
            judged("CAN", rivals and f"something already sends {rivals}; stop it", "nothing else commands the kit")
        )
        fault = self._faults.get(topics.CHASSIS, "")
        return [
            *found,
            judged("reports", fault and f"{fault}; check the kit, the profile and the DBC", "all are valid"),
        ]

    def _gravity(self) -> Finding:
        force = np.mean(self._forces, axis=0)
        felt, size = "it feels ({:.1f}, {:.1f}, {:.1f}) m/s2".format(*force), float(np.linalg.norm(force))
        fault = ""
        if not abs(size - GRAVITY_MPS2) < 1:
            fault = f"{felt}; its driver must give m/s2, with gravity included"
        elif force[2] < 0.96 * size:
            raw = force @ self._base_from_imu
            roll, pitch = np.arctan2(raw[1], raw[2]), np.arctan2(-raw[0], np.hypot(raw[1], raw[2]))
            fault = f"{felt}, not up; if the ground is level, set imu.rpy_rad to [{roll:.2f}, {pitch:.2f}, its yaw]"
        return judged("gravity", fault, felt)
