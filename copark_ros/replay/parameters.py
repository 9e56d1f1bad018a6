"""The settings that a bag is replayed with, and how they differ from the recorded ones."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from copark_ros.core.files import InputError, read_yaml
from copark_ros.core.parameter_file import FILES, kit_names, settings_from
from copark_ros.core.settings import Settings
from copark_ros.policy.network import check_models
from copark_ros.stack.preflight import refuse_unfit

PORT_KEYS = ("interface", "channel", "send_channel")


def _set(given: Any, change: str) -> None:
    key, equals, text = change.partition("=")
    *sections, last = key.split(".")
    if sections == ["can"] and last in PORT_KEYS:
        raise InputError(f"--set {change}: replay opens no CAN port; drop it")
    is_path = (*sections, last) in FILES or last == "calibration"
    if is_path and text not in kit_names():
        text = json.dumps(str(Path(text).expanduser().absolute()))
    try:
        for section in sections:
            given[section] = given.get(section) or {}
            given = given[section]
        given[last] = yaml.safe_load(text if equals else "[")
    except (TypeError, AttributeError, yaml.YAMLError):
        raise InputError(f"--set {change}: write KEY=VALUE, such as 'adapter.gains=[1, 1, 1.1]'") from None


def replay_settings(file: Path, source: str, changes: list[str], model: Path | None, port: dict[str, Any]) -> Settings:
    """`port` replaces the file's CAN port, which is never opened, but decides whether the car may arm."""
    given = read_yaml(file)
    for change in (*changes, *([f"policy.model={model}"] if model else ())):
        _set(given, change)
    settings = settings_from(given, file, source + " with --set" * bool(changes))
    refuse_unfit(settings, source)
    check_models(settings.policy)
    return settings.model_copy(update={"can": settings.can.model_copy(update=port)})


def differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    """Between two parameter files' contents."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in dict.fromkeys((*old, *new)):
            yield from differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        yield f"{key}: {old} is now {new}"
