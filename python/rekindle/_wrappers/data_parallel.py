"""nn.DataParallel moves its batches with C++ functions that take only CUDA tensors, even for one device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch


def _scatter(
    tensor: torch.Tensor, devices: Sequence[int], sizes: Sequence[int] | None, dim: int, streams: object
) -> list[torch.Tensor]:
    parts = tensor.chunk(len(devices), dim) if sizes is None else tensor.split(list(sizes), dim)
    return [part.to(torch.device("gpu", index)) for part, index in zip(parts, devices, strict=False)]


def _gather(tensors: Sequence[torch.Tensor], dim: int, destination: int) -> torch.Tensor:
    target = torch.device("cpu") if destination == -1 else torch.device("gpu", destination)
    return torch.cat([tensor.to(target) for tensor in tensors], dim)


def install() -> None:
    core: Any = torch._C
    core._scatter, core._gather = _scatter, _gather
