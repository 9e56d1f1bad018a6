"""Freezes, kills, ends and restarts each real process while the simulated car drives towards a wall."""

import re
import signal
import subprocess

import pytest
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from copark_ros.cli.main import main
from copark_ros.core.geometry import compose, relative
from copark_ros.core.messages import State
from copark_ros.core.settings import SHIPPED_MODEL
from copark_ros.core.vehicle import PARK
from copark_ros.harness.run import Conditions
from copark_ros.sim import dynamics as dyn
from copark_ros.sim.measure import clearance_at
from copark_ros.sim.scene import Obstacle
from copark_ros.stack.graph import GRAPH
from support.live import COPARK, running_graph
from support.marks import slow
from support.models import altered
from support.trial import lot

CRITICAL = ("motion_fusion", "supervisor", "policy", "can_writer")
SCENE = lot((0, 0, 0), obstacles=[Obstacle(kind="wall", points=[(x, -9), (x, 9)]) for x in (-4.2, 7.0)])


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    with running_graph(SCENE, Conditions(), tmp_path_factory.mktemp("live")) as graph:
        edges, graph.origin, graph.stops = SCENE.edges(), (0, 0, 0), 0

        def never_touch():
            assert clearance_at(edges, graph.car.pose, SCENE.vehicle.hull, 1.0) > 0.1

        graph.watch = never_touch
        yield graph


def set_off(graph):
    """For the farther wall, ending half a metre short of it."""
    graph.set_off(lambda: relative(graph.origin, compose((2.7 if graph.car.pose[0] < 0 else -2.7, 0, 0), (1.4, 0, 0))))


def stops_and_stays(graph, seconds):
    before = graph.car.pose
    graph.until(lambda: graph.speed_mps == 0, seconds=10)
    at = graph.car.pose
    assert abs(at[0] - before[0]) < 1.2
    graph.run(seconds)
    assert graph.car.pose == at


def test_in_shadow_mode_nothing_is_sent_and_arming_is_refused_with_a_reason(graph):
    graph.until(lambda: graph.live.status.reason == "waiting for a goal")
    refusal = graph.call("arm")
    assert (refusal.success, refusal.message.startswith("not ready: "), graph.frames) == (False, True, 0)


@pytest.mark.parametrize("name", [*CRITICAL, *slow(*(each.name for each in GRAPH if each.name not in CRITICAL))])
def test_the_car_stops_when_a_process_freezes_or_dies_and_stays_when_it_is_back(graph, name):
    set_off(graph)
    graph.processes[name].send_signal(signal.SIGSTOP)
    stops_and_stays(graph, 0.3)
    graph.processes[name].send_signal(signal.SIGCONT)
    stops_and_stays(graph, 1.5)
    assert graph.live.status.state == State.STOPPED

    set_off(graph)
    graph.kill(name)
    stops_and_stays(graph, 0.3)
    at = graph.car.pose
    graph.origin = at if name == "motion_fusion" else graph.origin
    graph.start(name)
    # Each refusal to arm gives a fresh reason, until only the goal is missing.
    graph.until(lambda: graph.call("cancel") and graph.call("arm").message == "not ready: waiting for a goal")
    assert graph.car.pose == at
    graph.stops += 2


def test_a_model_is_swapped_in_by_its_parameter_and_a_corrupt_one_is_refused(graph):
    client, folder = graph.node.create_client(SetParameters, "/model_loader/set_parameters"), graph.params.parent
    (folder / "cut.onnx").write_bytes(SHIPPED_MODEL.read_bytes()[:100_000])
    graph.until(client.service_is_ready)

    def load(path):
        answer = client.call_async(
            SetParameters.Request(parameters=[Parameter("model", value=str(path)).to_parameter_msg()])
        )
        graph.until(answer.done)
        return answer.result().results[0]

    assert "not a readable ONNX model" in load(folder / "cut.onnx").reason
    assert load(altered(folder / "other.onnx", 0.99)).successful  # the replay below must follow that


def test_ctrl_c_brakes_and_secures_the_car_before_the_nodes_leave(graph):
    set_off(graph)
    for process in graph.processes.values():
        process.send_signal(signal.SIGINT)
    graph.until(lambda: all(process.poll() is not None for process in graph.processes.values()), seconds=20)
    assert (graph.speed_mps, graph.car.state[dyn.GEAR]) == (0, PARK)
    # Now and then Fast DDS hangs while it closes shared memory, after a node's last step. The node's alarm ends that.
    assert [each.returncode for each in graph.processes.values() if each.returncode] in ([], [-signal.SIGALRM])


def test_all_of_that_replays_exactly_and_each_fault_was_saved(graph, capsys):
    """A killed node's last steps are missing from its journal, but those who heard them have accounted for them."""
    folder = graph.params.parent
    assert main(["replay", str(next(folder.glob("run-*"))), "--out", str(folder / "out")]) == 0
    identical, frames = re.search(r"identical: .* (\d+) of (\d+) CAN", capsys.readouterr().out).groups()
    assert int(identical) == int(frames) > 0.9 * graph.frames
    assert len(list(folder.glob("fault-*"))) >= graph.stops - 2


def test_the_doctor_hears_the_car_and_sends_nothing(graph):
    graph.run(0.2)
    frames, command = graph.frames, [*COPARK, "doctor", "--params", graph.params, "--seconds", "3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as doctor:
        graph.until(lambda: doctor.poll() is not None)
        said = doctor.stdout.read()
    assert ("ok    gravity" in said, "WheelPulses: " in said, "no usable" in said) == (True, True, False)
    assert graph.frames == frames
