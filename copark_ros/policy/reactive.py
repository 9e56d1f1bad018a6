"""The `copark` policy: the network, and two rules beside it for when the shield holds the car."""

import math

from copark_ros.core.messages import NEVER_NS, SECOND
from copark_ros.core.settings import Settings
from copark_ros.policy.pilot import Situation, Wish, to_go_m
from copark_ros.policy.sidestep import Sidestep, free_m

STAGE = "backing off"
HELD_NS, GIVE_UP_NS = 5 * SECOND // 2, 7 * SECOND
HELD_M, GAIN_M, BACKING_MPS = 0.08, 0.15, 0.4
# Each try goes farther, and steers otherwise, as a share of the steering that was held up.
TRIES = ((0.3, 1.0), (0.5, -1.0), (0.9, 0.0))


class Reactive:
    """Most of what holds a car up is a phantom, which goes when the view changes. The network may just wait."""

    def __init__(self, settings: Settings) -> None:
        self._vehicle = settings.vehicle
        self.forget()

    def forget(self) -> None:
        self._since_ns, self._at, self._backing_m, self._backing = NEVER_NS, (math.inf, 0.0), 0.0, Wish(0.0, 0.0)
        self._tries, self._held_at_m, self._sidestep = 0, math.inf, Sidestep(self._vehicle)
        self.had_room = False  # for its last try

    def decide(self, situation: Situation) -> Wish:
        return self._sidestep.adjusted(self._wanted(situation), situation)

    def _wanted(self, situation: Situation) -> Wish:
        place, now_ns = situation.motion.pose[:2], situation.now_ns
        moved_m = math.dist(place, self._at)
        if self._backing_m:
            stopped = situation.blocked and moved_m > HELD_M
            if situation.armed and moved_m < self._backing_m and now_ns - self._since_ns < GIVE_UP_NS and not stopped:
                return self._backing
            self._backing_m, moved_m = 0.0, math.inf
        if moved_m > HELD_M or situation.traffic or not situation.armed:
            self._since_ns, self._at = now_ns, place
        elif situation.blocked and situation.reflex.speed_mps and now_ns - self._since_ns > HELD_NS:
            self._back_off(situation)
        return self._backing if self._backing_m else situation.reflex

    def _back_off(self, situation: Situation) -> None:
        if to_go_m(situation) < self._held_at_m - GAIN_M:
            self._tries, self._held_at_m = 0, to_go_m(situation)
        if self._tries == len(TRIES):
            return
        (length_m, share), wish, car = TRIES[self._tries], situation.reflex, self._vehicle

        def room_m(move: tuple[float, float]) -> float:
            return free_m(situation.points[:, :2], car, move[0], math.copysign(length_m, move[1]))

        steers = share * wish.steer_rad, 0.0, car.max_steer_rad, -car.max_steer_rad
        away_mps = -math.copysign(BACKING_MPS, wish.speed_mps)
        move = max(((steer_rad, away_mps) for steer_rad in steers), key=room_m)
        if room_m(move) < HELD_M:  # it is hemmed in at that end too, so only the wheel can help
            move = max(((steer_rad, -away_mps) for steer_rad in steers), key=room_m)
        self._tries, self._since_ns, self._at = self._tries + 1, situation.now_ns, situation.motion.pose[:2]
        self.had_room = room_m(move) > HELD_M
        if self.had_room:
            self._backing_m, self._backing = length_m, Wish(*move, STAGE)
