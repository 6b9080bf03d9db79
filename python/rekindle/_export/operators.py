"""The operators that only model files take from the registry. docs/model-format.md lists them."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch.fx import Node

from .._graph.nodes import Arguments, arguments_of, example_of, tensors_in
from .._graph.operation import Operation
from .._graph.operators import MOVES, Translations, for_each_dimension, rank_of, translate

_END = 2**63 - 1
_EMPTY = ("empty", "empty_permuted", "empty_strided", "new_empty_strided")


def _reshape(given: Arguments) -> Operation:
    return Operation("reshape", [given["self"]])


def _reinterpret(given: Arguments) -> Operation:
    return Operation("reinterpret", [given["self"]])


def _slice(given: Arguments) -> dict[str, Any]:
    start, end = given["start"], given["end"]
    return {
        "dim": given["dim"],
        "start": 0 if start is None else start,
        "end": _END if end is None else end,
        "step": given["step"],
    }


def _pad(mode: str, given: Arguments) -> Operation:
    amounts = list(reversed(given.get("pad") or given.get("padding") or []))
    attributes = {"mode": mode, "before": amounts[1::2], "after": amounts[::2], "value": given.get("value")}
    return Operation("pad", [given["self"]], attributes)


def _pool(op: str, rank: int, given: Arguments) -> Operation:
    attributes: dict[str, Any] = {"rank": rank}
    if "kernel_size" in given:
        attributes = {
            "window": for_each_dimension(given["kernel_size"], rank),
            "stride": for_each_dimension(given["stride"] or given["kernel_size"], rank),
            "padding": for_each_dimension(given["padding"], rank),
            "dilation": for_each_dimension(given["dilation"], rank) if "dilation" in given else None,
            "round_up": given["ceil_mode"],
            "count_padding": given.get("count_include_pad"),
            "divisor": given.get("divisor_override"),
        }
    return Operation(op, [given["self"]], attributes, outputs=2 if op == "max_pool" else 1)


def _interpolate(mode: str, given: Arguments) -> Operation:
    image = given["self" if "self" in given else "input"]
    named = [factor or 0 for name, factor in given.items() if name.startswith("scales")]
    factors = named or given["scale_factors"] or [0] * (rank_of(image) - 2)
    attributes = {"mode": mode, "factors": factors, "align_corners": given.get("align_corners")}
    return Operation("interpolate", [image], attributes)


def _sort(given: Arguments) -> Operation:
    count = given.get("k", example_of(given["self"]).size(given["dim"]))
    attributes = {
        "dim": given["dim"],
        "count": count,
        "descending": given.get("largest", given.get("descending")),
    }
    return Operation("sort", [given["self"]], attributes, outputs=2)


def _scatter(combine: str, given: Arguments) -> Operation:
    name = given.get("reduce", combine)
    attributes = {
        "dim": given["dim"],
        "combine": _COMBINES[name],
        "drops_old": not given.get("include_self", True),
    }
    return Operation("scatter", [given["self"], given["src"], given["index"]], attributes)


def _index_put(given: Arguments) -> Operation | None:
    if any(index.dtype in (torch.bool, torch.uint8) for index in tensors_in(given["indices"])):
        return None
    attributes = {"combine": "sum" if given["accumulate"] else "last", "wraps": True}
    return Operation("index_put", [given["self"], given["values"], *given["indices"]], attributes)


def _embedding_bag(given: Arguments) -> Operation:
    attributes = {
        "mode": ("sum", "mean", "max")[given["mode"]],
        "has_end": given["include_last_offset"],
        "padding": given["padding_idx"],
    }
    inputs = [given[key] for key in ("weight", "indices", "offsets", "per_sample_weights")]
    return Operation("embedding_bag", inputs, attributes)


def _cumulative(kind: str, given: Arguments) -> Operation:
    return Operation(f"cumulative_{kind}", [given["self"]], {"dim": given["dim"]}, outputs=2)


def _grid_sample(given: Arguments) -> Operation:
    attributes = {
        "mode": ("linear", "nearest", "cubic")[given["interpolation_mode"]],
        "outside": ("zeros", "border", "reflection")[given["padding_mode"]],
        "align_corners": given["align_corners"],
    }
    return Operation("grid_sample", [given["input"], given["grid"]], attributes)


def _pool_regions(mode: str, position_sensitive: bool, given: Arguments) -> Operation:
    attributes = {
        "mode": mode,
        "position_sensitive": position_sensitive,
        "scale": given["spatial_scale"],
        "samples": given.get("sampling_ratio", 0),
        "aligned": given.get("aligned", mode == "sampled"),
    }
    return Operation("pool_regions", [given["input"], given["rois"]], attributes)


def _deformable_convolution(given: Arguments) -> Operation:
    inputs = [given[key] for key in ("input", "weight", "bias", "offset")]
    sides = {"stride": "stride", "padding": "pad", "dilation": "dilation"}
    attributes = {key: [given[f"{name}_h"], given[f"{name}_w"]] for key, name in sides.items()}
    return Operation(
        "deformable_convolution",
        [*inputs, given["mask"] if given["use_mask"] else None],
        attributes | {key: given[key] for key in ("groups", "offset_groups")},
    )


def _fourier(inverse: bool, given: Arguments) -> Operation:
    attributes = {
        "dim": given["dim"][0],
        "inverse": not given.get("forward", not inverse),
        "damping": given["normalization"] / 2,
    }
    return Operation("fourier", [given["self"]], attributes)


def _lu_factor(given: Arguments) -> Operation | None:
    return Operation("lu_factor", [given["A"]], outputs=3) if given["pivot"] else None


def _ours(op: str, inputs: int, given: Arguments) -> Operation:
    return Operation(op, list(given.values())[:inputs], dict(list(given.items())[inputs:]), outputs=2)


_INTERPOLATIONS = {
    "nearest": "upsample_nearest1d upsample_nearest2d upsample_nearest3d",
    "nearest_exact": "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
    "linear": "upsample_linear1d upsample_bilinear2d upsample_trilinear3d",
    "cubic": "upsample_bicubic2d",
    "antialiased_linear": "_upsample_bilinear2d_aa",
    "antialiased_cubic": "_upsample_bicubic2d_aa",
}
_POOLS = {
    "max_pool": "max_pool{}d_with_indices adaptive_max_pool{}d",
    "average_pool": "avg_pool{}d _adaptive_avg_pool{}d",
}
_PADDINGS = {"reflect": "reflection_pad{}d", "replicate": "replication_pad{}d"}
_COMBINES = {
    **{"add": "sum", "amax": "max", "amin": "min", "multiply": "product", "prod": "product"},
    **{name: name for name in ("last", "mean", "sum")},
}
_SCANS = {
    "cummax": "max",
    "cummin": "min",
    "cumprod": "product",
    "cumsum": "sum",
    "logcumsumexp": "log_sum_exp",
}

TRANSLATED: Translations = {
    **MOVES,
    "_fft_c2c": partial(_fourier, False),
    "_fft_c2r": partial(_fourier, True),
    "_fft_r2c": partial(_fourier, False),
    "constant_pad_nd": partial(_pad, "constant"),
    "expand": lambda a: Operation("expand", [a["self"]]),
    "flip": lambda a: Operation("flip", [a["self"]], {"dims": a["dims"]}),
    "index_put": _index_put,
    "linalg_cholesky_ex": lambda a: Operation("cholesky", [a["self"]], {"upper": a["upper"]}, outputs=2),
    "linalg_lu_factor_ex": _lu_factor,
    "linalg_lu_solve": lambda a: Operation(
        "lu_solve", [a["LU"], a["B"], a["pivots"]], {"right": not a["left"], "transposed": a["adjoint"]}
    ),
    "linalg_solve_triangular": lambda a: Operation(
        "solve_triangular",
        [a["self"], a["B"]],
        {"right": not a["left"], "upper": a["upper"], "unit": a["unitriangular"]},
    ),
    "permute": lambda a: Operation("permute", [a["self"]], {"dims": a["dims"]}),
    "scatter": partial(_scatter, "last"),
    "scatter_add": partial(_scatter, "sum"),
    "scatter_reduce": partial(_scatter, "sum"),
    "searchsorted": lambda a: Operation("search", [a["sorted_sequence"], a["self"]], {"right": a["right"]}),
    "select": lambda a: Operation("select", [a["self"]], {"dim": a["dim"], "index": a["index"]}),
    "slice": lambda a: Operation("slice", [a["self"]], _slice(a)),
    "slice_scatter": lambda a: Operation("replace_slice", [a["self"], a["src"]], _slice(a)),
    "sort": _sort,
    "topk": _sort,
    "unfold": lambda a: Operation(
        "unfold", [a["self"]], {"dim": a["dimension"], "size": a["size"], "step": a["step"]}
    ),
    **dict.fromkeys(("_embedding_bag", "_embedding_bag_forward_only"), _embedding_bag),
    **dict.fromkeys(("grid_sampler_2d", "grid_sampler_3d"), _grid_sample),
    **dict.fromkeys(("view_as_complex", "view_as_real"), _reinterpret),
    **{name: partial(_cumulative, kind) for name, kind in _SCANS.items()},
    **{
        name: partial(_interpolate, mode) for mode, names in _INTERPOLATIONS.items() for name in names.split()
    },
    **{
        name.format(rank): partial(_pool, op, rank)
        for op, names in _POOLS.items()
        for name in names.split()
        for rank in (2, 3)
    },
    **{name.format(rank): partial(_pad, mode) for mode, name in _PADDINGS.items() for rank in (1, 2, 3)},
}
# Torch decomposes some forms of these into others.
_OTHERS: Translations = {
    "arange": lambda a: Operation("arange", [], {"start": a.get("start", 0), "step": a.get("step", 1)}),
    "attention": partial(_ours, "attention", 4),
    "deform_conv2d": _deformable_convolution,
    "ps_roi_align": partial(_pool_regions, "sampled", True),
    "ps_roi_pool": partial(_pool_regions, "mean", True),
    "recurrent": partial(_ours, "recurrent", 8),
    "roi_align": partial(_pool_regions, "sampled", False),
    "roi_pool": partial(_pool_regions, "largest", False),
    **dict.fromkeys(("alias", "clone", "detach", "lift_fresh_copy"), _reshape),
    **dict.fromkeys(("_unsafe_view", "squeeze", "unsqueeze", "view"), _reshape),
}


def check_of(node: Node) -> Operation | None:
    """For a node that has no result, and only raises."""
    op, *arguments = node.args[1:] if str(node.target) == "with_effects" else (node.target, *node.args)
    name = op.overloadpacket.__name__ if isinstance(op, torch._ops.OpOverload) else None
    if name not in ("_assert_async", "_linalg_check_errors"):
        return None
    return Operation("check", arguments[:1], {"compute": torch.bool, "scalars": [name == "_assert_async"]})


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


def operation_of(node: Node) -> Operation | None:
    op = node.target
    if not isinstance(op, torch._ops.OpOverload) or not tensors_in(node):
        return None
    name, given, result = op.overloadpacket.__name__, arguments_of(node), tensors_in(node)[0]
    if op is torch.ops.aten.view.dtype:
        return _reinterpret(given)
    if op.namespace == "aten" and name in _EMPTY:
        return Operation("identity", [0], {"compute": result.dtype, "scalars": []})
    if op.namespace in ("aten", "rekindle", "torchvision") and (
        rule := TRANSLATED.get(name) or _OTHERS.get(name)
    ):
        return rule(given)
    found = translate(op, given, result)
    if found is not None and "compute" in found.attributes:
        found.inputs = [_without_item(operand, found.attributes["compute"]) for operand in found.inputs]
    return found
