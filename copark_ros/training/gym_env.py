"""The driving task for other learners: `gymnasium.make("copark_ros.training.gym_env:CoPark-v0")`, or `make_vec`."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from copark_ros.core.geometry import HULL_RAYS, Array
from copark_ros.core.settings import PolicySettings
from copark_ros.policy.cache_values import VALUES
from copark_ros.policy.interface import BODY_SIZE, MOTION_SIZE, TARGET_SIZE
from copark_ros.sim.generator import generate
from copark_ros.sim.scene import Scene
from copark_ros.training.batch import LIMIT_S, pack
from copark_ros.training.driving_env import DrivingEnv
from copark_ros.training.rewards import CONTACT, PARKED, RUNNING, TIMEOUT

PARTS = {"rays": HULL_RAYS, "target": TARGET_SIZE, "motion": MOTION_SIZE, "body": BODY_SIZE, "cache": VALUES}
LARGEST, SCENES, TOP_MPS = 1000.0, 200, PolicySettings().max_speed_mps


class ParkingBatch(VectorEnv):
    """`wander_share` of the episodes begin part of the way in. `scenes` replace the generated ones."""

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]
    cars: DrivingEnv

    def __init__(self, num_envs: int = 1, scenes: list[Scene] | None = None, wander_share: float = 0.0) -> None:
        self.num_envs, self._wander_share = num_envs, wander_share
        self._scenes = pack(scenes or [generate("gymnasium", n, fleet=n % 2 == 0) for n in range(SCENES)])
        self.single_observation_space = Box(-LARGEST, LARGEST, (sum(PARTS.values()),))
        self.single_action_space = Box(-1.0, 1.0, (2,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.reset()

    def _observations(self) -> Array:
        return np.concatenate([getattr(self.cars.batch, name)[:, :size] for name, size in PARTS.items()], 1, dtype="f")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        if seed is None and hasattr(self, "cars"):
            self.cars.batch.episode[:, LIMIT_S] = 0
            self.cars.step(np.zeros((self.num_envs, 2)))
        else:
            super().reset(seed=seed)
            self.cars = DrivingEnv(self._scenes, self.num_envs, int(self.np_random.integers(2**31)), self._wander_share)
            self.cars.lingers = True
        return self._observations(), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if np.shape(actions) != (self.num_envs, 2) or not np.isfinite(actions).all():
            raise ValueError("an action is two finite numbers for each car: steering and speed, from -1 to 1")
        b = self.cars.batch
        b.reward[:], b.ending[:] = 0, RUNNING
        self.cars.step(np.clip(actions, -1, 1) * (1, TOP_MPS))
        parked, timeout = b.ending == PARKED, b.ending == TIMEOUT
        info = {"is_success": parked, "_is_success": b.ending != RUNNING}
        return self._observations(), b.reward.copy(), parked | (b.ending == CONTACT), timeout, info


class Parking(gymnasium.Env):
    """One car of a `ParkingBatch`, whose options it takes."""

    def __init__(self, **options: Any) -> None:
        self.batch = ParkingBatch(1, **options)
        self.observation_space, self.action_space = self.batch.single_observation_space, self.batch.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        return self.batch.reset(seed=seed)[0][0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        seen, reward, ended, cut, info = self.batch.step(np.asarray(action)[None])
        return seen[0], float(reward[0]), bool(ended[0]), bool(cut[0]), {"is_success": bool(info["is_success"][0])}


gymnasium.register("CoPark-v0", f"{__name__}:Parking", vector_entry_point=f"{__name__}:ParkingBatch")
