"""Lift-Splat-Shoot: each column's features are spread along its ray by its chances of depth, and summed on a grid."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from copark_ros.core.geometry import Array
from copark_ros.sensing.view import COLUMN_COS, COLUMN_SIN, COLUMNS, FAR_M, ROWS
from copark_ros.training.vision import BINS, WIDTH, Vision, to_metres


@dataclass(frozen=True)
class Size:
    efficient_net: bool = False  # or the shipped vision's few convolutions
    cells: int = 112
    cell_m: float = 0.125
    context: int = 2  # features of a column, beside its depth
    ground: int = 8  # channels of the grid that the decoder reads
    width: int = 96
    layers: int = 2
    waypoints: int = 16
    bins: int = 33
    target_query: bool = True  # or concatenation


SIZES = {"small": Size(), "published": Size(True, 200, 0.1, 63, 64, 384, 4, 30, 1200)}


def efficient_net() -> nn.Module:
    """B4 as far as its stride of 16, in the shape that `Vision` folds into columns."""
    from torchvision.models import efficientnet_b4

    return nn.Sequential(
        nn.Upsample(scale_factor=2, mode="bilinear"),
        efficientnet_b4().features[:6],
        nn.Conv2d(160, 64, 1),
        nn.Upsample((ROWS // 8, COLUMNS // 2), mode="bilinear"),
    )


def in_bytes(grid: Tensor) -> Array:
    return (255 * grid).round().byte().numpy()


def mounting_of(cameras: Tensor) -> Tensor:
    """As `Vision` takes it, for every view of every car."""
    at_end = torch.tensor([1.0, 1.0, 0.0, 0.0], device=cameras.device).expand(len(cameras), 4)
    return torch.stack([cameras[..., 2], at_end], -1).flatten(0, 1)


class Lift(nn.Module):
    def __init__(self, size: Size, vision: Vision) -> None:
        super().__init__()
        self.size, self.vision, self.context = size, vision, nn.Conv2d(WIDTH, size.context, 1)
        nn.init.normal_(self.context.weight, std=0.01)
        ranges = to_metres(torch.arange(float(BINS)))
        ways = torch.stack([torch.from_numpy(COLUMN_COS), torch.from_numpy(COLUMN_SIN)], -1)
        self.rays = nn.Buffer(ways[:, :, None] * ranges[ranges < FAR_M, None], persistent=False)

    def forward(self, views: Tensor, cameras: Tensor, body: Tensor) -> tuple[Tensor, Tensor]:
        """The grid round the car's middle, from 0 to 1, with x along its rows; and the logits of depth."""
        cars, cells, views = len(views), self.size.cells, views.flatten(0, 1)
        columns = self.vision.columns(self.vision.image(self.vision.normalise(views)), mounting_of(cameras))
        logits, context = self.vision.logits(columns), self.context(columns)[:, :, 0].float().sigmoid()
        features = torch.cat([torch.ones_like(context[:, :1]), context], 1).repeat_interleave(2, -1)
        lit = views.flatten(1).float().amax(1) > 0  # a lost camera's view is all zeros
        chances = logits.softmax(-1)[..., : self.rays.shape[2]] * lit[:, None, None]
        lifted = (features[..., None] * chances[:, None]).unflatten(0, (cars, 4)).transpose(1, 2).flatten(2)

        x = cameras[:, :, None, None, 0] - body[:, 0, None, None, None] + self.rays[..., 0]
        y = cameras[:, :, None, None, 1] + self.rays[..., 1]
        column, row = ((each / self.size.cell_m + cells / 2 + 1).clamp(0, cells + 1).long() for each in (x, y))
        places = (row * (cells + 2) + column).flatten(1)[:, None].expand_as(lifted)
        summed = lifted.new_zeros(*lifted.shape[:2], (cells + 2) ** 2).scatter_add(2, places, lifted)
        return summed.unflatten(2, (cells + 2, cells + 2))[..., 1:-1, 1:-1].tanh(), logits  # the rim took the rest
