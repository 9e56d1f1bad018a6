"""Remove each guard in turn, and check that a test then fails.

    python benchmarks/guards.py [FILE...]

A guard is any `if`, or any `a if condition else b`, in the files below. Each is made false in a copy of the source.
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WRITER, SUPERVISOR = ["test/vehicle/test_writer.py"], ["test/stack/test_supervisor.py"]
TESTS = {
    "vehicle/watchdog.py": WRITER,
    "vehicle/writer.py": WRITER,
    "vehicle/reader.py": ["test/vehicle/test_reader.py"],
    "vehicle/codec.py": ["test/vehicle"],
    "stack/supervisor.py": SUPERVISOR,
    "stack/controls.py": SUPERVISOR,
    "stack/health.py": SUPERVISOR,
    "stack/goal.py": [*SUPERVISOR, "test/stack/test_goal.py"],
    "stack/choice.py": ["test/stack/test_goal.py"],
    "stack/preflight.py": [*SUPERVISOR, "test/core/test_settings.py"],
    "sensing/plausibility.py": ["test/sensing/test_fusion.py"],
    "sensing/ingest.py": ["test/sensing/test_ingest.py"],
    "sensing/rig.py": ["test/sensing/test_ingest.py", "test/core/test_settings.py"],
    "sensing/ranges.py": ["test/sensing/test_ranges.py"],
    "sensing/mapping.py": ["test/sensing/test_mapping.py"],
    "control/shield.py": ["test/control/test_shield.py"],
}


def survivors(copy: Path, name: str) -> tuple[int, list[str]]:
    path = copy / "copark_ros" / name
    source = path.read_text()
    tree, left = ast.parse(source), []
    guards = [node for node in ast.walk(tree) if isinstance(node, ast.If | ast.IfExp)]

    def passes() -> bool:
        command = [sys.executable, "-B", "-m", "pytest", "-xq", *TESTS[name]]
        return not subprocess.run(command, cwd=copy, capture_output=True, check=False, timeout=300).returncode

    assert passes(), f"the tests of {name} fail with every guard in place"
    for guard in guards:
        condition, guard.test = guard.test, ast.Constant(False)
        path.write_text(ast.unparse(tree))
        guard.test = condition
        if passes():
            left.append(f"{name}:{guard.lineno}: {ast.unparse(condition)}")
    path.write_text(source)
    return len(guards), left


def main() -> bool:
    os.environ["OPENBLAS_NUM_THREADS"], total, untested = "1", 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for part in ("copark_ros", "test", "params", "dbc"):
            shutil.copytree(ROOT / part, Path(folder, part), ignore=shutil.ignore_patterns("*.pyc"))
        shutil.copy(ROOT / "pyproject.toml", folder)
        for name in sys.argv[1:] or TESTS:
            count, left = survivors(Path(folder), name)
            total, untested = total + count, untested + len(left)
            print(*left, sep="\n", end="\n" * bool(left), flush=True)
    print(f"{total - untested} of {total} guards have a test that fails without them")
    return bool(untested)


if __name__ == "__main__":
    sys.exit(main())
