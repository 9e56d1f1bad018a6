"""The seeing network: one camera's view in, the free distance along each of its columns out."""

import math

import torch
from torch import Tensor, nn

from copark_ros.sensing.view import AZIMUTHS_RAD, COLUMNS, RANGE_M, ROWS

# Distance is classified, not regressed: at the edge of a car the mean of "near" and "far" would be a phantom.
BINS, BIN_OFFSET_M = 48, 0.35
BIN_STEP = math.log(1 + RANGE_M / BIN_OFFSET_M) / (BINS - 1)
PEAK_BINS = 3
# With this chance of something nearer than the likeliest distance, the ground between is not free. The outer columns
# glance along the car's own body, where most doubts are phantoms that would pin the car.
DOUBT = torch.where(torch.from_numpy(abs(AZIMUTHS_RAD)) < math.radians(70), 1 / 3, 1.0)[:, None]
WIDTH = 128


def to_bins(range_m: Tensor) -> Tensor:
    return (1 + range_m / BIN_OFFSET_M).log() / BIN_STEP


def to_metres(bins: Tensor) -> Tensor:
    return BIN_OFFSET_M * ((bins * BIN_STEP).exp() - 1)


def layer(before: int, after: int, kernel: tuple[int, int], stride: tuple[int, int], dilation: int = 1) -> nn.Module:
    padding = ((kernel[0] - 1) // 2, dilation * (kernel[1] - 1) // 2)
    convolution = nn.Conv2d(before, after, kernel, stride, padding, (1, dilation), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class Vision(nn.Module):
    """A few image convolutions, then each column is folded into a vector and read with its neighbours."""

    frames = 1

    def __init__(self) -> None:
        super().__init__()
        self.image = nn.Sequential(
            layer(3, 32, (4, 4), (2, 2)), layer(32, 32, (3, 3), (2, 1)), layer(32, 64, (3, 3), (2, 1))
        )
        self.fold = nn.Conv2d(64, WIDTH, (ROWS // 8, 1), bias=False)
        self.place = nn.Parameter(torch.zeros(1, WIDTH, 1, COLUMNS // 2))
        self.mounting = nn.Linear(2, WIDTH)
        self.context = nn.Linear(WIDTH, WIDTH)
        self.neighbours = nn.ModuleList(layer(WIDTH, WIDTH, (1, 3), (1, 1), gap) for gap in (1, 2, 4, 8, 2, 1))
        self.head = nn.Conv2d(WIDTH, 2 * BINS, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @staticmethod
    def normalise(views: Tensor) -> Tensor:
        """Bytes (image, row, column, colour) to centred logarithms, which exposure and white balance do not move."""
        rows = (views.float() + 10).log().flatten(2)  # ONNX Runtime is slow along an axis as short as the colours
        means = rows.mean(1).unflatten(1, views.shape[2:]).mean(1).repeat(1, views.shape[2])
        return (2 * (rows - means[:, None])).reshape(views.shape).permute(0, 3, 1, 2)

    def forward(self, images: Tensor, mounting: Tensor) -> Tensor:
        """Logits (image, column, bin). `mounting` is each camera's height and whether it sits at an end of the car."""
        return self.logits(self.columns(self.image(images), mounting))

    def columns(self, features: Tensor, mounting: Tensor) -> Tensor:
        placed = self.mounting(torch.stack([6 * (mounting[:, 0] - 0.9), mounting[:, 1] - 0.5], -1))
        x = self.fold(features)
        x = x + self.place.to(x.dtype) + placed[:, :, None, None]
        for n, each in enumerate(self.neighbours):
            x = x + each(x)
            if n == 2:
                x = x + self.context(x.mean((2, 3)))[:, :, None, None]
        return x

    def logits(self, x: Tensor) -> Tensor:
        return self.head(x).permute(0, 2, 3, 1).reshape(-1, COLUMNS, BINS).float()

    @staticmethod
    def decode(logits: Tensor) -> tuple[Tensor, Tensor]:
        """How far the ground is surely free, and the expected error of that distance."""
        bins, chance = torch.arange(BINS, dtype=torch.float32, device=logits.device), logits.softmax(-1)
        likeliest = chance.argmax(-1, keepdim=True).float()
        doubted = (chance.cumsum(-1) < DOUBT.to(logits.device)).float().sum(-1, keepdim=True)
        middle = torch.where(doubted < likeliest - PEAK_BINS, doubted, likeliest)
        peak = chance * ((bins - middle).abs() <= PEAK_BINS)
        range_m = to_metres((peak * bins).sum(-1) / peak.sum(-1))
        return range_m, (chance * (to_metres(bins) - range_m[..., None]).abs()).sum(-1)
