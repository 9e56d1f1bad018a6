"""The network that marks slots' corners in a picture from above, and its training."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, smooth_l1_loss

from copark_ros.sensing import slots
from copark_ros.sensing.slots import CORNER, ENTRANCE, INWARD_X, INWARD_Y, TAKEN, TO_X, TO_Y
from copark_ros.training import learning
from copark_ros.training.lessons import Lessons, study
from copark_ros.training.slot_data import UNLABELLED, Pictures, render
from copark_ros.training.vision import Vision, layer

SLOTS = Lessons(
    name="slots", steps=16_000, batch=16, rate=3e-3, last_rate_share=0.01, shard_scenes=20, steps_per_shard=65
)
CHANCES = [CORNER, ENTRANCE, TAKEN]
MATCH_M = 0.15


def _layer(before: int, after: int, stride: int = 1) -> nn.Module:
    return layer(before, after, (2 + stride,) * 2 if before == 3 else (3, 3), (stride, stride))


class SlotNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_layer(3, 16, 2), _layer(16, 32, 2))
        self.fine, self.halve = _layer(32, 32), _layer(32, 64, 2)
        self.middle, self.halve_again = _layer(64, 64), _layer(64, 64, 2)
        self.coarse = nn.ModuleList(_layer(64, 64) for _ in range(4))
        self.joined, self.head = _layer(64, 64), nn.Conv2d(64, slots.CHANNELS, 1)
        self.head.bias.data[CHANCES] = torch.tensor([-4.0, -3.0, 0.0])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def logits(self, pictures: Tensor) -> Tensor:
        x = self.stem(Vision.normalise(pictures))
        x = self.halve(x + self.fine(x))
        x = x + self.middle(x)
        wide = self.halve_again(x)
        for each in self.coarse:
            wide = wide + each(wide)
        x = x + interpolate(wide, scale_factor=2.0)
        return self.head(x + self.joined(x)).float()

    def forward(self, picture: Tensor) -> Tensor:
        logits = self.logits(picture[None])[0]
        is_chance = torch.tensor([channel in CHANCES for channel in range(slots.CHANNELS)], device=picture.device)
        return torch.where(is_chance[:, None, None], logits.sigmoid(), logits)


def _turned(pixels: Tensor, labels: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    for axis, channels in ((2, [TO_X, INWARD_X]), (1, [TO_Y, INWARD_Y])):
        if rng.random() < 0.5:
            pixels, labels = pixels.flip(axis), labels.flip(axis + 1)
            labels[:, channels] *= -1
    if rng.random() < 0.2:
        pixels, labels = pixels.transpose(1, 2).contiguous(), labels.transpose(2, 3)
        labels = labels[:, [CORNER, TO_Y, TO_X, INWARD_Y, INWARD_X, ENTRANCE, TAKEN]]
    return pixels, labels


def _loss(network: SlotNetwork, batch: list[Tensor], rng: np.random.Generator) -> Tensor:
    pixels, labels = _turned(batch[0], batch[1], rng)
    with learning.mixed_precision(pixels.device.type):
        logits = network.logits(pixels)
    wrong = binary_cross_entropy_with_logits(logits[:, CHANCES], labels[:, CHANCES].clamp(min=0), reduction="none")
    corner, entrance, taken = wrong.unbind(1)
    vectors = slice(TO_X, INWARD_Y + 1)
    off = smooth_l1_loss(logits[:, vectors], labels[:, vectors], reduction="none", beta=0.05).sum(1)
    at_corner, in_slot = labels[:, CORNER], labels[:, TAKEN] != UNLABELLED
    return 20 * (corner * (1 + at_corner) + 0.3 * entrance + off * at_corner + 0.04 * taken * in_slot).mean()


@torch.no_grad()
def measure(network: SlotNetwork, held_back: Pictures) -> dict[str, float]:
    network.eval()
    found = labelled = matched = wrongly_free = 0
    for picture, labels in zip(*held_back, strict=True):
        ours, truth = slots.read_slots(network(learning.on_device(picture)).cpu().numpy()), slots.read_slots(labels)
        pairs = [(a, b) for a in ours for b in truth if max(abs(a.left - b.left), abs(a.right - b.right)) < MATCH_M]
        found, labelled, matched = found + len(ours), labelled + len(truth), matched + len(pairs)
        wrongly_free += sum(a.free and not b.free for a, b in pairs)
    network.train()
    return {"precision": matched / max(1, found), "recall": matched / max(1, labelled), "wrongly free": wrongly_free}


def train_slots(checkpoint: Path, lessons: Lessons) -> SlotNetwork:
    torch.manual_seed(lessons.seed)
    network = SlotNetwork()

    def shard(number: int) -> Pictures:
        return render(f"{lessons.name}-{lessons.seed}-{number}", lessons.shard_scenes)

    study(checkpoint, network, lessons, shard, _loss, measure)
    return network
