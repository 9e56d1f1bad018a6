"""How far predicted waypoints lie from a demonstration's, without driving them."""

from collections.abc import Iterable

import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import Array, relative
from copark_ros.core.messages import NEVER_NS, Mail, Motion, Status, newest
from copark_ros.core.settings import Settings
from copark_ros.planning.path import Path
from copark_ros.policy import waypoints
from copark_ros.policy.imitator import Waypointer

POINTS, DESCRIPTORS, EVERY_M = 30, 10, 1.0
ORIGIN = (0.0, 0.0, 0.0)
NAMES = ("L2", "Hausdorff", "Fourier")

Pair = tuple[Array, Array, float]  # predicted and demonstrated tokens, and the curvature at full lock


def _spaced(path: Path) -> Array:
    """Evenly along it, as x + iy."""
    places = path.poses()[:, :2] @ (1, 1j)
    along = np.r_[0, np.abs(np.diff(places)).cumsum()]
    return np.interp(np.linspace(0, along[-1], POINTS + 1)[1:], along, places)


def differences(one: Array, other: Array) -> tuple[float, float, float]:
    """Between equally many points, in metres: the mean distance of each pair, the Hausdorff distance, and the
    distance between the sizes of their lowest Fourier descriptors."""
    apart = np.abs(one[:, None] - other)
    lowest = np.argsort(np.abs(np.fft.fftfreq(len(one))), kind="stable")[:DESCRIPTORS]
    sizes = np.abs(np.fft.fft([one, other], norm="forward"))[:, lowest]
    hausdorff = max(apart.min(axis=0).max(), apart.min(axis=1).max())
    return float(apart.diagonal().mean()), float(hausdorff), float(np.linalg.norm(sizes[0] - sizes[1]))


def mean_differences(pairs: Iterable[Pair]) -> dict[str, float]:
    """Only as many tokens count as were demonstrated."""
    found = [
        differences(*(_spaced(waypoints.as_path(ORIGIN, each, lock)) for each in (predicted[known], shown)))
        for predicted, shown, lock in pairs
        for known in [np.isfinite(shown[:, 0])]
        if abs(shown[0, 0]) == 1
    ]
    return dict(zip(NAMES, np.mean(found, axis=0).tolist(), strict=True)) if found else {}


class Onlooker:
    """A watcher for `run_scene`. Every metre it asks the network, while another policy drives."""

    def __init__(self, settings: Settings) -> None:
        self._network, self._lock_bend = Waypointer(settings), settings.vehicle.lock_bend
        self._motion, self._status, self._since_m = Motion(NEVER_NS), Status(NEVER_NS), EVERY_M
        self._poses, self._asked = list[tuple[float, float, float]](), list[tuple[int, Array]]()

    def __call__(self, _time_s: float, _car: object, mail: Mail) -> None:
        self._motion, self._status = (
            newest(mail, topics.MOTION, self._motion),
            newest(mail, topics.STATUS, self._status),
        )
        if (views := newest(mail, topics.VIEWS, None)) and self._status.driving:
            self._poses.append(self._motion.pose_at(views.stamp_ns))
            self._since_m += abs(relative(self._poses[-2:][0], self._poses[-1])[0])
            if self._since_m >= EVERY_M:
                self._since_m = 0.0
                self._asked.append((len(self._poses) - 1, self._network.tokens(views, self._motion, self._status.goal)))

    def pairs(self, finished: bool) -> list[Pair]:
        begin, pairs = waypoints.begin_step(0, 0, 0), []
        for first, tokens in self._asked:
            poses = np.array([relative(self._poses[first], each) for each in self._poses[first:]])
            pairs.append(
                (tokens, waypoints.tokenised(poses, finished, begin, self._lock_bend, len(tokens))[1], self._lock_bend)
            )
        return pairs
