# ruff: noqa: E402
"""On a cluster of two nodes, both on this machine's loopback address."""

import json
import os
import threading
import time

import numpy as np
import pytest

os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray to the loopback address
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112  (or other test runs starve its workers)
ray, torch = pytest.importorskip("ray"), pytest.importorskip("torch")

from ray.cluster_utils import Cluster

from copark_ros.cli.main import main
from copark_ros.core import cluster
from copark_ros.training import lessons, ppo
from copark_ros.training.batch import TIME_S
from copark_ros.training.driver import Driver


@pytest.fixture(scope="module")
def nodes():
    with pytest.MonkeyPatch.context() as patch:
        # That process asks the clouds' metadata services where it runs, whatever the options say.
        patch.setattr(ray._private.node.Node, "start_api_server", lambda *_, **__: None)
        each = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False, "no_monitor": True}
        nodes = Cluster(initialize_head=True, head_node_args=each)
        nodes.add_node(**each)
        yield nodes
        cluster.join(None)
        ray.shutdown()
        nodes.shutdown()


@pytest.mark.slow
def test_shards_are_rendered_on_both_nodes_and_come_in_turn(nodes):
    def render(number):
        time.sleep(0.5)
        return np.array([number]), np.array([int(ray.get_runtime_context().get_node_id()[:8], 16)])

    cluster.join(nodes.address)
    numbers, places = np.array(list(lessons._in_turn(render, range(3, 15), renderers=0)))[..., 0].T
    assert (numbers.tolist(), len(set(places))) == (list(range(3, 15)), 2)


@pytest.mark.slow
def test_roll_outs_carry_on_from_one_another_with_the_newest_weights(nodes):
    cluster.join(nodes.address)
    arena = ppo.Arena(ppo.PpoSettings(scenes=20, cars=64, horizon=4), driver := Driver(), 0)
    arena.roll_out()
    driver.head.bias.data[0] = 100
    rollout, _ = arena.roll_out()
    assert (len(arena.games), rollout["value"].shape) == (2, (4, 64))
    assert rollout["value"].min() > 99
    assert np.median([game.env.batch.episode[:, TIME_S] for game in arena.games]) > 8 * 0.3 - 0.01


def test_an_evaluation_survives_the_loss_of_a_node_and_gives_the_same_results(nodes, tmp_path, open_lot):
    (scenes := tmp_path / "scenes").mkdir()
    for n in range(3):
        (scenes / f"{n}.json").write_text(open_lot(goal=(2 + n, 0, 0)).model_dump_json())
    cluster.join(nodes.address)

    def lose_one_at_work():
        while ray.available_resources().get("CPU", 0):
            time.sleep(0.02)
        nodes.remove_node(next(iter(nodes.worker_nodes)), allow_graceful=False)

    while ray.available_resources().get("CPU", 0) < 2:
        time.sleep(0.05)
    threading.Thread(target=lose_one_at_work, daemon=True).start()
    assert main(["eval", str(scenes), "--ray", nodes.address, "--out", str(tmp_path / "afar")]) == 0
    assert not nodes.worker_nodes
    assert main(["eval", str(scenes / "1.json"), "--out", str(tmp_path / "here")]) == 0
    results = [json.loads((tmp_path / "afar" / f"{n}.json").read_text()) for n in range(3)]
    assert [each["outcome"] for each in results] == ["parked"] * 3
    assert results[1] == json.loads((tmp_path / "here" / "1.json").read_text())


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:port"])
def test_a_bad_address_gets_one_line(tmp_path, capsys, address):
    assert main(["eval", str(tmp_path), "--ray", address, "--out", str(tmp_path)]) == 2
    assert "HOST:PORT" in capsys.readouterr().err
