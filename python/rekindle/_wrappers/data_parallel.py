"""nn.DataParallel moves tensors with functions that take only CUDA's.

It also prefers CUDA's devices to ours, through a function that distributed checkpoints use too.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from .. import gpu
from .patching import wrap_everywhere


def _scatter(
    tensor: torch.Tensor, devices: Sequence[int], sizes: Sequence[int] | None, dim: int, streams: object
) -> list[torch.Tensor]:
    parts = tensor.chunk(len(devices), dim) if sizes is None else tensor.split(list(sizes), dim)
    return [part.to(torch.device("gpu", index)) for part, index in zip(parts, devices)]


def _gather(tensors: Sequence[torch.Tensor], dim: int, destination: int) -> torch.Tensor:
    target = torch.device("cpu") if destination == -1 else torch.device("gpu", destination)
    return torch.cat([tensor.to(target) for tensor in tensors], dim)


def _broadcast(tensor: torch.Tensor, devices: Sequence[int]) -> list[torch.Tensor]:
    return [tensor.to(torch.device("gpu", index)) for index in devices]


def _broadcast_coalesced(
    tensors: Sequence[torch.Tensor], devices: Sequence[int], buffer_size: int
) -> list[list[torch.Tensor]]:
    return [[tensor.to(torch.device("gpu", index)) for tensor in tensors] for index in devices]


def _available_device_type(original: Callable[[], str | None]) -> str | None:
    return "gpu" if gpu.is_available() else original()


class _TorchForReplicas:
    """What nn.DataParallel's threads see as torch. They ask CUDA for the device, stream and autocast."""

    cuda = gpu
    amp = SimpleNamespace(autocast=lambda device_type, enabled: torch.autocast("gpu", enabled=enabled))

    def is_autocast_enabled(self) -> bool:
        if torch.__version__ < "2.4":
            return bool(vars(gpu)["is_autocast_enabled"]())
        return torch.is_autocast_enabled("gpu")

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def install() -> None:
    for function in (_scatter, _gather, _broadcast, _broadcast_coalesced):
        setattr(torch._C, function.__name__, function)
    vars(torch.cuda.nccl)["is_available"] = lambda tensors: False
    replicas = vars(importlib.import_module("torch.nn.parallel.parallel_apply"))
    if "accelerator" not in replicas["parallel_apply"].__code__.co_names:  # as later releases ask
        replicas["torch"] = _TorchForReplicas()
    wrap_everywhere(torch._utils, "_get_available_device_type", _available_device_type)
