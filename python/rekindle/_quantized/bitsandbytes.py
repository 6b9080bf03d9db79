"""The backend for bitsandbytes: a kernel for each of its schemas that has no fast, portable one."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .matrix import Matrix, widened

_ours = torch.ops.rekindle
_RULES = {"lamb": "adam", "lars": "momentum"}


def matrix_of(
    data: Any, shape: Sequence[int], scales: Any, group: int, kind: str, codes: Any = None, *nesting: Any
) -> Matrix:
    """With `codes`, the scales are nested, and `nesting` is their levels and their offset."""
    tensors = [scales] if codes is None else [codes, nesting[0], scales, nesting[1]]
    return Matrix(data, tensors, kind.upper(), math.prod(shape[:-1]), shape[-1], group)


def _gemm_4bit(
    x: Tensor,
    data: Tensor,
    shape: Sequence[int],
    scales: Tensor,
    group: int,
    kind: str,
    bias: Any = None,
    *nested: Any,
) -> Any:
    return _ours.packed_linear.default(x, bias, False, *matrix_of(data, shape, scales, group, kind, *nested))


def _gemv_4bit(x: Tensor, data: Tensor, shape: Sequence[int], scales: Tensor, levels: Any, group: int) -> Any:
    if not hasattr(levels, "rekindle_kind"):  # the schema does not say, and reading waits for the device
        levels.rekindle_kind = "fp4" if levels[1] > 0 else "nf4"
    return _gemm_4bit(x, data, shape, scales, group, levels.rekindle_kind)


def _dequantize_4bit(
    data: Tensor, scales: Tensor, group: int, kind: str, shape: Sequence[int], dtype: Any
) -> Tensor:
    return widened(matrix_of(data, shape, scales, group, kind), dtype).view(shape)


@functools.cache
def _sorted_levels(kind: str, device: torch.device) -> tuple[Tensor, Tensor]:
    levels, order = sys.modules["bitsandbytes"].functional.get_4bit_type(kind, device="cpu").sort(stable=True)
    return levels.to(device), order.to(device, torch.uint8)


def _quantize_4bit(values: Tensor, group: int, kind: str, storage: torch.dtype) -> Any:
    codes, scales = _ours.encode_blocks(values, *_sorted_levels(kind, values.device), group, True)
    if missing := -len(codes) % storage.itemsize:
        codes = torch.nn.functional.pad(codes, (0, missing))
    return codes.view(storage).unsqueeze(1), scales


def _quantize_blockwise(values: Tensor, levels: Tensor, group: int) -> Any:
    codes, scales = _ours.encode_blocks(values, levels, None, group, False)
    return codes.view(values.shape), scales


def _int8_linear_matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch._int_mm(a.reshape(-1, a.size(-1)), b.t()).view(*a.shape[:-1], len(b))


def _int8_double_quant(values: Tensor, threshold: float = 0.0) -> Any:
    by_row, row_scales, outliers = torch.ops.bitsandbytes.int8_vectorwise_quant(values, threshold)
    kept = values.masked_fill(values.abs() >= threshold, 0) if threshold > 0 else values
    scales = kept.abs().reshape(-1, kept.size(-1)).amax(0).float()
    return by_row, (kept.float() * 127 / scales).round().to(torch.int8), row_scales, scales, outliers


def _update(name: str, p: Tensor, g: Tensor, states: Sequence[Any], skip_zeros: bool, *numbers: Any) -> None:
    """`states` is three pairs: the moments, their levels and their scales. Paged moments are on the host."""
    if skip_zeros:
        raise NotImplementedError("skip_zeros is not supported")

    def each_moment(pair: Sequence[Any], is_stacked: bool = True) -> list[Tensor]:
        first, second = pair
        if name == "ademamix" and first is not None:
            return [first[0], second, first[1]] if is_stacked else [first, second, first]
        return [state for state in (first, second) if state is not None]

    moments, levels, scales = each_moment(states[0]), each_moment(states[1], False), each_moment(states[2])
    staged = [moment.to(p.device, non_blocking=True) for moment in moments]
    _ours.update_moments(_RULES.get(name, name), p, g, staged, levels, scales, *numbers)
    for moment, copy in zip(moments, staged):
        if moment is not copy:
            moment.copy_(copy)


def _update_32bit(
    name: str, g: Tensor, p: Tensor, first: Any, second: Any, norm: Any, *arguments: Any
) -> None:
    most, p_norm, beta1, beta2, beta3, alpha, epsilon, decay, step, rate, g_scale, *skip_zeros = arguments
    is_trusting = most <= 0 or name in ("adagrad", "ademamix", "lion")
    direction = None if is_trusting else torch.empty(p.shape, device=p.device)
    states = (first, second), (None, None), (None, None)
    numbers = rate, beta1, beta2, beta3, alpha, epsilon, decay, g_scale, step, direction
    _update(name, p, g, states, any(skip_zeros), *numbers)
    if direction is None:
        return
    # LAMB and LARS bound the step's length. LAMB measures it before the corrections of the bias.
    is_adam = name in ("adam", "lamb")
    length = direction.norm() * ((1 - beta1**step) / math.sqrt(1 - beta2**step) if is_adam else 1)
    if norm is not None:
        norm.fill_(length)
    direction *= torch.where(length > most * p_norm, most * p_norm / length, 1) * rate
    p.detach().copy_(p.detach().float() * (1 - rate * decay if is_adam else 1) - direction)


def _update_8bit(name: str, g: Tensor, p: Tensor, first: Any, second: Any, *arguments: Any) -> None:
    beta1, beta2, beta3, alpha, epsilon, step, rate = arguments[:7]
    levels, scales, (decay, g_scale, *skip_zeros) = arguments[7:9], arguments[9:11], arguments[11:]
    numbers = rate, beta1, beta2, beta3, alpha, epsilon, decay, g_scale, step, None
    _update(name, p, g, [(first, second), levels, scales], any(skip_zeros), *numbers)


_KERNELS: dict[str, Callable[..., Any]] = {
    "dequantize_4bit": _dequantize_4bit,
    "dequantize_blockwise": _ours.decode_blocks,
    "gemm_4bit": _gemm_4bit,
    "gemv_4bit": _gemv_4bit,
    "int8_double_quant": _int8_double_quant,
    "int8_linear_matmul": _int8_linear_matmul,
    "optimizer_update_32bit": _update_32bit,
    "optimizer_update_8bit_blockwise": _update_8bit,
    "quantize_4bit": _quantize_4bit,
    "quantize_blockwise": _quantize_blockwise,
}


def _into_out(kernel: Callable[..., Tensor], *arguments: Any) -> None:
    *given, out = arguments
    result = kernel(*given)
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        raise ValueError(f"out must be {result.dtype} of {result.shape}, not {out.dtype} of {out.shape}")
    out.copy_(result)


@functools.cache
def register() -> torch.library.Library:
    """The kernels last as long as the result does."""
    if hasattr(torch.ops.bitsandbytes, "quantize_4bit"):  # before 0.46 it takes no backends, but must import
        sys.modules["bitsandbytes"].supported_torch_devices.add("gpu")
    library = torch.library.Library("bitsandbytes", "IMPL", "PrivateUse1")
    for name, kernel in _KERNELS.items():
        schema = getattr(torch.ops.bitsandbytes, name, None)
        overloads = schema.overloads() if schema else []
        if "default" in overloads:
            library.impl(name, kernel)
        if "out" in overloads:
            library.impl(f"{name}.out", functools.partial(_into_out, kernel))
    return library
