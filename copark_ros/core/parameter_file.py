"""Loads a parameter file, with the files that it names. Their paths count from its own folder."""

from pathlib import Path
from typing import Any

import numpy as np
from transforms3d.affines import compose
from transforms3d.euler import euler2mat, mat2euler

from copark_ros.core.calibration_files import load_calibration
from copark_ros.core.files import InputError, read_yaml, shipped, validate
from copark_ros.core.geometry import Array
from copark_ros.core.settings import MODELS, ImuSettings, Settings

FILES = (("can", "profile"), ("can", "dbc"), *(("policy", key) for key in MODELS))
POSE_KEYS = {"position_m", "yaw_rad", "pitch_rad", "roll_rad"}
OPTICAL_FROM_CAMERA = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])


def kit_names() -> list[str]:
    return sorted(path.stem for path in shipped("params/kits").glob("*.yaml"))


def profile_path(name: str) -> Path:
    """A shipped profile's name, or else a path."""
    return shipped(f"params/kits/{name}.yaml") if name in kit_names() else Path(name)


def _existing(path: Path, field: str, given: Path) -> Path:
    file = (path.parent / given.expanduser()).absolute()
    if not file.is_file():
        fix = f"give a path, or one of {', '.join(kit_names())}" if field == "can.profile" else "correct the path"
        raise InputError(f"{path}: {field}: there is no file {file}; {fix}")
    return file


def mounting(base_from_optical: Array) -> dict[str, Any]:
    """A camera's pose keys, from the 4x4 pose of its optical frame."""
    roll, pitch, yaw = mat2euler(base_from_optical[:3, :3] @ OPTICAL_FROM_CAMERA)
    return {"position_m": base_from_optical[:3, 3].tolist(), "roll_rad": roll, "pitch_rad": pitch, "yaw_rad": yaw}


def _calibrated(path: Path, name: str, camera: Any, imu: Any) -> Any:
    """Replace a camera's `calibration` by what that file holds. A pose in the parameter file wins."""
    if not isinstance(camera, dict) or "calibration" not in camera:
        return camera
    if "lens" in camera:
        raise InputError(f"{path}: cameras.{name}: has both lens and calibration; keep one")
    rest = {key: value for key, value in camera.items() if key not in ("calibration", "calibration_camera")}
    file = _existing(path, f"cameras.{name}.calibration", Path(str(camera["calibration"])))
    lens, optical_from_imu, offset_s = load_calibration(file, camera.get("calibration_camera"))
    if optical_from_imu is not None and not POSE_KEYS & set(rest):
        mount = validate(ImuSettings, imu, f"{path}: imu")
        base_from_imu = compose(mount.position_m, euler2mat(*mount.rpy_rad), np.ones(3))
        rest |= mounting(base_from_imu @ np.linalg.inv(optical_from_imu))
    return {"lens": lens, "stamp_offset_s": offset_s, **rest}


def load_settings(path: Path) -> Settings:
    return settings_from(read_yaml(path), path, str(path))


def with_calibrations(given: Any, path: Path) -> Any:
    """`given` is the content of the file at `path`."""
    if not (isinstance(given, dict) and isinstance(given.get("cameras"), dict)):
        return given
    cameras = {name: _calibrated(path, name, each, given.get("imu")) for name, each in given["cameras"].items()}
    return {**given, "cameras": cameras}


def settings_from(given: Any, path: Path, source: str) -> Settings:
    """`source` is the file's name in errors."""
    settings = validate(Settings, with_calibrations(given, path), source)
    for section, key in FILES:
        part = getattr(settings, section)
        named = profile_path(str(part.profile)) if key == "profile" else getattr(part, key)
        file = _existing(path, f"{section}.{key}", named)
        settings = settings.model_copy(update={section: part.model_copy(update={key: file})})
    return settings
