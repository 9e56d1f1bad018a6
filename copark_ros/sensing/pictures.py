"""Decoding pictures."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from copark_ros.core.files import InputError
from copark_ros.core.geometry import Array


def decoded(data: Any, upright: bool = False) -> Array | None:
    """RGB. A calibration is of the sensor's own rows, so EXIF turns them only if they are wanted `upright`."""
    flags = cv2.IMREAD_COLOR | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if len(data) else None
    return None if pixels is None else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def read_picture(file: Path, upright: bool = False) -> Array:
    if (picture := decoded(file.read_bytes(), upright)) is None:
        raise InputError(f"{file}: not an image; give a PNG or JPEG file")
    return picture
