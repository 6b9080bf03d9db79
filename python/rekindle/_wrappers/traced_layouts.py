"""Gives traced results the strides that the device's kernels give them.

Torch traces an operator through Python of its own, which for inputs in an unusual order may differ from the
C++. A compiled program would then take another branch of `is_contiguous()`, or be refused a `view`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cmp_to_key, partial
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import compute_elementwise_output_strides, suggest_memory_format

from .._compatibility import IS_TORCH_2_2
from .._symbolic import guard_or_false
from .traced_operators import Rule

# From a traced result and the operator's positional arguments, to a tensor with the real strides.
Layout = Callable[[Tensor, Sequence[Any]], Tensor]


def _contiguous(result: Tensor, arguments: Sequence[Any]) -> Tensor:
    return result.new_empty(result.shape)


def _by_columns(result: Tensor, arguments: Sequence[Any]) -> Tensor:
    return result.new_empty(result.shape[::-1]).t()


def _in_format_of(position: int) -> Layout:
    return lambda result, arguments: torch.empty_like(
        result, memory_format=suggest_memory_format(arguments[position])
    )


def _like_input(result: Tensor, arguments: Sequence[Any]) -> Tensor:
    return torch.empty_like(arguments[0], dtype=result.dtype)


def _ordered_by(operands: Sequence[Any], result: Tensor) -> Tensor:
    """Where operands disagree on the order of two dimensions, the earlier one wins."""
    tensors = [operand.expand(result.shape) for operand in operands if isinstance(operand, Tensor)]
    return result.new_empty_strided(result.shape, compute_elementwise_output_strides(*tensors))


def _pointwise(*positions: int) -> Layout:
    return lambda result, arguments: _ordered_by([arguments[position] for position in positions], result)


def _indexed(result: Tensor, arguments: Sequence[Any]) -> Tensor:
    """The source orders the dimensions that it keeps, and the indices order theirs."""
    source, indices = arguments[0], []
    for index in arguments[1]:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        indices += [index.new_empty(())] * index.dim() if is_mask else [index]
    used = [dim for dim, index in enumerate(indices) if index is not None]
    if not IS_TORCH_2_2 and all(indices[dim].dim() < 2 for dim in used):  # torch follows the source
        return result
    kept = [stride for dim, stride in enumerate(source.stride()) if dim not in used]
    start = used[0] if used[-1] - used[0] < len(used) else 0
    strides = kept[:start] + [0] * (result.dim() - len(kept)) + kept[start:]
    trailing = (..., *[None] * (len(kept) - start))
    operands = [result.new_empty_strided(result.shape, strides), *(indices[dim][trailing] for dim in used)]
    return _ordered_by(operands, result)


def _with_innermost(inner: Sequence[int], source: Tensor, result: Tensor) -> Tensor:
    """The `inner` dimensions come last in memory, and the others keep the order of `source`."""

    def widest_first(a: int, b: int) -> int:
        return -1 if guard_or_false(source.stride(a) > source.stride(b)) else 0

    outer = sorted((dim for dim in range(source.dim()) if dim not in inner), key=cmp_to_key(widest_first))
    return torch.empty_permuted(result.shape, outer + sorted(inner), dtype=result.dtype, device=result.device)


def _attended(result: Tensor, arguments: Sequence[Any]) -> Tensor:
    return torch.empty_like(result.new_empty_strided(result.shape, arguments[0].stride()))


def _spectrum(result: Tensor, arguments: Sequence[Any]) -> Tensor:
    signal, dims = arguments[:2]
    return _with_innermost(dims, signal, result) if dims else result


def _real_signal(result: Tensor, arguments: Sequence[Any]) -> Tensor:
    spectrum, dims = arguments[:2]
    return _with_innermost(dims[-1:], _with_innermost(dims[:-1], spectrum, spectrum), result)


def _convolved(images: Tensor, weight: Tensor, result: Tensor) -> Tensor:
    """Channels last if either operand is. Torch makes signals contiguous, and gives them a height."""
    if result.dim() == 3:
        return _convolved(weight.unsqueeze(2), weight.unsqueeze(2), result.unsqueeze(2)).squeeze(2)
    order = suggest_memory_format(images)
    order = suggest_memory_format(weight) if order == torch.contiguous_format else order
    return torch.empty_like(result, memory_format=order)


_OPERATORS: dict[Layout, str] = {
    _contiguous: """
        _fused_rms_norm_backward _log_softmax_backward_data glu_backward grid_sampler_2d huber_loss_backward
        native_layer_norm_backward nll_loss2d_forward normal.Tensor_Tensor normal.Tensor_float
        normal.float_Tensor pixel_shuffle pixel_unshuffle pow.Scalar reflection_pad3d replication_pad2d
        replication_pad3d smooth_l1_loss_backward
    """,
    _in_format_of(0): """
        _batch_norm_no_update _batch_norm_with_update _batch_norm_with_update_functional
        _native_batch_norm_legit _native_batch_norm_legit.no_stats _native_batch_norm_legit_functional
        _native_batch_norm_legit_no_training native_batch_norm reflection_pad2d
    """,
    _in_format_of(1): """
        _adaptive_avg_pool3d_backward batch_norm_backward native_batch_norm_backward reflection_pad2d_backward
        replication_pad2d_backward replication_pad3d_backward
    """,
    _by_columns: "nonzero_static",
    _like_input: "native_dropout_backward uniform zero",
    _pointwise(0, 1): """
        _prelu_kernel_backward binary_cross_entropy complex copysign.Tensor div.Tensor_mode floor_divide
        hardswish_backward hardtanh_backward logit_backward polar softshrink_backward special_xlog1py
        xlogy.Tensor
    """,
    _pointwise(1, 2, 0): "binary_cross_entropy_backward",
    _attended: "_scaled_dot_product_fused_attention_overrideable",
    _indexed: "index.Tensor",
    _spectrum: "_fft_c2c _fft_r2c",
    _real_signal: "_fft_c2r",
}
_ON_TORCH_2_2: dict[Layout, str] = {
    _like_input: "_conj_physical",
}


def _is_ours(result: Any) -> bool:
    return isinstance(result, Tensor) and result.device.type == "gpu" and result.dim() >= 2


def _restrided(
    layout: Layout, mode: Any, trace: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    traced = trace(*arguments)
    first = traced[0] if isinstance(traced, tuple) else traced
    if not _is_ours(first):
        return traced

    def restrided(result: Any) -> Any:
        if not isinstance(result, Tensor) or result.dim() != first.dim():
            return result  # a statistic, or an absent gradient
        return layout(result, arguments).copy_(result)  # draft exports carry real values along

    with mode:
        return tuple(map(restrided, traced)) if isinstance(traced, tuple) else restrided(traced)


def _convolution(
    position: int, mode: Any, trace: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    """Torch takes an outside backend's results to be contiguous. Where sizes are unknown, so must we."""
    traced, (images, weight) = trace(*arguments), arguments[position : position + 2]
    is_known = all(isinstance(size, int) or size.node.has_hint() for size in (*images.shape, *weight.shape))
    if traced is NotImplemented or not (_is_ours(images) and is_known and images.dim() == weight.dim()):
        return traced

    def following(operand: Tensor, result: Tensor | None) -> Tensor | None:
        return None if result is None else _convolved(operand, weight, result).copy_(result)

    with mode:
        if isinstance(traced, Tensor):
            return following(images, traced)
        return following(images, traced[0]), following(weight, traced[1]), traced[2]


def _eigenvectors_by_columns(
    mode: Any, trace: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    traced = trace(*arguments)
    if traced is NotImplemented or not _is_ours(traced[1]):
        return traced
    with mode:
        return traced[0], traced[1].mT.contiguous().mT


def rules() -> dict[str, Rule]:
    layouts = [*_OPERATORS.items(), *(_ON_TORCH_2_2.items() if IS_TORCH_2_2 else ())]
    return {
        **{
            f"aten::{name}": partial(_restrided, layout)
            for layout, names in layouts
            for name in names.split()
        },
        "aten::_convolution": partial(_convolution, 0),
        "aten::convolution": partial(_convolution, 0),
        "aten::convolution_backward": partial(_convolution, 1),
        "aten::linalg_eig": _eigenvectors_by_columns,
    }
