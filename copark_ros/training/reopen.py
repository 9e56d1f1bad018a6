"""Turns an exported model back into networks that can be trained further."""

from pathlib import Path

import onnx
import torch
from torch import nn

from copark_ros.core.models import open_model
from copark_ros.policy.interface import FORMAT
from copark_ros.training.driver import Driver
from copark_ros.training.int8 import in_floats
from copark_ros.training.stre import Stre
from copark_ros.training.vision import Vision
from copark_ros.training.vision_data import Samples


@torch.no_grad()
def reopen(path: Path, typical: Samples) -> tuple[Vision, Driver]:
    """Export folds each batch norm into its convolution. They are split again, with the statistics of `typical`."""
    open_model(path, FORMAT)
    stored = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in in_floats(path).graph.initializer}
    vision, driver = (Stre if "vision.tracer.weight" in stored else Vision)().eval(), Driver()
    norms = {name: module for name, module in vision.named_modules() if isinstance(module, nn.BatchNorm2d)}
    for prefix, network in (("vision", vision), ("driver", driver)):
        for name, weight in network.named_parameters():
            if name.rpartition(".")[0] not in norms:
                weight.copy_(stored[f"{prefix}.{name}"])

    # A batch norm hides the size of the weights before it, but the optimiser's steps are relative to that size.
    usual_size, hooks = vision.fold.weight.square().mean().sqrt(), []
    for name, norm in norms.items():
        convolution = name.removesuffix("1") + "0"
        weight = vision.get_submodule(convolution).weight
        size = weight.square().mean((1, 2, 3)).sqrt().clamp(min=1e-12) / usual_size
        weight /= size[:, None, None, None]
        norm.weight.copy_(size)
        norm.bias.copy_(stored[f"vision.{convolution}.weight_bias"])
        hooks.append(norm.register_forward_pre_hook(_adopt_statistics))
    vision(
        vision.normalise(torch.from_numpy(typical.views).repeat(1, 1, 1, vision.frames)),
        torch.from_numpy(typical.mounting),
    )
    for hook in hooks:
        hook.remove()
    return vision, driver


def _adopt_statistics(norm: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
    """Keeps the function `weight * x + bias`."""
    variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
    norm.running_mean, norm.running_var = mean, variance
    norm.bias += norm.weight * mean
    norm.weight *= (variance + norm.eps).sqrt()
