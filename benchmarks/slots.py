"""Precision and recall of the slot finder on labelled images, and of the tracked slots in new simulated scenes.

    python benchmarks/slots.py [--labelled FOLDER] [--scenes 60] [--model FILE]

FOLDER holds images/ and labels/ as in the ps2.0 set with DMPR-PS's labels. A slot is right if both its entrance points
are within 1/6 m, which is 10 pixels there. In simulation the car parks, and the slots that it knows at the end are
judged. A slot is asked for if each entrance corner has been in a camera's sight within 3.7 m of the car.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

import numpy as np
import shapely

from copark_ros.core import topics
from copark_ros.core.geometry import inverse, outside_m, rectangle, transform
from copark_ros.core.messages import Mail
from copark_ros.core.places import Use, places_of
from copark_ros.core.vehicle import surround_rig
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.sensing.pictures import read_picture
from copark_ros.sensing.slots import SHIPPED_MODEL, Slot, SlotFinder
from copark_ros.sensing.view import camera_positions
from copark_ros.sim.car import SimulatedCar
from copark_ros.sim.disturbances import Disturbances
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Scene
from copark_ros.stack.lockstep import LockStep

MATCH_M, PS2_M, IN_SIGHT_M = 1 / 6, 1 / 60, 3.7


def matches(slot: Slot, entrances: np.ndarray) -> np.ndarray:
    return np.min([np.abs(entrances - ends).max(axis=1) for ends in (slot[:2], slot[1::-1])], axis=0) < MATCH_M


def count(tally: Counter, found: list[Slot], entrances: np.ndarray, asked: np.ndarray, taken: np.ndarray) -> None:
    hits = np.array([matches(slot, entrances) for slot in found]).reshape(len(found), len(entrances)).astype(bool)
    tally.update(found=len(found), right=hits.any(1).sum(), asked=asked.sum(), recalled=(hits.any(0) & asked).sum())
    for slot, hit in zip(found, hits, strict=True):
        tally.update(
            {
                f"{'taken' if taken[n] else 'free'} called {'free' if slot.free else 'taken'}"
                for n in np.flatnonzero(hit)
            }
        )


def labelled(folder: Path, finder: SlotFinder) -> Counter:
    tally, times = Counter(), []
    for file in sorted((folder / "images").iterdir()):
        label, picture = json.loads((folder / "labels" / f"{file.stem}.json").read_text()), read_picture(file)
        marks = (np.reshape(label["marks"], (-1, 5))[:, :2] - 0.5) @ (1, 1j) * PS2_M
        entrances = marks[np.reshape(label["slots"], (-1, 4))[:, :2].astype(int) - 1]
        began, found = time.perf_counter(), finder(picture, PS2_M)
        times.append(time.perf_counter() - began)
        count(tally, found, entrances, np.ones(len(entrances), bool), np.zeros(len(entrances), bool))
    print(f"{len(times)} images, median {1000 * np.median(times):.1f} ms")
    return Counter({key: n for key, n in tally.items() if " called " not in key})  # the labels do not say


class Passing:
    """A watcher for `run_scene`. Errors of the odometry count against the slots."""

    def __init__(self, scene: Scene) -> None:
        self._slots, self._cameras = np.array(scene.slots), camera_positions(surround_rig(scene.vehicle))[:, :2]
        self._things, self._hull = [shapely.Polygon(each.points) for each in scene.obstacles], scene.vehicle.hull
        inner = shapely.buffer(shapely.polygons(self._slots), -0.3)
        self._taken = shapely.intersects(inner[:, None], self._things).any(axis=1)
        self._seen, self.places, self.offered = np.zeros((len(self._slots), 2), bool), [], set()

    def __call__(self, _time_s: float, car: SimulatedCar, mail: Mail) -> None:
        if not mail.get(topics.SLOTS):
            return
        self.places, corners = places_of(mail[topics.SLOTS][0]), self._slots[:, :2].reshape(-1, 2)
        eyes, outside = transform(car.pose, self._cameras), outside_m(transform(inverse(car.pose), corners), self._hull)
        nearest = eyes[np.linalg.norm(corners[:, None] - eyes, axis=2).argmin(axis=1)]
        sights = shapely.linestrings(np.stack([nearest, corners], 1))
        hidden = shapely.intersects(sights[:, None], self._things).any(axis=1)
        self._seen |= (~hidden & (outside > 0.3) & (outside < IN_SIGHT_M)).reshape(-1, 2)
        for place in (each for each in self.places if each.use == Use.FREE):
            self.offered |= {n for n in np.flatnonzero(self._taken) if place.holds((*self._slots[n].mean(axis=0), 0))}

    def tally(self) -> Counter:
        """Gaps have no paint to be compared with."""
        entrances, tally, found = self._slots[:, :2] @ (1, 1j), Counter(), []
        for place in (each for each in self.places if each.marked):
            corners = rectangle(place.pose, place.hull) @ (1, 1j)
            sides = [(0, 1), (2, 3)] if place.parallel else [(0, 3), (1, 2)]
            ends = min(
                (corners[list(side)] for side in sides), key=lambda e: np.abs(e.mean() - entrances.mean(1)).min()
            )
            found.append(Slot(*ends, 0, place.use == Use.FREE, 1))
        count(tally, found, entrances, self._seen.all(axis=1), self._taken)
        return tally + Counter({"taken ever called free": len(self.offered)})


def simulated(index: int) -> Counter:
    scene, conditions = generate(300, index), Conditions(index, Disturbances(goal_error_m=0.4))
    passing = Passing(scene.seen_from(scene.start))
    run_scene(scene, LockStep(conditions.settings(scene)), conditions, passing)
    return passing.tally()


def report(name: str, tally: Counter) -> None:
    calls = "".join(f"; {n} {key}" for key, n in sorted(tally.items()) if " called " in key)
    print(
        f"{name}: precision {tally['right']} of {tally['found']} ({tally['right'] / max(1, tally['found']):.1%}), "
        f"recall {tally['recalled']} of {tally['asked']} ({tally['recalled'] / tally['asked']:.1%}){calls}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labelled", type=Path, metavar="FOLDER")
    parser.add_argument("--scenes", type=int, default=60)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    args = parser.parse_args()
    if args.labelled:
        report("Labelled", labelled(args.labelled, SlotFinder(args.model)))
    if args.scenes:
        report("Simulated", sum(map(simulated, range(args.scenes)), Counter()))


if __name__ == "__main__":
    main()
