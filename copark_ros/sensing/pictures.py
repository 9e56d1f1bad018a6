"""Decoding pictures."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from copark_ros.core.files import InputError
from copark_ros.core.geometry import Array

MOST_BYTES = 400_000_000


def decoded(data: Any, upright: bool = False) -> Array | None:
    """RGB. A calibration is of the sensor's own rows, so EXIF turns them only if they are wanted `upright`."""
    flags = cv2.IMREAD_COLOR | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:  # no bytes, or more pixels than the command line allows
        return None
    return None if pixels is None else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def read_picture(file: Path, upright: bool = False) -> Array:
    if file.stat().st_size > MOST_BYTES or (picture := decoded(file.read_bytes(), upright)) is None:
        raise InputError(f"{file}: not an image, or too large; give a PNG or JPEG file of up to 64 megapixels")
    return picture
