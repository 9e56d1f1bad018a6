import math

import onnx
import pytest

from copark_ros.core import topics
from copark_ros.core.files import InputError
from copark_ros.core.settings import SHIPPED_HYBRID_MODEL, SHIPPED_MODEL, CanSettings
from copark_ros.policy import swap
from copark_ros.ros.model_loader import checked
from copark_ros.stack.preflight import vision_fingerprint
from support.models import altered
from support.trial import cloned, under_way


def seen(trial):
    trial.heard = []
    return [cloud.points.tobytes() for mail in trial.run(0.3).heard for cloud in mail.get(topics.COLUMNS, ())]


def test_a_model_takes_over_only_once_the_manoeuvre_has_ended(tmp_path):
    trial = under_way("D")
    unswapped, weights = cloned(trial), checked(trial.settings, altered(tmp_path / "other.onnx", 0.9))
    trial.tick({topics.WEIGHTS: [weights]})
    unswapped.tick()
    assert seen(trial) == seen(unswapped) != []
    for each in (trial, unswapped):
        each.car.dead_man = False
    assert seen(trial) != seen(unswapped)


def test_what_could_not_drive_is_refused_by_name(settings, tmp_path):
    renamed = onnx.load(SHIPPED_MODEL)
    onnx.save(onnx.compose.add_prefix(renamed, "other_"), tmp_path / "renamed.onnx")
    (tmp_path / "empty.onnx").touch()
    for path, cause in (
        (tmp_path / "missing.onnx", "is no file"),
        (tmp_path, "is no file"),
        (tmp_path / "empty.onnx", "not a readable"),
        (SHIPPED_HYBRID_MODEL, "not a CoPark model"),
        (tmp_path / "renamed.onnx", "no usable answer"),
        (altered(tmp_path / "nan.onnx", math.nan), "no usable answer"),
    ):
        with pytest.raises(InputError, match=f"{path}: .*{cause}"):
            checked(settings, path)


def test_a_car_that_relies_on_checked_vision_keeps_its_model(settings, tmp_path):
    policy = settings.policy.model_copy(update={"vision_checked": vision_fingerprint(settings)})
    real = settings.model_copy(update={"can": CanSettings(), "policy": policy})
    with pytest.raises(InputError, match="since vision was checked"):
        checked(real, altered(tmp_path / "other.onnx", 0.9))


def test_a_replay_notices_that_the_file_has_changed(settings, tmp_path):
    weights = checked(settings, altered(tmp_path / "other.onnx", 0.9))
    swap.networks.cache_clear()
    altered(tmp_path / "other.onnx", 0.8)
    with pytest.raises(InputError, match="has changed"):
        swap.networks(settings, weights)
