"""The real graph on the wall clock: CAN period, frames delivered and memory.

    python benchmarks/graph_timing.py [--minutes 30] [--hz 30] [--record]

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
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image as ImageMessage

from copark_ros.cli.main import main as copark
from copark_ros.core import topics
from copark_ros.core.messages import SECOND, Click, Image, State
from copark_ros.core.vehicle import SALOON
from copark_ros.harness.live_car import live_car
from copark_ros.harness.run import Conditions, attend, make_car
from copark_ros.ros.convert import image_to_ros
from copark_ros.ros.host import WRITER_PRIORITY
from copark_ros.ros.node import ros_node
from copark_ros.ros.ports import Ports
from copark_ros.sim.scene import Scene
from copark_ros.stack.graph import GRAPH
from copark_ros.vehicle.bus import Bus

LOT = Scene(vehicle=SALOON, start=(0, 0, 0), goal=(4, 0, 0), obstacles=[])
CONDITIONS = Conditions(image_size=(1280, 720))
WARM_UP_S = 60


def prefer() -> None:
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(WRITER_PRIORITY))


def cameras(hz: float, sent) -> None:
    rig = make_car(LOT, CONDITIONS)[0].cameras
    sets = [
        [bytearray(serialize_message(image_to_ros(Image(0, f)))) for f in rig.capture((0, 0, 0), [])] for _ in range(3)
    ]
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


def writer(params: str, pipe) -> None:
    """The can_writer node, which also notes when each command has been handed to the CAN driver."""
    times, send = np.full(2**22, np.nan), Bus.send  # filled now, so that it is not taken for growth
    slots = iter(range(len(times)))

    def stamped(bus: Bus, frames: list) -> None:
        send(bus, frames)
        if frames:
            times[next(slots)] = time.monotonic()

    Bus.send = stamped
    copark(["node", "can_writer", "--params", params])
    pipe.send(times)


def sleeper(pipe) -> None:
    prefer()
    times = [due := time.monotonic()]
    while not pipe.poll():
        due += 0.01
        time.sleep(max(0, due - time.monotonic()))
        times.append(time.monotonic())
    pipe.send(times)


def memory_mb(nodes: list) -> list[float]:
    """What the nodes have allocated, without shared libraries and DDS's shared memory."""
    statuses = (Path(f"/proc/{node.pid}/status").read_text() for node in nodes)
    return [int(status.split("RssAnon:")[1].split()[0]) / 1024 for status in statuses]


def period_error(pipe, since: float) -> str:
    pipe.send(None)
    times = np.array(pipe.recv())
    periods = np.diff(times[times > since])
    errors_ms = 1e3 * np.abs(periods[periods < 0.25] - 0.01)  # the longer gaps are between manoeuvres
    tail_ms, worst_ms = np.percentile(errors_ms, [99, 100])
    return f"{len(errors_ms)} periods, off by {tail_ms:.2f} ms at the 99th percentile and {worst_ms:.1f} ms at most"


def shuttle(live, goals: Ports, seconds: float, outcomes: Counter, ages_ms: list[float]) -> None:
    end, idle_since, state = time.monotonic() + seconds, time.monotonic(), live.status.state
    while time.monotonic() < end:
        attend(live.car, live.status)
        ages_ms += [(time.time_ns() - command.stamp_ns) / 1e6 for command in live.tick()[topics.COMMAND]]
        if live.status.state != state:
            idle_since, state = time.monotonic(), live.status.state
            outcomes.update([live.status.text] * (state in (State.PARKED, State.STOPPED)))
        if not live.status.driving and state != State.SECURING and time.monotonic() > idle_since + 2:
            x, y, _ = live.car.pose
            goals.send({topics.GOAL: [Click(0, "odom", (5.4 if x < 2 else 1.4, y, 0))]})
            idle_since = time.monotonic()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--hz", type=float, default=30)
    parser.add_argument("--record", action="store_true", help="to a temporary folder")
    args, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    car, settings, sent = make_car(LOT, CONDITIONS)[0], CONDITIONS.settings(LOT), spawn.Value("q", 0, lock=False)
    car._pictures = lambda _: {}
    (written, writer_end), (slept, sleeper_end) = spawn.Pipe(), spawn.Pipe()
    with (
        tempfile.TemporaryDirectory() as folder,
        live_car(car, settings, Path(folder, "car.yaml"), topics.COMMAND) as (live, node),
    ):
        params = f"{folder}/car.yaml"
        spawn.Process(target=cameras, args=(args.hz, sent), daemon=True).start()
        spawn.Process(target=sleeper, args=(sleeper_end,), daemon=True).start()
        (stamper := spawn.Process(target=writer, args=(params, writer_end), daemon=True)).start()
        jobs = [["recorder", "--out", folder, *["--record"] * args.record]]
        jobs += [["node", each.name] for each in GRAPH if each.name != "can_writer"]
        command = [sys.executable, "-m", "copark_ros.cli.main"]
        others = [subprocess.Popen([*command, *job, "--params", params], stderr=subprocess.DEVNULL) for job in jobs]
        nodes = [stamper, *others]
        try:
            with closing(Ports(node, settings, (), (topics.GOAL,))) as goals:
                shuttle(live, goals, WARM_UP_S, Counter(), [])
                began, first_set, outcomes, ages_ms, memory = (
                    time.monotonic(),
                    sent.value,
                    Counter(),
                    [],
                    [memory_mb(nodes)],
                )
                for _ in range(6):
                    shuttle(live, goals, 10 * args.minutes, outcomes, ages_ms)
                    memory.append(memory_mb(nodes))
                    print(f"{len(ages_ms) / (sent.value - first_set):.2%} answered so far", file=sys.stderr)
            sets = sent.value - first_set
            stamper.terminate()
            print(f"CAN commands: {period_error(written, began)}\nSleep loop:   {period_error(slept, began)}")
            print(f"{sets} camera sets at {sets / (60 * args.minutes):.1f} Hz; {len(ages_ms) / sets:.2%} were answered")
            print("Memory in MB, at even intervals:")
            for name, row in zip(
                ("can_writer", "recorder", *(job[1] for job in jobs[1:])), np.transpose(memory), strict=True
            ):
                print(f"  {name:18}", *(f"{each:6.1f}" for each in row))
            print(f"Outcomes: {dict(outcomes)}")
        finally:
            for process in others:
                process.terminate()
            for process in others:
                process.wait()


if __name__ == "__main__":
    main()
