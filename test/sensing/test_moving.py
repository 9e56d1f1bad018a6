import numpy as np
import pytest

from copark_ros.control.giving_way import must_give_way
from copark_ros.core.geometry import along_arc, rectangle, relative
from copark_ros.core.vehicle import SALOON
from copark_ros.sensing.bodywork import is_bodywork
from copark_ros.sensing.moving import MovingThings
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import edges_of
from support.sight import CAMERAS, columns


@pytest.mark.parametrize("seed", range(10))
def test_a_walker_is_found_with_its_velocity_from_a_turning_car(seed):
    rng, things = np.random.default_rng(seed), MovingThings(CAMERAS, SALOON.hull)
    heading, speed_mps = rng.uniform(-3.1, 0), rng.uniform(0.9, 2)  # one who walks away hides no bare ground
    for time_s in np.arange(11) / 10:
        car, person = along_arc((0, 0, 0), 0.2, -time_s), along_arc((1, 3, heading), 0, speed_mps * (time_s - 1))
        things.look(time_s, columns(edges_of(rectangle(person, (0, 0.2, 0.25)), True), car, rng), car)
    x, y, turn = relative(car, person)
    assert things.now(1.0, car) == [pytest.approx((x, y, speed_mps * np.cos(turn), speed_mps * np.sin(turn)), abs=0.4)]


@pytest.mark.parametrize("seed", range(6))
def test_nothing_moves_in_a_still_car_park(seed):
    rng, things, scene = np.random.default_rng(seed), MovingThings(CAMERAS, SALOON.hull), generate(9, seed)
    for time_s in np.arange(25) / 10:
        car = along_arc(scene.start, 0, 1.2 * time_s)
        things.look(time_s, columns(scene.edges(), car, rng), car)
        assert not things.now(time_s, car)


@pytest.mark.parametrize(
    ("thing", "speed_mps", "gives_way"),
    [
        ((1.4, 3.0, 0, -1.4), 1.0, True),  # into the flank
        ((1.4, 3.0, 0, 1.4), 1.0, False),
        ((-4, 2.2, 1.4, 0), 1.0, False),  # past it
        ((5.5, 2.0, 0, -1.4), 1.0, True),  # across the way
        ((5.5, 2.0, 0, -1.4), -1.0, False),
    ],
)
def test_the_car_gives_way_only_to_what_will_come_near(thing, speed_mps, gives_way):
    assert must_give_way(thing, SALOON.hull, 0.0, speed_mps) == gives_way


@pytest.mark.parametrize(("seen_before", "error_m", "dropped"), [(3, 1.5, True), (8, 1.5, False), (3, 0.1, False)])
def test_only_a_rare_and_wild_guess_along_the_flank_is_bodywork(seen_before, error_m, dropped):
    rng, things, car = np.random.default_rng(0), MovingThings(CAMERAS, SALOON.hull), (0, 0, 0)
    leg, nothing = edges_of(rectangle((-0.3, 1.1, 0), (0, 0.06, 0.06)), True), np.empty((0, 4))
    for n in range(12):
        things.look(n / 10, columns(leg if n < seen_before else nothing, car, rng), car)
    now = columns(leg, car, rng)
    hit = np.isfinite(now[:, 3])
    now[:, 2], now[:, 3] = error_m, hit
    assert hit.any()
    assert is_bodywork(now, CAMERAS, SALOON.hull, car, 1.2, things).tolist() == (hit & dropped).tolist()
