"""Judges a run by the simulator's truth."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from copark_ros.core.geometry import compose, rectangle, relative
from copark_ros.harness.run import Run
from copark_ros.sim.scene import Scene

POSITION_LIMIT_M, HEADING_LIMIT_DEG = 0.2, 3.0
TWITCH_M = 0.02


@dataclass(frozen=True)
class Score:
    verdict: str  # parked, contact, stopped, timeout, or a false claim: missed or over_line
    reason: str
    position_m: float
    heading_deg: float
    gear_changes: int
    duration_s: float
    clearance_m: float
    assisted: bool = False
    discomfort_mps2: float = 0.0


def _gear_changes(run: Run) -> int:
    legs = [0.0]
    for before, after in zip(run.poses, run.poses[1:], strict=False):
        travel = relative(before, after)[0]
        if travel * legs[-1] < 0:
            legs.append(0.0)
        legs[-1] += travel
    return int(np.count_nonzero(np.diff([leg > 0 for leg in legs if abs(leg) > TWITCH_M])))


def discomfort_mps2(run: Run, centre_m: float) -> float:
    """The root mean square of the level acceleration at the car's middle, weighted by ISO 2631-1's curve Wd."""
    if len(run.t_s) < 4:
        return 0.0
    step_s, (x, y, yaw) = run.t_s[1] - run.t_s[0], np.transpose(run.poses)
    heading = np.exp(1j * yaw)
    felt = np.diff(x + 1j * y + centre_m * heading, 2) / step_s**2 / heading[1:-1]
    s = 1j * np.fft.fftfreq(len(felt), step_s)  # in hertz
    weight = s**2 / (s**2 + math.sqrt(2) * 0.4 * s + 0.4**2) * (1 + s / 2) / (1 + s / (0.63 * 2) + (s / 2) ** 2)
    return float(np.linalg.norm(weight * np.fft.fft(felt)) / len(felt))


def score(scene: Scene, run: Run) -> Score:
    hull, final = scene.vehicle.hull, run.poses[-1]
    x, y, heading = compose(relative(scene.goal, final), (hull[0], 0.0, 0.0))
    position_m, heading_deg = math.hypot(x - hull[0], y), abs(math.degrees(heading))
    reached, wanted = (shapely.Polygon(rectangle(pose, hull)) for pose in (final, scene.goal))
    slots = [shapely.Polygon(corners) for corners in scene.slots]
    if run.clearance_m <= 0:
        verdict = "contact"
    elif run.outcome != "parked":
        verdict = run.outcome
    elif position_m > POSITION_LIMIT_M or heading_deg > HEADING_LIMIT_DEG:
        verdict = "missed"
    elif any(slot.contains(wanted) and not slot.contains(reached) for slot in slots):
        verdict = "over_line"
    else:
        verdict = "parked" if run.t_s[-1] <= scene.time_limit_s else "timeout"
    measures = position_m, heading_deg, _gear_changes(run), run.t_s[-1], run.clearance_m
    return Score(verdict, run.reason, *measures, run.assisted, discomfort_mps2(run, hull[0]))


def summarise(scores: list[Score]) -> dict[str, str]:
    """Counts over all runs, and means over those that parked."""
    parked = [each for each in scores if each.verdict == "parked"]
    row = {
        "runs": str(len(scores)),
        "parked": f"{len(parked) / len(scores):.1%}",
        "unassisted": f"{sum(not each.assisted for each in parked) / len(scores):.1%}",
        "contacts": str(sum(each.verdict == "contact" for each in scores)),
        "false claims": str(sum(each.verdict in ("missed", "over_line") for each in scores)),
    }
    for title, field, form in (
        ("position", "position_m", "{:.3f} m"),
        ("heading", "heading_deg", "{:.2f} deg"),
        ("gear changes", "gear_changes", "{:.2f}"),
        ("time", "duration_s", "{:.1f} s"),
        ("discomfort", "discomfort_mps2", "{:.2f} m/s2"),
    ):
        row[title] = form.format(np.mean([getattr(each, field) for each in parked])) if parked else "-"
    return row
