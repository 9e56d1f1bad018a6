"""Shapely's view of cars and obstacles, which shares no code with the planner."""

import shapely

from copark_ros.core.geometry import rectangle


def clearance(scene, poses):
    things = [
        (shapely.Polygon if closed else shapely.LineString)(corners)
        for corners, closed in (o.outline for o in scene.obstacles)
    ]
    footprints = shapely.polygons([rectangle(pose, scene.vehicle.hull) for pose in poses])
    return shapely.distance(footprints, shapely.GeometryCollection(things)).min()
