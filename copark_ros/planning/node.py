"""The planner component. It answers the policy's errands, a slice at a time, so that it is never silent for long."""

import numpy as np

from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, NEVER_NS, Errand, Health, Mail, Outline, Route, is_stale, newest
from copark_ros.core.settings import Settings
from copark_ros.planning.planner import Attempt, NoPathError, Search, load_kernels
from copark_ros.planning.sensed import CLEARANCES_M, LOCK_SHARE, usable_edges
from copark_ros.vehicle.reverse_maps import steerable

SLICE_STEPS = 10_000
QUICK_STEPS, LAST_STEPS = 12_000, 25_000
POLISH_STEPS, CONTENT_WITH = 4000, 2  # a gear change takes the car far longer than these steps do
HEALTH_NS = 90 * MILLISECOND


class Planner:
    def __init__(self, settings: Settings) -> None:
        settings = steerable(settings)
        self._vehicle, self._outline = settings.vehicle, Outline(NEVER_NS, np.empty((0, 6)))
        self._health, self._errand_ns = Health(NEVER_NS), NEVER_NS
        self._search: Search | None = None
        clearances_m = CLEARANCES_M[settings.policy.sensors]
        self._attempts = [Attempt(each, 1.0, QUICK_STEPS, POLISH_STEPS, CONTENT_WITH) for each in clearances_m]
        self._attempts.append(Attempt(clearances_m[-1], 0.7, LAST_STEPS))
        if settings.policy.name in ("auto", "planner"):
            load_kernels()

    def step(self, now_ns: int, inputs: Mail) -> Mail:
        self._outline, routes = newest(inputs, topics.OUTLINE, self._outline), []
        try:
            if errand := newest(inputs, topics.ERRAND, None):
                self._begin(errand)
            if self._search and (path := self._search.advance(SLICE_STEPS)):
                routes.append(Route(self._errand_ns, path.start, path.arcs))
        except NoPathError as error:
            routes.append(Route(self._errand_ns, reason=str(error)))
        self._search = None if routes else self._search
        if not is_stale(self._health, now_ns, HEALTH_NS):
            return {topics.ROUTE: routes}
        self._health = Health(now_ns)
        return {topics.ROUTE: routes, topics.PLANNER_HEALTH: [self._health]}

    def _begin(self, errand: Errand) -> None:
        self._errand_ns, bumps = errand.stamp_ns, np.reshape(errand.bumps, (-1, 2))
        edges = usable_edges(self._outline.edges, bumps, self._vehicle.hull, errand.start, errand.goal)
        attempts = self._attempts[:2] if errand.optional else self._attempts
        self._search = Search(self._vehicle, errand.start, errand.goal, edges, attempts, errand.before, LOCK_SHARE)
