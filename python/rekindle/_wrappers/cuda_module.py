"""Points torch.cuda at torch.gpu."""

from __future__ import annotations

import functools
import os
from typing import Any

import torch

from .. import _C, gpu
from .cuda_c import compile_kernel


def device_count() -> int:
    """NVIDIA's drivers apply CUDA_VISIBLE_DEVICES themselves. Hiding everything must work with any driver."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip()
    return 0 if not visible or visible.startswith("-") else gpu.device_count()


def is_available() -> bool:
    return device_count() > 0


def exchange_device(index: int) -> int:
    if index < 0:
        return -1
    previous = gpu.current_device()
    gpu.set_device(index)
    return previous


class _DefaultGenerators:
    """torch.cuda's tuple, without opening a driver before it is read."""

    def __len__(self) -> int:
        return device_count()

    def __getitem__(self, index: int) -> torch.Generator:
        return _C.default_generator(range(len(self))[index])


class _NoMarkers:
    """NVTX marks ranges for NVIDIA's profilers. CPU builds of torch raise instead of ignoring them."""

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: 0


def replace(name: str, replacement: object) -> None:
    """In torch.cuda and in its modules, wherever this release has the name."""
    cuda: Any = torch.cuda
    for module in (cuda, cuda.graphs, cuda.memory, cuda.random, cuda.streams):
        if name in vars(module):
            setattr(module, name, replacement)


def install() -> None:
    cuda: Any = torch.cuda
    replacements: dict[str, object] = {
        name: getattr(gpu, name) for name in gpu.__all__ if hasattr(cuda, name)
    }
    replacements |= {
        "_compile_kernel": compile_kernel,
        "_exchange_device": exchange_device,
        "_maybe_exchange_device": lambda index: exchange_device(index),  # Dynamo wants two functions
        "can_device_access_peer": lambda device, peer_device: False,
        "default_generators": _DefaultGenerators(),
        "device_count": device_count,
        "get_sync_debug_mode": lambda: 0,
        "ipc_collect": lambda: None,
        "is_available": is_available,
        "max_memory_cached": gpu.max_memory_reserved,
        "memory_cached": gpu.memory_reserved,
        "reset_max_memory_allocated": gpu.reset_peak_memory_stats,
        "reset_max_memory_cached": gpu.reset_peak_memory_stats,
    }
    for name, replacement in replacements.items():
        replace(name, replacement)
    cuda.nvtx._nvtx = _NoMarkers()
    vars(cuda.profiler).update(start=lambda: None, stop=lambda: None)
    # Libraries reach past torch.cuda for these, which only a CUDA build of torch has.
    vars(torch._C).update(
        _cuda_clearCublasWorkspaces=lambda: None,
        _cuda_emptyCache=lambda: gpu.empty_cache(),
        _cuda_getDevice=lambda: gpu.current_device(),
        _cuda_setDevice=lambda index: gpu.set_device(index),
        _cuda_synchronize=lambda: gpu.synchronize(),
    )
    vars(torch.distributed)["is_nccl_available"] = lambda: (
        True
    )  # the name always serves, through Gloo if it must

    backends: Any = torch.backends
    backends.mps.is_available = functools.lru_cache(lambda: False)  # Dynamo expects a cached function
    # Dynamo refuses one function under both torch.mps.synchronize and torch.cuda.synchronize.
    vars(torch.mps).update(
        is_available=lambda: False, synchronize=lambda: gpu.synchronize(), empty_cache=gpu.empty_cache
    )
