"""Numba kernels that may call those of other files."""

import hashlib
import inspect
import math
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable

from copark_ros.core import geometry

for _plain in (geometry.compose, geometry.relative, geometry.along_arc, geometry.hull_ray):
    register_jitable(fastmath=True, error_model="numpy")(_plain)


@overload(geometry.wrap, jit_options={"fastmath": True, "error_model": "numpy"})
def _wrap(angle_rad):  # type: ignore[no-untyped-def]
    """Compiled, a remainder takes ten times as long as this."""
    return lambda angle_rad: angle_rad - math.tau * np.floor(angle_rad / math.tau + 0.5)


@cache
def _fingerprint(folder: Path, pattern: str) -> bytes:
    files = (Path(__file__), Path(geometry.__file__), *sorted(folder.glob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def kernel(function: Callable[..., Any], watched: str = "*.py", **options: Any) -> Any:
    """Numba's disk cache watches only a kernel's own file. This one's watches its whole folder, and the geometry."""
    compiled: Any = njit(cache=True, fastmath=True, error_model="numpy", **options)(function)
    compiled._cache._cache_file._source_stamp = _fingerprint(Path(inspect.getfile(function)).parent, watched)
    return compiled


# It counts no references to arrays, which is much of a small function's work. So it cannot make or return one.
lean_kernel = partial(kernel, _nrt=False)
# The same for a part of a wide kernel, which is cached with it.
lean_part = njit(fastmath=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
# It may call anything in the package, and so is compiled anew after any edit.
wide_kernel = partial(kernel, watched="../**/*.py")
