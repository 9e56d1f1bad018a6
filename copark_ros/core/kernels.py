"""Numba kernels that may call those of other files."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

from copark_ros.core import geometry

for _plain in (geometry.wrap, geometry.compose, geometry.relative, geometry.along_arc, geometry.hull_ray):
    register_jitable(fastmath=True, error_model="numpy")(_plain)


@cache
def _fingerprint(folder: Path) -> bytes:
    files = (Path(geometry.__file__), *sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def kernel(function: Callable[..., Any]) -> Any:
    """Numba's disk cache watches only a kernel's own file. This one's watches its whole folder, and the geometry."""
    compiled: Any = njit(cache=True, fastmath=True, error_model="numpy")(function)
    compiled._cache._cache_file._source_stamp = _fingerprint(Path(inspect.getfile(function)).parent)
    return compiled
