"""The node beside the policy that takes `ros2 param set /model_loader model FILE`, on a thread of its own."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rcl_interfaces.msg import SetParametersResult
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter

from copark_ros.core.files import InputError
from copark_ros.core.messages import Weights
from copark_ros.core.settings import Settings
from copark_ros.policy import swap
from copark_ros.stack.preflight import arming_bar


def checked(settings: Settings, path: Path) -> Weights:
    weights = Weights(time.time_ns(), str(path.absolute()), swap.digest(path))
    if (bar := arming_bar(swap.with_model(settings, path))) != arming_bar(settings):
        raise InputError(f"{path}: {bar or 'it would change whether the car may arm; start the stack with it'}")
    swap.networks(settings, weights)
    return weights


@contextmanager
def model_loader(settings: Settings, deliver: Callable[[Weights], None]) -> Iterator[None]:
    def load(parameters: list[Parameter]) -> SetParametersResult:
        try:
            for each in parameters:
                if each.name == "model":
                    deliver(checked(settings, Path(each.value).expanduser()))
        except (InputError, OSError) as error:
            return SetParametersResult(successful=False, reason=f"{error}. The model stays as it was")
        return SetParametersResult(successful=True)

    node, executor = Node("model_loader", use_global_arguments=False), SingleThreadedExecutor()
    node.declare_parameter("model", str(settings.policy.model))
    node.add_on_set_parameters_callback(load)
    executor.add_node(node)
    thread = threading.Thread(target=executor.spin, daemon=True)
    thread.start()
    try:
        yield
    finally:
        executor.shutdown()
        thread.join()
        node.destroy_node()
