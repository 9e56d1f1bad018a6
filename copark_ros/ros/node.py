"""What every CoPark process that joins the ROS graph needs: a node, and a say in how it ends."""

import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.ros.dds import sending_little

LAST_MOMENT_S = 10
PR_SET_PDEATHSIG = 1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, KEPT_BYTES = -1, -3, 2**25


@contextmanager
def ros_node(name: str, busy: bool = False, bulky: bool = True) -> Iterator[tuple[Node, SingleThreadedExecutor]]:
    """Signals are left to the caller, so that ROS is still up while a node says its last words.

    The usual executor rebuilds its wait set for every message, which costs a `busy` node more than its own work.
    Only a `bulky` one sends frames or sweeps.
    """
    with nullcontext() if bulky else sending_little():
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = Node(name, start_parameter_services=False)
    executor = EventsExecutor() if busy else SingleThreadedExecutor()
    executor.add_node(node)
    try:
        yield node, executor
    finally:
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()


def refuse_other_stacks(node: Node, own: int) -> None:
    """Simulated sensors and goals must never reach a stack that may be wired to a real car."""
    if node.count_publishers(topics.STATUS) > own:
        raise InputError("another CoPark stack runs in this ROS domain; stop it, or set another ROS_DOMAIN_ID")


def keep_freed_memory() -> None:
    """Otherwise glibc hands each frame's buffers back to the kernel, and the next frame faults them in again."""
    for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
        ctypes.CDLL(None).mallopt(option, KEPT_BYTES)


def end_with_parent(pid: int) -> None:
    """By a signal from the kernel, since a node may be stuck on shared memory that its killed parent held."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != pid:
        signal.raise_signal(signal.SIGTERM)


def allow_last_moment() -> None:
    """A node must end even if it hangs on its way out. One that is getting on may ask again."""
    signal.alarm(LAST_MOMENT_S)


def on_ending_signal(act: Callable[[], None]) -> threading.Event:
    """Python's own handlers wait until the executor wakes, which is too late for the brakes. A thread does not."""
    signalled, (heard, told) = threading.Event(), os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    def wait() -> None:
        os.read(heard, 1)
        allow_last_moment()
        act()
        signalled.set()

    threading.Thread(target=wait, daemon=True).start()
    return signalled
