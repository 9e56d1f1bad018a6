"""Recordings to test with, made once."""

import tempfile
from functools import cache
from pathlib import Path

from copark_ros.harness.run import run_scene
from copark_ros.recording.recorder import lockstep_recording
from copark_ros.sim.scene import Obstacle
from copark_ros.stack.lockstep import LockStep
from support.kits import fitted
from support.trial import lot

FOLDER = tempfile.TemporaryDirectory()
WALLS = [Obstacle(kind="wall", points=[(-9, y), (4, y)]) for y in (-2.2, 2.8)]
SCENE = lot((-3.1, 0.3, 0), obstacles=WALLS)


def recorded(kit="copark", raw_frames=False, time_limit_s=90):
    """The bag of a short reverse between two walls, and the CAN frames that the car really got."""
    return _recorded(kit, raw_frames, time_limit_s)


@cache
def _recorded(kit, raw_frames, time_limit_s):
    scene, conditions, frames = SCENE.model_copy(update={"time_limit_s": time_limit_s}), fitted(kit), []
    bag = Path(FOLDER.name, f"{kit}-{raw_frames}-{time_limit_s}", "run")
    with lockstep_recording(conditions.settings(scene), bag, raw_frames) as witness:
        host = LockStep(conditions.settings(scene), witness)
        run_scene(scene, host, conditions, lambda _t, _car, mail: frames.extend(mail.get("can_out", ())))
    return bag, frames
