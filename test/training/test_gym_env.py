# ruff: noqa: E402
import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")

from gymnasium.utils.env_checker import check_env

NAME, ALONG = "copark_ros.training.gym_env:CoPark-v0", 48


def test_it_passes_gymnasiums_checker():
    check_env(gymnasium.make(NAME).unwrapped)


def test_an_episode_ends_on_its_own_last_observation_and_the_next_step_begins_another(open_lot):
    env, ahead = gymnasium.make_vec(NAME, 1, scenes=[open_lot(goal=(3, 0, 0))]), np.array([[0, 0.5]])
    assert env.reset(seed=3)[0][0, ALONG] == -3
    seen, reward, _, cut, info = next(step for step in iter(lambda: env.step(ahead), None) if step[2][0] or step[3][0])
    assert (abs(seen[0, ALONG]) < 0.07, reward[0] > 1, cut[0], info["is_success"][0]) == (True, True, False, True)
    seen, reward, ended, _, _ = env.step(ahead)
    assert (seen[0, ALONG], reward[0], ended[0]) == (-3, 0, False)
    with pytest.raises(ValueError, match="two finite numbers"):
        env.step(np.array([[np.nan, 0]]))
