"""The wheels never read package.xml, so nothing else here would notice a wrong one."""

import ast
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[2]
MANIFEST = ElementTree.parse(ROOT / "package.xml")
# From rosdistro's rosdep/python.yaml, where the key is not python3-MODULE.
KEYS = {
    "cantools": "python3-cantools-pip",
    "cv2": "python3-opencv",
    "onnxruntime": "python3-onnxruntime-pip",
    "ruamel": "python3-ruamel.yaml",
}
WITHOUT_KEYS, EXTRAS = {"mcap", "onnx"}, {"gymnasium", "mujoco", "ray", "tensorboardX", "torch", "torchvision"}
NOT_IMPORTED = {"python3-serial", "ros2launch", "rviz2"}  # python-can's slcan needs the first


def imported():
    for path in [*ROOT.glob("copark_ros/**/*.py"), *ROOT.glob("launch/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_the_manifest_tells_colcon_what_this_package_is():
    assert (MANIFEST.findtext("name"), MANIFEST.findtext("export/build_type")) == ("copark_ros", "ament_python")
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    assert "pytest" in extras["test"]  # or `colcon test` runs unittest, which finds nothing


def test_the_manifest_lists_what_the_code_imports_and_no_more():
    listed = {each.text for each in MANIFEST.iter("exec_depend")}
    modules = {name.partition(".")[0] for name in imported()} - sys.stdlib_module_names - {"copark_ros"}
    needed = {name if name in listed else KEYS.get(name, f"python3-{name}") for name in modules - WITHOUT_KEYS - EXTRAS}
    assert listed == needed | NOT_IMPORTED
