"""Input past a stated limit gets one line, from a process that may not use much memory."""

import json
import resource
import subprocess
import sys

import cv2
import numpy as np
import pytest

MOST_BYTES = 700_000_000


def huge_file(folder, scene):
    with (path := folder / "scene.json").open("wb") as file:
        file.truncate(5_000_000_000)
    return ["eval", path], "limit of 8 MB"


def many_points(folder, scene):
    obstacles = [{"points": [[50 + n % 400, n // 400]]} for n in range(200_000)]
    (path := folder / "scene.json").write_text(json.dumps(scene | {"obstacles": obstacles}))
    return ["plan", path], "more than 20000 points"


def many_movers(folder, scene):
    movers = [{"size_m": [1, 1], "track": [[0, 9, 9, 0]]}] * 1000
    (path := folder / "scene.json").write_text(json.dumps(scene | {"movers": movers}))
    return ["eval", path], "at most 100"


def huge_picture(folder, scene):
    cv2.imwrite(path := folder / "ground.png", np.zeros((16_000, 16_000), np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])
    return ["slots", path, "--metres-per-pixel", "0.02"], "ground.png"


@pytest.mark.parametrize("make", [huge_file, many_points, many_movers, huge_picture])
def test_too_much_is_refused(tmp_path, open_lot, make):
    arguments, cause = make(tmp_path, open_lot().model_dump())
    done = subprocess.run(
        [sys.executable, "-m", "copark_ros.cli.main", *arguments, "--out", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES)),
        capture_output=True,
        text=True,
        check=False,
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, cause in line) == (2, True), line
