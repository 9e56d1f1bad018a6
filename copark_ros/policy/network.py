"""Runs the one ONNX graph from camera views and state to a command."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from copark_ros.core.geometry import Array, Pose, transform
from copark_ros.core.models import open_model, session_of
from copark_ros.core.settings import PolicySettings, Settings
from copark_ros.policy import interface
from copark_ros.sensing import view
from copark_ros.sensing.fans import as_columns


class Answer(NamedTuple):
    command: Array  # steering as a share of full lock, and a signed speed
    memory: Array
    columns: Array  # x, y, expected error, and 1 where the column ends on an obstacle
    rays: Array

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.command).all() and np.isfinite(self.columns).all())


def check_models(policy: PolicySettings) -> None:
    open_model(policy.model, interface.FORMAT)
    if policy.name == "hybrid":
        open_model(policy.hybrid_model, interface.HYBRID_FORMAT)


class Network:
    def __init__(self, settings: Settings) -> None:
        self._session = open_model(settings.policy.model, interface.FORMAT)
        self._cameras = view.camera_positions(settings.cameras)
        self._body = np.array(interface.body(settings.vehicle), np.float32)

    def __call__(self, views: Array, shifts: Sequence[Pose] = ((0, 0, 0),) * 4, **state: ArrayLike) -> Answer:
        """`state` is the target, motion, cache and memory that `interface` describes.

        `shifts` say where the car was when each camera took its picture, seen from where it is now. The graph is told
        the cameras' places then, and its points are turned afterwards.
        """
        cameras = self._cameras.copy()
        cameras[:, :2] = [transform(shift, place) for shift, place in zip(shifts, cameras[:, :2], strict=True)]
        feed = {name: np.asarray(values, np.float32) for name, values in state.items()}
        feed |= {"views": views.reshape(4, view.ROWS, view.COLUMNS, 3), "cameras": cameras, "body": self._body}
        answer = Answer(*self._session.run(None, feed))
        for fan, (x, y, _), (_, _, turn) in zip(answer.columns.reshape(4, -1, 4), cameras, shifts, strict=True):
            if turn:
                fan[:, :2] = transform((x, y, turn), fan[:, :2] - (x, y))
        return answer


class RayNetwork:
    """The same graph from its rays onwards, for a car that measures its distances."""

    def __init__(self, settings: Settings) -> None:
        import onnx

        open_model(settings.policy.model, interface.FORMAT)
        driver = onnx.utils.Extractor(onnx.load(settings.policy.model)).extract_model(
            ["rays", "body", "target", "motion", "cache", "memory"], ["command", "next_memory"]
        )
        self._session, self._hull = session_of(driver.SerializeToString()), settings.vehicle.hull
        self._cameras = view.camera_positions(settings.cameras)
        self._body = np.array(interface.body(settings.vehicle), np.float32)
        as_columns(np.zeros((0, 4), np.float32), self._cameras, self._hull)  # compiles now, never during a manoeuvre

    def __call__(self, points: Array, **state: ArrayLike) -> Answer:
        """`points` are `Cloud` rows."""
        columns, rays = as_columns(points, self._cameras, self._hull)
        feed = {name: np.asarray(values, np.float32) for name, values in state.items()}
        command, memory = self._session.run(None, feed | {"rays": rays, "body": self._body})
        return Answer(command, memory, columns, rays)
