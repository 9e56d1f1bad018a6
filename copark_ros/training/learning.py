"""What the learners share: the optimiser, its schedule, the device, mixed precision and checkpoints."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from copark_ros.core.files import InputError
from copark_ros.core.geometry import Array

CHECKPOINT_FORMAT = 1
FAST_BFLOAT16 = {"cpu": torch.cpu._is_avx512_bf16_supported(), "cuda": True}
DEVICE = "cuda" if torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False) else "cpu"


def mixed_precision(device: str = "cpu") -> torch.autocast:
    return torch.autocast(device, torch.bfloat16, enabled=FAST_BFLOAT16[device])


def on_device(values: Array | Tensor) -> Tensor:
    """Without waiting for a GPU to catch up."""
    return torch.as_tensor(values).to(DEVICE, non_blocking=True)


class _Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal. PyTorch's own insists on bfloat16, which most processors run twenty times slower."""

    def __init__(self, matrices: list[Tensor], rate: float, decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - group["momentum"])
            update = _orthogonal(matrix.grad.lerp(momentum, group["momentum"]))
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(update, alpha=0.2 * group["lr"] * max(matrix.shape) ** 0.5)  # as large as AdamW's steps


def _orthogonal(matrix: Tensor) -> Tensor:
    """Roughly, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    x = matrix / matrix.norm().clamp(min=1e-7)
    with mixed_precision(x.device.type):
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Optimiser:
    """Muon for the hidden weight matrices, AdamW for the rest. Muon sees a convolution's kernel as a matrix."""

    def __init__(self, model: nn.Module, hidden: list[Tensor], rate: float, decay: float) -> None:
        self.model, self.rate = model, rate
        self.matrices = [(weight, _as_matrix(weight.detach())) for weight in hidden]
        rest = [each for each in model.parameters() if all(each is not weight for weight in hidden)]
        self.parts = (
            _Muon([matrix for _, matrix in self.matrices], rate, decay),
            torch.optim.AdamW(rest, rate, betas=(0.9, 0.99), weight_decay=0, fused=True),
        )

    def step(self, loss: Tensor, share_of_rate: float) -> None:
        self.model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for weight, matrix in self.matrices:
            assert weight.grad is not None
            matrix.grad = _as_matrix(weight.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = self.rate * share_of_rate
            part.step()


def _as_matrix(weight: Tensor) -> Tensor:
    """A view. Convolutions are stored channels last."""
    return weight if weight.dim() == 2 else weight.permute(0, 2, 3, 1).view(len(weight), -1)


def save(path: Path, model: nn.Module, optimiser: Optimiser | None = None, **progress: Any) -> None:
    """Write through a rename, so that an interrupted run never leaves half a checkpoint."""
    content = {
        "format": CHECKPOINT_FORMAT,
        "model": model.state_dict(),
        "optimiser": [part.state_dict() for part in optimiser.parts] if optimiser else [],
        "progress": progress,
    }
    torch.save(content, path.with_suffix(".tmp"))
    path.with_suffix(".tmp").replace(path)


def load(path: Path, model: nn.Module, optimiser: Optimiser | None = None) -> dict[str, Any]:
    """Restore the weights and, if given, the optimiser. Returns the saved progress."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        if content["format"] != CHECKPOINT_FORMAT:
            raise ValueError("another format")
        model.load_state_dict(content["model"])
    except Exception as error:
        raise InputError(
            f"{path}: not a usable checkpoint ({type(error).__name__}); move it away to train anew"
        ) from None
    for part, state in zip(optimiser.parts if optimiser else (), content["optimiser"], strict=False):
        part.load_state_dict(state)
    return content["progress"]
