"""A simulated person who drives a car about its car park by hand, as the manual asks for before calibrating."""

import math
from pathlib import Path

import numpy as np

from copark_ros.core.geometry import along_arc
from copark_ros.core.messages import SECOND, Mail
from copark_ros.harness.run import Conditions, make_car
from copark_ros.recording.recorder import lockstep_recording
from copark_ros.sim import dynamics
from copark_ros.sim.car import DT_NS, DT_S
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.scene import Scene
from copark_ros.stack.lockstep import LockStep

STANDING_S, LEG_S, ROOM_M, ROAMING_M = 10, 7, 0.3, 7.0
STEERS = (-1, -1, -0.5, -0.15, 0, 0.15, 0.5, 1, 1)


def drive(scene: Scene, conditions: Conditions, seconds: float, bag: Path) -> None:
    scene, settings, rng = scene.seen_from(scene.start), conditions.settings(scene), np.random.default_rng(0)
    (car, _), edges, vehicle = make_car(scene, conditions), scene.edges(), scene.vehicle
    way, share, speed_mps, shifted_s = 1, 0.0, 0.0, float(STANDING_S)

    def is_clear(steer_rad: float, metres: float) -> bool:
        ahead = along_arc(car.pose, math.tan(steer_rad) / vehicle.wheelbase_m, way * metres)
        room_m = min(ROOM_M, clearance_at(edges, car.pose, vehicle.hull, 1.0))
        roaming_m = max(ROAMING_M, math.hypot(*car.pose[:2]))
        return clearance_at(edges, ahead, vehicle.hull, 1.0) >= room_m and math.hypot(*ahead[:2]) <= roaming_m

    with lockstep_recording(settings, bag) as witness:
        host, outputs = LockStep(settings, witness), {}
        for tick in range(round(seconds / DT_S)):
            time_s, state = tick * DT_S, car.state
            if tick % 250 == 0 and time_s >= STANDING_S:
                share, speed_mps = rng.choice(STEERS), rng.uniform(0.4, 1.2)
            steers_rad = state[dynamics.STEER], share * vehicle.max_steer_rad
            clear = all(is_clear(each, 0.3 + abs(state[dynamics.SPEED])) for each in steers_rad)
            going = clear and time_s < shifted_s + LEG_S
            if not going and state[dynamics.SPEED] == 0 and time_s > shifted_s + 1:
                way, shifted_s, going = -way, time_s, False
            car.by_hand = {"steering": steers_rad[1], "speed": speed_mps * going, "gear": way}
            inputs: Mail = car.step(SECOND + tick * DT_NS, outputs)
            outputs = host.tick(SECOND + tick * DT_NS, inputs)
