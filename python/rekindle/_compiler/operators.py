"""Which of torch's operators are nodes of the graph layer's own, and with which operands."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.fx import Node

from .. import _C
from .ranges import is_within, without_slack

FUSED_DTYPES = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
FUSED_DTYPES |= {torch.float16, torch.bfloat16, torch.float32, torch.float64}

Arguments = dict[str, Any]  # by the schema's names


@dataclass
class Translation:
    kind: str
    op: str
    compute: torch.dtype
    inputs: Sequence[Any]
    attributes: Sequence[Any] = ()


def example_of(argument: Any) -> Any:
    return argument.meta.get("val") if isinstance(argument, Node) else argument


def arguments_of(node: Node) -> Arguments:
    formals = node.target._schema.arguments  # type: ignore[union-attr]
    given = dict(zip((formal.name for formal in formals), node.args)) | node.kwargs
    return {formal.name: given.get(formal.name, formal.default_value) for formal in formals}


# The expression has the operator's name. Numbers are its scalars, unless _NUMBER_INPUTS names them.
_PLAIN = """
    abs acos acosh add addcdiv addcmul asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or
    bitwise_xor ceil cos cosh div elu elu_backward erf erfc exp exp2 expm1 floor fmax fmin frac hardshrink
    hardsigmoid hardsigmoid_backward hardswish hardswish_backward hardtanh_backward hypot leaky_relu lerp
    log log10 log1p log2 logaddexp maximum minimum mish mish_backward mul neg reciprocal relu round rsqrt
    sgn sigmoid sigmoid_backward silu silu_backward sin sinh softplus softplus_backward sqrt sub tan tanh
    tanh_backward trunc where xlogy
"""
_PREDICATES = "eq ge gt le logical_and logical_not logical_or logical_xor lt ne"
_NUMBER_INPUTS = {"self", "other", "weight"}
_OVERLOADS = {"default", "Tensor", "Scalar", "self"}
_ARITHMETIC = ("add", "sub", "mul", "div")
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat)

Expression = tuple[str, list[Any], list[Any]]  # its name, inputs and scalars


def _clamp(tensor: Node, low: Any, high: Any) -> Expression:
    name = "minimum" if low is None else "maximum" if high is None else "clamp"
    return name, [operand for operand in (tensor, low, high) if operand is not None], []


def _power(given: Arguments) -> Expression | None:
    exponent = given["exponent"]
    if isinstance(exponent, Node):  # eager mode would look at a number's value
        return (
            ("pow", [given["self"], exponent], [])
            if isinstance(given["self"], Node) and isinstance(example_of(exponent), torch.Tensor)
            else None
        )
    name = {1: "identity", 2: "square", 3: "cube", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}.get(exponent)
    return (name, [given["self"]], []) if name else ("pow", [given["self"], exponent], [])


def _gelu(given: Arguments) -> str:
    return "gelu_tanh" if given["approximate"] == "tanh" else "gelu"


def _identity(operand: Any) -> Expression:
    return "identity", [operand], []


_OTHERS: dict[str, Callable[[Arguments], Expression | None]] = {
    "clamp": lambda a: _clamp(a["self"], a["min"], a["max"]),
    "clamp_max": lambda a: _clamp(a["self"], None, a["max"]),
    "clamp_min": lambda a: _clamp(a["self"], a["min"], None),
    "convert_element_type": lambda a: _identity(a["a"]),
    "copy": lambda a: _identity(a["src"]),
    "copy_": lambda a: _identity(a["src"]),
    "fill": lambda a: _identity(a["value"]),
    "gelu": lambda a: (_gelu(a), [a["self"]], []),
    "gelu_backward": lambda a: (f"{_gelu(a)}_backward", [a["grad_output"], a["self"]], []),
    "hardtanh": lambda a: _clamp(a["self"], a["min_val"], a["max_val"]),
    "leaky_relu_backward": lambda a: (
        "leaky_relu_backward",
        [a["self"], a["grad_output"]],
        [a["negative_slope"]],
    ),
    "masked_fill": lambda a: ("where", [a["mask"], a["value"], a["self"]], []),
    "pow": _power,
    "rsub": lambda a: ("sub", [a["other"], a["self"]], [a["alpha"]]),
    "scalar_tensor": lambda a: _identity(a["s"]),
    "sign": lambda a: ("sgn", [a["self"]], []),
    "threshold": lambda a: ("threshold", [a["self"], a["self"]], [a["threshold"], a["value"]]),
    "threshold_backward": lambda a: ("threshold", [a["self"], a["grad_output"]], [a["threshold"], 0]),
    **dict.fromkeys(("_to_copy", "clone", "lift_fresh_copy"), lambda a: _identity(a["self"])),
    **dict.fromkeys(("full", "full_like", "new_full"), lambda a: _identity(a["fill_value"])),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), lambda a: _identity(1)),
    **dict.fromkeys(("zero", "zeros", "zeros_like", "new_zeros"), lambda a: _identity(0)),
}


def _expression(op: Any, given: Arguments) -> Expression | None:
    name = op.overloadpacket.__name__
    if name in _OTHERS:
        return _OTHERS[name](given)
    if op._overloadname not in _OVERLOADS or name not in _PLAIN.split() + _PREDICATES.split():
        return None
    is_input = {
        key: key in _NUMBER_INPUTS or isinstance(example_of(given[key]), torch.Tensor) for key in given
    }
    return (
        name,
        [given[key] for key in given if is_input[key]],
        [given[key] for key in given if not is_input[key]],
    )


def _as_element(number: float, dtype: torch.dtype) -> Any:
    """The number as a tensor would hold it."""
    with torch.utils._mode_utils.no_dispatch():
        wide = torch.float64 if isinstance(number, float) else torch.int64
        return torch.tensor(number, dtype=wide, device="cpu").to(dtype).item()


def as_pointwise(op: Any, given: Arguments, result: torch.Tensor) -> Translation | None:
    if (expression := _expression(op, without_slack(op, given, result.dtype))) is None:
        return None
    name, inputs, scalars = expression
    compute = result.dtype
    if name in _PREDICATES.split():
        promotion = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
        compute = elementwise_dtypes(*map(example_of, inputs), type_promotion_kind=promotion)[1]
    if compute not in FUSED_DTYPES or not _C.can_fuse(name, compute):
        return None
    # As in eager mode, arithmetic on half tensors takes a number at float precision.
    if compute.itemsize < 4 and not (compute.is_floating_point and name in _ARITHMETIC):
        if any(isinstance(example_of(operand), (torch.SymInt, torch.SymFloat)) for operand in inputs):
            return None
        inputs = [
            _as_element(given, compute) if isinstance(given, (int, float)) else given for given in inputs
        ]
    return Translation("pointwise", name, compute, inputs, scalars)


_REDUCTIONS = {
    "all.default all.dim all.dims": "all",
    "any.default any.dim any.dims": "any",
    "amax.default max.default": "max",
    "amin.default min.default": "min",
    "mean.default mean.dim": "mean",
    "prod.default prod.dim_int": "prod",
    "std.correction std_mean.correction": "std",
    "sum.default sum.dim_IntList": "sum",
    "var.correction var_mean.correction": "var",
}


def _reduction(op: Any, given: Arguments, result: torch.Tensor) -> Translation | None:
    name = next((name for ops, name in _REDUCTIONS.items() if op.__name__ in ops.split()), None)
    if name is None:
        return None
    source, dims = example_of(given["self"]), given.get("dim")
    dims = range(source.dim()) if dims is None else [dims] if isinstance(dims, int) else dims
    if not dims or source.dim() == 0 or (name in ("all", "any") and result.dtype != torch.bool):
        return None
    count = math.prod(source.size(dim) for dim in dims)
    if isinstance(count, int) and count < 2:  # eager mode has the errors and warnings for these
        return None
    parameter = count if name == "mean" else 0
    if name in ("var", "std"):
        correction = 1 if given["correction"] is None else example_of(given["correction"])
        parameter = torch.sym_max(count - correction, 0)
    compute = source.dtype if name in ("all", "any") else result.dtype
    dim_set = sum(1 << dim % source.dim() for dim in dims)
    return Translation("reduction", name, compute, [given["self"]], [dim_set, parameter])


def as_contraction(op: Any, given: Arguments, result: torch.Tensor) -> Translation | None:
    values = list(given.values())
    if op.__name__ in ("mm.default", "bmm.default"):
        kind, inputs, attributes = "matmul", values, [1, 0]
    elif op.__name__ in ("addmm.default", "baddbmm.default"):
        kind, inputs, attributes = "matmul", [*values[1:3], values[0]], [given["alpha"], given["beta"]]
    elif op.__name__ == "convolution.default" and not given["transposed"]:
        kind, inputs = "convolution", [operand for operand in values[:3] if operand is not None]
        space = example_of(given["weight"]).dim() - 2
        attributes = [given["groups"]]
        for key in ("stride", "padding", "dilation"):
            attributes += given[key] * space if len(given[key]) == 1 else given[key]
        bias = example_of(given["bias"])
        if result.dim() != space + 2 or (bias is not None and bias.shape != result.shape[1:2]):
            return None
    else:
        return None
    if not result.is_floating_point() or any(example_of(operand).dtype != result.dtype for operand in inputs):
        return None
    return Translation(kind, kind, result.dtype, inputs, attributes)


def _holds_its_numbers(op: Any, given: Arguments, found: Translation) -> bool:
    if op is torch.ops.aten.masked_fill.Tensor:  # it takes its tensor for a number
        return bool(example_of(given["value"]).dtype == found.compute)
    if found.op == "sub" and any(isinstance(value, bool) for value in given.values()):
        return False  # eager mode has an error for that
    unchecked = ("self", "other") if found.compute.is_floating_point and found.op in _ARITHMETIC else ()
    return found.kind == "reduction" or all(
        is_within(example_of(value), found.compute)
        for key, value in without_slack(op, given, found.compute).items()
        if key not in unchecked and isinstance(example_of(value), _NUMBERS)
    )


def translate(op: Any, given: Arguments, results: list[torch.Tensor]) -> Translation | None:
    """None if the operator must run as it does in eager mode."""
    first = results[0]
    if op.namespace not in ("aten", "prims") or (
        op.namespace == "prims" and op.overloadpacket.__name__ != "convert_element_type"
    ):
        return None
    if first.device.type != "gpu" or any(result.dtype not in FUSED_DTYPES for result in results):
        return None
    if any(isinstance(value, int) and not is_within(value, torch.int64) for value in given.values()):
        return None
    found = as_pointwise(op, given, first) or _reduction(op, given, first) or as_contraction(op, given, first)
    if found is None or not _holds_its_numbers(op, given, found):
        return None
    for operand in map(example_of, [*found.inputs, *found.attributes]):
        if isinstance(operand, torch.Tensor):
            if operand.device != first.device or operand.dtype not in FUSED_DTYPES:
                return None
        elif not isinstance(operand, _NUMBERS):
            return None
    return found
