"""The goal, for as long as it can be trusted. It lives in odom, so it is only as good as the odometry."""

import math

from copark_ros.core.geometry import Pose, compose, moved_m, relative, transform
from copark_ros.core.messages import MILLISECOND, NEVER_NS, SECOND, Click, Cloud, Motion
from copark_ros.core.places import Place
from copark_ros.core.settings import Settings
from copark_ros.sensing.occupied import occupancy
from copark_ros.sensing.view import camera_positions
from copark_ros.stack import choice
from copark_ros.stack.depth import Depth

NO_GOAL = "waiting for a goal"
MAX_GOAL_M, MATCHED_GOAL_M = 15.0, 25.0  # by wheels alone, and with scan matching
MAX_STRAY_M, LOST_M = 3.0, 5.0  # driven by hand; beyond the farthest goal
PARKED_M, PARKED_RAD = 0.15, math.radians(2.2)
MAX_DRIVEN_M = 70.0  # the odometry's error then nears what "parked" allows
JUMP_M, JUMP_RAD = 0.1, 0.03
SEARCHED_M = 30.0
DOWN_THE_AISLE = (SEARCHED_M + MAX_GOAL_M, 0.0, 0.0)
UNMOVED_M, MOST_REFINED_M = 0.015, 1.0
SECOND_LOOK_NS, NEAR_M = 3 * SECOND, 2.5  # on the way there, a fit that would stop the car is often soon corrected
ROUGH_M = 0.3  # a click may lie this far over a kerb or a neighbour until its slot is found
OCCUPIED_NS = 400 * MILLISECOND  # longer than vision flickers


class Goal:
    def __init__(self, settings: Settings) -> None:
        self._farthest_m = MATCHED_GOAL_M if settings.policy.sensors == "lidar" else MAX_GOAL_M
        self._hull, self._cameras = settings.vehicle.hull, camera_positions(settings.cameras)
        self._motion = Motion(NEVER_NS)
        self._looked_ns, self._snaps, self._places = 0, settings.slots.snap, list[Place]()
        self.drop(NO_GOAL)

    def drop(self, why: str) -> None:
        self.pose: Pose | None = None
        self._click = self._shown = (0.0, 0.0, 0.0)  # of the car's middle; the second as it was at arming
        self._depth = Depth()
        self.searching, self._refusal, self._jumped_ns, self._agreed_ns = False, "", NEVER_NS, NEVER_NS
        self._why_none, self._occupied_ns, self._strayed_m, self._driven_m = why, 0.0, 0.0, 0.0

    def take(self, click: Click) -> None:
        self.drop(NO_GOAL)
        if click.frame != "odom":
            self.drop(f"the goal came in frame {click.frame!r:.40}; set RViz's Fixed Frame to odom")
        elif not math.isfinite(sum(click.pose)):
            self.drop("the goal is not a valid pose")
        else:
            # Rounding undoes the trip through a quaternion, so that every host drives alike.
            x, y, yaw = (round(value, 6) for value in click.pose)
            self._aim((x, y, yaw))

    def _rear_axle(self, middle: Pose) -> Pose:
        return compose(middle, (-self._hull[0], 0.0, 0.0))

    def _aim(self, click: Pose) -> None:
        self.drop(NO_GOAL)
        self._click, self._shown, self.pose = click, click, self._rear_axle(click)
        self.snap(self._places, armed=False)

    def search(self) -> None:
        self.drop(NO_GOAL)
        self.pose, self.searching = compose(self._motion.pose, DOWN_THE_AISLE), True

    def find(self) -> bool:
        """Ends a search at the first slot that fits."""
        found = self.searching and choice.first_fitting(self._places, self._motion.pose, self._hull)
        if found:
            self._aim(found)
        return bool(found)

    def snap(self, places: list[Place], armed: bool) -> None:
        """Once armed, the goal stays near the one that the person has seen."""
        self._places = places
        if self.pose is None or self.searching or not self._snaps:
            return
        middle, self._refusal = choice.snapped(places, self._click, self._hull)
        lost = middle == self._click  # or was never found
        if armed and lost:
            middle = self._shown
        ends = [(self._hull[1], 0.0), (-self._hull[1], 0.0)]
        if max(map(math.dist, transform(middle, ends), transform(self._shown, ends))) > MOST_REFINED_M:
            self._jumped_ns = self._motion.stamp_ns
            if armed:
                self._refusal = "the slot is not where the goal was set; arm again to drive to it"
        self._shown = self._shown if armed else middle
        if not armed or self._refusal in ("", choice.OCCUPIED):
            self._agreed_ns = self._motion.stamp_ns
        elif abs(self._motion.stamp_ns - self._agreed_ns) < SECOND_LOOK_NS and not self._is_near:
            self._refusal = ""
            return
        if armed and not lost:
            self._depth.note(middle, self._motion.pose)
            middle = self._depth.steadied() if self._is_near else middle
        if moved_m(self.pose, self._rear_axle(middle)) > UNMOVED_M:
            self.pose = self._rear_axle(middle)

    @property
    def _is_near(self) -> bool:
        assert self.pose is not None
        return math.dist(self.pose[:2], self._motion.pose[:2]) < NEAR_M

    def track(self, motion: Motion, armed: bool) -> None:
        before, self._motion = self._motion, motion
        self._places = self._places if motion.origin_ns == before.origin_ns else []
        if self.pose is None:
            return
        if self.searching and not armed:
            self.pose = compose(motion.pose, DOWN_THE_AISLE)
        seconds, (x, y, turn) = abs(motion.stamp_ns - before.stamp_ns) / SECOND, relative(before.pose, motion.pose)
        speed = max(abs(before.speed_mps), abs(motion.speed_mps))
        yaw_rate = max(abs(before.yaw_rate_radps), abs(motion.yaw_rate_radps))
        self._strayed_m += math.hypot(x, y) * (not armed)
        self._driven_m += math.hypot(x, y)
        if motion.origin_ns != before.origin_ns:
            self.drop("the odometry was interrupted; pick the slot again")
        # Written so that NaN fails too.
        elif not (math.hypot(x, y) < JUMP_M + speed * seconds and abs(turn) < JUMP_RAD + yaw_rate * seconds):
            self.drop("the pose jumped; pick the slot again")
        elif self._driven_m > MAX_DRIVEN_M:
            self.drop("the car has driven too far to know where the goal is; pick the slot again")
        elif self.searching and self._driven_m > SEARCHED_M:
            self.drop(f"no free slot that fits was found within {SEARCHED_M:.0f} m")
        elif self._strayed_m > MAX_STRAY_M:
            self.drop("the car has moved since the goal was set; pick the slot again")

    def look(self, columns: Cloud) -> None:
        if self.pose is None or self.searching:
            return
        may_snap = self._snaps and self.pose == self._rear_axle(self._click) and not self._is_near
        goal_from_base = relative(self.pose, self._motion.pose)
        weight = occupancy(columns.points, self._cameras, goal_from_base, self._hull, ROUGH_M * may_snap)
        elapsed_ns, self._looked_ns = min(OCCUPIED_NS // 4, abs(columns.stamp_ns - self._looked_ns)), columns.stamp_ns
        self._occupied_ns = self._occupied_ns + weight * elapsed_ns if weight else 0.0

    def fault(self, armed: bool) -> str:
        if self.pose is None:
            return self._why_none
        if self.searching:
            return ""
        # The grid may remember a phantom. A moving car gets fresh looks, and those decide.
        if self._occupied_ns >= OCCUPIED_NS or (self._refusal == choice.OCCUPIED and not armed):
            return choice.OCCUPIED
        if self._refusal not in ("", choice.OCCUPIED):
            return self._refusal
        if not armed and abs(self._motion.stamp_ns - self._jumped_ns) < SECOND:
            return "the goal has just moved to the slot; look at it before arming"
        if math.dist(self.pose[:2], self._motion.pose[:2]) > self._farthest_m + LOST_M * armed:
            return (
                "the car has strayed from the goal" if armed else f"the goal is more than {self._farthest_m:.0f} m away"
            )
        return ""

    @property
    def reached(self) -> bool:
        assert self.pose is not None
        x, y, heading = compose(relative(self.pose, self._motion.pose), (self._hull[0], 0.0, 0.0))
        return math.hypot(x - self._hull[0], y) < PARKED_M and abs(heading) < PARKED_RAD
