"""Operators that are worth more in pieces, which fuse with their neighbours, than as their eager kernels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch._prims_common import suggest_memory_format

from .. import _C
from .._graph.packed import PACKED_PRODUCTS
from .._symbolic import statically_known_true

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


def _is_plain_float(tensor: torch.Tensor) -> bool:
    return (
        tensor.device.type == "gpu"
        and tensor.dtype in (torch.float32, torch.float16, torch.bfloat16)
        and tensor.is_contiguous()
    )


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


def _no_padding(source: torch.Tensor, amounts: list[Any], value: Any = 0) -> Any:
    """Models pad to whole windows even where the sizes fit."""
    if not (all(type(amount) is int and amount == 0 for amount in amounts) and _is_plain_float(source)):
        return NotImplemented
    return source.clone()


def _dropout(source: torch.Tensor, chance: Any, train: bool | None) -> Any:
    """The mask has eager mode's draws. The backward pass needs it in memory anyway."""
    draws = train is not False and isinstance(chance, float) and 0 < chance < 1
    if not (draws and _is_plain_float(source)):
        return NotImplemented
    mask = aten.bernoulli.p(torch.empty(source.shape, dtype=torch.bool, device=source.device), 1 - chance)
    return source * mask * (1 / (1 - chance)), mask


def _group_norm(source: torch.Tensor, weight: Any, bias: Any, *numbers: Any) -> Any:
    batch, channels, pixels, groups, epsilon = numbers
    has_elements = all(statically_known_true(size > 0) for size in source.shape)
    if not (has_elements and _is_plain_float(source)) or any(
        x is not None and x.dtype != source.dtype for x in (weight, bias)
    ):
        return NotImplemented
    wide = source.view(batch, groups, channels // groups, pixels).float()
    variances, means = torch.var_mean(wide, (2, 3), correction=0, keepdim=True)
    scales = (variances + epsilon).rsqrt()
    result = (wide - means) * scales
    result = result if weight is None else result * weight.view(groups, -1, 1)
    result = result if bias is None else result + bias.view(groups, -1, 1)
    statistics = (x.view(batch, groups).to(source.dtype) for x in (means, scales))
    return result.to(source.dtype).view(source.shape), *statistics


def _softmax_gradient(slopes: torch.Tensor, result: torch.Tensor, dim: int, dtype: torch.dtype) -> Any:
    is_along_rows = result.dim() > 0 and dim in (-1, result.dim() - 1)
    if not (is_along_rows and _is_plain_float(result) and slopes.is_contiguous()):
        return NotImplemented
    if not statically_known_true(result.size(-1) <= _C.LONGEST_FUSED_ROW):
        return NotImplemented
    slopes, result = slopes.float(), result.float()
    return (result * (slopes - (slopes * result).sum(-1, keepdim=True))).to(dtype)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    **get_decompositions(_BY_TORCH),
    **PACKED_PRODUCTS,
    aten.arange.default: partial(_lone_position, 0),
    aten.arange.start: _lone_position,
    aten.constant_pad_nd.default: _no_padding,
    aten.native_dropout.default: _dropout,
    aten.native_group_norm.default: _group_norm,
    aten._softmax_backward_data.default: _softmax_gradient,
    **{op: _in_eager_format(pieces) for op, pieces in get_decompositions(_BATCH_NORMS).items()},
    **{
        getattr(getattr(aten, f"_foreach_{name}"), overload): _for_each(getattr(torch, name))
        for name, overloads in _FOR_EACH.items()
        for overload in overloads
    },
}
