"""Which ROS topics, of which type, carry each of the graph's topics on a given car."""

from typing import NamedTuple

from copark_ros.core import topics
from copark_ros.core.messages import Drive
from copark_ros.core.settings import Settings
from copark_ros.ros import sensors
from copark_ros.ros.convert import CONVERSIONS, Conversion
from copark_ros.stack.graph import VALUE_TYPES

COMPRESSED = "/compressed"


class Wire(NamedTuple):
    name: str
    conversion: Conversion


def wires(settings: Settings) -> dict[str, list[Wire]]:
    """A topic that the car does not use is left out. Only the NUMBERED ones have more than one wire."""
    found = {topic: [Wire(topic, CONVERSIONS[kind])] for topic, kind in VALUE_TYPES.items()}
    cameras = zip(settings.cameras.cameras, settings.image_topics, topics.IMAGES, topics.OPTICS, strict=True)
    for camera, name, images, optics in cameras if settings.policy.sensors == "camera" else ():
        found[images] = [Wire(name, sensors.COMPRESSED_IMAGE if name.endswith(COMPRESSED) else sensors.RAW_IMAGE)]
        if camera.lens is None:  # beside the image, where image_transport puts it
            found[optics] = [Wire(name.removesuffix(COMPRESSED).rpartition("/")[0] + "/camera_info", sensors.OPTICS)]
    found[topics.IMU] = [Wire(settings.imu.topic, sensors.IMU)]
    if settings.range_sensors:
        found[topics.RANGES] = [Wire(s.topic, sensors.echoes(n, s.kind)) for n, s in enumerate(settings.range_sensors)]
    if settings.lidars:
        found[topics.SCANS] = [Wire(each.topic, sensors.sweeps(n, each.kind)) for n, each in enumerate(settings.lidars)]
    if settings.joystick.model_dump(exclude={"topic"}, exclude_none=True):
        found[topics.JOY] = [Wire(settings.joystick.topic, sensors.BUTTONS)]
    if settings.output == "ackermann":
        found[topics.DRIVE_OUT] = [Wire(settings.ackermann.command_topic, CONVERSIONS[Drive])]
        found[topics.DRIVE_REPORT] = [Wire(settings.ackermann.report_topic, CONVERSIONS[Drive])]
        found[topics.ENGAGED] = [Wire(settings.ackermann.engaged_topic, sensors.SWITCH)]
    return found
