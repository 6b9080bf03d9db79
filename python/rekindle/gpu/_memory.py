"""The caching allocator's figures, which torch.accelerator reads from it."""

from __future__ import annotations

import torch

from ._device import DeviceLike, index_of, is_initialized


def empty_cache() -> None:
    if is_initialized():
        torch.accelerator.empty_cache()


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    return torch.accelerator.memory_stats(index_of(device))


def memory_allocated(device: DeviceLike = None) -> int:
    return torch.accelerator.memory_allocated(index_of(device))


def max_memory_allocated(device: DeviceLike = None) -> int:
    return torch.accelerator.max_memory_allocated(index_of(device))


def memory_reserved(device: DeviceLike = None) -> int:
    return torch.accelerator.memory_reserved(index_of(device))


def max_memory_reserved(device: DeviceLike = None) -> int:
    return torch.accelerator.max_memory_reserved(index_of(device))


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    torch.accelerator.reset_peak_memory_stats(index_of(device))


def reset_accumulated_memory_stats(device: DeviceLike = None) -> None:
    torch.accelerator.reset_accumulated_memory_stats(index_of(device))


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """Free and total bytes. Where the driver does not tell, free is what this process does not hold."""
    return torch.accelerator.get_memory_info(index_of(device))
