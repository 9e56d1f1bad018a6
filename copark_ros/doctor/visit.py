"""`copark doctor`: the files first, then a spell of listening to the car. Nothing is ever sent."""

import os
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.parameter_file import load_settings
from copark_ros.core.settings import Settings
from copark_ros.doctor.examination import Examination
from copark_ros.doctor.finding import Finding, judged
from copark_ros.policy.network import check_models
from copark_ros.ros.dds import profile_environment
from copark_ros.ros.node import ros_node
from copark_ros.ros.ports import Ports
from copark_ros.stack.graph import CAR_OUTPUTS
from copark_ros.stack.preflight import arming_bar, rig_fault
from copark_ros.vehicle.codec import Codec

DISCOVERY_S = 3.0
LONGEST_QUEUE = 10


def examine_files(settings: Settings) -> list[Finding]:
    found = [judged("rig", rig_fault(settings), "the model can serve these cameras")]
    try:
        check_models(settings.policy)
        found.append(Finding("ok", "model", str(settings.policy.model)))
    except InputError as error:
        found.append(Finding("FAIL", "model", str(error)))
    try:
        profile = Codec(settings).profile if settings.output == "can" else None
    except InputError as error:
        return [*found, Finding("FAIL", "profile", str(error))]
    if profile:
        found.append(Finding("ok", "profile", f"{profile.name} fits {settings.can.dbc.name}"))
    queue = Path("/sys/class/net", settings.can.send_channel or settings.can.channel, "tx_queue_len")
    if profile and settings.can.interface == "socketcan" and settings.drives_hardware and queue.exists():
        fix = f"run `ip link set {queue.parent.name} txqueuelen {LONGEST_QUEUE}`"
        fault = f"it would hold old commands through a stall of the bus; {fix}" * (
            int(queue.read_text()) > LONGEST_QUEUE
        )
        found.append(judged("send queue", fault, "short"))
    if not profile or profile.on_silence != "brakes":
        text = "the car is not known to brake when commands cease, so if this computer fails only the driver stops it"
        found.append(Finding("note", "silence", text))
    return [*found, judged("arming", arming_bar(settings), "a dead-man input is set, and the shield has its evidence")]


def _listen(settings: Settings, seconds: int, vision: bool) -> list[Finding]:
    os.environ.update(profile_environment())
    examination, inputs = Examination(settings, vision), (*CAR_OUTPUTS, topics.CAN_RIVAL)
    with ros_node("copark_doctor") as (node, executor):
        try:
            ports = Ports(node, settings, inputs, ())
        except InputError as error:
            return [Finding("FAIL", "CAN", str(error))]
        with closing(ports), suppress(KeyboardInterrupt):  # Ctrl-C ends the listening early
            ports.on_error = examination.errors.append
            print(f"Listening for {seconds} s", file=sys.stderr)
            begin = time.monotonic() + DISCOVERY_S
            while time.monotonic() < begin + seconds:
                executor.spin_once(0.005)
                ports.poll_bus()
                mail = ports.take()
                if time.monotonic() < begin:
                    examination.errors.clear()  # an adapter may hold half a frame from before
                else:
                    examination.take(time.time_ns(), mail)
        published = {name: kinds for name, kinds in node.get_topic_names_and_types() if node.count_publishers(name)}
        return examination.findings(published)


def visit(params: Path, seconds: int, vision: bool) -> list[Finding]:
    settings = load_settings(params)
    if vision and not (settings.range_sensors and seconds):
        raise InputError(f"{params}: range_sensors: --vision needs at least one, and some --seconds to listen")
    found = examine_files(settings)
    usable = not any(each.verdict == "FAIL" and each.subject in ("model", "profile") for each in found)
    return found + (_listen(settings, seconds, vision) if seconds and usable else [])
