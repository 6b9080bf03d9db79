"""The operators whose rules in the registry launch the kernels of eager mode."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.fx import Node

from .nodes import Arguments, example_of
from .operation import Operation
from .packed import packed_operation
from .pointwise import as_pointwise

Translations = dict[str, Callable[[Arguments], "Operation | None"]]


def rank_of(tensor: Node) -> int:
    return int(example_of(tensor).dim())


def _is_empty(tensor: Node) -> bool:
    return any(isinstance(size, int) and size == 0 for size in example_of(tensor).shape)


def for_each_dimension(values: Sequence[Any], rank: int) -> list[Any]:
    return list(values) * rank if len(values) == 1 else list(values)


def _reduce(op: str, given: Arguments) -> Operation | None:
    if "other" in given:
        return None
    dims, rank = given.get("dim"), rank_of(given["self"])
    everything = dims is None or (dims == [] and op not in ("all", "any"))
    dims = list(range(rank)) if everything or rank == 0 else [dims] if isinstance(dims, int) else dims
    attributes = {"dims": dims, "keep": bool(given.get("keepdim"))}
    if op in ("std", "var"):
        attributes["correction"] = 1 if given["correction"] is None else given["correction"]
    return Operation(op, [given["self"]], attributes, outputs=2 if op in ("std", "var") else 1)


def _convolution(given: Arguments) -> Operation:
    rank = rank_of(given["weight"]) - 2
    attributes = {key: for_each_dimension(given[key], rank) for key in ("stride", "padding", "dilation")}
    op = "transposed_convolution" if given["transposed"] else "convolution"
    return Operation(
        op, [given["input"], given["weight"], given["bias"]], attributes | {"groups": given["groups"]}
    )


def _softmax(logarithm: bool, given: Arguments) -> Operation:
    return Operation("softmax", [given["self"]], {"dim": given["dim"], "logarithm": logarithm})


def _layer_norm(given: Arguments) -> Operation:
    attributes = {"dim": -len(given["normalized_shape"]), "epsilon": given["eps"]}
    return Operation("layer_norm", [given["input"], given["weight"], given["bias"]], attributes, outputs=3)


def _product(given: Arguments) -> Operation | None:
    if "out_dtype" in given:
        return None
    values = list(given.values())
    if "alpha" not in given:
        return Operation("matmul", values, {"alpha": 1, "beta": 0})
    return Operation("matmul", [*values[1:3], values[0]], {key: given[key] for key in ("alpha", "beta")})


def _attention(outputs: int, given: Arguments) -> Operation | None:
    width, scale = example_of(given["query"]).size(-1), given["scale"]
    if (
        given["dropout_p"] != 0
        or given.get("return_debug_mask")
        or (scale is None and not isinstance(width, int))
    ):
        return None
    attributes = {"scale": 1 / math.sqrt(width) if scale is None else scale, "causal": given["is_causal"]}
    return Operation(
        "attention", [given[key] for key in ("query", "key", "value", "attn_bias")], attributes, outputs
    )


def _concatenate(given: Arguments) -> Operation:
    return Operation("concatenate", [x for x in given["tensors"] if not _is_empty(x)], {"dim": given["dim"]})


def _index_select(given: Arguments) -> Operation:
    skipped = given["dim"] % max(rank_of(given["self"]), 1)
    return Operation("index", [given["self"], *[None] * skipped, given["index"]])


REDUCTIONS = {
    **{
        name: name
        for name in ("all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "std", "sum", "var")
    },
    **{"amax": "max", "amin": "min", "std_mean": "std", "var_mean": "var"},
}
WHOLE: Translations = {
    "_log_softmax": partial(_softmax, True),
    "_softmax": partial(_softmax, False),
    "convolution": _convolution,
    "native_layer_norm": _layer_norm,
}
MOVES: Translations = {
    "cat": _concatenate,
    "embedding": lambda a: Operation("index", [a["weight"], a["indices"]]),
    "gather": lambda a: Operation("gather", [a["self"], a["index"]], {"dim": a["dim"]}),
    "index": lambda a: Operation("index", [a["self"], *a["indices"]], {"wraps": True}),
    "index_select": _index_select,
}
ATTENTIONS: Translations = {
    # Torch 2.2 traces its second result with padding.
    "_scaled_dot_product_efficient_attention": partial(_attention, 1),
    "_scaled_dot_product_fused_attention_overrideable": partial(_attention, 2),
}
_TRANSLATIONS: Translations = {
    **WHOLE,
    **MOVES,
    "index_copy_": lambda a: Operation("put_slice", [a["source"], a["index"]], {"dim": a["dim"]}),
    **ATTENTIONS,
    **dict.fromkeys(("addmm", "baddbmm", "bmm", "mm"), _product),
    **{name: partial(_reduce, op) for name, op in REDUCTIONS.items()},
}


def translate(op: Any, given: Arguments, result: torch.Tensor) -> Operation | None:
    """`result` is the example of the first."""
    name = op.overloadpacket.__name__
    if op.namespace != "aten" and (op.namespace, name) != ("prims", "convert_element_type"):
        return packed_operation(op.namespace, name, given)
    return _TRANSLATIONS[name](given) if name in _TRANSLATIONS else as_pointwise(op, given, result)
