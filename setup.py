"""Builds copark_ros for colcon, where ROS 2 supplies the messages, and as a wheel, which must bring its own."""

import platform
import runpy
import sys
import tempfile
import tomllib
from pathlib import Path

from setuptools import Distribution, find_packages, setup
from setuptools.command.build_ext import build_ext

PACKAGE = "copark_ros"
# colcon's --symlink-install runs this file through a link in the build folder.
ROOT = Path(__file__).resolve().parent
SHARED_FILES = {"launch": "*.py", "params": "*", "params/kits": "*", "dbc": "*", "rviz": "*"}

USES_ROS_WHEELS = sys.platform == "linux" and platform.machine() == "x86_64"
# colcon runs install or develop, never these.
BUILDS_MESSAGES = USES_ROS_WHEELS and not {"bdist_wheel", "editable_wheel"}.isdisjoint(sys.argv)
# A wheel builder asks for the build requirements with a bare egg_info command.
LISTS_BUILD_REQUIREMENTS = USES_ROS_WHEELS and sys.argv[1:] == ["egg_info"]


def ros_wheels() -> list[str]:
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [dependency for dependency in dependencies if dependency.startswith("ros-")]


def build_requirements() -> list[str]:
    lines = (ROOT / "interfaces" / "build-requirements.txt").read_text().splitlines()
    return ros_wheels() + [line for line in lines if line and not line.startswith("#")]


def data_files() -> list[tuple[str, list[str]]]:
    files = [
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ]
    # An editable install reads these from the clone, where a copy would go stale at the first edit.
    if "editable_wheel" not in sys.argv:
        for folder, pattern in SHARED_FILES.items():
            paths = sorted(str(path) for path in Path(folder).glob(pattern) if path.is_file())
            files.append((f"share/{PACKAGE}/{folder}", paths))
    return files


class BuildMessages(build_ext):
    """Adds to the wheel what the ROS wheels lack."""

    def run(self) -> None:
        if not BUILDS_MESSAGES:
            return
        additions = runpy.run_path(str(ROOT / "interfaces" / "wheel_additions.py"))
        # Held by the command so that it lasts until the wheel is packed.
        self.scratch = tempfile.TemporaryDirectory(prefix="copark-messages-")
        self.distribution.data_files += additions["build"](Path(self.scratch.name), ros_wheels())


class CoParkDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        """Makes setuptools run build_ext and tag the wheel for one Python and platform."""
        return BUILDS_MESSAGES

    def has_data(self) -> bool:
        """Makes an editable install include data_files."""
        return True

    def parse_config_files(self, filenames: list[str] | None = None, ignore_option_errors: bool = False) -> None:
        # --symlink-install links setup.py and setup.cfg into the build folder, but not the project's metadata.
        if not Path("pyproject.toml").exists():
            Path("pyproject.toml").symlink_to(ROOT / "pyproject.toml")
        super().parse_config_files(filenames, ignore_option_errors)
        # colcon reads the attributes back with ast.literal_eval, which rejects a SpecifierSet.
        self.python_requires = self.metadata.python_requires = str(self.python_requires)


setup(
    license="Apache-2.0",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={PACKAGE: ["**/*.onnx", "**/*.npz", "**/*.html", "**/*.js", "**/*.css"]},
    include_package_data=False,
    data_files=data_files(),
    setup_requires=build_requirements() if LISTS_BUILD_REQUIREMENTS else [],
    cmdclass={"build_ext": BuildMessages},
    distclass=CoParkDistribution,
)
