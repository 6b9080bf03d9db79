"""Reductions along the jagged dimension, as scatters, which also gives them gradients."""

from __future__ import annotations

import math
from typing import Any

import torch

_SCATTERS = {"sum": "sum", "mean": "sum", "prod": "prod", "any": "amax", "all": "amin"}
_SCATTERS |= {prefix + end: "a" + end for prefix in ("", "a", "arg") for end in ("max", "min")}
NAMES = {getattr(owner, name): name for owner in (torch, torch.Tensor) for name in _SCATTERS}


def _traced_numbers(offsets: torch.Tensor, rows: int) -> torch.Tensor:
    return offsets.new_empty(rows, dtype=torch.int64)


torch.library.register_fake("rekindle::sequence_numbers", _traced_numbers)


def _identity(scatter: str, dtype: torch.dtype) -> float:
    if scatter in ("sum", "prod") or dtype == torch.bool:
        return scatter in ("prod", "amin")
    lowest, highest = (
        (-math.inf, math.inf) if dtype.is_floating_point else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )
    return lowest if scatter == "amax" else highest


def reduce_sequences(name: str, tensor: Any, keepdim: bool, dtype: torch.dtype | None) -> Any:
    """An empty sequence gives the identity, at position 0."""
    offsets, dim = tensor.offsets(), tensor._ragged_idx
    values = tensor.values().movedim(dim - 1, 0)
    is_whole = not (values.is_floating_point() or values.is_complex())
    if name in ("any", "all"):
        values = values.bool()
    elif name in ("sum", "mean", "prod"):
        values = values.to(dtype or (torch.int64 if is_whole else values.dtype))
    # The first row of each result takes the values that lie in no sequence.
    owners = torch.ops.rekindle.sequence_numbers(offsets, values.size(0)) + 1
    column, shape = (-1, *[1] * (values.dim() - 1)), (offsets.size(0), *values.shape[1:])

    def scattered(source: torch.Tensor, how: str, start: float) -> torch.Tensor:
        places = owners.view(column).expand_as(source)
        return source.new_full(shape, start).scatter_reduce(0, places, source, how, include_self=False)

    def shaped(rows: torch.Tensor) -> torch.Tensor:
        return (rows[1:].unsqueeze(dim) if keepdim else rows[1:]).clone()

    if name == "mean" and (values.is_floating_point() or values.is_complex()):  # divided before it is rounded
        return shaped(scattered(values, "mean", math.nan))
    result = scattered(values, _SCATTERS[name], _identity(_SCATTERS[name], values.dtype))
    if name == "mean":
        return shaped(result / torch.diff(offsets, prepend=offsets[:1]).view(column))
    if name not in ("max", "min", "argmax", "argmin"):
        return shaped(result.byte() if name in ("any", "all") and tensor.dtype == torch.uint8 else result)
    positions = (torch.arange(values.size(0), device=values.device) - offsets[owners - 1]).view(column)
    is_best = (values == result[owners]) | values.isnan()
    first = scattered(positions.where(is_best, values.size(0)), "amin", 0)
    if name.startswith("arg"):
        return shaped(first)
    # The gradient goes to that position alone.
    chosen = scattered(
        values.masked_fill(positions != first[owners], 0), "sum", _identity(_SCATTERS[name], values.dtype)
    )
    return getattr(torch.return_types, name)((shaped(chosen), shaped(first)))
