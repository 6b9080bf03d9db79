"""Makes tracing accept and refuse the same arguments as the device's eager operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, _meta_registrations
from torch._subclasses import FakeTensorMode

from .._compatibility import IS_TORCH_2_2
from .patching import wrap


def _check_volume_sampling(original: Callable[..., None], volumes: Tensor, grid: Tensor, mode: int) -> None:
    """Tracing allows bicubic volumes only on a list of torch's own devices. Every device has mode 0."""
    original(volumes, grid, 0 if _meta_registrations.device_hint(volumes) == "gpu" else mode)


def _out_of_place(op: Any) -> Any:
    """None unless the operator works on elements in place."""
    namespace, _, name = op.name().partition(".")[0].partition("::")
    if namespace != "aten" or not name.endswith("_"):
        return None
    if not name.startswith("_foreach_") and torch.Tag.pointwise not in op.tags:
        return None
    return getattr(getattr(torch.ops.aten, name[:-1], None), op._overloadname, None)


def _listed(tensors: Any) -> list[Tensor]:
    return list(tensors) if isinstance(tensors, (list, tuple)) else [tensors]


def _check_cast_in_place(mode: Any, op: Any, arguments: Any, keywords: Any) -> None:
    """A traced `integers.mul_(0.5)` would truncate."""
    if (twin := _out_of_place(op)) is not None:
        targets = _listed(arguments[0])
        if any(target.device.type == "gpu" and not target.is_floating_point() for target in targets):
            with mode:
                results = _listed(twin(*arguments, **keywords))
            for result, target in zip(results, targets):
                if not torch.can_cast(result.dtype, target.dtype):
                    raise RuntimeError(
                        f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
                    )


def _trace(
    original: Callable[..., Any], mode: Any, op: Any, types: Any, arguments: Any, keywords: Any
) -> Any:
    if op.name() in ("aten::hardtanh", "aten::hardtanh_"):
        source, low = arguments[0], arguments[1] if len(arguments) > 1 else -1
        # Older releases refuse a negative bound here, though it is no bound.
        if source.device.type == "gpu" and source.dtype == torch.uint8 and low < 0:
            arguments = (source, 0, *arguments[2:])
    _check_cast_in_place(mode, op, arguments, keywords)
    return original(mode, op, types, arguments, keywords)


def install() -> None:
    wrap(_meta_registrations, "check_grid_sampler_3d", _check_volume_sampling)
    wrap(FakeTensorMode, "dispatch" if IS_TORCH_2_2 else "_dispatch_impl", _trace)
