"""The Fast DDS profile that full-size images need."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from copark_ros.core.files import shipped

JAZZY_VARIABLE, LATER_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
SMALLEST_SEGMENT_BYTES = 2**22  # the profile's largest message


def smaller_profile(folder: Path, segment_bytes: int) -> Path:
    """The shipped profile with less shared memory for each process, which a container may be short of."""
    text, path = shipped("params/fastdds.xml").read_text(encoding="utf-8"), folder / "fastdds.xml"
    path.write_text(re.sub(r"(?<=<segment_size>)\d+", str(segment_bytes), text), encoding="utf-8")
    return path


def profile_environment(profile: Path | None = None) -> dict[str, str]:
    """Empty if the user has a profile of their own."""
    if os.environ.get(JAZZY_VARIABLE) or os.environ.get(LATER_VARIABLE):
        return {}
    variable = JAZZY_VARIABLE if os.environ.get("ROS_DISTRO") == "jazzy" else LATER_VARIABLE
    return {variable: str(profile or shipped("params/fastdds.xml"))}


@contextmanager
def sending_little() -> Iterator[None]:
    """For starting a node that sends no frames or sweeps: a segment holds only what its own process sends."""
    usual = str(shipped("params/fastdds.xml"))
    variables = [each for each in (JAZZY_VARIABLE, LATER_VARIABLE) if os.environ.get(each) == usual]
    with tempfile.TemporaryDirectory(prefix="copark-") as folder:
        for variable in variables:
            os.environ[variable] = str(smaller_profile(Path(folder), SMALLEST_SEGMENT_BYTES))
        try:
            yield
        finally:
            os.environ.update(dict.fromkeys(variables, usual))
