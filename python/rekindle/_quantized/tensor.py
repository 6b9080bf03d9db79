"""A tensor that looks dense and holds GGUF blocks, so that any model's layers, and adapters on them, take it.

Products, embeddings and moves of whole rows read the blocks. Any other operator gets a widened copy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import gguf
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import return_and_correct_aliasing

from .matrix import Matrix, linear, widened

aten = torch.ops.aten

_READ_ONLY = (
    "Rekindle keeps this GGUF weight packed, so it cannot be changed. Train an adapter such as LoRA on it, "
    "or load the model with quantization_config=GgufConfig(dequantize=True)."
)
_GROUPED_PRODUCTS = ("_grouped_mm", "grouped_mm_fallback")  # of torch, and of transformers


class PackedTensor(Tensor):
    """With no format, `blocks` is a widened copy that stands for a view, and only refuses writes."""

    blocks: Tensor  # a row of bytes for each row of weights
    format: str | None
    columns: int
    transposed: bool  # in the last two dimensions
    order: Tensor | None  # for each stored column, the tensor's

    def __new__(
        cls,
        blocks: Tensor,
        format: str | None = None,
        columns: int = 0,
        dtype: torch.dtype | None = None,
        transposed: bool = False,
        order: Tensor | None = None,
        *,
        requires_grad: bool | None = None,
    ) -> PackedTensor:
        if requires_grad is not None:  # accelerate moves a parameter by calling its class like Parameter
            return torch.nn.Parameter(blocks, requires_grad)  # type: ignore[return-value]
        shape, strides = list(blocks.shape), list(blocks.stride())
        if format is not None:
            shape[-1] = columns
            strides = [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
        if transposed:
            shape[-2:], strides[-2:] = shape[:-3:-1], strides[:-3:-1]
        self: Any = Tensor._make_wrapper_subclass(cls, shape, strides, dtype=dtype, device=blocks.device)
        vars(self).update(blocks=blocks, format=format, columns=columns, transposed=transposed, order=order)
        return self  # type: ignore[no-any-return]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def like(self, blocks: Tensor, **changes: Any) -> PackedTensor:
        order = None if self.order is None else self.order.to(blocks.device)
        usual = {"dtype": self.dtype, "transposed": self.transposed, "order": order}
        return PackedTensor(blocks, self.format, self.columns, **(usual | changes))

    def matrix(self) -> Matrix:
        assert self.format is not None
        return Matrix(self.blocks, [], self.format, math.prod(self.blocks.shape[:-1]), self.columns)

    def rows(self, indices: Tensor | None = None) -> Tensor:
        found = widened(self.matrix(), self.dtype, indices)
        return found if self.order is None else found.index_select(1, self.order.argsort())

    def dense(self) -> Tensor:
        if self.format is None:
            return self.blocks
        whole = self.rows().view(*self.blocks.shape[:-1], self.columns)
        return whole.mT if self.transposed else whole

    def is_matrix(self) -> bool:
        return self.format is not None and self.blocks.dim() == 2

    def after(self, x: Tensor, bias: Tensor | None = None, transposed: bool = False) -> Tensor:
        """x @ self.T + bias, or x @ self + bias."""
        transposed = transposed != self.transposed
        if self.order is None:
            return linear(x, self.matrix(), bias, transposed)
        if not transposed:
            return linear(x.index_select(-1, self.order), self.matrix(), bias)
        product = linear(x, self.matrix(), None, True).index_select(-1, self.order.argsort())
        return product if bias is None else product + bias

    def __tensor_flatten__(self) -> Any:
        tensors = ["blocks"] if self.order is None else ["blocks", "order"]
        return tensors, (self.format, self.columns, self.dtype, self.transposed)

    @staticmethod
    def __tensor_unflatten__(tensors: Any, facts: Any, size: object, strides: object) -> PackedTensor:
        return PackedTensor(tensors["blocks"], facts[0], facts[1], facts[2], facts[3], tensors.get("order"))

    def __repr__(self, *, tensor_contents: object = None) -> str:  # type: ignore[override]
        return f"PackedTensor({self.format}, {tuple(self.shape)}, dtype={self.dtype}, device={self.device})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Widened, so that the file opens anywhere."""
        dense = self.dense().cpu()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return (torch.nn.Parameter(dense, False) if is_parameter else dense).__reduce_ex__(protocol)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            # This takes the host a tenth of the time that __torch_dispatch__ does.
            if func is F.linear and not kwargs and _is_frozen(args[1]) and args[1].is_matrix():
                return args[1].after(args[0], *args[2:])
            name = getattr(func, "__name__", "")
            if name in _GROUPED_PRODUCTS and _is_frozen(args[1]) and (args[0].dim(), args[1].dim()) == (2, 3):
                return _grouped_product(*args, **kwargs)
            if name == "__set__" and func.__self__ is Tensor.data and not _is_unchanged(*args):  # type: ignore[attr-defined]
                raise RuntimeError(_READ_ONLY)
            if name == "data_ptr":  # which accelerate compares, to find tied weights
                return args[0].blocks.data_ptr()
            if name in ("numpy", "tolist", "__array__", "__dlpack__"):
                return func(args[0].dense(), *args[1:], **kwargs)
            return func(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        given = dict(zip((formal.name for formal in func._schema.arguments), args)) | kwargs
        rule = _RULES.get(func)
        result = NotImplemented if rule is None else rule(*args, **kwargs)
        if result is NotImplemented:
            written = [
                given.get(it.name)
                for it in func._schema.arguments
                if it.alias_info and it.alias_info.is_write
            ]
            if any(isinstance(leaf, cls) for leaf in pytree.tree_leaves(written)):
                raise RuntimeError(_READ_ONLY)
            dense, options = pytree.tree_map_only(cls, cls.dense, (args, kwargs))
            result = func(*dense, **options)
            if func.is_view:
                return pytree.tree_map_only(Tensor, lambda x: cls(x, None, 0, x.dtype), result)
        return return_and_correct_aliasing(func, args, kwargs, result) if func.is_view else result


def _is_packed(x: object) -> bool:
    return isinstance(x, PackedTensor) and x.format is not None


def _is_frozen(x: Any) -> bool:
    return _is_packed(x) and not x.requires_grad


def is_plain_frozen_matrix(x: Any) -> bool:
    return _is_frozen(x) and x.is_matrix() and not x.transposed and x.order is None


def _has_rows(x: Any) -> bool:
    """Whether all dimensions but the last are those of the blocks."""
    return _is_packed(x) and not x.transposed


def _is_unchanged(old: Any, new: Any) -> bool:
    return _is_packed(old) and _is_packed(new) and old.blocks.is_set_to(new.blocks) and old.shape == new.shape


def _grouped_product(
    x: Tensor, weights: PackedTensor, offs: Tensor, bias: None = None, out_dtype: Any = None
) -> Tensor:
    """Each expert takes the rows up to its offset."""
    assert bias is None, "torch has no grouped product with a bias"
    ends = offs.tolist()
    parts = [
        weights.like(weights.blocks[expert]).after(x[start:end], None, True)
        for expert, (start, end) in enumerate(zip([0, *ends], ends))
        if start < end
    ]
    return torch.cat([*parts, x.new_zeros(len(x) - ends[-1], weights.size(2))]).to(out_dtype or x.dtype)


def _product(a: Any, b: Any, bias: Tensor | None = None) -> Any:
    if a.dtype != b.dtype:
        return NotImplemented
    if _is_packed(b) and not isinstance(a, PackedTensor):
        return b.after(a, bias, True)
    if _is_packed(a) and not isinstance(b, PackedTensor) and bias is None:
        return a.after(b.t()).t().contiguous()
    return NotImplemented


def _product_plus(bias: Tensor, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
    is_plain = (beta, alpha) == (1, 1) and bias.shape == b.shape[1:] and not isinstance(bias, PackedTensor)
    return _product(a, b, bias) if is_plain else NotImplemented


def _products(a: Any, b: Any) -> Any:
    if _is_packed(a) == _is_packed(b) or a.dtype != b.dtype or not 0 < len(a) == len(b):
        return NotImplemented
    if _is_packed(a):
        return torch.stack([a.like(blocks).after(x.t()).t() for blocks, x in zip(a.blocks, b)])
    return torch.stack([b.like(blocks).after(x, None, True) for x, blocks in zip(a, b.blocks)])


def _embedding(table: Any, indices: Tensor, *options: object) -> Any:
    if not _has_rows(table):
        return NotImplemented
    return table.rows(indices.flatten()).view(*indices.shape, table.columns)


def _copy(
    x: PackedTensor, dtype: torch.dtype | None = None, memory_format: object = None, **options: Any
) -> Any:
    dtype = dtype or x.dtype
    if not _is_packed(x) or not dtype.is_floating_point or dtype.itemsize < 2:
        return NotImplemented
    if x.transposed and memory_format == torch.contiguous_format:
        return NotImplemented
    stays = options.get("device") in (None, x.device) and not options.get("pin_memory")
    # Nothing writes to blocks, so copies share them.
    return x.like(x.blocks if stays else aten._to_copy(x.blocks, **options), dtype=dtype)


def _load(target: Any, source: Any, non_blocking: bool = False) -> Any:
    if not all(_is_packed(x) and x.order is None for x in (target, source)):
        return NotImplemented
    if (target.format, target.shape, target.transposed) != (source.format, source.shape, source.transposed):
        return NotImplemented
    return target if torch.equal(target.blocks, source.blocks.to(target.device)) else NotImplemented


def _transpose(x: Any, first: int = 0, second: int = 1) -> Any:
    if not _is_packed(x) or x.dim() < 2 or {first % x.dim(), second % x.dim()} != {x.dim() - 2, x.dim() - 1}:
        return NotImplemented
    return x.like(x.blocks, transposed=not x.transposed)


def _view(x: Any, shape: Sequence[int]) -> Any:
    if _is_packed(x) and list(shape) == list(x.shape):
        return x.like(x.blocks)
    if not _has_rows(x) or not shape or shape[-1] != x.columns:
        return NotImplemented
    return x.like(x.blocks.reshape(*shape[:-1], x.blocks.size(-1)))


def _along(op: Any) -> Callable[..., Any]:
    def rule(x: Any, dim: int = 0, *arguments: Any) -> Any:
        if not _is_packed(x) or dim % x.dim() >= x.dim() - 1 - x.transposed:
            return NotImplemented
        return x.like(op(x.blocks, dim % x.dim(), *arguments))

    return rule


def _slice(x: Any, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Any:
    if _is_packed(x) and slice(start, end, step).indices(x.size(dim)) == (0, x.size(dim), 1):
        return x.like(x.blocks)
    return _along(aten.slice.Tensor)(x, dim, start, end, step)


def _index(x: Any, indices: Sequence[Any]) -> Any:
    *skipped, index = indices
    if not _is_packed(x) or any(each is not None for each in skipped) or index.dtype != torch.int64:
        return NotImplemented
    if len(indices) < x.dim() - x.transposed:
        return x.like(aten.index(x.blocks, indices))
    if x.transposed or x.order is not None or index.shape != (x.columns,):
        return NotImplemented
    values, order = index.to(x.device).sort()
    return x.like(x.blocks, order=order) if values.tolist() == list(range(x.columns)) else NotImplemented


def _concatenate(parts: Sequence[Any], dim: int = 0) -> Any:
    if not all(_has_rows(x) and x.order is None for x in parts) or dim % parts[0].dim() == parts[0].dim() - 1:
        return NotImplemented
    if len({(x.format, x.columns, x.dtype) for x in parts}) > 1:
        return NotImplemented
    return parts[0].like(torch.cat([x.blocks for x in parts], dim))


_RULES: dict[Any, Callable[..., Any]] = {
    aten._to_copy.default: _copy,
    aten._unsafe_view.default: _view,
    aten.addmm.default: _product_plus,
    aten.alias.default: lambda x: x.like(x.blocks),
    aten.bmm.default: _products,
    aten.cat.default: _concatenate,
    aten.clone.default: _copy,
    aten.copy_.default: _load,
    aten.detach.default: lambda x: x.like(x.blocks),
    aten.embedding.default: _embedding,
    aten.expand.default: lambda x, shape, implicit=False: (
        _view(x, shape) if x.shape == tuple(shape) else NotImplemented
    ),
    aten.index.Tensor: _index,
    aten.mm.default: _product,
    aten.select.int: _along(aten.select.int),
    aten.slice.Tensor: _slice,
    aten.t.default: _transpose,
    aten.transpose.int: _transpose,
    aten.view.default: _view,
}


def _unpack_on_the_host(indices: Tensor | None, dtype: torch.dtype, *arguments: Any) -> Tensor:
    matrix = Matrix(*arguments)
    blocks = matrix.data.reshape(matrix.rows, -1)
    blocks = blocks if indices is None else blocks.index_select(0, indices)
    values = gguf.dequantize(blocks.contiguous().numpy(), gguf.GGMLQuantizationType[matrix.format])
    return torch.from_numpy(values).to(dtype)


def _linear_on_the_host(x: Tensor, bias: Tensor | None, transposed: bool, *matrix: Any) -> Tensor:
    weights = _unpack_on_the_host(None, x.dtype, *matrix)
    return F.linear(x, weights.t() if transposed else weights, bias)


# A model is loaded before it is moved, and may never be.
_library = torch.library.Library("rekindle", "IMPL", "CPU")
_library.impl("unpack", _unpack_on_the_host)
_library.impl("packed_linear", _linear_on_the_host)
