"""`copark slots`: the slot finder on image files."""

import json
from pathlib import Path

import cv2
import numpy as np

from copark_ros.core.files import InputError, listed
from copark_ros.core.geometry import Array
from copark_ros.harness.report import prepare_folder
from copark_ros.sensing.pictures import read_picture
from copark_ros.sensing.slots import Slot, SlotFinder

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
LEAST_M, MOST_M = 2.0, 20.0
GREEN, RED, DRAWN_M = (40, 220, 60), (255, 60, 50), 1.5


def _pixels(place: complex, metres_per_pixel: float) -> list[float]:
    """The first pixel's centre is at 0, 0."""
    return [round(float(part) / metres_per_pixel - 0.5, 1) for part in (place.real, place.imag)]


def _drawn(picture: Array, slots: list[Slot], metres_per_pixel: float) -> bytes:
    for slot in slots:
        places = slot.left + DRAWN_M * slot.inward, slot.left, slot.right, slot.right + DRAWN_M * slot.inward
        line = np.array([_pixels(place, metres_per_pixel) for place in places]).round().astype(np.int32)
        cv2.polylines(picture, [line], False, GREEN if slot.free else RED, 2, cv2.LINE_AA)
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def _checked(file: Path, metres_per_pixel: float) -> Array:
    picture = read_picture(file, upright=True)
    height_m, width_m = sizes_m = np.multiply(picture.shape[:2], metres_per_pixel)
    if not LEAST_M <= sizes_m.min() <= sizes_m.max() <= MOST_M:
        limits = f"each side must be {LEAST_M:g} to {MOST_M:g} m, so check --metres-per-pixel"
        raise InputError(f"{file}: would cover {width_m:.3g} by {height_m:.3g} m; {limits}")
    return picture


def find_in_files(images: Path, metres_per_pixel: float, out: Path, finder: SlotFinder) -> dict[str, list[Slot]]:
    """Nothing is written unless every image can be read."""
    files, found = listed(images, SUFFIXES, "images; give PNG or JPEG files"), {}
    for file in files.values():
        _checked(file, metres_per_pixel)
    prepare_folder(out, list(files))
    (out / "drawn").mkdir(exist_ok=True)
    for name, file in files.items():
        picture = _checked(file, metres_per_pixel)
        found[name] = slots = sorted(finder(picture, metres_per_pixel), key=lambda s: (s.left.imag, s.left.real))
        rows = [{"entrance_px": [_pixels(at, metres_per_pixel) for at in s[:2]], "free": s.free} for s in slots]
        (out / f"{name}.json").write_text(json.dumps({"outcome": "searched", "slots": rows}), encoding="utf-8")
        (out / "drawn" / f"{name}.slots.jpg").write_bytes(_drawn(picture, slots, metres_per_pixel))
    return found
