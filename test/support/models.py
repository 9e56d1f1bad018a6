import onnx

from copark_ros.core.settings import SHIPPED_MODEL


def altered(path, factor):
    """The shipped model, with the weights of vision's last layer times `factor`."""
    model = onnx.load(SHIPPED_MODEL)
    weight = next(each for each in model.graph.initializer if each.name == "vision.head.weight")
    values = onnx.numpy_helper.to_array(weight)
    weight.CopyFrom(onnx.numpy_helper.from_array(values * values.dtype.type(factor), weight.name))
    onnx.save(model, path)
    return path
