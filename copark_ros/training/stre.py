"""The spatio-temporal encoder: the seeing network, with rain suppression in front and four earlier frames beside it.

All that it adds starts at nothing, so it carries on from a network that sees single frames.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from copark_ros.policy.interface import FRAMES, TRACE_CHANNELS
from copark_ros.sensing.view import COLUMNS
from copark_ros.training.vision import WIDTH, Vision

RAIN_CHANNELS, MOTION_CHANNELS = 16, 12
FLOW_WINDOW, FLAT = 5, 0.003  # FLAT keeps the flow near nothing where there is no texture
TAPS = (-2.0, 0.0, 2.0)


def _silent(convolution: nn.Conv2d) -> nn.Conv2d:
    for each in convolution.parameters():
        nn.init.zeros_(each)
    return convolution


class RainBlock(nn.Module):
    """Three convolutions with channel attention, at half the resolution. It adds its answer to the picture."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(3, RAIN_CHANNELS, 4, 2, 1), nn.Conv2d(RAIN_CHANNELS, RAIN_CHANNELS, 3, 1, 1)
        self.attention, self.third = nn.Linear(RAIN_CHANNELS, RAIN_CHANNELS), _silent(nn.Conv2d(RAIN_CHANNELS, 12, 1))

    def forward(self, images: Tensor) -> Tensor:
        x = self.second(self.first(images).relu()).relu()
        x = x * self.attention(x.mean((2, 3))).sigmoid()[:, :, None, None]
        return images + functional.pixel_shuffle(self.third(x), 2)


class Deformable(nn.Module):
    """A convolution along the columns, whose taps go where the features send them."""

    def __init__(self) -> None:
        super().__init__()
        self.offsets, self.mix = (
            _silent(nn.Conv2d(WIDTH, len(TAPS), 1, bias=False)),
            _silent(nn.Conv2d(WIDTH * len(TAPS), WIDTH, 1)),
        )
        self.columns = nn.Buffer(torch.arange(float(COLUMNS // 2)), persistent=False)
        self.taps = nn.Buffer(torch.tensor(TAPS)[:, None, None] + self.columns, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        places = (self.taps + self.offsets(x).float()).flatten(1)
        shares = (1 - (places[:, None] - self.columns[:, None]).abs()).relu()  # linear interpolation, as a matrix
        return self.mix((x[:, :, 0] @ shares).reshape(len(x), -1, 1, len(self.columns)))


def optical_flow(grey: Tensor, before: Tensor) -> Tensor:
    """Pixels to the right and down, by Lucas and Kanade."""
    padded = functional.pad((grey + before) / 4, (1, 1, 1, 1), "replicate")
    x, y, t = (
        padded[:, :, 1:-1, 2:] - padded[:, :, 1:-1, :-2],
        padded[:, :, 2:, 1:-1] - padded[:, :, :-2, 1:-1],
        before - grey,
    )
    products = torch.cat([x * x + FLAT, y * y + FLAT, x * y, x * t, y * t], 1)
    xx, yy, xy, xt, yt = functional.avg_pool2d(products, FLOW_WINDOW, 1, FLOW_WINDOW // 2).split(1, 1)
    return torch.cat([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy)


class Stre(Vision):
    """Of each frame it keeps a small trace, so that on the car a frame is read only once."""

    frames = FRAMES

    def __init__(self) -> None:
        super().__init__()
        self.rain, self.deformable = RainBlock(), Deformable()
        self.tracer, self.motion = nn.Conv2d(3, TRACE_CHANNELS - 1, 4, 2, 1), nn.Conv2d(3, MOTION_CHANNELS, 3, 1, 1)
        self.blend = nn.Conv2d(FRAMES * TRACE_CHANNELS + MOTION_CHANNELS, 32, 1)
        self.fuse = _silent(nn.Conv2d(32, 32, 1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def trace(self, images: Tensor) -> Tensor:
        """Its first channel is the picture in grey."""
        return torch.cat([functional.avg_pool2d(images.mean(1, keepdim=True), 2), self.tracer(images)], 1)

    def step(self, images: Tensor, traces: Tensor, mounting: Tensor) -> Tensor:
        """`traces` is the temporal shift: each group of its channels comes from one frame earlier than the last."""
        grey, before, oldest = (traces[:, n * TRACE_CHANNELS, None] for n in (0, 1, FRAMES - 1))
        moving = self.motion(torch.cat([optical_flow(grey, before).tanh(), 4 * (grey - oldest).abs()], 1)).relu()
        fused = self.fuse(self.blend(torch.cat([traces, moving], 1)).relu())
        x = self.columns(self.image[1:](self.image[0](self.rain(images)) + fused), mounting)
        return self.logits(x + self.deformable(x))

    def forward(self, images: Tensor, mounting: Tensor) -> Tensor:
        """The frames follow one another along the colours, the newest first."""
        frames = images.split(3, 1)
        return self.step(frames[0], torch.cat([self.trace(each) for each in frames], 1), mounting)
