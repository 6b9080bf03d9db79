"""Which operations a compiled graph takes from the registry. The others run as they do in eager mode, whose
kernels have torch's errors and warnings, and its ways with numbers that do not fit."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .. import _C
from .._graph.nodes import DTYPES, Arguments, example_of, tensors_in
from .._graph.operation import Operation
from .._graph.operators import REDUCTIONS, translate
from .._graph.ranges import is_within, without_slack
from .._symbolic import statically_known_true

_NUMBERS = (int, float, torch.SymInt, torch.SymFloat)
_MOST_PARTS = 4


def _holds_its_numbers(
    op: Any, given: Arguments, dtype: torch.dtype, unchecked: tuple[str, ...] = ()
) -> bool:
    return all(
        is_within(example_of(value), dtype)
        for key, value in without_slack(op, given, dtype).items()
        if key not in unchecked and isinstance(example_of(value), _NUMBERS)
    )


def _fuses(op: Any, given: Arguments, found: Operation) -> bool:
    row, compute = _C.expression(found.op), found.attributes["compute"]
    if not row.fuses_in(compute):
        return False
    if op is torch.ops.aten.masked_fill.Tensor:  # it takes its tensor for a number
        return bool(example_of(given["value"]).dtype == compute)
    if found.op == "sub" and any(isinstance(value, bool) for value in given.values()):
        return False
    return _holds_its_numbers(
        op, given, compute, ("self", "other") if row.is_precise and compute.is_floating_point else ()
    )


def _reduces(found: Operation, result: torch.Tensor) -> bool:
    source = example_of(found.inputs[0])
    count = math.prod(source.size(dim) for dim in found.attributes["dims"])
    if found.op in ("argmax", "argmin") or (found.op in ("all", "any") and result.dtype != torch.bool):
        return False
    return not isinstance(count, int) or count > 1


def _moves(found: Operation, tensors: list[torch.Tensor]) -> bool:
    """Eager mode joins many parts in one launch, and knows masks and indices with no dimension."""
    if not tensors or any(x.dim() == 0 for x in tensors):
        return False
    if found.op == "concatenate":
        return len(tensors) <= _MOST_PARTS
    index = tensors[-1]
    if found.op == "put_slice" and not statically_known_true(index.numel() == 1):
        return False
    return len(tensors) == 2 and index.dtype in (torch.int32, torch.int64)


def _suits(op: Any, given: Arguments, found: Operation, result: torch.Tensor) -> bool:
    if "compute" in found.attributes:
        return _fuses(op, given, found)
    if found.op in REDUCTIONS:
        return _reduces(found, result)
    tensors = tensors_in(found.inputs)
    if not result.is_floating_point():
        return False
    if found.op in ("packed_linear", "unpack"):
        return result.is_contiguous()
    if found.op in ("convolution", "matmul"):
        is_batched = tensors[0].dim() == tensors[1].dim()
        return (
            is_batched
            and all(x.dtype == result.dtype for x in tensors)
            and _holds_its_numbers(op, given, result.dtype)
        )
    if found.op in ("concatenate", "gather", "index", "put_slice") and not _moves(found, tensors):
        return False
    has_elements = all(statically_known_true(size > 0) for x in tensors for size in x.shape)
    return found.op != "transposed_convolution" and has_elements and result.dim() > 0


def operation_for(op: Any, given: Arguments, result: torch.Tensor) -> Operation | None:
    if result.device.type != "gpu" or any(
        isinstance(value, int) and not is_within(value, torch.int64) for value in given.values()
    ):
        return None
    if (found := translate(op, given, result)) is None:
        return None
    operands = pytree.tree_leaves([found.inputs, list(found.attributes.values()), result])
    for operand in map(example_of, operands):
        if isinstance(operand, torch.Tensor):
            if operand.device != result.device or operand.dtype not in DTYPES or operand.is_complex():
                return None
        elif not isinstance(operand, (*_NUMBERS, str, torch.dtype, type(None))):
            return None
    return found if _suits(op, given, found, result) else None
