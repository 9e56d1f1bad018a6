# ruff: noqa: E402
import os
import sys
import tempfile
from collections import defaultdict

# uv installs no bytecode, and the idle threads of NumPy and OpenCV spin. Both would slow every process of a test.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")

import pytest

from copark_ros.core.settings import CanSettings, Settings
from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.sim.scene import Scene

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ.pop("ROS_STATIC_PEERS", None)
# Never the domain of a stack that this machine may be running for real.
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 70)
ROS_HOME = tempfile.TemporaryDirectory()
os.environ["ROS_HOME"] = ROS_HOME.name


@pytest.fixture
def settings():
    return Settings(vehicle=SALOON, cameras=surround_rig(SALOON), can=CanSettings(interface="virtual"))


@pytest.fixture
def mail():
    """A component's inputs: the given topics, and nothing on any other."""
    return lambda given=(): defaultdict(list, given)


@pytest.fixture
def open_lot():
    """A scene whose goal lies straight ahead unless it is given."""

    def make(obstacles=(), goal=(5, 0, 0), **rest):
        return Scene(vehicle=SALOON, start=(0, 0, 0), goal=goal, obstacles=list(obstacles), **rest)

    return make


def pytest_collection_modifyitems(items):
    """A process that has joined a Ray cluster can no longer fork, as the renderers do."""
    items.sort(key=lambda item: item.path.name == "test_cluster.py")
