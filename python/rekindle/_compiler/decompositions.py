"""Operators that are worth more in pieces, which fuse with their neighbours, than as their eager kernels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch._prims_common import suggest_memory_format

from .._graph.packed import PACKED_PRODUCTS

aten = torch.ops.aten

_BATCH_NORMS = [
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten._native_batch_norm_legit_no_training,
    aten.native_batch_norm,
]
_BY_TORCH = [aten.native_batch_norm_backward, aten.native_dropout_backward]

# The operators on lists that optimizers use.
_FOR_EACH = {
    "abs": ["default"],
    "add": ["List", "Scalar", "ScalarList", "Tensor"],
    "addcdiv": ["Scalar", "ScalarList"],
    "addcmul": ["Scalar", "ScalarList"],
    "div": ["List", "Scalar", "ScalarList", "Tensor"],
    "lerp": ["List", "Scalar"],
    "maximum": ["List"],
    "mul": ["List", "Scalar", "ScalarList", "Tensor"],
    "neg": ["default"],
    "pow": ["List", "Scalar", "ScalarAndTensor"],
    "reciprocal": ["default"],
    "sqrt": ["default"],
    "sub": ["List", "Scalar", "ScalarList"],
}


def _for_each(function: Callable[..., torch.Tensor]) -> Callable[..., list[torch.Tensor]]:
    def decomposition(*arguments: Any, **keywords: Any) -> list[torch.Tensor]:
        count = next(len(given) for given in arguments if isinstance(given, (list, tuple)))
        columns = (given if isinstance(given, (list, tuple)) else [given] * count for given in arguments)
        # The fourth argument of addcmul and addcdiv is a keyword for one tensor.
        return [function(*row[:3], **dict(zip(["value"], row[3:])), **keywords) for row in zip(*columns)]

    return decomposition


def _in_eager_format(batch_norm: Callable[..., Any]) -> Callable[..., Any]:
    """The pieces keep any order of the input's dimensions, and the kernel only a memory format."""

    def decomposition(source: torch.Tensor, *arguments: Any, **keywords: Any) -> Any:
        result, *statistics = batch_norm(source, *arguments, **keywords)
        return result.contiguous(memory_format=suggest_memory_format(source)), *statistics

    return decomposition


def _lone_position(start: Any, end: Any, **options: Any) -> Any:
    """A decoder asks for the position of its one token in every layer. As a constant, that fuses."""
    if not (type(start) is type(end) is int and end == start + 1):
        return NotImplemented
    return aten.full([1], start, **options)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    **get_decompositions(_BY_TORCH),
    **PACKED_PRODUCTS,
    aten.arange.default: partial(_lone_position, 0),
    aten.arange.start: _lone_position,
    **{op: _in_eager_format(pieces) for op, pieces in get_decompositions(_BATCH_NORMS).items()},
    **{
        getattr(getattr(aten, f"_foreach_{name}"), overload): _for_each(getattr(torch, name))
        for name, overloads in _FOR_EACH.items()
        for overload in overloads
    },
}
