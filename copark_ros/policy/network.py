"""Runs the one ONNX graph from camera views and state to a command."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from onnxruntime import InferenceSession

from copark_ros.core.geometry import Array, Pose, transform
from copark_ros.core.messages import NEVER_NS, SECOND
from copark_ros.core.models import open_model, part_of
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
    if policy.name == "parking_e2e":
        open_model(policy.e2e_model, interface.E2E_FORMAT)


class _Past:
    """For the spatio-temporal encoder: the traces of earlier frames, as far apart as in training."""

    def __init__(self, session: InferenceSession) -> None:
        self._session, self._stamp_ns = session, NEVER_NS
        self._earlier = np.zeros(session.get_inputs()[-1].shape, np.float32)

    def run(self, feed: dict[str, Array], stamp_ns: int | None) -> list[Array]:
        before_ns, stamp_ns = (NEVER_NS, 0) if stamp_ns is None else (self._stamp_ns, stamp_ns)
        frames = (stamp_ns - before_ns) / SECOND / interface.FRAME_S
        if not 0 < frames < interface.FRAMES:  # as if the car had stood
            (trace,) = self._session.run(["trace"], feed | {"earlier": self._earlier})
            self._earlier, self._stamp_ns = np.tile(trace, (1, interface.FRAMES - 1, 1, 1)), stamp_ns
        *answer, trace = self._session.run(None, feed | {"earlier": self._earlier})
        if frames > 0.9:
            self._earlier = np.concatenate([trace, self._earlier[:, : -interface.TRACE_CHANNELS]], axis=1)
            self._stamp_ns = stamp_ns
        return answer


class Network:
    def __init__(self, settings: Settings) -> None:
        self._session = open_model(settings.policy.model, interface.FORMAT)
        self._cameras = view.camera_positions(settings.cameras)
        self._body = np.array(interface.body(settings.vehicle), np.float32)
        self._past = _Past(self._session) if len(self._session.get_outputs()) > len(Answer._fields) else None

    def __call__(
        self, views: Array, stamp_ns: int | None = None, shifts: Sequence[Pose] = ((0, 0, 0),) * 4, **state: ArrayLike
    ) -> Answer:
        """`state` is the target, motion, cache and memory that `interface` describes. Without a stamp, the views follow
        no earlier ones.

        `shifts` say where the car was when each camera took its picture, seen from where it is now. The graph is told
        the cameras' places then, and its points are turned afterwards.
        """
        cameras = self._cameras.copy()
        cameras[:, :2] = [transform(shift, place) for shift, place in zip(shifts, cameras[:, :2], strict=True)]
        feed = {name: np.asarray(values, np.float32) for name, values in state.items()}
        feed |= {"views": views.reshape(4, view.ROWS, view.COLUMNS, 3), "cameras": cameras, "body": self._body}
        answer = Answer(*(self._past.run(feed, stamp_ns) if self._past else self._session.run(None, feed)))
        for fan, (x, y, _), (_, _, turn) in zip(answer.columns.reshape(4, -1, 4), cameras, shifts, strict=True):
            if turn:
                fan[:, :2] = transform((x, y, turn), fan[:, :2] - (x, y))
        return answer


class RayNetwork:
    """The same graph from its rays onwards, for a car that measures its distances."""

    def __init__(self, settings: Settings) -> None:
        open_model(settings.policy.model, interface.FORMAT)
        inputs, self._hull = ["rays", "body", "target", "motion", "cache", "memory"], settings.vehicle.hull
        self._session = part_of(settings.policy.model, inputs, ["command", "next_memory"])
        self._cameras = view.camera_positions(settings.cameras)
        self._body = np.array(interface.body(settings.vehicle), np.float32)
        as_columns(np.zeros((0, 4), np.float32), self._cameras, self._hull)  # compiles now, never during a manoeuvre

    def __call__(self, points: Array, **state: ArrayLike) -> Answer:
        """`points` are `Cloud` rows."""
        columns, rays = as_columns(points, self._cameras, self._hull)
        feed = {name: np.asarray(values, np.float32) for name, values in state.items()}
        command, memory = self._session.run(None, feed | {"rays": rays, "body": self._body})
        return Answer(command, memory, columns, rays)
