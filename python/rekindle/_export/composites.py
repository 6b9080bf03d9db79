"""Decompositions that torch lacks, of operators that are a few of the others."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _gates(products: Tensor, bias: Tensor | None, count: int) -> tuple[Tensor, ...]:
    """The device's cells compute half types in float."""
    wide = products.to(torch.promote_types(products.dtype, torch.float32))
    return (wide if bias is None else wide + bias).chunk(count, 1)


def _lstm_cell(
    of_input: Tensor,
    of_hidden: Tensor,
    state: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    keep, forget, new, show = map(
        torch.add, _gates(of_input, input_bias, 4), _gates(of_hidden, hidden_bias, 4)
    )
    gates = keep, forget, new, show = keep.sigmoid(), forget.sigmoid(), new.tanh(), show.sigmoid()
    state = forget * state + keep * new
    return tuple(x.to(of_input.dtype) for x in (show * state.tanh(), state, torch.cat(gates, 1)))


def _gru_cell(
    of_input: Tensor,
    of_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    given, kept = _gates(of_input, input_bias, 3), _gates(of_hidden, hidden_bias, 3)
    reset, update = (given[0] + kept[0]).sigmoid(), (given[1] + kept[1]).sigmoid()
    new = (given[2] + reset * kept[2]).tanh()
    results = new + update * (hidden - new), torch.cat([reset, update, new, hidden, kept[2]], 1)
    return tuple(x.to(of_input.dtype) for x in results)


def _distances(left: Tensor, right: Tensor, power: float, compute_mode: int | None = None) -> Any:
    return torch.linalg.vector_norm(left.unsqueeze(-2) - right.unsqueeze(-3), power, -1)


def _distances_of_pairs(x: Tensor, power: float = 2) -> Any:
    first, second = torch.triu_indices(x.size(0), x.size(0), 1, device=x.device)
    return torch.linalg.vector_norm(x[first] - x[second], power, -1)


def _histogram(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    x = x.reshape(-1)
    low, high = x.aminmax() if min == max else (x.new_full((), min), x.new_full((), max))
    low, high = low - (low == high).to(x.dtype), high + (low == high).to(x.dtype)
    inside = (x >= low) & (x <= high)
    places = torch.where(inside, (x - low) * bins / (high - low), 0).long().clamp_max(bins - 1)
    return places.new_zeros(bins).scatter_add(0, places, inside.long()).to(x.dtype)


def _summed_products(x: Tensor, left: Tensor, right: Tensor, **factors: Any) -> Tensor:
    return torch.addmm(x, left.transpose(0, 1).flatten(1), right.flatten(0, 1), **factors)


def _rrelu(
    x: Tensor,
    noise: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Any = None,
) -> Any:
    return NotImplemented if training else (aten.leaky_relu(x, (lower + upper) / 2), noise.clone())


def _is_infinite(x: Tensor) -> Tensor:
    if x.is_complex():
        return x.real.isinf() | x.imag.isinf()
    return x.abs() == math.inf if x.is_floating_point() else torch.zeros_like(x, dtype=torch.bool)


def _of_bytes(op: Any) -> Callable[..., Any]:
    """Of uint8, any and all give uint8."""
    return lambda x, *rest, **named: (
        op(x.bool(), *rest, **named).byte() if x.dtype == torch.uint8 else NotImplemented
    )


COMPOSITES: dict[Any, Callable[..., Any]] = {
    **{op: _of_bytes(op) for op in (aten.any.default, aten.any.dim, aten.any.dims)},
    aten._cdist_forward.default: _distances,
    aten._int_mm.default: lambda left, right: left.int() @ right.int(),
    aten._pdist_forward.default: _distances_of_pairs,
    aten._thnn_fused_gru_cell.default: _gru_cell,
    aten._thnn_fused_lstm_cell.default: _lstm_cell,
    aten.addbmm.default: _summed_products,
    aten.histc.default: _histogram,
    aten.isinf.default: _is_infinite,
    aten.ldexp.Tensor: lambda x, exponent: (
        x * 2.0**exponent if exponent.is_floating_point() else NotImplemented
    ),
    aten.rrelu_with_noise_functional.default: _rrelu,
}
