"""A stage's progress, in the log and as curves for TensorBoard."""

import logging
import time
from pathlib import Path

from tensorboardX import SummaryWriter

log = logging.getLogger(__name__)


class Curves:
    """They go beside the checkpoint, under its name."""

    def __init__(self, checkpoint: Path, first_step: int) -> None:
        self._name, self._folder = checkpoint.stem, checkpoint.parent / "curves" / checkpoint.stem
        self._first_step, self._began = first_step, time.monotonic()

    def note(self, step: int, steps: int, values: dict[str, float]) -> None:
        values = {"steps a second": (step - self._first_step) / (time.monotonic() - self._began), **values}
        log.info(
            "%s %d/%d: %s", self._name, step, steps, ", ".join(f"{key} {each:.3g}" for key, each in values.items())
        )
        with SummaryWriter(str(self._folder), filename_suffix=f".{step}") as writer:
            for key, each in values.items():
                writer.add_scalar(key.replace(" ", "_"), each, step)
