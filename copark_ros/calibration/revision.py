"""Changes some values of a parameter file, and keeps the rest as its author wrote it."""

import shutil
from functools import reduce
from io import StringIO
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap

from copark_ros.core.files import InputError, validate
from copark_ros.core.parameter_file import FILES, POSE_KEYS, kit_names, with_calibrations
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import CAMERAS
from copark_ros.stack.preflight import rig_fault

CAN_ONLY = ("chassis.wheel_scale", "chassis.steering_wheel_centre_deg")


def keep(path: Path, content: bytes) -> Path | None:
    """Write a file. Returns the backup of what it held, if that was anything else."""
    path, backup = path.resolve(), None
    if path.exists():
        if path.read_bytes() == content:
            return None
        backup = next(each for n in count(1) if not (each := path.with_name(f"{path.name}.{n}.bak")).exists())
        shutil.copy2(path, backup)
    path.write_bytes(content)
    return backup


def _rounded(value: Any) -> Any:
    if isinstance(value, str):
        return value
    return [_rounded(each) for each in value] if isinstance(value, list | tuple) else float(f"{value:.5g}")


class Revision:
    """Of `file`, to be saved in `folder`."""

    def __init__(self, file: Path, folder: Path) -> None:
        self._file, self._yaml, self.sections = file, YAML(), set[str]()
        self._yaml.width, self._yaml.default_flow_style, self._yaml.preserve_quotes = 1000, None, True
        self.content = self._yaml.load(file)
        self.settings = self._read()
        named = [*FILES, *(("cameras", name, "calibration") for name in CAMERAS)]
        for *sections, key in named if folder.resolve() != file.parent.resolve() else ():
            section = reduce(lambda outer, name: outer.get(name) or {}, sections, self.content)
            if key in section and not (key == "profile" and section[key] in kit_names()):
                section[key] = str((file.parent / Path(section[key]).expanduser()).absolute())

    @property
    def text(self) -> str:
        self._yaml.dump(self.content, stream := StringIO())
        return stream.getvalue()

    def _read(self) -> Settings:
        plain = YAML(typ="safe", pure=True).load(self.text)
        return validate(Settings, with_calibrations(plain, self._file), "")

    def check_car(self, recorded: Settings) -> None:
        if self.settings.vehicle.wheelbase_m != recorded.vehicle.wheelbase_m:
            raise InputError(f"{self._file}: has another wheelbase than the recorded car; give that car's file")

    def value(self, key: str) -> Any:
        return reduce(getattr, key.split("."), self.settings)

    def _set(self, key: str, value: Any) -> None:
        *sections, last = key.split(".")
        section = self.content
        for name in sections:
            # A copy, where an alias shares the section with another.
            if not section.get(name) or section[name].anchor.value:
                section[name] = CommentedMap(section.get(name) or {})
            section = section[name]
        if sections[0] == "cameras" and not POSE_KEYS & set(section):  # its calibration file has placed it until now
            section.update({each: _rounded(self.value(".".join((*sections, each)))) for each in sorted(POSE_KEYS)})
        section[last] = _rounded(value)

    def change(self, changes: dict[str, Any]) -> str:
        """All or none. Returns why none."""
        wanted = ", ".join(f"{key}: {_rounded(value)}" for key, value in changes.items())
        if self.settings.output != "can" and not set(CAN_ONLY).isdisjoint(changes):
            return f"Not written, since the car's own driver must correct this ({wanted})."
        before = self.text
        for key, value in changes.items():
            self._set(key, value)
        try:
            settings = self._read()
            fault = rig_fault(settings)
        except InputError as error:
            fault = str(error)
        if fault:
            self.content = self._yaml.load(before)
            return f"Not written ({wanted}): {fault}. Have the car looked at."
        self.settings = settings
        self.sections |= {key.partition(".")[0] for key in changes}
        return ""
