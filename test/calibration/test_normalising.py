import numpy as np
import onnx

from copark_ros.calibration import normalising
from copark_ros.core.settings import SHIPPED_MODEL
from copark_ros.training.int8 import in_floats


def test_views_of_low_contrast_get_the_usual_statistics_back(monkeypatch):
    monkeypatch.setattr(normalising, "RENDERED_SCENES", 2)
    monkeypatch.setattr(normalising, "PRIOR_SETS", 0)
    usual = normalising.rendered_views()
    hazy = (usual // 2 + 60).reshape(-1, 4, *usual.shape[1:])
    old, new = in_floats(SHIPPED_MODEL), onnx.load_from_string(normalising.refreshed(SHIPPED_MODEL, list(hazy)))
    third = [node for node in old.graph.node if node.op_type == "Conv"][2]
    wanted, before, after = (
        np.array(normalising.statistics(model, third, views))
        for model, views in ((old, usual), (old, hazy), (new, hazy))
    )
    assert np.abs(before - wanted).mean() > 0.05
    assert np.abs(after - wanted).mean() < 0.001
