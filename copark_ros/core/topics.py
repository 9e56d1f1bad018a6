"""The graph's topics. Settings say which ROS topic carries each of the car's."""

from copark_ros.core.vehicle import CAMERAS

IMAGES = tuple(f"/camera/{name}/image_raw" for name in CAMERAS)
OPTICS = tuple(f"/camera/{name}/camera_info" for name in CAMERAS)
IMU = "/imu/data"
JOY = "/joy"
RANGES, SCANS = NUMBERED = "ranges", "scans"  # a ROS topic for each sensor
DRIVE_REPORT = "/ackermann_report"
ENGAGED = "/dbw_enabled"
DRIVE_OUT = "/ackermann_cmd"
GOAL = "/goal_pose"

VIEWS = "/copark/views"
CAMERA_HEALTH = "/copark/camera_health"
CHASSIS = "/copark/chassis"
MOTION = "/copark/motion"
STATUS = "/copark/status"
CACHE = "/copark/state_cache"
COLUMNS = "/copark/columns"
OBSTACLES = "/copark/obstacles"
SURROUNDINGS = "/copark/surroundings"
GRID = "/copark/grid"
OUTLINE = "/copark/outline"
SLOTS = "/copark/slots"
CORRECTION = "/copark/correction"
MAPPING_HEALTH = "/copark/mapping_health"
ERRAND = "/copark/errand"
ROUTE = "/copark/route"
COURSE = "/copark/course"
PLANNER_HEALTH = "/copark/planner_health"
INSIGHT = "/copark/insight"
POLICY_COMMAND = "/copark/policy_command"
COMMAND = "/copark/command"
WRITER_HEALTH = "/copark/writer_health"
MARKERS = "/copark/markers"
SCENE = "/copark/scene"
VIEW_HEALTH = "/copark/view_health"
SHUTDOWN = "/copark/shutdown"

# Not ROS topics: hosts take these from the CAN bus and from service calls.
CAN_IN = "can_in"
CAN_OUT = "can_out"
CAN_RIVAL = "can_rival"  # other devices' frames with the ids of our commands
BUS_ERRORS = "bus_errors"
REQUESTS = "requests"
WEIGHTS = "weights"


def absolute(name: str) -> str:
    return "/" + name.removeprefix("/")
