"""The checks of a configuration that need no running car."""

import hashlib

from copark_ros.core.files import InputError
from copark_ros.core.settings import Settings
from copark_ros.sensing import rig
from copark_ros.vehicle.codec import Codec
from copark_ros.vehicle.profile import load_profile


def vision_fingerprint(settings: Settings) -> str:
    """A check of vision holds only for the model, the car and the cameras that it was made with."""
    described = settings.vehicle.model_dump_json() + settings.cameras.model_dump_json()
    return "v" + hashlib.sha256(settings.policy.model.read_bytes() + described.encode()).hexdigest()[:15]


def rig_fault(settings: Settings) -> str:
    for index, camera in enumerate(settings.cameras.cameras):
        fault = rig.mounting_fault(index, camera, settings.vehicle)
        if fault := fault or (rig.lens_fault(index, camera, camera.lens) if camera.lens else ""):
            return fault
    return ""


def arming_bar(settings: Settings) -> str:
    """Why this configuration may run in shadow mode but never arm."""
    on_can = settings.output == "can" and load_profile(settings.can.profile).reported("dead_man")
    if settings.joystick.dead_man_button is None and not on_can:
        return "there is no dead-man input; set joystick.dead_man_button, or map dead_man in the kit's profile"
    if settings.drives_hardware and not (settings.range_sensors or settings.lidars):
        if not settings.policy.vision_checked:
            return "vision is unchecked on this car; add range_sensors, or run `copark doctor --vision` with one"
        if settings.policy.vision_checked != vision_fingerprint(settings):
            return "the model or the cameras have changed since vision was checked; run `copark doctor --vision` again"
    return ""


def refuse_unfit(settings: Settings, source: str) -> None:
    """Raise for what no node could run with."""
    if fault := rig_fault(settings):
        raise InputError(f"{source}: {fault}")
    if settings.output == "can":
        Codec(settings)
