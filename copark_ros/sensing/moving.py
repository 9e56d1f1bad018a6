"""Things that move. They show as obstacles on ground that was bare a moment ago, and go on doing so along a line."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, inverse, outside_m, relative, transform
from copark_ros.core.kernels import kernel
from copark_ros.sensing import view

WITHIN_M, UNSURE_M, BARE_M = 5.0, 0.35, 0.12
MOST_DOUBT_M = 0.3  # a column ends where there may be something, so a larger error is mostly one of reading too near
LOOK_S, LOOKS, COMPARED = 0.09, 12, (0, 4, 8)  # of the looks that are kept, oldest first
TOGETHER_M, LEAST_POINTS = 0.45, 3
GATE_M, FITTED_S, LEAST_SIGHTINGS, COAST_S = 0.5, 0.65, 4, 0.7
STIRRED_S, CLOSE_M = 2.0, 1.0
SPEEDS_MPS, SCATTER_M, SCATTER_OF_PATH = (0.45, 3.5), 0.02, 0.07

Thing = tuple[float, float, float, float]  # its place, and its velocity over the ground, in base_link

_RISING_RAD, _FACINGS_RAD = view.AZIMUTHS_RAD[::-1].copy(), np.array(view.FACING_RAD)


@kernel
def _was_bare(points: Array, cameras: Array, free_m: Array, azimuths: Array, facings: Array) -> Array:
    """Rows of x, y and expected error, in the frame of the look that saw as far as `free_m`."""
    bare = np.zeros(len(points), np.bool_)
    for c in range(len(cameras)):
        for i in range(len(points)):
            ahead, left, _ = relative((cameras[c, 0], cameras[c, 1], facings[c]), (points[i, 0], points[i, 1], 0.0))
            k = len(azimuths) - np.searchsorted(azimuths, math.atan2(left, ahead))
            if ahead > 0:
                bare[i] |= free_m[c, max(0, k - 2) : k + 2].min() > math.hypot(ahead, left) + BARE_M + points[i, 2]
    return bare


def _clusters(places: Array) -> list[complex]:
    middles = []
    while len(places):
        near = np.abs(places - places[np.abs(places - places[0]) < TOGETHER_M].mean()) <= TOGETHER_M
        near[0] = True
        middles += [places[near].mean()] * bool(near.sum() >= LEAST_POINTS)
        places = places[~near]
    return middles


@dataclass
class _Track:
    scatter_m: float  # how far from a line its sightings may lie
    sightings: list[tuple[float, complex]] = field(default_factory=list)  # in odom
    velocity: complex = 0
    confirmed_s: float = -math.inf

    def at(self, time_s: float) -> complex:
        return self.sightings[-1][1] + self.velocity * (time_s - self.sightings[-1][0])

    def add(self, time_s: float, place: complex, close: bool) -> None:
        self.sightings = [*(each for each in self.sightings if time_s - each[0] < FITTED_S), (time_s, place)]
        if len(self.sightings) < LEAST_SIGHTINGS:
            return
        times, places = (np.array(each) - np.mean(each) for each in zip(*self.sightings, strict=True))
        velocity = times @ places / (times @ times)
        off_line_m = np.abs(places - velocity * times).mean()
        straight = off_line_m < self.scatter_m + SCATTER_OF_PATH * abs(velocity) * np.ptp(times)
        rounding = close and time_s - self.confirmed_s < COAST_S  # one who goes round the car turns sharply
        if (straight or rounding) and SPEEDS_MPS[0] < abs(velocity) < SPEEDS_MPS[1]:
            self.velocity, self.confirmed_s = velocity, time_s


class MovingThings:
    def __init__(self, cameras: Array, hull: Hull, scatter_m: float = SCATTER_M) -> None:
        self._cameras, self._hull, self._scatter_m = cameras[:, :2].astype(float), hull, scatter_m
        self._eyes = np.repeat(self._cameras @ (1, 1j), view.COLUMNS)
        self._looks, self._tracks = deque[tuple[float, Pose, Array]](maxlen=LOOKS), list[_Track]()
        self._stirred_s = -math.inf
        _was_bare(np.zeros((0, 3)), self._cameras, np.zeros((4, 1)), _RISING_RAD, _FACINGS_RAD)  # compiles now

    def _saw_past(self, look: tuple[float, Pose, Array], points: Array, car: Pose) -> Array:
        """`points` are rows of x, y and expected error, in the frame of `car`."""
        _, then, free_m = look
        moved = np.column_stack([transform(relative(then, car), points[:, :2]), points[:, 2]])
        return _was_bare(moved, self._cameras, free_m, _RISING_RAD, _FACINGS_RAD)

    def look(self, time_s: float, columns: Array, car: Pose) -> None:
        """`columns` are `Cloud` rows."""
        if self._looks and 0 <= time_s - self._looks[-1][0] < LOOK_S:
            return
        if self._looks and not 0 < time_s - self._looks[-1][0] < COAST_S:
            self._looks.clear()
        places, errors = columns[:, :2] @ (1, 1j), columns[:, 3].astype(float)
        near = (errors < UNSURE_M) & (np.abs(places - self._hull[0]) < WITHIN_M + self._hull[1])
        points, fresh = np.column_stack([columns[near, :2], errors[near]]), np.zeros(near.sum(), bool)
        for earlier in (self._looks[n] for n in COMPARED if n < len(self._looks)):
            fresh |= self._saw_past(earlier, points, car)
        free_m = np.abs(places - self._eyes) - np.minimum(2 * errors, MOST_DOUBT_M)
        self._looks.append((time_s, car, free_m.reshape(4, -1)))
        seen = transform(car, points[:, :2]) @ (1, 1j)
        self._follow(time_s, _clusters(seen[fresh]), seen, car)

    def _follow(self, time_s: float, sightings: list[complex], seen: Array, car: Pose) -> None:
        """One who walks away hides no bare ground, so close to the car a known mover may be any point `seen`."""
        self._tracks = [each for each in self._tracks if 0 <= time_s - each.sightings[-1][0] < COAST_S]
        for track in sorted(self._tracks, key=lambda each: -len(each.sightings)):
            expected = track.at(time_s)
            nearest = min(sightings, key=lambda place: abs(place - expected), default=math.inf)
            there = seen[np.abs(seen - expected) < TOGETHER_M]
            close = outside_m(transform(inverse(car), [(expected.real, expected.imag)]), self._hull)[0] < CLOSE_M
            if abs(nearest - expected) < GATE_M:
                sightings.remove(nearest)
                track.add(time_s, nearest, close)
            elif close and time_s - track.confirmed_s < COAST_S and len(there) >= LEAST_POINTS:
                track.add(time_s, there.mean(), close)
            self._stirred_s = max(self._stirred_s, track.confirmed_s)
        self._tracks += [_Track(self._scatter_m, [(time_s, place)]) for place in sightings]

    def bare_share(self, points: Array, car: Pose) -> Array:
        """For each point in base_link, the share of the last second's looks that saw past it."""
        exact = np.insert(points.astype(float), 2, 0, 1)
        return sum((self._saw_past(each, exact, car) for each in self._looks), np.zeros(len(points))) / LOOKS

    def stirred(self, time_s: float) -> bool:
        """Whether anything has moved lately."""
        return abs(time_s - self._stirred_s) < STIRRED_S

    def now(self, time_s: float, car: Pose) -> list[Thing]:
        turn = complex(math.cos(car[2]), -math.sin(car[2]))
        moving = (each for each in self._tracks if abs(time_s - each.confirmed_s) < COAST_S)
        pairs = (((each.at(time_s) - complex(*car[:2])) * turn, each.velocity * turn) for each in moving)
        return [(place.real, place.imag, velocity.real, velocity.imag) for place, velocity in pairs]
