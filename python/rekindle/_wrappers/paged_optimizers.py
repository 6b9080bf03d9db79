"""The paged optimizers of bitsandbytes ask for CUDA's managed memory. Ours keep their state in pinned memory,
and the backend stages it for each update."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from .patching import after_import, wrap

_LEAST_PAGED = 100_000  # elements, as on CUDA


def _on_the_host(state: torch.Tensor) -> torch.Tensor:
    paged = torch.empty(state.shape, dtype=state.dtype, pin_memory=True).copy_(state)
    paged.is_paged = True  # type: ignore[attr-defined]
    return paged


def _state_buffer(
    original: Callable[..., Any], optimizer: Any, p: Any, dtype: torch.dtype = torch.float32
) -> Any:
    return torch.zeros(p.shape, dtype=dtype, device=p.device) if p.is_gpu else original(optimizer, p, dtype)


def _prefetch(original: Callable[..., None], optimizer: Any, p: Any) -> None:
    """It comes before each update, so it also pages a state that was loaded."""
    if not p.is_gpu:
        return original(optimizer, p)
    state = optimizer.state[p]
    for key in ("state1", "state2"):
        if optimizer.is_paged and p.numel() >= _LEAST_PAGED and key in state and state[key].is_gpu:
            state[key] = _on_the_host(state[key])
    return None


def _adapt(module: ModuleType) -> None:
    wrap(module.Optimizer8bit, "get_state_buffer", _state_buffer)
    wrap(module.Optimizer8bit, "prefetch_state", _prefetch)


def _double_buffer(
    original: Callable[..., Any], optimizer: Any, p: Any, dtype: torch.dtype = torch.float32
) -> Any:
    return (
        torch.zeros(2, *p.shape, dtype=dtype, device=p.device) if p.is_gpu else original(optimizer, p, dtype)
    )


def install() -> None:
    after_import("bitsandbytes.optim.optimizer", _adapt)
    after_import(
        "bitsandbytes.optim.ademamix",
        lambda it: wrap(it.AdEMAMix, "_get_state_double_buffer", _double_buffer),
    )
