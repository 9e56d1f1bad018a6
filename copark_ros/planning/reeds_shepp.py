"""Every Reeds-Shepp curve between two poses (Reeds and Shepp, 1990).

A curve starts and ends on a turning circle, and its middle arcs must span the gap between the two centres. That fixes
the middle; the first arc then aims it, and the last corrects the heading. Those two may run either way, so eight
middles and their mirror images cover all 48 words.
"""

import math

import numpy as np

from copark_ros.core.geometry import Array, Pose, relative, wrap
from copark_ros.core.kernels import lean_kernel

MOST_WORDS, MOST_ARCS = 40, 5
QUARTER = math.pi / 2
NONE = (0.0, 0.0)

Arc = tuple[float, float]  # the bend, which is the curvature with left positive, and the signed length


@lean_kernel
def _add(words: Array, count: int, aim: float, heading: float, last_bend: float, middle: tuple[Arc, Arc, Arc]) -> int:
    """A word on unit circles that starts to the left, by `aim`."""
    word, turned = words[count], aim
    word[0, 0], word[0, 1] = 1.0, wrap(aim)
    for n in range(3):
        word[n + 1, 0], word[n + 1, 1] = middle[n]
        turned += middle[n][0] * middle[n][1]
    word[4, 0], word[4, 1] = last_bend, last_bend * wrap(heading - turned)
    return count + 1


@lean_kernel
def _leftwards(words: Array, n: int, goal: tuple[float, float, float, float, float], lopsided_only: bool) -> int:
    """Add the words that start to the left. The lopsided ones differ from themselves driven backwards."""
    (x, y, heading, cos, sin), back = goal, (-1.0, -QUARTER)
    # To the goal's left circle.
    gap, bearing = math.sqrt((x - sin) ** 2 + (y - 1 + cos) ** 2), math.atan2(y - 1 + cos, x - sin)
    if gap >= 2:
        tangent = math.sqrt(gap * gap - 4)
        n = _add(words, n, bearing + math.pi - math.atan(tangent / 2), heading, 1.0, (back, (0.0, 2 - tangent), NONE))
    if not lopsided_only:
        n = _add(words, n, bearing, heading, 1.0, ((0.0, gap), NONE, NONE))
        if gap <= 4:
            arc = -2 * math.asin(gap / 4)
            n = _add(words, n, bearing + arc / 2 + math.pi, heading, 1.0, ((-1.0, arc), NONE, NONE))
    # To its right circle.
    gap, bearing = math.sqrt((x + sin) ** 2 + (y - 1 - cos) ** 2), math.atan2(y - 1 - cos, x + sin)
    n = _add(words, n, bearing + QUARTER, heading, -1.0, (back, (0.0, 2 - gap), NONE))
    if lopsided_only:
        return n
    if gap <= 2:
        arc = math.acos((2 + gap) / 4)
        n = _add(words, n, bearing + QUARTER + arc, heading, -1.0, ((-1.0, arc), (1.0, -arc), NONE))
    if gap >= 2:
        tangent = math.sqrt(gap * gap - 4)
        aim = bearing + QUARTER - math.atan(tangent / 2)
        n = _add(words, n, aim, heading, -1.0, ((0.0, tangent), NONE, NONE))
        n = _add(words, n, aim + QUARTER, heading, -1.0, (back, (0.0, 4 - tangent), (1.0, -QUARTER)))
    if 4 <= gap * gap <= 20:
        cos = (20 - gap * gap) / 16
        arc, aim = -math.acos(cos), bearing + QUARTER + math.atan(math.sqrt(1 - cos * cos) / (2 - cos))
        n = _add(words, n, aim, heading, -1.0, ((-1.0, arc), (1.0, arc), NONE))
    return n


@lean_kernel
def fill_words(words: Array, start: Pose, goal: Pose, bend: float) -> int:
    """Write each curve as five arcs, some of no length, and return how many there are. `bend` is that of full lock."""
    x, y, heading = relative(start, goal)
    cos, sin = math.cos(heading), math.sin(heading)
    x, y, count = x * bend, y * bend, int(np.int64(0))  # a literal 0 would compile each helper twice
    for backwards in range(2):
        for mirror in range(4):
            way, hand = 1.0 - 2 * (mirror % 2), 1.0 - 2 * (mirror // 2)
            mirrored = way * x, hand * y, way * hand * heading, cos, way * hand * sin
            first, count = count, _leftwards(words, count, mirrored, backwards == 1)
            for n in range(first, count):
                for k in range(MOST_ARCS):
                    words[n, k, 0] *= hand * bend
                    words[n, k, 1] *= way / bend
                for k in range(2 * backwards):
                    for part in range(2):
                        words[n, k, part], words[n, 4 - k, part] = words[n, 4 - k, part], words[n, k, part]
        x, y = x * cos + y * sin, x * sin - y * cos
    return count


def curves(start: Pose, goal: Pose, radius_m: float) -> Array:
    """Indexed by curve, arc, and bend or signed length. The shortest comes first."""
    words = np.empty((MOST_WORDS, MOST_ARCS, 2))
    words = words[: fill_words(words, tuple(map(float, start)), tuple(map(float, goal)), 1 / radius_m)]
    return words[np.abs(words[..., 1]).sum(axis=1).argsort()]
