"""Vision's convolutions in eight bits, which run faster, and the way back for whatever changes their weights."""

import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from onnx import numpy_helper

from copark_ros.training.vision_data import Samples


def quantise(source: Path, typical: Samples, path: Path) -> None:
    """The head stays as it is, since an expected error hangs on its small chances.

    Weights get seven bits. With eight, processors without VNNI would overflow, and so give other answers.
    """
    from onnxruntime import quantization

    graph = onnx.load(source).graph
    ones = {each.name: np.ones([n.dim_value for n in each.type.tensor_type.shape.dim], "f") for each in graph.input}
    fours = (part.reshape(-1, *ones["views"].shape[:-3], *part.shape[1:]) for part in typical[:2])
    feeds = (ones | {"views": views, "cameras": np.tile(at[..., :1], 3)} for views, at in zip(*fours, strict=True))
    weights = {node.name: node.input[1] for node in graph.node if node.op_type == "Conv"}
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        prepared, done = Path(scratch, "prepared.onnx"), Path(scratch, "done.onnx")
        quantization.quant_pre_process(source, prepared, skip_optimization=True, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            done,
            SimpleNamespace(get_next=partial(next, feeds, None)),
            op_types_to_quantize=["Conv", "Relu"],
            nodes_to_exclude=[node for node, name in weights.items() if "vision." not in name or ".head." in name],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        done.replace(path)


def in_floats(path: Path) -> onnx.ModelProto:
    """The model with its weights under their own names, and nothing rounded between its layers."""
    model = onnx.load(path)
    graph, renamed, kept = model.graph, dict[str, str](), []
    stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    convolved = {node.output[0] for node in graph.node if node.op_type == "Conv"}
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        if node.op_type == "DequantizeLinear" and node.input[0] in stored:
            renamed[node.output[0]] = name = node.input[0].removesuffix("_quantized")
            stored[name] = (stored[node.input[0]].T * stored[node.input[1]]).T.astype(np.float32)
        elif node.op_type == "QuantizeLinear" and node.input[0] in convolved and node.input[0].startswith("relu"):
            kept.append(onnx.helper.make_node("Relu", node.input[:1], node.output))  # the rounding had stood in for it
        elif node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            renamed[node.output[0]] = node.input[0]
        else:
            kept.append(node)
    used = {name for node in kept for name in node.input}
    weights = [numpy_helper.from_array(values, name) for name, values in stored.items() if name in used]
    graph.CopyFrom(onnx.helper.make_graph(kept, graph.name, graph.input, graph.output, weights))
    return onnx.shape_inference.infer_shapes(model)
