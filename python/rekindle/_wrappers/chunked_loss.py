"""Torch's chunked linear_cross_entropy sums half types in float32 only on the devices that it knows."""

from __future__ import annotations

from collections.abc import Callable

import torch

from .patching import wrap


def _sum_dtype(
    original: Callable[..., torch.dtype | None], dtype: torch.dtype, device: torch.device | None
) -> torch.dtype | None:
    return original(dtype, torch.device("cpu") if device is not None and device.type == "gpu" else device)


def install() -> None:
    options, name = getattr(torch.nn, "LinearCrossEntropyOptions", None), "_resolve_auto_acc_dtype"
    if hasattr(options, name):
        wrap(options, name, _sum_dtype)
        setattr(options, name, staticmethod(getattr(options, name)))
