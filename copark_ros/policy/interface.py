"""What the ONNX graph, its training and its host agree on."""

from copark_ros.core.geometry import HULL_RAYS
from copark_ros.core.vehicle import Vehicle

FORMAT, HYBRID_FORMAT, E2E_FORMAT = "1", "hybrid 1", "parking_e2e 1"

# The recurrent state advances once per this much time in motion, whatever the camera rate.
DECISION_S = 0.3
GRU_UNITS = 32
MEMORY_SIZE = GRU_UNITS + HULL_RAYS  # the GRU's state, then the previous rays

# A graph with the spatio-temporal encoder also takes `earlier`: its own `trace` of so many frames, but the newest.
FRAMES, FRAME_S, TRACE_CHANNELS = 5, 0.1, 4

TARGET_SIZE = 3  # the car's pose in the goal's frame
MOTION_SIZE = 5  # speed, steering and last steering command as shares of full lock, last direction, blocked
BODY_SIZE = 5


def body(vehicle: Vehicle) -> tuple[float, ...]:
    return *vehicle.hull, vehicle.wheelbase_m, vehicle.max_steer_rad
