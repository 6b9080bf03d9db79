"""Decompositions of the operators that gather, scatter and sort. NotImplemented leaves a form whole."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._symbolic import is_dense, statically_known_true

aten = torch.ops.aten


def _places(size: Any, like: Tensor) -> Tensor:
    return torch.arange(size, device=like.device)


def _strided_places(like: Tensor, sizes: Sequence[int], strides: Sequence[int], offset: int) -> Tensor:
    places = like.new_full((), offset, dtype=torch.int64)
    for size, stride in zip(sizes, strides):
        places = places.unsqueeze(-1) + _places(size, like) * stride
    return places


def _memory_order(x: Tensor) -> list[int]:
    strides = [stride if isinstance(stride, int) else stride.node.hint for stride in x.stride()]
    return sorted(range(x.dim()), key=lambda dim: -strides[dim])


def _offset_within(x: Tensor, sizes: Sequence[int], strides: Sequence[int], offset: int | None) -> Any:
    """A file has no strides, but a view that stays within a dense tensor is a lookup in it."""
    first = 0 if offset is None else offset - x.storage_offset()
    last = first + sum((size - 1) * stride for size, stride in zip(sizes, strides))
    return first if is_dense(x) and first >= 0 and last < x.numel() else None


def _as_strided(x: Tensor, sizes: Sequence[int], strides: Sequence[int], offset: int | None = None) -> Any:
    if (offset := _offset_within(x, sizes, strides, offset)) is None:
        return NotImplemented
    memory = x.permute(_memory_order(x)).reshape(-1)
    in_order = all(
        statically_known_true(sizes[dim] == 1) or statically_known_true(stride == math.prod(sizes[dim + 1 :]))
        for dim, stride in enumerate(strides)
    )
    if in_order and statically_known_true(math.prod(sizes) == x.numel()):
        return memory.view(sizes)
    return memory[_strided_places(x, sizes, strides, offset)]


def _as_strided_scatter(
    x: Tensor, source: Tensor, sizes: Sequence[int], strides: Sequence[int], offset: int | None = None
) -> Any:
    if (offset := _offset_within(x, sizes, strides, offset)) is None:
        return NotImplemented
    order = _memory_order(x)
    memory = x.permute(order).reshape(-1).index_put((_strided_places(x, sizes, strides, offset),), source)
    return memory.view(x.permute(order).shape).movedim(list(range(x.dim())), order)


def _diagonal_places(x: Tensor, offset: int, first: int, second: int) -> tuple[Tensor, list[Any]]:
    """The tensor with the two dimensions last, and the indices of its diagonal."""
    row, column = max(-offset, 0), max(offset, 0)
    length = torch.sym_max(torch.sym_min(x.size(first) - row, x.size(second) - column), 0)
    steps = _places(length, x)
    return x.movedim((first, second), (-2, -1)), [*[None] * (x.dim() - 2), steps + row, steps + column]


def _diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    return aten.index(*_diagonal_places(x, offset, dim1, dim2))


def _diagonal_scatter(x: Tensor, source: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    changed = aten.index_put(*_diagonal_places(x, offset, dim1, dim2), source.to(x.dtype))
    order = _memory_order(x)  # later views were traced for it
    return (
        changed.movedim((-2, -1), (dim1, dim2))
        .permute(order)
        .contiguous()
        .movedim(list(range(x.dim())), order)
    )


def _index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False) -> Any:
    """A mask needs no count of its places, if they all get the same values."""
    used = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if len(used) != 1 or used[0][1].dtype not in (torch.bool, torch.uint8):
        return NotImplemented
    dim, mask = used[0]
    trailing = x.dim() - dim - mask.dim()
    if values.dim() > trailing:
        if not statically_known_true(values.size(-trailing - 1) == 1):
            return NotImplemented
        for _ in range(mask.dim() - 1):
            values = values.unsqueeze(-trailing - 1)
    values = values.to(x.device)
    return torch.where(
        mask.to(x.device, torch.bool)[(..., *[None] * trailing)], x + values if accumulate else values, x
    )


def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    places = (mask.reshape(-1).cumsum(0) - 1).clamp_min(0)
    return torch.where(mask, source.reshape(-1).index_select(0, places).view(x.shape), x)


def _nonzero_static(x: Tensor, size: int, fill_value: int = -1) -> Any:
    if x.dim() == 0:
        return NotImplemented
    places = torch.searchsorted((x != 0).reshape(-1).cumsum(0), _places(size, x), right=True)
    coordinates = [places // math.prod(x.shape[dim + 1 :]) % x.size(dim) for dim in range(x.dim())]
    return torch.where(places[:, None] < x.numel(), torch.stack(coordinates, 1), fill_value)


def _scatter_number(x: Tensor, dim: int, index: Tensor, value: float, **reduce: Any) -> Tensor:
    return x.scatter(dim, index, x.new_full((), value).expand(index.shape), **reduce)


def _index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    spread = index.long().reshape([-1 if each == dim % x.dim() else 1 for each in range(x.dim())])
    return x.scatter_reduce(dim, spread.expand(source.shape), source, reduce, include_self=include_self)


def _search(
    row: Tensor,
    queries: Any,
    sorter: Tensor | None = None,
    side: str | None = None,
    right: bool = False,
    **options: Any,
) -> Any:
    dtype = torch.result_type(row, queries)
    if not isinstance(queries, Tensor):
        queries = row.new_full((), queries, dtype=dtype)
    elif sorter is None and side is None and row.dtype == queries.dtype:
        return NotImplemented
    row = row if sorter is None else row.gather(-1, sorter)
    return torch.searchsorted(row.to(dtype), queries.to(dtype), right=right or side == "right", **options)


def _in_order(choose: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, Tensor]]:
    """`choose` finds one place in each sorted row."""

    def decomposition(x: Tensor, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
        rows, positions = torch.atleast_1d(x).movedim(dim, -1).sort(stable=True)
        place = choose(rows)
        keeps = keepdim and x.dim() > 0
        chosen = (part.gather(-1, place) for part in (rows, positions))
        value, position = (part.movedim(-1, dim) if keeps else part.squeeze(-1) for part in chosen)
        return value.contiguous(), position.contiguous()

    return decomposition


def _numbers_in(rows: Tensor) -> Tensor:
    return (rows == rows).sum(-1, keepdim=True)


def _middle(rows: Tensor) -> Tensor:
    """Or the first NaN."""
    count = _numbers_in(rows)
    return torch.where(count < rows.size(-1), count, (count - 1) >> 1)


def _most_frequent(rows: Tensor) -> Tensor:
    """The end of the first longest run."""
    steps = _places(rows.size(-1), rows)
    starts = torch.where(rows != rows.roll(1, -1), steps, 0).cummax(-1).values
    return (steps - starts).argmax(-1, keepdim=True)


_median = _in_order(_middle)
_nanmedian = _in_order(lambda rows: (_numbers_in(rows) - 1).clamp_min(0) >> 1)


def _kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return _in_order(lambda rows: rows.new_full((*rows.shape[:-1], 1), k - 1, dtype=torch.int64))(
        x, dim, keepdim
    )


def _with_a_dimension(op: Any, x: Tensor, *arguments: Any, **keywords: Any) -> Any:
    """Torch lets a tensor without dimensions have the dimension 0."""
    if x.dim() > 0:
        return NotImplemented
    given = (each.reshape(-1) if isinstance(each, Tensor) else each for each in (x, *arguments))
    like = arguments[1] if op is aten.gather.default else x
    result = op(*given, **keywords)
    return result.view(like.shape) if isinstance(result, Tensor) else tuple(part.view(()) for part in result)


_ALONG_A_DIMENSION = """
    _log_softmax.default _softmax.default cummax.default cummin.default cumprod.default cumsum.default
    gather.default logcumsumexp.default scatter.reduce scatter.src scatter_add.default scatter_reduce.two
    sort.default sort.stable topk.default
"""


def _index_select(x: Tensor, dim: int, index: Tensor) -> Any:
    if x.dim() == 0:
        return x.view(1).index_select(0, index).view(())
    return x.index_select(dim, index.view(1)) if index.dim() == 0 else NotImplemented


LOOKUPS: dict[Any, Callable[..., Any]] = {
    **{
        (op := getattr(getattr(aten, name.split(".")[0]), name.split(".")[1])): functools.partial(
            _with_a_dimension, op
        )
        for name in _ALONG_A_DIMENSION.split()
    },
    aten.as_strided.default: _as_strided,
    aten.as_strided_copy.default: _as_strided,
    aten.as_strided_scatter.default: _as_strided_scatter,
    aten.bucketize.Scalar: lambda x, row, **options: torch.searchsorted(row, x, **options),
    aten.bucketize.Tensor: lambda x, row, **options: torch.searchsorted(row, x, **options),
    aten.diagonal.default: _diagonal,
    aten.diagonal_copy.default: _diagonal,
    aten.diagonal_scatter.default: _diagonal_scatter,
    aten.index_put.default: _index_put,
    aten.index_reduce.default: _index_reduce,
    aten.index_select.default: _index_select,
    aten.kthvalue.default: _kthvalue,
    aten.masked_scatter.default: _masked_scatter,
    aten.median.default: lambda x: _median(x.reshape(-1))[0],
    aten.median.dim: _median,
    aten.mode.default: _in_order(_most_frequent),
    aten.nanmedian.default: lambda x: _nanmedian(x.reshape(-1))[0],
    aten.nanmedian.dim: _nanmedian,
    aten.nonzero_static.default: _nonzero_static,
    aten.put.default: lambda x, index, source, accumulate=False: (
        x.reshape(-1).index_put((index.reshape(-1),), source.reshape(-1), accumulate).view(x.shape)
    ),
    aten.scatter.value: _scatter_number,
    aten.scatter.value_reduce: _scatter_number,
    aten.searchsorted.Scalar: _search,
    aten.searchsorted.Tensor: _search,
}
