"""`copark demo`: one scene through the real ROS 2 graph, a process for each node, with CAN frames between them."""

import math
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from tqdm import tqdm

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.geometry import relative
from copark_ros.core.messages import Mail
from copark_ros.core.parameter_file import load_settings
from copark_ros.harness import report
from copark_ros.harness.film import SHOWN, Film
from copark_ros.harness.run import Conditions, run_scene
from copark_ros.harness.score import Score, score
from copark_ros.harness.wiring import wired
from copark_ros.policy.network import check_models
from copark_ros.recording.recorder import Recorder, listen
from copark_ros.ros.conductor import Conductor
from copark_ros.ros.dds import SMALLEST_SEGMENT_BYTES, profile_environment, smaller_profile
from copark_ros.sim import dynamics
from copark_ros.sim.car import SimulatedCar
from copark_ros.sim.scene import Scene
from copark_ros.stack.graph import GRAPH

DOMAINS = 101


@contextmanager
def _own_domain() -> Iterator[None]:
    """Demos that run at once take the next ROS domain each. The name of an abstract socket is the lock."""
    first = int(os.environ.get("ROS_DOMAIN_ID") or 0)
    with socket.socket(socket.AF_UNIX) as lock:
        for domain in (first, *((first + n) % DOMAINS for n in range(1, DOMAINS))):
            with suppress(OSError):
                lock.bind(f"\0copark-demo-{domain}")
                os.environ["ROS_DOMAIN_ID"] = str(domain)
                break
        yield


@contextmanager
def _nodes(params: Path, raw_frames: bool) -> Iterator[Callable[[], None]]:
    """Start every node. Yields a check that they all still run."""
    processes: dict[str, subprocess.Popen[bytes]] = {}

    def check() -> None:
        for name, process in processes.items():
            if process.poll() is not None:
                raise InputError(f"the {name} node ended early, with status {process.returncode}")

    try:
        for entry in GRAPH:
            command = [
                sys.executable,
                "-m",
                "copark_ros.cli.main",
                "node",
                entry.name,
                "--params",
                str(params),
                "--conductor",
                str(os.getpid()),
                *["--raw-frames"] * raw_frames,
            ]
            # Its own group keeps Ctrl-C from catching a node half started. It ends when its parent does.
            processes[entry.name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
        yield check
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(3)
            process.kill()
            process.wait()


class _Progress:
    """A live line on a terminal; in a log, a line for each change of status and every five seconds."""

    def __init__(self, scene: Scene, line: tqdm) -> None:
        self._goal, self._line, self._said = relative(scene.start, scene.goal), line, ""

    def __call__(self, time_s: float, car: SimulatedCar, mail: Mail) -> None:
        for status in mail.get(topics.STATUS, ()):
            distance_m, speed_mps = math.dist(self._goal[:2], car.pose[:2]), car.state[dynamics.SPEED]
            text = f"{time_s:5.1f} s  {distance_m:5.2f} m to go  {speed_mps:+.1f} m/s  {status.text}"
            self._line.set_description_str(text, refresh=False)
            self._line.update()
            if status.text != self._said or (self._line.disable and time_s % 5 == 0):
                self._line.write(text, sys.stderr)
            self._said = status.text


def demo(name: str, scene: Scene, out: Path, conditions: Conditions, record: bool, raw_frames: bool) -> Score:
    check_models(conditions.policy)
    report.prepare_folder(out, [name])
    film = Film()
    with ExitStack() as stack:
        params = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="copark-"))) / "vehicle.yaml"
        stack.enter_context(_own_domain())
        # One set of frames overruns the default shared memory, and each loss costs seconds until it is sent again.
        segment_bytes = max(SMALLEST_SEGMENT_BYTES, 24 * math.prod(conditions.image_size))
        os.environ.update(profile_environment(smaller_profile(params.parent, segment_bytes)))
        node, executor, settings = stack.enter_context(wired(conditions.settings(scene), params))
        print(f"Starting {len(GRAPH)} nodes in ROS domain {os.environ['ROS_DOMAIN_ID']}", file=sys.stderr)
        check = stack.enter_context(_nodes(params, raw_frames))
        bag = report.bag_path(out, name) if record else None
        recorder = stack.enter_context(closing(Recorder(load_settings(params), out, bag, raw_frames)))
        listen(node, recorder, raw_frames)
        conductor = stack.enter_context(closing(Conductor(node, executor, settings, SHOWN, check)))
        tqdm.set_lock(threading.RLock())  # its own is shared between processes, and starts one more to clean up
        line = stack.enter_context(tqdm(bar_format="{desc}", leave=False, disable=None))
        run = run_scene(scene, conductor, conditions, film, _Progress(scene, line))
        conductor.collect_journals(lambda: recorder.steps)
    result = score(scene, run)
    report.write_result(out / f"{name}.json", run)
    report.write_replay(out / "report.html", name, scene, result, film)
    return result
