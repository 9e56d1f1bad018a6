"""Camera drivers' messages to RGB pixels. OpenCV is imported late, so that the CAN writer's process never loads it."""

from typing import Any

import numpy as np

from copark_ros.core.files import InputError
from copark_ros.core.geometry import Array

# For each encoding: bytes a pixel in a row, and OpenCV's conversion. OpenCV names a Bayer pattern by its second row.
ENCODINGS = {
    "rgb8": (3, ""),
    "bgr8": (3, "BGR2RGB"),
    "8UC3": (3, "BGR2RGB"),
    "rgba8": (4, "RGBA2RGB"),
    "bgra8": (4, "BGRA2RGB"),
    "mono8": (1, "GRAY2RGB"),
    "8UC1": (1, "GRAY2RGB"),
    "yuv422": (2, "YUV2RGB_UYVY"),
    "uyvy": (2, "YUV2RGB_UYVY"),
    "yuv422_yuy2": (2, "YUV2RGB_YUY2"),
    "yuyv": (2, "YUV2RGB_YUY2"),
    "nv12": (1, "YUV2RGB_NV12"),
    "nv21": (1, "YUV2RGB_NV21"),
    "bayer_rggb8": (1, "BayerBG2RGB"),
    "bayer_bggr8": (1, "BayerRG2RGB"),
    "bayer_gbrg8": (1, "BayerGR2RGB"),
    "bayer_grbg8": (1, "BayerGB2RGB"),
}


def raw_pixels(message: Any) -> Array:
    """From a `sensor_msgs/Image`. Of 16-bit samples the upper byte is kept."""
    deep = message.encoding.endswith("16")
    encoding = message.encoding.removesuffix("16") + "8" * deep
    if encoding not in ENCODINGS:
        raise InputError(f"the encoding {message.encoding!r:.30} is not supported; set the camera driver to rgb8")
    (depth, conversion), width, step, size = ENCODINGS[encoding], message.width, message.step, 1 + deep
    planar = encoding.startswith("nv")
    rows, odd = (
        message.height * (2 + planar) // 2,
        "YUV" in conversion and (width % 2 or (planar and message.height % 2)),
    )
    if odd or not rows or not 0 < depth * size * width <= step or len(message.data) < rows * step:
        raise InputError("the image's size does not match its data; check the camera driver")
    first = int(deep and not message.is_bigendian)
    pixels = np.ndarray((rows, width, depth), np.uint8, message.data, first, (step, depth * size, size))
    if not conversion:
        return pixels
    import cv2

    return cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}"))


def decompressed_pixels(message: Any) -> Array:
    """From a `sensor_msgs/CompressedImage`."""
    from copark_ros.sensing.pictures import decoded

    if (pixels := decoded(message.data)) is None:
        raise InputError(f"cannot decode the format {message.format!r:.40}; set the camera driver to JPEG or PNG")
    return pixels
