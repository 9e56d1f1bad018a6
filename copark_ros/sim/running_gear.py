"""What lies between the steering's sensor and the way that the car really goes. Much of it differs in reverse."""

import math

from copark_ros.sim.disturbances import Disturbances
from copark_ros.vehicle.actuation import trailing

KERB_KG = 1800.0
SAG = 0.04  # how much of its radius a tyre loses under the empty car, at the right pressure
RELAXATION_M, UNDERSTEER_RAD_PER_MPS2 = 0.3, 0.004
CENTRING_RAD, TAKE_UP_M = 0.05, 0.1


class RunningGear:
    def __init__(self, wheelbase_m: float, faults: Disturbances) -> None:
        self._wheelbase_m, self._faults = wheelbase_m, faults
        self.pedal_gain = KERB_KG / (KERB_KG + faults.load_kg)
        softness = 1 / (self.pedal_gain * faults.tyre_pressure)
        self.radius_share, self._slip = 1 - SAG * (softness - 1), faults.tyre_slip * softness
        self._way = self._tyre_rad = 0.0

    def stray_rad(self, steer_rad: float, speed_mps: float, dt_s: float) -> float:
        """How far the front axle's way is from `steer_gain` times the steering's reading."""
        faults, metres = self._faults, abs(speed_mps) * dt_s
        self._way += (math.copysign(1, speed_mps) - self._way) * min(1.0, metres / TAKE_UP_M)
        linked_rad = faults.steer_gain * steer_rad
        wheel_rad = linked_rad * (1 + (faults.reverse_steer_gain - 1) * max(0.0, -self._way))
        # Caster pulls the wheels through the play: towards the middle going forwards, and away from it in reverse.
        play_deg = self._way * faults.backlash_deg / 2 * math.tanh(steer_rad / CENTRING_RAD)
        wheel_rad += math.radians(faults.steer_offset_deg - play_deg)
        if not self._slip:
            return wheel_rad - linked_rad
        # A tyre must roll some way before it follows its rim. A car that understeers forwards oversteers in reverse.
        self._tyre_rad = trailing(self._tyre_rad, wheel_rad, metres, RELAXATION_M * self._slip)
        sideways_mps2 = speed_mps * abs(speed_mps) * math.tan(self._tyre_rad) / self._wheelbase_m
        return self._tyre_rad - self._slip * UNDERSTEER_RAD_PER_MPS2 * sideways_mps2 - linked_rad
