"""The network on four cameras, or on three and what is remembered of the fourth's side."""

import numpy as np
from numpy.typing import ArrayLike

from copark_ros.core.geometry import Array, Pose
from copark_ros.core.messages import Views
from copark_ros.core.settings import Settings
from copark_ros.policy.network import Answer, Network, RayNetwork
from copark_ros.sensing import view

SURE_M = 0.15


class Eyes:
    def __init__(self, settings: Settings, on_views: Network, on_rays: RayNetwork) -> None:
        self._on_views, self._on_rays, self._cameras = on_views, on_rays, view.camera_positions(settings.cameras)
        self._centre_m = settings.vehicle.hull[0]

    def __call__(self, views: Views, shifts: list[Pose], remembered: Array, **state: ArrayLike) -> Answer:
        """`remembered` are `Cloud` rows. A lost camera's columns end where they begin, and on nothing."""
        answer, lost = self._on_views(views.pixels, views.stamp_ns, shifts, **state), views.lost
        if lost is None:
            return answer
        fans = answer.columns.reshape(4, view.COLUMNS, 4)
        fans[lost] = (*self._cameras[lost, :2], 0, 0)
        x, _, error, obstacle = np.moveaxis(fans, -1, 0)
        range_m = view.ranges_of(answer.columns, self._cameras).reshape(4, -1)
        if lost < 2:  # beyond that end, the mirrors' cameras are now the best there is
            obstacle[2:][((range_m < view.FAR_M) & (error < SURE_M) & ((x > self._centre_m) == (lost == 0)))[2:]] = 1
        seen = np.insert(fans[(obstacle > 0) & view.is_credible(range_m, error), :3], 2, 0, 1)
        return self._on_rays(np.concatenate([seen, remembered]), **state)._replace(columns=answer.columns)
