"""`copark plan`: a path for each scene, with its obstacles known."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from copark_ros.core.geometry import rectangle
from copark_ros.harness import report
from copark_ros.planning.planner import NoPathError, load_kernels, plan_among
from copark_ros.sim.scene import Scene


@dataclass(frozen=True)
class Planned:
    reason: str  # why there is no path
    plan_ms: float
    length_m: float = 0.0
    gear_changes: int = 0


def _drawing(scene: Scene, poses: np.ndarray) -> dict[str, object]:
    """SVG coordinates, from the start's place."""

    def placed(points: np.ndarray) -> str:
        return " ".join(f"{x:.2f},{-y:.2f}" for x, y in (points - scene.start[:2]).tolist())

    outlines = [each.outline for each in scene.obstacles]
    cars = [rectangle(pose, scene.vehicle.hull) for pose in (scene.start, scene.goal)]
    shown = np.concatenate([*cars, poses[:, :2]]) - scene.start[:2]
    (left, low), (right, high) = shown.min(0) - 4, shown.max(0) + 4
    return {
        "box": f"{left:.1f} {-high:.1f} {right - left:.1f} {high - low:.1f}",
        "obstacles": [(placed(corners), closed) for corners, closed in outlines],
        "cars": list(map(placed, cars)),
        "path": placed(poses[::2, :2]),
    }


def plan_scenes(scenes: dict[str, Scene], out: Path, clearances_m: Sequence[float]) -> dict[str, Planned]:
    report.prepare_folder(out, list(scenes))
    load_kernels()
    results, drawings = {}, {}
    for name, scene in scenes.items():
        edges, began = scene.edges(), time.perf_counter()
        try:
            path, reason = plan_among(scene.vehicle, scene.start, scene.goal, edges, clearances_m), ""
        except NoPathError as error:
            path, reason = None, str(error)
        plan_ms = 1000 * (time.perf_counter() - began)
        # A car that is already there gets two poses, as every other path has at least.
        poses = np.empty((0, 3)) if path is None else path.poses() if path.arcs else np.array([scene.start] * 2)
        result = {"outcome": "no_path" if path is None else "planned", "reason": reason, "assisted": False}
        content = json.dumps({**result, "poses": poses.tolist(), "plan_ms": plan_ms})
        (out / f"{name}.json").write_text(content, encoding="utf-8")
        results[name] = Planned(reason, plan_ms, *((path.length_m, path.gear_changes) if path else ()))
        drawings[name] = _drawing(scene, poses)
    page = report.pages().get_template("plans.html").render(plans=results, drawings=drawings, summary=summary(results))
    (out / "report.html").write_text(page, encoding="utf-8", errors="replace")
    return results


def summary(results: dict[str, Planned]) -> str:
    found = [each for each in results.values() if not each.reason]
    median_ms, longest_ms = np.percentile([each.plan_ms for each in results.values()], [50, 100])
    text = f"Planned {len(found)} of {len(results)}, in a median {median_ms:.1f} ms and at most {longest_ms:.0f} ms"
    if found:
        length_m, changes = np.mean([(each.length_m, each.gear_changes) for each in found], axis=0)
        text += f"; means: {length_m:.1f} m, {changes:.2f} gear changes"
    return text
