"""Torch's jagged tensors know only CUDA's attention and pad for a reduction, with no hook for either."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from .patching import after_import, wrap


def _is_ours(tensor: Any) -> bool:
    return isinstance(tensor, torch.Tensor) and tensor.layout == torch.jagged and tensor.device.type == "gpu"


def _attend(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    from torch.nested._internal import sdpa

    from .._jagged.attention import attend

    if not _is_ours(query) or query.dim() not in (3, 4) or query._ragged_idx != query.dim() - 2:
        return NotImplemented
    query, key, value, attn_mask = sdpa._autocast(query, key, value, attn_mask)
    sdpa._validate_sdpa_input(query, key, value, attn_mask)
    return attend(query, key, value, dropout_p, is_causal, scale, enable_gqa)


def _reduce(
    name: str,
    input: Any,
    dim: Any = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    **others: Any,
) -> Any:
    from .._jagged.reductions import reduce_sequences

    dims = [*dim] if isinstance(dim, (tuple, list)) else [dim]
    if (
        others
        or not _is_ours(input)
        or input.lengths() is not None
        or len(dims) != 1
        or type(dims[0]) is not int
    ):
        return NotImplemented
    is_jagged = dims[0] in (input._ragged_idx, input._ragged_idx - input.dim())
    return reduce_sequences(name, input, keepdim, dtype) if is_jagged else NotImplemented


def _install_in(operators: ModuleType) -> None:
    from .._jagged.reductions import NAMES

    def call(original: Callable[..., Any], function: Any, *arguments: Any, **keywords: Any) -> Any:
        result = NotImplemented
        if function is torch._C._nn.scaled_dot_product_attention:
            result = _attend(*arguments, **keywords)
        elif function in NAMES:
            result = _reduce(NAMES[function], *arguments, **keywords)
        return original(function, *arguments, **keywords) if result is NotImplemented else result

    wrap(operators, "jagged_torch_function", call)


def install() -> None:
    if torch.__version__ >= "2.7":
        after_import("torch.nested._internal.ops", _install_in)
