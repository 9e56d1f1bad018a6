"""The slots component: guesses come from the slot finder, the goal, gaps and rows, and are fitted as more is seen."""

import math
from collections import deque
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from copark_ros.core import topics
from copark_ros.core.geometry import Array, Pose, compose, inverse, moved_m, outside_m, relative, transform, wrap
from copark_ros.core.messages import (
    CELL_M,
    MILLISECOND,
    NEVER_NS,
    Grid,
    Mail,
    Motion,
    Outline,
    Slots,
    Status,
    Views,
    is_stale,
    newest,
)
from copark_ros.core.places import Place, Use
from copark_ros.core.settings import Settings
from copark_ros.sensing import slot_fit, slots, view
from copark_ros.sensing.gaps import gaps
from copark_ros.sensing.grid import FREE
from copark_ros.sensing.mosaic import PICTURE_PX, Mosaic
from copark_ros.sensing.rows import Corners, along_its_lines, rows
from copark_ros.sensing.slot_fit import PRESENT_M, Fit, Shape

FRESH_NS, REPORT_NS = 250 * MILLISECOND, 190 * MILLISECOND
LOOK_M, GUESS_M, REFIT_M, FIRST_LOOKS = 0.15, 0.45, 0.9, 3
FITTED_WITHIN_M, KEPT_WITHIN_M, MOST_TRACKS, FITS_A_STEP = 9.0, 16.0, 60, 2
TURNS_RAD = tuple(map(math.radians, (0, 3, -3, 6, -6, 9, -9, 12, -12)))
TURN_COST = 60.0  # a square radian
SAME_M, SAME_RAD, ALONGSIDE_RAD = 0.9, 0.3, math.radians(18)
ROW_SCORE, SURE_SCORE, KEPT_SCORE, PAINTED_M, MOST_MISSES = 4.0, 2.5, 1.5, 1.0, 5
CLEAR_SCORE, SPREAD_GAIN, STAGGERS_M = 5.0, 2.0, (0.0, 1.2, -1.2, 2.4, -2.4, 3.5, -3.5)
PASSED_M = 6.5  # from farther off, a cone may be overlooked
SEEN_SHARE, INSIDE_M, OVER_LINE_M, SURE_ERROR_M, SOLID_POINTS = 2 / 3, 0.3, 0.05, 0.15, 3


@dataclass(eq=False)
class _Track:
    guess: Pose
    shape: Shape
    parallel: bool
    turns: list[float] = field(default_factory=lambda: list(TURNS_RAD[:3]))  # from the guess, yet to be tried
    vouched: bool = False  # by the row that it is in
    fit: Fit | None = None
    fitted_at: Pose = (math.inf, 0.0, 0.0)
    sure: bool = False
    misses: int = 0
    spread_at: float = 0.0  # its score when its neighbours were last guessed

    @property
    def pose(self) -> Pose:
        return self.fit.pose if self.fit and self.sure else self.guess

    @property
    def score(self) -> float:
        return self.fit.score if self.fit and self.sure else 0.0

    @property
    def painted(self) -> bool:
        if self.fit is None:
            return False
        enough = sum(self.fit.paint_m) > self.fit.half_length_m * (1 + self.shape.walled) or self.vouched
        return enough and min(self.dividers(self.fit.paint_m)) > PRESENT_M / 2

    def dividers(self, sides: tuple[float, ...]) -> tuple[float, ...]:
        """The two that part it from its neighbours."""
        return sides[2:] if self.parallel else sides[:2]


def _same(one: Pose, other: Pose) -> bool:
    x, y, turn = relative(one, other)
    return max(abs(x), abs(y)) < SAME_M and abs(math.sin(turn)) < SAME_RAD


def _placed(car: Pose, in_picture: complex, yaw_rad: float = 0.0) -> Pose:
    at = (1 + 1j) * PICTURE_PX * slots.PIXEL_M / 2 - in_picture
    return compose(car, (at.imag, at.real, yaw_rad))


class SlotTracker:
    def __init__(self, settings: Settings) -> None:
        self._hull, self._sees = settings.vehicle.hull, settings.policy.sensors == "camera"
        length_m, width_m = settings.vehicle.length_m, settings.vehicle.width_m
        self._bay = Shape((3.6, length_m + 0.5, 6.6, 3.0), (1.6, width_m + 0.6, 3.8, 1.5), walled=False)
        self._parallel = Shape((4.2, length_m + 1.6, 8.6, 0.4), (1.6, width_m + 0.55, 3.2, 2.0), walled=True)
        self._mosaic = Mosaic(view.camera_positions(settings.cameras), self._hull)
        self.finder = slots.SlotFinder(mirrors=1)
        self._motion, self._status, self._reported = Motion(NEVER_NS), Status(NEVER_NS), Slots(NEVER_NS, np.empty(0))
        self._forget()
        # Compiles now, never during a manoeuvre.
        nothing = np.zeros((4 * view.ROWS, view.COLUMNS, 3), np.uint8), np.zeros((4 * view.COLUMNS, 4), np.float32)
        self._mosaic.add(*nothing, [(0.0, 0.0, 0.0)] * 4)
        self._fit((0.0, 0.0, 0.0), self._bay)

    def _forget(self) -> None:
        self._mosaic.forget()
        self._tracks, self._aimed = list[_Track](), list[_Track]()
        self._outline, self._grid = Outline(NEVER_NS, np.empty((0, 6))), Grid(NEVER_NS, (0, 0), np.full((1, 1), -1))
        self._looked_at = self._guessed_at = self._searched_at = (math.inf, 0.0, 0.0)
        self._views: Views | None = None
        self._corners = Corners()
        self._looks, self._trail = 0, deque[Pose](maxlen=100)

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        before, self._motion = self._motion, newest(inputs, topics.MOTION, self._motion)
        if self._motion.origin_ns != before.origin_ns:
            self._forget()
        self._outline = newest(inputs, topics.OUTLINE, self._outline)
        self._grid, self._views = newest(inputs, topics.GRID, self._grid), newest(inputs, topics.VIEWS, self._views)
        self._status = newest(inputs, topics.STATUS, self._status)
        if not is_stale(self._motion, now_ns, FRESH_NS) and math.isfinite(sum(self._motion.pose)):
            car = compose(self._motion.pose, (self._hull[0], 0.0, 0.0))
            columns = newest(inputs, topics.COLUMNS, None)
            if self._views and columns and not is_stale(self._views, columns.stamp_ns, FRESH_NS):
                self._look(self._views, columns.points, car)
            if inputs[topics.GRID] and self._is_due(self._searched_at, car, REFIT_M):
                self._seek_gaps(car)
            self._aim(car)
            self._refit(car)
        if is_stale(self._reported, now_ns, REPORT_NS):
            self._reported = Slots(now_ns, np.array(self._places(), float).reshape(-1, len(Place._fields)))
            return {topics.SLOTS: [self._reported]}
        return {}

    def _is_due(self, last: Pose, car: Pose, every_m: float) -> bool:
        return moved_m(last, car) > every_m or 0 < self._looks < FIRST_LOOKS

    def _look(self, views: Views, columns: Array, car: Pose) -> None:
        if self._is_due(self._looked_at, car, LOOK_M):
            self._mosaic.add(views.pixels, columns, list(map(self._motion.pose_at, views.stamps_ns)))
            self._looked_at, self._looks = car, self._looks + 1
        if self._is_due(self._guessed_at, car, GUESS_M):
            self._guessed_at = car
            seen_from = compose(self._motion.pose_at(views.stamp_ns), (self._hull[0], 0.0, 0.0))
            found, corners = self.finder.look(self._mosaic.picture(views.pixels), slots.PIXEL_M)
            for slot in found:
                self._take_guess(slot, seen_from)
            for corner in corners:
                self._corners.add(complex(*_placed(seen_from, corner.at)[:2]), corner.score)

    def _take_guess(self, slot: slots.Slot, car: Pose) -> None:
        """Between slanted lines, the slot is the rectangle that begins at the deeper corner."""
        entrance = (slot.right - slot.left) / slot.inward
        parallel = entrance.imag > slots.PARALLEL_M[0]
        shape = self._parallel if parallel else self._bay
        depth_m = abs(entrance.real) / 2 + (shape.widths if parallel else shape.lengths)[1] / 2
        middle = (slot.left + slot.right) / 2 + depth_m * slot.inward
        yaw = math.atan2(-slot.inward.real, -slot.inward.imag) + parallel * math.pi / 2
        self._add(_Track(_placed(car, middle, yaw), shape, parallel))

    def _seek_gaps(self, car: Pose) -> None:
        self._searched_at = car
        self._trail.append(car)
        for pose, between_m, parallel in gaps(self._grid, car, self._hull):
            bay = Shape((3.6, self._bay.lengths[1], 6.6, 30.0), (1.6, between_m, 4.4, 1.5), walled=True)
            self._add(_Track(pose, self._parallel if parallel else bay, parallel))

    def _add(self, new: _Track) -> None:
        """A guess that has come to nothing gives way to a later one, and any to one that its row vouches for."""
        rivals = [
            each for each in self._tracks if _same(each.pose, new.guess) and each.shape.walled <= new.shape.walled
        ]
        if not any(each.vouched >= new.vouched and (each.sure or each.turns) for each in rivals):
            self._tracks = [*(each for each in self._tracks if each.sure or each not in rivals), new][-MOST_TRACKS:]

    def _guess_neighbours(self, track: _Track, fit: Fit) -> None:
        """Bays come in rows of one size. A slanted row is staggered, by as much as a clear neighbour shows."""
        width_m, length_m = 2 * fit.half_width_m, 2 * fit.half_length_m
        beside = [
            (each.fit.score, x * math.copysign(1, y))
            for each in (*self._aimed, *self._tracks)
            if each.sure and each.fit and each.fit.score > CLEAR_SCORE
            for x, y, _ in [relative(fit.pose, each.pose)]
            if abs(abs(y) - width_m) < 0.3 and abs(x) < length_m
        ]
        if not beside and fit.score < track.spread_at + SPREAD_GAIN:
            return
        track.spread_at = fit.score
        shape = track.shape._replace(lengths=(3.6, length_m, 6.6, 6.0), widths=(1.6, width_m, 3.8, 15.0))
        for stagger_m, way in product([max(beside)[1]] if beside else STAGGERS_M, (1, -1)):
            guess = compose(fit.pose, (way * stagger_m, way * width_m, 0.0))
            self._add(_Track(guess, shape, False, [0.0], vouched=bool(beside), misses=MOST_MISSES - 1))

    def _aim(self, car: Pose) -> None:
        """The goal is a guess too, and the one that matters. Its lines may be lighter or darker than the ground."""
        goal = compose(self._status.goal, (self._hull[0], 0.0, 0.0))
        if not (self._sees and self._status.has_goal) or self._status.searching:
            self._tracks += [each for each in self._aimed if each.sure][:1]
            self._aimed = []
            return
        # A stretch of a parallel slot can pass for a bay, so only a better fit than the goal's own changes its kind.
        own = max((each.score for each in self._aimed), default=0.0)
        known = [each.parallel for each in self._tracks if each.score > own and each.painted and _same(each.pose, goal)]
        if not (self._aimed and _same(self._aimed[0].guess, goal)):
            _, aside_m, turn = relative(goal, car)
            parallel = abs(math.sin(turn)) < ALONGSIDE_RAD and abs(aside_m) > 1.5 * self._hull[2]
        elif known and self._aimed[0].parallel not in known:
            goal, parallel = self._aimed[0].guess, known[0]
        else:
            return
        shape = self._parallel if parallel else self._bay
        self._aimed = [_Track(goal, each, parallel, list(TURNS_RAD)) for each in (shape, shape._replace(dark=True))]

    def _fit(self, guess: Pose, shape: Shape) -> Fit:
        patch = self._mosaic.around(guess, slot_fit.ROWS, slot_fit.COLUMNS)
        return slot_fit.fit(patch, self._outline.edges, guess, shape)

    def _refit(self, car: Pose) -> None:
        self._tracks = [
            each
            for each in self._tracks
            if math.dist(each.guess[:2], car[:2]) < KEPT_WITHIN_M and each.misses < MOST_MISSES
        ]
        near = [each for each in self._tracks if math.dist(each.guess[:2], car[:2]) < FITTED_WITHIN_M]
        due = [each for each in near if each.turns or moved_m(each.fitted_at, car) > REFIT_M]
        for track in sorted(due, key=lambda each: -min(9.0, moved_m(each.fitted_at, car)))[:FITS_A_STEP]:
            self._update(track, car)
            track.misses = 0 if track.sure else track.misses + 1
        for track in self._aimed:
            if track.turns or moved_m(track.fitted_at, car) > LOOK_M:
                self._update(track, car)
                if not (track.sure or track.turns or self._motion.standing):
                    track.turns = list(TURNS_RAD)
            if track.sure:
                break

    def _update(self, track: _Track, car: Pose) -> None:
        """At the best heading so far, and at the next one to try."""
        x, y, yaw = track.guess
        headings = [track.fit.pose[2]] if track.fit else []
        headings += [yaw + track.turns.pop(0)] if track.turns else []
        fits = [self._fit((x, y, heading), track.shape) for heading in headings]
        track.fit = fit = max(fits, key=lambda each: each.score - TURN_COST * wrap(each.pose[2] - yaw) ** 2)
        least = KEPT_SCORE if track.sure else SURE_SCORE
        if track in self._aimed:  # any two sides will do, but shadows make dark lines too
            sides = sorted(fit.found_m)[2 - track.shape.dark :]
        else:
            least = 0.5 if track.vouched else least
            sides = [found_m + track.vouched * PRESENT_M / 2 for found_m in track.dividers(fit.found_m)]
        # Stray marks often make a slot too narrow for the car, so that takes two long lines to believe.
        plausible = fit.half_width_m > self._hull[2] or min(fit.paint_m[:2]) > fit.half_length_m
        track.sure = fit.score > least and min(sides) > PRESENT_M and plausible
        track.fitted_at = car
        if track.sure and track.painted and not track.parallel and fit.score > ROW_SCORE:
            self._guess_neighbours(track, fit)

    def _places(self) -> list[Place]:
        """Where two overlap, the goal's stands. Otherwise bays do, since two of them look like a parallel slot."""
        fits = [(each, each.fit) for each in self._tracks if each.sure and each.fit]
        fits.sort(key=lambda pair: (not pair[0].painted, pair[0].parallel, -pair[1].score))
        places: list[Place] = []
        for track, fit in [(each, each.fit) for each in self._aimed if each.sure and each.fit] + fits:
            aimed, lined = track in self._aimed, sum(found_m > PRESENT_M for found_m in fit.found_m) > 2
            marked = track.painted
            if aimed and track.parallel:  # from afar, a kerb's top passes for a line behind its face
                marked = min(fit.paint_m[2:]) > PRESENT_M or fit.score > (ROW_SCORE if lined else CLEAR_SCORE)
            elif aimed:
                marked = sum(fit.paint_m) > PAINTED_M
            place = Place(*fit.pose, fit.half_length_m, fit.half_width_m, track.parallel, marked)
            if not any(place.overlaps(other) for other in places):
                place = place._replace(use=self._use(place))
                is_gap = place.use == Use.FREE and not any(map(place.holds, self._trail))
                places += [place] * bool(aimed or marked or is_gap)
        return self._in_rows(places) if self._trail else places

    def _in_rows(self, places: list[Place]) -> list[Place]:
        """The goal's own lines are seen from nearest, so its row only says where they end."""
        aimed = next((each.fit for each in self._aimed if each.sure), None)
        trail, goal = np.array(self._trail) @ (1, 1j, 0), places[: bool(aimed)]
        bays = [each for each in places if each.marked and not each.parallel]
        for row, members, wrong in rows(bays, self._corners, trail):
            for number in wrong:
                old, new = members[number], row.bay(number)
                if aimed and old in goal:
                    new = along_its_lines(old, aimed.found_m[2:], new)
                places[places.index(old)] = new._replace(use=self._use(new))
            for number in (n for n in range(min(members) - 1, max(members) + 2) if n not in members):
                new, ends = row.bay(number), row.corners(number)
                new = new._replace(use=self._use(new))
                passed = np.abs(ends[:, None] - trail).min(axis=1).max() < PASSED_M
                shown = self._corners.glimpsed(ends) or (new.use == Use.TAKEN and passed)
                if shown and not any(each.marked and each.overlaps(new) for each in places):
                    places = [*(each for each in places if each in goal or not each.overlaps(new)), new]
        return places

    def _use(self, place: Place) -> Use:
        """Free only if most of the ground that the car needs was seen to be, and nothing is near being in the way."""
        edges, (_, half_length, half_width) = self._outline.edges, self._hull
        ends = np.concatenate([edges[:, :2], edges[:, 2:4], (edges[:, :2] + edges[:, 2:4]) / 2])
        points, errors = transform(inverse(place.pose), ends), np.tile(edges[:, 5], 3)
        outside = outside_m(points, place.hull)
        if np.count_nonzero((outside + errors < -INSIDE_M) & (errors < SURE_ERROR_M)) >= SOLID_POINTS:
            return Use.TAKEN
        needed = (0.0, min(half_length, place.half_length_m - 0.1), min(half_width, place.half_width_m - 0.1))
        spots = transform(place.pose, _LATTICE * needed[1:])
        columns, rows = ((spots - self._grid.corner_m) // CELL_M).astype(int).clip(0, len(self._grid.cells) - 1).T
        seen = np.mean(self._grid.cells[rows, columns] == FREE) > SEEN_SHARE
        seen &= any(math.dist(car[:2], place.pose[:2]) < PASSED_M for car in self._trail)
        over = outside < -(OVER_LINE_M if place.marked and not place.parallel else INSIDE_M)
        return Use.FREE if seen and not (over | (outside_m(points, needed) < 0)).any() else Use.UNSURE


_LATTICE = np.stack(np.meshgrid(np.linspace(-1, 1, 15), np.linspace(-1, 1, 6)), -1).reshape(-1, 2)
