"""From the bird's-eye grid and the target to waypoints: the target query, and a transformer over the tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from copark_ros.core.geometry import Array
from copark_ros.policy.interface import BODY_SIZE
from copark_ros.policy.waypoints import STRIDE_M, TWITCH_M, unrolled
from copark_ros.training.driver import TARGET_FEATURES, body_features, target_features
from copark_ros.training.e2e.lift import Size

HEADS, HEAT_CELLS = 4, 4  # the latter across each token
SOFT_EDGE_M, GLOW_M = 0.3, 6.0
# Where the decoder reads the grid round each waypoint: as shares of the half length and half width, plus metres.
_RIM = [(x, y) for x in (-1, 1) for y in (-1, -0.4, 0.4, 1)] + [(x, y) for x in (-0.6, 0, 0.6) for y in (-1, 1)]
FEELERS = [(x, y, m * int(x), m * int(y)) for x, y in _RIM for m in (0.15, 0.6)]
FEELERS += [(x, y, m * x, 0.6 * m * y) for x in (-1, 1) for y in (-1, 0, 1) for m in (1.3, 2.2)]


def _turned(x: Tensor, y: Tensor, yaw: Tensor) -> tuple[Tensor, Tensor]:
    return yaw.cos() * x - yaw.sin() * y, yaw.sin() * x + yaw.cos() * y


def _relative(frame: Tensor, pose: Tensor) -> Tensor:
    x, y, yaw = (pose - frame).unbind(-1)
    return torch.stack([*_turned(x, y, -frame[..., 2]), torch.atan2(yaw.sin(), yaw.cos())], -1)


def _mixer(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))


class Decoder(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size, width, side = size, size.width, size.cells // 16
        self.ground = nn.Sequential(nn.Conv2d(1 + size.context, size.ground, 4, 2, 1), nn.ReLU())
        self.wider = nn.Sequential(nn.Conv2d(size.ground, size.ground, 3, 1, 1), nn.ReLU())
        self.patches = nn.Sequential(
            nn.Conv2d(size.ground, width // 4, 4, 4), nn.ReLU(), nn.Conv2d(width // 4, width, 2, 2)
        )
        self.heat, self.places = (
            nn.Conv2d(2, width, HEAT_CELLS, HEAT_CELLS),
            nn.Parameter(0.3 * torch.randn(side**2, width)),
        )
        self.query = nn.MultiheadAttention(width, HEADS, batch_first=True) if size.target_query else None
        self.joined, self.mixer = None if size.target_query else nn.Linear(2 * width, width), _mixer(width)
        self.entry = nn.Sequential(
            nn.Linear(TARGET_FEATURES + BODY_SIZE + 8 + len(FEELERS) * size.ground, 2 * width),
            nn.SiLU(),
            nn.Linear(2 * width, width),
        )
        self.order = nn.Parameter(0.02 * torch.randn(size.waypoints, width))
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, HEADS, 3 * width, 0.0, functional.silu, batch_first=True, norm_first=True)
            for _ in range(size.layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 + 4 * size.bins))
        spots = (torch.arange(HEAT_CELLS * side) + 0.5) * 16 / HEAT_CELLS - size.cells / 2
        self.spots_m = nn.Buffer(spots * size.cell_m, persistent=False)
        self.feelers = nn.Buffer(torch.tensor(FEELERS).T, persistent=False)
        self.values = nn.Buffer(
            torch.stack([torch.linspace(0, STRIDE_M, size.bins), torch.linspace(-1, 1, size.bins)]), persistent=False
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _heat_map(self, body: Tensor, goal: Tensor) -> Tensor:
        """The slot, with a glow that reaches the grid from outside it, and which of its ends is the front."""
        (x, y, yaw), (centre, half_length, half_width) = (each.T[:3, :, None, None] for each in (goal, body))
        along, across = _turned(self.spots_m + centre - x, self.spots_m[:, None] - y, -yaw)
        outside = torch.maximum((along - centre).abs() - half_length, across.abs() - half_width)
        heat = (-outside / SOFT_EDGE_M).sigmoid() + (-outside.relu() / GLOW_M).exp()
        return torch.stack([heat, heat * (along - centre).tanh()], 1)

    def survey(self, grid: Tensor, body: Tensor, goal: Tensor) -> tuple[Tensor, Tensor]:
        """A finer grid of features, and the memory that the tokens attend to."""
        ground = self.ground(3 * grid)
        ground = ground + self.wider(ground)
        seen, target = (each.flatten(2).mT for each in (self.patches(ground), self.heat(self._heat_map(body, goal))))
        if self.query:
            target, seen = target + self.places, seen + self.places
            memory = target + self.query(target, seen, seen, need_weights=False)[0]
        else:
            assert self.joined
            memory = self.joined(torch.cat([target, seen], -1)) + self.places
        return ground, memory + self.mixer(memory)

    def _felt(self, ground: Tensor, body: Tensor, poses: Tensor) -> Tensor:
        """The grid round the car at each pose. Attention alone would take far longer to learn a hand's width."""
        (x, y, yaw), (centre, half_length, half_width) = poses[..., None].unbind(2), body.T[:3, :, None, None]
        along, across, ahead_m, aside_m = self.feelers
        dx, dy = _turned(centre + along * half_length + ahead_m, across * half_width + aside_m, yaw)
        spots = torch.stack([x + dx - centre, y + dy], -1) / (self.size.cells * self.size.cell_m / 2)
        return functional.grid_sample(ground.float(), spots, align_corners=False).permute(0, 2, 3, 1).flatten(2)

    def forward(
        self, ground: Tensor, memory: Tensor, body: Tensor, goal: Tensor, steps: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each step: the logits of reverse, the end and forward, and those of each way's length and curvature."""
        (cars, count), poses, bodies = steps.shape[:2], steps[..., :3], body.repeat_interleave(steps.shape[1], 0)
        aims = torch.cat(
            [target_features(_relative(goal[:, None], poses).flatten(0, 1), bodies), body_features(bodies)], -1
        )
        own = [poses[..., :2] / 5, poses[..., 2:].sin(), poses[..., 2:].cos(), 2 * steps[..., 3:]]
        x = self.entry(torch.cat([aims.unflatten(0, (cars, count)), *own, self._felt(ground, body, poses)], -1))
        x, earlier = x + self.order[:count], nn.Transformer.generate_square_subsequent_mask(count, x.device)
        for layer in self.layers:
            x = layer(x, memory, earlier, tgt_is_causal=True)
        logits = self.head(x).float()
        return logits[..., :3], logits[..., 3:].unflatten(-1, (2, 2, -1))

    def answers(self, ways: Tensor, bins: Tensor) -> Tensor:
        """As `waypoints` lays them out. A length is the median, since most are whole strides; a curvature the mean."""
        chances = bins.softmax(-1)
        length_m = (chances[..., 0, :].cumsum(-1) < 0.5).float().sum(-1).mul(self.values[0, 1]).clamp(min=TWITCH_M)
        bend = (chances[..., 1, :] * self.values[1]).sum(-1)
        return torch.cat([ways, torch.stack([length_m, bend], -1).flatten(-2)], -1)

    def tokens(self, grid: Tensor, body: Tensor, goal: Tensor, begins: Array, locks: Array, count: int = 0) -> Array:
        """As the car would get them, or only the first `count`."""
        surveyed = self.survey(grid, body, goal)

        def decode(steps: Array) -> Array:
            return (
                self.answers(*self(*surveyed, body, goal, torch.from_numpy(steps).to(grid.device)))[:, -1].cpu().numpy()
            )

        return unrolled(decode, begins, locks, count or self.size.waypoints)

    def loss(self, ways: Tensor, bins: Tensor, tokens: Tensor) -> Tensor:
        """The first tokens count most, since only they are driven before the next look."""
        known, (way, length_m, bend) = tokens[..., 0].isfinite(), tokens.nan_to_num().unbind(-1)
        chosen = torch.where((way > 0)[..., None, None], bins[:, :, 1], bins[:, :, 0])
        apart = (self.values - torch.stack([length_m, bend], -1)[..., None]) / self.values.diff()[:, :1]
        sizes = -((-apart.square()).softmax(-1) * chosen.log_softmax(-1)).sum((-1, -2))
        each = 2 * functional.cross_entropy(ways.mT, way.long() + 1, reduction="none") + way.abs() * sizes
        weights = known * (0.3 + 2 * 0.6 ** torch.arange(tokens.shape[1], device=tokens.device))
        return (weights * each).sum() / weights.sum()
