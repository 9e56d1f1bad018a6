"""Labelled camera views, rendered through the same fisheyes and resampling that the stack sees."""

import math
import random
from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from copark_ros.core.geometry import Array, Hull, Pose, along_arc, compose, inverse, rectangle, relative, transform
from copark_ros.core.vehicle import Camera, Rig, surround_rig
from copark_ros.policy.interface import FRAME_S, body
from copark_ros.sensing import view
from copark_ros.sensing.resample import Resampler
from copark_ros.sim.cameras import DEFAULT_SIZE, Cameras, lens_of
from copark_ros.sim.looks import Looks
from copark_ros.sim.measure import cast, clearance_at, into_frame
from copark_ros.sim.scene import POST_M, Mover, Obstacle, Scene, edges_of
from copark_ros.sim.weather import Weather, WeatheredLens
from copark_ros.sim.wild_looks import WildLooks
from copark_ros.training.driving_env import seed_kernels, wander
from copark_ros.training.spoiling import spoil

POSES_PER_SCENE = 6
THIN_M = 0.25
CAMOUFLAGED_SHARE = 0.4  # of the crowds
FAIR = Weather()


class Samples(NamedTuple):
    views: Array
    mounting: Array
    ranges: Array


Thing = tuple[str, tuple[float, float], float]  # kind, length and width, height
PoseSource = Callable[[list[Scene], int], list[list[Pose]]]


def wandering_poses(scenes: list[Scene], seed: int) -> list[list[Pose]]:
    """Random drives out of the goal and away from the start. They often end a hand's width from something."""
    seed_kernels(seed)
    rng, poses = random.Random(seed), []
    for scene in scenes:
        edges, car = scene.edges(), np.array(body(scene.vehicle))
        origins = [scene.goal if n % 3 else scene.start for n in range(POSES_PER_SCENE)]
        scratch = np.empty_like(edges)
        poses.append([wander(edges, at, car, rng.randint(1, 8), rng.uniform(0.03, 0.3), scratch) for at in origins])
    return poses


def _oddment(rng: random.Random) -> Thing:
    return rng.choice(
        [
            ("unknown", (rng.uniform(0.1, 1.2), rng.uniform(0.1, 0.8)), rng.uniform(0.2, 1.9)),
            ("cone", (0.3, 0.3), rng.uniform(0.4, 0.9)),
            ("pillar", (0.5, 0.6), 2.6),
            ("kerb", (rng.uniform(1, 6), rng.uniform(0.15, 1.5)), rng.uniform(0.1, 0.2)),
            ("wall", (rng.uniform(1, 5), 0.02), rng.uniform(0.8, 2.5)),
        ]
    )


def _post(rng: random.Random) -> Thing:
    """Many are lower than the cameras. Those have ground above them in the picture, as a painted line has."""
    side_m = rng.choice([POST_M, POST_M, 0.07, 0.1, 0.16])
    return "unknown", (side_m, side_m), 0.3 + 1.6 * rng.random() ** 2


def _cluttered(scene: Scene, poses: list[Pose], rng: random.Random) -> Scene:
    """Add things beside the car, since generated scenes seldom put a small or odd one within reach."""
    things = [_oddment(rng) for _ in range(rng.choice([0, 0, 2, 4, 8]))]
    things += [_post(rng) for _ in range(rng.choice([0, 0, 8, 16, 24]))]
    extra, hull = [], scene.vehicle.hull
    for kind, size_m, height_m in things:
        place, edges = _beside(size_m, rng.choice(poses), hull, rng)
        if all(clearance_at(edges, pose, hull, 1.0) > 0.04 for pose in poses):
            points = rectangle(place, (0, size_m[0] / 2, size_m[1] / 2)).tolist()
            extra.append(Obstacle.model_validate({"kind": kind, "points": points, "height_m": height_m}))
    return scene.model_copy(update={"obstacles": scene.obstacles + extra})


def _crowd(rng: random.Random) -> list[Mover]:
    """Movers cast no shadow, so they look unlike all that stands. Their places are drawn for each pose."""
    people = [(rng.uniform(0.25, 0.55), rng.uniform(0.3, 0.65)) for _ in range(rng.randint(3, 6))]
    others = [("door", (rng.uniform(0.8, 1.2), 0.08))] * (rng.random() < 0.4) + [("car", (4.6, 1.85))] * (
        rng.random() < 0.25
    )
    return [
        Mover(kind=kind, size_m=size, track=[(0, 0, 0, 0)])
        for kind, size in [*(("person", each) for each in people), *others]
    ]


def _beside(size_m: tuple[float, float], car: Pose, hull: Hull, rng: random.Random) -> tuple[Pose, Array]:
    """A place that is mostly near the car, and the thing's edges there."""
    while True:
        reach_m = max(size_m) + 4 * rng.random() ** 1.5
        x, y = (rng.uniform(-1, 1) * (half_m + reach_m) for half_m in hull[1:])
        pose = compose(car, (hull[0] + x, y, rng.uniform(0, math.tau)))
        edges = edges_of(rectangle(pose, (0, size_m[0] / 2, size_m[1] / 2)), closed=True)
        if max(abs(x) - hull[1], abs(y) - hull[2]) > 0 and clearance_at(edges, car, hull, 1.0) > 0.03:
            return pose, edges


def _remounted(camera: Camera, rng: random.Random) -> Camera:
    x, y, z = camera.position_m
    moved = {"position_m": (x, y, z + rng.uniform(-0.15, 0.2)), "pitch_rad": camera.pitch_rad + rng.uniform(-0.1, 0.1)}
    return camera.model_copy(update=moved)


def _refitted(camera: Camera, rng: random.Random) -> Camera:
    """Another lens, and not fitted square."""
    lens = lens_of(camera)
    focal, distortion = lens.fx * rng.uniform(0.8, 1.05), (rng.uniform(-0.04, 0.04), 0.0, 0.0, 0.0)
    changes = {
        "lens": lens.model_copy(update={"fx": focal, "fy": focal, "distortion": distortion}),
        "yaw_rad": camera.yaw_rad + rng.gauss(0, 0.03),
        "pitch_rad": camera.pitch_rad + rng.uniform(-0.15, 0.15),
        "roll_rad": rng.gauss(0, 0.03),
    }
    return _remounted(camera, rng).model_copy(update=changes)


def _foul(rng: random.Random) -> Weather:
    """One kind, of up to a third more than a hard case."""
    kind, strength = rng.choice(("gamma", "blur", "dirt", "dirt", "rain", "rain")), rng.uniform(0.1, 1.3)
    hard = {"gamma": 0.4**strength, "blur": 0.5 * strength, "dirt": 0.3 * strength, "rain": 0.2 * strength}
    return Weather(**{kind: hard[kind]})


def _approach(pose: Pose, frames: int, rng: random.Random) -> list[Pose]:
    """Where the car is at each frame, the last of which is at `pose`. Often it stands."""
    if frames == 1:
        return [pose]
    step_m, bend = FRAME_S * rng.uniform(-1.2, 1.2) * rng.choice([0, 0.3, 1, 1]), rng.uniform(-0.26, 0.26)
    return [along_arc(pose, bend, n * step_m) for n in reversed(range(frames))]


def _mark_posts(posts: Array, ranges: Array) -> None:
    """A post that stands between two columns shows in the picture all the same, so the nearer column ends on it."""
    ahead, left = posts[posts[:, 0] > 0].T
    columns = np.abs(np.arctan2(left, ahead)[:, None] - view.AZIMUTHS_RAD).argmin(axis=1)
    np.minimum.at(ranges, columns, np.hypot(ahead, left) - POST_M / 2)


class Studio:
    """One scene, with a look, a rig and weather that are drawn as `render` says."""

    def __init__(
        self,
        scene: Scene,
        rng: np.random.Generator,
        plain_rng: random.Random,
        most_patches: int,
        wild_share: float,
        foul_share: float,
        weather: Weather = FAIR,
    ) -> None:
        self._scene, self._rng, self._plain_rng = scene, rng, plain_rng
        wild, self.rig = plain_rng.random() < wild_share, surround_rig(scene.vehicle)
        if plain_rng.random() < (0.6 if wild else 0.25):
            self.rig = Rig(
                **{name: (_refitted if wild else _remounted)(camera, plain_rng) for name, camera in self.rig}
            )
        looks = WildLooks(scene, rng) if wild else Looks(scene, rng, most_patches)
        today = _foul(plain_rng) if foul_share and not wild and plain_rng.random() < foul_share else weather
        looks.gloss, self._lenses = today.gloss, [WeatheredLens(today, DEFAULT_SIZE, rng) for _ in self.rig.cameras]
        if scene.movers and plain_rng.random() < CAMOUFLAGED_SHARE:
            looks.camouflage = min(1.0, plain_rng.uniform(0.7, 1.2))
        self._cameras, self._edges = Cameras(scene.vehicle, self.rig, looks, rng), looks.edges
        corners = (each.outline[0] for each in scene.obstacles)
        self._posts = np.reshape([each.mean(0) for each in corners if np.ptp(each, axis=0).max() < THIN_M], (-1, 2))
        self._spoilt_share = 0.8 if wild else wild_share / 3
        self._resamplers = [Resampler(n, camera, lens_of(camera)) for n, camera in enumerate(self.rig.cameras)]

    def look(self, pose: Pose, frames: int = 1) -> tuple[list[Array], Array]:
        """The four views, and their true distances."""
        rng, plain_rng, views, ranges = self._rng, self._plain_rng, [], np.empty((4, view.COLUMNS), np.float32)
        movers = [_beside(each.size_m, pose, self._scene.vehicle.hull, plain_rng) for each in self._scene.movers]
        places, around = [place for place, _ in movers], np.concatenate([self._edges, *(each for _, each in movers)])
        local = into_frame(around, pose, np.empty(around.shape, np.float32))
        clips = zip(*(self._cameras.capture(each, places) for each in _approach(pose, frames, plain_rng)), strict=True)
        for n, (clip, (x, y, z)) in enumerate(zip(clips, view.camera_positions(self.rig), strict=True)):
            cast(local, x, y, view.COLUMN_COS[n], view.COLUMN_SIN[n], view.RANGE_M, ranges[n])
            _mark_posts(transform(inverse(compose(pose, (x, y, view.FACING_RAD[n]))), self._posts), ranges[n])
            seen = [self._resamplers[n](self._lenses[n](frame)) for frame in clip]
            if rng.random() < self._spoilt_share:
                alike = [*(deepcopy(rng) for _ in seen[1:]), rng]
                seen = [spoil(each, ranges[n], z, same) for each, same in zip(seen, alike, strict=True)]
            views.append(np.concatenate(seen[::-1], axis=2))
        return views, ranges


def render(
    scenes: list[Scene],
    poses: list[list[Pose]],
    seed: int,
    most_patches: int = 7,
    wild_share: float = 0.0,
    foul_share: float = 0.0,
    crowd_share: float = 0.0,
    weather: Weather = FAIR,
    frames: int = 1,
) -> Samples:
    """`wild_share` of the scenes look nothing like the simulator's usual ones, and are seen through other cameras.

    `foul_share` of the rest are dark, blurred, or seen through dirt or rain. `crowd_share` of all have people, doors
    and cars about. A view's `frames` follow one another along its colours, the newest first.
    """
    rng, plain_rng = np.random.default_rng(seed), random.Random(seed)
    views, mounting, ranges = list[Array](), list[tuple[float, bool]](), list[Array]()
    for plain, at in zip(scenes, poses, strict=True):
        scene = _cluttered(plain, at, plain_rng).seen_from(plain.start)
        if crowd_share and plain_rng.random() < crowd_share:
            scene = scene.model_copy(update={"movers": _crowd(plain_rng)})
        studio = Studio(scene, rng, plain_rng, most_patches, wild_share, foul_share, weather)
        for pose in at:
            seen, free = studio.look(relative(plain.start, pose), frames)
            views.extend(seen)
            ranges.extend(free)
            mounting += [(z, n < 2) for n, (_, _, z) in enumerate(view.camera_positions(studio.rig))]
    return Samples(np.array(views), np.array(mounting, np.float32), np.array(ranges))
