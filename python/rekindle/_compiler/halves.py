"""A rotary embedding joins the two halves of each short row. As a choice between them, that fuses."""

from __future__ import annotations

import torch
from torch.fx import GraphModule, Node

from .._graph.nodes import add_call, arguments_of, example_of

aten = torch.ops.aten

_LONGEST = 128  # each half is read twice, which must come from the cache


def _joins_halves(node: Node) -> bool:
    given, result = arguments_of(node), example_of(node)
    parts = [example_of(part) for part in given["tensors"]]
    return (
        len(parts) == 2
        and result.is_gpu
        and result.is_floating_point()
        and result.dim() > 1
        and given["dim"] in (-1, result.dim() - 1)
        and all(isinstance(size, int) for size in result.shape)
        and all(
            (part.dtype, part.device, part.shape) == (result.dtype, result.device, parts[0].shape)
            for part in parts
        )
        and result.is_contiguous()
        and 1 < parts[0].size(-1) <= _LONGEST
    )


def choose_between_halves(module: GraphModule) -> GraphModule:
    graph = module.graph
    is_first: dict[torch.device, Node] = {}
    for node in [node for node in graph.nodes if node.target is aten.cat.default and _joins_halves(node)]:
        result = example_of(node)
        with graph.inserting_before(node):
            if result.device not in is_first:
                places = add_call(node, aten.arange.default, 2, device=result.device)
                is_first[result.device] = add_call(
                    node, aten.eq.Scalar, add_call(node, aten.unsqueeze.default, places, 1), 0
                )
            halves = [
                add_call(node, aten.unsqueeze.default, part, -2) for part in arguments_of(node)["tensors"]
            ]
            chosen = add_call(node, aten.where.self, is_first[result.device], *halves)
            dense = add_call(node, aten.clone.default, chosen, memory_format=torch.contiguous_format)
            joined = add_call(
                node, aten.clone.default, add_call(node, aten.view.default, dense, list(result.shape))
            )
        joined.meta["val"] = result  # of which the later views were traced
        node.replace_all_uses_with(joined)
        graph.erase_node(node)
    return module
