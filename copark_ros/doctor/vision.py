"""Checks the network's distances against a range sensor's, on the user's own car."""

from collections import Counter

import numpy as np

from copark_ros.core.geometry import Array, Pose, compose, transform
from copark_ros.core.messages import MILLISECOND, Echoes, Motion, Views, is_stale
from copark_ros.core.settings import Settings
from copark_ros.core.vehicle import CAMERAS
from copark_ros.doctor.finding import Finding
from copark_ros.policy import cache_values, interface
from copark_ros.policy.network import Network
from copark_ros.sensing import view
from copark_ros.sensing.ranges import AGREE_M, AGREE_SHARE, WIDE_RAD, polar
from copark_ros.stack.preflight import vision_fingerprint

NEAR_M = 2.0
ECHO_AGE_NS = 100 * MILLISECOND
STRIDE_M = 0.05  # a standing car shows the same thing again and again, which proves nothing new
LEAST_COMPARISONS, MOST_MISSED = 30, 0.05
SCAN_SECTOR_RAD = 0.3
NO_STATE = {
    "target": np.zeros(interface.TARGET_SIZE),
    "motion": np.zeros(interface.MOTION_SIZE),
    "cache": np.zeros(cache_values.VALUES),
    "memory": np.zeros(interface.MEMORY_SIZE),
}


def beams(echoes: Echoes) -> list[tuple[float, float, float]]:
    """The bearing, half width and distance of each. A scan counts once for each sector, by its nearest point."""
    if echoes.beam_rad > WIDE_RAD:
        return [(0.0, echoes.beam_rad / 2 + 0.1, float(echoes.distances_m[0]))]
    bearings = echoes.first_rad + echoes.step_rad * np.arange(len(echoes.distances_m))
    order = np.argsort(echoes.distances_m)
    nearest = order[np.unique(bearings[order] // SCAN_SECTOR_RAD, return_index=True)[1]]
    return [(bearings[n], SCAN_SECTOR_RAD / 2, echoes.distances_m[n]) for n in nearest]


class VisionCheck:
    """Only what vision overlooks in plain sight counts against it: it may see kerbs that a beam misses."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._network = settings, Network(settings)
        self._compared: Counter[str] = Counter()
        self._missed: Counter[str] = Counter()
        self._last_at = (np.inf, np.inf)

    def take(self, views: Views, motion: Motion, readings: list[Echoes]) -> None:
        if np.hypot(motion.x_m - self._last_at[0], motion.y_m - self._last_at[1]) < STRIDE_M:
            return
        self._last_at = motion.x_m, motion.y_m
        columns = self._network(
            views.pixels, views.stamp_ns, list(map(motion.shift, views.stamps_ns)), **NO_STATE
        ).columns
        for echoes in (each for each in readings if not is_stale(each, views.stamp_ns, ECHO_AGE_NS)):
            mount = self._settings.range_sensors[echoes.sensor]
            sensor = compose(motion.shift(echoes.stamp_ns), (*mount.position_m, mount.yaw_rad))
            for bearing, half_rad, distance_m in beams(echoes):
                if 0 < distance_m < np.inf:
                    self._compare(columns, compose(sensor, (0, 0, bearing)), half_rad, distance_m)

    def _compare(self, columns: Array, beam: Pose, half_rad: float, distance_m: float) -> None:
        centre, half_length, half_width = self._settings.vehicle.hull
        fan = np.linspace(-half_rad, half_rad, 21)
        arc = transform(beam, distance_m * np.column_stack([np.cos(fan), np.sin(fan)]))
        x, y = arc[len(arc) // 2] - (centre, 0)
        past_end, past_side = abs(x) - half_length, abs(y) - half_width
        if not 0 < max(past_end, past_side) < NEAR_M:
            return
        index = int(x < 0) if past_end > past_side else 2 + int(y < 0)
        distances, bearings = polar(beam, columns[columns[:, 3] > 0, :2])
        found = np.any((np.abs(bearings) < half_rad) & (distances < distance_m * (1 + AGREE_SHARE) + AGREE_M))
        eye = (*self._settings.cameras.cameras[index].position_m[:2], view.FACING_RAD[index])
        free_m, _ = polar(eye, columns.reshape(len(CAMERAS), -1, 4)[index, ::-1, :2])
        to_arc_m, azimuths = polar(eye, arc)
        hidden = np.any(np.interp(azimuths, view.AZIMUTHS_RAD[::-1], free_m) < to_arc_m)
        if found or not hidden:
            self._compared[CAMERAS[index]] += 1
            self._missed[CAMERAS[index]] += not found

    def findings(self) -> list[Finding]:
        found = [self._judge(camera) for camera in CAMERAS]
        if all(each.verdict == "ok" for each in found):
            line = f"vision_checked: {vision_fingerprint(self._settings)}"
            found.append(Finding("ok", "vision", f"to arm without range sensors, add under policy: {line}"))
        return found

    def _judge(self, camera: str) -> Finding:
        subject, compared, missed = f"{camera} vision", self._compared[camera], self._missed[camera]
        if compared < LEAST_COMPARISONS:
            fix = f"drive slowly within {NEAR_M:.0f} m of things on that side, where a range sensor sees them"
            return Finding("FAIL", subject, f"only {compared} of the {LEAST_COMPARISONS} comparisons needed; {fix}")
        text = f"missed {missed} of {compared} things that a range sensor found"
        if missed > MOST_MISSED * compared:
            return Finding("FAIL", subject, f"{text}; check `copark birdseye`, and keep the range sensors fitted")
        return Finding("ok", subject, text)
