"""Leaves the operators that a file has whole, and writes the others in terms of those."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions

from .._graph.operators import WHOLE
from .._graph.packed import PACKED_PRODUCTS
from .._graph.pointwise import POINTWISE
from .._symbolic import statically_known_true
from .composites import COMPOSITES
from .lookups import LOOKUPS
from .matrices import MATRICES
from .operators import TRANSLATED

aten = torch.ops.aten

_WIDEST_HEAD = 256
# Not every release has each of these.
_BY_TORCH = """
    _weight_norm_interface addmv dist linalg_vector_norm narrow_copy native_dropout native_group_norm
    permute_copy pixel_shuffle pixel_unshuffle tril_indices triu_indices
"""


def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    _: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """One multiply-add, whose constants src/graph/batch_norms.h can put into a convolution."""
    wide = torch.promote_types(x.dtype, torch.float32)
    scale = (variance.to(wide) + eps).rsqrt() * (1 if weight is None else weight)
    shift = -mean * scale + (0 if bias is None else bias)
    shape = [-1] + [1] * (x.dim() - 2)
    return torch.addcmul(shift.view(shape), x, scale.view(shape)).to(x.dtype), mean, variance


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0.0, -math.inf).to(query.dtype)
    if (
        query.dim() == key.dim() == value.dim() == 4
        and query.dtype != torch.float64
        and dropout_p == 0
        and all(statically_known_true(x.size(3) <= _WIDEST_HEAD) for x in (query, value))
    ):
        key, value = (x.expand(query.size(0), -1, -1, -1) for x in (key, value))
        factor = 1 / math.sqrt(query.size(3)) if scale is None else scale
        return torch.ops.rekindle.attention(query, key, value, attn_mask, factor, is_causal)
    return aten._scaled_dot_product_attention_math(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )[0]


torch.library.define(
    "rekindle::attention",
    "(Tensor query, Tensor key, Tensor value, Tensor? mask, float scale, bool causal) -> Tensor",
)
torch.library.register_fake(
    "rekindle::attention", lambda query, key, value, *_: query.new_empty(*query.shape[:3], value.size(3))
)


def _split(x: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    return [aten.slice(x, dim, end - size, end) for size, end in zip(sizes, itertools.accumulate(sizes))]


def _repeat(x: Tensor, counts: Sequence[int]) -> Tensor:
    x = x[(None,) * (len(counts) - x.dim())]
    for dim, count in enumerate(counts):
        if not statically_known_true(count == 1):
            x = x.unsqueeze(dim).expand(*x.shape[:dim], count, *x.shape[dim:]).flatten(dim, dim + 1)
    return x.clone()


def _replace_one(x: Tensor, source: Tensor, dim: int, index: int) -> Any:
    return aten.slice_scatter(x, source.unsqueeze(dim), dim, index, None if index == -1 else index + 1)


def decompositions() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Any] = torch.export.default_decompositions().materialize()
    # Torch's pieces for the last one give another second result.
    whole = {
        *TRANSLATED,
        *WHOLE,
        *POINTWISE,
        "empty",
        "new_empty_strided",
        "_scaled_dot_product_flash_attention_for_cpu",
    }
    kept = {op: rule for op, rule in table.items() if op.overloadpacket.__name__ not in whole}
    if torch.__version__ >= "2.9":  # it leaves _fused_rms_norm whole where a device has a kernel for it
        kept[aten.rms_norm.default] = lambda x, shape, weight=None, eps=None: (
            aten._fused_rms_norm.default.decompose(x, shape, weight, eps)[0]
        )
    by_torch = [getattr(aten, name) for name in _BY_TORCH.split() if hasattr(aten, name)]
    return {
        **kept,
        **get_decompositions([aten._native_batch_norm_legit.no_stats, *by_torch]),
        **COMPOSITES,
        **LOOKUPS,
        **MATRICES,
        **PACKED_PRODUCTS,
        aten._native_batch_norm_legit_no_training.default: _batch_norm,
        aten.max.dim: lambda x, dim, keepdim=False: (x.amax(dim, keepdim), x.argmax(dim, keepdim)),
        aten.min.dim: lambda x, dim, keepdim=False: (x.amin(dim, keepdim), x.argmin(dim, keepdim)),
        aten.repeat.default: _repeat,
        aten.scaled_dot_product_attention.default: _attention,
        aten.select_scatter.default: _replace_one,
        aten.split_with_sizes.default: _split,
        aten.unbind_copy.int: lambda x, dim=0: [part.clone() for part in x.unbind(dim)],
        aten.view_copy.default: lambda x, size: x.reshape(size).clone(),
        aten.var_mean.correction: lambda x, dim=None, correction=None, keepdim=False: (
            x.var(dim, correction=correction, keepdim=keepdim),
            x.mean(dim, keepdim),
        ),
    }
