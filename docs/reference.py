"""Writes reference.md from the code: `uv run python docs/reference.py`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from copark_ros.core.messages import Request
from copark_ros.core.settings import Settings
from copark_ros.core.topics import SHUTDOWN
from copark_ros.core.vehicle import SALOON
from copark_ros.harness.run import Conditions
from copark_ros.ros.journal import type_name
from copark_ros.ros.rviz import FOR_TOOLS
from copark_ros.ros.wires import wires
from copark_ros.sim.scene import Scene
from copark_ros.stack.graph import GRAPH

BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
HEAD = """# Topics and parameters

`uv run python docs/reference.py` writes this page from the code.

## Topics

The car's have their default names, and one range sensor and one LiDAR stand for all.
The services are `std_srvs/Trigger`: {}.

| Topic | Type | From | To |
|---|---|---|---|"""
MIDDLE = """
## Parameters

[`params/vehicle.yaml`](../params/vehicle.yaml) explains them. `cameras.rear`, `left` and `right` are as `front`.

| Key | Takes | Default |
|---|---|---|"""


def topic_rows() -> Iterator[str]:
    scene = Scene(vehicle=SALOON, start=(0, 0, 0), goal=(1, 0, 0), obstacles=[])
    wired = wires(Conditions(ackermann=True, ultrasonics=True, lidars=True).settings(scene))
    for topic in dict.fromkeys(topic for entry in GRAPH for topic in (*entry.inputs, *entry.outputs)):
        sources, sinks = (", ".join(e.name for e in GRAPH if topic in getattr(e, way)) for way in ("outputs", "inputs"))
        for wire in wired.get(topic, [])[:1]:
            source = "any node" if topic == SHUTDOWN else sources or "outside"
            yield f"| `{wire.name}` | `{type_name(wire.conversion.message)}` | {source} | {sinks or 'outside'} |"
        for name, kind, _ in FOR_TOOLS.get(topic, ()):
            yield f"| `{name}` | `{type_name(kind)}` | {sources} | outside |"


def _takes(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(_takes(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if "prefixItems" in schema:
        parts = [*map(_takes, schema["prefixItems"])]
        return f"{len(parts)} of {parts[0]}" if len(set(parts)) == 1 else f"[{'; '.join(parts)}]"
    if "items" in schema:
        return f"a list of {_takes(schema['items'])}"
    limits = ", ".join(f"{sign} {schema[key]:g}" for key, sign in BOUNDS.items() if key in schema)
    return f"{schema.get('format', schema['type'])} {limits}".strip()


def parameter_rows(schema: dict[str, Any], models: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, field in schema["properties"].items():
        inner = field.get("items") or field.get("anyOf", [field])[0]
        if "$ref" not in inner:
            default = "required" if name in schema.get("required", ()) else field.get("default")
            shown = "" if default is None or field.get("format") == "path" else str(default).lower()
            yield f"| `{prefix}{name}` | {_takes(field)} | {shown} |"
        elif prefix != "cameras." or name == "front":
            yield from parameter_rows(
                models[inner["$ref"].split("/")[-1]], models, f"{prefix}{name}{'[]' * ('items' in field)}."
            )


def page() -> str:
    schema, services = Settings.model_json_schema(), ", ".join(f"`/copark/{each}`" for each in Request)
    return "\n".join([HEAD.format(services), *topic_rows(), MIDDLE, *parameter_rows(schema, schema["$defs"]), ""])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
