"""The real graph on the wall clock: start-up, latency, CAN period, frames delivered and memory.

    python benchmarks/graph_timing.py [--minutes 30] [--hz 10] [--record]

The simulated car shuttles over an empty lot while another process publishes pre-rendered 1280x720 frames. Commands are
timed as the writer hands them to the CAN driver. A bare sleep loop with the writer's priority runs for comparison.
"""

import argparse
import multiprocessing
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from latency import CHAIN
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image as ImageMessage

from copark_ros.core import topics
from copark_ros.core.messages import SECOND, Click, Image, State
from copark_ros.core.vehicle import SALOON
from copark_ros.harness.live_car import live_car
from copark_ros.harness.run import Conditions, attend, make_car
from copark_ros.ros.convert import image_to_ros
from copark_ros.ros.host import WRITER_PRIORITY
from copark_ros.ros.node import keep_freed_memory, ros_node
from copark_ros.ros.ports import Ports
from copark_ros.sim.scene import Scene
from copark_ros.stack.graph import GRAPH

LOT = Scene(vehicle=SALOON, start=(0, 0, 0), goal=(4, 0, 0), obstacles=[])
CONDITIONS = Conditions(image_size=(1280, 720))
WARM_UP_S, PATIENCE_S = 10, 180
PARTS = (
    "until the last frame is in",
    "resampling that",
    "the policy",
    "the adapter and the writer's next tick",
    "the writer",
)


def prefer() -> None:
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(WRITER_PRIORITY))


def cameras(hz: float, sent) -> None:
    rig = make_car(LOT, CONDITIONS)[0].cameras
    sets = [
        [bytearray(serialize_message(image_to_ros(Image(0, f)))) for f in rig.capture((0, 0, 0), [])] for _ in range(3)
    ]
    keep_freed_memory()
    with ros_node("cameras") as (node, _):
        publishers = [node.create_publisher(ImageMessage, name, qos_profile_sensor_data) for name in topics.IMAGES]
        due = time.time()
        while True:
            due = max(due + 1 / hz, time.time() - 0.5 / hz)
            time.sleep(max(0, due - time.time()))
            stamp = divmod(time.time_ns(), SECOND)
            for publisher, data in zip(publishers, sets[sent.value % 3], strict=True):
                struct.pack_into("<iI", data, 4, *stamp)
                publisher.publish(bytes(data))
            sent.value += 1


def sleeper(pipe) -> None:
    prefer()
    times = [due := time.monotonic()]
    while not pipe.poll():
        due += 0.01
        time.sleep(max(0, due - time.monotonic()))
        times.append(time.monotonic())
    pipe.send(times)


def memory_mb(nodes: dict[str, subprocess.Popen], file: str = "status", field: str = "RssAnon") -> list[float]:
    """By default what each has allocated."""
    reports = (Path(f"/proc/{node.pid}/{file}").read_text() for node in nodes.values())
    return [int(report.split(f"\n{field}:")[1].split()[0]) / 1024 for report in reports]


def period_error(times_s: np.ndarray) -> str:
    periods = np.diff(times_s)
    errors_ms = 1e3 * np.abs(periods[periods < 0.25] - 0.01)  # the longer gaps are between manoeuvres
    tail_ms, worst_ms = np.percentile(errors_ms, [99, 100])
    return f"{len(errors_ms)} periods, off by {tail_ms:.2f} ms at the 99th percentile and {worst_ms:.1f} ms at most"


def latency(steps: dict[str, np.ndarray]) -> str:
    """A node's part lasts until the next node begins. The parts are medians too, so they need not add up."""
    first = [{row[0]: row[1:] for row in rows[::-1].tolist()} for rows in steps.values()]
    stamps_ns = set.intersection(*map(set, first))
    times_ns = np.array([[at, *(node[at][0] for node in first), first[-1][at][1]] for at in stamps_ns])
    median_ms, tail_ms = np.percentile((times_ns[:, -1] - times_ns[:, 0]) / 1e6, [50, 99])
    parts = ", ".join(map("{} {:.1f}".format, PARTS, np.median(np.diff(times_ns) / 1e6, axis=0)))
    return f"Median {median_ms:.1f} ms, 99th percentile {tail_ms:.0f} ms: {parts}"


def seconds_to_ready(live, goals: Ports, launched: float) -> float:
    """It is ready once it could be armed, which takes a goal."""
    while live.status.state != State.READY:
        if time.monotonic() > launched + PATIENCE_S:
            raise SystemExit(f"The graph did not get ready: {live.status.text}")
        goals.send({topics.GOAL: [Click(0, "odom", (5.4, 0, 0))] * (not live.status.has_goal)})
        for _ in range(10):
            attend(live.car, live.status, arm=False)
            live.tick()
    return time.monotonic() - launched


def shuttle(live, goals: Ports, seconds: float, outcomes: Counter) -> None:
    end, idle_since, state = time.monotonic() + seconds, time.monotonic(), live.status.state
    while time.monotonic() < end:
        attend(live.car, live.status)
        live.tick()
        if live.status.state != state:
            idle_since, state = time.monotonic(), live.status.state
            outcomes.update([live.status.text] * (state in (State.PARKED, State.STOPPED)))
        if not live.status.driving and state != State.SECURING and time.monotonic() > idle_since + 2:
            x, y, _ = live.car.pose
            goals.send({topics.GOAL: [Click(0, "odom", (5.4 if x < 2 else 1.4, y, 0))]})
            idle_since = time.monotonic()


@contextmanager
def launched(folder: Path, record: bool) -> Iterator[dict[str, subprocess.Popen]]:
    """The processes that the launch files start."""
    copark, timed = ["-m", "copark_ros.cli.main"], Path(__file__).with_name("timed_node.py")
    jobs = {"recorder": [*copark, "recorder", "--out", folder, *["--record"] * record]}
    for name in (each.name for each in GRAPH):
        jobs[name] = [*([timed, folder / name] if name in CHAIN else copark), "node", name]
    nodes = {
        name: subprocess.Popen([sys.executable, *job, "--params", folder / "car.yaml"], stderr=subprocess.DEVNULL)
        for name, job in jobs.items()
    }
    try:
        yield nodes
    finally:
        for process in nodes.values():
            process.terminate()
        for process in nodes.values():
            process.wait()


def measured(minutes: float, hz: float = 10, record: bool = False) -> dict[str, str]:
    spawn = multiprocessing.get_context("spawn")
    car, settings, sent = make_car(LOT, CONDITIONS)[0], CONDITIONS.settings(LOT), spawn.Value("q", 0, lock=False)
    car._pictures, outcomes, (slept, sleeper_end) = lambda _: {}, Counter(), spawn.Pipe()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        live, node = stack.enter_context(live_car(car, settings, Path(scratch, "car.yaml")))
        goals = stack.enter_context(closing(Ports(node, settings, (), (topics.GOAL,))))
        for job in spawn.Process(target=cameras, args=(hz, sent)), spawn.Process(target=sleeper, args=(sleeper_end,)):
            job.start()
            stack.callback(job.terminate)
        while not sent.value:
            live.tick()
        began = time.monotonic()
        with launched(Path(scratch), record) as nodes:
            ready_s = seconds_to_ready(live, goals, began)
            shuttle(live, goals, WARM_UP_S, Counter())
            began_ns, first_set, memory = time.time_ns(), sent.value, [memory_mb(nodes)]
            for _ in range(6):
                shuttle(live, goals, 10 * minutes, outcomes)
                memory.append(memory_mb(nodes))
            ended_ns, sets = time.time_ns(), sent.value - first_set
            # With its share of the libraries and of DDS's shared memory. Reading that stalls the car.
            whole_mb = sum(memory_mb(nodes, "smaps_rollup", "Pss"))
            slept.send(None)
            sleeps_s = np.array(slept.recv())[-round(6000 * minutes) :]
        steps = {name: np.load(Path(scratch, f"{name}.npy")) for name in CHAIN}
    steps = {name: rows[(began_ns < rows[:, 1]) & (rows[:, 1] < ended_ns)] for name, rows in steps.items()}
    growth_mb, answered = np.subtract(memory[-1], memory[1]), len({*steps["kinematic_adapter"][:, 0]}) / sets
    return {
        "Launch to ready": f"{ready_s:.1f} s",
        "Camera stamp to CAN frame": latency(steps),
        "Camera sets answered": f"{answered:.1%} of {sets}, at {sets / (60 * minutes):.0f} Hz",
        "The CAN period": period_error((steps["can_writer"][:, 2] - began_ns) / SECOND),
        "A bare sleep loop": period_error(sleeps_s),
        "Memory of the whole graph": f"{whole_mb:.0f} MB, of which {sum(memory[-1]):.0f} MB are its own. "
        f"`{[*nodes][growth_mb.argmax()]}` grew most, by {growth_mb.max():.0f} MB",
        "Manoeuvres": "; ".join(f"{count} {text}" for text, count in outcomes.most_common()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--hz", type=float, default=10)
    parser.add_argument("--record", action="store_true", help="to a temporary folder")
    for title, figure in measured(**vars(parser.parse_args())).items():
        print(f"| {title} | {figure} |")


if __name__ == "__main__":
    main()
