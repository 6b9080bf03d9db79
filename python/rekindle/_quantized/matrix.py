"""A packed matrix, and its operators with their gradients. src/ops/packed/formats.h has the formats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

_linear, _unpack = torch.ops.rekindle.packed_linear.default, torch.ops.rekindle.unpack.default
_HAS_AUTOCAST_BY_NAME = torch.__version__ >= "2.4"


class Matrix(NamedTuple):
    """The last arguments of the operators."""

    data: Any
    scales: Sequence[Any]
    format: str
    rows: int
    columns: int
    group: int = 0


class _Linear(torch.autograd.Function):
    """The weights have no gradient."""

    @staticmethod
    def forward(context: Any, x: Tensor, bias: Tensor | None, transposed: bool, *matrix: Any) -> Any:
        context.transposed, context.matrix = transposed, matrix
        return _linear(x, bias, transposed, *matrix)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        needs_input, needs_bias = context.needs_input_grad[:2]
        of_input = (
            linear(gradient, Matrix(*context.matrix), None, not context.transposed) if needs_input else None
        )
        of_bias = gradient.reshape(-1, gradient.size(-1)).sum(0) if needs_bias else None
        return of_input, of_bias, *[None] * (1 + len(context.matrix))


def _autocast_dtype(device: str) -> Any:
    if _HAS_AUTOCAST_BY_NAME:
        return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
    module = torch.gpu  # type: ignore[attr-defined]
    return module.get_autocast_dtype() if module.is_autocast_enabled() else None


def linear(x: Tensor, matrix: Matrix, bias: Tensor | None = None, transposed: bool = False) -> Tensor:
    """As torch.nn.functional.linear, or with the matrix's transpose."""
    if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        dense = widened(matrix, x.dtype)  # the operator has no rules for tangents or batches
        return torch.nn.functional.linear(x, dense.t() if transposed else dense, bias)
    if (dtype := _autocast_dtype("cpu" if x.is_cpu else "gpu")) and x.dtype != torch.float64:
        x, bias = x.to(dtype), None if bias is None else bias.to(dtype)
    if bias is not None and bias.shape != (matrix.columns if transposed else matrix.rows,):
        return linear(x, matrix, None, transposed).add_(bias)
    if torch.is_grad_enabled() and (x.requires_grad or (bias is not None and bias.requires_grad)):
        return _Linear.apply(x, bias, transposed, *matrix)  # type: ignore[no-any-return]
    return _linear(x, bias, transposed, *matrix)  # type: ignore[no-any-return]


def widened(matrix: Matrix, dtype: torch.dtype, indices: Tensor | None = None) -> Tensor:
    """All rows, or those of a vector of indices."""
    return _unpack(indices, dtype, *matrix)  # type: ignore[no-any-return]
