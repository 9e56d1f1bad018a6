"""Joins vision and driver into the one ONNX graph that the policy node runs."""

import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from copark_ros.core.geometry import HULL_RAYS, RAY_RANGE_M, hull_ray
from copark_ros.planning import moves
from copark_ros.policy import interface
from copark_ros.policy.cache_values import VALUES
from copark_ros.sensing import slots, view
from copark_ros.training.driver import Driver
from copark_ros.training.vision import Vision

INPUTS = {
    "views": torch.zeros(4, view.ROWS, view.COLUMNS, 3, dtype=torch.uint8),
    "cameras": torch.ones(4, 3),
    "body": torch.ones(interface.BODY_SIZE),
    "target": torch.zeros(interface.TARGET_SIZE),
    "motion": torch.zeros(interface.MOTION_SIZE),
    "cache": torch.zeros(VALUES),
    "memory": torch.zeros(interface.MEMORY_SIZE),
}
EARLIER = {
    "earlier": torch.zeros(4, (interface.FRAMES - 1) * interface.TRACE_CHANNELS, view.ROWS // 2, view.COLUMNS // 2)
}
OUTPUTS = ("command", "next_memory", "columns", "rays")


class PixelsToCommand(nn.Module):
    def __init__(self, vision: Vision, driver: Driver) -> None:
        super().__init__()
        self.vision, self.driver = vision, driver

    def forward(
        self,
        views: Tensor,
        cameras: Tensor,
        body: Tensor,
        target: Tensor,
        motion: Tensor,
        cache: Tensor,
        memory: Tensor,
        earlier: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        """`columns` has a row for each image column: x, y, expected error, and 1 if it ends on an obstacle."""
        from_end = torch.tensor([[True], [True], [False], [False]])
        images, mounting = self.vision.normalise(views), torch.cat([cameras[:, 2:], from_end.float()], -1)
        trace = [] if earlier is None else [self.vision.trace(images)]
        logits = (
            self.vision.step(images, torch.cat([*trace, earlier], 1), mounting)
            if trace
            else self.vision(images, mounting)
        )
        range_m, error_m = self.vision.decode(logits)
        x = cameras[:, :1] + range_m * torch.from_numpy(view.COLUMN_COS)
        y = cameras[:, 1:2] + range_m * torch.from_numpy(view.COLUMN_SIN)
        obstacle = view.is_obstacle(range_m, x, from_end, body[0], body[1])
        ray, distance = hull_ray(x, y, body[0], body[1], body[2])
        shown = obstacle & view.is_credible(range_m, error_m)
        member = (ray.flatten().floor() == torch.arange(float(HULL_RAYS))[:, None]) & shown.flatten()
        rays = torch.where(member, distance.flatten(), RAY_RANGE_M).amin(-1).clamp(max=RAY_RANGE_M)

        state, earlier_rays = memory[None].split([interface.GRU_UNITS, HULL_RAYS], -1)
        state = self.driver.remember(cache[None], state)
        features = self.driver.features(rays[None], earlier_rays, target[None], motion[None], body[None])
        columns = torch.stack([x, y, error_m, obstacle.float()], -1).flatten(0, 1)
        return self.driver.decide(features, state)[0], torch.cat([state[0], rays]), columns, rays, *trace


def export(vision: Vision, driver: Driver, path: Path) -> None:
    inputs, outputs = (INPUTS | EARLIER, (*OUTPUTS, "trace")) if vision.frames > 1 else (INPUTS, OUTPUTS)
    write(PixelsToCommand(vision, driver).eval(), inputs, outputs, interface.FORMAT, path)


def export_hybrid(agent: nn.Module, path: Path) -> None:
    write(agent.eval(), {"features": torch.zeros(1, moves.FEATURES)}, ("logits",), interface.HYBRID_FORMAT, path)


def export_slots(network: nn.Module, path: Path) -> None:
    """For pictures of any size, in whole coarse cells."""
    sides = {axis: 2 * slots.CELL_PX * torch.export.Dim(f"cells_{axis}", min=2, max=1024) for axis in (0, 1)}
    picture = torch.zeros(8 * slots.CELL_PX, 12 * slots.CELL_PX, 3, dtype=torch.uint8)
    write(network.eval(), {"picture": picture}, ("cells",), slots.FORMAT, path, dynamic_shapes=(sides,))


def write(
    graph: nn.Module, inputs: dict[str, Tensor], outputs: tuple[str, ...], kind: str, path: Path, **options: Any
) -> None:
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=18,
            verbose=False,
            **options,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes source paths and stack traces everywhere, which are nobody else's business.
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        del part.metadata_props[:]
    for tensor in model.graph.initializer:
        del tensor.metadata_props[:]
    onnx.helper.set_model_props(model, {"copark_format": kind})
    path.with_suffix(".tmp").write_bytes(model.SerializeToString())
    path.with_suffix(".tmp").replace(path)
