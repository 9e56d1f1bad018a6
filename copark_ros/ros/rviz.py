"""Messages that exist only for RViz and other ROS tools. No component reads them."""

from collections.abc import Callable
from typing import Any

from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Point, PoseStamped, Transform, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from std_msgs.msg import ColorRGBA
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from copark_ros.core import topics
from copark_ros.core.messages import Drawing, Health, Motion, Route, State, Status
from copark_ros.planning.path import Path
from copark_ros.ros.convert import header, pose_of

LINE_M, TEXT_M, LIFETIME_S = 0.05, 0.5, 1
LEVELS = {
    State.STOPPED: DiagnosticStatus.ERROR,
    State.NOT_READY: DiagnosticStatus.WARN,
    State.PAUSED: DiagnosticStatus.WARN,
}


def markers(drawing: Drawing) -> MarkerArray:
    """Markers expire unless the drawing is lasting, so that a target or a status never outlives what it shows."""
    out = []
    for shape in drawing.shapes:
        red, green, blue = shape.colour
        # Stamp zero asks RViz for the newest transform.
        marker = Marker(header=header(0, shape.frame), ns=shape.name, color=ColorRGBA(r=red, g=green, b=blue, a=1.0))
        marker.lifetime, marker.frame_locked = Duration(sec=0 if drawing.lasting else LIFETIME_S), True
        points = [Point(x=x, y=y) for x, y in shape.points.astype(float).tolist()]
        if shape.text:
            marker.type, marker.text, marker.scale.z = Marker.TEXT_VIEW_FACING, shape.text, TEXT_M
            marker.pose.position = points[0]
        else:
            marker.type, marker.points, marker.scale.x = Marker.LINE_STRIP, points, LINE_M
        out.append(marker)
    return MarkerArray(markers=out)


def odometry(motion: Motion) -> Odometry:
    message = Odometry(header=header(motion.stamp_ns, "odom"), child_frame_id="base_link")
    message.pose.pose = pose_of(*motion.pose)
    message.twist.twist.linear.x, message.twist.twist.angular.z = motion.speed_mps, motion.yaw_rate_radps
    return message


def transforms(motion: Motion) -> TFMessage:
    placed = Transform(translation=Vector3(x=motion.x_m, y=motion.y_m), rotation=pose_of(*motion.pose).orientation)
    return TFMessage(
        transforms=[
            TransformStamped(header=header(motion.stamp_ns, "odom"), child_frame_id="base_link", transform=placed)
        ]
    )


def path(route: Route) -> PathMessage:
    stamped, poses = header(route.stamp_ns, "odom"), Path(route.start, route.arcs).poses(0.5) if route.arcs else ()
    return PathMessage(header=stamped, poses=[PoseStamped(header=stamped, pose=pose_of(*pose)) for pose in poses])


def _diagnostics(stamp_ns: int, name: str, level: Any, text: str) -> DiagnosticArray:
    status = DiagnosticStatus(level=level, name=f"copark: {name}", message=text, hardware_id="copark")
    return DiagnosticArray(header=header(stamp_ns), status=[status])


def state_diagnostics(status: Status) -> DiagnosticArray:
    level = LEVELS.get(status.state, DiagnosticStatus.WARN if status.degraded else DiagnosticStatus.OK)
    return _diagnostics(status.stamp_ns, "state", level, status.text)


def supervisor_diagnostics(health: Health) -> DiagnosticArray:
    """From the view node, since a dead supervisor cannot say so itself."""
    level = DiagnosticStatus.ERROR if health.fault else DiagnosticStatus.OK
    return _diagnostics(health.stamp_ns, "supervisor", level, health.fault or "running")


# What goes out beside a topic of the graph: the ROS topic, its type and the conversion.
FOR_TOOLS: dict[str, list[tuple[str, type, Callable[[Any], Any]]]] = {
    topics.MARKERS: [(topics.MARKERS, MarkerArray, markers)],
    topics.SCENE: [(topics.SCENE, MarkerArray, markers)],
    topics.MOTION: [("/odom", Odometry, odometry), ("/tf", TFMessage, transforms)],
    topics.COURSE: [("/copark/path", PathMessage, path)],
    topics.STATUS: [("/diagnostics", DiagnosticArray, state_diagnostics)],
    topics.VIEW_HEALTH: [("/diagnostics", DiagnosticArray, supervisor_diagnostics)],
}
