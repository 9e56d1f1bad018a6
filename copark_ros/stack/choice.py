"""Which slot a click means, and which one a search takes. Goals here are poses of the car's middle."""

import math

from copark_ros.core.geometry import Hull, Pose, compose, relative
from copark_ros.core.places import Place, Use

OCCUPIED = "the goal is occupied: something stands in it"
ASKEW = math.tan(math.radians(35))
TOUCHING_M = 0.1  # a gap's sides are known no better
SHORTEST_M = 0.2  # by which a car may overhang its lines
SPARE_WIDTH_M, SPARE_ALONGSIDE_M = 0.45, 1.1  # what a search asks for
BEHIND_M = 5.0  # a slot may be known to be free only once it is passed


def snapped(places: list[Place], click: Pose, hull: Hull) -> tuple[Pose, str]:
    """The goal, and why it is refused if it is. In an unmarked gap, a click that leaves room for the car stands."""
    under = (each for each in places if each.holds(click) and abs(math.tan(click[2] - each.yaw_rad)) < ASKEW)
    if (place := next(under, None)) is None:
        return click, ""
    middle, (_, half_length, half_width) = place.facing(click[2]), hull
    x, y, _ = relative(middle, click)
    spare_length_m, spare_width_m = place.half_length_m - half_length, place.half_width_m - half_width
    if not place.marked:
        off_m, spare_m = (x, spare_length_m) if place.parallel else (y, spare_width_m)
        if spare_m < 0 or (abs(off_m) < spare_m + TOUCHING_M and (abs(y) < spare_width_m or not place.parallel)):
            return click, ""
        return (middle if place.parallel else compose(middle, (x, 0.0, 0.0))), ""
    if place.use == Use.TAKEN:
        return middle, OCCUPIED
    if spare_width_m < 0 or spare_length_m < -SHORTEST_M / 2:
        return middle, (
            f"the slot is too small: {2 * place.half_length_m:.1f} by {2 * place.half_width_m:.1f} m, "
            f"for a car of {2 * half_length:.1f} by {2 * half_width:.1f} m"
        )
    return middle, ""


def first_fitting(places: list[Place], car: Pose, hull: Hull) -> Pose | None:
    def fits(place: Place) -> bool:
        spare_length_m, spare_width_m = 2 * (place.half_length_m - hull[1]), 2 * (place.half_width_m - hull[2])
        if place.parallel:
            return spare_length_m > SPARE_ALONGSIDE_M and spare_width_m > 0
        return spare_length_m > 0 and spare_width_m > SPARE_WIDTH_M

    near = (each for each in places if relative(car, each.pose)[0] > -BEHIND_M and not each.holds(car))
    free = [each for each in near if each.use == Use.FREE and fits(each)]
    return min(free, key=lambda each: math.dist(each.pose[:2], car[:2])).for_passing(car) if free else None
