"""A scene to park in, and clearance by Shapely, which shares no code with the stack."""

import shapely

from copark_ros.core.geometry import rectangle
from copark_ros.core.vehicle import SALOON
from copark_ros.sim.scene import Obstacle
from support.trial import lot


def clearance(scene, poses):
    things = [
        (shapely.Polygon if closed else shapely.LineString)(corners)
        for corners, closed in (o.outline for o in scene.obstacles)
    ]
    footprints = shapely.polygons([rectangle(pose, scene.vehicle.hull) for pose in poses])
    return shapely.distance(footprints, shapely.GeometryCollection(things)).min()


def kerbside(spare_m, start=(6, 2.6, 0)):
    cars = [rectangle((way * (4.7 + spare_m / 2), 0, 0), SALOON.hull) for way in (-1, 1)]
    kerb = Obstacle(kind="kerb", points=[(-12, -1.25), (14, -1.25)], closed=False)
    return lot((0, 0, 0), start=start, obstacles=[kerb, *(Obstacle(points=each.tolist()) for each in cars)])
