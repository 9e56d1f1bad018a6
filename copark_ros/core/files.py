"""Reading the files that users write, with one-line errors."""

import difflib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator

MAX_FILE_BYTES = 8_000_000


class InputError(Exception):
    """Something that the user can fix. The text is one line that says how."""


class Strict(BaseModel):
    """A section of a parameter file, where a misspelt key must not pass as a default."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        given = {} if given is None else given  # a section whose keys are all commented out
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                fix = f"did you mean {close[0]}?" if close else f"use one of {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {fix}")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _not_a_switch(cls, value: Any, info: ValidationInfo) -> Any:
        """YAML reads yes, no, on and off as booleans, which would pass as 1 and 0."""
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("should be a number or quoted text, not a yes or no")
        return value


class _UniqueKeyLoader(yaml.SafeLoader):
    """YAML lets the last of two equal keys win, which would hide an edit."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_PLAIN_MAPPING = _UniqueKeyLoader.yaml_constructors["tag:yaml.org,2002:map"]
_UniqueKeyLoader.add_constructor("tag:yaml.org,2002:opencv-matrix", _PLAIN_MAPPING)


def validate[Model: BaseModel](model: type[Model], given: Any, source: str) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
        if first["type"] == "missing":
            fix = "is missing; add it"
        elif first["type"] == "value_error":
            fix = str(first["ctx"]["error"])
        elif first["type"] == "model_type":
            fix = f"should be keys with values, not {first['input']!r:.40}"
        else:
            fix = f"{first['msg'].removeprefix('Input ')}, not {first['input']!r:.40}"
        raise InputError(": ".join(part for part in (source, field, fix) if part)) from None


def _read(path: Path, parse: Callable[[bytes], Any]) -> Any:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{path}: larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB; is it the right file?"
            )
        return parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}, column {error.colno}: {error.msg}; fix the JSON") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}: line {line}: {error.problem}; fix the YAML") from None
    except (UnicodeDecodeError, yaml.YAMLError):
        raise InputError(f"{path}: not readable as text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply; is it the right file?") from None


def load_json[Model: BaseModel](model: type[Model], path: Path) -> Model:
    return validate(model, _read(path, json.loads), str(path))


def read_yaml(path: Path) -> Any:
    """OpenCV opens its files with a directive that is not YAML; it becomes a comment."""
    return _read(path, lambda data: yaml.load(data.replace(b"%YAML:", b"#YAML:", 1), _UniqueKeyLoader))


def load_yaml[Model: BaseModel](model: type[Model], path: Path) -> Model:
    return validate(model, read_yaml(path), str(path))


def listed(path: Path, suffixes: tuple[str, ...], missing: str) -> dict[str, Path]:
    """A file, or each one in a folder that has one of the suffixes, by its name without that."""
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if f.suffix.lower() in suffixes and not f.name.startswith("."))
    if not files:
        raise InputError(f"{path}: holds no {missing}")
    named = {file.stem: file for file in files}
    for file in files:
        if named[file.stem] != file:
            raise InputError(f"{path}: {file.name} and {named[file.stem].name} would share a result; rename one")
    return named


def shipped(name: str) -> Path:
    """A path under params/, dbc/ or rviz/: beside the package in a checkout, under share/ once installed."""
    package = Path(__file__).resolve().parents[1]
    places = [package.parent / name, *(prefix / "share" / "copark_ros" / name for prefix in package.parents)]
    return next((place for place in places if place.exists()), places[0])
