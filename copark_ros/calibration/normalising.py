"""Refreshes the statistics of vision's batch norms from a car's own views, without back-propagation.

Export has folded each batch norm into its convolution. So that convolution is rescaled, until its answers to those
views have the mean and the spread that they have to rendered ones.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from copark_ros.core.files import InputError
from copark_ros.core.geometry import Array
from copark_ros.core.models import open_model, session_of
from copark_ros.policy.interface import FORMAT
from copark_ros.sensing.view import COLUMNS, ROWS
from copark_ros.sim.generator import generate
from copark_ros.training.int8 import in_floats
from copark_ros.training.vision_data import render, wandering_poses

LAYERS = 3  # those that see the picture; later ones answer to what stands round the car, which a drive may not show
RENDERED_SCENES, MOST_SETS = 30, 300
PRIOR_SETS = 100  # the old statistics count as so many sets of views


def rendered_views() -> Array:
    scenes = [generate("normalising", index) for index in range(RENDERED_SCENES)]
    return render(scenes, wandering_poses(scenes, 0), 0, wild_share=0.15).views


def statistics(model: onnx.ModelProto, layer: onnx.NodeProto, views: Array) -> tuple[Array, Array]:
    """The mean and the variance of each of its channels."""
    session = session_of(onnx.utils.Extractor(model).extract_model(["views"], layer.output).SerializeToString())
    answers = (session.run(None, {"views": four})[0] for four in views.reshape(-1, 4, ROWS, COLUMNS, 3))
    mean, square = np.mean([(each.mean((0, 2, 3)), (each**2).mean((0, 2, 3))) for each in answers], axis=0)
    return mean, square - mean**2


def refreshed(path: Path, own: list[Array]) -> bytes:
    """`own` are sets of four views."""
    if any(each.name == "earlier" for each in open_model(path, FORMAT).get_inputs()):
        raise InputError(f"{path}: has the spatio-temporal encoder, whose statistics cannot be refreshed")
    model, share = in_floats(path), len(own) / (len(own) + PRIOR_SETS)
    layers, usual = [node for node in model.graph.node if node.op_type == "Conv"][:LAYERS], rendered_views()
    stored, views = {each.name: each for each in model.graph.initializer}, np.array(own[:: 1 + len(own) // MOST_SETS])
    for layer, (mean, variance) in zip(layers, [statistics(model, each, usual) for each in layers], strict=True):
        own_mean, own_variance = statistics(model, layer, views)
        scale = np.sqrt((variance + 1e-5) / (variance + share * (own_variance - variance) + 1e-5))
        weight, bias = (stored[name] for name in layer.input[1:])
        for tensor, values in (
            (weight, numpy_helper.to_array(weight) * scale[:, None, None, None]),
            (bias, (numpy_helper.to_array(bias) - mean - share * (own_mean - mean)) * scale + mean),
        ):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float32), tensor.name))
    return model.SerializeToString()
