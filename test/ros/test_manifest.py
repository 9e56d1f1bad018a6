from pathlib import Path
from xml.etree import ElementTree


def test_the_manifest_tells_colcon_what_this_package_is():
    """The wheels never read it, so nothing else here would notice a broken one."""
    manifest = ElementTree.parse(Path(__file__).parents[2] / "package.xml")
    assert (manifest.findtext("name"), manifest.findtext("export/build_type")) == ("copark_ros", "ament_python")
    assert "rclpy" in [each.text for each in manifest.iter("exec_depend")]
