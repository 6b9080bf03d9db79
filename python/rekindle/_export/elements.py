"""Torch's pointwise operators and products as those of a file. torch.compile's front end knows many."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from .._compiler.operators import Arguments, Expression, as_pointwise, example_of
from .._compiler.section import tensors_in
from .operation import Operation

# Their arguments are all inputs.
_SAME_NAME = """
    angle complex copysign digamma erfinv fmod gcd heaviside i0 igamma igammac isneginf
    isposinf lcm ldexp lgamma logaddexp2 nextafter polar remainder signbit sinc
"""
_SPECIAL = """
    airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 entr erfcx i0e i1 i1e log_ndtr ndtri spherical_bessel_j0
    xlog1py zeta
"""
_RENAMED = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"special_{name}": name for name in _SPECIAL.split()},
    **{f"special_modified_bessel_{name}": name for name in ("i0", "i1", "k0", "k1")},
    **{f"special_scaled_modified_bessel_{name}": f"{name}e" for name in ("k0", "k1")},
    **dict.fromkeys(("_conj", "_conj_physical", "conj_physical"), "conj"),
    **dict.fromkeys(("__lshift__", "bitwise_left_shift"), "shift_left"),
    **dict.fromkeys(("__rshift__", "bitwise_right_shift"), "shift_right"),
    "_neg_view": "neg",
    "special_hermite_polynomial_h": "hermite_h",
    "special_hermite_polynomial_he": "hermite_he",
    "special_laguerre_polynomial_l": "laguerre",
    "special_legendre_polynomial_p": "legendre",
}
_FIRST_CHEBYSHEV = {"t": [1, 0], "u": [2, 0], "v": [2, -1], "w": [2, 1]}  # slope and offset


def _nan_to_num(given: Arguments) -> Expression:
    source = example_of(given["self"])
    if not source.is_floating_point():
        return "identity", [given["self"]], []
    largest = torch.finfo(source.dtype).max
    defaults = {"nan": 0, "posinf": largest, "neginf": -largest}
    return (
        "nan_to_num",
        [given["self"]],
        [defaults[key] if given[key] is None else given[key] for key in defaults],
    )


def _polygamma(given: Arguments) -> Expression:
    order = given["n"]
    if order < 2:
        return ("digamma", "trigamma")[order], [given["self"]], []
    return "polygamma", [given["self"]], [order, (-1) ** (order + 1) * math.gamma(order + 1)]


def _chebyshev(name: str, first: list[int], given: Arguments) -> Expression:
    return name, [given["x"], given["n"]], first


_WITH_SCALARS: dict[str, Callable[[Arguments], Expression]] = {
    "isnan": lambda a: ("ne", [a["self"], a["self"]], []),
    "logit": lambda a: ("logit", [a["self"]], [-1 if a["eps"] is None else a["eps"]]),
    "nan_to_num": _nan_to_num,
    "polygamma": _polygamma,
    "softshrink": lambda a: ("softshrink", [a["self"]], [a["lambd"]]),
    **dict.fromkeys(
        ("empty", "empty_permuted", "empty_strided", "new_empty_strided"), lambda a: ("identity", [0], [])
    ),
    **{
        f"special_{name}_polynomial_{kind}": functools.partial(_chebyshev, name, first)
        for name in ("chebyshev", "shifted_chebyshev")
        for kind, first in _FIRST_CHEBYSHEV.items()
    },
}
# These compute in the dtype of their first input.
_CHANGING_DTYPE = {"complex", "isneginf", "isposinf", "ne", "polar", "signbit"}
_FUSED = "addcmul elu gelu hardsigmoid hardswish hardtanh leaky_relu mish silu softplus"

WHOLE = {*_RENAMED, *_WITH_SCALARS, *_FUSED.split()} - {"empty_permuted", "empty_strided"}


def _expression(name: str, given: Arguments) -> Expression | None:
    if name == "div" and "rounding_mode" in given:
        mode = given["rounding_mode"]
        return f"div_{mode}" if mode else name, [given["self"], given["other"]], []
    if name == "round" and "decimals" in given:
        return "round_decimals", [given["self"]], [10.0 ** abs(given["decimals"]), given["decimals"] < 0]
    if name == "pow" and not tensors_in(given["self"]):
        return name, list(given.values()), []
    if name in _RENAMED:
        return _RENAMED[name], list(given.values()), []
    return _WITH_SCALARS[name](given) if name in _WITH_SCALARS else None


def _wrapped(number: Any, dtype: torch.dtype) -> Any:
    """Eager mode casts a number to a narrow integer before it computes."""
    if not isinstance(number, int) or dtype.is_floating_point or dtype.is_complex:
        return number
    return torch.tensor(number, device="cpu").to(dtype).item()


def _without_item(operand: Any, compute: torch.dtype) -> Any:
    """The tensor that a number was taken from, where that gives the same result."""
    if not isinstance(operand, Node) or operand.target is not torch.ops.aten._local_scalar_dense.default:
        return operand
    source = example_of(operand.args[0])
    return (
        operand.args[0]
        if source.dim() == 0 and (compute.itemsize >= 4 or compute == source.dtype)
        else operand
    )


def _product(given: Arguments) -> Operation:
    values = list(given.values())
    if "alpha" not in given:
        return Operation("matmul", values, {"alpha": 1, "beta": 0})
    return Operation("matmul", [*values[1:3], values[0]], {key: given[key] for key in ("alpha", "beta")})


def on_elements(op: Any, given: Arguments, result: torch.Tensor) -> Operation | None:
    name = op.overloadpacket.__name__
    if op.__name__ in ("mm.default", "bmm.default", "addmm.default", "baddbmm.default"):
        return _product(given)
    complex_dtypes = [x.dtype for x in tensors_in([list(given.values()), result]) if x.is_complex()]
    if expression := _expression(name, given):
        name, inputs, scalars = expression
        compute = example_of(inputs[0]).dtype if name in _CHANGING_DTYPE else result.dtype
        inputs = [_wrapped(operand, compute) for operand in inputs]
    elif complex_dtypes and name in ("eq", "ne", "logical_and", "logical_not", "logical_or", "logical_xor"):
        inputs, scalars, compute = list(given.values()), [], result.dtype
    # The front end refuses complex numbers only because they are not fused.
    elif found := as_pointwise(op, given, torch.empty(0, dtype=result.dtype.to_real(), device="cpu")):
        name, inputs, scalars = found.op, list(found.inputs), list(found.attributes)
        compute = result.dtype if result.is_complex() else found.compute
    else:
        return None
    if complex_dtypes and not compute.is_complex and name not in ("complex", "identity", "polar"):
        compute = functools.reduce(torch.promote_types, complex_dtypes)
    inputs = [_without_item(operand, compute) for operand in inputs]
    return Operation(name, inputs, {"compute": compute, "scalars": scalars})
