"""A path: a start, and arcs driven one after the other."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from copark_ros.core.geometry import Array, Pose, along_arc, transform

NO_LENGTH_M = 1e-6


@dataclass(frozen=True)
class Path:
    start: Pose
    arcs: tuple[tuple[float, float], ...] = ()  # curvature with left positive, and length with reverse negative

    def then(self, arcs: Iterable[Iterable[float]]) -> "Path":
        """Arcs that carry on from one another become one."""
        joined = list(self.arcs)
        for bend, length_m in arcs:
            if joined and joined[-1][0] == bend and joined[-1][1] * length_m > 0:
                joined[-1] = bend, joined[-1][1] + length_m
            elif abs(length_m) > NO_LENGTH_M:
                joined.append((bend, length_m))
        return Path(self.start, tuple(joined))

    @property
    def end(self) -> Pose:
        pose = self.start
        for arc in self.arcs:
            pose = along_arc(pose, *arc)
        return pose

    @property
    def length_m(self) -> float:
        return sum(abs(length_m) for _, length_m in self.arcs)

    @property
    def gear_changes(self) -> int:
        return max(0, len(self.legs()) - 1)

    def legs(self) -> list["Path"]:
        """The stretches between gear changes."""
        legs: list[Path] = []
        for _, arcs in groupby(self.arcs, key=lambda arc: arc[1] > 0):
            legs.append(Path(legs[-1].end if legs else self.start, tuple(arcs)))
        return legs

    def split(self, travel_m: float) -> tuple["Path", "Path"]:
        """Before and after that much driving."""
        before, after = [], []
        for bend, length_m in self.arcs:
            part_m = min(max(travel_m, 0.0), abs(length_m)) * (1 if length_m > 0 else -1)
            before.append((bend, part_m))
            after.append((bend, length_m - part_m))
            travel_m -= abs(length_m)
        head = Path(self.start).then(before)
        return head, Path(head.end).then(after)

    def poses(self, step_m: float = 0.05) -> Array:
        """Rows of x, y and unwrapped yaw, at most `step_m` apart, with the end of every arc among them."""
        rows = [np.zeros((1, 3))]
        for bend, length_m in self.arcs:
            travels = np.linspace(0, length_m, int(abs(length_m) / step_m) + 2)[1:]
            turns, (x, y, yaw) = bend * travels, rows[-1][-1]
            chords, bearings = travels * np.sinc(turns / (2 * np.pi)), yaw + turns / 2
            rows.append(np.column_stack([x + chords * np.cos(bearings), y + chords * np.sin(bearings), yaw + turns]))
        local = np.concatenate(rows)  # added to a far-away start only once, so that no rounding piles up
        return np.column_stack([transform(self.start, local[:, :2]), local[:, 2] + self.start[2]])
