"""Changes to torch's tracing that hold only while Rekindle traces a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
import torch._dynamo  # in some releases, importing the next module first runs in a circle
from torch import Tensor
from torch._C import DispatchKey
from torch._decomp.decompositions import upsample_compute_output_size
from torch._functorch._aot_autograd import runtime_wrappers
from torch._prims_common import suggest_memory_format

aten = torch.ops.aten

_RESIZES = """
    _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d
    upsample_nearest2d upsample_nearest3d upsample_trilinear3d
"""
_DECOMPOSING_KEYS = (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd)


@contextmanager
def inputs_taken_as_distinct() -> Iterator[None]:
    """Torch would build the example's overlaps, at their offsets, into a graph that later calls run too."""
    with patch.object(runtime_wrappers, "compute_overlapping_inputs", lambda *_: set()):
        yield


@contextmanager
def matrix_checks_kept() -> Iterator[None]:
    """Earlier releases drop the check for a singular matrix as dead code, since it has no result."""
    kept, check = torch.fx.node._side_effectful_functions, aten._linalg_check_errors.default
    with ExitStack() as stack:
        if check not in kept:
            torch.fx.node.has_side_effect(check)
            stack.callback(kept.discard, check)
        yield


@contextmanager
def _python_kernels(op: Any, kernels: dict[DispatchKey, Callable[..., Any]]) -> Iterator[None]:
    try:
        with patch.dict(op.py_kernels, kernels, clear=True):
            op._dispatch_cache.clear()
            yield
    finally:
        op._dispatch_cache.clear()


def hardtanh_with_any_bounds() -> AbstractContextManager[None]:
    """The in-place form is tried on meta tensors, where older releases refuse uint8 a negative bound."""
    op = aten.hardtanh_.default
    return _python_kernels(op, {**op.py_kernels, DispatchKey.Meta: lambda source, *_, **__: source})


def _with_sizes(resize: Any) -> Callable[..., Tensor]:
    """The overload that takes sizes or factors, for symbolic sizes too."""

    def by_sizes_or_factors(images: Tensor, sizes: Sequence[int] | None, *rest: Any) -> Tensor:
        *align_corners, factors = rest
        sizes = upsample_compute_output_size(images.shape, sizes, factors)
        return resize(images, sizes, *align_corners, *(factors or ()))  # type: ignore[no-any-return]

    return by_sizes_or_factors


def _gradient_shape(gradient: Tensor, _: Sequence[int], input_size: Sequence[int], *rest: Any) -> Tensor:
    return gradient.new_empty(input_size).to(memory_format=suggest_memory_format(gradient))


@contextmanager
def resizes_kept_whole() -> Iterator[None]:
    """Torch would split them into indexing, whatever the backend asks, and that samples at other places than
    the eager kernels do."""
    with ExitStack() as stack:
        for name in _RESIZES.split():
            resize, backward = getattr(aten, name), getattr(aten, f"{name}_backward").default
            whole = {key: f for key, f in resize.default.py_kernels.items() if key not in _DECOMPOSING_KEYS}
            for op, kernels in [
                (resize.vec, dict.fromkeys(_DECOMPOSING_KEYS, _with_sizes(resize.default))),
                (resize.default, whole),
                (backward, {DispatchKey.Meta: _gradient_shape, **backward.py_kernels}),
            ]:
                stack.enter_context(_python_kernels(op, kernels))
        yield
