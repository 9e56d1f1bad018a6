"""What the launch files share. Only they import this, since it needs ROS 2's own `launch` packages."""

import os
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, SetEnvironmentVariable
from launch.conditions import IfCondition
from launch.launch_context import LaunchContext
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from copark_ros.core.files import shipped
from copark_ros.ros.dds import profile_environment
from copark_ros.stack.graph import GRAPH

CATCHING_UP_S = 30  # a recorder that is behind may need this long after Ctrl-C
ARGUMENTS = [
    DeclareLaunchArgument("rviz", default_value="true", description="Whether to start RViz"),
    DeclareLaunchArgument("record", default_value="false", description="Whether to record the whole run"),
    DeclareLaunchArgument("raw_frames", default_value="false", description="Record, and with the cameras' full frames"),
    DeclareLaunchArgument(
        "bags",
        default_value=str(Path(os.environ.get("ROS_HOME", "~/.ros"), "copark")),
        description="Folder for recordings, and for the last seconds before each fault",
    ),
]


def common() -> list[Any]:
    """The DDS profile, and RViz."""
    return [
        *(SetEnvironmentVariable(name, value) for name, value in profile_environment().items()),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(shipped("rviz/copark.rviz"))],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]


def copark(*arguments: str, **options: Any) -> Node:
    return Node(package="copark_ros", executable="copark", arguments=list(arguments), output="screen", **options)


def graph(params: Path, context: LaunchContext) -> list[Node]:
    """A node that dies stops the car, and comes back unarmed. The others stay up to say so."""
    record, raw_frames = (IfCondition(LaunchConfiguration(name)).evaluate(context) for name in ("record", "raw_frames"))
    recorder = ["recorder", "--out", LaunchConfiguration("bags").perform(context)]
    options = ["--params", str(params), *["--record"] * record, *["--raw-frames"] * raw_frames]
    return [
        copark(*command, *options, respawn=True, respawn_delay=2.0, sigkill_timeout=str(CATCHING_UP_S))
        for command in (recorder, *(["node", entry.name] for entry in GRAPH))
    ]
