"""Torch takes a subclass apart in Python at each call, which takes as long as decoding a token."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .._quantized.matrix import Matrix, linear


def _times_blocks(
    x: torch.Tensor, blocks: torch.Tensor, bias: Any, format: str, columns: int
) -> torch.Tensor:
    return linear(x, Matrix(blocks, [], format, len(blocks), columns), bias)


def _is_only_a_weight(node: Node) -> bool:
    return all(
        user.target is torch.nn.functional.linear
        and not user.kwargs
        and user.args.count(node) == 1
        and user.args[1] is node
        for user in node.users
    )


def with_plain_blocks(
    compiler: Callable[..., Callable[..., Any]], module: GraphModule, inputs: Sequence[Any]
) -> Callable[..., Any]:
    """Compiles the graph with the blocks of each frozen PackedTensor that only linear layers use."""
    packing = sys.modules.get("rekindle._quantized.tensor")
    nodes = [node for node in module.graph.nodes if node.op == "placeholder"]
    places = [
        place
        for place, (node, given) in enumerate(zip(nodes, inputs))
        if packing and packing.is_plain_frozen_matrix(given) and _is_only_a_weight(node)
    ]
    if not places:
        return compiler(module, inputs)
    for place in places:
        for user in list(nodes[place].users):
            x, weight, bias = (*user.args, None)[:3]
            user.target = _times_blocks
            user.args = x, weight, bias, inputs[place].format, inputs[place].columns
    module.recompile()

    def unpacked(arguments: Sequence[Any]) -> list[Any]:
        plain = list(arguments)
        for place in places:
            plain[place] = plain[place].blocks
        return plain

    compiled = compiler(module, unpacked(inputs))
    return lambda *arguments: compiled(*unpacked(arguments))
