"""Makes tracing accept and refuse the same arguments as the device's eager operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .traced_operators import Rule


def _with_any_interpolation(
    position: int, mode: Any, trace: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    """Tracing allows bicubic volumes only on a list of torch's own devices. Every device has method 0."""
    if arguments[0].device.type == "gpu":
        arguments = (*arguments[:position], 0, *arguments[position + 1 :])
    return trace(*arguments)


def _with_any_lower_bound(
    mode: Any, trace: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    """Older releases refuse uint8 a negative bound, though it is no bound."""
    source, low = arguments[0], arguments[1] if len(arguments) > 1 else -1
    if source.device.type == "gpu" and source.dtype == torch.uint8 and low < 0:
        arguments = (source, 0, *arguments[2:])
    return trace(*arguments)


def _as_true_division(
    mode: Any, trace: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    """Where sizes vary, older releases trace a quotient of integers as an integer, on any device."""
    quotient = trace(*arguments)
    if not isinstance(quotient, Tensor) or quotient.is_floating_point() or quotient.is_complex():
        return quotient
    with mode:
        return quotient.to(torch.get_default_dtype())


def _listed(tensors: Any) -> list[Tensor]:
    return list(tensors) if isinstance(tensors, (list, tuple)) else [tensors]


def _without_truncation(
    twin: Any, mode: Any, trace: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    """A traced `integers.mul_(0.5)` would truncate. The operator's `twin` works out of place."""
    targets = _listed(arguments[0])
    if any(target.device.type == "gpu" and not target.is_floating_point() for target in targets):
        with mode:
            results = _listed(twin(*arguments, **keywords))
        for result, target in zip(results, targets):
            if not torch.can_cast(result.dtype, target.dtype):
                raise RuntimeError(
                    f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
                )
    return trace(*arguments)


def _elementwise_in_place() -> Iterator[tuple[Any, Any]]:
    """Each such operator, with its twin."""
    for name in {*dir(Tensor), *dir(torch)}:
        if name.endswith("_") and "__" not in name and (twins := getattr(torch.ops.aten, name[:-1], None)):
            forms = getattr(torch.ops.aten, name, None)
            for form in set(forms.overloads() if forms else ()) & set(twins.overloads()):
                if name.startswith("_foreach_") or torch.Tag.pointwise in getattr(forms, form).tags:
                    yield getattr(forms, form), getattr(twins, form)


def rules() -> dict[str, Rule]:
    return {
        **{op.name(): partial(_without_truncation, twin) for op, twin in _elementwise_in_place()},
        "aten::div.Tensor": _as_true_division,
        "aten::grid_sampler_3d": partial(_with_any_interpolation, 2),
        "aten::grid_sampler_3d_backward": partial(_with_any_interpolation, 3),
        "aten::hardtanh": _with_any_lower_bound,
        "aten::hardtanh_": _with_any_lower_bound,
    }
