"""Opening ONNX models."""

from pathlib import Path

import onnxruntime

from copark_ros.core.files import InputError


def session_of(model: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the other cores belong to the other nodes
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_model(path: Path, kind: str) -> onnxruntime.InferenceSession:
    try:
        session = session_of(path)
    except Exception:  # ONNX Runtime's errors share no base class
        raise InputError(f"{path}: not a readable ONNX model; make one with `copark train`") from None
    if session.get_modelmeta().custom_metadata_map.get("copark_format") != kind:
        raise InputError(f"{path}: not a CoPark model of format {kind}; make one with `copark train`")
    return session


def part_of(path: Path, inputs: list[str], outputs: list[str]) -> onnxruntime.InferenceSession:
    """Of a model that `open_model` has accepted."""
    import onnx

    return session_of(onnx.utils.Extractor(onnx.load(path)).extract_model(inputs, outputs).SerializeToString())
