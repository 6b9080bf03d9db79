"""Torch's chunked linear_cross_entropy keeps half types' logits and sums in float32 only on the CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .patching import wrap


def _adjust(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Fills in the defaults as for the CPU, which computes half types in float32 as we do."""
    arguments, keywords = pytree.tree_map_only(
        torch.device,
        lambda device: torch.device("cpu") if device.type == "gpu" else device,
        (arguments, keywords),
    )
    return original(*arguments, **keywords)


def install() -> None:
    options = getattr(torch.nn, "LinearCrossEntropyOptions", None)
    if hasattr(options, "_adjust"):
        wrap(options, "_adjust", _adjust)
