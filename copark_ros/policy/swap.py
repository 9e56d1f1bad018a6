"""Other weights for a running policy."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from copark_ros.core.files import InputError
from copark_ros.core.messages import Weights
from copark_ros.core.settings import Settings
from copark_ros.policy import cache_values, interface
from copark_ros.policy.network import Network, RayNetwork
from copark_ros.sensing import view

MOST_BYTES = 200_000_000


def with_model(settings: Settings, path: Path) -> Settings:
    return settings.model_copy(update={"policy": settings.policy.model_copy(update={"model": path})})


def digest(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: is no file of up to {MOST_BYTES // 1_000_000} MB; give the model's whole path")
    return hashlib.sha256(path.read_bytes()).hexdigest()


@lru_cache(maxsize=4)
def networks(settings: Settings, weights: Weights) -> tuple[Network, RayNetwork]:
    """Loaded and tried. A live host calls this beforehand, so that the policy's own call takes no time."""
    path = Path(weights.path)
    on_views = Network(with_model(settings, path))
    sizes = {"target": interface.TARGET_SIZE, "motion": interface.MOTION_SIZE, "memory": interface.MEMORY_SIZE}
    state = {name: np.zeros(size) for name, size in {**sizes, "cache": cache_values.VALUES}.items()}
    grey, nothing = np.full((4, view.ROWS, view.COLUMNS, 3), 128, np.uint8), np.empty((0, 4), np.float32)
    try:
        on_rays = RayNetwork(with_model(settings, path))
        sound = on_views(grey, **state).is_finite and on_rays(nothing, **state).is_finite  # type: ignore[arg-type]
    except Exception:  # ONNX Runtime's errors share no base class
        sound = False
    if not sound:
        raise InputError(f"{path}: gives no usable answer; make a model with `copark train`")
    if digest(path) != weights.sha256:
        raise InputError(f"{path}: has changed since it was asked for; put the file of that time back")
    return on_views, on_rays
