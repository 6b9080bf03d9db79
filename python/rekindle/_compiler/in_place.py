"""Tracing turns a write to part of an input, such as a cache of keys, into two copies of all of it."""

from __future__ import annotations

import torch
from torch.fx import GraphModule, Node

from .._graph.nodes import example_of, tensors_in
from .section import SOLE_USER, storage_of

aten = torch.ops.aten

_IN_PLACE = {
    aten.index_copy.default: aten.index_copy_.default,
    aten.index_put.default: aten.index_put_.default,
}


def write_in_place(module: GraphModule) -> GraphModule:
    """For a graph with no backward pass, if nothing else reads the input and no output shows the result."""
    graph = module.graph
    *nodes, output = graph.nodes
    inputs = [
        storage_of(x)
        for node in nodes
        if node.op == "placeholder"
        for x in tensors_in(node)
        if x.layout == torch.strided
    ]
    returned = [node for node in output.all_input_nodes if node.target is not aten.copy_.default]
    shown = {storage_of(x) for x in tensors_in(returned) if x.layout == torch.strided}
    for copy in [node for node in nodes if node.target is aten.copy_.default and not node.users]:
        target, write = copy.args[:2]
        if not (isinstance(target, Node) and isinstance(write, Node)):
            continue
        if write.target not in _IN_PLACE or write.args[0] is not target:
            continue
        old, new = example_of(target), example_of(write)
        if (
            target.op == "placeholder"
            and set(target.users) == {write, copy}
            and not any(x is old for x in tensors_in(write.args[1:]))
            and inputs.count(storage_of(old)) == 1
            and storage_of(new) not in shown
            and str(old.stride()) == str(new.stride())  # as text, so that symbols get no guard
        ):
            write.target, write.meta[SOLE_USER] = _IN_PLACE[write.target], True
            graph.erase_node(copy)
    return module
