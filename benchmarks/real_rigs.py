"""Read real calibration files, stitch two real surround rigs with `copark birdseye`, and run the networks on them.

    python benchmarks/real_rigs.py RIGS OUT [MODEL]

RIGS holds camera_info/ and kalibr/, eu5/ (Zhao Liang's surround-view-system-introduction) and campus_cart/ (OpenCalib's
SurroundCameraCalib, with its calibration listed in SOURCE.md). OUT gets each rig's parameter file, its stitched
picture, and its four frames with the end of the free space: red where it is sure, yellow where not, and green where
no obstacle is in range.
"""

import re
import sys
from pathlib import Path

import cv2
import numpy as np
import yaml

from copark_ros.cli.main import main
from copark_ros.core import topics
from copark_ros.core.calibration_files import load_calibration
from copark_ros.core.files import read_yaml
from copark_ros.core.messages import SECOND, Cloud, Motion, Views
from copark_ros.core.parameter_file import load_settings, mounting
from copark_ros.core.settings import Settings
from copark_ros.doctor.vision import NO_STATE
from copark_ros.policy.network import Network
from copark_ros.sensing import fisheye
from copark_ros.sensing.pictures import read_picture
from copark_ros.sensing.resample import Resampler
from copark_ros.sensing.slot_tracker import SlotTracker

NAMES = {"front": "front", "rear": "back", "left": "left", "right": "right"}
# The corners clicked on the mat in each camera's strip, and that strip's place in the upstream picture, in centimetres.
EU5_STRIPS = {
    "front": ((420, 780), lambda u, v: (u, v)),
    "back": ((420, 780), lambda u, v: (1199 - u, 1599 - v)),
    "left": ((580, 1140), lambda u, v: (v, 1599 - u)),
    "right": ((460, 1020), lambda u, v: (1199 - v, u)),
}


def vehicle(length_m: float, width_m: float) -> dict[str, float]:
    """Neither rig gives an axle, so the origin is the car's middle."""
    ends = {"wheelbase_m": 1.0, "front_overhang_m": length_m / 2 - 1, "rear_overhang_m": length_m / 2}
    return {**ends, "width_m": width_m, "max_steer_rad": 0.6}


def eu5_camera(file: Path) -> dict:
    """The file has a homography in place of a pose. The pose is fitted to the four points that it was made from."""
    given = {key: np.array(each["data"]) for key, each in read_yaml(file).items()}
    undistorted = given["camera_matrix"].reshape(3, 3)
    undistorted[[0, 1], [0, 1]] *= given["scale_xy"]
    undistorted[:2, 2] += given["shift_xy"]
    columns, place = EU5_STRIPS[file.stem]
    strip = np.array([(u, v, 1.0) for u in columns for v in (300, 460)])
    rays = strip @ np.linalg.inv(given["project_matrix"].reshape(3, 3) @ undistorted).T
    ground = np.array([((800 - y) / 100, (600 - x) / 100, 0) for x, y in (place(u, v) for u, v, _ in strip)])
    _, turn, shift = cv2.solvePnP(ground, rays[:, :2] / rays[:, 2:], np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
    optical_from_base = np.block([[cv2.Rodrigues(turn)[0], shift], [0, 0, 0, 1]])
    return {"calibration": str(file.absolute()), **mounting(np.linalg.inv(optical_from_base))}


def cart_camera(notes: str, name: str) -> dict:
    lines = notes.split(f"**{name.title()}**")[1].strip().splitlines()[:3]
    pixels, distortion, pose = ([float(n) for n in re.split("[,;]", line.rpartition(":")[2])] for line in lines)
    ground_from_base = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    lens = {"width": 1280, "height": 1080, **dict(zip(("fx", "fy", "cx", "cy"), pixels, strict=True))}
    optical_from_base = np.reshape([*pose, 0, 0, 0, 1], (4, 4)) @ ground_from_base
    return {"lens": {**lens, "distortion": distortion}, **mounting(np.linalg.inv(optical_from_base))}


def draw_free_space(settings: Settings, images: list[Path], file: Path) -> None:
    cameras, frames = settings.cameras.cameras, list(map(read_picture, images))
    views = np.concatenate([Resampler(n, each, each.lens)(frames[n]) for n, each in enumerate(cameras)])
    columns, drawn = Network(settings)(views, **NO_STATE).columns, []
    for camera, frame, fan in zip(cameras, frames, np.split(columns, 4), strict=True):
        frame_size, small = (800, 800 * len(frame) // frame.shape[1]), frame[..., ::-1]
        small = cv2.resize(small, frame_size, interpolation=cv2.INTER_AREA)
        rays = (np.insert(fan[:, :2], 2, 0, 1) - camera.position_m) @ fisheye.base_from_camera(camera)
        for x, y, (_, _, error_m, hit) in zip(*fisheye.project(camera.lens, frame_size, rays), fan, strict=True):
            cv2.circle(small, (round(x), round(y)), 3, (0, 255 * int(error_m > 0.25), 255) if hit else (0, 255, 0), -1)
        drawn.append(small)
    cv2.imwrite(str(file), np.vstack([np.hstack(drawn[:2]), np.hstack(drawn[2:])]))
    tracker, found = SlotTracker(settings), {}
    for n in range(1, 31):  # the car stands still
        now_ns, rows = n * SECOND // 10, np.insert(columns[:, :3], 2, 0, 1)
        mail = {topics.VIEWS: [Views((now_ns,) * 4, views)], topics.COLUMNS: [Cloud(now_ns, rows)], topics.GRID: []}
        found = tracker.step(now_ns, {**mail, topics.MOTION: [Motion(now_ns)]}) or found
    print(f"{len(found[topics.SLOTS][0].rows)} tracked slots")


def stitch(name: str, settings: dict, images: list[Path], out: Path) -> None:
    print(name)
    params = out / f"{name}.yaml"
    params.write_text(yaml.safe_dump(settings | ({"policy": {"model": sys.argv[3]}} if sys.argv[3:] else {})))
    main(["birdseye", "--params", str(params), *map(str, images), "--out", str(out / f"{name}.png")])
    draw_free_space(load_settings(params), images, out / f"{name}-free.png")


if __name__ == "__main__":
    rigs, out = map(Path, sys.argv[1:3])
    out.mkdir(parents=True, exist_ok=True)
    for file in sorted([*rigs.glob("camera_info/*.yaml"), *rigs.glob("kalibr/*.yaml"), *rigs.glob("eu5/yaml/*.yaml")]):
        for camera in list(read_yaml(file)) if file.parent.name == "kalibr" else [None]:
            print(file.name, camera or "", load_calibration(file, camera).lens)
    cameras = {ours: eu5_camera(rigs / f"eu5/yaml/{theirs}.yaml") for ours, theirs in NAMES.items()}
    images = [rigs / f"eu5/images/{theirs}.png" for theirs in NAMES.values()]
    stitch("eu5", {"vehicle": vehicle(5.0, 2.0), "cameras": cameras}, images, out)
    notes = (rigs / "campus_cart/SOURCE.md").read_text()
    cameras = {ours: cart_camera(notes, theirs) for ours, theirs in NAMES.items()}
    images = [rigs / f"campus_cart/{theirs.title()}.jpg" for theirs in NAMES.values()]
    stitch("campus_cart", {"vehicle": vehicle(4.4, 2.0), "cameras": cameras}, images, out)
