"""Finds the products with packed weights in a traced graph."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from .._quantized.bitsandbytes import matrix_of
from .._quantized.matrix import Matrix
from .nodes import Arguments, add_call, example_of
from .operation import Operation

aten, _ours = torch.ops.aten, torch.ops.rekindle

# Each value of these is exact in the dtypes below.
_NARROW = {
    torch.int8: "INT8",
    torch.float8_e4m3fn: "E4M3",
    torch.float8_e4m3fnuz: "E4M3UZ",
    torch.float8_e5m2: "E5M2",
    torch.float8_e5m2fnuz: "E5M2UZ",
}
_WIDE = (torch.float16, torch.bfloat16, torch.float32)
_CASTS = (aten._to_copy.default, torch.ops.prims.convert_element_type.default)


def _operation(op: str, inputs: list[Any], matrix: Matrix, **attributes: Any) -> Operation:
    facts = {key: getattr(matrix, key) for key in ("format", "rows", "columns", "group")}
    return Operation(op, [*inputs, matrix.data, *matrix.scales], facts | attributes)


def packed_operation(namespace: str, name: str, given: Arguments) -> Operation | None:
    values = list(given.values())
    if (namespace, name) == ("rekindle", "packed_linear"):
        return _operation(name, values[:2], Matrix(*values[3:]), transposed=given["transposed"])
    if (namespace, name) == ("rekindle", "unpack"):
        return _operation(name, values[:1], Matrix(*values[2:]))
    if (namespace, name) == ("bitsandbytes", "gemm_4bit"):
        return _operation("packed_linear", [given["A"], given["bias"]], matrix_of(*values[1:6], *values[7:]))
    return None


def _int4_product(x: Tensor, codes: Tensor, group: int, scales: Tensor) -> Any:
    tiles = 2 * codes.size(3)
    shape = 8 * codes.size(0), 16 * tiles * codes.size(1)
    matrix = Matrix(codes, [scales[..., 0].t(), scales[..., 1].t()], f"INT4_TILED{tiles}", *shape, group)
    return _ours.packed_linear(x, None, False, *matrix)


def _int8_product(x: Tensor, codes: Tensor, scales: Tensor) -> Any:
    matrix = Matrix(codes, [scales.unsqueeze(1)], "INT8", codes.size(0), codes.size(1), codes.size(1))
    return _ours.packed_linear(x, None, False, *matrix) if scales.dtype in _WIDE else NotImplemented


PACKED_PRODUCTS = {
    getattr(aten, name).default: decomposition
    for name, decomposition in (
        ("_weight_int4pack_mm", _int4_product),
        ("_weight_int8pack_mm", _int8_product),
    )
    if hasattr(aten, name)
}


def _narrow_source(node: Node) -> tuple[Node, bool] | None:
    """The graph's input that this matrix is a cast of, and whether it is that input's transpose."""
    wide, flipped = example_of(node), False
    while node.op != "placeholder":
        if node.target is aten.t.default or (node.target is aten.permute.default and node.args[1] == [1, 0]):
            flipped = not flipped
        elif node.target not in (*_CASTS, aten.detach.default, aten.alias.default) or (
            example_of(node).dtype != wide.dtype and example_of(node).dtype != example_of(node.args[0]).dtype
        ):
            return None
        node = node.all_input_nodes[0]
    source = example_of(node)
    suits = (
        wide.dtype in _WIDE and source.dtype in _NARROW and source.device == wide.device and source.dim() == 2
    )
    has_whole_units = (
        suits and all(isinstance(size, int) for size in source.shape) and source.size(1) % 32 == 0
    )
    return (node, flipped) if has_whole_units and source.is_contiguous() else None


def fuse_weight_casts(module: GraphModule, on_any_device: bool = False) -> GraphModule:
    """A product reads its float8 or int8 weights where they are, and no widened copy is made."""
    graph = module.graph
    first = next(node for node in graph.nodes if node.op != "placeholder")
    as_bytes: dict[Node, Node] = {}
    for node in [node for node in graph.nodes if node.target in (aten.mm.default, aten.addmm.default)]:
        *bias, x, weight = (
            node.all_input_nodes if len(node.all_input_nodes) == len(node.args) else (node, node)
        )
        result = example_of(node)
        is_plain = not node.kwargs and all(
            example_of(it).dim() == 1 and example_of(it).numel() > 1 for it in bias
        )
        if not is_plain or not (on_any_device or result.is_gpu) or not (found := _narrow_source(weight)):
            continue
        source, flipped = found
        if source not in as_bytes:
            with graph.inserting_before(first):  # a view as another dtype would divide a compiled graph
                as_bytes[source] = add_call(source, aten.view.dtype, source, torch.uint8)
        matrix = Matrix(as_bytes[source], [], _NARROW[example_of(source).dtype], *example_of(source).shape)
        with graph.inserting_before(node):
            fused = add_call(
                node, _ours.packed_linear.default, x, next(iter(bias), None), not flipped, *matrix
            )
        node.replace_all_uses_with(fused)
        first = fused if first is node else first
        graph.erase_node(node)
    if as_bytes:
        graph.eliminate_dead_code()
        module.recompile()
    return module
