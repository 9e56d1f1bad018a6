"""Wires the simulated car to a stack in other processes: a CAN link, a parameter file and a ROS node."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from copark_ros.core.files import InputError
from copark_ros.core.settings import Settings
from copark_ros.ros.node import ros_node
from copark_ros.sim.link import virtual_bus

HEADING = "# Written by the simulated car, for as long as it runs.\n"


@contextmanager
def wired(
    settings: Settings, params: Path, busy: bool = False
) -> Iterator[tuple[Node, SingleThreadedExecutor, Settings]]:
    """The car's node and settings. The file `params` holds the stack's. ROS traffic stays on this machine."""
    if params.exists() and not params.read_bytes().startswith(HEADING.encode()):
        raise InputError(f"{params}: the simulated car would overwrite this file; choose another --out folder")
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    with virtual_bus(3) as (car, reader, writer), ros_node("simulated_car", busy) as (node, executor):

        def on(channel: str, send_channel: str | None = None) -> Settings:
            port = {"interface": "slcan", "channel": channel, "send_channel": send_channel}
            return settings.model_copy(update={"can": settings.can.model_copy(update=port)})

        content = on(reader, writer).model_dump(mode="json")
        params.parent.mkdir(parents=True, exist_ok=True)
        params.write_text(HEADING + yaml.safe_dump(content, sort_keys=False, default_flow_style=None), encoding="utf-8")
        try:
            yield node, executor, on(car)
        finally:
            params.unlink(missing_ok=True)  # its port is about to vanish
