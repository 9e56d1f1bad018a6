"""The slot finder's precision and recall, on labelled images or on new simulated scenes.

    python benchmarks/slots.py [--labelled FOLDER] [--scenes 300] [--model FILE]

FOLDER holds images/ and labels/ as in the ps2.0 set with DMPR-PS's labels. A slot is right if both its entrance points
are within 1/6 m, which is 10 pixels there. Simulated pictures are stitched from the fisheyes, at each scene's start and
beside its goal. A slot is asked for if its corners are 0.3 m inside the picture and in a camera's sight.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

import numpy as np
import shapely

from copark_ros.core.geometry import compose, inverse, outside_m, transform
from copark_ros.core.vehicle import surround_rig
from copark_ros.sensing.birdseye import Birdseye
from copark_ros.sensing.pictures import read_picture
from copark_ros.sensing.slots import SHIPPED_MODEL, Slot, SlotFinder
from copark_ros.sim.cameras import Cameras
from copark_ros.sim.generator import generate
from copark_ros.sim.looks import Looks
from copark_ros.sim.scene import Scene

MATCH_M, PS2_M, PIXEL_M = 1 / 6, 1 / 60, 0.04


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


def simulated(scene: Scene, seed: int, finder: SlotFinder, tally: Counter) -> None:
    rng, rig, hull = np.random.default_rng(seed), surround_rig(scene.vehicle), scene.vehicle.hull
    cameras, birdseye = Cameras(scene.vehicle, rig, Looks(scene, rng), rng), Birdseye(scene.vehicle, rig, PIXEL_M)
    things = [shapely.Polygon(each.points) for each in scene.obstacles]
    taken = shapely.intersects(shapely.buffer(shapely.polygons(scene.slots), -0.4)[:, None], things).any(axis=1)
    for pose in (scene.start, (-hull[0] * np.cos(scene.start[2]), *scene.start[1:])):
        picture, _ = birdseye.stitch(cameras.capture(pose, []))
        corners = np.array(scene.slots)[:, :2].reshape(-1, 2)
        ahead, left = transform(inverse(compose(pose, (hull[0], 0, 0))), corners).T
        half_high, half_wide = np.multiply(picture.shape[:2], PIXEL_M / 2)
        eyes = transform(pose, [camera.position_m[:2] for camera in rig.cameras])
        nearest = eyes[np.linalg.norm(corners[:, None] - eyes, axis=2).argmin(axis=1)]
        hidden = shapely.intersects(shapely.linestrings(np.stack([nearest, corners], 1))[:, None], things).any(axis=1)
        outside = outside_m(transform(inverse(pose), corners), hull)
        asked = (~hidden & (outside > 0.3) & (outside < 3.7)).reshape(-1, 2).all(axis=1)
        entrances = (half_wide - left + 1j * (half_high - ahead)).reshape(-1, 2)
        count(tally, finder(picture, PIXEL_M), entrances, asked, taken)


def report(name: str, tally: Counter) -> None:
    calls = "".join(f"; {n} {key}" for key, n in sorted(tally.items()) if " called " in key)
    print(
        f"{name}: precision {tally['right']} of {tally['found']} ({tally['right'] / max(1, tally['found']):.1%}), "
        f"recall {tally['recalled']} of {tally['asked']} ({tally['recalled'] / tally['asked']:.1%}){calls}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labelled", type=Path, metavar="FOLDER")
    parser.add_argument("--scenes", type=int, default=300)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    args, tally = parser.parse_args(), Counter()
    finder = SlotFinder(args.model)
    if args.labelled:
        report("Labelled", labelled(args.labelled, finder))
    for index in range(args.scenes):
        simulated(generate(300, index), index, finder, tally)
    if tally:
        report("Simulated", tally)


if __name__ == "__main__":
    main()
